import nibabel as nib
import numpy as np
import pytest
from scans import DATA, needs_data, run

from jbss_cli.linalg import correlate

pytestmark = needs_data


def haxby_blocks():
    onsets = np.loadtxt(DATA / "haxby/run-01_events.tsv", skiprows=1, usecols=0)[:, None]
    seconds = 2.5 * np.arange(121)
    return ((seconds >= onsets) & (seconds < onsets + 22.5)).sum(axis=0, dtype=float)[None]


def test_haxby_follows_the_task_with_one_sign():
    result = run(sorted(DATA.glob("haxby/*_bold.nii.gz")), n_components=10)
    task = haxby_blocks()
    r = np.array([correlate(courses.T, task)[:, 0] for courses in result.mixing.values()])
    best = r[:, np.abs(r.mean(axis=0)).argmax()]
    assert abs(best.mean()) >= 0.7
    assert len(set(np.sign(best))) == 1


@pytest.mark.parametrize("size", [5, 12, 20])
def test_haxby_follows_the_task_in_the_temporal_domain(size):
    result = run(sorted(DATA.glob("haxby/*_bold.nii.gz")), n_components=size, domain="temporal")
    assert np.abs(correlate(result.group_maps, haxby_blocks())).max() > 0.85


def test_a_small_smooth_region_is_still_cut_into_parts():
    """Its few smooth samples are like a time course's, but here bumps are what is wanted."""
    files = sorted(DATA.glob("rest20/*.nii.gz"))
    scan = nib.load(files[0])
    offsets = np.moveaxis(np.indices(scan.shape[:3]), 0, -1) - np.array(scan.shape[:3]) // 2
    ball = nib.Nifti1Image((np.linalg.norm(offsets, axis=-1) <= 3).astype("u1"), scan.affine)
    assert run(files, n_components=10, mask=ball).summary["details"]["start"] == "jade"


def test_rest6_finds_known_networks():
    result = run(sorted(DATA.glob("rest6/*.nii.gz")), n_components=None)
    maps, to_voxels = result.group_maps.get_fdata(), np.linalg.inv(result.group_maps.affine)
    places = {"calcarine": (0, -85, 5), "precuneus": (0, -60, 35), "motor": (0, -25, 60)}
    voxels = nib.affines.apply_affine(to_voxels, list(places.values())).round().astype(int)
    assert maps[*voxels.T].max(axis=1).min() > 3
    assert len(set(maps[*voxels.T].argmax(axis=1))) == 3
