"""The careful decomposition of X, for one design however steep or singular.

It takes the SVD of the factor F in `pivoted`. Where F is steep that is by Jacobi's method, which
gives even the smallest singular values to full relative accuracy.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import HUGE, TINY, Array
from ridgesim.solver.decomposition import (
    DECOMPOSITION_TRUSTED,
    NOTHING_OUTSIDE,
    Decomposition,
    Split,
)
from ridgesim.solver.pivoted import QR_NOISE, Pivoted
from ridgesim.solver.spectral import SpectralRoute, TestResiduals

GRADED = 1e5
"""From this condition number, an ordinary SVD leaves the small singular vectors too few digits."""
EIGENVALUE_ERROR = 1e-14
"""The relative error of each eigenvalue."""
HIGH_LEVERAGE = 0.999
"""Above this, 1 − Hᵢᵢ loses too many digits as a difference."""


class PivotedDecomposition(Decomposition):
    """A stack of one trial."""

    def __init__(self, factors: Pivoted, n: int) -> None:
        """Decompose the factors, and split y along the singular vectors."""
        data = factors.data
        space = factors.space
        self.factors = factors
        self.n = n
        self.intercepts = data.intercepts
        self.noise = None if data.noise is None else data.noise[None]

        # F = left·diag(s)·rightᵀ, with the singular values in increasing order.
        right, singular_values, left = _svd_of_factor(factors)
        self._left_of_factor = left[::-1]
        self._right_of_factor = right[:, ::-1]
        self.singular_values = singular_values[::-1]
        self.eigenvalues = self.singular_values[None] ** 2

        beta = data.beta.T[space.order]
        self.beta_inside = space.coordinates(beta).T @ self._right_of_factor  # Wᵀβ, (outputs, r)
        explained = (self.beta_inside * self.singular_values)[None]
        self.unexplained = Split(np.zeros_like(explained), NOTHING_OUTSIDE)
        if data.unexplained is not None:
            self.unexplained = self.split(data.unexplained[None])
        self.signal = Split(explained + self.unexplained.inside, self.unexplained.outside)

    @cached_property
    def left_vectors(self) -> Array:
        return (self._left_of_factor @ self.factors.left.T)[None]

    @property
    def right_vectors(self) -> Array:
        """Wᵀ, as (r, columns)."""
        space = self.factors.space
        return space.lift(self._right_of_factor)[np.argsort(space.order)].T

    @property
    def beta_outside(self) -> Array:
        """β − WWᵀβ, as (outputs, columns)."""
        space = self.factors.space
        outside = space.outside(self.factors.data.beta.T[space.order])
        return outside[np.argsort(space.order)].T

    @property
    def eigenvalue_errors(self) -> Array:
        return EIGENVALUE_ERROR * self.eigenvalues

    def error(self, ridge: Array, needs_only_kernel: bool) -> Array:
        error = super().error(ridge, needs_only_kernel)
        return np.where(self.factors.is_determined(ridge), error, np.inf)

    def unreached_shares(self) -> Array:
        """Where 1 − Hᵢᵢ cancels, take the i-th unit vector's squared distance from X's range."""
        [vectors] = self.left_vectors
        [leverages] = self._leverages()
        rows = np.flatnonzero(leverages > HIGH_LEVERAGE)

        gaps = vectors[:, rows].T @ vectors + self.intercepts / self.n
        gaps[np.arange(len(rows)), rows] -= 1
        squared_distances = np.vecdot(gaps, gaps)
        round_off = self.factors.data.round_off
        noise = QR_NOISE + (round_off.share if round_off else 0)

        # Beside a far value, a row may only seem to be fitted exactly. It is then refitted.
        unseen = 0 if self.factors.data.uncentred is None else TINY

        unreached = 1 - leverages
        unreached[rows] = np.where(squared_distances > noise**2, squared_distances, unseen)
        return unreached[None]

    def refit_without(self, row: int, ridge: Array) -> tuple[Array, Array] | None:
        data = self.factors.data
        others = Pivoted(data.leaving_out(row))
        errors = np.full((2, len(data.beta), len(ridge)), np.nan)
        for k in np.flatnonzero((ridge >= 0) & others.is_determined_everywhere(ridge)).tolist():
            of_signal, of_noise = others.test_residuals(ridge[k])
            errors[0, :, k] = of_signal[:, 0]
            if data.noise is None:  # The row's own noise is independent of the fit's.
                errors[1, :, k] = np.sqrt(1 + np.vecdot(of_noise, of_noise))
            else:
                errors[1, :, k] = data.noise[:, row] + of_noise[:, 0]
        return errors[0], errors[1]


def _svd_of_factor(factors: Pivoted) -> tuple[Array, Array, Array]:
    """Return the SVD of Fᵀ."""
    if not factors.space.rank:
        return np.empty((0, 0)), np.empty(0), np.empty((0, 0))
    pivots = np.abs(factors.space.pivots)
    return linalg.svd(factors.space.factor.T, graded=pivots[0] > GRADED * pivots[-1])


class PivotedRoute(SpectralRoute):
    """The careful route for any estimator and any quantity."""

    def __init__(self, factors: Callable[[], Pivoted], n: int) -> None:
        self.factors = factors
        self.n = n

    @cached_property
    def decomposition(self) -> PivotedDecomposition:
        return PivotedDecomposition(self.factors(), self.n)

    @cached_property
    def residuals(self) -> TestResiduals:
        decomposition = self.decomposition
        return TestResiduals.of(
            decomposition.factors.data.metric,
            decomposition.right_vectors,
            decomposition.singular_values,
            decomposition.beta_inside,
            decomposition.beta_outside,
            decomposition.unexplained.inside[0],
        )

    def rounding_error(self, phi: Array, psi: Array, bias: Array) -> Array:
        # A filter that never exceeds 1/λ is no more sensitive than ridge at that λ.
        equivalent_ridge = self.n / np.abs(phi).max(axis=1, initial=HUGE**-0.5)
        return np.where(self.decomposition.factors.is_determined(equivalent_ridge), 0, np.inf)

    def trusted(self, values: Terms, error: np.ndarray) -> Terms:
        """Keep an infinite value: here it is the answer, and not a step that has overflowed."""
        return values.apply(lambda term: np.where(error < DECOMPOSITION_TRUSTED, term, np.nan))
