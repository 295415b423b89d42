"""Tests as rows for tables and the page, and the files of a statistics folder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jbss_cli.algorithms.stack import Rows
from jbss_cli.analysis.statistics.clusters import Neighbours, group_samples
from jbss_cli.analysis.statistics.confounding import Confound
from jbss_cli.analysis.statistics.permutation import Clustering, Engine, Family, effect_size_name
from jbss_cli.io.regions import Region
from jbss_cli.io.tsv import write_rows
from jbss_cli.linalg import Array
from jbss_cli.options import Statistics
from jbss_cli.workers import Workers

ALPHA = 0.05

type Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class MapFindings:
    region: Region
    names: Sequence[str]
    images: dict[str, Array]
    """Components × samples, by the name of the file."""
    statistic: Array
    significant: Array
    """Of voxels, or of clusters if those were tested."""
    peaks: list[int]
    at_peaks: list[Array]
    """The values of the model's rows."""
    components: list[Row]
    clusters: list[Row] | None


@dataclass(frozen=True, eq=False)
class TableFindings:
    rows: list[Row]
    values: Array
    """The model's rows × features."""

    @property
    def significant(self) -> list[Row]:
        return [row for row in self.rows if min(row["p_fwe"], row["p_fdr"]) <= ALPHA]


def letter(engine: Engine) -> str:
    return "t" if engine.design.model.unweighted.n_tested == 1 else "f"


def test_table(engine: Engine, values: Array, keys: Sequence[Row]) -> TableFindings:
    """Of datasets × features, each of which `keys` names."""
    family, name = engine.table(values), letter(engine)
    estimates = family.members[0].estimates
    columns = {name: estimates.statistic} | ({"effect": estimates.effect} if name == "t" else {})
    columns |= {
        "effect_size": estimates.effect_size, "p": family.p, "p_fwe": family.p_fwe[0],
        "p_fdr": family.p_fdr,
    }  # fmt: skip
    cells = zip(*(np.where(np.isnan(each), None, each).tolist() for each in columns.values()))  # type: ignore[call-overload]
    rows = [key | dict(zip(columns, own)) for key, own in zip(keys, cells)]
    return TableFindings(rows, engine.design.rows(values))


def describe_maps(
    engine: Engine,
    family: Family,
    maps: Sequence[Rows],
    names: Sequence[str],
    region: Region,
    neighbours: Neighbours | None,
    clustering: Clustering | None,
) -> MapFindings:
    name, p, features = letter(engine), family.p_fwe, np.flatnonzero(region.mask)
    statistic, effect, size, weighted = (
        np.nan_to_num([getattr(member.estimates, field) for member in family.members])
        for field in ("statistic", "effect", "effect_size", "weighted")
    )
    images = {name: statistic, f"weighted_{name}": weighted, "effect_size": size}
    images |= {"logp_fwe": -np.log10(p)} | ({"effect": effect} if name == "t" else {})

    def peak_of(index: int, samples: Array) -> tuple[int, Row]:
        peak = int(samples[np.lexsort((-np.abs(statistic[index, samples]), p[index, samples]))[0]])
        facts = {f"peak_{name}": float(statistic[index, peak]), "p_fwe": float(p[index, peak])}
        facts |= {"effect_size": float(size[index, peak])}
        return peak, facts | region.space.locate(int(features[peak]))

    cluster_p = np.ones_like(p)
    peaks, components, clusters = [], [], []
    for index, member in enumerate(family.members):
        found = np.flatnonzero(p[index] <= ALPHA)
        own: list[tuple[Array, Row]] = []
        if clustering:
            for cluster, chance in zip(member.clusters, family.cluster_p(member).tolist()):
                cluster_p[index, cluster.samples] = chance
                own += [(cluster.samples, {"mass": cluster.mass, "p_fwe": chance})] * (
                    chance <= ALPHA
                )
        elif neighbours:
            labels = neighbours.label(statistic[index, found] < 0, found)
            own = [(samples, {}) for samples in group_samples(labels, found)]
        own.sort(key=lambda pair: (-pair[1].get("mass", 0), -len(pair[0])))
        for samples, facts in own:
            row = {"component": names[index], "size": len(samples)}
            clusters.append(row | facts | peak_of(index, samples)[1] | facts)
        peak, facts = peak_of(index, np.arange(region.size))
        counts = {"significant": len(found)} | ({"clusters": len(own)} if clustering else {})
        components.append({"component": names[index]} | counts | facts)
        peaks.append(peak_of(index, own[0][0])[0] if clustering and own else peak)
    if clustering:
        images["logp_cluster"] = -np.log10(cluster_p)
    return MapFindings(
        region,
        names,
        images,
        statistic,
        np.minimum(p, cluster_p) <= ALPHA,
        peaks,
        [engine.design.rows(own[:, peak : peak + 1])[:, 0] for own, peak in zip(maps, peaks)],
        components,
        clusters if neighbours else None,
    )


def _named(rows: Sequence[Row], names: dict[str, str]) -> list[Row]:
    """With the components' names at the end, if any has one."""
    columns = {"component": "name", "first": "first_name", "second": "second_name"} if names else {}
    return [
        row | {column: names.get(row[key]) for key, column in columns.items() if key in row}
        for row in rows
    ]


@dataclass(frozen=True, eq=False)
class Findings:
    engine: Engine
    options: Statistics
    confounds: Sequence[Confound]
    maps: MapFindings | None
    tables: dict[str, TableFindings]
    """Each is a family of its own."""

    def write(self, folder: Path, workers: Workers, names: dict[str, str]) -> None:
        for name, table in self.tables.items():
            write_rows(folder / f"{name}.tsv", _named(table.rows, names))
        if (maps := self.maps) is None:
            return
        space, mask = maps.region.space, maps.region.mask

        def write(name: str) -> None:
            space.write(folder / f"{name}{space.suffix}", maps.images[name], mask)

        list(workers.map(write, maps.images))
        write_rows(folder / "components.tsv", _named(maps.components, names))
        if maps.clusters is not None:
            columns = [key for key in maps.components[0] if key not in ("significant", "clusters")]
            write_rows(
                folder / "clusters.tsv",
                _named(maps.clusters, names),
                [columns[0], "size", *columns[1:]],
            )

    def summary(self, names: dict[str, str]) -> dict[str, Any]:
        design = self.engine.design
        basis = design.model.unweighted
        df = basis.residual_df if basis.n_tested == 1 else [basis.n_tested, basis.residual_df]
        summary = {
            "contrast": design.description,
            "covariates": [each.name for each in design.sample.covariates],
            "design": design.kind,
            "statistic": letter(self.engine),
            "effect_size": effect_size_name(design),
            "n_participants": design.model.n_people,
            "n_datasets": len(design.row_of),
            "groups": design.groups,
            "degrees_of_freedom": df,
            "columns": design.readings,
            "participants": design.people,
            "permutations": len(self.engine.shuffles) - 1,
            "confounds": [asdict(confound) for confound in self.confounds],
        }
        if self.maps:
            summary |= {
                "components": _named(self.maps.components, names),
                "clusters": self.maps.clusters and _named(self.maps.clusters, names),
            }
        keys = {"connectivity": "connections"}
        return summary | {
            keys.get(name, name): _named(own.significant, names)
            for name, own in self.tables.items()
        }
