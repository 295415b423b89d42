"""Every algorithm through `separate`, against one covariance product."""

from collections.abc import Iterator
from math import inf

from harness import Row, arrays, covariance_seconds, timed

from jbss_cli import joint_isi, separate
from jbss_cli.catalogue import ALGORITHMS


def measure() -> Iterator[Row]:
    datasets, mixing = arrays(model="paper", subjects=200, n_components=20)
    product = covariance_seconds(datasets)
    able = [name for name, entry in ALGORITHMS.items() if (entry.most_sources or inf) >= 20 * 200]
    for name in ("accm --no-refine", *able):
        seconds, found = timed(separate, datasets, name.split()[0], refine=" " not in name)
        score = f"joint-ISI {joint_isi(found.demixing, mixing):.4f}"
        state = "" if found.converged else ", not converged"
        yield Row(f"{name}, s ({score}{state})", seconds, "one covariance product", product)
