"""IVA-G on a thousand subjects, beside the peer on two hundred."""

from collections.abc import Iterator

import numpy as np
from harness import WORK, Row, arrays, run, timed
from independent_vector_analysis import iva_g
from scale import thousand

import jbss_cli


def measure() -> Iterator[Row]:
    files, folder = thousand()
    cost, summary = run(*files, "--algo", "iva-g")
    score = jbss_cli.score_result(jbss_cli.load_result(WORK / "out"), folder / "truth.h5")[
        "joint_isi"
    ]
    datasets = np.moveaxis(arrays(subjects=200, n_components=20, samples=30_000)[0], 0, 2).astype(
        float
    )
    theirs, _ = timed(iva_g, datasets, max_iter=3)
    state = f"converged {summary['converged']}, joint-ISI {score:.4f}, {cost.gigabytes:.1f} GB"
    yield Row(f"IVA-G at K=1000, s ({state})", cost.seconds, "3 peer iterations at K=200", theirs)
