"""The quick route for the mean risk of kernel ridge on the sphere, with H = (K + nλI)⁻¹.

Nearly all of the risk comes from the h low degrees. With Φ for their harmonics, ΦH takes only 2hn²
steps. What the other degrees add takes all of H, and n³ steps. But it is usually so small a share
that float32 gives it to more digits than are needed, in half the time.
"""

from functools import cached_property

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array
from ridgesim.numerics.zonal import ENTRY_ROUNDING, Entries
from ridgesim.sampler.sphere import SphereSample
from ridgesim.sampler.sphere_harmonics import LowDegrees
from ridgesim.solver.filters import Filters
from ridgesim.solver.route import RiskRoute
from ridgesim.solver.sphere_risk import Instability, Sums, Value, trusted_risk

LOW_SHARE = 0.5
"""More harmonics than this share of n cost more than they save."""
ROUNDINGS = 4
"""An entry is rounded about so many times on its way into a trace."""


def _in_units(matrix: Array, unit: float, precision: type) -> Array:
    """Return matrix/unit. With entries near 1, float32 can hold their products."""
    scaled: Array = np.empty(matrix.shape, precision)
    return np.multiply(matrix, 1 / unit if unit else 0, out=scaled)


class HighDegrees:
    """The sums over the degrees that are not low, in one `precision`, given H's Cholesky factor.

    Attributes
    ----------
    on_noise, inverse_norm
        Tr H², and a number that is at least ‖H‖.
    variance
        Tr(HΩH), for the Ω of these degrees.
    """

    def __init__(self, rest: SphereSample, factor: Array, precision: type) -> None:
        """Find H, and the lower triangle of H², in units that float32 can hold."""
        self.rest = rest
        self.precision = precision
        self.epsilon = float(np.finfo(precision).eps)
        self.unit = float(factor[0, 0]) ** -2  # The typical size of H.
        self.inverse = linalg.inverse_from_cholesky(_in_units(factor, factor[0, 0], precision))
        self.omega = self._scaled(rest.second_moments)

        [squared] = linalg.set_gram(np.zeros_like(self.inverse)[None], self.inverse[None])
        diagonal = squared.diagonal().astype(float)
        self.on_noise = self.unit**2 * diagonal.sum()
        self.inverse_norm = self.unit * (2 * linalg.inner(squared, squared)) ** 0.25
        self.rounding = self.epsilon * (ROUNDINGS + np.sqrt(self.inverse_norm / self.unit))

        trace = 2 * linalg.inner(squared, self.omega) - diagonal @ self.omega.diagonal()
        value = self.unit**2 * rest.second_moments.largest * trace
        self.variance = Value(value, self.rounding * abs(value) + self._in_omega * self.on_noise)

    def _scaled(self, entries: Entries) -> Array:
        return _in_units(entries.matrix, entries.largest, self.precision)

    @property
    def _in_omega(self) -> float:
        """Return how far an entry of Ω may be off."""
        omega = self.rest.second_moments
        return omega.error + ROUNDINGS * self.epsilon * omega.largest

    def mean_square(self, fits: Array) -> Value:
        """Return what fits with these coefficients, (fits, n), have in these degrees."""
        size = linalg.norm(fits)
        trace = linalg.quadratic_trace(_in_units(fits, size, self.precision), self.omega)
        value = size**2 * self.rest.second_moments.largest * trace
        return Value(value, ROUNDINGS * self.epsilon * abs(value) + self._in_omega * size**2)

    def bias(self) -> tuple[Value, float]:
        """Return the error in these degrees of the fit to these degrees, and its Tr(HTH)."""
        rest = self.rest
        cross = rest.cross_moments
        with_target = self._scaled(rest.target_moments) @ self.inverse
        scale = rest.power * self.unit**2
        on_target = scale * abs(linalg.inner(with_target, self.inverse))
        fitted = linalg.inner(with_target, self.inverse @ self.omega)
        fitted *= scale * rest.second_moments.largest
        overlap = self.unit * cross.largest * linalg.inner(self.inverse, self._scaled(cross))

        terms = abs(fitted) + 2 * abs(overlap) + rest.power * abs(self.variance.value)
        terms += cross.largest * np.sqrt(rest.n * self.on_noise)
        error = self.rounding * terms + self._in_omega * on_target + ENTRY_ROUNDING * rest.power
        return Value(rest.power - 2 * overlap + fitted, error), on_target


class MeanKernelRoute(RiskRoute):
    """It tries the high degrees in float32, and again in float64 if too few digits are left."""

    def __init__(self, sample: SphereSample) -> None:
        self.sample = sample

    @cached_property
    def _low(self) -> LowDegrees:
        return LowDegrees(self.sample, most=LOW_SHARE * self.sample.n)

    def risk(self, filters: Filters) -> Terms:
        found = Terms.unknown((1, len(filters)), has_cross=False)
        for k in np.flatnonzero(filters.is_ridge).tolist():
            factor = linalg.shifted_cholesky(self.sample.values.matrix, filters.ridge[k])
            if np.isnan(factor[0, 0]):
                continue
            solved = linalg.solve_cholesky(factor, self._low.harmonics)
            for precision in (np.float32, np.float64):
                if found[0, k].is_unknown:
                    high = HighDegrees(self._low.rest, factor, precision)
                    found[0, k] = self._added_up(solved, high, filters.ridge[k])
        return found

    def _added_up(self, solved: Array, high: HighDegrees, ridge: float) -> Terms:
        """Return the risk, or NaN if it may be inaccurate. `solved` is ΦH, (h, n)."""
        low = self._low
        rest = low.rest
        along_basis = low.xi[:, None] ** 2 * solved
        low_variance = linalg.inner(along_basis, along_basis)
        in_basis = 2 * low.basis_error * np.sqrt(low_variance * high.on_noise)
        variance = Value(low_variance, in_basis) + high.variance

        # Each low harmonic is a target. Its fit misses some of it, and has high degrees too.
        is_target = low.amplitudes > 0
        fits = low.amplitudes[is_target, None] * solved[is_target]
        missed = linalg.norm(np.diag(low.amplitudes)[is_target] - fits @ low.basis.T)
        on_target = linalg.inner(fits, fits)
        bias = Value(missed**2, 2 * missed * low.basis_error * np.sqrt(on_target))
        bias += high.mean_square(fits)

        if rest.power:  # The fit to the rest of the target has both kinds of degree as well.
            target = rest.target_moments
            in_low = linalg.quadratic_trace(along_basis, target.matrix)
            in_high, on_rest = high.bias()
            error = target.error * low_variance + 2 * low.basis_error * np.sqrt(in_low * on_rest)
            bias += Value(in_low, error) + in_high
            on_target += on_rest

        in_kernel = self.sample.values.error + EPS * abs(ridge)
        leak = low.error * np.sqrt(1 + variance.value)
        instability = Instability(2 * in_kernel * high.inverse_norm, leak, in_kernel)
        return trusted_risk(self.sample, Sums(bias, variance, on_target), instability, sampled=None)
