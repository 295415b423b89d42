"""Joint blind source separation of multi-subject fMRI."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jbss_cli.errors import ConvergenceWarning, DataError, JbssError, UsageError
from jbss_cli.version import __version__

if TYPE_CHECKING:
    from jbss_cli.analysis.export import export as export
    from jbss_cli.metrics import joint_isi as joint_isi
    from jbss_cli.progress import Progress as Progress
    from jbss_cli.results.read import Result as Result
    from jbss_cli.results.read import load_result as load_result
    from jbss_cli.separation import Separation as Separation
    from jbss_cli.separation import separate as separate
    from jbss_cli.simulate.cohort import hybrid as hybrid
    from jbss_cli.workflows.apply import apply as apply
    from jbss_cli.workflows.bids import run_bids as run_bids
    from jbss_cli.workflows.compare import compare as compare
    from jbss_cli.workflows.connectivity import connectivity as connectivity
    from jbss_cli.workflows.experiment import experiment as experiment
    from jbss_cli.workflows.figure import figure as figure
    from jbss_cli.workflows.inspect import inspect as inspect
    from jbss_cli.workflows.project import project as project
    from jbss_cli.workflows.rebuild import rebuild_report as rebuild_report
    from jbss_cli.workflows.rebuild import score_result as score_result
    from jbss_cli.workflows.run import run as run
    from jbss_cli.workflows.stability import stability as stability
    from jbss_cli.workflows.stages import compute_mask as compute_mask
    from jbss_cli.workflows.stages import reduce as reduce
    from jbss_cli.workflows.stats import group_stats as group_stats
    from jbss_cli.workflows.task import task as task

# Imported on first use, so that `jbss --help` does not wait for NumPy.
_LAZY = {
    "Progress": "progress",
    "joint_isi": "metrics",
    "export": "analysis.export",
    "Result": "results.read",
    "load_result": "results.read",
    "group_stats": "workflows.stats",
    "Separation": "separation",
    "separate": "separation",
    "hybrid": "simulate.cohort",
    "apply": "workflows.apply",
    "run_bids": "workflows.bids",
    "compare": "workflows.compare",
    "experiment": "workflows.experiment",
    "figure": "workflows.figure",
    "task": "workflows.task",
    "connectivity": "workflows.connectivity",
    "project": "workflows.project",
    "inspect": "workflows.inspect",
    "rebuild_report": "workflows.rebuild",
    "score_result": "workflows.rebuild",
    "run": "workflows.run",
    "stability": "workflows.stability",
    "compute_mask": "workflows.stages",
    "reduce": "workflows.stages",
}

__all__ = ["ConvergenceWarning", "DataError", "JbssError", "UsageError", "__version__"]
__all__ += list(_LAZY)


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
