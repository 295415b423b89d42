"""The options of `jbss task` and `jbss connectivity`."""

from dataclasses import dataclass
from typing import Any

from jbss_cli.errors import UsageError
from jbss_cli.options.declare import (
    POSITIVE,
    SECONDS,
    SWITCH,
    TABLES,
    TEXT,
    Group,
    choice,
    flag,
    number,
    option,
    several,
    whole,
)
from jbss_cli.options.groups import check_band


def _components() -> Any:
    return option((), several(), "Those to use: numbers, names, or networks.  [default: all kept]")


def _tr() -> Any:
    return option(None, SECONDS, "Repetition time in seconds.  [default: the result's]")


@dataclass(frozen=True)
class Task(Group):
    events: tuple[str, ...] = option(
        (),
        TABLES,
        "BIDS events: a pattern as for --confounds, a table for each run or one for all, or the "
        "raw BIDS folder.  [default: beside the scans]",
    )
    condition_column: str | None = option(
        None, TEXT, "The column that names conditions.  [default: trial_type]"
    )
    contrast: tuple[str, ...] = option(
        (), several(), "Such as 'house - (face + cat) / 2'.  [default: each minus the others]"
    )
    hrf: str = option(
        "glover", choice("glover", "spm", "none"), "The response: glover, spm or none."
    )
    noise_model: str = option("ar1", choice("ar1", "ols"), "How betas are weighted: ar1 or ols.")
    start_time: float | None = option(
        None,
        number(-1000, 1000),
        "The first volume's time on the events' clock.  [default: the sidecar's StartTime, else 0]",
    )
    tr: float | None = _tr()
    components: tuple[str, ...] = _components()


@dataclass(frozen=True)
class Connectivity(Group):
    partial: bool = option(False, SWITCH, "Partial correlation, regularised.")
    shrink: bool = option(False, SWITCH, "Regularise full correlation too, as nilearn does.")
    despike: bool = option(False, SWITCH, "Pull in values beyond 2.5 robust SD.")
    high_pass: float | None = option(None, POSITIVE, "Filter the time courses, in hertz.")
    low_pass: float | None = option(None, POSITIVE, "Filter the time courses, in hertz.")
    dynamic: bool = option(False, SWITCH, "Also cluster sliding windows into states.")
    window: float = option(44.0, POSITIVE, "A window's length in seconds.")
    states: int = option(4, whole(2, 20), "How many states.")
    surrogates: int = option(39, whole(19, 9999), "Stationary cohorts to compare states with.")
    seed: int = option(0, whole(0, 2**32 - 1), "Seed of all randomness.")
    tr: float | None = _tr()
    components: tuple[str, ...] = _components()

    def check_together(self) -> None:
        check_band(self.high_pass, self.low_pass)
        if not self.dynamic and (idle := {"window", "states", "surrogates"} & set(self.given())):
            raise UsageError(f"{flag(min(idle))} needs --dynamic.")
