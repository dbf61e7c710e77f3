"""The λ ≥ 0 that minimises the predicted risk.

The risk is explicit in x = λ⋆, which increases with λ. It can have several local minima, so all are
located on a grid in log x, refined by bisection on the derivative, and compared.
"""

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.series import Series
from ridgesim.numerics.floats import HUGE, Array
from ridgesim.theory.risk import SMALLEST, Traces, lower_bound, require


def optimal_penalty(signal: Series, n: Array, tau: float) -> Array:
    """The best λ at each n."""
    zero, wide, noise = np.zeros_like(n), n < signal.spectrum.rank, tau * tau
    low = lower_bound(signal, n, zero)
    traces = Traces.of(signal, float(low.min()))
    if not len(traces.energy):
        raise InputError("no λ is optimal for a zero signal: a larger one is always better")
    ridgeless = zero.copy()
    if wide.any():
        ridgeless[wide] = np.nan_to_num(traces.root(n[wide], zero[wide], low[wide]))

    def parts(x: Array) -> Array:
        above, small, slope = traces.count(x)
        lost, df2 = traces.moment(x, 0, 2, signal=True), traces.moment(x, 2, 0)
        gain = traces.moment(x, 1, 2, signal=True) / np.maximum(noise + lost, 5e-324)
        return np.stack([above, small, slope, lost, df2, gain, traces.moment(x, 2, 1)])

    def rising(n: Array, parts: Array) -> np.ndarray:
        """Whether log(risk + τ²) increases with x."""
        above, small, slope, _, _, gain, relief = parts
        return gain * (n - above - small + slope) > relief

    grid = _grid(traces, ridgeless, n, noise)
    table = parts(grid)
    at_start = rising(n, parts(np.maximum(ridgeless, grid[0])))
    owners, brackets = [], []
    for k in range(len(n)):
        first = np.searchsorted(grid, ridgeless[k], side="right")
        x = np.append(ridgeless[k], grid[first:])
        up = np.append(at_start[k], rising(n[k], table[:, first:]))
        for j in np.flatnonzero(~up[:-1] & up[1:]):
            owners.append(k)
            brackets.append(x[j : j + 2])
    left, right = np.reshape(brackets, (-1, 2)).T
    for _ in range(44):
        middle = (left + right) / 2
        up = rising(n[owners], parts(middle))
        left, right = np.where(up, left, middle), np.where(up, middle, right)

    # Where the risk rises from the start, λ = 0 is one more local minimum.
    owner = np.append(np.flatnonzero(at_start), owners).astype(np.intp)
    x = np.append(np.maximum(ridgeless, grid[0])[at_start], right)
    above, small, slope, lost, df2, _, _ = parts(x)
    spare = np.maximum(n[owner] - above - small, 0)
    risk = (noise * df2 + n[owner] * lost) / (spare + slope)
    lam = np.where(np.arange(len(x)) < at_start.sum(), 0, x * (spare / n[owner]))
    best, order = np.full_like(n, np.nan), np.argsort(-risk)
    best[owner[order]] = lam[order]  # The last write, with the least risk, stays.
    if not noise:
        best[~wide] = 0  # Least squares is exact.
    require(np.isfinite(best), "the optimal λ", n, zero)
    return best


def _grid(traces: Traces, ridgeless: Array, n: Array, noise: float) -> Array:
    """Values of x that reach past every local minimum, on both sides."""
    sigma, (levels, energy) = traces.trace.values, traces.energy.points
    log_pull = np.logaddexp.reduce(np.log(energy) + np.log(levels))
    log_square = np.logaddexp.reduce(np.log(traces.trace.weights) + np.log(sigma))
    log_far = np.log(noise + energy.sum()) + log_square - log_pull - np.log(n.min())
    high = max(np.log(sigma[0]), np.log(traces.trace.weights.sum()), log_far) + 5
    if ridgeless.min() > 0:
        low = np.log(ridgeless.min())
    else:
        log_ratio = np.log(noise) - np.log(energy.sum()) - np.log(n.max()) if noise else 0
        low = np.log(sigma[-1]) + min(log_ratio, 0) - 5
    return np.exp(np.arange(max(low, np.log(SMALLEST)), min(high, np.log(HUGE)), 0.125))
