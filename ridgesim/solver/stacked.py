"""Any estimator on a whole stack of draws at once, from the eigenvectors of its Gram matrices.

With K = XXᵀ = U·diag(k)·Uᵀ and g = φ(k/n)/n, a wide design is fitted by β̂ = Xᵀa, where

    a = U·(g∘Uᵀy)        B = ‖Σ^(1/2)·(β − Xᵀa)‖²        V/τ² = Σᵢ gᵢ²·‖Σ^(1/2)·Xᵀuᵢ‖²

These need the tail only through its sums, and never divide by a singular value. So what rounding
costs is set by the filter's largest gain and not by K's condition number, and an early stop is
quick on however steep a spectrum. A tall design takes the formula of `spectral.py`.

Arrays have the axes (trials, points, …). A point in doubt is solved again by `pivoted_svd`.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, SMALLEST_FLOAT, TINY, Array
from ridgesim.sampler.sample import Stack
from ridgesim.solver.filters import Filters
from ridgesim.solver.fused import StackGramRoute, in_safe_range
from ridgesim.solver.pivoted import Pivoted
from ridgesim.solver.pivoted_svd import PivotedRoute
from ridgesim.solver.rounding import BACKWARD_ERROR
from ridgesim.solver.route import RiskRoute, Solver
from ridgesim.solver.spectral import SpectralRoute
from ridgesim.solver.wide import tail_bias


class _Residual(NamedTuple):
    """The test residual of the fit to one response, whose `dual` is a, (trials, points, rows).

    `stored` is its part along the stored columns. `tail_gradient` is Σ σ·r·z over the tail's
    columns, where r is the residual along each. `rounding` is the error of the `squared_norm`.
    """

    dual: Array
    stored: Array
    tail_gradient: Array
    squared_norm: Array
    rounding: Array


class StackRoute(StackGramRoute, RiskRoute):
    """The quick route to every quantity, for every trial of the stack."""

    def risk(self, filters: Filters) -> Terms:
        """Return the risk as (trials, points), with NaN wherever it may be inaccurate."""
        decomposition = self.decomposition
        errors = decomposition.eigenvalue_errors
        eigenvalues = np.maximum(decomposition.eigenvalues, errors)  # Rounding can leave them < 0.
        exact = filters.at(eigenvalues)
        gains = exact.phi / self.n

        if decomposition.is_wide:
            risk, error = self._wide_risk(eigenvalues, gains)
        else:
            risk, error = self._tall_risk(gains, exact.psi)
        error = error + filters.sensitivity(eigenvalues, errors, exact)

        assert risk.signal is not None and risk.noise is not None
        is_sound = in_safe_range(risk.noise) & (in_safe_range(risk.signal) | (risk.signal == 0))
        return self.trusted(risk, np.where(is_sound, error, np.inf))

    def _wide_risk(self, eigenvalues: Array, gains: Array) -> tuple[Terms, Array]:
        """Return the risk by the formulas in this module's header, and its relative error."""
        decomposition = self.decomposition
        risks, risk_rounding = self._risk_of_directions()

        # Rounding adds to K a matrix of random entries, and its entry (i, j) is multiplied by the
        # slope of g from kᵢ to kⱼ. So it moves the residual by `leak` times ‖reach∘Uᵀy‖.
        reach = _root_of_slopes(eigenvalues, decomposition.eigenvalue_errors, gains)
        mean_risk = linalg.row_dots(reach**2, risks[:, None]) / self.rows
        leak = BACKWARD_ERROR * decomposition.eigenvalue_errors * np.sqrt(mean_risk)

        def fitted(coordinates: Array, has_signal: bool) -> tuple[_Residual, Array]:
            residual = self._residual(gains * coordinates, has_signal)
            size = np.maximum(residual.squared_norm, SMALLEST_FLOAT)
            moved = leak * np.linalg.norm(reach * coordinates, axis=2)
            return residual, residual.rounding / size + 2 * moved / np.sqrt(size)

        of_signal, bias_error = fitted(decomposition.signal.inside, has_signal=True)
        if decomposition.noise is None:
            variance = linalg.row_dots(gains**2, risks[:, None])
            rounding = risk_rounding * linalg.row_dots(gains, gains)
            moved = leak * np.linalg.norm(reach, axis=2)
            variance_error = rounding / variance + 2 * moved / np.sqrt(variance)
            return Terms(of_signal.squared_norm, variance), bias_error + variance_error

        of_noise, variance_error = fitted(decomposition.split_noise.inside, has_signal=False)
        product = linalg.row_dots(of_signal.stored, of_noise.stored)
        product -= linalg.row_dots(of_signal.tail_gradient, of_noise.dual)
        risk = Terms(of_signal.squared_norm, of_noise.squared_norm, cross=2 * product)
        return risk, bias_error + variance_error

    def _risk_of_directions(self) -> tuple[Array, Array]:
        """Return ‖Σ^(1/2)·Xᵀuᵢ‖², (trials, rows), and how far each may be off, (trials, 1)."""
        vectors = self.decomposition.eigenvectors
        stored = vectors @ self.sample.z[:, : self.rows]
        stored *= self.sample.sigma
        risks = linalg.row_dots(stored, stored)
        tail = self.sample.tail
        if not tail:
            return risks, np.full((len(risks), 1), TINY)  # That much can be lost to underflow.

        weighted_gram = tail.weighted_gram[:, : self.rows, : self.rows]
        risks += tail.unit**2 * linalg.quadratic_forms(vectors, weighted_gram)
        trace = linalg.diagonal(weighted_gram).sum(axis=1, keepdims=True)
        return risks, TINY + EPS * tail.unit**2 * trace

    def _residual(self, coordinates: Array, has_signal: bool) -> _Residual:
        """Return Σ^(1/2)·(β − Xᵀa), given Uᵀa. Without the signal, β is 0."""
        sample = self.sample
        dual = coordinates @ self.decomposition.eigenvectors
        b = sample.b if has_signal else np.zeros_like(sample.b)
        stored = b - (dual @ sample.z[:, : self.rows]) * sample.sigma
        squared_norm = linalg.row_dots(stored, stored)
        cancelled = 2 * np.sqrt(squared_norm * (b @ b))

        tail_gradient = np.zeros_like(dual)
        if sample.tail:
            tail = tail_bias(sample.tail, 1.0, dual, has_signal)
            squared_norm += tail.value
            cancelled += tail.cancelled
            tail_gradient = -tail.tail_gradient
        rounding = BACKWARD_ERROR * EPS * cancelled
        return _Residual(dual, stored, tail_gradient, squared_norm, rounding)

    def _tall_risk(self, gains: Array, psi: Array) -> tuple[Terms, Array]:
        """Return the risk from β − β̂ = W·(ψ∘Wᵀβ − s·g∘Uᵀε), and its relative error."""
        decomposition = self.decomposition
        root = np.sqrt(self.sample.sigma)
        directions = decomposition.eigenvectors * root  # The test residual of each wᵢ.
        risks = linalg.row_dots(directions, directions)[:, None]
        beta_inside = (self.sample.b / root)[None] @ decomposition.eigenvectors.mT
        noise_gains = gains * decomposition.singular_values[:, None]

        missed = (psi * beta_inside) @ directions
        bias = linalg.row_dots(missed, missed)
        if decomposition.noise is None:
            risk = Terms(bias, linalg.row_dots(noise_gains**2, risks))
        else:
            fitted = (noise_gains * decomposition.split_noise.inside) @ directions
            risk = Terms.squared_norm(missed, -fitted)

        # Rounding mixes large coordinates of β into the small ones that make up a small bias.
        typical_missed = np.sqrt(linalg.row_dots(psi**2, risks) / len(root))
        leak = np.linalg.norm(beta_inside, axis=2) * typical_missed
        in_bias = leak / np.sqrt(np.maximum(bias, SMALLEST_FLOAT))
        return risk, EPS * decomposition.condition * (1 + in_bias)


def _root_of_slopes(eigenvalues: Array, errors: Array, gains: Array) -> Array:
    """Return h, such that the slope of g between two eigenvalues is at most about hᵢ·hⱼ.

    For ridge h = g. Any smooth filter has about the slopes of a ridge with the same largest gain.
    The slopes between neighbours show how much rougher this one is, as it is at a threshold.
    """
    sizes = np.abs(gains)
    largest = sizes.max(axis=2, keepdims=True, initial=TINY)
    like_ridge = np.maximum(sizes, np.minimum(largest, 1 / eigenvalues[:, None]))

    gaps = np.diff(eigenvalues) + errors
    slopes = np.abs(np.diff(gains)) / gaps[:, None]
    roughness = slopes / like_ridge[:, :, 1:] / like_ridge[:, :, :-1]
    return like_ridge * np.sqrt(roughness.max(axis=2, keepdims=True, initial=1))


class FilterSolver(Solver):
    """The routes for the first n rows of a stack, fitted by any estimators."""

    def __init__(self, stack: Stack, n: int) -> None:
        assert stack.sample
        rows = int(stack.rows(np.array(n)))
        self.n = n
        self._quick = StackRoute(stack.sample, rows, n)

        @cache
        def careful(trial: int) -> PivotedRoute:
            return PivotedRoute(lambda: Pivoted(stack.training_set(trial).first(rows)), n)

        self._careful = careful

    def risk_routes(self, trial: int, points: int) -> Sequence[StackRoute | SpectralRoute]:
        return [self._quick, self._careful(trial)]

    def decomposition_routes(self, trial: int) -> Sequence[StackRoute | SpectralRoute]:
        return [self._quick, self._careful(trial)]
