"""An experiment's trials as a figure: means, and the middle half of the repeats."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

_MEASURES = {"joint_isi": "joint-ISI", "seconds": "seconds on one core"}


def plot_experiment(path: Path, trials: Sequence[dict[str, Any]], measure: str) -> None:
    from matplotlib.figure import Figure

    panels, algorithms = (
        list(dict.fromkeys(row[key] for row in trials)) for key in ("panel", "algorithm")
    )
    figure = Figure((max(7, 1.6 + 3 * len(panels)), 3.4), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), sharey=True, squeeze=False)[0], panels):
        rows = [row for row in trials if row["panel"] == panel]
        values = sorted({row["value"] for row in rows})
        for index, name in enumerate(algorithms):
            samples = [
                [r[measure] for r in rows if (r["algorithm"], r["value"]) == (name, v)]
                for v in values
            ]
            mean, (low, high) = np.mean(samples, axis=1), np.percentile(samples, [25, 75], axis=1)
            colour, width = f"C{index}", 2.5 if index == 0 else 1.2
            axes.plot(values, mean, marker=".", linewidth=width, color=colour, label=name)
            axes.fill_between(values, low, high, color=colour, alpha=0.12, linewidth=0)
        varied = rows[0]["varied"]
        axes.set(xlabel=varied, xscale="log" if varied in "KN" else "linear")
        axes.set_xticks(values, [f"{value:g}" for value in values])
        axes.set_xticks([], minor=True)
        axes.set(title=panel, yscale="log")
    figure.axes[0].set_ylabel(_MEASURES[measure])
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside right center", frameon=False
    )
    figure.savefig(path, dpi=100)
