"""Joint blind source separation of multi-subject fMRI."""

from importlib import import_module
from typing import Any

from jbss_cli.errors import ConvergenceWarning, DataError, JbssError, UsageError
from jbss_cli.version import __version__

# Imported on first use, so that `jbss --help` does not wait for NumPy. Editors and type
# checkers read __init__.pyi, which `make docs` writes from this table.
_LAZY = {
    "JBSS": "workflows.estimator",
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


def __dir__() -> list[str]:
    return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})
