"""Many small files: 884 tables of 392 parcels, as ABIDE ships them, beside pandas reading them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SEED, WORK, Row, in_turns, run, separate_files, timed
from scipy.signal import butter, sosfiltfilt

SUBJECTS, PARCELS, NETWORKS = 884, 392, 40


def parcel_tables() -> list[Path]:
    """Band-passed, 116 to 296 time points long; one person in five lacks a few parcels."""
    files = [WORK / f"tables-{SEED}/sub-{index:03d}.1D" for index in range(SUBJECTS)]
    if files[-1].exists():
        return files
    files[0].parent.mkdir(exist_ok=True)
    rng, band = np.random.default_rng(SEED), butter(5, [0.01, 0.1], "band", output="sos", fs=0.5)
    maps = (
        rng.standard_normal((NETWORKS, PARCELS)) ** 3 / np.arange(1, NETWORKS + 1)[:, None] ** 0.5
    )
    header = "\t".join(f"#{parcel + 1}" for parcel in range(PARCELS))
    for path in files:
        length, own = rng.integers(116, 297), maps * rng.normal(1, 0.5, maps.shape)
        data = rng.standard_normal((length, NETWORKS)) @ own + rng.normal(0, 5, (length, PARCELS))
        data = sosfiltfilt(band, data * rng.lognormal(0, 0.3, PARCELS), axis=0)
        data[:, rng.integers(0, PARCELS, 8 * (rng.random() < 0.2))] = 0
        np.savetxt(path, data, "%.6f", "\t", header=header, comments="")
    return files


def read_with_pandas(files: list[Path]) -> None:
    for path in files:
        pd.read_csv(path, sep="\t").to_numpy()


def measure() -> Iterator[Row]:
    files = parcel_tables()
    ours, theirs = in_turns(
        lambda: run(*files)[0].seconds, lambda: timed(read_with_pandas, files)[0], rounds=3
    )
    yield Row("jbss run, s", ours, "pandas reading them", theirs)
    yield Row("jbss_cli.run, s", timed(separate_files, files)[0], "pandas reading them", theirs)
