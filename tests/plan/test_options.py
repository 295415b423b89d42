"""No option is silently ignored, and what is reported is what ran."""

import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from fmriprep import edit_tables, write_derivatives
from scans import methods, recovery, run

import jbss_cli

EFFECTS = {
    "algo": ({}, "iva-l-sos", "Bhinge S"),
    "init": ({"algo": "iva-g"}, "random", "from a random start"),
    "refine": ({}, False, "as published"),
    "max_iter": ({}, 77, "at most 77 iterations"),
    "tol": ({}, 0.003, "tolerance of 0.003"),
    "lags": ({"algo": "jbss-sos"}, 2, "lags 0 to 2"),
    "seed": ({}, 9, "seed was 9"),
    "n_components": ({}, "auto", "estimated from"),
    "subject_components": ({}, 9, "at most 9 principal"),
    "normalise": ({}, True, "scaled to unit variance"),
    "personalise": ({}, True, "ridge regression toward the group"),
    "confounds": ({}, "{dir}/sub-01.tsv", "given confounds"),
    "confound_columns": ({"confounds": "{dir}/sub-01.tsv"}, "csf", "1 given confounds (csf)"),
    "denoise": ({}, "global_signal", "regression of the global signal"),
    "motion": ({"denoise": "motion"}, "full", "24 head motion terms"),
    "detrend": ({}, True, "linear detrending"),
    "high_pass": ({}, 0.02, "high-pass at 0.02 Hz"),
    "low_pass": ({}, 0.2, "low-pass at 0.2 Hz"),
    "tr": ({}, 2.5, "TR 2.5 s"),
    "dummy_scans": ({}, 3, "leading volumes (3 per run)"),
    "scrub": ({"denoise": "motion"}, 0.9, "above 0.9 mm (4 of 232; 1 per run)"),
    "smooth": ({}, 5, "5 mm FWHM"),
}


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("scans"))
        write_derivatives()
        for table in Path().rglob("*run-1*.tsv"):
            columns = [line.split("\t")[:8] for line in table.read_text().splitlines()]
            table.with_name("sub-01.tsv").write_text("\n".join(map("\t".join, columns)))
        return sorted(Path.cwd().rglob("*run-1*bold.nii.gz"))


def test_every_cleaning_and_method_option_is_covered():
    from jbss_cli.options import Cleaning, Method, Reduction

    assert {f.name for group in (Method, Reduction, Cleaning) for f in fields(group)} == {*EFFECTS}


@pytest.mark.parametrize("name", EFFECTS)
def test_an_option_changes_the_plan_and_the_methods(name, scans):
    base, value, phrase = EFFECTS[name]
    without, given = run(scans, "without", **base), run(scans, **base, **{name: value})
    assert phrase in methods(given)
    assert phrase not in methods(without)
    assert given.plan != without.plan
    assert not [notice for notice in given.summary["notices"] if "no effect" in notice]


def test_the_plan_survives_its_file(scans):
    from jbss_cli.options import Options
    from jbss_cli.plan.resolve import make_plan
    from jbss_cli.plan.sources import Request

    asked = {"n_components": 3, "denoise": "scrubbing", "low_pass": 0.2, "algo": "iva-g"}
    options = Options.of("run", asked)
    plan, _ = make_plan(Request.of(scans), options, options.method)
    assert run(scans, **asked).plan == plan
    assert hash(plan) == hash(jbss_cli.load_result("out").plan)


def test_the_command_on_the_page_repeats_the_run(derivatives, jbss):
    chosen = {"denoise": "motion,scrub", "motion": "power2", "algo": "genvar", "tol": 1e-3}
    first = jbss_cli.run_bids("prep", "out", n_components=3, smooth=0, report=False, **chosen)
    words = methods(first).partition("<pre>")[2].partition("</pre>")[0].split()
    assert words[:4] == ["jbss", "bids", "DERIVATIVES", "OUTPUT"]
    assert words[words.index("--task") + 1] == "rest"
    assert jbss("bids", "prep", "again", *words[4:]).status == 0
    assert jbss_cli.load_result("again").plan == first.plan


@pytest.mark.parametrize(
    ("arguments", "option"),
    [
        ("--algo sumcorr --max-iter 5", "--max-iter"),
        ("--no-refine --tol 0.1", "--tol"),
        ("--no-refine --seed 4", "--seed"),
        ("--key data", "--key"),
        ("--time-axis 0", "--time-axis"),
        ("--voxel-order F", "--voxel-order"),
        ("--resample", "--resample"),
    ],
)
def test_a_harmless_option_gives_notice(arguments, option, files, jbss):
    outcome = jbss("run", *files, "-n", 3, "--no-report", *arguments.split())
    assert outcome.status == 0
    assert f"{option} has no effect" in outcome.err


def test_idle_options_of_other_commands(files, clean, jbss):
    maps = clean.folder / "group_components.nii.gz"
    assert "leave out --algo" in jbss("run", *files, "--reference", maps, "--algo", "jade").err
    assert "not among --algos" in jbss("compare", *files, "--algos", "accm", "--lags", 2).err
    assert "for --model bold" in jbss("hybrid", "-o", "x", "--group-effect", 3).err
    run(files)
    assert "--starts has no effect" in jbss("stability", "out", "--starts", 3, "--splits", 1).err


@pytest.mark.parametrize(
    "name",
    ["run", "run_bids", "apply", "compare", "inspect", "compute_mask", "reduce", "stability",
     "hybrid", "group_stats", "rebuild_report", "experiment", "separate"],
)  # fmt: skip
def test_a_misspelt_keyword_is_an_error(name, files):
    result = run(files)
    first = {"run_bids": ("prep", "new"), "apply": (result, files), "hybrid": ("new",)}
    first |= dict.fromkeys(("stability", "group_stats", "rebuild_report"), (result,))
    with pytest.raises(TypeError, match="smoth"):
        getattr(jbss_cli, name)(*first.get(name, (files,)), smoth=3)


def test_a_keyword_that_cannot_apply_is_an_error(clean, files):
    with pytest.raises(jbss_cli.UsageError, match="stability has no option 'smooth'"):
        jbss_cli.stability(clean, smooth=3)
    with pytest.raises(jbss_cli.UsageError, match="mask has no option 'algo'"):
        jbss_cli.compute_mask(files, algo="jade")


def test_a_scrubbing_limit_replaces_the_usual_one(derivatives):
    edit_tables("framewise_displacement", {15: 0.7})
    options = {"denoise": "motion,scrub", "run": "1", "n_components": 3, "report": False}
    for limit, lost in ((None, [0, 1, 15, 30]), (0.9, [0, 1, 30])):
        result = jbss_cli.run_bids("prep", f"out{limit}", scrub=limit, **options)
        assert np.setdiff1d(range(60), result.of_all("volumes")[0]).tolist() == lost


def test_own_confounds_do_not_bring_back_the_unsteady_volumes(derivatives):
    for scan in Path("prep").rglob("*bold.nii.gz"):
        (table,) = scan.parent.glob(scan.name.partition("_space")[0] + "*.tsv")
        motion = np.genfromtxt(table, skip_header=1)[:, :6]
        np.savetxt(str(scan).replace(".nii.gz", ".txt"), motion)
    result = jbss_cli.run_bids("prep", "out", confounds="{dir}/{name}.txt", n_components=3)
    assert result.summary["subjects"][0]["kept_volumes"] == 116
    assert recovery(result.group_maps, derivatives) > 0.9
    assert "non-steady-state volumes (2 per run)" in methods(result)


def test_no_removal_is_claimed_where_nothing_is_flagged(derivatives, jbss):
    for row in range(2):
        edit_tables(f"non_steady_state_outlier0{row}", {row: 0})
    outcome = jbss("bids", "prep", "out", "-n", 3, "--json")
    assert json.loads(outcome.out)["subjects"][0]["kept_volumes"] == 120
    assert "none is removed" in outcome.err
    assert "removal of" not in methods(jbss_cli.load_result("out"))


@pytest.mark.parametrize("algo", ["accm", "iva-g", "iva-l-sos", "ssqcor", "jbss-sos", "jade"])
def test_one_iteration_is_not_convergence(algo, files):
    result = run(files, algo=algo, max_iter=1, n_components=6)
    assert not result.summary["converged"]
    assert "did not converge" in methods(result)


def test_the_methods_name_the_data_mask_and_reference(clean, files):
    text = methods(run(files, mask=clean.folder / "mask.nii.gz"))
    for fact in ("4 datasets", "40 time points", "TR 2 s", "4×4×5 mm", "the mask mask.nii.gz"):
        assert fact in text
    assert "[1]" in text
    assert "<li>Gabrielson B" in text
    maps = clean.folder / "group_components.nii.gz"
    assert "reference maps group_components.nii.gz" in methods(run(files, reference=maps))
