"""The risk of any estimator on the sphere, from a decomposition A = U·diag(g)·Wᵀ with gains g.

With Ω and T written along W and U, Tr(AΩAᵀT) = gᵀ(Ω∘T)g. So each further point takes r² steps.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array
from ridgesim.numerics.zonal import ENTRY_ROUNDING
from ridgesim.sampler.sphere import SphereSample
from ridgesim.sampler.sphere_harmonics import LowDegrees
from ridgesim.solver.filters import Filters
from ridgesim.solver.route import DecompositionRoute, Measurement, RiskRoute
from ridgesim.solver.sphere_decomposition import SphereDecomposition
from ridgesim.solver.sphere_risk import (
    Instability,
    LinearMap,
    Sums,
    Value,
    cancelling_terms,
    trusted_risk,
)

HARMONICS_A_ROW = 2
"""The careful route writes out at most so many harmonics for each input."""


class Moments:
    """A sample's Ω, T and C along the vectors of a decomposition."""

    def __init__(self, sample: SphereSample, decomposition: SphereDecomposition) -> None:
        self.sample = sample
        [self.left] = decomposition.left_vectors
        self.right = decomposition.right_vectors

    @cached_property
    def omega(self) -> Array:
        """Return WᵀΩW, (r, r)."""
        return linalg.congruent(self.right, self.sample.second_moments.matrix)

    @cached_property
    def target(self) -> Array:
        """Return UᵀTU, (r, r)."""
        if self.sample.noise is None:
            return linalg.congruent(self.left, self.sample.target_moments.matrix)
        inside = self.sample.targets @ self.left.T
        return inside.T @ inside

    @cached_property
    def overlaps(self) -> Array:
        """Return the diagonal of UᵀCW, (r,)."""
        return np.vecdot(self.left @ self.sample.cross_moments.matrix, self.right)

    def omega_error(self, value: Array, squared_norm: Array) -> Array:
        """Return the error in the mean square of a fit whose coefficients have this norm."""
        return ENTRY_ROUNDING * value + self.sample.second_moments.error * squared_norm

    def fitted(self, weights: Array, target: Array) -> Value:
        """Return the mean square of a fit with these gains, (points, r), to a target's UᵀTU."""
        value = np.vecdot(weights @ (self.omega * target), weights)
        return Value(value, self.omega_error(value, weights**2 @ np.abs(target.diagonal())))

    def variance(self, gains: Array) -> Value:
        """Return V/τ² at each point, for gains of the shape (points, r)."""
        value = gains**2 @ self.omega.diagonal()
        return Value(value, self.omega_error(value, np.vecdot(gains, gains)))

    def bias(self, gains: Array, fit: "Moments") -> Value:
        """Return B for this sample's target. The fit's basis functions are those of `fit`."""
        fitted = fit.fitted(gains, self.target)
        overlap = gains @ self.overlaps
        # A mean T has an error in each entry. One drawn target's is only that of a vector.
        noise_gain = np.zeros(len(gains))
        if self.sample.noise is None:
            noise_gain = fit.variance(gains).value
        terms = cancelling_terms(self.sample, overlap, fitted.value, noise_gain)
        terms += self.sample.cross_moments.largest * np.abs(gains).sum(axis=1)
        value = self.sample.power - 2 * overlap + fitted.value
        return Value(value, ENTRY_ROUNDING * terms + fitted.error)


class DiagonalRoute(RiskRoute, DecompositionRoute):
    """The route for any estimator and quantity, by one `method` of decomposing the sample."""

    def __init__(
        self, sample: SphereSample, method: Callable[[SphereSample], SphereDecomposition]
    ) -> None:
        self.sample = sample
        self.method = method

    @cached_property
    def decomposition(self) -> SphereDecomposition:
        return self.method(self.sample)

    @cached_property
    def moments(self) -> Moments:
        return Moments(self.sample, self.decomposition)

    def risk(self, filters: Filters) -> Terms:
        """Weigh the moments by each point's gains, and keep the risks that are accurate."""
        decomposition = self.decomposition
        moments = self.moments
        [eigenvalues] = decomposition.eigenvalues
        phi, psi = filters.at(eigenvalues)
        gains = decomposition.lengths * phi / self.sample.n  # (points, r)
        variance = moments.variance(gains)
        instability = self._instability(filters, phi)

        if self.sample.lies_in_span(rank=len(eigenvalues)):
            # The fit then misses just the share ψ along each direction, and nothing cancels.
            weights = -psi * decomposition.lengths / eigenvalues
            bias = moments.fitted(weights, moments.target)
            in_target = ENTRY_ROUNDING * self.sample.power * moments.variance(weights).value
            bias = Value(bias.value, bias.error + in_target)
            [in_eigenvalues] = decomposition.error(np.zeros(1), needs_only_kernel=False)
            instability = Instability(instability.relative + in_eigenvalues)
            sampled = self._noise_terms(gains, weights, reaches_target=True)
        else:
            bias = moments.bias(gains, fit=moments)
            sampled = self._noise_terms(gains, gains, reaches_target=False)

        on_target = gains**2 @ np.abs(moments.target.diagonal())
        sums = Sums(bias, variance, on_target)
        return trusted_risk(self.sample, sums, instability, sampled)[None]

    def linear_map(self, filters: Filters) -> LinearMap:
        """Return A itself, at the one point of these `filters`."""
        decomposition = self.decomposition
        [left] = decomposition.left_vectors
        phi, _ = filters.at(decomposition.eigenvalues[0])
        gains = decomposition.lengths * phi / self.sample.n
        a = (left.T * gains) @ decomposition.right_vectors
        return LinearMap(a, self._instability(filters, phi))

    def _instability(self, filters: Filters, phi: Array) -> Instability:
        decomposition = self.decomposition
        found = decomposition.instability(np.abs(phi).max(axis=1, initial=0) / self.sample.n)
        if filters.is_nonnegative_ridge.all():
            return found
        errors = decomposition.eigenvalue_errors
        [of_filter] = filters.sensitivity(decomposition.eigenvalues, errors)
        return found._replace(relative=found.relative + of_filter)

    def _noise_terms(self, gains: Array, weights: Array, reaches_target: bool) -> Terms | None:
        """Return what one ε adds to the risk, if it is sampled.

        The `weights` give the fit to the target or, if it `reaches_target`, that fit's error.
        """
        decomposition = self.decomposition
        if decomposition.noise is None:
            return None
        from_noise = gains * decomposition.split_noise.inside[0]
        tested = from_noise @ self.moments.omega
        cross = np.vecdot(tested, weights * decomposition.signal.inside[0])
        if not reaches_target:
            cross -= from_noise @ (decomposition.right_vectors @ self.sample.overlaps)
        return Terms(noise=np.vecdot(tested, from_noise), cross=2 * cross)

    def measure(self, measurement: Measurement, filters: Filters, needs_only_kernel: bool) -> Terms:
        """Take a mean over the target one point at a time, as it may stand for n outputs."""
        if self.sample.noise is not None or len(filters) == 1:
            return super().measure(measurement, filters, needs_only_kernel)
        points = np.arange(len(filters))[:, None]
        each = [self.measure(measurement, filters[point], needs_only_kernel) for point in points]
        return Terms.joined(each, axis=1)


class SplitMoments(Moments):
    """The same, with Ω put together from the `low` degrees and the `rest`, each to its digits."""

    def __init__(self, sample: SphereSample, decomposition: SphereDecomposition) -> None:
        super().__init__(sample, decomposition)
        self.low = LowDegrees(sample, most=HARMONICS_A_ROW * sample.n)
        self.rest = Moments(self.low.rest, decomposition)
        self.basis = self.right @ self.low.basis.T  # (r, h)

    @cached_property
    def omega(self) -> Array:
        return self.basis @ self.basis.T + self.rest.omega

    def omega_error(self, value: Array, squared_norm: Array) -> Array:
        in_basis = 2 * self.low.basis_error * np.sqrt(np.abs(value) * squared_norm)
        return in_basis + self.rest.omega_error(value, squared_norm)

    def bias(self, gains: Array, fit: Moments) -> Value:
        """Add the fit's errors in the low degrees to its errors in all the others."""
        rest = self.rest
        targets, coordinates = self.low.targets()
        targets = targets @ self.left.T  # (outputs, r)
        missed = np.array([linalg.norm(coordinates - (targets * g) @ self.basis) for g in gains])
        fit_norm = np.sqrt(gains**2 @ np.square(targets).sum(axis=0))
        total = Value(missed**2, 2 * missed * self.low.basis_error * fit_norm)

        if self.sample.noise is None:  # The degrees of a random target are fitted independently.
            total += rest.fitted(gains, targets.T @ targets) + rest.bias(gains, fit=self)
        else:
            total += rest.bias(gains, fit=rest)

        # An error in the harmonics changes the target, and the fit meets that change as noise.
        moved = self.low.error * np.sqrt(self.sample.power * (1 + self.variance(gains).value))
        return Value(total.value, total.error + 2 * moved * np.sqrt(total.value))


class HarmonicRoute(DiagonalRoute):
    """The last resort. It shares a route's decomposition, and writes out the low degrees."""

    def __init__(self, route: DiagonalRoute) -> None:
        super().__init__(route.sample, lambda _: route.decomposition)

    @cached_property
    def moments(self) -> Moments:
        return SplitMoments(self.sample, self.decomposition)
