"""The speed and memory of `jbss stats`, beside nilearn's permutation test of the same maps."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SEED, WORK, Row, bold16, cohort, command, run, timed
from nilearn.mass_univariate import permuted_ols

import jbss_cli


def participants(folder: Path) -> tuple[pd.DataFrame, list[object]]:
    people = pd.read_csv(folder / "participants.tsv", sep="\t")
    people["age"] = np.random.default_rng(SEED).uniform(20, 70, len(people))
    people.to_csv(WORK / "people.csv", index=False)
    test = ["--participants", "people.csv", "--contrast", "group", "--covariates", "age"]
    return people, ["stats", "out", *test, "--overwrite"]


def measure() -> Iterator[Row]:
    files, folder = bold16()
    run(*files)
    people, stats = participants(folder)
    cost, result = command(*stats, tries=3), jbss_cli.load_result(WORK / "out")
    maps = np.array([result.matrix(label).ravel() for label in result.labels])
    tested, age = (people[["group"]] == "patient").to_numpy(float), people[["age"]].to_numpy()
    peer, _ = timed(permuted_ols, tested, maps, age, n_perm=1000, n_jobs=-1, random_state=0)
    yield Row("jbss stats, s", cost.seconds, "permuted_ols on every core", peer)
    yield Row(
        "with --clusters, s",
        command(*stats, "--clusters", tries=3).seconds,
        "without",
        cost.seconds,
    )
    yield Row("peak memory, GB", cost.gigabytes)
    test = {"participants": WORK / "people.csv", "contrast": "group", "covariates": "age"}
    seconds, _ = timed(jbss_cli.group_stats, result, WORK / "jbss_stats", overwrite=True, **test)
    yield Row("group_stats, s", seconds, "the command", cost.seconds)

    files, folder = cohort("people", model="bold", subjects=1000, n_components=20, volumes=30)
    run(*files, "--subject-components", 20)
    cost = command(*participants(folder)[1], "--clusters")
    yield Row("1,000 people with --clusters, s", cost.seconds)
    yield Row("1,000 people with --clusters, GB", cost.gigabytes)
