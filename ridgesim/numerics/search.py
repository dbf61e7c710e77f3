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
