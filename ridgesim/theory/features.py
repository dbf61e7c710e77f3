"""Ridge on p random features Wᵀx, where W has N(0, 1/p) entries.

λ⋆ solves λ = λ⋆(1 − df₁/n)(1 − df₁/p). With l = σ/(σ + λ⋆),

    Υ = [df₁² + (p − df₁)²·df₂/(p − df₂)]/(np)        V = τ²Υ/(1 − Υ)
    B = Σ b²(1 − l)[(1 − l) + l(df₁ − df₂)/(p − df₂)]/(1 − Υ)
"""

from dataclasses import dataclass

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array
from ridgesim.numerics.search import bisect_log
from ridgesim.theory import risk
from ridgesim.theory.risk import Prediction, Traces

NEARBY = 1.01
"""On a spectrum that is near enough to matter, λ⋆ is within this factor."""


@dataclass(frozen=True)
class OnFeatures(Prediction):
    """`slack` is n(1 − Υ)."""

    features: float

    def on(self, traces: Traces) -> Prediction:
        bounds = self.lam_star / NEARBY, self.lam_star * NEARBY
        return _solved(traces, self.n, self.lam, self.features, *bounds)

    @property
    def nearest_ridge(self) -> tuple[Array, Array]:
        return np.minimum(self.n, self.features), self.lam


def predict(problem: Problem, n: Array, lam: Array) -> OnFeatures:
    p = problem.features
    assert p
    # Ridge on the fewer of n and p rows has the smaller λ⋆, and this one exceeds it by little.
    ridge = risk.predict(problem, np.minimum(n, p), lam)
    high = np.where(
        lam > 0, 4 * (lam + ridge.traces().trace.weights.sum() / ridge.n), ridge.lam_star
    )
    return _solved(ridge.traces(), n, lam, p, ridge.lam_star, high)


def _solved(traces: Traces, n: Array, lam: Array, p: float, low: Array, high: Array) -> OnFeatures:
    def is_below(x: Array) -> np.ndarray:
        above, small, _ = traces.count(x)
        rows, features = (n - above - small) / n, (p - above - small) / p
        return (np.minimum(rows, features) < 0) | (x * rows * features < lam)

    with np.errstate(all="ignore"):
        x = bisect_log(is_below, low, high)
        above, small, slope = traces.count(x)
        df1, df2 = above + small, traces.moment(x, 2, 0)
        # n − df₁ and p − df₁ differ by n − p and have a known product, so neither need cancel.
        product, gap = n * p * np.where(x > 0, lam / x, 0), np.abs(n - p)
        fewer = np.where(product > 0, 2 * product / (gap + np.sqrt(gap**2 + 4 * product)), 0)
        fewer = np.where(x > 0, fewer, np.minimum(n, p) - df1)
        spare_rows, spare_features = fewer + np.maximum(n - p, 0), fewer + np.maximum(p - n, 0)
        lost_share = np.where(slope > 0, slope / (spare_features + slope), 0)
        slack = spare_rows + spare_features * lost_share
        upsilon = (df1**2 + spare_features * (1 - lost_share) * df2) / p
        lost = traces.moment(x, 0, 2, signal=True) + lost_share * traces.moment(
            x, 1, 1, signal=True
        )
        bias = np.where(lost > 0, lost * (n / slack), 0)
        return OnFeatures(n, lam, x, df1, df2, slack, upsilon / slack, bias, lambda: traces, p)
