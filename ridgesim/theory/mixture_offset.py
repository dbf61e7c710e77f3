"""The finite-n offset of any mixture of ridges, under the training covariance or a diagonal shift.

The mean of each pair's Q gains a term of order 1/n. It comes from the same log-determinant as plain
ridge's offset, with a 2×2 block for the two penalties. With ℓ, q and a as in `quadratic.py`,
⟨f⟩ = Σf/n, and κ for the design's fourth moment,

    G₁ = 1/(1 − ⟨ℓ²⟩)        G₂ = 1/(1 − ⟨ℓ′²⟩)        G = 1/(1 − ⟨ℓℓ′⟩)
    ω = b²·qq′               h = G·⟨ω⟩                 μ = G·⟨a·ℓℓ′⟩

    U  = ℓ′·(μq − aℓ)                W  = h·ℓq′ − ω
    E₁ = (aℓ − μq)·(ω + h·ℓℓ′)       E₂ = −W·(a + μ)·ℓ′
    D₁ = E₁ − G₁·⟨E₁⟩·ℓq             D₂ = E₂ − G₂·⟨E₂⟩·ℓ′q′

    gain = G₁⟨ℓD₁⟩ + G₂⟨ℓ′D₂⟩ + G⟨UW⟩ + G·(G₁⟨ℓU⟩⟨ℓW⟩ + G₂⟨ℓ′U⟩⟨ℓ′W⟩) + (κ − 3)·⟨ℓD₁ + ℓ′D₂ + UW⟩

For rows on a sphere the last term is −(2n/d)·(⟨ℓ⟩⟨D₁⟩ + ⟨ℓ′⟩⟨D₂⟩ + ⟨U⟩⟨W⟩). The noise is one more
coordinate, with σ = 0, a = 0 and b = τ, which the sphere's term leaves out.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array
from ridgesim.numerics.measure import Measure
from ridgesim.numerics.polynomial import Monomial, Polynomial
from ridgesim.numerics.threads import blas_threads
from ridgesim.theory.equation import Numbers
from ridgesim.theory.finite_n import applies, sphere_allowance, without_noise
from ridgesim.theory.general import GeneralPrediction
from ridgesim.theory.model import TheoryModel
from ridgesim.theory.pairs import Mixed, Pairs, Ridges, Shares
from ridgesim.theory.risk import PAPERS_SAMPLING, Prediction, Traces

POINTS_AT_A_TIME = 256
"""The tables of so many points of ridge stay small."""


class Offset(NamedTuple):
    """The mean of a quantity over its prediction, less 1, at each point.

    `allowance` is the size of the next order, which is about the square of the offset's parts.
    """

    offset: Array
    allowance: Array


class Offsets(NamedTuple):
    variance: Offset
    bias: Offset


class MixtureOffsets:
    """The offsets of the variance, the bias and the risk, under the problem's own design.

    They are NaN but at the `wanted` points. They are also NaN off fresh rows of a design whose
    fourth moments are known, and at a negative λ, where there is no mean.
    """

    def __init__(self, problem: Problem, theory: Prediction, wanted: np.ndarray) -> None:
        """Work out those of V and of B, neither of which needs τ."""
        self.theory = theory
        self._parts = np.full((2, 2, len(theory.n)), np.nan)  # (V or B, as in `Offset`, points)

        design = problem.design
        sampling = problem.sampling
        if problem.whole_dimension:  # What omitted columns add to y is covered, and labels are not.
            sampling = replace(sampling, unexplained=0.0)
        is_covered = applies(problem) and sampling == PAPERS_SAMPLING
        points = np.flatnonzero(wanted & (theory.lam >= 0) & is_covered)
        if len(points):
            assert design.kurtosis is not None
            dimension = problem.whole_dimension or problem.spectrum.dimension
            sphere = dimension if design.fixed_norm else math.inf
            self._parts[..., points] = offsets(problem, theory[points], design.kurtosis, sphere)
            self._parts[:, 1] += sphere_allowance(self._parts[:, 0], sphere)

    def at(self, name: str, tau: Array) -> Offset:
        """Return a quantity's offset, in which the variance and the bias count by their shares."""
        with np.errstate(all="ignore"):
            variance = np.where((tau > 0) & (name != "bias"), tau**2 * self.theory.variance, 0)
            bias = np.where(name != "variance", self.theory.bias, 0)
            shares = (np.array([variance, bias]) / (variance + bias))[:, None]
            return Offset(*np.where(shares == 0, 0, shares * self._parts).sum(axis=0))


@blas_threads(1)  # As in `mixtures`, the matrices are small.
def offsets(
    problem: Problem, theory: Prediction, kurtosis: float, sphere: float = math.inf
) -> Offsets:
    """Return the offsets for independent coordinates, or for rows on a sphere of this dimension.

    They are NaN where there is no formula: with random features, a pool, an intercept or a whole
    test matrix, for a filter that jumps, and where the prediction is 0 or infinite. At a jump the
    formula does give a number, but that is far off where Σ's eigenvalues lie well apart.
    """
    model = TheoryModel.of(problem)
    found = np.full((2, 2, len(theory.n)), np.nan)  # (V or B, the gain or its size, points)
    is_covered = not (
        model.has_features
        or model.has_pool
        or model.sampling.intercepts
        or model.sampling.is_ensemble
        or model.test.needs_every_column
    )
    with np.errstate(all="ignore"):
        terms = np.zeros_like(theory.n)
        if is_covered:
            for points, means in _groups(model, theory):
                found[..., points] = _gains(means, kurtosis, sphere)
                terms[points] = _size_of_terms(means)
        predicted = np.array([theory.variance / theory.outputs, theory.bias])
        found /= np.where((predicted > 0) & (predicted < np.inf), predicted, np.nan)[:, None]
        found[:, 0] = without_noise(found[:, 0], terms, theory.n)
    return Offsets(*(Offset(offset, size**2) for offset, size in found))


def _groups(model: TheoryModel, theory: Prediction) -> Iterator[tuple[np.ndarray, "_Means"]]:
    """Group the points: ridge's a block at a time, and each mixture by itself."""
    ridge = np.flatnonzero(~np.isnan(theory.lam_star))
    for start in range(0, len(ridge), POINTS_AT_A_TIME):
        points = ridge[start : start + POINTS_AT_A_TIME]
        part = theory[points]
        yield points, _Means(model, part.traces(), part.n, part.lam_star, Ridges())

    for k, point in enumerate(theory.mixed if isinstance(theory, GeneralPrediction) else []):
        if point and point.solved and not point.estimator.checked_jumps(point.lam):
            traces = point.shared.traces(point.refinements[1])
            solved = point.solved[0].on(traces)
            pairs = Mixed(solved.mixture.weights)
            yield np.array([k]), _Means(model, traces, theory.n[[k]], solved.nu, pairs)


class _Means:
    """⟨f⟩ for each pair, where f is a polynomial in ℓ, q, ℓ′, q′, a and b²."""

    def __init__(
        self, model: TheoryModel, traces: Traces, n: Array, nu: Numbers, pairs: Pairs
    ) -> None:
        self.unexplained = model.sampling.unexplained
        self.traces = traces
        self.n = n
        self.nu = nu
        self.pairs = pairs
        self._known: dict[Monomial, Numbers] = {}
        self._factors: dict[tuple[bool, bool], _Factors] = {}

    def of(self, f: Polynomial, signal: float, noise: float) -> Numbers:
        """Multiply each b² by `signal`, and add a coordinate with σ = 0, a = 0 and b² = `noise`."""
        total = np.zeros(1)
        for monomial, coefficient in f.terms.items():
            if "b²" not in monomial:
                total = total + coefficient * self._sum(monomial)
                continue
            if signal:
                total = total + coefficient * signal * self._sum(monomial)
            if not {"a", "ℓ", "ℓ′"} & set(monomial):
                total = total + coefficient * noise
        return total / self.n

    def _sum(self, monomial: Monomial) -> Numbers:
        """Sum one monomial over the spectrum, for each pair."""
        if monomial in self._known:
            return self._known[monomial]

        is_shifted = "a" in monomial and self.traces.test is not None
        sums = self.traces.test if is_shifted and self.traces.test else self.traces
        measure = sums.energy if "b²" in monomial else sums.trace
        # Without b², the weights are σ or aσ². Each such σ turns one ℓ = σg into g.
        spare_sigmas = 0 if "b²" in monomial else 1 + is_shifted

        which = (is_shifted, "b²" in monomial)
        if which not in self._factors:
            self._factors[which] = _Factors(measure, self.nu)

        factors = []
        for learned, missed in (("ℓ", "q"), ("ℓ′", "q′")):
            g_power = min(spare_sigmas, monomial.count(learned))
            spare_sigmas -= g_power
            learned_power = monomial.count(learned) - g_power
            factors.append(self._factors[which].of(g_power, learned_power, monomial.count(missed)))
        self._known[monomial] = self.pairs.sum(measure.weights, *factors)
        return self._known[monomial]


def _gains(means: _Means, kurtosis: float, sphere: float) -> Array:
    """Return the gain of V/τ² and of B, and the summed sizes of its parts: (2, 2, estimators)."""
    found = []
    for signal, noise in ((0, 1), (1, means.unexplained)):
        tables = _parts(means, signal, noise, kurtosis, sphere)
        parts = np.array([means.pairs.total(table) for table in tables])
        found.append([parts.sum(axis=0), np.abs(parts).sum(axis=0)])
    return np.array(found)


def _size_of_terms(means: _Means) -> Array:
    """Return G²/n for each estimator, which the terms of its offset reach before they cancel."""
    overlap = means.of(Polynomial.variable("ℓ") * Polynomial.variable("ℓ′"), signal=0, noise=0)
    return np.abs(means.pairs.total(1 / (1 - overlap) ** 2)) / means.n


def _parts(
    means: _Means, signal: float, noise: float, kurtosis: float, sphere: float
) -> list[Numbers]:
    """Return the terms of the gain, in the letters of the formulas above."""

    def mean(f: Polynomial) -> Numbers:
        return means.of(f, signal, noise)

    def mean_on_sphere(f: Polynomial) -> Numbers:
        return means.of(f, signal, signal * noise)  # Omitted columns are on the sphere too.

    l1, q1, l2, q2, a, b2 = map(Polynomial.variable, ("ℓ", "q", "ℓ′", "q′", "a", "b²"))
    g1 = 1 / (1 - mean(l1 * l1))
    g2 = 1 / (1 - mean(l2 * l2))
    g = 1 / (1 - mean(l1 * l2))
    omega = b2 * q1 * q2
    h = g * mean(omega)
    mu = g * mean(a * l1 * l2)

    u = l2 * (q1 * mu - a * l1)
    w = l1 * q2 * h - omega
    e1 = (a * l1 - q1 * mu) * (omega + l1 * l2 * h)
    e2 = w * (a * l2 + l2 * mu) * -1
    d1 = e1 - l1 * q1 * (g1 * mean(e1))
    d2 = e2 - l2 * q2 * (g2 * mean(e2))

    if sphere < math.inf:
        products = [mean_on_sphere(x) * mean_on_sphere(y) for x, y in ((l1, d1), (l2, d2), (u, w))]
        of_design = -2 * means.n / sphere * np.sum(products, axis=0)
    else:
        of_design = (kurtosis - 3) * mean(l1 * d1 + l2 * d2 + u * w)
    return [
        g1 * mean(l1 * d1) + g2 * mean(l2 * d2),
        g * mean(u * w),
        g * (g1 * mean(l1 * u) * mean(l1 * w) + g2 * mean(l2 * u) * mean(l2 * w)),
        of_design,
    ]


class _Factors:
    """Products of powers of g, ℓ and q on one measure. Many monomials share each, so it is kept."""

    def __init__(self, measure: Measure, nu: Numbers) -> None:
        self.shares = Shares(measure.values, nu)
        self._known: dict[tuple[int, int, int], Numbers] = {}

    def of(self, g_power: int, learned_power: int, missed_power: int) -> Numbers:
        """Return the product as (penalties, eigenvalues)."""
        powers = (g_power, learned_power, missed_power)
        if powers not in self._known:
            factor = self.shares.inverse**g_power * self.shares.learned**learned_power
            self._known[powers] = factor * self.shares.missed**missed_power
        return self._known[powers]
