"""Suggested names and kinds, and the user's own."""

from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from fsl.data import fixlabels
from scans import DATA, needs_data, read_rows, run, save
from scipy.io import loadmat

import jbss_cli
from jbss_cli.analysis.naming.anatomy import anatomy
from jbss_cli.analysis.naming.evidence import rim
from jbss_cli.io.meshes import standard_mesh
from jbss_cli.io.spaces import Grid

PLANTED = {
    "visual": [(0, -82, 6), (-10, -70, 4), (10, -70, 4)],
    "left frontoparietal": [(-44, 24, 28), (-42, 45, 2), (-44, -54, 46), (-42, 6, 36)],
    "sensorimotor": [(0, -25, 60), (-22, -28, 62), (22, -28, 62)],
    "ventricles": [(-8, 6, 18), (8, 6, 18), (-14, -24, 23), (14, -24, 23)],
}
AFFINE = np.array([[6.0, 0, 0, -86], [0, 6, 0, -122], [0, 0, 6, -72], [0, 0, 0, 1]])


def blobs(places):
    sigmas = dict.fromkeys(PLANTED, 11) | {"ventricles": 4}
    return [
        np.exp(-np.square(places[:, None] - centres).sum(axis=2) / 2 / sigmas[name] ** 2).sum(
            axis=1
        )
        for name, centres in PLANTED.items()
    ]


def mixed(maps, seed):
    rng, maps = np.random.default_rng(seed), np.array(maps) / np.std(maps, axis=1, keepdims=True)
    noise = rng.standard_normal((30, maps.shape[1]))
    return (1000 + rng.standard_normal((30, len(maps))) @ maps + noise).astype("f4")


def brain_scans(affine=AFFINE, signal=True):
    """With a header that does not say MNI. Also returns the maps, of which the last is a rim."""
    places = nib.affines.apply_affine(AFFINE, np.indices((30, 35, 28)).reshape(3, -1).T)
    depth = anatomy().at(anatomy().depth, places.T)
    maps = np.array([*blobs(places), (depth <= 4) & (places[:, 2] > 55)]) * (depth > 0)
    files = []
    for k in range(4):
        data = (
            mixed(maps, k)
            if signal
            else 1000 + np.random.default_rng(k).normal(size=(30, len(depth)))
        )
        files.append(
            save(Path(f"sub-{k}.nii"), (data * (depth > 0)).T.reshape(30, 35, 28, 30), affine)
        )
    return files, maps.T.reshape(30, 35, 28, -1)


def suggestions(result, maps):
    """For each planted map, the row of the component that found it."""
    similarity = np.einsum("xyzt,xyzn->tn", maps, result.group_maps.get_fdata())
    rows = read_rows(result.folder / "components.tsv")
    return [rows[index] for index in similarity.argmax(axis=1)]


@pytest.mark.parametrize("flip", [False, True])
def test_networks_are_named_with_their_side_and_artefacts_flagged(flip):
    files, maps = brain_scans()
    for path in files if flip else ():
        nib.load(path, mmap=False).as_reoriented([[0, -1], [1, 1], [2, 1]]).to_filename("t.nii")
        Path("t.nii").replace(path)
    result = run(files, n_components=5, report=True)
    rows = suggestions(result, maps[::-1] if flip else maps)
    assert [row.get("name") for row in rows] == [*list(PLANTED)[:3], None, None]
    assert [row["kind"] for row in rows] == 3 * ["network"] + 2 * ["artefact"]
    assert "ventricles" in rows[3]["reason"]
    page = Path("out/report.html").read_text()
    assert page.index(": visual</h3>") < page.index(f'id="c{int(rows[4]["component"][-2:])}"')


@pytest.mark.parametrize("kind", ["noise", "rodent", "moved", "smaller"])
def test_nothing_is_named_outside_mni_space_or_in_noise(kind):
    change = {"rodent": np.diag([0.1, 0.1, 0.1, 1]), "smaller": np.diag([0.88, 0.88, 0.88, 1])}
    change["moved"] = np.eye(4) + 20 * np.eye(4, k=2) * [[0], [1], [0], [0]]
    files, _ = brain_scans(change.get(kind, np.eye(4)) @ AFFINE, signal=kind != "noise")
    rows = read_rows(run(files, n_components=5).folder / "components.tsv")
    assert not [row for row in rows if "name" in row or row["kind"] == "network"]


def test_surfaces_are_named_too():
    for side in ("left", "right"):
        points = standard_mesh(10242, side, None, inflated=False).points
        wall = np.exp(-np.square(abs(points) - [10, 18, 6]).sum(axis=1) / 250) * (points[:, 1] < 0)
        for k in range(3):
            maps = np.array([*blobs(points)[:3], wall])
            data = 1000 + np.random.default_rng(k).normal(size=(30, 4)) @ maps * 9
            data += np.random.default_rng([k, len(side)]).normal(size=data.shape)
            arrays = [*map(nib.gifti.GiftiDataArray, data.astype("f4"))]
            nib.save(
                nib.GiftiImage(darrays=arrays), f"sub-{k}_hemi-{side[0].upper()}_bold.func.gii"
            )
    rows = read_rows(run(sorted(Path().glob("*.gii")), n_components=4).folder / "components.tsv")
    assert {row.get("name") for row in rows} == {*list(PLANTED)[:3], None}


def test_a_label_atlas_names_components_and_no_poor_match():
    files, maps = brain_scans()
    atlas = (3 * (maps[..., 0] > 0.3) + 17 * (maps[..., 1] > 0.3)).astype("i2")
    atlas[maps[..., 4] > 0] = np.where(np.arange(maps[..., 4].sum()) % 6, 0, 20)  # r is about 0.4
    save(
        Path("atlas.nii.gz"),
        np.repeat(atlas, 2, axis=0),
        AFFINE @ nib.affines.from_matvec(np.diag([0.5, 1, 1]), [-0.25, 0, 0]),
    )
    Path("names.csv").write_text("index,name\n0,nothing\n3,seeing\n17,thinking\n20,attending\n")
    result = run(files, n_components=5, templates="atlas.nii.gz", template_labels="names.csv")
    rows = suggestions(result, maps)
    assert [row.get("name") for row in rows] == ["seeing", "thinking", None, None, None]
    assert [row.get("template") for row in rows[:3]] == ["3", "17", None]


@pytest.mark.parametrize("use", ["templates", "reference", "dlabel"])
def test_names_inside_a_cifti_file(use):
    brain = nib.cifti2.BrainModelAxis.from_mask(np.ones(600, bool), "CortexLeft")
    maps = (np.arange(600) % 7 == np.array([[1], [4]])).astype("f4")
    for k in range(3):
        axes = (nib.cifti2.SeriesAxis(0, 2, 30), brain)
        nib.save(nib.Cifti2Image(mixed(maps, k), axes), f"{k}.dtseries.nii")
    nib.save(
        nib.Cifti2Image(maps, (nib.cifti2.ScalarAxis(["one", "four"]), brain)), "m.dscalar.nii"
    )
    table = {key: (name, (0, 0, 0, 0)) for key, name in enumerate(["???", "one", "four"])}
    labels = nib.Cifti2Image(
        np.array([[1, 2]], "f4") @ maps, (nib.cifti2.LabelAxis(["a"], [table]), brain)
    )
    nib.save(labels, "m.dlabel.nii")
    options = {"templates": "m.dlabel.nii"} if use == "dlabel" else {use: "m.dscalar.nii"}
    result = run(sorted(Path().glob("*.dtseries.nii")), n_components=2, **options)
    names = [row["name"] for row in read_rows("out/components.tsv")]
    assert names == [{1: "one", 4: "four"}[each.argmax() % 7] for each in result.group_matrix]


def decide(text="Component;Name;Keep;Kind\n3;left <b>salience;TRUE;network\ncomponent_01;;No\n"):
    Path("out/labels.tsv").write_text(text, encoding="utf-8-sig")
    Path("p.tsv").write_text("id\tage\n1\t20.5\n2\t31\n3\t25\n4\t40")
    return Path("out/labels.tsv").read_bytes()


def test_the_users_labels_reach_every_command(files, jbss):
    run(files)
    decided = decide()
    page = jbss_cli.rebuild_report("out").read_text()
    assert (
        page.index("Component 3: left &lt;b&gt;salience")
        < page.index("Component 2")
        < page.index("Component 1<")
    )

    test = {"participants": "p.tsv", "contrast": "age", "overwrite": True}
    assert jbss_cli.group_stats("out", **test)["volumes"] == ["component_02", "component_03"]
    assert read_rows("jbss_stats/connectivity.tsv")[0]["second_name"] == "left <b>salience"
    assert jbss_cli.group_stats("out", **test, components="Left")["volumes"] == ["component_03"]
    assert jbss_cli.group_stats("out", **test, components=[1])["volumes"] == ["component_01"]
    with pytest.raises(jbss_cli.UsageError, match="or names: left <b>salience"):
        jbss_cli.group_stats("out", **test, components="visual")

    jbss_cli.apply("out", files[:1], "applied")
    run(files, "followed", reference="out/group_components.nii.gz")
    for folder in ("applied", "followed"):
        rows = read_rows(f"{folder}/labels.tsv")
        assert [(row["name"], row["keep"]) for row in rows[::2]] == [
            ("", "no"),
            ("left <b>salience", "yes"),
        ]

    _, labels, noise = fixlabels.loadLabelFile(
        jbss_cli.export("out", "fsl") / "labels.txt", returnIndices=True
    )
    assert (labels[2], noise) == (["Signal", "left <b>salience"], [1])
    assert not Path("jbss_fsl.ica/randomise/component_01.nii.gz").exists()
    saved = loadmat(jbss_cli.export("out", "mat") / "jbss.mat", squeeze_me=True)
    assert (saved["keep"].tolist(), saved["names"][2]) == ([0, 1, 1], "left <b>salience")

    assert jbss("stability", "out", "--splits", 1).status == 0
    assert jbss("report", "out", "--templates", "out/group_components.nii.gz").status == 0
    assert Path("out/labels.tsv").read_bytes() == decided
    run(files)
    assert Path("out/outdated/1/labels.tsv").read_bytes() == decided


def test_a_named_artefact_is_no_network_and_a_retyped_suggestion_is_kept():
    files, maps = brain_scans()
    fluid = suggestions(run(files, n_components=5), maps)[3]["component"]
    started = Path("out/labels.tsv").read_text()
    decide(f"component\tname\n{fluid}\tCSF, central\n")
    test = {"overwrite": True}
    assert fluid not in jbss_cli.group_stats("out", **test, components="networks")["volumes"]
    assert jbss_cli.group_stats("out", **test, components="CSF, central")["volumes"] == [fluid]
    retyped = decide(started.replace("visual", "V1")).removeprefix(b"\xef\xbb\xbf")
    Path("out/labels.tsv").write_bytes(retyped)
    run(files, n_components=5)
    assert Path("out/outdated/1/labels.tsv").read_bytes() == retyped


def test_where_a_slab_was_cut_is_no_edge():
    ball = np.square(np.indices((41, 41, 41)) - 20).sum(axis=0) < 20**2
    ball[..., :20] = False
    grid, mask = Grid(ball.shape, np.diag([4.0, 4, 4, 1])), ball.ravel("F")
    edge = np.zeros(len(mask), bool)
    edge[mask] = rim(grid, mask, slice(None), in_mni=False)
    assert grid.volume(edge)[20, 20, [20, 39]].tolist() == [False, True]


def test_a_freesurfer_lookup_table():
    files, maps = brain_scans()
    save(
        Path("atlas.nii"),
        (3 * (maps[..., 0] > 0.3) + 17 * (maps[..., 1] > 0.3)).astype("i2"),
        AFFINE,
    )
    Path("lut.txt").write_text("# table\n0 NONE 0 0 0 0\n 3 Area 17  120 18 134 0\n17 thinking\n")
    result = run(files, n_components=5, templates="atlas.nii", template_labels="lut.txt")
    assert [row.get("name") for row in suggestions(result, maps)[:2]] == ["Area 17", "thinking"]


def test_what_nobody_edited_is_simply_replaced():
    files, _ = brain_scans()
    for _ in range(2):
        run(files, n_components=5)
    assert not Path("out/outdated").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("component\tkeep\n1\tmaybe\n", "yes or no, not 'maybe'"),
        ("component\tname\n0\ta\n", "'0' is no component"),
        ("component\tname\n1\ta\n01\tb\n", "two rows"),
        ("component\tlabel\n1\ta\n", "no column 'name' or 'keep'"),
        ("component\tname\n\ta\n", "no component"),
        ("component\tname\tkeep\n1\tno\n", "Move it to keep"),
        ("component\tname\tkeep\n1\t\t\tno\n", "under no heading"),
        ("component\tname\tkept\n1\t\tno\n", "none called 'keep'"),
        ("component\tlabel\tkeep\n1\ta\tno\n", "none called 'name'"),
        ('component\tname\tkeep\n1\t"a\tyes\n2\tb"\tno\n', "joins rows"),
        ("component\tname\tkeep\tsuggestion\n1\t\tyes\tmine\n", "not the suggestion"),
    ],
)
def test_an_unclear_decision_is_refused(text, message, files):
    run(files)
    decide(text)
    with pytest.raises(jbss_cli.DataError, match=message):
        jbss_cli.rebuild_report("out")
    with pytest.raises(jbss_cli.DataError, match=message):
        jbss_cli.apply("out", files)


@needs_data
@pytest.mark.parametrize("name", ["rest6", "rest20"])
def test_the_usual_networks_of_real_scans(name):
    rows = read_rows(
        run(sorted(DATA.glob(f"{name}/*.gz")), n_components=20).folder / "components.tsv"
    )
    usual = {"posterior default mode", "visual", "sensorimotor", "auditory"}
    assert {row.get("name") for row in rows} >= usual | {
        "left frontoparietal",
        "right frontoparietal",
    }
    assert sum(row["kind"] == "artefact" for row in rows) >= 4


@needs_data
def test_a_real_native_scan_gets_no_names():
    rows = read_rows(
        run(sorted(DATA.glob("task4/*.gz")), n_components=20).folder / "components.tsv"
    )
    assert not [row for row in rows if "name" in row]
