"""The next order of the theory: the offset of the means of V, B and R, and their spreads.

With F = log det(XᵀX/n + λ(I + tΣ + sββᵀ)), V = (τ²/n)·∂λ∂t F and B = −∂t∂s F at t = s = 0. F obeys
a central limit law in P = (I + x(Σ⁻¹ + tI + sθθᵀ))⁻¹, where x solves n(1 − λ/x) = Tr P:

    E F − its limit = ½·log(1 − ⟨P,P⟩) − ½·[P,P]
    Cov(F₁, F₂) = −2·log(1 − ⟨P₁,P₂⟩) + [P₁,P₂]

Here ⟨A,B⟩ = Tr(AB)/n, and the design enters only through [A,B]. It is (κ − 3)·Σ AⱼⱼBⱼⱼ/n for
independent coordinates with fourth moment κ, and −2·Tr A·Tr B/(nd) on the sphere. Differentiating
the two lines gives everything. This is derived and checked, and is not a theorem of the paper.
"""

import math
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.model.series import Series
from ridgesim.numerics.floats import Array
from ridgesim.theory.moments import Moments, lowered
from ridgesim.theory.risk import Prediction

# Each derivative of P is diag(f) + (g∘w)wᵀ + w(g∘w)ᵀ. It is held as the coefficients of
# f in (p³, p²q, pq²) and of g in (p, q). A subscript u is a derivative by log x.
F, G = slice(0, 3), slice(3, 5)
P, P_U, P_UU = np.array([[1, 2, 1, 0, 0], [0, -1, -1, 0, 0], [0, -1, 1, 0, 0]])[:, :, None]
PARTIAL = {
    "λ": np.zeros((5, 1)),
    "t": np.array([[-1], [-1], [0], [0], [0]]),  # f = −p²
    "s": np.array([[0], [0], [0], [-0.5], [-0.5]]),  # g = −½
    "λt": np.zeros((5, 1)),
    "ts": np.array([[0], [0], [0], [1], [0]]),  # g = p
}
"""P's derivatives at fixed x, with λ, t and s in units of λ⋆."""
PARTIAL_U = {
    "λ": np.zeros((5, 1)),
    "t": np.array([[-1], [1], [0], [0], [0]]),  # f = p²(q − p)
    "s": np.array([[0], [0], [0], [-0.5], [0.5]]),  # g = q − ½
}
VARIANCE, BIAS = "λt", "ts"
LEAST_DF2 = 1e-100
"""Below this, at an absurdly large λ, the sixth powers of p underflow."""


class Fluctuation(NamedTuple):
    """Relative to the theory: the mean's `offset`, and the standard deviation of one trial.

    `allowance` is the size of the next order, which is about the square of the offset's parts.
    """

    offset: Array
    spread: Array
    allowance: Array


def applies(problem: Problem) -> bool:
    """Whether the design's [A,B] is known."""
    design = problem.design
    independent = design.kurtosis is not None and not design.mixes(problem.spectrum)
    return independent and (design.fixed_norm or not design.scales_rows)


class Expansion:
    """The fluctuations at each point of `theory`. Unless it `applies`, those of a Gaussian."""

    def __init__(self, problem: Problem, theory: Prediction, moments: Moments) -> None:
        design, known = problem.design, applies(problem)
        kurtosis = design.kurtosis if known and design.kurtosis else 3.0
        sphere = problem.spectrum.dimension if known and design.fixed_norm else math.inf
        self.theory, self.sampled_noise, self._moments = theory, problem.sampled_noise, moments
        self._law = partial(_LimitLaw, theory, kurtosis=kurtosis, sphere=sphere)
        with np.errstate(all="ignore"):
            law = self._law(moments)
            # What each second derivative of F is at leading order, for a w of unit norm.
            units = {VARIANCE: theory.n * theory.variance, BIAS: -theory.n / theory.slack}
            units[VARIANCE][(theory.df2 < LEAST_DF2) | (theory.slack == 0)] = np.nan
            self.variance, self.bias = (law.fluctuation(ab, units[ab]) for ab in (VARIANCE, BIAS))
            self.covariance = law.covariance(VARIANCE, BIAS) / units[VARIANCE] / units[BIAS]

    def shares(self, tau: Array | float) -> tuple[Array, Array]:
        """The variance's and the bias's shares of the risk."""
        with np.errstate(all="ignore"):
            variance = tau**2 * self.theory.variance
            return variance / (variance + self.theory.bias), self.theory.bias / (
                variance + self.theory.bias
            )

    def at(self, tau: Array | float) -> dict[str, Fluctuation]:
        """For the variance, the bias and the risk. NaN where the theory is 0 or infinite."""
        of_variance, of_bias = self.shares(tau)
        variance = Fluctuation(*np.where(of_variance > 0, self.variance, 0))
        bias = Fluctuation(*np.where(of_bias > 0, self.bias, 0))
        offset, _, allowance = of_variance * np.array(variance) + of_bias * np.array(bias)
        parts = of_variance * variance.spread, of_bias * bias.spread
        together = of_variance * of_bias * np.where(of_variance * of_bias > 0, self.covariance, 0)
        spread = _root(np.hypot(*parts) ** 2 + 2 * together)
        variance = self.variance
        if self.sampled_noise and np.any(tau):
            variance = variance._replace(spread=self._realised_spread(0 * self.theory.bias, 1))
            spread = self._realised_spread(self.theory.bias, tau)
        return {
            "variance": Fluctuation(*np.where(tau > 0, variance, np.nan)),
            "bias": Fluctuation(*np.where(self.theory.bias > 0, self.bias, np.nan)),
            "risk": Fluctuation(offset, spread, allowance),
        }

    def _realised_spread(self, bias: Array, tau: Array | float) -> Array:
        """That of the risk with sampled noise, which is a bias with one more coordinate."""
        theory = self.theory
        with np.errstate(all="ignore"):
            energy = bias * (theory.slack / theory.n) + tau**2  # Σw².
            law = self._law(self._moments.with_noise(tau**2 / energy))
            spread = _root(law.covariance(BIAS, BIAS)) * energy / (bias + tau**2 * theory.variance)
        return np.where(np.isnan(self.variance.spread), np.nan, spread)


def spreads(problem: Problem, theory: Prediction, signal: Series | None = None) -> Array:
    """Those of V, of B, and of a risk that is half of each. `signal` gives the w⁴."""
    found = Expansion(
        problem, theory, Moments.of(theory, None if problem.design.gaussian else signal)
    )
    variance, bias = found.variance.spread, found.bias.spread
    return np.array([variance, bias, _root(variance**2 + bias**2 + 2 * found.covariance) / 2])


def _root(variance: Array) -> Array:
    """For signs a variance can be zero, and rounding can then leave it negative."""
    return np.sqrt(np.maximum(variance, 0))


class _LimitLaw:
    """The derivatives of the two lines above. One is named by its letters, such as "ts"."""

    def __init__(
        self, theory: Prediction, moments: Moments, kurtosis: float, sphere: float
    ) -> None:
        self.theory, self.kurtosis, self.sphere = theory, kurtosis, sphere
        self.gain, self.noise = theory.n / theory.slack, moments.noise
        first = lowered(moments.squares, 1)
        self.traces = np.vstack([lowered(moments.plain, 3)[F], 2 * first])
        # Tr(AB) and Σ AⱼⱼBⱼⱼ are bilinear forms in the coefficients. They differ only in g·g′.
        cross = 2 * _hankel(moments.squares, 3, 2)
        self.shared = np.zeros((5, 5, len(theory.n)))
        self.shared[F, F] = _hankel(moments.plain, 3, 3)
        self.shared[F, G], self.shared[G, F] = cross, cross.swapaxes(0, 1)
        norm, second = lowered(first, 0), _hankel(lowered(moments.squares, 2), 2, 2)
        self.in_trace = 2 * first[:, None] * first + 2 * norm * second
        self.in_diagonal = 4 * _hankel(moments.fourths, 2, 2)
        self.derivatives = self._total_derivatives()
        self.forms = cache(self._forms)

    def trace(self, a: Array) -> Array:
        return (self.traces * a).sum(axis=0)

    def _total_derivatives(self) -> dict[str, Array]:
        """x moves with λ, t and s. Its derivatives u come from its own equation."""
        n, slack = self.theory.n, self.theory.slack
        direct = {"λ": n, "t": 0 * n, "s": 0 * n}
        u = {a: (direct[a] + self.trace(PARTIAL[a])) / slack for a in direct}
        found = {"": P + 0 * n} | {a: u[a] * P_U + PARTIAL[a] for a in direct}
        for a, b in map(tuple, (VARIANCE, BIAS)):
            fixed = u[a] * u[b] * P_UU + u[b] * PARTIAL_U[a] + u[a] * PARTIAL_U[b] + PARTIAL[a + b]
            curvature = n * self.theory.unfitted_share * u[a] * u[b] - direct[a] * u[b]
            found[a + b] = fixed + (self.trace(fixed) + curvature) / slack * P_U
        return found

    def _forms(self, left: str, right: str) -> Array:
        """Over n: what Tr(AB) and Σ AⱼⱼBⱼⱼ share, and what each has besides."""
        a, b = self.derivatives[left], self.derivatives[right]
        forms = ((self.shared, a, b), (self.in_trace, a[G], b[G]), (self.in_diagonal, a[G], b[G]))
        return np.array([np.einsum("ijk,ik,jk->k", *form) for form in forms]) / self.theory.n

    def inner(self, left: str, right: str) -> Array:
        """⟨P_left, P_right⟩."""
        shared, in_trace, _ = self.forms(*sorted((left, right)))
        return shared + in_trace

    def on_sphere(self, left: str, right: str) -> Array:
        """The noise is no part of the vector whose norm is fixed."""
        pair = (self.derivatives[left], self.derivatives[right])
        a, b = (self.trace(each) - 2 * self.noise * each[G][-1] for each in pair)
        return -2 * (a / self.theory.n) * (b / self.sphere)

    def bracket(self, left: str, right: str) -> Array:
        """[P_left, P_right]."""
        shared, _, in_diagonal = self.forms(*sorted((left, right)))
        return (self.kurtosis - 3) * (shared + in_diagonal) + self.on_sphere(left, right)

    def fluctuation(self, ab: str, unit: Array) -> Fluctuation:
        a, b = ab[0], ab[1]
        gaussian = -self.gain * (self.inner(a, b) + self.inner("", ab))
        gaussian -= 2 * self.gain**2 * self.inner("", a) * self.inner("", b)
        of_design = -self.bracket(a, b) - self.bracket("", ab)
        allowance = ((np.abs(gaussian) + np.abs(of_design)) / unit) ** 2
        offset, spread = (
            (gaussian + of_design) / unit,
            _root(self.covariance(ab, ab)) / np.abs(unit),
        )
        # The sphere's bracket is that of a large d. Its true fourth moments are d/(d + 2) as large.
        return Fluctuation(offset, spread, allowance + np.abs(offset) * 2 / (self.sphere + 2))

    def covariance(self, ab: str, cd: str) -> Array:
        """By Faà di Bruno's formula: a term for each way to split the four letters into parts."""
        # The term of one part joins the bracket here. For signs they all but cancel.
        shared, in_trace, in_diagonal = self.forms(*sorted((ab, cd)))
        total = (2 * self.theory.variance + (self.kurtosis - 1)) * shared + self.on_sphere(ab, cd)
        total += 2 * self.gain * in_trace + (self.kurtosis - 3) * in_diagonal
        for parts in _partitions([*((a, "") for a in ab), *(("", c) for c in cd)]):
            if len(parts) > 1:
                product = math.prod(self.gain * self.inner(*part) for part in parts)
                total += 2 * math.factorial(len(parts) - 1) * product
        return total


def _partitions(letters: list[tuple[str, str]]) -> Iterator[list[tuple[str, str]]]:
    """Each way to split `letters`, which belong to a left or a right factor, into such pairs."""
    if not letters:
        yield []
        return
    left, right = letters[0]
    for parts in _partitions(letters[1:]):
        yield [(left, right), *parts]
        for k, (more_left, more_right) in enumerate(parts):
            yield [*parts[:k], (left + more_left, right + more_right), *parts[k + 1 :]]


def _hankel(sums: Array, rows: int, columns: int) -> Array:
    """The sums of the products of two bases, in each of which the power of q counts up from 0."""
    return sums[np.add.outer(np.arange(rows), np.arange(columns))]
