"""The routes for a draw on the sphere. Each finds the map A from y to the fit's coefficients.

Kernel ridge has A = (K + nλI)⁻¹, and ridge on the features Z has A = (ZZᵀ + nλI)⁻¹Z. One Cholesky
factor gives either. A decomposition gives them for every penalty and estimator at once.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array
from ridgesim.numerics.zonal import ENTRY_ROUNDING
from ridgesim.sampler.sphere import SphereSample
from ridgesim.solver.filters import Filters
from ridgesim.solver.route import RiskRoute, Solver
from ridgesim.solver.sphere_decomposition import OfFeatureGram, OfFeatures, OfKernel
from ridgesim.solver.sphere_diagonal import DiagonalRoute, HarmonicRoute
from ridgesim.solver.sphere_kernel import MeanKernelRoute
from ridgesim.solver.sphere_risk import Instability, LinearMap, risk_of_map

BREAK_EVEN = 3
"""From so many λ, one decomposition is quicker than a Cholesky factor for each."""


class SphereCholesky(RiskRoute):
    """The quick route for ridge at one λ."""

    def __init__(self, sample: SphereSample) -> None:
        self.sample = sample

    @abstractmethod
    def linear_map(self, ridge: float) -> LinearMap:
        """Return A at ζ = nλ."""

    def risk(self, filters: Filters) -> Terms:
        found = Terms.unknown((1, len(filters)), has_cross=self.sample.noise is not None)
        for k in np.flatnonzero(filters.is_ridge).tolist():
            fit = self.linear_map(filters.ridge[k])
            if np.isfinite(fit.instability.relative):
                found[0, [k]] = risk_of_map(self.sample, fit)
        return found


class KernelCholesky(SphereCholesky):
    def linear_map(self, ridge: float) -> LinearMap:
        kernel = self.sample.values
        inverse = linalg.inverse_from_cholesky(linalg.shifted_cholesky(kernel.matrix, ridge))
        size = linalg.norm(inverse)
        in_kernel = kernel.error + EPS * abs(ridge)
        leak = EPS * size * np.sqrt(self.sample.second_moments.largest)
        return LinearMap(inverse, Instability(2 * in_kernel * size, leak, in_kernel))


class FeatureCholesky(SphereCholesky):
    @cached_property
    def _gram(self) -> Array:
        """Return ZZᵀ or ZᵀZ, whichever is smaller."""
        z = self.sample.values.matrix
        return z @ z.T if len(z) <= z.shape[1] else z.T @ z

    def linear_map(self, ridge: float) -> LinearMap:
        z = self.sample.values.matrix
        inverse = linalg.inverse_from_cholesky(linalg.shifted_cholesky(self._gram, ridge))
        a = inverse @ z if len(inverse) == len(z) else z @ inverse
        relative = 2 * ENTRY_ROUNDING * self._gram.diagonal().max() * linalg.norm(inverse)
        return LinearMap(a, Instability(relative, leak=relative))


class SphereSolver(Solver):
    """The routes for one sample. Each later one is slower, and keeps more digits."""

    fault = (
        "this draw's risk cannot be found to 1e-7, as its matrix is too near singular, its bias "
        "too small beside the target, or the activation too rough: raise λ or inputs, or lower n"
    )

    def __init__(self, sample: SphereSample) -> None:
        self.n = sample.n
        self._by_cholesky: RiskRoute
        if sample.basis.is_kernel:
            route = MeanKernelRoute if sample.noise is None else KernelCholesky
            self._by_cholesky = route(sample)
            self._spectral = [DiagonalRoute(sample, OfKernel)]
        else:
            self._by_cholesky = FeatureCholesky(sample)
            self._spectral = [DiagonalRoute(sample, way) for way in (OfFeatureGram, OfFeatures)]
        self._by_harmonics = HarmonicRoute(self._spectral[-1])

    def risk_routes(self, trial: int, points: int) -> Sequence[RiskRoute]:
        quickest, *careful = self._spectral
        if points >= BREAK_EVEN:
            return [quickest, *careful, self._by_harmonics]
        return [self._by_cholesky, quickest, *careful, self._by_harmonics]

    def decomposition_routes(self, trial: int) -> Sequence[DiagonalRoute]:
        return self._spectral
