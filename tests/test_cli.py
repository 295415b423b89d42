import json
import runpy
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
from scans import save

from jbss_cli import __version__

ROOT = Path(__file__).parents[1]


def test_version(jbss):
    assert jbss("--version").out == f"jbss {__version__}\n"


def test_help_imports_nothing_heavy():
    code = "import sys, jbss_cli.cli.commands; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_the_command_reference_is_current():
    reference = runpy.run_path(str(ROOT / "docs/make_commands.py"))["reference"]
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run: make docs"


def test_markup_in_a_name_stays_text(jbss):
    assert "[bold]a:smile:[/x].nii: No such file" in jbss("run", "[bold]a:smile:[/x].nii").err


def test_inspect_finds_the_odd_ones_out(cohort, files, jbss):
    save(files[0], cohort.volumes[0][..., :30], tr=3)
    save(files[1], cohort.volumes[1][1:])
    found = json.loads(jbss("inspect", *files, "--json").out)
    odd = {Path(each["file"]).name: " ".join(each["reasons"]) for each in found["odd"]}
    assert odd.keys() == {"sub-1.nii.gz", "sub-2.nii.gz"}
    assert "30 volumes, not 40" in odd["sub-1.nii.gz"]
    assert "TR 3.0, not 2.0" in odd["sub-1.nii.gz"]
    assert "11×14×10" in odd["sub-2.nii.gz"]
    assert 0 < found["memory"]["least"] <= found["memory"]["all_in_memory"]
    outcome = jbss("inspect", *files, "missing.nii")
    assert (outcome.status, "12×14×10" in outcome.out, "missing.nii" in outcome.err) == (
        1,
        True,
        True,
    )


def test_mask(cohort, files, jbss):
    assert jbss("mask", *files).status == 0
    np.testing.assert_array_equal(nib.load("mask.nii.gz").get_fdata(), cohort.mask)
    assert "--overwrite" in jbss("mask", *files).err
    assert "one of the scans" in jbss("mask", *files, "-o", files[0], "--overwrite").err


def test_pipelines_get_json_or_silence(files, jbss):
    said = jbss("run", *files, "-n", 3, "--quiet")
    assert (said.status, said.out, said.err) == (0, "", "")
    for words in (["report", "jbss_out"], ["export", "jbss_out", "mat"], ["mask", *files]):
        assert Path(json.loads(jbss(*words, "--json").out)["output"]).exists()
    for words, status in [(["run", "absent.nii"], 1), (["run", "--bogus"], 2), (["stats"], 2)]:
        said = jbss(*words, "--json")
        failure = json.loads(said.out)
        assert said.status == failure["status"] == status
        assert failure["error"] in said.err
