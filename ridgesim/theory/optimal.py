"""The λ ≥ 0 that minimises the predicted risk.

The risk is explicit in x = λ⋆, which increases with λ. It can have several local minima, so all are
located on a grid in log x, refined by bisection on the derivative, and compared.
"""

from typing import NamedTuple

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import HUGE, SMALLEST_FLOAT, Array
from ridgesim.theory import intercept
from ridgesim.theory.risk import SMALLEST, Traces, lower_bound, require

LOG_STEP = 0.125
"""The risk has its poles at negative x, so it turns only over whole units of log x."""
LOG_MARGIN = 5
FAR_BELOW = 1e-4
"""A λ below this share of the ridgeless λ⋆ changes the risk along a straight line."""
BISECTIONS = 44
"""They narrow a step of the grid to the precision of float64."""


class _Sums(NamedTuple):
    """At each x. R + τ² = n·(τ² + `lost`)/(n − df₂), and df₁ = `above` + `small`.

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
        lost, df2 = traces.moment(x, 0, 2, signal=True), traces.moment(x, 2, 0)
        growth = traces.moment(x, 1, 2, signal=True) / np.maximum(noise + lost, SMALLEST_FLOAT)
        return cls(*traces.count(x), lost, df2, growth, traces.moment(x, 2, 1))

    def rising(self, n: Array) -> np.ndarray:
        """Whether the risk increases with x."""
        return self.growth * (n - self.above - self.small + self.slope) > self.df2_fall


def optimal_penalty(problem: Problem, n: Array, tau: float) -> Array:
    """The best λ at each n."""
    zero, wide, noise = np.zeros_like(n), n < problem.spectrum.rank, tau * tau
    low = lower_bound(problem.spectrum, n, zero)
    traces = _traces(problem, low)
    ridgeless = zero.copy()
    if wide.any():
        ridgeless[wide] = np.nan_to_num(traces.root(n[wide], zero[wide], low[wide]))

    grid = _grid(traces, ridgeless, n, noise)
    start = np.maximum(ridgeless, grid[0])
    on_grid, at_start = _Sums.at(grid, traces, noise), _Sums.at(start, traces, noise).rising(n)
    owners, brackets = [], []
    for k in range(len(n)):
        first = np.searchsorted(grid, ridgeless[k], side="right")
        x = np.append(ridgeless[k], grid[first:])
        up = np.append(at_start[k], on_grid.rising(n[k])[first:])
        for j in np.flatnonzero(~up[:-1] & up[1:]):
            owners.append(k)
            brackets.append(x[j : j + 2])
    left, right = np.reshape(brackets, (-1, 2)).T
    for _ in range(BISECTIONS):
        middle = (left + right) / 2
        up = _Sums.at(middle, traces, noise).rising(n[owners])
        left, right = np.where(up, left, middle), np.where(up, middle, right)

    # Where the risk rises from the start, λ = 0 is one more local minimum.
    owner = np.append(np.flatnonzero(at_start), owners).astype(np.intp)
    x = np.append(start[at_start], right)
    sums = _Sums.at(x, traces, noise)
    unfitted = np.maximum(n[owner] - sums.above - sums.small, 0)
    risk = (noise * sums.df2 + n[owner] * sums.lost) / (unfitted + sums.slope)
    lam = np.where(np.arange(len(x)) < at_start.sum(), 0, x * (unfitted / n[owner]))
    best, order = np.full_like(n, np.nan), np.argsort(-risk)
    best[owner[order]] = lam[order]  # The last write, with the least risk, stays.
    if not noise:
        best[~wide] = 0  # Least squares is exact.
    require(np.isfinite(best), "the optimal λ", n, zero)
    return best


def _traces(problem: Problem, low: Array) -> Traces:
    traces = Traces.of(problem.signal, float(low.min()))
    if not len(traces.energy):
        raise InputError("nothing is optimal for a zero signal: more shrinkage is always better")
    return traces


def penalties_to_try(problem: Problem, n: float, tau: float) -> Array:
    """Return 0, and a grid of λ that reaches past every dip of plain ridge's risk.

    It is where a search starts for a theory that has no derivative.
    """
    sizes = intercept.free_rows(problem.sampling, np.array([n]))
    low, noise = lower_bound(problem.spectrum, sizes, 0 * sizes), tau**2 + problem.unexplained
    grid = _grid(
        _traces(problem, low),
        low * FAR_BELOW if sizes[0] < problem.spectrum.rank else 0 * low,
        sizes,
        noise,
    )
    return np.append(0, grid[::2])


def _grid(traces: Traces, ridgeless: Array, n: Array, noise: float) -> Array:
    """Values of x that reach past every local minimum, on both sides."""
    sigma, (levels, energy) = traces.trace.values, traces.energy.points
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
