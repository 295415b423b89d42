import nibabel as nib
import numpy as np
import pytest
from scans import DATA, needs_data, run
from scipy.signal import lfilter
from scipy.stats import gamma

from jbss_cli import separate
from jbss_cli.algorithms import turn
from jbss_cli.linalg import correlate, polar, standardise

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


@pytest.fixture(scope="module")
def resting_courses():
    scans = [nib.load(path).get_fdata(dtype="f4") for path in sorted(DATA.glob("rest20/*.gz"))]
    brain = np.all([scan.mean(axis=3) > scan.mean() for scan in scans], axis=0)
    return [standardise(scan[brain]) for scan in scans]


def responses(stimuli):
    seconds = np.arange(0, 30, 2)
    return standardise(lfilter(gamma.pdf(seconds, 6) - gamma.pdf(seconds, 16) / 6, 1, stimuli))


def planted(each_person, amplitude, courses, rng):
    """A person's responses go into a tenth of 300 voxels."""
    return [
        rng.choice(voxels, 300, replace=False)
        + amplitude * (rng.random((300, len(own))) < 0.1) @ own
        for voxels, own in zip(courses, each_person)
    ]


def recovered(shared, datasets, size, algo="accm"):
    group = (np.array(separate(datasets, algo, size).demixing) @ datasets).mean(axis=0)
    return np.abs(correlate(shared, group)).max(axis=1).mean()


def test_weak_trains_of_events_are_told_apart_among_drifts(resting_courses):
    scores = []
    for rng in map(np.random.default_rng, range(12)):
        events = responses(rng.permuted(np.tile(np.arange(148) < 4, (3, 1)), axis=1))
        datasets = planted([events] * 12, 0.3, resting_courses, rng)
        scores.append([recovered(events, datasets, 10, algo) for algo in ("accm", "jade")])
    default, jade = np.mean(scores, axis=0)
    assert default > jade > 0.8


def test_a_turn_does_not_blend_gaussian_responses(resting_courses, monkeypatch):
    for rng in map(np.random.default_rng, range(20)):
        films = responses(rng.standard_normal((17, 4, 148)))
        shared = standardise(polar(films[0]))
        own = standardise(shared + np.linspace(0.3, 0.6, 4)[:, None] * films[1:])
        datasets = planted(own, 1, resting_courses, rng)
        with monkeypatch.context() as patch:
            patch.setattr(turn, "_LEAST_GAIN", np.inf)
            unturned = recovered(shared, datasets, 6)
        assert recovered(shared, datasets, 6) > unturned - 0.1
