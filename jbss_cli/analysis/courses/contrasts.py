"""Contrasts between conditions, from arithmetic on their names."""

import ast
import re
from collections.abc import Sequence

import numpy as np

from jbss_cli.errors import UsageError, some
from jbss_cli.linalg import Array

_LONGEST = 2000


def contrast_weights(conditions: Sequence[str], asked: Sequence[str]) -> dict[str, Array]:
    """Each condition alone, then those asked for, or else each against the others' mean."""
    count, alone = len(conditions), dict(zip(conditions, np.eye(len(conditions))))
    if asked:
        return alone | {text: _parse(text, conditions) for text in asked}
    if count == 2:
        return alone | {" - ".join(conditions): np.array([1.0, -1.0])}
    against = {
        f"{name} - others": (count * own - 1) / (count - 1)
        for name, own in alone.items()
        if count > 1
    }
    return alone | against


def _parse(text: str, conditions: Sequence[str]) -> Array:
    """Names may hold spaces and signs, so they are swapped for plain ones first, longest first."""
    names = "|".join(map(re.escape, sorted(conditions, key=len, reverse=True)))
    coded = re.sub(rf"(?<![\w.])({names})(?![\w.])", lambda m: f"_{conditions.index(m[0])}", text)
    units = {f"_{index}": row for index, row in enumerate(np.eye(len(conditions)))}
    wrong = UsageError(
        f"Cannot read --contrast '{text}'. Add, subtract and scale these: {some(conditions)}."
    )

    def value(node: ast.expr) -> Array:
        match node:
            case ast.Name(id=name) if name in units:
                return units[name]
            case ast.Constant(value=int(number) | float(number)):
                return np.array(float(number))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=inner):
                return -value(inner) if isinstance(sign, ast.USub) else value(inner)
            case ast.BinOp(left=first, op=operation, right=second):
                left, right = value(first), value(second)
                if isinstance(operation, ast.Add | ast.Sub) and left.ndim == right.ndim:
                    return left + right if isinstance(operation, ast.Add) else left - right
                if isinstance(operation, ast.Mult) and not (left.ndim and right.ndim):
                    return left * right
                if isinstance(operation, ast.Div) and not right.ndim and right:
                    return left / right
        raise wrong

    try:
        weights = value(ast.parse(coded[:_LONGEST].strip(), mode="eval").body)
    except SyntaxError, RecursionError:
        raise wrong from None
    if len(coded) > _LONGEST or not (weights.ndim and weights.any()):
        raise wrong
    return weights
