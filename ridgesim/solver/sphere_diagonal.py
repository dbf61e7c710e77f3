"""The risk of any estimator on the sphere, from a decomposition A = U·diag(g)·Wᵀ with gains g.

With Ω and T written along W and U, Tr(AΩAᵀT) = gᵀ(Ω∘T)g. So each further point takes r² steps.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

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
from ridgesim.solver.sphere_risk import Instability, Sums, cancelling_terms, trusted_risk


class Bias(NamedTuple):
    """B at each point, and what rounding does to it, given A."""

    value: Array
    error: Array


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

    def fitted(self, weights: Array, target: Array) -> Bias:
        """Return the mean square of a fit with these gains, (points, r), to a target's UᵀTU."""
        value = np.vecdot(weights @ (self.omega * target), weights)
        in_omega = self.sample.second_moments.error * (weights**2 @ np.abs(target.diagonal()))
        return Bias(value, ENTRY_ROUNDING * value + in_omega)

    def variance(self, gains: Array) -> Array:
        return gains**2 @ self.omega.diagonal()

    def bias(self, gains: Array, fit: "Moments") -> Bias:
        """Return B for this sample's target. The fit's basis functions are those of `fit`."""
        fitted = fit.fitted(gains, self.target)
        overlap = gains @ self.overlaps
        # A mean T has an error in each entry. One drawn target's is only that of a vector.
        noise_gain = fit.variance(gains) if self.sample.noise is None else np.zeros(len(gains))
        terms = cancelling_terms(self.sample, overlap, fitted.value, noise_gain)
        terms += self.sample.cross_moments.largest * np.abs(gains).sum(axis=1)
        value = self.sample.power - 2 * overlap + fitted.value
        return Bias(value, ENTRY_ROUNDING * terms + fitted.error)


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
            in_target = ENTRY_ROUNDING * self.sample.power * moments.variance(weights)
            bias = Bias(bias.value, bias.error + in_target)
            [in_eigenvalues] = decomposition.error(np.zeros(1), needs_only_kernel=False)
            instability = Instability(instability.relative + in_eigenvalues)
            sampled = self._noise_terms(gains, weights, reaches_target=True)
        else:
            bias = self.bias(gains)
            sampled = self._noise_terms(gains, gains, reaches_target=False)

        on_target = gains**2 @ np.abs(moments.target.diagonal())
        sums = Sums(bias.value, variance, bias.error, on_target, np.vecdot(gains, gains))
        return trusted_risk(self.sample, sums, instability, sampled)[None]

    def bias(self, gains: Array) -> Bias:
        return self.moments.bias(gains, self.moments)

    def _instability(self, filters: Filters, phi: Array) -> Instability:
        decomposition = self.decomposition
        found = decomposition.instability(np.abs(phi).max(axis=1, initial=0) / self.sample.n)
        if filters.is_ridge.all() and filters.lam.min() >= 0:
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


class HarmonicRoute(DiagonalRoute):
    """The last resort for a tiny bias. It writes out the target's low degrees as harmonics."""

    def __init__(self, route: DiagonalRoute) -> None:
        super().__init__(route.sample, lambda _: route.decomposition)
        self.route = route

    @cached_property
    def moments(self) -> Moments:
        return self.route.moments

    @cached_property
    def _low(self) -> LowDegrees:
        return LowDegrees(self.sample)

    @cached_property
    def _rest(self) -> Moments:
        return Moments(self._low.rest, self.decomposition)

    def bias(self, gains: Array) -> Bias:
        """Add the fit's errors in the low degrees to its errors in all the others."""
        low = self._low
        rest = self._rest
        targets = low.targets @ rest.left.T  # (outputs, r)
        basis = rest.right @ low.basis.T  # (r, h)
        missed = np.array([linalg.norm(low.coordinates - (targets * g) @ basis) for g in gains])
        moved = (low.error + ENTRY_ROUNDING) * np.sqrt(self.sample.power)
        parts = [Bias(missed**2, 2 * moved * missed)]

        if self.sample.noise is None:  # The degrees of a random target are fitted independently.
            parts.append(rest.fitted(gains, targets.T @ targets))
            parts.append(rest.bias(gains, fit=self.moments))
        else:
            parts.append(rest.bias(gains, fit=rest))

        value, error = np.sum(parts, axis=0)
        as_noise = moved * np.sqrt(self.moments.variance(gains) * value)
        return Bias(value, error + 2 * as_noise)
