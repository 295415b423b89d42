"""Sizes that could only exhaust a machine are refused before anything is made."""

from collections import namedtuple
from pathlib import Path

import pytest

from jbss_cli.simulate import size


@pytest.mark.parametrize(
    "arguments",
    [
        "hybrid -o big -k 1000000000",
        "hybrid -o big -n 100000",
        "hybrid -o big --model bold --volumes 1000000000",
        "hybrid -o big --model bold --artefacts 1000000",
        "hybrid -o big --model gaussian --samples 100000000000",
        "hybrid -o big --model gaussian --rank 1000000000",
        "experiment fig5 -o big --repeats 1000000000",
        "experiment fig5 -o big --jobs 1000000",
        "run scan.nii.gz --smooth 1e9",
        "run scan.nii.gz --tr 2000",
        "hybrid -o big --model bold --tr 2000",
        "task {} --tr 2000",
        "connectivity {} --tr 800",
        "stability {} --splits 1000000000",
        "stability {} --starts 1000000000",
    ],
)
def test_a_number_past_its_limit(arguments, jbss, clean):
    outcome = jbss(*arguments.format(clean.folder).split())
    assert outcome.status == 2
    assert "and at most" in outcome.err
    assert not list(Path().iterdir())


def test_a_simulation_larger_than_the_disk(jbss, monkeypatch):
    monkeypatch.setattr(size.shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(10**9))
    outcome = jbss("hybrid", "-o", "big", "--model", "gaussian", "-k", 100_000)
    assert outcome.status == 1
    assert "would write about 27.2 GB" in outcome.err
    assert not list(Path().iterdir())


def test_a_simulation_larger_than_memory(jbss, monkeypatch):
    monkeypatch.setattr(size, "available_memory", lambda: 10**9)
    outcome = jbss("hybrid", "-o", "big", "--model", "bold", "--volumes", 100_000)
    assert outcome.status == 1
    assert "of memory" in outcome.err
    assert not list(Path().iterdir())
