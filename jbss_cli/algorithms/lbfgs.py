"""Preconditioned L-BFGS in relative coordinates, where a step E takes W to about (I + E) W."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jbss_cli.algorithms.problem import Solution, Stopping
from jbss_cli.linalg import Array

type Preconditioner = Callable[[Array], Array]

_MEMORY = 12
_HALVINGS = 12
_LARGEST_STEP = 0.5


@dataclass(frozen=True)
class Point:
    """A cost, with derivatives that are computed only if the line search accepts it."""

    cost: float
    gradient: Callable[[], Array]
    preconditioner: Callable[[], Preconditioner]


def minimise(
    evaluate: Callable[[Array], Point],
    move: Callable[[Array, Array], Array],
    start: Array,
    stopping: Stopping,
    *,
    refresh: int = 1,
    resolution: float = 1e-13,
) -> Solution:
    """Descend until the gradient's largest entry is below the tolerance.

    The preconditioner is rebuilt every `refresh` steps. `resolution` is the relative rounding
    error of the cost.
    """
    position, point = start, evaluate(start)
    gradient, costs = point.gradient(), [point.cost]
    history: deque[tuple[Array, Array]] = deque(maxlen=_MEMORY)
    precondition: Preconditioner | None = None
    reason = "tolerance"
    while (residual := float(np.abs(gradient).max())) > stopping.tol:
        if len(costs) > stopping.max_iter:
            reason = "max_iter"
            break
        if precondition is None or (len(costs) - 1) % refresh == 0:
            precondition = point.preconditioner()
        step = _direction(gradient, history, precondition)
        step *= min(1.0, _LARGEST_STEP / np.abs(step).max())
        for _ in range(_HALVINGS):
            candidate = move(position, step)
            trial, slope = evaluate(candidate), np.vdot(gradient, step)
            error = resolution * abs(point.cost)
            if trial.cost <= point.cost + 1e-4 * slope + error:
                arrived = trial.gradient()
                # Where rounding hides the change in cost, the slope tells if we overshot.
                if trial.cost < point.cost - error or np.vdot(arrived, step) < -0.8 * slope:
                    break
            step /= 2
        else:
            if not history:
                reason = "line search"
                break
            history.clear()
            precondition = None
            continue
        previous, gradient = gradient, arrived
        if np.vdot(step, gradient - previous) > 0:
            history.append((step, gradient - previous))
        position, point = candidate, trial
        costs.append(point.cost)
    return Solution(position, reason, len(costs) - 1, residual, costs)


def _direction(
    gradient: Array, history: deque[tuple[Array, Array]], precondition: Preconditioner
) -> Array:
    """The two-loop recursion, with the preconditioner as the first guess of the inverse Hessian."""
    direction, weights = -gradient, []
    for step, change in reversed(history):
        weights.append(np.vdot(step, direction) / np.vdot(step, change))
        direction -= weights[-1] * change
    direction = precondition(direction)
    if history:
        step, change = history[-1]
        direction *= np.vdot(step, change) / np.vdot(change, precondition(change))
    for (step, change), weight in zip(history, reversed(weights)):
        direction += (weight - np.vdot(change, direction) / np.vdot(step, change)) * step
    return direction
