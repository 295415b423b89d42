"""The TSV tables of a result folder."""

import csv
from pathlib import Path

import numpy as np

from jbss_cli.io.atomic import added_file
from jbss_cli.io.table import write_table
from jbss_cli.results import names
from jbss_cli.results.measures import Measures
from jbss_cli.results.templates import Templates


def write_component_table(measures: Measures, templates: Templates | None) -> None:
    result = measures.result
    columns = {"component": result.component_names, **measures.components}
    matches = templates.match(result) if templates else {}
    with added_file(result.folder, names.COMPONENT_TABLE) as path:
        write_table(path, [*columns, *matches], zip(*columns.values(), *matches.values()))


def write_subject_tables(measures: Measures) -> None:
    result = measures.result
    components = result.component_names
    write_table(
        result.folder / names.FIT_TABLE,
        ["subject", "component", "fit", "amplitude"],
        (
            (label, *cells)
            for label, fit, amplitudes in zip(result.labels, measures.fit, result.amplitudes)
            for cells in zip(components, fit.tolist(), amplitudes.tolist())
        ),
    )
    first, second = np.triu_indices(len(components), 1)
    pairs = measures.connectivity[:, first, second].tolist()
    write_table(
        result.folder / names.CONNECTIVITY_TABLE,
        ["subject", *(f"{components[n]}~{components[m]}" for n, m in zip(first, second))],
        ((label, *values) for label, values in zip(result.labels, pairs)),
    )


def read_rows(path: Path) -> list[dict[str, str]]:
    """One of our own tables, without its missing values; no rows if it is not there."""
    if not path.exists():
        return []
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return [{key: value for key, value in row.items() if value != "n/a"} for row in rows]
