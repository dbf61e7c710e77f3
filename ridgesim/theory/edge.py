"""The ends of the sample's spectrum, and the effective penalty at a negative λ.

As ν falls from the ridgeless root, z(ν) of `equation.py` falls below 0. It goes on falling until
dz/dν = 0, or until ν reaches the pole at −σ_d, and the least z is −edge. With more features than
rows, ν stays positive, unless the rows come from a pool that has full rank.
"""

import numpy as np

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model.series import Series
from ridgesim.numerics.floats import Array, Indices, first
from ridgesim.numerics.measure import SPAN, Measure
from ridgesim.numerics.search import Bracket, bisect_log, newton_in_bracket
from ridgesim.theory.equation import Degrees, Equation
from ridgesim.theory.model import TheoryModel
from ridgesim.theory.risk import SMALLEST, Traces, require
from ridgesim.theory.roots import polished, ridge_roots

NEAREST_POLE = 1e-12
"""ν is never taken nearer to −σ_d than this share of it."""
LEADING = 256
"""So many eigenvalues are summed one by one to find the top of the spectrum."""
HALVINGS = 40
"""z is stationary at an edge, so half the digits of ν give all of the edge's."""
LEAST_CLEARANCE = 1e-8
"""Nearer to the edge than this, in (1 + λ/edge)·dz/dν at λ = 0, V has too few digits."""


def _pole(model: TheoryModel, equation: Equation) -> Array:
    """Return σ_d where ν may become negative, and 0 elsewhere."""
    d = model.spectrum.rank
    fills_pool = model.has_pool and d >= model.sampling.pool - model.sampling.intercepts
    reaches_pole = (equation.fewer >= d) | fills_pool
    if not reaches_pole.any():
        return np.zeros_like(equation.n)
    return np.where(reaches_pole, model.spectrum.at(d), 0)


def _least_distance(model: TheoryModel, equation: Equation) -> Array:
    """Return a lower bound on ν + `_pole` at the edge."""
    spectrum = model.spectrum
    d = spectrum.rank
    n = equation.fewer
    if model.has_pool:
        return np.full_like(n, NEAREST_POLE * spectrum.at(d))

    # For any m > n, df₂ exceeds n while ν is below σₘ(√(m/n) − 1).
    wide = spectrum.at(np.minimum(np.ceil(4 * n), d)) * np.clip(np.sqrt(d / n) - 1, 0, 1)
    # On a steep spectrum σ₄ₙ underflows long before the edge does, so m = n + 1 is taken there.
    next_index = np.floor(n) + 1
    steep = spectrum.at(next_index) * (np.sqrt(next_index / n) - 1)
    wide = np.where(wide > 2 * SMALLEST, wide, steep)
    tall = spectrum.at(np.minimum(n, d)) * np.maximum(n**-0.5, NEAREST_POLE)
    return np.where(n < d, wide, tall) / 2


def is_representable(model: TheoryModel, n: Array) -> np.ndarray:
    """Say at which n the lower edge is within the range of float64."""
    return _least_distance(model, model.equation(n)) > SMALLEST


def traces_to_edge(model: TheoryModel, n: Array, span: float = SPAN) -> Traces:
    """Return sums that are accurate for every ν down to the edge's, at each n."""
    equation = model.equation(n)
    distance = _least_distance(model, equation)
    require(distance > SMALLEST, "the edge", n, np.zeros_like(n))
    if model.has_pool or _pole(model, equation).any():
        return model.traces_to_pole(float(distance.min()), span)
    return model.traces(float(distance.min()), span)


def _edge_and_distance(model: TheoryModel, traces: Traces, n: Array) -> tuple[Array, Array]:
    """Return the lower edge at each n, and ν + `_pole` there."""
    sizes, back = np.unique(n, return_inverse=True)
    equation = model.equation(sizes)
    d = model.spectrum.rank
    pole = _pole(model, equation)
    is_wide = equation.fewer < d
    # z comes back up to 0 when df reaches this. What lies beyond is another branch.
    most_df = np.where(is_wide, equation.more, equation.fewer)

    def is_past_edge(distance: Array) -> np.ndarray:
        nu = distance - pole
        degrees = traces.count(nu)
        _, rise = equation.penalty(nu, degrees)
        return (rise < 0) | (degrees.short_of(most_df) < 0)

    high = pole + np.where(is_wide, traces.trace.weights.sum() / equation.fewer, 0)
    with np.errstate(all="ignore"):
        distance = bisect_log(is_past_edge, _least_distance(model, equation), high, HALVINGS)
        z, _ = equation.penalty(distance - pole, traces.count(distance - pole))
    is_peak = equation.fewer == np.minimum(equation.more, d)
    return np.where(is_peak, 0, -z)[back], distance[back]


def lower_edge(model: TheoryModel, traces: Traces, n: Array) -> Array:
    """Return the predicted smallest non-zero eigenvalue of XXᵀ/n. It is 0 at a peak."""
    edge, _ = _edge_and_distance(model, traces, n)
    return edge


def upper_edge(model: TheoryModel, n: Array) -> Array:
    """Return the predicted largest eigenvalue of XXᵀ/n: −z where dz/dν = 0 below −σ₁."""
    sizes, back = np.unique(n, return_inverse=True)
    equation = model.equation(sizes)
    spectrum = model.spectrum
    head = spectrum.at(np.arange(min(LEADING, spectrum.rank)) + 1)
    top = head[0]
    rest = Series(spectrum).measure(top / 4, after=len(head), span=SPAN / 8)
    sigma, weights = Measure.of((head, head), rest.points).points
    below_top = np.maximum(top - sigma, 0)

    def penalty(distance: Array) -> tuple[Array, Array]:
        """Return z and dz/dν at ν = −σ₁ − distance."""
        nu = -(top + distance)
        inverse = -1 / (below_top + distance[:, None])
        slope = (nu[:, None] * inverse * inverse) @ weights
        return equation.penalty(nu, Degrees(np.zeros_like(nu), inverse @ weights, slope))

    # At this distance df₂ and |df| are small beside the rows and the features.
    high = 4 * (top + weights.sum() / equation.fewer)
    low = np.full_like(high, NEAREST_POLE * top)
    distance = bisect_log(lambda distance: penalty(distance)[1] < 0, low, high, HALVINGS)
    z, _ = penalty(distance)
    return -z[back]


def require_above_edge(n: Array, lam: Array, edge: Array) -> None:
    """Refuse a negative λ at which XXᵀ/n + λI is predicted not to be positive definite."""
    k = first((lam < 0) & (lam <= -edge))
    if k is not None:
        raise InputError(
            f"λ = {lam[k]:.6g} must be above −edge, but the edge at n = {show(n[k])} is "
            f"{edge[k]:.6g}: it is the predicted smallest non-zero eigenvalue of XXᵀ/n",
            "lambda",
        )


def ridgeless_rise(model: TheoryModel, traces: Traces, n: Array) -> tuple[Array, Array]:
    """Return ν and dz/dν at λ = 0. The second is 1 − df₂/n in the paper's model."""
    nu = ridge_roots(model, traces, n, np.zeros_like(n))
    _, rise = model.equation(n).penalty(nu, traces.count(nu))
    return nu, rise


def roots_below_zero(model: TheoryModel, traces: Traces, n: Array, lam: Array) -> Array:
    """Return ν at each negative λ, and refuse one that is not clear of −edge."""
    edge, edge_distance = _edge_and_distance(model, traces, n)
    require_above_edge(n, lam, edge)
    equation = model.equation(n)
    pole = _pole(model, equation)
    ridgeless, rise_at_zero = ridgeless_rise(model, traces, n)

    def step(distance: Array, points: Indices) -> Array:
        nu = distance - pole[points]
        z, rise = equation[points].penalty(nu, traces.count(nu))
        return (lam[points] - z) / (rise * distance)

    start = ridgeless + pole
    with np.errstate(all="ignore"):
        distance = newton_in_bracket(step, Bracket(edge_distance, start, 2 * start))
        # A tiny negative ν has lost its digits beside the pole, and this restores them.
        nu = polished(equation, traces.count, lam, distance - pole)
        _, rise = equation.penalty(nu, traces.count(nu))

    is_clear = (rise > 0) & (rise * rise > LEAST_CLEARANCE * rise_at_zero)
    k = first(~is_clear)
    if k is not None:
        raise InputError(
            f"λ = {show(lam[k])} is too near −edge at n = {show(n[k])} for float64", "lambda"
        )
    return nu
