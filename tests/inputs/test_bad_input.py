"""Bad input is refused in one clear message, and leaves nothing behind."""

import gzip
import json
from pathlib import Path

import h5py
import nibabel as nib
import numpy as np
import pytest
from scans import AFFINE, image, save


def corrupt(path, data):
    content = bytearray(path.read_bytes())
    content[-6] ^= 0xFF
    path.write_bytes(content)


def boastful(path, data):
    header = image(data).header
    header.set_data_shape((3000, 3000, 3000, 100))
    header["vox_offset"] = 352
    path.write_bytes(gzip.compress(header.binaryblock + bytes(5000)))


DAMAGE = {
    "another grid": (lambda path, data: save(path, data[1:]), "--resample"),
    "another place": (
        lambda path, data: save(path, data, AFFINE + 2 * (AFFINE < -1)),
        "--resample",
    ),
    "truncated": (lambda path, data: path.write_bytes(path.read_bytes()[:30_000]), "truncated"),
    "wrong checksum": (corrupt, "corrupt"),
    "empty": (lambda path, data: path.write_bytes(b""), "empty"),
    "not an image": (lambda path, data: path.write_text("version 1\n" * 99), "corrupt"),
    "missing": (lambda path, data: path.unlink(), "No such file"),
    "3D": (lambda path, data: save(path, data[..., 0]), "3D image"),
    "constant": (lambda path, data: save(path, data[..., :1].repeat(40, axis=3)), "constant"),
    "all zero": (lambda path, data: save(path, 0 * data), "constant"),
    "too short": (lambda path, data: save(path, data[..., :3]), "at most 2 components"),
    "low rank": (lambda path, data: save(path, data[..., [0, 1] * 20]), "at most 1 components"),
    "complex": (lambda path, data: save(path, data.astype(np.complex64)), "complex"),
    "boastful header": (boastful, "claims"),
}


@pytest.fixture
def refused(jbss, tmp_path):
    def call(*arguments, status=1):
        before = set(tmp_path.iterdir())
        outcome = jbss("run", "-n", 3, "--json", *arguments)
        assert outcome.status == json.loads(outcome.out)["status"] == status
        assert set(tmp_path.iterdir()) == before
        return outcome.err.partition("Error:")[2]

    return call


@pytest.mark.parametrize("kind", DAMAGE)
def test_the_file_and_the_cause_are_named(kind, cohort, files, refused):
    damage, cause = DAMAGE[kind]
    damage(files[0], cohort.volumes[0])
    message = refused(*files)
    assert cause in message
    assert [path.name in message for path in files] == [True, False, False, False]


@pytest.mark.parametrize(
    "kinds", [("truncated", "3D", "empty"), ("constant", "wrong checksum", "constant")]
)
def test_one_message_lists_every_offender(kinds, cohort, files, refused):
    for kind, path, data in zip(kinds, files, cohort.volumes):
        DAMAGE[kind][0](path, data)
    message = refused(*files)
    assert [path.name in message for path in files] == [True, True, True, False]


def test_a_file_given_twice(files, refused, tmp_path):
    (link := tmp_path / "link.nii.gz").symlink_to(files[1])
    assert refused(*files, files[0], link).count("given twice") == 2


def test_another_space_on_the_same_grid(files, refused):
    spaces = ["MNI152NLin6Asym"] * 3 + ["T1w"]
    named = [
        p.rename(p.with_name(f"{p.name[:5]}_space-{s}_bold.nii.gz")) for p, s in zip(files, spaces)
    ]
    assert "is in space T1w" in refused(*named)


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (image(np.zeros((12, 14, 10), bool)), "is empty"),
        (image(np.ones((3, 3, 3), bool), AFFINE + 500 * (AFFINE < -1)), "does not overlap"),
        (image(np.ones((12, 14, 10, 2), bool)), "one volume"),
    ],
)
def test_bad_masks(mask, cause, files, refused, tmp_path):
    assert cause in refused(*files, "--mask", save(tmp_path / "mask.nii", mask))


def test_confounds_of_the_wrong_length(files, refused):
    for index, path in enumerate(files):
        np.savetxt(f"{path}"[:-7] + ".txt", np.eye(40 - (index == 2), 3))
    assert "sub-3.txt: has 39 rows" in refused(*files, "--confounds", "{dir}/{name}.txt")


def test_filtering_asks_for_a_tr(cohort, files, refused):
    save(files[1], nib.Nifti1Image(cohort.volumes[1], AFFINE))
    assert "sub-2.nii.gz: filtering needs the TR" in refused(*files, "--high-pass", 0.01)
    assert "below 0.25 Hz" in refused(*files, "--low-pass", 0.3, "--tr", 2)


def test_what_cannot_fit_in_memory(files, refused):
    assert "--max-memory" in refused(*files, "--max-memory", "100MB")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--algo ica", "Unknown --algo 'ica'. Choose from: accm, iva-g"),
        ("-n 0", "--n-components must be at least 1"),
        ("-n many", "takes a whole number or auto"),
        ("--smooth inf", "must be finite"),
        ("--denoise ,", "after --denoise is empty"),
        ("--smooth -1", "--smooth must be at least 0"),
        ("--max-memory lots", "Write it like 1.5GB"),
        ("--jobs 0", "--jobs must be at least 1"),
        ("--init jade", "accm takes no start"),
        ("--nonsense", "No such option"),
        ("--motion full", "--motion needs motion among the steps of --denoise"),
        ("--denoise wm_csf --motion full", "--motion needs motion"),
        ("--denoise simple --motion basic", "simple fixes the motion terms"),
        ("--denoise none,motion", "none stands alone"),
        ("--scrub 0.5", "--scrub reads framewise displacement from"),
        ("-n 3 --no-refine --subject-components 5", "Leave out --subject-components"),
        ("--lags 2", "--lags belongs to jbss-sos"),
        ("--template-labels x.tsv", "needs --templates"),
    ],
)
def test_wrong_usage(arguments, message, files, refused):
    assert message in refused(*files, *arguments.split(), status=2)


def test_subject_components_below_the_default_order(files, jbss):
    outcome = jbss("run", *files, "--subject-components", 5)
    assert (outcome.status, "--n-components, which is 20" in outcome.err) == (2, True)


def test_resampling_does_not_excuse_another_space(files, refused):
    spaces = ["MNI152NLin6Asym"] * 3 + ["T1w"]
    named = [p.rename(p.with_name(f"{p.name[:5]}_space-{s}.nii.gz")) for p, s in zip(files, spaces)]
    assert "is in space T1w" in refused(*named, "--resample")


def test_a_pattern_must_tell_scans_apart(files, refused):
    np.savetxt("scans/motion.txt", np.eye(40, 3))
    assert "this table to both" in refused(*files, "--confounds", "{dir}/motion.txt")


def test_only_damage_is_called_corrupt(files, refused):
    with h5py.File("odd.h5", "w") as file:
        file["data"] = np.ones((40, 20_000))
        file["data"].attrs["tr"] = "two"
    Path("pointer.nii.gz").write_text("/annex/objects/MD5E-s1--0.nii.gz")
    Path("plain.nii.gz").write_bytes(gzip.decompress(files[0].read_bytes()))
    message = refused("odd.h5", "pointer.nii.gz", "plain.nii.gz")
    assert "corrupt" not in message
    assert all(cause in message for cause in ("'two'", "datalad get", "not gzipped"))


def test_no_files(refused):
    assert "No input files" in refused(status=2)
