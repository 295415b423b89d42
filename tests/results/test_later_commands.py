"""stability, apply, --reference and export."""

import json
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from fsl.data import melodicanalysis
from fsl.data.melodicimage import MelodicImage
from scans import AFFINE, make_cohort, read_rows, run, save, save_all
from scipy.io import loadmat

import jbss_cli
from jbss_cli.analysis.people import people_named
from jbss_cli.linalg import correlate


def test_stability_tells_networks_from_noise(tmp_path, jbss):
    files = save_all(tmp_path, make_cohort(8).volumes)
    run(files, n_components=5, report=True)
    assert jbss("stability", "out", "--splits", 3).status == 0
    scores = [float(row["reproducibility"]) for row in read_rows(Path("out/stability.tsv"))]
    assert min(scores[:3]) > 0.9
    assert max(scores[3:]) < 0.3
    assert "over 3 splits" in Path("out/report.html").read_text()
    run(files)
    assert not Path("out/stability.tsv").exists()


def test_random_starts_of_an_iterative_algorithm(files):
    found = jbss_cli.stability(run(files, algo="iva-g"), splits=1, starts=3)
    assert found["starts"] == 3
    assert found["cross_joint_isi"] < 0.01


@pytest.mark.parametrize("name", ["S0{}_run-{}", "sub0{}_ses-{}", "rat{}_visit{}_bold"])
def test_stability_keeps_a_persons_runs_together_however_they_are_named(name):
    volumes = make_cohort(8, 30).volumes

    def reproducibility(name, count=8):
        paths = [Path(name.format(k // 2 + 1, k % 2 + 1) + ".nii") for k in range(count)]
        result = run(list(map(save, paths, volumes)), n_components=5)
        return list(jbss_cli.stability(result, splits=2)["reproducibility"].values())

    assert reproducibility(name) == pytest.approx(reproducibility("sub-{}_run-{}"), abs=1e-3)
    with pytest.raises(jbss_cli.DataError, match="3 people are too few"):
        reproducibility("S{}_run-{}", 6)


@pytest.mark.parametrize(
    ("labels", "count"),
    [
        ([f"sub-{group}0{n}" for group in ("HC", "PD") for n in range(6)], 12),
        (
            [
                f"{site}_{n + 50 * k}_cc400"
                for k, site in enumerate(("NYU", "KKI"))
                for n in range(9)
            ],
            18,
        ),
        ([f"s{n}_3mm_ses-{m}" for n in range(5) for m in "12"], 5),
        ([f"{who}_rfMRI_REST{n}_LR" for who in (100307, 100408) for n in "12"], 2),
        (["anna", "ben_b", "cem", "dee"], 4),
    ],
)
def test_names_say_how_many_people_there_are(labels, count):
    assert len(set(people_named(labels))) == count


@pytest.mark.parametrize(
    "labels",
    [
        [f"{task}_P{n}" for task in ("drug", "placebo") for n in range(5)],
        [f"P{n}{scan}" for n in range(3) for scan in ("pre", "post")],
        [f"OAS3000{n % 6}_MR_d{7 * n:04d}" for n in range(12)],
        [f"P{n}_scan{m}" for n in range(4) for m in range(16)],
        [f"{who}_{scan}" for who in ("AB", "CD") for scan in ("rest", "movie")],
        [f"{who}_2024-01-1{n}" for n, who in enumerate(("anna", "anna", "ben", "ben"))],
        ["anna_240105", "anna_240205", "bob_240112", "bob_240212"],
        [f"sub-0{n}-run{m}" for n in range(4) for m in "12"],
    ],
)
def test_names_that_may_be_one_persons_are_asked_about(labels):
    with pytest.raises(jbss_cli.DataError, match="Cannot tell whether"):
        people_named(labels)


def test_a_table_says_who_is_who_where_names_cannot(jbss):
    labels = [f"{name}_{n}" for name in ("anna", "ben", "cem", "dee") for n in (1, 2)]
    volumes = make_cohort(8, 30).volumes
    run([save(Path(f"{label}.nii"), each) for label, each in zip(labels, volumes)], n_components=5)
    assert "anna_1 and ben_1" in jbss("stability", "out").err
    assert json.loads(jbss("stability", "out", "--independent", "--json").out)["people"] == 8
    rows = ["label,participant_id", *(f"{label},{label[:-2]}" for label in labels)]
    Path("who.csv").write_text("\n".join(rows))
    told = json.loads(jbss("stability", "out", "--participants", "who.csv", "--json").out)
    paths = [Path(f"sub-{k // 2}_run-{k % 2}.nii") for k in range(8)]
    named = jbss_cli.stability(run(list(map(save, paths, volumes)), "bids", n_components=5))
    assert told["people"] == named["people"] == 4
    assert told["reproducibility"] == pytest.approx(named["reproducibility"], abs=1e-3)
    Path("who.csv").write_text("\n".join(rows[:-1]))
    assert "no row for dee_2" in jbss("stability", "out", "--participants", "who.csv").err


def test_stability_needs_the_original_inputs(files, jbss):
    run(files)
    files[0].unlink()
    assert "sub-1.nii.gz: No such file" in jbss("stability", "out").err


@pytest.mark.parametrize("change", ["another person", "flipped", "confounds"])
def test_stability_refuses_inputs_that_have_changed(change, cohort, files):
    for index, path in enumerate(files):
        np.savetxt(f"{path}"[:-7] + ".txt", np.random.default_rng(index).standard_normal((40, 2)))
    result = run(files, confounds="{dir}/{name}.txt")
    save(files[0], cohort.volumes[0])  # a new date alone is no change
    if change == "confounds":
        np.savetxt("scans/sub-3.txt", cohort.courses[2][:, :2])
    else:
        other = cohort.volumes[2][::-1] if change == "flipped" else make_cohort(seed=1).volumes[2]
        save(files[2], other)
    with pytest.raises(jbss_cli.DataError, match=r"^[^\n]*sub-3.nii.gz: .* changed"):
        jbss_cli.stability(result, splits=1)


def test_apply_filters_new_scans_at_their_own_tr(cohort, files, jbss):
    run(files, tr=2.5, high_pass=0.02)  # their headers say 2 s
    for stated, used in ((0.8, 0.8), (2, 2.5)):
        new = save(Path("new.nii"), cohort.volumes[0], tr=stated)
        outcome = jbss("apply", "out", new, "--json", "--overwrite")
        assert json.loads(outcome.out)["subjects"][0]["tr"] == used
        assert "the originals' --tr 2.5" in outcome.err.lower()
    doubtful = save(Path("new.nii"), cohort.volumes[0], tr=1)
    assert "Give --tr" in jbss("apply", "out", doubtful, "--overwrite").err
    assert jbss_cli.apply("out", [doubtful], "told", tr=np.float64(1)).plan.runs[0].tr == 1


def test_apply_keeps_listed_tables_with_their_scans(derivatives):
    result = jbss_cli.run_bids("prep", "out", n_components=3, report=False)
    scans = sorted(Path("prep").rglob("*bold.nii.gz"), key=lambda path: path.name[10:])
    tables = [str(scan).partition("_space")[0] + "_desc-confounds_timeseries.tsv" for scan in scans]
    applied = jbss_cli.apply(result, scans, confounds=tables, confound_columns="csf", report=False)
    for planned in applied.plan.runs:
        assert planned.table.startswith(planned.source.path.partition("_space")[0])


def test_a_prefix_does_not_lead_to_another_sessions_table(files):
    before = [path.rename(f"{path.name[:5]}_pre.nii.gz") for path in files]
    for index in range(4):
        np.savetxt(f"sub-{index + 1}.txt", np.eye(40, 2))
    result = run(before[:3], confounds="{dir}/{prefix}.txt")
    with pytest.raises(jbss_cli.DataError, match="another scan's"):
        jbss_cli.apply(result, [before[3].rename("sub-4_post.nii.gz")])


def test_stability_keeps_the_users_columns(files):
    result, table = run(files), Path("out/stability.tsv")
    jbss_cli.stability(result, splits=1)
    table.write_text(table.read_text().replace("\n", "\tkeep\n"))
    jbss_cli.stability(result, splits=2)
    run(files)
    assert [row["keep"] for row in read_rows("out/outdated/1/stability.tsv")] == ["keep"] * 3


@pytest.mark.parametrize("pattern", ["ses-1/{name}.txt", "{dir}/../ses-1/{name}.txt"])
def test_apply_never_regresses_the_old_sessions_motion(pattern, cohort, tmp_path):
    old, new = (save_all(tmp_path / name, cohort.volumes) for name in ("ses-1", "ses-2"))
    for index in range(4):
        np.savetxt(f"ses-1/sub-{index + 1}.txt", np.eye(40, 2, -index))
    result = run(old, confounds=pattern)
    with pytest.raises(jbss_cli.DataError, match="another scan's"):
        jbss_cli.apply(result, new)
    assert jbss_cli.apply(result, old[:1], report=False).summary["subjects"][0]["rank"] == 37


def test_apply_refuses_another_template(files):
    named = [path.rename(f"{path.name[:5]}_space-MNI152NLin6Asym.nii.gz") for path in files]
    result, new = run(named[:3]), named[3].rename("sub-4_space-MNIPediatricAsym.nii.gz")
    with pytest.raises(jbss_cli.DataError, match="is in space MNIPediatricAsym"):
        jbss_cli.apply(result, [new])


def test_apply_keeps_order_sign_and_preparation(tmp_path, jbss):
    files = save_all(tmp_path, make_cohort(5).volumes)
    options = {"smooth": 5, "dummy_scans": 2}
    fitted, joint = run(files[:4], **options), run(files, "joint", **options)
    summary = json.loads(jbss("apply", "out", files[4], "--json").out)
    assert summary["subjects"][0]["kept_volumes"] == 38
    maps = jbss_cli.load_result("jbss_applied").matrix("sub-5")
    assert correlate(maps, fitted.group_matrix).diagonal().min() > 0.9
    assert correlate(maps, joint.matrix("sub-5")).max(axis=1).min() > 0.995


def test_apply_refuses_another_grid_or_missing_confounds(cohort, files):
    np.savetxt("motion.txt", np.random.default_rng(0).standard_normal((40, 2)))
    fitted = run(files, confounds=["motion.txt"] * 4)
    with pytest.raises(jbss_cli.UsageError, match="--confounds"):
        jbss_cli.apply(fitted, files[:1])
    with pytest.raises(jbss_cli.DataError, match="--resample"):
        jbss_cli.apply(
            fitted, [save(Path("new.nii"), cohort.volumes[0][1:])], confounds="motion.txt"
        )


def test_a_reference_on_another_grid_fixes_order_and_sign(cohort, files):
    wanted = cohort.networks[..., [2, 0]] * [1, -1]
    shifted = AFFINE @ nib.affines.from_matvec(np.eye(3), [-1, 0, 0])
    template = save(Path("template.nii"), np.pad(wanted, [(1, 0), (0, 0), (0, 0), (0, 0)]), shifted)
    result = run(files, n_components=None, reference=template, report=True)
    for maps in result.maps.values():
        assert (
            correlate(maps.get_fdata()[cohort.mask].T, wanted[cohort.mask].T).diagonal().min()
            > 0.85
        )


@pytest.mark.filterwarnings("ignore")
def test_fslpy_recognises_the_export(clean, jbss):
    assert jbss("export", clean.folder, "fsl").status == 0
    assert melodicanalysis.isMelodicDir("jbss_fsl.ica")
    melodic = MelodicImage("jbss_fsl.ica")
    assert melodic.numComponents() == 3
    assert (
        np.corrcoef(melodic.getComponentTimeSeries(1)[40:80], clean.mixing["sub-2"][:, 1])[0, 1]
        > 0.9999
    )
    assert len(melodic.getComponentPowerSpectrum(1)) == 80
    order = [row["subject"] for row in read_rows(Path("jbss_fsl.ica/randomise/subject_order.tsv"))]
    stacked = nib.load("jbss_fsl.ica/randomise/component_02.nii.gz").get_fdata()
    expected = clean.maps[order[2]].get_fdata()[..., 1] * clean.mixing[order[2]][:, 1].std()
    np.testing.assert_allclose(stacked[..., 2], expected / 10, atol=1e-2)  # the baseline is 1000
    assert Path("jbss_fsl.ica/randomise/units.txt").read_text() == "percent signal change\n"


def test_matlab_export(clean):
    saved = loadmat(jbss_cli.export(clean, "mat") / "jbss.mat", squeeze_me=True)
    assert saved["W"].shape == (3, 40, 4)
    np.testing.assert_array_equal(saved["W"][:, :, 3], clean.demixing[saved["subjects"][3]])


def test_not_a_result(jbss):
    assert "not a result folder" in jbss("report", ".").err
