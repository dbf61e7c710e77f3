"""Roots and minima of functions of one variable."""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev

from ridgesim.numerics.floats import Array

HALVINGS = 64
"""They narrow the logarithm of any two floats to the precision of float64."""
REFINED_MINIMA = 3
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
STEPS_DOWN = 40
"""A grid is extended towards 0 by so many steps at a time."""


def bisect_log(is_below: Callable[[Array], np.ndarray], low: Array, high: Array) -> Array:
    """For each pair of positive bounds, where `is_below` turns false."""
    for _ in range(HALVINGS):
        middle = np.sqrt(low) * np.sqrt(high)
        below = is_below(middle)
        low, high = np.where(below, middle, low), np.where(below, high, middle)
    return high


def global_minimum(function: Callable[[Array], Array], grid: Array) -> float:
    """The least of a positive function, over an increasing grid that shows each of its dips.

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
        lower = grid[1] * ratio ** np.arange(-STEPS_DOWN, 0)
        grid = np.concatenate([[0], lower, grid[1:]])
        [at_bottom] = function(lower[:1])

    if at_top < below_top and grid[-1] * ratio < far:
        higher = np.exp(np.arange(np.log(grid[-1] * ratio), np.log(far), np.log(ratio)))
        # Rounding makes false dips where the function has reached its limit.
        is_short_of_limit = np.abs(function(higher) - limit) > AT_LIMIT * limit
        grid = np.append(grid, higher[: np.flatnonzero(is_short_of_limit).max(initial=0) + 2])

    best = global_minimum(function, grid)
    [least] = function(np.array([best]))
    is_falling_for_ever = limit <= least * (1 + AT_LIMIT) and limit < at_zero * (1 - AT_LIMIT)
    return float(far) if is_falling_for_ever else best


def _is_far_from(at_zero: float, value: float) -> bool:
    """Say whether a minimum may hide between 0 and the point that has this `value`."""
    return bool(np.isfinite(value) and abs(value / at_zero - 1) > NEAR_ZERO)


def _finite_or_infinite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, np.inf)


def _stationary_points(function: Callable[[Array], Array], low: float, high: float) -> Array:
    def placed(t: Array) -> Array:
        return low + (high - low) * (t + 1) / 2

    with np.errstate(all="ignore"):
        curve = Chebyshev.interpolate(lambda t: function(placed(t)), DEGREE)
    if low == high or not (np.isfinite(curve.coef).all() and curve.coef[0]):
        return np.empty(0)
    roots = (curve / curve.coef[0]).deriv().trim(np.finfo(float).eps).roots()
    return placed(roots.real[(roots.imag == 0) & (np.abs(roots) < 1)])
