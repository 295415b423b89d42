import json

import nibabel as nib
import numpy as np
import pytest
from nilearn.maskers import NiftiMasker
from scans import AFFINE, image, make_cohort, run, save, save_all

from jbss_cli import DataError, hybrid
from jbss_cli.linalg import correlate
from jbss_cli.reduction.normalise import whiten_weighted

CASES = {
    "detrend": {"detrend": True},
    "high-pass": {"high_pass": 0.02},
    "band-pass with confounds": {"high_pass": 0.01, "low_pass": 0.15, "confounds": True},
    "smoothing with confounds": {"smooth": 6, "confounds": True},
    "dummies": {"dummy_scans": 4, "detrend": True, "confounds": True},
    "scrubbing": {"scrub": 0.5, "detrend": True, "confounds": True},
    "scrubbing and filtering": {"scrub": 0.5, "high_pass": 0.02, "confounds": True},
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", CASES)
def test_equals_nilearn(case, tmp_path):
    """Our maps are our demixing applied to what nilearn cleans, and to the raw scan."""
    cohort, options = make_cohort(length=60), dict(CASES[case])
    files, motion = (
        save_all(tmp_path, cohort.volumes),
        np.random.default_rng(1).standard_normal((60, 3)),
    )
    kept = np.arange(options.get("dummy_scans", 0), 60)
    if "confounds" in options:
        jolts = np.isin(np.arange(60), [17, 18, 40])
        header = "x\ty\tz\tframewise_displacement"
        np.savetxt(
            "c.tsv", np.column_stack([motion, jolts]), delimiter="\t", header=header, comments=""
        )
        options |= {"confounds": ["c.tsv"] * 4, "confound_columns": "x,y,z"}
        kept = kept[~jolts] if "scrub" in options else kept
    result = run(files, **options)
    masker = NiftiMasker(
        image(cohort.mask),
        smoothing_fwhm=options.get("smooth"),
        standardize=None,
        t_r=2.0,
        **{key: options[key] for key in ("detrend", "high_pass", "low_pass") if key in options},
    )
    cleaned = masker.fit_transform(
        image(cohort.volumes[0].astype(float)),
        confounds=motion if "confounds" in options else None,
        sample_mask=kept if len(kept) < 60 else None,
    )
    cleaned -= cleaned.mean(axis=0)
    cleaned -= cleaned.mean(axis=1, keepdims=True)
    maps = result.maps["sub-1"].get_fdata()[cohort.mask].T
    np.testing.assert_array_equal(result.array("volumes/sub-1"), kept)
    np.testing.assert_allclose(result.demixing["sub-1"] @ cleaned, maps, atol=2e-3)
    np.testing.assert_allclose(
        np.linalg.lstsq(maps.T, cleaned.T)[0].T, result.mixing["sub-1"], atol=2e-3
    )
    if "smooth" not in options:
        redone = result.array("raw_demixing/sub-1") @ cohort.matrices[0]
        np.testing.assert_allclose(redone - redone.mean(axis=1, keepdims=True), maps, atol=2e-3)


def test_lost_degrees_of_freedom_lower_the_rank(files):
    np.savetxt("motion.txt", np.random.default_rng(0).standard_normal((40, 30)))
    options = {"confounds": ["motion.txt"] * 4, "detrend": True}
    assert run(files, n_components=None, **options).summary["n_components"] == 8
    with pytest.raises(DataError, match="at most 8 components"):
        run(files, n_components=9, **options)
    assert 12 <= run(files, low_pass=0.1).summary["subjects"][0]["rank"] <= 18


def test_n_a_may_be_in_the_first_row_only(files, tmp_path):
    rows = [f"{np.sin(i)}\t{np.cos(i * i)}" for i in range(40)]
    (tmp_path / "c.tsv").write_text("\n".join(["a\tb", "0.3\tn/a", *rows[1:]]))
    assert run(files, confounds=["c.tsv"] * 4).summary["subjects"][0]["rank"] == 37
    (tmp_path / "c.tsv").write_text("\n".join(["a\tb", *rows[1:], "0.3\tn/a"]))
    with pytest.raises(DataError, match="line 41"):
        run(files, confounds=["c.tsv"] * 4)


def test_where_the_tr_comes_from(cohort, files):
    in_milliseconds = image(cohort.volumes[1], tr=800)
    in_milliseconds.header.set_xyzt_units("mm", "msec")
    save(files[1], in_milliseconds)
    save(files[2], nib.Nifti1Image(cohort.volumes[2], AFFINE))
    files[3].with_name("sub-4.json").write_text(json.dumps({"RepetitionTime": 1.0}))
    assert [subject["tr"] for subject in run(files).summary["subjects"]] == [2.0, 0.8, None, 1.0]


def test_voxels_are_normalised_only_where_their_noise_differs(cohort, files, tmp_path):
    assert not any(subject["normalised"] for subject in run(files).summary["subjects"])
    rng = np.random.default_rng(0)
    loud = 20 * (rng.random(cohort.mask.shape) < 0.15) * cohort.mask
    noisy = [
        d + (loud[..., None] * rng.standard_normal(d.shape)).astype("f4") for d in cohort.volumes
    ]
    paths = save_all(tmp_path, noisy)

    def quality(result):
        r = correlate(cohort.courses[0].T, result.mixing["sub-1"].T)
        return np.abs(r).max(axis=1).mean()

    result = run(paths)
    assert all(subject["normalised"] for subject in result.summary["subjects"])
    assert quality(result) > quality(run(paths, "plain", normalise=False))


def test_normalising_does_not_blow_up_nearly_constant_voxels():
    data = np.random.default_rng(0).standard_normal((30, 500)).astype("f4")
    data -= data.mean(axis=1, keepdims=True)
    data[:, :20] *= 1e-3
    weights = whiten_weighted(data, 5, 29, 0)[2]
    assert weights.max() == pytest.approx(10 * np.median(weights), rel=0.01)


def test_bright_specks_outside_the_brain_stay_out_of_the_mask(cohort, tmp_path):
    rng = np.random.default_rng(0)
    scans = [data + rng.rayleigh(10, data.shape).astype("f4") for data in cohort.volumes]
    for data in scans:
        data[0, 0, :2] += 1000
    mask = nib.load(run(save_all(tmp_path, scans)).folder / "mask.nii.gz").get_fdata()
    np.testing.assert_array_equal(mask, cohort.mask)


@pytest.mark.parametrize("smooth", [0, 12])
def test_auto_order_allows_for_smoothness(smooth):
    files = hybrid("data", model="bold", subjects=3, n_components=6, voxel_size=6, volumes=80)
    summary = run(files, n_components="auto", smooth=smooth).summary
    assert all(8 <= subject["estimated_components"] <= 12 for subject in summary["subjects"])
    assert 8 <= summary["n_components"] <= 12


def test_temporal_domain_needs_no_shared_grid(tmp_path):
    rng = np.random.default_rng(0)
    story = rng.standard_normal((3, 200)) ** 3
    shapes = [(5, 6, 4), (7, 7, 7), (4, 4, 9)]
    maps = [rng.standard_normal((*shape, 3)) for shape in shapes]
    scans = [
        (500 + m @ story + rng.standard_normal((*m.shape[:3], 200))).astype("f4") for m in maps
    ]
    paths = save_all(tmp_path, scans)
    result = run(paths, domain="temporal", report=True)
    r = correlate(result.time_courses["sub-2"].T, story)
    assert np.abs(r).max(axis=0).min() > 0.98
    found = nib.load(result.folder / "subjects/sub-2_mixing.nii.gz").get_fdata()
    assert (
        np.abs(correlate(found.reshape(-1, 3).T, maps[1].reshape(-1, 3).T)).max(axis=0).min() > 0.98
    )
    save(paths[0], scans[0][..., :190])
    with pytest.raises(DataError, match=r"sub-1.*190 time points"):
        run(paths, domain="temporal")


def test_even_noise_under_strong_sparse_sources_is_not_normalised():
    rng = np.random.default_rng(0)
    maps = rng.laplace(size=(3, 600)) ** 3
    scans = [
        1000 + rng.normal(size=(150, 3)) @ maps + rng.normal(size=(150, 600)) for _ in range(4)
    ]
    result = run(scans, time_axis=0)
    assert not result.record.subjects[0].normalised
    assert np.abs(np.corrcoef(result.group_matrix, maps)[:3, 3:]).max(axis=1).min() > 0.99
