"""Roots and minima of functions of one variable."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import NDArray

from ridgesim.numerics.floats import Array, Indices

Points = NDArray[Any]

HALVINGS = 64
"""They narrow the logarithm of any two floats to the precision of float64."""
NEWTON_STEPS = 100
SETTLED_STEP = 1e-7
"""Newton's method leaves an error of about the square of its last step."""
REFINED_MINIMA = 3
"""So many of a grid's lowest dips are interpolated, as the lowest may not hold the minimum."""
DEGREE = 14
"""A polynomial of this degree has every digit of a function whose poles are a few steps away."""
NO_BETTER = 1e-13
"""A later minimum must be lower by this share, or rounding would choose between equals."""
FAR_RATIO = 1e30
"""So far past a grid, a function that is a series in 1/x has every digit of its limit."""
AT_LIMIT = 1e-12
"""A value within this share of the limit at infinity is that limit, but for rounding."""
NEAR_ZERO = 1e-2
"""A function within this share of its value at 0 is smooth enough to interpolate from there."""
STEPS_AT_A_TIME = 40
"""A grid is extended at either end by so many steps at a time."""


def bisect(
    is_below: Callable[[Points], np.ndarray],
    low: Points,
    high: Points,
    middle: Callable[[Points, Points], Points],
    halvings: int,
) -> Points:
    """Narrow each pair of bounds to where `is_below` turns false, and return the upper ones."""
    for _ in range(halvings):
        trial = middle(low, high)
        below = is_below(trial)
        low = np.where(below, trial, low)
        high = np.where(below, high, trial)
    return high


def bisect_log(
    is_below: Callable[[Array], np.ndarray], low: Array, high: Array, halvings: int = HALVINGS
) -> Array:
    """Bisect between positive bounds, in the logarithm."""
    return bisect(is_below, low, high, _geometric_mean, halvings)


def bisect_whole(is_below: Callable[[Indices], np.ndarray], last: int, count: int) -> Indices:
    """Return, for each of `count` searches, the first of 1 … `last` that is not below."""
    low = np.zeros(count, np.intp)
    high = np.full(count, last)
    return bisect(is_below, low, high, lambda low, high: (low + high + 1) // 2, last.bit_length())


def _geometric_mean(low: Array, high: Array) -> Array:
    return np.sqrt(low) * np.sqrt(high)


class Bracket(NamedTuple):
    """Positive bounds on each root, and a first guess."""

    low: Array
    start: Array
    high: Array

    @classmethod
    def between(cls, low: Array, high: Array) -> "Bracket":
        return cls(low, _geometric_mean(low, high), high)


def newton_in_bracket(step: Callable[[Array, Indices], Array], bracket: Bracket) -> Array:
    """Find each root by Newton's method in log x, and halve its bracket where that would stray.

    `step(x, points)` gives the change in log x for some of the roots, and must point towards them.
    A root that is not in its bracket, or whose first guess is NaN, is NaN.
    """
    roots = np.full_like(bracket.start, np.nan)
    points = np.flatnonzero(np.isfinite(bracket.start))
    low, x, high = (values[points] for values in bracket)
    for _ in range(NEWTON_STEPS):
        with np.errstate(all="ignore"):
            change = step(x, points)
            following = x * np.exp(change)
        is_settled = np.abs(change) < SETTLED_STEP
        roots[points[is_settled]] = following[is_settled]
        if is_settled.all():
            break

        low = np.where(change > 0, x, low)
        high = np.where(change > 0, high, x)
        is_safe = np.abs(change) < (np.log(high) - np.log(low)) / 2
        x = np.where(is_safe, following, _geometric_mean(low, high))
        low, x, high = (values[~is_settled] for values in (low, x, high))
        points = points[~is_settled]
    return roots


def global_minimum(function: Callable[[Array], Array], grid: Array) -> float:
    """Return where a positive function is least, over an increasing grid that shows its dips.

    A value that is not finite rules its point out. The lowest dips are interpolated, which unlike
    a bracketing search finds their place to full precision, so that all machines agree on it.
    """
    values = _finite_or_infinite(function(grid))
    padded = np.pad(values, 1, constant_values=np.inf)
    dips = np.flatnonzero((values < padded[:-2]) & (values <= padded[2:]))
    candidates = [grid[0], grid[-1]]
    for k in dips[np.argsort(values[dips], kind="stable")[:REFINED_MINIMA]].tolist():
        low, high = (j if np.isfinite(padded[j + 1]) else k for j in (k - 1, k + 1))
        candidates += [grid[k], *_stationary_points(function, grid[low], grid[high])]
    places = np.unique(candidates)
    values = _finite_or_infinite(function(places))
    return float(places[np.argmax(values <= values.min() * (1 + NO_BETTER))])


def minimum_on_half_line(function: Callable[[Array], Array], grid: Array, largest: float) -> float:
    """Return the x ≥ 0 at which a positive function is least, wherever that lies.

    `grid` holds 0 and then a geometric sequence that passes all the function's poles. It is
    extended at either end while a minimum may lie beyond. If the function is least in the limit
    x → ∞, the result is a power of ten at which it has reached that limit, at most `largest`.
    """
    ratio = grid[2] / grid[1]
    far = 10.0 ** np.floor(min(np.log10(grid[-1]) + np.log10(FAR_RATIO), np.log10(largest)))
    ends = np.array([0, grid[1], grid[-2], grid[-1], far])
    at_zero, at_bottom, below_top, at_top, limit = _finite_or_infinite(function(ends))

    floor = grid[1] / FAR_RATIO
    while at_zero > 0 and grid[1] > floor and _is_far_from(at_zero, at_bottom):
        lower = grid[1] * ratio ** np.arange(-STEPS_AT_A_TIME, 0)
        grid = np.concatenate([[0], lower, grid[1:]])
        [at_bottom] = function(lower[:1])

    if at_top < below_top and grid[-1] * ratio < far:
        higher = np.exp(np.arange(np.log(grid[-1] * ratio), np.log(far), np.log(ratio)))
        if np.isfinite(limit):
            grid = np.append(grid, _until_limit(function, higher, limit))
        else:
            grid = np.append(grid, _while_falling(function, higher))

    best = global_minimum(function, grid)
    [least] = function(np.array([best]))
    is_falling_for_ever = limit <= least * (1 + AT_LIMIT) and limit < at_zero * (1 - AT_LIMIT)
    return float(far) if is_falling_for_ever else best


def _until_limit(function: Callable[[Array], Array], points: Array, limit: float) -> Array:
    """Leave out the points where the function has reached its limit, as rounding makes false dips.

    It is taken to have done so for good once a whole run of steps is there.
    """
    last_short = 0
    for start in range(0, len(points), STEPS_AT_A_TIME):
        values = function(points[start : start + STEPS_AT_A_TIME])
        is_short = np.abs(values - limit) > AT_LIMIT * limit
        if not is_short.any():
            break
        last_short = start + int(np.flatnonzero(is_short)[-1])
    return points[: last_short + 2]


def _while_falling(function: Callable[[Array], Array], points: Array) -> Array:
    """Keep the points up to the end of the first run of steps whose last value is not its least."""
    for start in range(0, len(points), STEPS_AT_A_TIME):
        stop = start + STEPS_AT_A_TIME
        values = _finite_or_infinite(function(points[start:stop]))
        if values.argmin() < len(values) - 1:
            return points[:stop]
    return points


def _is_far_from(at_zero: float, value: float) -> bool:
    """Say whether a minimum may hide between 0 and the point that has this `value`."""
    return bool(np.isfinite(value) and abs(value / at_zero - 1) > NEAR_ZERO)


def _finite_or_infinite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, np.inf)


def _stationary_points(function: Callable[[Array], Array], low: float, high: float) -> Array:
    """Return where the slope is 0 between the bounds, from a polynomial through the function."""

    def placed(t: Array) -> Array:
        return low + (high - low) * (t + 1) / 2

    with np.errstate(all="ignore"):
        curve = Chebyshev.interpolate(lambda t: function(placed(t)), DEGREE)
    if low == high or not (np.isfinite(curve.coef).all() and curve.coef[0]):
        return np.empty(0)
    roots = (curve / curve.coef[0]).deriv().trim(np.finfo(float).eps).roots()
    return placed(roots.real[(roots.imag == 0) & (np.abs(roots) < 1)])
