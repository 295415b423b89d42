"""Which options each command takes."""

from collections.abc import Mapping
from dataclasses import Field, asdict, dataclass, fields
from typing import Any

from jbss_cli.options.declare import check_known
from jbss_cli.options.groups import (
    Cleaning,
    Guides,
    Method,
    Output,
    Reading,
    Reduction,
    Resources,
    Selection,
)


@dataclass(frozen=True)
class Options:
    """All that the user asked of a command on scans."""

    method: Method
    reduction: Reduction
    guides: Guides
    output: Output
    reading: Reading
    cleaning: Cleaning
    selection: Selection
    resources: Resources
    asked: frozenset[str]
    """The names that the user gave a value, be it the default."""

    @classmethod
    def of(cls, command: str, keywords: Mapping[str, Any]) -> Options:
        """From flat keywords, named as that command's options are."""
        check_keywords(command, keywords)
        return cls.among(keywords, asked=keywords)

    @classmethod
    def among(cls, keywords: Mapping[str, Any], asked: Mapping[str, Any]) -> Options:
        groups: list[Any] = [
            group(**{name: keywords.get(name) for name in _names(group)}) for group in _GROUPS
        ]
        names = frozenset(name for name, value in asked.items() if value is not None)
        return cls(*groups, asked=names)  # type: ignore[misc]

    def keywords(self) -> dict[str, Any]:
        groups = [getattr(self, each.name) for each in fields(self)[:-1]]
        return {name: value for group in groups for name, value in asdict(group).items()}


def check_keywords(command: str, keywords: Mapping[str, Any]) -> None:
    check_known(command, keywords, COMMANDS[command])


def _names(*groups: Any, but: tuple[str, ...] = ()) -> tuple[str, ...]:
    return tuple(each.name for group in groups for each in fields(group) if each.name not in but)


_GROUPS: list[Any] = [group.type for group in fields(Options)[:-1]]
DECLARED: dict[str, Field[Any]] = {each.name: each for group in _GROUPS for each in fields(group)}

COMMANDS = {
    "run": _names(*_GROUPS),
    "bids": _names(*_GROUPS, but=("truth", "key", "time_axis", "voxel_order", "join_runs")),
    "apply": _names(*_GROUPS[1:], but=("n_components", "reference", "mask", "domain")),
    "project": (*_names(Reading, Cleaning, Selection, but=("mask", "domain")), "jobs", "overwrite"),
    "compare": _names(
        *_GROUPS,
        but=("algo", "init", "refine", "personalise", "report", *_names(Guides, but=("truth",))),
    ),
    "reduce": _names(Reduction, Reading, Cleaning, Selection, Resources),
    "mask": (
        "overwrite",
        "key",
        "time_axis",
        "transform",
        "resample",
        "dummy_scans",
        "exclude",
        "jobs",
        "scheduler",
    ),
    "inspect": (
        "algo",
        "n_components",
        "mask",
        "domain",
        "key",
        "time_axis",
        "transform",
        "jobs",
        "max_memory",
    ),
    "stability": _names(Resources),
}
