"""Every option, with its default and its check, for the command line and Python alike."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Literal

from jbss_cli.errors import UsageError, choose

ALGORITHM_NAMES = (
    "accm", "iva-g", "iva-l-sos", "sumcorr", "maxvar", "minvar", "ssqcor", "genvar", "jbss-sos",
    "jade",
)  # fmt: skip
STRATEGY_PRESETS = ("simple", "scrubbing", "compcor")
STRATEGIES = (*STRATEGY_PRESETS, "high_pass", "motion", "wm_csf", "global_signal", "scrub")
DEFAULT_COMPONENTS = 20

PathLike = Path | str


def listed(items: Iterable[str] | str | None) -> tuple[str, ...]:
    """The values of an option that may be repeated or separated by commas."""
    items = [items] if isinstance(items, str) else items
    return tuple(part.strip() for item in items or () for part in item.split(",") if part.strip())


def _spell(options: object, name: str, *choices: str) -> None:
    if (value := getattr(options, name)) is not None:
        object.__setattr__(options, name, choose(value, choices, _flag(name)))


def _bound(options: object, lowest: float, *names: str, highest: float = math.inf) -> None:
    for name in names:
        value = getattr(options, name)
        if value is not None and not (lowest <= value <= highest and math.isfinite(value)):
            wanted = f"at least {lowest:g}" + (f" and at most {highest:g}" * (highest < math.inf))
            raise UsageError(f"{_flag(name)} must be {wanted}, not {value}.")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Method:
    """Which algorithm runs, and when it stops. None leaves a choice to the algorithm."""

    algo: str = "accm"
    init: str | None = None
    refine: bool = True
    max_iter: int | None = None
    tol: float | None = None
    lags: int = 0
    seed: int = 0

    def __post_init__(self) -> None:
        _spell(self, "algo", *ALGORITHM_NAMES)
        _spell(self, "init", *ALGORITHM_NAMES, "random")
        _bound(self, 0, "tol", "lags", "seed")
        _bound(self, 1, "max_iter")
        if self.init == self.algo:
            raise UsageError(f"--init must be another algorithm than {self.algo}, or random.")
        if self.lags and "jbss-sos" not in (self.algo, self.init):
            raise UsageError(f"--lags belongs to jbss-sos; {self.algo} does not use it.")


@dataclass(frozen=True)
class Reading:
    """How files become matrices of time points by features."""

    mask: PathLike | None = None
    domain: str = "spatial"
    key: str | None = None
    time_axis: int | None = None
    voxel_order: str | None = None
    resample: bool = False

    def __post_init__(self) -> None:
        _spell(self, "domain", "spatial", "temporal")
        _spell(self, "voxel_order", "C", "F")
        _bound(self, 0, "time_axis", highest=1)


@dataclass(frozen=True)
class Cleaning:
    """What is removed from each scan before it is reduced. By default, nothing."""

    confounds: tuple[PathLike, ...] = ()
    confound_columns: tuple[str, ...] = ()
    denoise: tuple[str, ...] = ()
    motion: str = "basic"
    detrend: bool = False
    high_pass: float | None = None
    low_pass: float | None = None
    tr: float | None = None
    dummy_scans: int | None = None
    scrub: float | None = None
    smooth: float = 0.0

    def __post_init__(self) -> None:
        _spell(self, "motion", "basic", "derivatives", "power2", "full")
        tables = [self.confounds] if isinstance(self.confounds, PathLike) else self.confounds
        object.__setattr__(self, "confounds", tuple(tables))
        object.__setattr__(self, "confound_columns", listed(self.confound_columns))
        steps = [choose(name, (*STRATEGIES, "none"), "--denoise") for name in listed(self.denoise)]
        object.__setattr__(self, "denoise", tuple(step for step in steps if step != "none"))
        _bound(self, 0, "dummy_scans", "smooth")
        _bound(self, 1e-6, "high_pass", "low_pass", "tr", "scrub")
        if self.high_pass and self.low_pass and self.high_pass >= self.low_pass:
            raise UsageError("--high-pass must be below --low-pass; both are in hertz.")
        if self.confounds and self.denoise:
            raise UsageError("Give --confounds or --denoise, not both.")
        if self.confound_columns and not self.confounds:
            raise UsageError("--confound-columns needs --confounds.")
        if self.scrub and not (self.confounds or self.denoise):
            raise UsageError("--scrub reads framewise displacement from --confounds or --denoise.")


@dataclass(frozen=True)
class Preparation:
    """How each scan is reduced."""

    n_components: int | Literal["auto"] | None = None
    subject_components: int | None = None
    normalise: bool | None = None

    def __post_init__(self) -> None:
        _bound(self, 1, "subject_components")
        if isinstance(self.n_components, str) and self.n_components.lstrip("-").isdecimal():
            object.__setattr__(self, "n_components", int(self.n_components))
        if self.n_components == "auto":
            return
        if isinstance(self.n_components, str):
            raise UsageError(f"--n-components takes a number or auto, not '{self.n_components}'.")
        _bound(self, 1, "n_components")
        if self.subject_components and self.subject_components < (self.n_components or 0):
            raise UsageError("--subject-components must be at least --n-components.")


@dataclass(frozen=True)
class Resources:
    """What the run may use. None of these changes the result beyond rounding."""

    jobs: int | None = None
    max_memory: str | int | None = None
    work_dir: PathLike | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        _bound(self, 1, "jobs")


@dataclass(frozen=True)
class Options:
    """Everything that shapes a run."""

    method: Method
    preparation: Preparation
    reading: Reading
    cleaning: Cleaning
    resources: Resources

    @classmethod
    def of(cls, **keywords: Any) -> "Options":
        """From flat keywords, named as the command line's options are."""
        options = cls.among(keywords)
        if unknown := keywords.keys() - options.keywords().keys():
            raise TypeError(f"Unknown options: {', '.join(sorted(unknown))}")
        return options

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> "Options":
        """From those of the keywords that are options."""
        groups: list[Any] = [
            group(**{f.name: keywords[f.name] for f in fields(group) if f.name in keywords})
            for group in (Method, Preparation, Reading, Cleaning, Resources)
        ]
        return cls(*groups)

    def keywords(self) -> dict[str, Any]:
        return {name: value for group in asdict(self).values() for name, value in group.items()}


@dataclass(frozen=True)
class Simulation:
    """A generative model and its parameters; docs/simulation.md says which model uses which."""

    model: str = "paper"
    subjects: int = 10
    n_components: int | None = None
    sources: PathLike | None = None
    mask: PathLike | None = None
    voxel_size: int = 3
    samples: int | None = None
    seed: int = 0
    rank: int = 2
    gamma: float = 0.0
    eta: float = 1.0
    volumes: int = 150
    tr: float = 2.0
    noise: float = 3.0
    artefacts: int = 4
    group_effect: float = 0.0

    def __post_init__(self) -> None:
        _spell(self, "model", "paper", "gaussian", "bold")
        _bound(self, 1, "subjects", "n_components", "rank")
        _bound(self, 1, "voxel_size", highest=12)
        _bound(self, 2, "samples", "volumes")
        _bound(self, 0, "gamma", "eta", highest=1)
        _bound(self, 0, "seed", "noise", "artefacts", "group_effect")
        _bound(self, 0.01, "tr")
        if self.model == "gaussian" and self.sources:
            raise UsageError("The gaussian model has no maps; use --sources with paper or bold.")
        if self.model != "bold" and self.group_effect:
            raise UsageError("--group-effect needs --model bold.")
