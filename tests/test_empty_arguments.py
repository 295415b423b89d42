"""An unset variable, or a pattern that matches nothing, must not change the analysis."""

from pathlib import Path

import numpy as np
import pytest
from scans import agreement, run, save

import jbss_cli
from jbss_cli import UsageError


@pytest.mark.parametrize(
    "words",
    [["--mask", ""], ["--reference="], ["-o", ""], ["-o", " "], ["--denoise", ""], ["--key= "]],
)
def test_an_unset_shell_variable_is_refused(files, jbss, words):
    outcome = jbss("run", *files, *words)
    assert outcome.status == 2
    assert f"after {words[0].rstrip('= ')} is empty" in outcome.err


def test_an_empty_list_of_files_is_refused_beside_others(files, jbss):
    Path("more.txt").write_text("# none found\n")
    outcome = jbss("run", *files, "--files-from", "more.txt")
    assert outcome.status == 1
    assert "more.txt: lists no files" in outcome.err


@pytest.mark.parametrize(
    "given",
    [
        {"mask": ""},
        {"work_dir": " "},
        {"denoise": [""]},
        {"exclude": {""}},
        {"exclude": np.array(["sub-1", ""])},
        {"confounds": []},
        {"confounds": Path().glob("*.none")},
        {"confounds": "{dir}/{name}.tsv", "confound_columns": iter([])},
    ],
)
def test_nothing_is_refused_in_python(files, given):
    with pytest.raises(UsageError, match=f"{list(given)[-1]} is given an empty"):
        run(files, **given)


@pytest.mark.parametrize("name", ["mask", "reference", "templates"])
def test_an_empty_path_does_not_mean_the_image_in_the_current_folder(files, cohort, name):
    save(Path("unrelated.nii.gz"), cohort.mask)
    with pytest.raises(UsageError, match=f"{name} is given an empty path"):
        run(files, **{name: Path("")})  # noqa: PTH201


def test_the_transformer_refuses_them_too(files):
    with pytest.raises(UsageError, match="confounds is given an empty list"):
        jbss_cli.JBSS(3).fit(files, confounds=[])
    with pytest.raises(UsageError, match="mask is given an empty path"):
        jbss_cli.JBSS(3, mask=Path()).fit(files)


@pytest.mark.parametrize("name", ["participant_label", "task", "denoise"])
def test_a_choice_of_none_does_not_become_the_default(derivatives, name):
    with pytest.raises(UsageError, match=f"{name} is given an empty list"):
        jbss_cli.run_bids("prep", "out", **{name: []})


def test_a_comma_alone_selects_nobody(derivatives):
    with pytest.raises(UsageError, match="session is given an empty string"):
        jbss_cli.run_bids("prep", "out", session=", ")


def test_nor_does_it_for_a_saved_result(clean, files):
    with pytest.raises(UsageError, match="components is given an empty list"):
        jbss_cli.connectivity(clean, "links", components=[])
    with pytest.raises(UsageError, match="denoise is given an empty list"):
        jbss_cli.apply(clean, files, "new", denoise=[])


def test_excluding_nobody_is_a_choice(files, clean):
    assert agreement(run(files, exclude=[], denoise=[]), clean) > 0.9999


def test_the_highest_seed_is_taken_and_the_next_is_not(files):
    assert run(files, seed=2**63 - 1).record.options["seed"] == 2**63 - 1
    with pytest.raises(UsageError, match="at most"):
        run(files, seed=2**63)
