"""The quality of each run, whether it was left out or not."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from jbss_cli.analysis.measures import Measures, lower_fence
from jbss_cli.analysis.units import unit_scales
from jbss_cli.errors import some
from jbss_cli.plan.plan import Run
from jbss_cli.results.read import Result

_WIDEST_SMOOTHING = 1 / 8

COLUMNS = (
    "subject", "run", "included", "reason", "volumes", "kept_volumes", "share_scrubbed", "minutes",
    "tr", "mean_fd", "dvars", "coverage", "fit", "copy_of", "held_out_fit", "above_chance",
)  # fmt: skip


def quality_rows(measures: Measures) -> list[dict[str, Any]]:
    result, rows = measures.result, []
    _, scales = unit_scales(result)
    for subject, saved, own_scales, fit, held_out in zip(
        result.plan.subjects,
        result.record.subjects,
        scales,
        measures.overall_fit.tolist(),
        measures.held_out_fit.mean(axis=1).tolist(),
    ):
        for run, measured, scale in zip(subject.runs, saved.by_run, own_scales.tolist()):
            facts = {
                "subject": subject.label,
                "included": "yes",
                "mean_fd": measured.mean_fd,
                "dvars": measured.mean_dvars and measured.mean_dvars / scale,
                "coverage": saved.mask_coverage,
                "fit": None if np.isnan(fit) else fit,
                "copy_of": measured.copy_of,
                "held_out_fit": None if np.isnan(held_out) else held_out,
                "above_chance": {True: "yes", False: "no", None: None}[saved.above_chance],
            }
            rows.append(facts | _of_run(run))
    for each in result.plan.excluded:
        facts = {"subject": each.label, "run": each.file, "included": "no", "reason": each.reason}
        facts |= {"mean_fd": each.mean_fd, "coverage": each.coverage}
        rows.append(facts | (_of_run(each.run) if each.run else {}))
    return [{column: row.get(column) for column in COLUMNS} for row in rows]


def quality_notices(measures: Measures, earlier: Result | None) -> Iterator[str]:
    result, fit = measures.result, measures.overall_fit
    record, follows = result.record, result.plan.reference is not None
    others = "the reference" if follows else "the others"
    if earlier and earlier.record.above_chance is False:
        yield "The result that was applied is itself no better than chance."
    if record.above_chance is False:
        yield chance_notice(record.held_out_correlation or 0, follows, result.temporal)
        return
    if record.above_chance is None and (follows or record.n_datasets > 1):
        yield "There are too few samples to hold any out, so these components may be noise."
    if named := [each.label for each in record.subjects if each.above_chance is False]:
        yield (
            f"On held-out samples, {len(named)} of {record.n_datasets} datasets are like {others} "
            f"no more than by chance, so their components may be noise: {some(named)}."
        )
    if earlier and earlier.record.above_chance and record.above_chance:
        usual, own = (each.held_out_fit.mean(axis=1) for each in (Measures(earlier), measures))
        if low := np.flatnonzero(own < lower_fence(usual)).tolist():
            yield (
                f"Far less like the reference than its own subjects were ({np.median(usual):.2f}): "
                f"{some(f'{result.labels[k]} ({own[k]:.2f})' for k in low)}. Check registration."
            )
    if (grid := result.region.space.grid) and record.above_chance:
        width = np.ptp(grid.millimetres(result.region.mask), axis=1).max()
        if (smooth := result.plan.runs[0].smooth) > _WIDEST_SMOOTHING * width:
            yield (
                f"In a mask {width:.0f} mm wide, smoothing by {smooth:g} mm lets noise seem above "
                "chance too. Smooth less, or use a larger mask."
            )
    if named := [f"{result.labels[index]} ({fit[index]:.2f})" for index in measures.outliers()]:
        yield (
            f"Outlying fit to {others}, against a median of {np.median(fit):.2f}: {some(named)}. "
            "Check registration and motion, or leave them out with --exclude."
        )


def chance_notice(correlation: float, follows: bool, temporal: bool) -> str:
    what = "do not follow the reference" if follows else "show no shared correlation"
    same = "time points of the same stimulus" if temporal else "anatomical space"
    return (
        f"Not above chance: on held-out samples these data {what} (r = {correlation:.3f}). The "
        "components may be fitted noise, however much they look like networks. Check that all "
        f"{'have the same' if temporal else 'are in one'} {same}."
    )


def _of_run(run: Run) -> dict[str, Any]:
    return {
        "run": run.source.file,
        "volumes": run.n_volumes,
        "kept_volumes": run.n_kept,
        "share_scrubbed": len(run.scrubbed) / max(run.n_volumes - run.skipped, 1),
        "minutes": run.minutes,
        "tr": run.tr,
    }
