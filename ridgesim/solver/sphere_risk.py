"""The risk of a linear fit on the sphere, and how far rounding and truncation may have moved it.

`sampler/sphere.py` gives the formulas. The three terms of B cancel when the bias is small, and a
large A magnifies every error in Ω. Errors in different entries are taken to add in squares.
"""

from typing import NamedTuple

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array
from ridgesim.numerics.zonal import ENTRY_ROUNDING
from ridgesim.sampler.sphere import SphereSample

SPHERE_TRUSTED = 5e-8
"""A risk is kept if its estimated error is below this. The estimates err on the high side."""


class Sums(NamedTuple):
    """What is added up from each point's map A. Each is (points,), or one number.

    Attributes
    ----------
    bias, variance
        B and Tr(AΩAᵀ).
    bias_error
        What rounding does to B, given A.
    on_target, on_noise
        Tr(AᵀTA) and Tr(AᵀA), which are the mean squared norms of the fit's coefficients.
    """

    bias: Array
    variance: Array
    bias_error: Array
    on_target: Array
    on_noise: Array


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


def trusted_risk(
    sample: SphereSample, sums: Sums, instability: Instability, sampled: Terms | None
) -> Terms:
    """Return the risk, with NaN where it may be inaccurate. `sampled` has the terms of one ε."""
    bias, variance, bias_error, on_target, on_noise = sums
    moved_fit = instability.leak * np.sqrt(sample.power)
    moved_fit = moved_fit + instability.in_kernel * np.sqrt(np.abs(variance * on_target))

    bias_error = bias_error + instability.relative * bias + 2 * moved_fit * np.sqrt(bias)
    variance_error = instability.relative * variance + sample.second_moments.error * on_noise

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


def risk_of_map(sample: SphereSample, a: Array, instability: Instability) -> Terms:
    """Return the risk of the fit whose coefficients are Aᵀy, with terms of the shape (1,)."""
    omega = sample.second_moments
    cross = sample.cross_moments
    half_omega = linalg.times_half(a, omega.matrix)  # AΩAᵀ is this times Aᵀ, plus its transpose.
    if sample.noise is None:
        on_targets = sample.target_moments.matrix @ a
    else:
        on_targets = sample.targets.T @ (sample.targets @ a)

    def dot(left: Array, right: Array) -> Array:
        return np.array([np.vecdot(left, right).sum()])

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
    bias_error = ENTRY_ROUNDING * terms + omega.error * on_target
    sums = Sums(sample.power - 2 * overlap + fitted, variance, bias_error, on_target, on_noise)
    return trusted_risk(sample, sums, instability, _noise_terms(sample, a))


def _noise_terms(sample: SphereSample, a: Array) -> Terms | None:
    """Return what one ε adds to the risk, if it is sampled."""
    if sample.noise is None:
        return None
    from_noise = sample.noise[None] @ a
    tested = from_noise @ sample.second_moments.matrix
    cross = 2 * (np.vecdot(tested, sample.targets @ a) - from_noise @ sample.overlaps)
    return Terms(noise=np.vecdot(tested, from_noise), cross=cross)
