"""Rational approximation of a function f on an interval of positive x, in the form

    f(x) ≈ 2·Re Σ weights·x/(x + nodes)

The AAA algorithm finds the nodes, which are minus the poles. Least squares then finds the weights.
"""

import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ridgesim.numerics.floats import EPS, Array, Complex

POINTS = 400
POINTS_A_DECADE = 16
"""The interval is sampled at no fewer points, evenly in log x."""
POINTS_A_SIDE = 130
NEAREST_JUMP = 2e-8
FARTHEST_JUMP = 0.5
"""A jump is approached from both sides, between these shares of its place."""
MOST_POLES = 150
LOG_RAY_STEP = 0.3
RAY_MARGIN = 30
"""Nodes this far apart on the imaginary axis, and past the interval by this factor, give every
digit of a function whose poles are all negative."""
LOG_POLE_STEP = 0.35
NEAREST_STEP_POLE = NEAREST_JUMP / 10
"""Poles this far apart, and this near to a step, follow it to about exp(−π²/0.35) = 1e-12."""


class Grid(NamedTuple):
    """Increasing points `x`, and the length in log x that each stands for."""

    x: Array
    lengths: Array

    @classmethod
    def of(cls, low: float, high: float, jumps: Sequence[float], variant: int) -> "Grid":
        """Sample the interval. Each `variant`, from 0, has other points."""
        density = 1 + variant / 7
        count = max(POINTS, POINTS_A_DECADE * (np.log10(high) - np.log10(low)))
        parts = [np.geomspace(low, high, int(density * count))]
        distances = np.geomspace(
            NEAREST_JUMP / density, FARTHEST_JUMP, int(density * POINTS_A_SIDE)
        )
        for jump in jumps:
            parts += [jump * (1 - distances), jump * (1 + distances)]
        x = np.unique(np.concatenate(parts))
        x = x[(low <= x) & (x <= high)]
        return cls(x, np.gradient(np.log(x)))


class Rational(NamedTuple):
    """A fit, and the `error` that it may put into a quadratic form, as a share of f's size."""

    nodes: Complex
    weights: Complex
    error: float


def aaa_nodes(x: Array, values: Array, centre: float) -> Complex:
    """Return minus the poles of AAA's approximation, with one of each conjugate pair.

    The poles are eigenvalues, whose errors are absolute. So AAA works in t = x/(x + centre), which
    keeps the digits of those near `centre` however many decades the interval spans.
    """
    from scipy.interpolate import AAA  # It is slow to import, and few estimators need it.

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)  # The fit's own error is checked instead.
        try:
            poles = AAA(x / (x + centre), values, max_terms=MOST_POLES, clean_up=False).poles()
        except ValueError:  # At a plain step, AAA can divide by a column of zeros.
            return np.empty(0, complex)
        nodes = centre * poles / (poles - 1)
    return np.asarray(nodes[np.isfinite(nodes) & (nodes.imag >= 0)], complex)


def ray_nodes(x: Array) -> Complex:
    """Return nodes that can stand in for a repeated pole, whose own weights would cancel."""
    logs = np.arange(np.log(x[0] / RAY_MARGIN), np.log(x[-1] * RAY_MARGIN), LOG_RAY_STEP)
    return 1j * np.exp(logs)


def step_nodes(jump: float, variant: int) -> Complex:
    """Return nodes that follow a step at x = jump. Each `variant`, from 0, has others.

    In t = (x − jump)/(x + jump) the step is the sign of t, whose best poles are spread nearly
    evenly in their logarithm along the imaginary axis (Zolotarev).
    """
    logs = np.arange(np.log(NEAREST_STEP_POLE), np.log(RAY_MARGIN), LOG_POLE_STEP)
    t = 1j * np.exp(logs - variant * LOG_POLE_STEP / 2)
    return -jump * (1 - t) / (1 + t)


def least_squares(grid: Grid, values: Array, nodes: Complex) -> Rational:
    """Return the weights that fit the `values` best in the mean square over log x."""
    x = grid.x[:, None]
    terms = x / (x + nodes)
    columns = 2 * np.hstack([terms.real, -terms.imag])  # These multiply Re and Im of the weights.
    row_scales = np.sqrt(grid.lengths)
    matrix = columns * row_scales[:, None]
    norms = np.tile(np.linalg.norm(terms * row_scales[:, None], axis=0), 2)
    scaled, *_ = np.linalg.lstsq(matrix / norms, values * row_scales, rcond=50 * EPS)
    solution = scaled / norms
    real, imaginary = np.split(solution, 2)
    weights = real + 1j * imaginary

    size = np.abs(values).max()
    misfit = grid.lengths @ np.abs(columns @ solution - values) / size
    # The moduli also show a term that cancels against its own conjugate, as at a double pole.
    magnitudes = 2 * np.abs(terms) @ np.abs(weights) / size
    cancelled = grid.lengths @ magnitudes**2
    # In 1 − f the weights themselves must cancel, even those of far nodes whose terms are small.
    cancelled += np.abs(weights).sum() ** 2
    return Rational(nodes, weights, float(misfit + EPS * cancelled))
