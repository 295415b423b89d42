import nibabel as nib
import numpy as np
from scans import DATA, needs_data, run

from jbss_cli.linalg import correlate

pytestmark = needs_data


def test_haxby_follows_the_task_with_one_sign():
    result = run(sorted(DATA.glob("haxby/*_bold.nii.gz")), n_components=10)
    onsets = np.loadtxt(DATA / "haxby/run-01_events.tsv", skiprows=1, usecols=0)[:, None]
    seconds = 2.5 * np.arange(121)
    task = ((seconds >= onsets) & (seconds < onsets + 22.5)).sum(axis=0, dtype=float)[None]
    r = np.array([correlate(courses.T, task)[:, 0] for courses in result.mixing.values()])
    best = r[:, np.abs(r.mean(axis=0)).argmax()]
    assert abs(best.mean()) >= 0.7
    assert len(set(np.sign(best))) == 1


def test_rest6_finds_known_networks():
    result = run(sorted(DATA.glob("rest6/*.nii.gz")), n_components=None)
    maps, to_voxels = result.group_maps.get_fdata(), np.linalg.inv(result.group_maps.affine)
    places = {"calcarine": (0, -85, 5), "precuneus": (0, -60, 35), "motor": (0, -25, 60)}
    voxels = nib.affines.apply_affine(to_voxels, list(places.values())).round().astype(int)
    assert maps[*voxels.T].max(axis=1).min() > 3
    assert len(set(maps[*voxels.T].argmax(axis=1))) == 3
