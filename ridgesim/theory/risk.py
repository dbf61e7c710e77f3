"""The effective regularisation λ⋆, and the predicted variance and bias: equations (7) to (10).

    λ = λ⋆·(1 − df₁/n)        V = τ²·df₂/(n − df₂)        B = Σ b²q²/(1 − df₂/n)

Here p = σ/(σ + λ⋆), q = 1 − p, df₁ = Σp and df₂ = Σp². This is plain ridge at λ ≥ 0. All else goes
through `general.py`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model.problem import Problem
from ridgesim.model.sampling import Sampling
from ridgesim.model.series import Series
from ridgesim.model.spectrum import Spectrum
from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import HUGE, TINY, Array, Indices, first
from ridgesim.numerics.measure import SPAN, Measure
from ridgesim.numerics.search import Bracket, bisect_whole, newton_in_bracket
from ridgesim.theory.equation import Degrees, Equation

ABOVE_RESOLUTION = 30
"""Eigenvalues that are so many times smaller than λ⋆ can be lost without harm."""
SMALLEST = 1e10 * TINY
"""Below this λ⋆, the eigenvalues that float64 cannot hold would begin to matter."""
PAPERS_SAMPLING = Sampling()
TABLE_STEP = 0.25
"""Newton's method starts from a table of df₁ that is at least this fine in log x."""
LONGEST_TABLE = 2000
"""For many points the table is finer, up to this length, which saves a step at each."""
CACHED_TERMS = 2**15
"""A table of so many terms stays in the processor's cache."""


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
        """Return the fields that have an entry for each point."""
        fields = vars(self).items()
        return {name: values for name, values in fields if isinstance(values, np.ndarray)}

    def __getitem__(self, points: Indices | slice) -> Self:
        chosen: dict[str, Any] = {name: values[points] for name, values in self.arrays.items()}
        return replace(self, traces=lambda: self.traces()[points], **chosen)

    def on(self, traces: "Traces") -> "Prediction":
        """Return the same theory at the same points, on a spectrum that is near this one."""
        with np.errstate(all="ignore"):
            lam_star = traces.nearby_root(self.n, self.lam, self.lam_star)
            return traces.prediction(self.n, self.lam, lam_star)

    @property
    def nearest_ridge(self) -> tuple[Array, Array]:
        """Return the n and λ ≥ 0 at which plain ridge fluctuates about as much."""
        return self.n, np.maximum(self.lam, 0)

    @property
    def unfitted_share(self) -> Array:
        """Return 1 − df₁/n. By (7) it is λ/λ⋆, which does not cancel."""
        penalised = self.lam_star != 0
        ratio = self.lam / np.where(penalised, self.lam_star, 1)
        return np.where(penalised, ratio, self.slack / self.n)

    @property
    def excess_risk(self) -> Terms:
        """Return R = B + V, under the test covariance if there is one."""
        return Terms(signal=self.bias, noise=self.variance)

    @property
    def test_error(self) -> Terms:
        """Return R + τ², the mean squared error on a new row that is like the training rows."""
        return Terms(signal=self.bias, noise=self.outputs + self.variance)

    @property
    def training_error(self) -> Terms:
        return training_error(self.test_error, self.unfitted_share)

    @property
    def gcv(self) -> Terms:
        """Return the training error over (1 − Tr H/n)², which for ridge is the test error."""
        return self.test_error

    @property
    def loo(self) -> Terms:
        """Return the leave-one-out error, which for ridge is the test error."""
        return self.test_error

    @property
    def squared_norm(self) -> Terms:
        return squared_norm(self.test_error, self.traces(), self.n, self.lam_star)


def training_error(test_error: Terms, unfitted: Array) -> Terms:
    """Return ridge's (1 − df₁/n)²·(R + τ²). An interpolant's is 0, even where R is infinite."""
    return test_error.apply(lambda term: np.where(unfitted != 0, term, 0) * unfitted * unfitted)


def squared_norm(test_error: Terms, traces: "Traces", n: Array, lam_star: Array) -> Terms:
    """Return ridge's ‖β̂‖² = Σ β²p² + (R + τ²)·Σ σ/(σ + λ⋆)²/n, which leaves out any intercept."""
    learned = traces.over_squared_shift(lam_star, signal=True)
    gain = traces.over_squared_shift(lam_star) / n
    with np.errstate(over="ignore"):
        spilled = test_error.apply(lambda term: term * gain)
        assert spilled.signal is not None
        return replace(spilled, signal=learned + spilled.signal)


class ShiftedSums(NamedTuple):
    """Under a test covariance A, the eigenvalues weighed by Aᵢᵢσᵢ, by Aᵢᵢβᵢ² and by Aᵢᵢ.

    Only random features need the last.
    """

    trace: Measure
    energy: Measure
    diagonal: Measure | None = None


class Traces:
    """Sums over a spectrum and a signal, as functions of x, a candidate for λ⋆.

    With p = σ/(σ + x) and q = x/(σ + x), df₁ = Σp and df₂ = Σp². Each method takes an x for each
    point, and returns a sum for each.
    """

    def __init__(self, trace: Measure, energy: Measure, *, test: ShiftedSums | None = None) -> None:
        """`trace` weighs each eigenvalue by itself, and `energy` by its b²."""
        self.trace = trace
        self.energy = energy
        self.test = test
        self.counts = trace.weights / trace.values

    @classmethod
    def of(cls, signal: Series, scale: float, span: float = SPAN) -> "Traces":
        """Return the sums for `signal` and its spectrum, accurate for x ≥ scale."""
        eigenvalues = Series(signal.spectrum)
        return cls(eigenvalues.measure(scale, span=span), signal.measure(scale, span=span))

    def __getitem__(self, points: Indices | slice) -> "Traces":
        """Return the sums for some of the points. Here all share one spectrum."""
        return self

    def count(self, x: Array) -> Degrees:
        """Split df₁ into the number of eigenvalues above x and a small rest, for any x > −σ_d."""

        def sums(x: Array, sigma: Array, counts: Array) -> Array:
            # An eigenvalue above x adds 1 − q, and any other adds p.
            smaller = np.minimum(sigma, x)
            smaller /= sigma + x
            rest = np.vecdot(np.copysign(smaller, x - sigma), counts)
            smaller -= smaller * smaller
            return np.array([rest, np.vecdot(smaller, counts)])

        rest, slope = self._summed(sums, x, signal=False)
        above = self._above(x)
        rounded = above.round()
        is_whole = np.abs(above - rounded) < 1e-12 * above
        # Below 0 every q is negative, and `copysign` has dropped that sign.
        return Degrees(np.where(is_whole, rounded, above), rest * np.sign(x), slope)

    def moment(self, x: Array, p_power: int, q_power: int, signal: bool = False) -> Array:
        """Return Σ p^p_power·q^q_power, with each term weighed by b² if `signal`."""
        assert signal or p_power, "the measure keeps the sum of small eigenvalues, not their number"

        def sums(x: Array, sigma: Array, weights: Array) -> Array:
            total = sigma + x
            factors = []
            for numerator, power in ((sigma, p_power), (x, q_power)):
                if power:
                    factors += [numerator / total] * power
            # The weights come first, or p² could underflow.
            return np.vecdot(math.prod(factors[1:], start=weights), factors[0])

        return self._summed(sums, x, signal)

    def over_squared_shift(self, x: Array, signal: bool = False) -> Array:
        """Return Σ σ/(σ + x)², with each term weighed by b² if `signal`. x may be 0."""

        def sums(x: Array, sigma: Array, weights: Array) -> Array:
            return np.vecdot(sigma / (sigma + x) / (sigma + x), weights)

        with np.errstate(over="ignore"):
            return self._summed(sums, x, signal)

    def _terms(self, signal: bool) -> tuple[Array, Array]:
        """Return the eigenvalues, each with its b² if `signal`, and else with its count."""
        return self.energy.points if signal else (self.trace.values, self.counts)

    def _summed(
        self, sums: Callable[[Array, Array, Array], Array], x: Array, signal: bool
    ) -> Array:
        """Call `sums(x, sigma, weights)` with x as a column, against a row of eigenvalues."""
        sigma, weights = self._terms(signal)
        return in_blocks(lambda x: sums(x, sigma, weights), x, len(sigma))

    def _above(self, x: Array) -> Array:
        """Count the eigenvalues above each x."""
        return self._counts_so_far[(-self.trace.values).searchsorted(-x)]

    @cached_property
    def _counts_so_far(self) -> Array:
        return np.concatenate([[0], self.counts.cumsum()])

    def root(self, n: Array, lam: Array, low: Array, sampling: Sampling = PAPERS_SAMPLING) -> Array:
        """Return λ⋆ at each λ ≥ 0, given a lower bound. It is NaN if it is below SMALLEST."""
        equation = Equation(n, sampling)

        def step(x: Array, points: Indices) -> Array:
            return equation[points].newton_step(lam[points], x, self[points].count(x))

        # As df₁ ≤ Tr Σ/x, at this x neither the rows nor the features are over a quarter used.
        high = 2 * (
            lam * (equation.n / equation.rows) + 2 * self.trace.weights.sum(-1) / equation.fewer
        )
        low = np.maximum(low / 2, SMALLEST)
        return newton_in_bracket(step, self._bracket(equation, lam, low, high))

    def _bracket(self, equation: Equation, lam: Array, low: Array, high: Array) -> Bracket:
        """Narrow the bounds on λ⋆ with one table of df₁, which serves every point."""
        log_low = np.log(low.min())
        log_high = np.log(max(high.max(), 2 * SMALLEST))
        size = max((log_high - log_low) / TABLE_STEP, min(len(lam) / 8, LONGEST_TABLE))
        x = np.exp(np.linspace(log_low, log_high, int(size) + 2))
        table = self.count(x)
        floor = lam / 4  # The root has λ/x ≤ 1, and a far larger ratio could overflow.

        def degrees_at(k: Indices) -> Degrees:
            return Degrees(table.whole[k], table.rest[k], table.slope[k])

        def excess(k: Indices) -> Array:
            """Return a number that is positive where x[k] is below the root."""
            degrees = degrees_at(k)
            required, _ = equation.required_spare(lam / np.maximum(x[k], floor), degrees)
            return required - degrees.short_of(equation.fewer)

        right = bisect_whole(lambda k: excess(k) > 0, len(x) - 1, len(lam))
        left = right - 1
        before = excess(left)
        share = np.where(before > 0, before, np.nan) / (before - excess(right))

        # Newton's steps from both ends bend that straight line into Hermite's cubic.
        width = np.log(x[1] / x[0])
        with np.errstate(all="ignore"):
            from_left = equation.newton_step(lam, x[left], degrees_at(left)) / width
            from_right = 1 + equation.newton_step(lam, x[right], degrees_at(right)) / width
            bend = (1 - share) ** 2 * (from_left - share) + share**2 * (from_right - share)
        start = x[left] * np.exp(width * np.clip(share + np.nan_to_num(bend), 0, 1))
        # The wider bracket holds a root that rounding has put just outside the narrow one.
        return Bracket(x[left] / 2, start, x[right] * 2)

    def nearby_root(
        self, n: Array, lam: Array, near: Array, sampling: Sampling = PAPERS_SAMPLING
    ) -> Array:
        """Return λ⋆ from that of a spectrum that is near this one.

        One Newton step is enough: what it leaves is of the order of its square.
        """
        step = Equation(n, sampling).newton_step(lam, near, self.count(near))
        return near * np.exp(step)

    def prediction(self, n: Array, lam: Array, lam_star: Array) -> Prediction:
        """Evaluate equations (8) and (9) at a positive root of (7)."""
        above, rest, slope = self.count(lam_star)
        slack = n * (lam / lam_star) + slope  # n − df₂, as a sum of positive terms.
        df2 = self.moment(lam_star, 2, 0)
        with np.errstate(over="ignore"):
            variance = df2 / slack
            bias = self.moment(lam_star, 0, 2, signal=True) * (n / slack)
        return Prediction(n, lam, lam_star, above + rest, df2, slack, variance, bias, lambda: self)


def in_blocks(function: Callable[[Array], Array], x: Array, width: int) -> Array:
    """Apply `function` to columns of x short enough that its (x, σ) tables stay in cache."""
    size = max(1, CACHED_TERMS // max(width, 1))
    if len(x) <= size:
        return function(x[:, None])
    blocks = [function(x[start : start + size, None]) for start in range(0, len(x), size)]
    return np.concatenate(blocks, axis=-1)


def lower_bound(spectrum: Spectrum, n: Array, lam: Array) -> Array:
    """Return a lower bound on λ⋆ wherever λ⋆ is positive."""
    ridgeless = spectrum.at(np.minimum(np.ceil(2 * n), spectrum.rank))
    if spectrum.rank < np.inf:
        ridgeless *= np.clip(spectrum.rank / n - 1, 0, 1)
    return np.maximum(lam, ridgeless)


def least_scale(spectrum: Spectrum, n: Array, lam: Array) -> Array:
    """Return how far down each point's sums must be accurate: to λ⋆, or if that is 0 to σ_d."""
    least_squares = (lam == 0) & (n >= spectrum.rank)
    last = spectrum.at(min(spectrum.rank, n.max()))
    return np.where(least_squares, last, lower_bound(spectrum, n, lam))


def predict(problem: Problem, n: Array, lam: Array) -> Prediction:
    """Return the theory of plain ridge on the problem's spectrum, at each (n[k], lam[k])."""
    return predict_signal(problem.signal, n, lam)


def predict_signal(signal: Series, n: Array, lam: Array) -> Prediction:
    """Return the theory of plain ridge for a signal and its spectrum, at each point."""
    low = least_scale(signal.spectrum, n, lam)
    traces = cache(partial(Traces.of, signal, float(low.min())))
    return predict_from(traces, signal.spectrum.rank, n, lam, low)


def predict_from(
    traces: Callable[[], Traces], d: Array | float, n: Array, lam: Array, low: Array
) -> Prediction:
    """Return the theory of plain ridge from the sums, given the rank d and each λ⋆ ≥ `low`."""
    require(lam <= HUGE / n, "nλ", n, lam)
    result = _least_squares(traces, d, n, lam)
    points = np.flatnonzero((lam != 0) | (n < d))
    if not len(points):
        return result

    n = n[points]
    lam = lam[points]
    sums = traces()[points]
    lam_star = sums.root(n, lam, low[points])
    require(lam_star > 0, "λ⋆", n, lam)
    solved = sums.prediction(n, lam, lam_star)
    is_silent = ~sums.energy.weights.any(axis=-1)
    require(representable(solved.variance), "the variance", n, lam)
    require(representable(solved.bias) | is_silent, "the bias", n, lam)
    for name, values in solved.arrays.items():
        result.arrays[name][points] = values
    return result


def _least_squares(
    traces: Callable[[], Traces], d: Array | float, n: Array, lam: Array
) -> Prediction:
    """Return the theory for λ⋆ = 0, where V is infinite at d = n."""
    df = np.full_like(n, d)
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = df / (n - df)
    lam_star = np.zeros_like(n)
    bias = np.zeros_like(n)
    return Prediction(n, lam, lam_star, df, df.copy(), n - df, variance, bias, traces)


def representable(values: Array) -> np.ndarray:
    """Mark the positive values that float64 holds to full precision."""
    return (values > TINY) & (values < HUGE)


class RangeError(InputError):
    """The theory's `what`, such as "the bias", does not fit in float64 at this n and λ."""

    def __init__(self, what: str, n: float, lam: float) -> None:
        super().__init__(
            f"{what} at n = {show(n)}, λ = {show(lam)} is outside the range of float64: "
            "change n or λ, or rescale Σ or the features",
            "lambda" if lam else "n",
        )
        self.what = what
        self.n = n
        self.lam = lam

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.what, self.n, self.lam)


def require(is_in_range: np.ndarray, what: str, n: Array, lam: Array) -> None:
    """Refuse the first point at which `what` does not fit in float64."""
    k = first(~is_in_range)
    if k is not None:
        raise RangeError(what, n[k], lam[k])
