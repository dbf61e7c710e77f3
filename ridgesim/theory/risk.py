"""The effective regularisation λ⋆, and the predicted variance and bias: equations (7) to (10)."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.problem import Problem
from ridgesim.model.series import Series
from ridgesim.model.spectrum import Spectrum
from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import HUGE, TINY, Array, Indices, first
from ridgesim.numerics.measure import SPAN, Measure
from ridgesim.values import show

ABOVE_RESOLUTION = 30
"""Eigenvalues that are this far below λ⋆ can be lost without harm."""
SMALLEST = 1e10 * TINY
"""Below this λ⋆, the eigenvalues that float64 cannot hold would begin to matter."""


@dataclass(frozen=True)
class Prediction:
    """The theory at each point (n, λ), for τ = 1. `slack` is n − df₂.

    `traces()` gives the sums over the spectrum that it came from, for other quantities to use.
    """

    n: Array
    lam: Array
    lam_star: Array
    df1: Array
    df2: Array
    slack: Array
    variance: Array
    bias: Array
    traces: Callable[[], "Traces"]
    outputs: int = field(default=1, kw_only=True)
    """How many labels an observation has. V and B are sums over them."""

    @property
    def arrays(self) -> dict[str, Array]:
        return {
            name: values for name, values in vars(self).items() if isinstance(values, np.ndarray)
        }

    def __getitem__(self, points: Indices | slice) -> Self:
        chosen: dict[str, Any] = {name: values[points] for name, values in self.arrays.items()}
        return replace(self, traces=lambda: self.traces()[points], **chosen)

    def on(self, traces: "Traces") -> "Prediction":
        """The same theory at the same points, on a spectrum that is near this one."""
        with np.errstate(all="ignore"):
            # One Newton step is enough: what it leaves is of the order of its square.
            step = traces.newton_step(self.n, self.lam, self.lam_star)
            return traces.prediction(self.n, self.lam, self.lam_star * np.exp(step))

    @property
    def nearest_ridge(self) -> tuple[Array, Array]:
        """The n and λ ≥ 0 at which plain ridge fluctuates about as much, and sees as much."""
        return self.n, np.maximum(self.lam, 0)

    @property
    def test_error(self) -> Terms:
        """R + τ², the mean squared error on a new observation."""
        return Terms(signal=self.bias, noise=self.outputs + self.variance)

    @property
    def unfitted_share(self) -> Array:
        """1 − df₁/n. By (7) it is λ/λ⋆, which does not cancel."""
        penalised = self.lam_star != 0
        return np.where(
            penalised, self.lam / np.where(penalised, self.lam_star, 1), self.slack / self.n
        )


class Traces:
    """Sums over a spectrum and a signal, as functions of x, a candidate for λ⋆.

    With p = σ/(σ + x) and q = x/(σ + x), df₁ = Σp and df₂ = Σp².
    """

    def __init__(self, trace: Measure, energy: Measure, *, test: "Traces | None" = None) -> None:
        """`trace` weighs each eigenvalue by itself, and `energy` by its b².

        Under a shift to A, those of `test` weigh it by Aσ and by Aβ².
        """
        self.trace, self.energy, self.test = trace, energy, test
        self.counts = trace.weights / trace.values

    @classmethod
    def of(cls, signal: Series, scale: float, span: float = SPAN) -> "Traces":
        """The sums for `signal` and its spectrum, accurate for x ≥ scale."""
        return cls(
            *(series.measure(scale, span=span) for series in (Series(signal.spectrum), signal))
        )

    def count(self, x: Array) -> tuple[Array, Array, Array]:
        """Split df₁ into a whole number and a small part, so that df₁ − n does not cancel.

        Returns the number of eigenvalues above x, df₁ less that number, and Σpq.
        """

        def sums(x: Array, sigma: Array, counts: Array) -> Array:
            smaller = np.minimum(sigma, x)
            smaller /= sigma + x
            signed = np.vecdot(np.copysign(smaller, x - sigma), counts)
            smaller -= smaller * smaller
            return np.stack([signed, np.vecdot(smaller, counts)])

        small, slope = self._summed(sums, x, signal=False)
        ranks = self._above(x)
        return (
            np.where(np.abs(ranks - ranks.round()) < 1e-12 * ranks, ranks.round(), ranks),
            small,
            slope,
        )

    def moment(self, x: Array, p_power: int, q_power: int, signal: bool = False) -> Array:
        """Σ p^p_power·q^q_power, with each term weighed by b² if `signal`."""
        assert signal or p_power, "the measure keeps the sum of small eigenvalues, not their number"

        def sums(x: Array, sigma: Array, weights: Array) -> Array:
            total = sigma + x
            terms = np.broadcast_to(weights, total.shape).copy()  # First, or p² could underflow.
            for numerator, power in ((sigma, p_power), (x, q_power)):
                ratio = numerator / total if power else total
                for _ in range(power):
                    terms *= ratio
            return terms.sum(axis=1)

        return self._summed(sums, x, signal)

    def over_squared_shift(self, x: Array, signal: bool = False) -> Array:
        """Σ σ/(σ + x)², with each term weighed by b² if `signal`. x may be 0."""
        with np.errstate(over="ignore"):
            return self._summed(
                lambda x, s, weights: np.vecdot(s / (s + x) / (s + x), weights), x, signal
            )

    def __getitem__(self, points: Indices | slice) -> "Traces":
        """The sums for some of the points. Here all share one spectrum."""
        return self

    def _terms(self, signal: bool) -> tuple[Array, Array]:
        return self.energy.points if signal else (self.trace.values, self.counts)

    def _summed(
        self, sums: Callable[[Array, Array, Array], Array], x: Array, signal: bool
    ) -> Array:
        sigma, weights = self._terms(signal)
        return in_blocks(lambda x: sums(x, sigma, weights), x, len(sigma))

    def _above(self, x: Array) -> Array:
        return np.append(0, np.cumsum(self.counts))[np.searchsorted(-self.trace.values, -x)]

    def newton_step(self, n: Array, lam: Array, x: Array) -> Array:
        """The change in log x that Newton's method makes towards the root of (7)."""
        above, small, slope = self.count(x)
        penalty = n * (lam / x)
        return ((above - n) + small + penalty) / (slope + penalty)

    def root(self, n: Array, lam: Array, low: Array) -> Array:
        """λ⋆ at each point, given a lower bound. It is NaN where it would be below SMALLEST."""
        high = lam + self.trace.weights.sum() / n
        # One table of df₁ brackets every point so closely that Newton's method cannot stray.
        ends = np.log([max(low.min() / 2, SMALLEST), max(2 * high.max(), 2 * SMALLEST)])
        size = max(4 * (ends[1] - ends[0]), min(len(n) / 8, 2000))
        x = np.exp(np.linspace(ends[0], ends[1], int(size) + 2))
        above, small, _ = self.count(x)

        def excess(k: Indices) -> Array:
            return (above[k] - n) + small[k] + n * (lam / np.maximum(x[k], lam / 4))

        left, right = np.zeros(len(n), np.intp), np.full(len(n), len(x) - 1)
        while (right - left > 1).any():
            middle = (left + right) // 2
            short = excess(middle) > 0
            left, right = np.where(short, middle, left), np.where(short, right, middle)
        before, after = excess(left), excess(right)
        active = np.flatnonzero(before > 0)
        root = np.full(len(n), np.nan)
        share = before[active] / (before - after)[active]
        root[active] = x[left[active]] * (x[1] / x[0]) ** share
        for _ in range(20):
            step = self.newton_step(n[active], lam[active], root[active])
            root[active] *= np.exp(step)
            active = active[np.abs(step) > 1e-7]
            if not len(active):
                return root
        raise ArithmeticError("Newton's method did not converge on equation (7)")

    def prediction(self, n: Array, lam: Array, lam_star: Array) -> Prediction:
        """Equations (8) and (9) at a positive root of (7)."""
        above, small, slope = self.count(lam_star)
        slack = n * (lam / lam_star) + slope  # n − df₂, as a sum of positive terms.
        df2 = self.moment(lam_star, 2, 0)
        with np.errstate(over="ignore"):
            bias = self.moment(lam_star, 0, 2, signal=True) * (n / slack)
            return Prediction(
                n, lam, lam_star, above + small, df2, slack, df2 / slack, bias, lambda: self
            )


def in_blocks(function: Callable[[Array], Array], x: Array, width: int) -> Array:
    """Apply `function` to columns of x short enough that its (x, σ) tables stay in cache."""
    size = max(1, 2**15 // max(width, 1))
    blocks = [function(x[start : start + size, None]) for start in range(0, max(len(x), 1), size)]
    return np.concatenate(blocks, axis=-1)


def lower_bound(spectrum: Spectrum, n: Array, lam: Array) -> Array:
    """A lower bound on λ⋆ wherever λ⋆ is positive."""
    ridgeless = spectrum.at(np.minimum(np.ceil(2 * n), spectrum.rank))
    if spectrum.rank < np.inf:
        ridgeless *= np.clip(spectrum.rank / n - 1, 0, 1)
    return np.maximum(lam, ridgeless)


def predict(problem: Problem, n: Array, lam: Array) -> Prediction:
    """The theory at each point (n[k], lam[k])."""
    spectrum, d = problem.spectrum, problem.spectrum.rank
    low = np.where(
        (lam == 0) & (n >= d), spectrum.at(min(d, n.max())), lower_bound(spectrum, n, lam)
    )
    return predict_from(cache(partial(Traces.of, problem.signal, float(low.min()))), d, n, lam, low)


def predict_from(
    traces: Callable[[], Traces], d: Array | float, n: Array, lam: Array, low: Array
) -> Prediction:
    """The same from the sums, given a lower bound on each λ⋆."""
    require(lam <= HUGE / n, "nλ", n, lam)
    least_squares = (lam == 0) & (n >= d)
    # For least squares λ⋆ = 0, and V is infinite at d = n.
    with np.errstate(divide="ignore", invalid="ignore"):
        df, variance = d + 0 * n, d / (n - d)
    result = Prediction(n, lam, 0 * n, df, df.copy(), n - d, variance, 0 * n, traces)
    if len(points := np.flatnonzero(~least_squares)):
        n, lam = n[points], lam[points]
        own = traces()[points]
        lam_star = own.root(n, lam, low[points])
        require(lam_star > 0, "λ⋆", n, lam)
        solved = own.prediction(n, lam, lam_star)
        require(representable(solved.variance), "the variance", n, lam)
        require(representable(solved.bias) | ~own.energy.weights.any(axis=-1), "the bias", n, lam)
        for name, values in solved.arrays.items():
            result.arrays[name][points] = values
    return result


def representable(values: Array) -> np.ndarray:
    return (values > TINY) & (values < HUGE)


def require(fits: np.ndarray, what: str, n: Array, lam: Array) -> None:
    """Refuse the first point at which `what` does not fit in float64."""
    if (k := first(~fits)) is not None:
        where = f"n = {show(n[k])}, λ = {show(lam[k])}"
        raise InputError(f"{what} at {where} is outside the range of float64: change n or λ")
