"""The TSV tables of a result folder."""

from collections.abc import Sequence

import numpy as np

from jbss_cli.analysis.measures import Measures
from jbss_cli.analysis.naming.labels import cells_of
from jbss_cli.analysis.naming.verdict import Suggestion
from jbss_cli.analysis.quality import COLUMNS, quality_rows
from jbss_cli.io.tsv import format_cell, write_table
from jbss_cli.results import names
from jbss_cli.results.component_table import ComponentTable
from jbss_cli.results.folder import added_to

_EARLIER_NAME = "previous_name"


def write_component_table(
    measures: Measures, suggestions: Sequence[Suggestion], *, by_templates: bool
) -> None:
    """A table that is there already keeps its order, and all that the user has put in it."""
    result = measures.result
    table = ComponentTable.read_or_start(result.folder / names.COMPONENT_TABLE)
    before = table.by_component()
    for index, (component, own) in enumerate(zip(result.component_names, suggestions)):
        values = {key: each[index] for key, each in measures.components.items()} | cells_of(own)
        old = before.get(component, {})
        if by_templates or "template" in old:
            values |= {"template": own.template, "template_r": own.template and own.match}
        cells = {key: format_cell(value) for key, value in values.items()}
        if old.get("name") not in (
            None,
            cells["name"],
            result.record.suggested_names.get(component),
        ):
            if own.name is None and "template" not in old:
                cells["name"] = old["name"]
            else:
                earlier = [*old.get(_EARLIER_NAME, "").split("; "), old["name"]]
                cells[_EARLIER_NAME] = "; ".join(dict.fromkeys(filter(None, earlier)))
        for column, cell in cells.items():
            table.put(component, column, cell)
    with added_to(result, names.COMPONENT_TABLE) as path:
        table.write(path)


def write_subject_tables(measures: Measures) -> None:
    result = measures.result
    components = result.component_names
    write_table(
        result.folder / names.FIT_TABLE,
        ["subject", "component", "fit", "amplitude", "held_out_fit"],
        (
            (label, *cells)
            for label, *own in zip(
                result.labels, measures.fit, result.amplitudes, measures.held_out_fit
            )
            for cells in zip(components, *(values.tolist() for values in own))
        ),
    )
    write_table(
        result.folder / names.QUALITY_TABLE,
        COLUMNS,
        (list(row.values()) for row in quality_rows(measures)),
    )
    if measures.connectivity is None:
        return
    first, second = np.triu_indices(len(components), 1)
    pairs = measures.connectivity[:, first, second].tolist()
    write_table(
        result.folder / names.CONNECTIVITY_TABLE,
        ["subject", *(f"{components[n]}~{components[m]}" for n, m in zip(first, second))],
        ((label, *values) for label, values in zip(result.labels, pairs)),
    )
