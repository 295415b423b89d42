"""The options of the commands that read scans."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from jbss_cli.catalogue import ALGORITHMS, Algorithm, algorithm
from jbss_cli.errors import UsageError
from jbss_cli.memory import available_memory, parse_size
from jbss_cli.options.declare import (
    PATH,
    PATHS,
    POSITIVE,
    SECONDS,
    SWITCH,
    TABLES,
    TEXT,
    Group,
    Kind,
    choice,
    flag,
    number,
    option,
    several,
    whole,
)

DEFAULT_COMPONENTS = 20
_WIDEST_MM = 100

PRESETS = {
    "simple": ("high_pass", "motion", "wm_csf"),
    "scrubbing": ("high_pass", "motion", "wm_csf", "scrub"),
    "compcor": ("high_pass", "motion", "compcor"),
}
_DENOISE = (*PRESETS, "high_pass", "motion", "wm_csf", "global_signal", "scrub")


@dataclass(frozen=True)
class Method(Group):
    """Which algorithm runs, and when it stops. None leaves a choice to the algorithm."""

    algo: str = option("accm", choice(*ALGORITHMS), f"One of {', '.join(ALGORITHMS)}.")
    init: str | None = option(
        None,
        choice(*ALGORITHMS, "random"),
        "Start of an iterative algorithm: another algorithm, or random.",
    )
    refine: bool = option(
        True, SWITCH, "--no-refine is ACCM's five published steps, after plain PCA to N."
    )
    max_iter: int | None = option(
        None, whole(1), "Most iterations.  [default: the algorithm's own]"
    )
    tol: float | None = option(
        None, number(0), "Convergence tolerance.  [default: the algorithm's own]"
    )
    lags: int = option(0, whole(0), "For jbss-sos: also use covariances at lags 1 to this.")
    seed: int = option(0, whole(0, 2**63 - 1), "Seed of all randomness.")

    def check_together(self) -> None:
        if self.init and not self.entry.init:
            iterative = ", ".join(name for name, entry in ALGORITHMS.items() if entry.init)
            raise UsageError(f"{self.algo} takes no start. --init is for: {iterative}.")
        if self.init == self.algo:
            raise UsageError(f"--init must be another algorithm than {self.algo}, or random.")
        if self.lags and not any(entry.lagged for entry in self.chain.values()):
            lagged = ", ".join(name for name, entry in ALGORITHMS.items() if entry.lagged)
            raise UsageError(f"--lags belongs to {lagged}; {self.algo} does not use it.")

    @property
    def entry(self) -> Algorithm:
        return algorithm(self.algo, self.refine)

    @property
    def chain(self) -> dict[str, Algorithm]:
        """The algorithm, its start, the start's start and so on."""
        entries, init = {self.algo: self.entry}, self.init or self.entry.init
        while init in ALGORITHMS:
            entries[init] = algorithm(init, self.refine)
            init = ALGORITHMS[init].init
        return entries

    def is_random(self, n_datasets: int) -> bool:
        """Whether the seed can matter: leading eigenvectors are found from a random start."""
        iterated = self.refine or not all(entry.covariances for entry in self.chain.values())
        return self.init == "random" or (iterated and n_datasets > 1)

    def idle(self, n_datasets: int) -> dict[str, str]:
        """Options that were given but can do nothing, and why."""
        name = "ACCM as published" if self.algo == "accm" else self.algo
        causes: dict[str, str] = {}
        if self.entry.tol is None:
            causes |= dict.fromkeys(("max_iter", "tol"), f"{name} does not iterate")
        if not self.is_random(n_datasets):
            causes["seed"] = "nothing in this fit is random"
        if n_datasets == 1:
            causes["refine"] = "a single dataset is always reduced to N"
            if self.init != "random":
                causes["init"] = "a single dataset needs no start"
        return {key: cause for key, cause in causes.items() if key in self.given()}

    def settled(self, n_datasets: int) -> Method:
        """With the algorithm's defaults filled in, and without what can do nothing."""
        cleared: dict[str, Any] = dict.fromkeys(self.idle(n_datasets))
        used, entry = replace(self, **cleared), self.entry
        return replace(
            used,
            init=used.init or (entry.init if n_datasets > 1 else None),
            max_iter=used.max_iter or entry.max_iter,
            tol=entry.tol if used.tol is None else used.tol,
        )


def _count_or_auto(value: Any, name: str) -> int | str:
    if str(value).lower() == "auto":
        return "auto"
    if isinstance(value, str) and not value.removeprefix("-").isdecimal():
        raise UsageError(f"{name} takes a whole number or auto, not '{value}'.")
    return whole(1).check(int(value) if isinstance(value, str) else value, name)


@dataclass(frozen=True)
class Reduction(Group):
    """How each scan is reduced."""

    n_components: int | Literal["auto"] | None = option(
        None,
        Kind(str, _count_or_auto),
        f"How many components, or auto.  [default: from --reference or --truth, "
        f"else {DEFAULT_COMPONENTS}]",
        "-n",
        "--n-components",
    )
    subject_components: int | None = option(
        None, whole(1), "Principal components per subject.  [default: 2N]"
    )
    normalise: bool | None = option(
        None,
        SWITCH,
        "Give voxels equal variance for the fit.  [default: where their noise differs]",
    )
    personalise: bool = option(
        False, SWITCH, "Also write each subject's maps shrunk toward the group's."
    )

    def check_together(self) -> None:
        self.check_covers(self.fixed or 1)

    @property
    def fixed(self) -> int | None:
        """The number of components, unless the data may decide it."""
        return self.n_components if isinstance(self.n_components, int) else None

    @property
    def expected(self) -> int:
        """The number of components to plan for before the data are read."""
        return self.fixed or DEFAULT_COMPONENTS

    def check_covers(self, n_components: int) -> None:
        if self.subject_components and self.subject_components < n_components:
            raise UsageError(
                f"--subject-components must be at least --n-components, which is {n_components}. "
                "Raise the one, or lower the other."
            )


@dataclass(frozen=True)
class Reading(Group):
    """How files become matrices of time points by features."""

    mask: str | None = option(None, PATH, "A mask image.  [default: computed from the data]")
    domain: str = option(
        "spatial",
        choice("spatial", "temporal"),
        "spatial (samples are voxels) or temporal (samples are time points).",
    )
    key: str | None = option(None, TEXT, "The dataset or variable inside an HDF5 or MAT file.")
    time_axis: int | None = option(
        None, whole(0, 1), "0 or 1: a matrix's time axis, as its program shows it."
    )
    voxel_order: str | None = option(
        None,
        choice("C", "F"),
        "How a matrix lists the mask's voxels: C or F.  [default: from the data]",
    )
    transform: str | None = option(
        None, choice("sform", "qform"), "Which to believe where a header's two mirror each other."
    )
    join_runs: bool | None = option(
        None, SWITCH, "Join each person's runs in time.  [default: for HCP's folders]"
    )
    resample: bool = option(False, SWITCH, "Resample scans to the mask's or the commonest grid.")

    @property
    def temporal(self) -> bool:
        return self.domain == "temporal"


def check_band(high_pass: float | None, low_pass: float | None) -> None:
    if high_pass and low_pass and high_pass >= low_pass:
        raise UsageError("--high-pass must be below --low-pass; both are in hertz.")


@dataclass(frozen=True)
class Cleaning(Group):
    """What is removed from each scan before it is reduced. By default, nothing."""

    confounds: tuple[str, ...] = option(
        (),
        TABLES,
        "Tables to regress: one for each scan, or a pattern with {dir}, {name}, {prefix}.",
    )
    confound_columns: tuple[str, ...] = option(
        (), several(), "Columns to use, such as 'trans_*,rot_*'.  [default: all]"
    )
    denoise: tuple[str, ...] = option(
        (),
        several(*_DENOISE, "none"),
        f"fMRIPrep confounds to regress: none, or from {', '.join(_DENOISE)}.",
    )
    motion: str | None = option(
        None,
        choice("basic", "derivatives", "power2", "full"),
        "Motion terms for --denoise motion: basic, derivatives, power2 or full.  [default: basic]",
    )
    detrend: bool = option(False, SWITCH, "Remove a linear trend.")
    high_pass: float | None = option(None, POSITIVE, "Butterworth cut-off in hertz.")
    low_pass: float | None = option(None, POSITIVE, "Butterworth cut-off in hertz.")
    tr: float | None = option(
        None, POSITIVE, "Repetition time in seconds.  [default: sidecar, else header]"
    )
    dummy_scans: int | None = option(
        None, whole(0), "Leading volumes to drop.  [default: those that the confounds flag, else 0]"
    )
    scrub: float | None = option(
        None, POSITIVE, "Drop volumes whose framewise displacement is above this, in mm."
    )
    smooth: float | None = option(
        None,
        number(0),
        "Gaussian smoothing, FWHM in mm.  [default: for bids 6, less for small animals]",
    )

    def check_sizes(self) -> None:
        """Apart from the other checks, since a saved result must open whatever it was given."""
        number(0, _WIDEST_MM).check(self.smooth or 0, "--smooth, in mm,")
        if self.tr:
            SECONDS.check(self.tr, "--tr")

    def check_together(self) -> None:
        check_band(self.high_pass, self.low_pass)
        if len(self.denoise) > 1 and (alone := {"none", "simple", "scrubbing"} & set(self.denoise)):
            raise UsageError(f"--denoise {min(alone)} stands alone. List single steps instead.")
        if "compcor" in self.steps and "high_pass" not in self.steps:
            raise UsageError("--denoise compcor needs high_pass beside it, as in fMRIPrep.")
        if self.confounds and self.steps:
            raise UsageError("Give --confounds or --denoise, not both.")
        if self.confound_columns and not self.confounds:
            raise UsageError("--confound-columns needs --confounds.")
        if self.motion and self.preset:
            raise UsageError(
                f"--denoise {self.preset} fixes the motion terms. Leave out --motion, or list the "
                f"steps: --denoise {','.join(self.steps)}."
            )
        if self.motion and "motion" not in self.steps:
            raise UsageError("--motion needs motion among the steps of --denoise.")

    @property
    def preset(self) -> str | None:
        return self.denoise[0] if len(self.denoise) == 1 and self.denoise[0] in PRESETS else None

    @property
    def steps(self) -> tuple[str, ...]:
        """What --denoise asks for, with a preset spelt out."""
        if self.preset:
            return PRESETS[self.preset]
        return tuple(step for step in self.denoise if step != "none")


@dataclass(frozen=True)
class Selection(Group):
    """Who is left out."""

    exclude: tuple[str, ...] = option(
        (), several(), "People, sessions or runs to leave out, such as sub-03 or sub-05_run-2."
    )
    max_mean_fd: float | None = option(
        None, POSITIVE, "Leave out runs whose mean framewise displacement is above this, in mm."
    )
    min_minutes: float | None = option(
        None, POSITIVE, "Leave out people with less data than this left."
    )


@dataclass(frozen=True)
class Guides(Group):
    """Maps and answers that are known beforehand."""

    truth: str | None = option(None, PATH, "truth.h5 from `jbss hybrid`, to score against.")
    reference: str | None = option(
        None, PATH, "Find each subject's version of these maps, in their order."
    )
    templates: str | None = option(None, PATH, "Maps to name components after.")
    template_labels: str | None = option(
        None, PATH, "A table of the templates' index (from 1) and name."
    )
    mesh: tuple[str, ...] = option(
        (), PATHS, "For surfaces with no built-in mesh: one for each hemisphere."
    )

    def check_together(self) -> None:
        if self.template_labels and not self.templates:
            raise UsageError(f"{flag('template_labels')} needs --templates.")


@dataclass(frozen=True)
class Output(Group):
    report: bool = option(True, SWITCH, "Write report.html.")
    overwrite: bool = option(False, SWITCH, "Replace an earlier result.")


@dataclass(frozen=True)
class Resources(Group):
    """What the run may use. None of these changes the result beyond rounding."""

    jobs: int | None = option(
        None, whole(1, 4096), "Threads.  [default: the cores this process may use]", "-j", "--jobs"
    )
    max_memory: int | None = option(
        None,
        Kind(str, lambda value, _: parse_size(value)),
        "A bound such as 8GB.  [default: what is available]",
    )
    work_dir: str | None = option(
        None, PATH, "Keep reduced subjects here, to resume or reuse them."
    )
    scheduler: str | None = option(None, TEXT, "Address of a Dask scheduler to run on.")

    def memory_bound(self) -> int:
        return self.max_memory or available_memory()
