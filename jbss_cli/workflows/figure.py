"""One figure of a result, or of statistics on it."""

import json
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.analysis.measures import Measures
from jbss_cli.analysis.naming.labels import Label, choose_components, labels_of, networks_first
from jbss_cli.analysis.statistics.findings import ALPHA
from jbss_cli.errors import DataError, JbssError, UsageError, some
from jbss_cli.interface.public import public
from jbss_cli.io.atomic import temporary_folder
from jbss_cli.io.damage import damage_named
from jbss_cli.io.maps import read_maps
from jbss_cli.linalg import Array
from jbss_cli.options import PathLike, Picturing
from jbss_cli.report.curves import time_course
from jbss_cli.report.figure import Panel, save_matrix, save_panels
from jbss_cli.report.pixels import THRESHOLD, Scale
from jbss_cli.report.scene import Scene, meshes_for
from jbss_cli.results import names
from jbss_cli.results.read import Result, as_result

_FORMATS = (".png", ".pdf", ".svg")
_SMALL_PIXELS, _LARGE_PIXELS = 280, 600


@public(*fields(Picturing))
def figure(
    result: Result | PathLike,
    output: PathLike,
    *,
    components: Sequence[str | int] | str | int | None = None,
    subject: str | None = None,
    connectivity: bool = False,
    threshold: float | None = None,
    mesh: Sequence[PathLike] | PathLike | None = None,
    overwrite: bool = False,
) -> Path:
    """Save a PNG, PDF or SVG, as `jbss figure` does. `result` may be a statistics folder."""
    asked, path = Picturing(components, subject, connectivity, threshold, mesh), Path(output)  # type: ignore[arg-type]
    if path.suffix.lower() not in _FORMATS:
        raise UsageError(f"The figure's name must end in {', '.join(_FORMATS)}.")
    if path.exists() and not overwrite:
        raise JbssError(f"{path} exists. Give --overwrite, or another name.")
    statistics = _statistics(Path(result)) if isinstance(result, PathLike) else None
    with temporary_folder(path.parent) as staging:
        if statistics and not isinstance(result, Result):
            _of_statistics(staging / path.name, Path(result), statistics, asked)
        else:
            _of_result(staging / path.name, as_result(result), asked)
        (staging / path.name).replace(path)
    return path


def _of_result(path: Path, result: Result, asked: Picturing) -> None:
    labels = labels_of(result)
    chosen = choose_components(labels, asked.components)
    shown = networks_first([labels[index] for index in chosen])
    person = asked.subject and result.label_for(asked.subject)
    if asked.connectivity:
        _of_connectivity(path, result, shown, person)
        return
    is_one = len(shown) == 1
    scene = Scene.of(
        result, meshes_for(result, asked.mesh), _LARGE_PIXELS if is_one else _SMALL_PIXELS
    )
    painter, group = scene.painter, scene.group[[label.number - 1 for label in shown]]
    maps = scene.of_subject(person)[[label.number - 1 for label in shown]] if person else group
    scale = Scale.of_maps(group, THRESHOLD if asked.threshold is None else asked.threshold)
    whose = f"{person}, " + "personal " * bool(result.personal) if person else "group "
    unit = f"{whose}{scene.what} (SD)"
    if not is_one:
        panels = [
            Panel(_title(label), painter.main(own, scale, common))
            for label, own, common in zip(shown, maps, group)
        ]
        save_panels(
            path,
            panels,
            min(len(panels), 3 if result.region.space.grid and len(panels) > 4 else 2),
            scale,
            unit,
        )
        return
    title, panels = _title(shown[0]), []
    versions = [("group", group[0])]
    if person:
        versions.append((person + ", personal map" * bool(result.personal), maps[0]))
    for name, values in versions:
        panels.append(
            Panel(f"{title}: {name}" if person else title, painter.main(values, scale, group[0]))
        )
        panels += [Panel("", views) for views in [painter.more(values, scale)] if views]
    if person or (result.temporal and painter.backdrop):
        panels.append(
            Panel(f"Time course of {person or 'the group'}", [_course(result, person, chosen[0])])
        )
    save_panels(path, panels, 1, scale, "SD")


def _title(label: Label) -> str:
    return label.title + " (likely artefact)" * (label.group == "artefact")


def _course(result: Result, person: str | None, index: int) -> Any:
    subject = result.plan.subjects[result.labels.index(person) if person else 0]
    values = result.time_courses[person][:, index] if person else result.group_matrix[index]
    return time_course(values, subject, "SD" if result.temporal else "input units")


def _of_connectivity(
    path: Path, result: Result, shown: Sequence[Label], person: str | None
) -> None:
    measures, order = Measures(result), [label.number - 1 for label in shown]
    if measures.connectivity is None or measures.mean_connectivity is None or len(order) < 2:
        raise DataError("Connectivity needs two or more components of the spatial domain.")
    values = (
        measures.connectivity[result.labels.index(person)] if person else measures.mean_connectivity
    )
    unit = f"Correlation between time courses ({person or 'mean over subjects'})"
    save_matrix(path, values[np.ix_(order, order)], list(map(_title, shown)), unit)


def _statistics(folder: Path) -> dict[str, Any] | None:
    """The summary, if it is one of `jbss stats`."""
    if not (path := folder / names.SUMMARY).is_file():
        return None
    with damage_named(path):
        summary = json.loads(path.read_bytes())
        return summary if "contrast" in summary else None


def _of_statistics(path: Path, folder: Path, summary: dict[str, Any], asked: Picturing) -> None:
    if asked.subject or asked.connectivity:
        raise UsageError("--subject and --connectivity are for a result, not for its statistics.")
    if not summary.get("components"):
        raise DataError(f"{folder}: has no tested maps. Run jbss stats with --contrast.")
    result, letter = as_result(summary["result"]), summary["statistic"]
    if summary.get("result_digest") != result.identity["result_digest"]:
        raise DataError(
            f"{folder}: is not known to be of what {result.folder} now holds. Run jbss stats again."
        )
    region, labels = result.region, labels_of(result)
    tested = [result.component_names.index(key) for key in summary["volumes"]]

    def read(name: str) -> Array:
        return read_maps(folder / f"{name}{region.space.suffix}", region.space)[:, region.mask]

    values = read(letter)
    if asked.threshold is None:
        by_cluster = bool(summary["options"].get("clusters"))
        evidence = np.maximum(read("logp_fwe"), read("logp_cluster") if by_cluster else 0)
        values *= evidence >= -np.log10(ALPHA) - 1e-6
        limit = f"p ≤ {ALPHA:g}, corrected" + " by voxel or by cluster mass" * by_cluster
    else:
        values *= np.abs(values) >= asked.threshold
        limit = f"beyond {asked.threshold:g}, not corrected"
    chosen = choose_components(labels, asked.components)
    if not (rows := [row for row, index in enumerate(tested) if index in chosen]):
        raise UsageError(f"{folder} tested only {some(labels[index].title for index in tested)}.")
    if not asked.components:
        rows = [row for row in rows if values[row].any()] or rows
    pixels = _LARGE_PIXELS if len(rows) == 1 else _SMALL_PIXELS
    painter = Scene.of_samples(result, meshes_for(result, asked.mesh), pixels).painter
    scale, panels = Scale.of_findings(values[rows]), []
    for row in rows:
        title = _title(labels[tested[row]]) + ("" if values[row].any() else ": nothing found")
        panels.append(Panel(title, painter.main(values[row], scale, np.abs(values[row]))))
        if len(rows) == 1 and (views := painter.more(values[row], scale)):
            panels.append(Panel("", views))
    unit = f"{letter.replace('f', 'F')} for {summary['contrast']}; {limit}"
    if found := values[rows].any():
        unit += f"; the weakest shown is {scale.low:.3g}"
    save_panels(
        path, panels, min(len(rows), 2), scale if found else None, unit, signed=letter != "f"
    )
