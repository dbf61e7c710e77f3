"""The λ ≥ 0 that minimises the predicted risk.

The risk is explicit in x = λ⋆, which increases with λ. It can have several local minima, so all are
located on a grid in log x, refined by bisection on the derivative, and compared.
"""

from typing import NamedTuple

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import HUGE, SMALLEST_FLOAT, Array, Indices
from ridgesim.numerics.search import bisect_log
from ridgesim.theory.model import TheoryModel
from ridgesim.theory.risk import SMALLEST, Traces, lower_bound, require

LOG_STEP = 0.125
"""The risk has its poles at negative x, so it turns only over whole units of log x."""
LOG_MARGIN = 5
"""The grid goes this far in log x past the places where a minimum can be."""
FAR_BELOW = 1e-4
"""A λ below this share of the ridgeless λ⋆ changes the risk along a straight line."""
BISECTIONS = 44
"""They narrow a step of the grid to the precision of float64."""
SAME_RISK = 1e-9
"""The theory is not accurate enough to tell risks apart that are within this share."""


class _Sums(NamedTuple):
    """The sums that give the risk and its slope, at each x.

    R + τ² = n·(τ² + `lost`)/(n − df₂), df₁ = `above` + `small`, and `slope` is df₁ − df₂.
    `growth` is half the derivative of log(τ² + lost) by log x, and `df2_fall` half that of −df₂.
    """

    above: Array
    small: Array
    slope: Array
    lost: Array
    df2: Array
    growth: Array
    df2_fall: Array

    @classmethod
    def at(cls, x: Array, traces: Traces, noise: float) -> "_Sums":
        lost = traces.moment(x, 0, 2, signal=True)
        df2 = traces.moment(x, 2, 0)
        growth = traces.moment(x, 1, 2, signal=True) / np.maximum(noise + lost, SMALLEST_FLOAT)
        return cls(*traces.count(x), lost, df2, growth, traces.moment(x, 2, 1))

    def rising(self, n: Array) -> np.ndarray:
        """Say whether the risk increases with x."""
        return self.growth * (n - self.above - self.small + self.slope) > self.df2_fall


def optimal_penalty(problem: Problem, n: Array, tau: float) -> Array:
    """Return plain ridge's best λ at each n."""
    noise = tau * tau
    zero = np.zeros_like(n)
    wide = n < problem.spectrum.rank
    low = lower_bound(problem.spectrum, n, zero)
    traces = _traces(problem, low)
    ridgeless = zero.copy()
    if wide.any():
        ridgeless[wide] = np.nan_to_num(traces.root(n[wide], zero[wide], low[wide]))

    grid = _grid(traces, ridgeless, n, noise)
    start = np.maximum(ridgeless, grid[0])
    rises_at_start = _Sums.at(start, traces, noise).rising(n)
    dip_points, dips = _dips(traces, noise, n, grid, ridgeless, rises_at_start)

    # Where the risk rises from the start, λ = 0 is one more local minimum.
    points = np.append(np.flatnonzero(rises_at_start), dip_points)
    x = np.append(start[rises_at_start], dips)
    sums = _Sums.at(x, traces, noise)
    unfitted = np.maximum(n[points] - sums.above - sums.small, 0)
    risk = (noise * sums.df2 + n[points] * sums.lost) / (unfitted + sums.slope)
    lam = x * (unfitted / n[points])
    lam[: rises_at_start.sum()] = 0

    best = np.full_like(n, np.nan)
    order = np.argsort(-risk)
    best[points[order]] = lam[order]  # The last write, with the least risk, stays.
    if not noise:
        best[~wide] = 0  # Least squares is exact.
    require(np.isfinite(best), "the optimal λ", n, zero)
    return best


def _dips(
    traces: Traces,
    noise: float,
    n: Array,
    grid: Array,
    ridgeless: Array,
    rises_at_start: np.ndarray,
) -> tuple[Indices, Array]:
    """Return each local minimum above the ridgeless x: the index of its n, and its x."""
    on_grid = _Sums.at(grid, traces, noise)
    owners = []
    brackets = []
    for k in range(len(n)):
        first = np.searchsorted(grid, ridgeless[k], side="right")
        x = np.append(ridgeless[k], grid[first:])
        rises = np.append(rises_at_start[k], on_grid.rising(n[k])[first:])
        for j in np.flatnonzero(~rises[:-1] & rises[1:]):
            owners.append(k)
            brackets.append(x[j : j + 2])

    points = np.array(owners, np.intp)

    def is_falling(x: Array) -> np.ndarray:
        return ~_Sums.at(x, traces, noise).rising(n[points])

    left, right = np.reshape(brackets, (-1, 2)).T
    return points, bisect_log(is_falling, left, right, BISECTIONS)


def _traces(problem: Problem, low: Array) -> Traces:
    traces = Traces.of(problem.signal, float(low.min()))
    if not len(traces.energy):
        raise InputError("nothing is optimal for a zero signal: more shrinkage is always better")
    return traces


def penalties_to_try(problem: Problem, n: float, tau: float) -> Array:
    """Return 0, and a grid of λ that reaches past every dip of plain ridge's risk.

    It is where a search starts for a theory that has no derivative.
    """
    rows = TheoryModel.of(problem).equation(np.array([n])).rows
    low = lower_bound(problem.spectrum, rows, np.zeros(1))
    start = np.where(rows < problem.spectrum.rank, low * FAR_BELOW, 0)
    grid = _grid(_traces(problem, low), start, rows, tau**2 + problem.sampling.unexplained)
    return np.append(0, grid[::2])


def _grid(traces: Traces, ridgeless: Array, n: Array, noise: float) -> Array:
    """Return values of x that reach past every local minimum, on both sides."""
    sigma = traces.trace.values
    levels, energy = traces.energy.points
    # Far above the spectrum, the minimum is at x = (τ² + Σb²)·Σσ²/(n·Σσb²).
    log_alignment = np.logaddexp.reduce(np.log(energy) + np.log(levels))
    log_square = np.logaddexp.reduce(np.log(traces.trace.weights) + np.log(sigma))
    log_far = np.log(noise + energy.sum()) + log_square - log_alignment - np.log(n.min())
    high = max(np.log(sigma[0]), np.log(traces.trace.weights.sum()), log_far) + LOG_MARGIN
    if ridgeless.min() > 0:
        low = np.log(ridgeless.min())
    else:
        log_ratio = np.log(noise) - np.log(energy.sum()) - np.log(n.max()) if noise else 0
        low = np.log(sigma[-1]) + min(log_ratio, 0) - LOG_MARGIN
    return np.exp(np.arange(max(low, np.log(SMALLEST)), min(high, np.log(HUGE)), LOG_STEP))
