"""Files as people really save them give the clean result."""

import gzip
import io
import sys

import nibabel as nib
import numpy as np
import pytest
from scans import AFFINE, agreement, canonical, image, make_cohort, recovery, run, save, save_all


def scaled_integers(data, index):
    made = image(data)
    made.set_data_dtype(np.int16)
    return made


def big_endian(data, index):
    return nib.Nifti1Image(data, AFFINE, image(data).header.as_byteswapped(">"))


def in_metres(data, index):
    made = image(data, np.diag([1e-3, 1e-3, 1e-3, 1]) @ AFFINE)
    made.header.set_xyzt_units("meter", "sec")
    return made


def demeaned(data, index):
    return data - data.mean(axis=3, keepdims=True)


TURNS = [
    [[0, 1], [1, 1], [2, 1]],
    [[0, -1], [1, 1], [2, 1]],
    [[2, 1], [0, -1], [1, 1]],
    [[1, -1], [2, -1], [0, 1]],
]
CHANGES = {
    "scaled integers": scaled_integers,
    "big-endian": big_endian,
    "in metres": in_metres,
    "rounded affines": lambda data, i: image(data, AFFINE + 1e-4 * i * (AFFINE < -1)),
    "other axis orders": lambda data, i: image(data).as_reoriented(np.array(TURNS[i])),
    "NaN outside": lambda data, i: np.where(data == 0, np.nan, data),
    "a constant outside": lambda data, i: np.where(data == 0, 700, data),
    "time on the fifth axis": lambda data, i: data[:, :, :, None],
    "demeaned": demeaned,
    "demeaned integers": lambda data, i: scaled_integers(demeaned(data, i), i),
    "other gains": lambda data, i: data * np.float32(10.0 ** (3 * i - 6)),
    "float64": lambda data, i: data.astype(float),
}


@pytest.mark.parametrize("change", CHANGES)
def test_same_result(change, cohort, clean, tmp_path):
    result = run(save_all(tmp_path, [CHANGES[change](d, i) for i, d in enumerate(cohort.volumes)]))
    assert result.summary["n_samples"] == cohort.mask.sum()
    assert agreement(result, clean) > 0.9999


def test_z_scored_scans(tmp_path):
    cohort = make_cohort(noise=6)
    scores = [
        demeaned(data, 0) / (data.std(axis=3, keepdims=True) + 1e-9) for data in cohort.volumes
    ]
    result = run(save_all(tmp_path, scores))
    assert result.summary["n_samples"] == cohort.mask.sum()
    assert recovery(result.group_maps, cohort) > 0.75


@pytest.mark.parametrize("centre", [False, True])
def test_a_noisy_background_is_masked_out(centre, cohort, tmp_path):
    rng = np.random.default_rng(0)
    noisy = [
        np.where(d == 0, 20 + 0.05 * rng.standard_normal(d.shape, "f4"), d) for d in cohort.volumes
    ]
    result = run(save_all(tmp_path, [demeaned(data, 0) if centre else data for data in noisy]))
    mask = nib.load(result.folder / "mask.nii.gz").get_fdata() > 0
    assert 2 * (mask & cohort.mask).sum() / (mask.sum() + cohort.mask.sum()) > (
        0.9 if centre else 0.999
    )


def test_gzip_in_several_members(files, clean):
    content = gzip.decompress(files[0].read_bytes())
    files[0].write_bytes(gzip.compress(content[:50_000]) + gzip.compress(content[50_000:]))
    assert agreement(run(files), clean) > 0.9999


@pytest.mark.parametrize("given", [False, True])
def test_broken_voxels_are_dropped_and_counted(given, cohort, clean, tmp_path):
    cohort.volumes[0][5, 5, 5, 20] = np.nan
    cohort.volumes[1][6, 6, 6, 30] = np.inf
    cohort.volumes[2][4, 7, 3] = 1000
    mask = save(tmp_path / "mask.nii", cohort.mask) if given else None
    result = run(save_all(tmp_path, cohort.volumes), mask=mask)
    assert result.summary["dropped_voxels"] == 3
    assert result.summary["n_samples"] == cohort.mask.sum() - 3
    assert agreement(result, clean) > 0.999
    np.testing.assert_allclose(result.matrix("sub-4").std(axis=1), 1, atol=1e-4)


def test_a_passing_nan_does_not_spread_when_smoothing(cohort, files, tmp_path):
    expected = run(files, "first", smooth=5)
    cohort.volumes[0][5, 5, 5, 20] = np.nan
    result = run(save_all(tmp_path, cohort.volumes), smooth=5)
    assert result.summary["dropped_voxels"] == 1
    assert agreement(result, expected) > 0.999


MASKS = {
    "NaN outside": lambda mask: np.where(mask, 1, np.nan),
    "probabilities": lambda mask: np.where(mask, 0.9, 0.1),
    "rounding error": lambda mask: np.where(mask, 255, 1e-9),
    "labels": lambda mask: (mask * (1 + np.indices(mask.shape)[0])).astype(np.int16),
    "4D": lambda mask: mask[..., None],
    "flipped": lambda mask: image(mask).as_reoriented(np.array(TURNS[2])),
    "finer": lambda mask: image(
        mask.repeat(2, 0).repeat(2, 1).repeat(2, 2),
        AFFINE @ nib.affines.from_matvec(np.eye(3) / 2, [-0.25] * 3),
    ),
}


@pytest.mark.parametrize("kind", MASKS)
def test_masks(kind, cohort, files, tmp_path):
    cohort.mask[:, :3] = False
    result = run(files, mask=save(tmp_path / "mask.nii.gz", MASKS[kind](cohort.mask)))
    np.testing.assert_array_equal(nib.load(result.folder / "mask.nii.gz").get_fdata(), cohort.mask)
    assert any("resampled" in notice for notice in result.summary["notices"]) == (kind == "finer")


def test_resampling_brings_in_another_grid(cohort, files, clean):
    shifted = AFFINE @ nib.affines.from_matvec(np.eye(3), [-2, 0, 0])
    save(files[1], np.pad(cohort.volumes[1], [(2, 1), (0, 0), (0, 0), (0, 0)]), shifted)
    assert agreement(run(files, resample=True), clean) > 0.9999


@pytest.mark.parametrize("given", [False, True])
def test_a_subject_who_shrinks_the_mask_is_named(given, cohort, tmp_path):
    cohort.volumes[2][:, :, 6:] = 0
    mask = save(tmp_path / "mask.nii", cohort.mask) if given else None
    notices = run(save_all(tmp_path, cohort.volumes), mask=mask).summary["notices"]
    assert [n for n in notices if "covers only" in n] == [n for n in notices if "sub-3" in n] != []


def test_equal_names_spaces_accents_and_a_read_only_folder(cohort, clean, tmp_path):
    places = ["étude 1/a/func", "étude 1/b/func", "étude 2/b/func", "c"]
    paths = [save(tmp_path / p / "bold.nii.gz", data) for p, data in zip(places, cohort.volumes)]
    paths[0].parent.chmod(0o555)
    result = run(paths, "résultat final")
    assert result.labels == ["a_func_bold", "étude 1_b_func_bold", "étude 2_b_func_bold", "c_bold"]
    assert agreement(result, clean) > 0.9999
    assert list(paths[0].parent.iterdir()) == [paths[0]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("source", ["list.txt", "-"])
def test_file_lists(encoding, source, cohort, jbss, tmp_path, monkeypatch):
    paths = save_all(tmp_path / "données 1", cohort.volumes)
    content = ("# scans\r\n\r\n" + "".join(f'"{path}" \r\n' for path in paths)).encode(encoding)
    (tmp_path / "list.txt").write_bytes(content)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert '"n_scans": 4' in jbss("inspect", "--files-from", source, "--json").out


def test_run_lengths_may_differ_and_lower_the_default_order(tmp_path):
    cohort = make_cohort()
    paths = save_all(tmp_path, [data[..., :n] for data, n in zip(cohort.volumes, (40, 12, 30, 25))])
    result = run(paths, n_components=None)
    assert [mixing.shape for mixing in result.mixing.values()] == [
        (n, 11) for n in (40, 12, 30, 25)
    ]
    assert any("Using 11 components" in n and "sub-2" in n for n in result.summary["notices"])
    assert canonical(result.group_maps).shape[3] == 11
