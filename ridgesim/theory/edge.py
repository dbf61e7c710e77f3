"""The ends of the sample's spectrum, and ridge at a negative λ.

λ(κ) = κ(1 − df₁/n) is convex, and its minimum, where df₂ = n, is −edge. Above that, λ⋆ is the
larger root, and V and B keep their formulas. With d < n that root is negative, and may come close
to the pole at −σ_d.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.problem import Problem
from ridgesim.model.series import Series
from ridgesim.model.spectrum import Spectrum
from ridgesim.numerics.floats import EPS, Array, first
from ridgesim.numerics.measure import SPAN, Measure
from ridgesim.numerics.search import bisect_log
from ridgesim.theory.risk import SMALLEST, Prediction, Traces, require
from ridgesim.values import show

NEAREST_POLE = 1e-12
"""κ is never taken nearer to −σ_d than this share of it."""
LEADING = 256
"""So many eigenvalues are summed one by one to find the top of the spectrum."""
NEWTON_STEPS = 200
LEAST_CLEARANCE = 1e-8
"""Nearer to the edge than this, in (1 + λ/edge)·|n − df₂|/n at λ = 0, V has too few digits."""


def _least_distance(spectrum: Spectrum, n: Array) -> Array:
    """A lower bound on κ at the edge, or with d ≤ n on its distance from −σ_d."""
    d = spectrum.rank
    # For any m > n, df₂ exceeds n while κ is below σₘ(√(m/n) − 1).
    wide = spectrum.at(np.minimum(np.ceil(4 * n), d)) * np.clip(np.sqrt(d / n) - 1, 0, 1)
    # On a steep spectrum σ₄ₙ underflows long before the edge does, so m = n + 1 is taken there.
    next_index = np.floor(n) + 1
    steep = spectrum.at(next_index) * (np.sqrt(next_index / n) - 1)
    wide = np.where(wide > 2 * SMALLEST, wide, steep)
    return (
        np.where(n < d, wide, spectrum.at(np.minimum(n, d)) * np.maximum(n**-0.5, NEAREST_POLE)) / 2
    )


def is_representable(spectrum: Spectrum, n: Array) -> np.ndarray:
    """Say at which n the lower edge is within the range of float64."""
    return _least_distance(spectrum, n) > SMALLEST


def measures(spectrum: Spectrum, n: Array, span: float = SPAN) -> Callable[[Series], Measure]:
    """What turns a series into sums that are accurate for every κ down to the edge's, at each n."""
    distance = _least_distance(spectrum, n)
    require(distance > SMALLEST, "the edge", n, 0 * n)
    method = Series.measure_to_pole if spectrum.rank <= n.max() else Series.measure
    return partial(lambda least, series: method(series, least, span=span), float(distance.min()))


def traces_to_edge(problem: Problem, n: Array, span: float = SPAN) -> Traces:
    return Traces(*map(measures(problem.spectrum, n, span), (problem.eigenvalues, problem.signal)))


def lower_edge(spectrum: Spectrum, traces: Traces, n: Array) -> Array:
    """The predicted smallest non-zero eigenvalue of XXᵀ/n. It is 0 at d = n."""
    sizes, back = np.unique(n, return_inverse=True)
    d = spectrum.rank
    pole = np.where(sizes < d, 0, spectrum.at(np.minimum(sizes, d)))
    distance = bisect_log(
        lambda distance: traces.moment(distance - pole, 2, 0) > sizes,
        _least_distance(spectrum, sizes),
        np.where(sizes < d, traces.trace.weights.sum() / sizes, pole),
    )
    kappa = distance - pole
    return np.where(sizes == d, 0, kappa * (traces.moment(kappa, 1, 0) / sizes - 1))[back]


def upper_edge(spectrum: Spectrum, n: Array) -> Array:
    """The predicted largest eigenvalue of XXᵀ/n, where df₂ = n below the pole at −σ₁."""
    sizes, back = np.unique(n, return_inverse=True)
    head = spectrum.at(np.arange(min(LEADING, spectrum.rank)) + 1)
    rest = Series(spectrum).measure(head[0] / 4, after=len(head), span=SPAN / 8)
    sigma, weights = Measure.of((head, head), rest.points).points

    def gaps(distance: Array) -> Array:
        return np.maximum(head[0] - sigma, 0) + distance[:, None]

    distance = bisect_log(
        lambda distance: (sigma / gaps(distance) / gaps(distance)) @ weights > sizes,
        head[0] / np.sqrt(sizes) / 2,
        2 * np.sqrt(head[0] / sizes) * weights.sum() ** 0.5,
    )
    return ((head[0] + distance) * (1 + (1 / gaps(distance)) @ weights / sizes))[back]


def require_above_edge(n: Array, lam: Array, edge: Array) -> None:
    if (k := first((lam < 0) & (lam <= -edge))) is not None:
        raise InputError(
            f"λ = {lam[k]:.6g} must be above −edge, but the edge at n = {show(n[k])} is "
            f"{edge[k]:.6g}: it is the predicted smallest non-zero eigenvalue of XXᵀ/n",
            "lambda",
        )


def below_zero(traces: Traces, ridgeless: Prediction, lam: Array) -> Prediction:
    """The theory at each λ between −edge and 0. From the `ridgeless` root, Newton is monotone."""
    n, kappa = ridgeless.n, ridgeless.lam_star.copy()
    for _ in range(NEWTON_STEPS):
        df1, df2 = traces.moment(kappa, 1, 0), traces.moment(kappa, 2, 0)
        step = (kappa * (n - df1) - n * lam) / (n - df2)
        if not (step > 4 * EPS * np.abs(kappa)).any():
            break
        kappa -= np.maximum(step, 0)
    slack = n - df2
    if (
        k := first(~((slack > 0) & (slack * slack > LEAST_CLEARANCE * n * ridgeless.slack)))
    ) is not None:
        raise InputError(
            f"λ = {show(lam[k])} is too near −edge at n = {show(n[k])} for float64", "lambda"
        )
    bias = traces.moment(kappa, 0, 2, signal=True) * (n / slack)
    return Prediction(n, lam, kappa, df1, df2, slack, df2 / slack, bias, lambda: traces)
