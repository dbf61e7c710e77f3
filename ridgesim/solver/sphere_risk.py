"""The risk of a linear fit on the sphere, and how far rounding and truncation may have moved it.

`sampler/sphere.py` gives the formulas. The three terms of B cancel when the bias is small, and a
large A magnifies every error in Ω. Errors in different entries are taken to add in squares.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array
from ridgesim.numerics.zonal import ENTRY_ROUNDING
from ridgesim.sampler.sphere import SphereSample
from ridgesim.sampler.sphere_harmonics import LowDegrees

SPHERE_TRUSTED = 5e-8
"""A risk is kept if its estimated error is below this. The estimates err on the high side."""


@dataclass(frozen=True)
class Value:
    """A number at each point, or just one, and what rounding may have done to it, given A."""

    value: Any
    error: Any

    def __add__(self, other: "Value") -> "Value":
        return Value(self.value + other.value, self.error + other.error)


class Sums(NamedTuple):
    """B, V/τ², and Tr(AᵀTA), which is the mean squared norm of the fit's coefficients."""

    bias: Value
    variance: Value
    on_target: Any


class Instability(NamedTuple):
    """How far A itself may be off, at each point.

    Attributes
    ----------
    relative
        The share by which that changes B and V.
    leak
        The share of the target that it lets into the fit's error.
    in_kernel
        The error of an entry of the kernel matrix, which acts on the coefficients as noise does.
    """

    relative: Array | float
    leak: Array | float = 0.0
    in_kernel: Array | float = 0.0


class LinearMap(NamedTuple):
    """A, (n, m), which is NaN if it could not be found, and how far it may be off."""

    matrix: Array
    instability: Instability


def trusted_risk(
    sample: SphereSample, sums: Sums, instability: Instability, sampled: Terms | None
) -> Terms:
    """Return the risk, with NaN where it may be inaccurate. `sampled` has the terms of one ε."""
    bias = sums.bias.value
    variance = sums.variance.value
    moved_fit = instability.leak * np.sqrt(sample.power)
    moved_fit = moved_fit + instability.in_kernel * np.sqrt(np.abs(variance * sums.on_target))
    bias_error = sums.bias.error + instability.relative * bias + 2 * moved_fit * np.sqrt(bias)
    variance_error = sums.variance.error + instability.relative * variance

    risk = Terms(bias, variance)
    if sampled is not None:
        assert sampled.noise is not None
        risk = Terms(bias, sampled.noise, sampled.cross)
        # Those errors are relative to the mean variance, so they weigh more on an ε that has less.
        variance = np.minimum(variance, np.sqrt(variance * sampled.noise))
    is_accurate = bias_error <= SPHERE_TRUSTED * bias
    is_accurate &= variance_error <= SPHERE_TRUSTED * variance
    return risk.apply(lambda term: np.where(is_accurate & np.isfinite(term), term, np.nan))


def cancelling_terms(sample: SphereSample, overlap: Array, fitted: Array, variance: Array) -> Array:
    """Return the size of B's terms, given Tr(AᵀC) and Tr(AΩAᵀT). An error in T acts as noise."""
    return sample.power * (1 + variance) + 2 * np.abs(overlap) + fitted


def risk_of_map(sample: SphereSample, fit: LinearMap) -> Terms:
    """Return the risk of the fit whose coefficients are Aᵀy, with terms of the shape (1,)."""
    a, instability = fit
    return trusted_risk(sample, _sums_of_map(sample, a), instability, _noise_terms(sample, a))


def _sums_of_map(sample: SphereSample, a: Array) -> Sums:
    """Add up the terms of B and V as they stand."""
    omega = sample.second_moments
    cross = sample.cross_moments
    half_omega = linalg.times_half(a, omega.matrix)  # AΩAᵀ is this times Aᵀ, plus its transpose.
    if sample.noise is None:
        on_targets = sample.target_moments.matrix @ a
    else:
        on_targets = sample.targets.T @ (sample.targets @ a)

    def dot(left: Array, right: Array) -> Array:
        return np.array([linalg.inner(left, right)])

    fitted = 2 * dot(half_omega, on_targets)
    variance = 2 * dot(half_omega, a)
    overlap = dot(a, cross.matrix)
    on_noise = dot(a, a)

    # An entry of either product is rounded as its largest terms are, however much they cancel.
    rounded = sample.power * linalg.norm(half_omega) + omega.largest * linalg.norm(on_targets)
    terms = cancelling_terms(sample, overlap, fitted, variance)
    terms += np.sqrt(on_noise) * rounded / np.sqrt(sample.n)
    terms += cross.largest * np.sqrt(sample.n * on_noise)  # Errors in C may all have one sign.
    on_target = dot(a, on_targets)
    bias = Value(
        sample.power - 2 * overlap + fitted, ENTRY_ROUNDING * terms + omega.error * on_target
    )
    return Sums(bias, Value(variance, omega.error * on_noise), on_target)


def _noise_terms(sample: SphereSample, a: Array) -> Terms | None:
    """Return what one ε adds to the risk, if it is sampled."""
    if sample.noise is None:
        return None
    from_noise = sample.noise[None] @ a
    tested = from_noise @ sample.second_moments.matrix
    cross = 2 * (np.vecdot(tested, sample.targets @ a) - from_noise @ sample.overlaps)
    return Terms(noise=np.vecdot(tested, from_noise), cross=cross)


def risk_by_harmonics(low: LowDegrees, fit: LinearMap) -> Terms:
    """Do as `risk_of_map` does, with the low degrees written out so that far less cancels."""
    a, instability = fit
    sample = low.sample
    rest = low.rest
    sums = _sums_of_map(rest, a)
    along_basis = a @ low.basis.T  # (n, h)
    low_variance = linalg.inner(along_basis, along_basis)
    in_basis = 2 * low.basis_error * linalg.norm(a) * np.sqrt(low_variance)
    variance = sums.variance + Value(low_variance, in_basis)

    targets, coordinates = low.targets()
    fits = targets @ a
    missed = targets @ along_basis - coordinates
    on_target = linalg.inner(fits, fits)
    low_bias = linalg.inner(missed, missed)
    bias = sums.bias
    sampled = _noise_terms(rest, a)
    if sample.noise is None:  # A low target's fit has high degrees, and a high target's low ones.
        in_high = linalg.quadratic_trace(fits, rest.second_moments.matrix)
        bias += Value(in_high, rest.second_moments.error * on_target)
        low_bias += linalg.quadratic_trace(along_basis.T, rest.target_moments.matrix)
        bias += Value(0, rest.target_moments.error * low_variance)
        on_target += sums.on_target
    else:
        assert sampled and sampled.noise is not None and sampled.cross is not None
        from_noise = sample.noise[None] @ along_basis
        noise = sampled.noise + np.vecdot(from_noise, from_noise)
        sampled = Terms(noise=noise, cross=sampled.cross + 2 * np.vecdot(missed, from_noise))

    bias += Value(low_bias, 2 * low.basis_error * np.sqrt(low_bias * on_target))
    leak = instability.leak + low.error * np.sqrt(1 + variance.value)
    sums = Sums(bias, variance, on_target)
    return trusted_risk(sample, sums, instability._replace(leak=leak), sampled)
