"""The names of the result folder's files."""

from jbss_cli.io.cifti import Grayordinates
from jbss_cli.io.spaces import Grid, Surface

FORMAT_VERSION = 3
MAP_SUFFIXES = (Grid.suffix, Surface.suffix, Grayordinates.suffix)

SUMMARY = "summary.json"
DESCRIPTION = "dataset_description.json"
DECOMPOSITION = "decomposition.h5"
COMPONENT_TABLE = "components.tsv"
LABELS = "labels.tsv"
FIT_TABLE = "subject_fit.tsv"
CONNECTIVITY_TABLE = "connectivity.tsv"
QUALITY_TABLE = "quality.tsv"
STABILITY_TABLE = "stability.tsv"
STABILITY_SUMMARY = "stability.json"
FEATURES = "features.tsv"
REPORT = "report.html"
SUBJECTS = "subjects"

ALL_PAIRS, SAMPLED_PAIRS = "scv_correlations", "scv_sample"
"""In the decomposition, which has one or the other."""

MATLAB_EXPORT = "jbss.mat"
RANDOMISE_ORDER = "randomise/subject_order.tsv"
OF_EXPORTS = (MATLAB_EXPORT, RANDOMISE_ORDER)

FIXED = (
    SUMMARY, DESCRIPTION, DECOMPOSITION, COMPONENT_TABLE, FIT_TABLE, CONNECTIVITY_TABLE,
    QUALITY_TABLE, STABILITY_TABLE, STABILITY_SUMMARY, REPORT, LABELS,
)  # fmt: skip


def mask(suffix: str) -> str:
    return f"mask{suffix}"


def group_maps(suffix: str) -> str:
    return f"group_components{suffix}"


def subject_maps(label: str, suffix: str) -> str:
    return f"{SUBJECTS}/{label}_components{suffix}"


def feature_names(label: str) -> str:
    """Inside the decomposition."""
    return f"names/{label}"


def personal_maps(label: str, suffix: str) -> str:
    return f"{SUBJECTS}/{label}_personal{suffix}"


def subject_times(label: str) -> str:
    return f"{SUBJECTS}/{label}_times.tsv"


def subject_mixing(label: str, suffix: str = ".tsv") -> str:
    return f"{SUBJECTS}/{label}_mixing{suffix}"
