"""The theory of an estimator other than ridge, as a mixture of ridges at complex penalties.

A filter can be far steeper than ridge's, and a mixture's terms can cancel. So each value is summed
on finer and finer rules until two in a row agree, and is NaN if none do.

The work is many products of small matrices, which more threads do not speed up. On a busy machine
they wait for each other, and take up to ten times as long, so BLAS is held to one.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgesim.estimators import faint_residual
from ridgesim.estimators.base import Estimator, Mixture, Support
from ridgesim.numerics.floats import EPS, TINY, Array, Complex
from ridgesim.numerics.measure import SPAN
from ridgesim.numerics.threads import blas_threads
from ridgesim.theory import edge
from ridgesim.theory.ensemble import quadratic_of
from ridgesim.theory.equation import Degrees, Equation, Numbers
from ridgesim.theory.model import TheoryModel
from ridgesim.theory.pairs import Mixed, Shares
from ridgesim.theory.quadratic import Quadratic
from ridgesim.theory.risk import Traces
from ridgesim.theory.roots import complex_degrees, complex_roots, polished

ACCURACY = 1e-7
"""Sums on two rules in a row must agree to this share."""
FITS_AGREE = 2e-6
"""Two rational fits to one filter must give values that are within this share."""
REFINEMENTS = (2, 4, 8, 16)
"""The panels of the sums are made so many times narrower than ridge's."""
REFINEMENTS_FOR_FITS = (8, 16, 32, 64, 128, 256)
"""A fit's nodes come close to the eigenvalues at a jump, which takes finer panels."""

Evaluation = Callable[[Quadratic], Array]
"""It gives a quantity's two terms: that of the signal, and the factor of τ²."""


class Solved(NamedTuple):
    """A mixture at one sample size, and the ν of each node. `equation` has an n for each node."""

    model: TheoryModel
    equation: Equation
    mixture: Mixture
    nu: Complex

    def on(self, traces: Traces) -> "Solved":
        """Solve again, on sums that are near those for which it was solved."""
        degrees_at = partial(complex_degrees, traces)
        return self._replace(nu=polished(self.equation, degrees_at, self.mixture.nodes, self.nu))

    def quadratic(self, traces: Traces) -> Quadratic:
        """Do the calculation, on the sums for which it was solved."""
        shares = Shares(traces.trace.values, self.nu)
        df = shares.learned @ traces.counts
        degrees = Degrees(whole=np.zeros(len(df)), rest=df, slope=np.full(len(df), np.nan))
        root = self.equation.root(self.mixture.nodes, self.nu, degrees)
        pairs = Mixed(self.mixture.weights)
        return quadratic_of(self.model, traces, self.equation.sample_size[:1], root, shares, pairs)


class Mixtures:
    """The sums and the supports that estimators share, at some sample sizes."""

    def __init__(self, model: TheoryModel, n: Array, depth: float) -> None:
        """No estimator learns much of an eigenvalue below `depth`."""
        self.model = model
        self.depth = depth
        self.sizes = np.unique(n)
        self._traces: dict[int, Traces] = {}

        spectrum = model.spectrum
        fewer = model.equation(self.sizes).fewer
        # Far above the edge, a steep spectrum's may be too small to hold, and is not needed.
        self.needs_edge = bool(
            model.has_pool
            or spectrum.rank <= fewer[-1]
            or depth <= spectrum.at(max(fewer[-1] // 1, 1))
        )
        edges = np.zeros_like(self.sizes)
        if self.needs_edge:
            edges = edge.lower_edge(model, self.traces(REFINEMENTS[0]), self.sizes)
        tops = edge.upper_edge(model, self.sizes)
        floors = np.where(fewer >= spectrum.rank, edges, 0)
        supports = map(Support, edges.tolist(), tops.tolist(), floors.tolist())
        self.supports = dict(zip(self.sizes.tolist(), supports, strict=True))

    def traces(self, refinement: int) -> Traces:
        """Return the sums on panels that are `refinement` times narrower than ridge's."""
        if refinement not in self._traces:
            span = SPAN / refinement
            if self.needs_edge:
                self._traces[refinement] = edge.traces_to_edge(self.model, self.sizes, span)
            else:
                self._traces[refinement] = self.model.traces(self.depth, span)
        return self._traces[refinement]

    def solve(
        self, n: Sequence[float], mixtures: Sequence[Mixture], refinement: int
    ) -> list[Solved]:
        """Find the roots of all the mixtures at once. Each has its own n."""
        counts = [len(mixture.nodes) for mixture in mixtures]
        nodes = np.concatenate([mixture.nodes for mixture in mixtures])
        sizes = np.repeat(n, counts)
        with np.errstate(all="ignore"):
            roots = complex_roots(self.model, self.traces(refinement), sizes, nodes)

        solved = []
        for mixture, stop in zip(mixtures, np.cumsum(counts), strict=True):
            part = slice(stop - len(mixture.nodes), stop)
            equation = Equation(sizes[part], self.model.sampling)
            solved.append(Solved(self.model, equation, mixture, roots[part]))
        return solved

    @blas_threads(1)
    def points(self, n: Array, lam: Array, estimators: NDArray[Any]) -> list["Point"]:
        """Solve each (n[k], lam[k], estimators[k])."""
        edges = np.array([self.supports[size].edge for size in n.tolist()])
        edge.require_above_edge(n, lam, edges)
        points = list(map(partial(Point, self), n.tolist(), lam.tolist(), estimators))

        # Exact mixtures have few nodes, so solving them together saves most of the time.
        exact = [point for point in points if not point.estimator.is_fitted]
        if exact:
            mixtures = [point.mixtures(point.support)[0] for point in exact]
            found = self.solve([point.n for point in exact], mixtures, REFINEMENTS[0])
            for point, solved in zip(exact, found, strict=True):
                point.solved = [solved]
        return points


class Point:
    """One estimator at one n and λ. Each quantity is its signal's term and its factor of τ²."""

    def __init__(self, shared: Mixtures, n: float, lam: float, estimator: Estimator) -> None:
        self.shared = shared
        self.n = n
        self.lam = lam
        self.estimator = estimator
        self.support = shared.supports[n]
        self.refinements: tuple[int, ...] = (
            REFINEMENTS_FOR_FITS if estimator.is_fitted else REFINEMENTS
        )

    def mixtures(self, support: Support) -> list[Mixture]:
        return self.estimator.mixtures(self.lam, support)

    def _solve(self, support: Support) -> list[Solved]:
        mixtures = self.mixtures(support)
        if not mixtures:
            return []
        return self.shared.solve([self.n] * len(mixtures), mixtures, self.refinements[0])

    @cached_property
    def solved(self) -> list[Solved]:
        return self._solve(self.support)

    @cached_property
    def solved_for_residuals(self) -> list[Solved]:
        """Solve a mixture that keeps the digits of an exponentially small residual.

        The residual sees only the non-zero eigenvalues, so its contour may start at the edge.
        """
        if self.estimator.is_fitted or self.support.floor == self.support.edge:
            return self.solved
        return self._solve(self.support._replace(floor=self.support.edge))

    @blas_threads(1)
    def rough_risk(self) -> Array:
        """Return the risk on the coarsest sums, which is enough for a search."""
        if not self.solved:
            return np.full(2, np.nan)
        with np.errstate(all="ignore"):
            return risk(self.solved[0].quadratic(self.shared.traces(self.refinements[0])))

    @blas_threads(1)
    def value(self, evaluate: Evaluation, nearby: Traces | None = None) -> Array:
        """Return a quantity, on the true sums or on others that are `nearby`.

        It is NaN where the estimator has no mixture, or where fitted ones cannot be trusted.
        """
        is_of_residuals = evaluate in (training_error, gcv)
        solved = self.solved_for_residuals if is_of_residuals else self.solved
        if not solved or self._misses_residual(evaluate, solved[0].mixture):
            return np.full(2, np.nan)
        with np.errstate(all="ignore"):
            if nearby is not None:
                return evaluate(solved[0].on(nearby).quadratic(nearby))
            found, *others = (self._settled(each, evaluate) for each in solved)
        for other in others:
            found = np.where(np.abs(other - found) <= FITS_AGREE * found, found, np.nan)
        return found

    def _misses_residual(self, evaluate: Evaluation, mixture: Mixture) -> bool:
        """Say whether a quantity rests on a ψ that is too small for a fitted mixture to follow."""
        support = self.support
        if not (self.estimator.is_fitted and support.edge) or evaluate is squared_norm:
            return False
        has_null_space = not support.floor
        if has_null_space and evaluate not in (training_error, gcv):
            return False  # The test error then has that space's bias, which is not faint.
        may_be_limit = has_null_space and evaluate is gcv
        if may_be_limit and faint_residual.has_own_gcv_limit(self.estimator, self.lam, support):
            return True
        return faint_residual.is_missed(self.estimator, self.lam, support, mixture)

    def _settled(self, solved: Solved, evaluate: Evaluation) -> Array:
        """Refine the sums. A value below the range of float64 is 0, as least squares' bias is."""
        last = evaluate(solved.quadratic(self.shared.traces(self.refinements[0])))
        for refinement in self.refinements[1:]:
            traces = self.shared.traces(refinement)
            found = evaluate(solved.on(traces).quadratic(traces))
            agrees = np.abs(found - last) <= ACCURACY * found + TINY
            if agrees.all():
                break
            last = found
        return np.where(agrees, np.where(found > TINY, found, 0), np.nan)


def risk(quadratic: Quadratic) -> Array:
    """Return B and V/τ², under the test covariance if there is one."""
    return np.concatenate(quadratic.risk)


def test_error(quadratic: Quadratic) -> Array:
    """Return the two terms of R + τ², on rows that are like the training rows."""
    bias, variance = quadratic.unshifted
    return np.append(bias, quadratic.model.sampling.outputs + variance)


def training_error(quadratic: Quadratic) -> Array:
    """Sum (1 − df/n)(1 − df′/n)·T over the pairs."""
    of_one_fit = _trusted_totals(_residual_weights(quadratic), quadratic.test_error)
    if not quadratic.model.sampling.is_ensemble:
        return of_one_fit
    assert isinstance(quadratic.pairs, Mixed)
    fitted = quadratic.pairs.weights - _residual_weights(quadratic)  # This is c·df/n.
    return of_one_fit + _trusted_totals(fitted, quadratic.from_subsampling)


def gcv(quadratic: Quadratic) -> Array:
    """Divide the training error by (1 − Tr H/n)², where Tr H = Σ c·df."""
    weights = _residual_weights(quadratic)
    if np.any(quadratic.from_subsampling):
        return training_error(quadratic) / (2 * weights.real.sum()) ** 2
    if len(weights) == 1:  # It is only ridge, whose weight cancels even where that is 0.
        weights = np.ones(1, complex)
    return _trusted_totals(weights / (2 * weights.real.sum()), quadratic.test_error)


def squared_norm(quadratic: Quadratic) -> Array:
    """Return the two terms of ‖β̂‖²."""
    assert isinstance(quadratic.pairs, Mixed)
    return _trusted_totals(quadratic.pairs.weights, quadratic.squared_norm)


def _residual_weights(quadratic: Quadratic) -> Complex:
    """Return c·(1 − df/n) at each node."""
    assert isinstance(quadratic.pairs, Mixed)
    return quadratic.pairs.weights * (quadratic.root.spare_rows / quadratic.n)


def _trusted_totals(weights: Complex, tables: Sequence[Numbers]) -> Array:
    """Add up each table, or give NaN where its terms cancel to too few digits."""
    pairs = Mixed(weights)
    totals = np.concatenate([pairs.total(table) for table in tables])
    rounding = EPS * np.array([pairs.magnitude(table) for table in tables])
    return np.where(rounding <= ACCURACY * totals + TINY, totals, np.nan)
