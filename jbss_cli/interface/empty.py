"""Arguments that hold nothing, as an unset variable or a pattern without a match gives them."""

from collections.abc import Collection
from typing import Any

from jbss_cli.errors import UsageError

_NONE_BY_DEFAULT = frozenset(
    {"exclude", "select", "denoise", "covariates", "factors", "numeric", "between"}
    | {"missing", "not_missing"}
)
"""Here an empty list is a choice. Elsewhere it would skip a step or select everything."""


def check_filled(name: str, value: Any) -> None:
    is_single = isinstance(value, str) or getattr(value, "ndim", 1) == 0
    items = list(value) if isinstance(value, Collection) and not is_single else [value]
    if any(isinstance(each, str) and not each.replace(",", "").strip() for each in items):
        raise UsageError(f"{name} is given an empty string. Give a value, or leave it out.")
    if not items and name not in (*_NONE_BY_DEFAULT, "files"):
        raise UsageError(f"{name} is given an empty list. Give a value, or leave it out.")


def check_steps_named(denoise: object) -> None:
    """For commands that denoise unless told not to."""
    if isinstance(denoise, Collection) and not len(denoise):
        raise UsageError("denoise is given an empty list. Give 'none', or leave it out.")
