"""jbss hybrid --format fmriprep."""

import json
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from scans import read_rows, save

from jbss_cli import UsageError, hybrid, run_bids, score_result

SMALL = {"model": "bold", "subjects": 4, "n_components": 3, "voxel_size": 10, "tr": 1.5}


def test_bids_reads_it_with_its_defaults_and_the_truth_holds():
    files = hybrid("prep", format="fmriprep", **SMALL)
    plain = hybrid("plain", **SMALL)
    np.testing.assert_array_equal(nib.load(files[3]).dataobj, nib.load(plain[3]).dataobj)
    description = json.loads(Path("prep/dataset_description.json").read_text())
    assert description["DatasetType"] == "derivative"
    assert "Simulated" in description["Name"]
    people = [row["participant_id"] for row in read_rows(Path("prep/participants.tsv"))]
    assert people == [file.parts[1] for file in files]

    result = run_bids("prep", "out", n_components=3, report=False)
    np.testing.assert_array_equal(
        nib.load("out/mask.nii.gz").dataobj, nib.load("prep/mask.nii.gz").dataobj
    )
    quality = read_rows(Path("out/quality.tsv"))
    assert {row["tr"] for row in quality} == {"1.5"}
    assert len({row["mean_fd"] for row in quality}) == 4
    assert score_result(result, "prep/truth.h5")["map_correlation"] > 0.8


@pytest.mark.parametrize("strategy", ["simple", "scrubbing", "compcor", "global_signal"])
def test_the_confounds_serve_every_strategy(strategy):
    hybrid("prep", format="fmriprep", **SMALL)
    result = run_bids("prep", "out", n_components=3, denoise=strategy, report=False)
    assert result.summary["n_datasets"] == 4


def test_given_maps_claim_no_template(cohort):
    maps = save(Path("maps.nii"), cohort.networks * cohort.mask[..., None])
    files = hybrid("prep", format="fmriprep", model="bold", sources=maps, subjects=3, volumes=40)
    assert "space-simulated" in files[0].name
    assert run_bids("prep", "out", n_components=3, report=False).summary["n_datasets"] == 3


@pytest.mark.parametrize("model", ["paper", "gaussian"])
def test_the_other_models_are_refused(model, jbss):
    outcome = jbss("hybrid", "-o", "prep", "--model", model, "--format", "fmriprep")
    assert (outcome.status, "needs --model bold" in outcome.err) == (2, True)
    with pytest.raises(UsageError, match="needs --model bold"):
        hybrid("prep", model=model, format="fmriprep")
    assert not Path("prep").exists()
