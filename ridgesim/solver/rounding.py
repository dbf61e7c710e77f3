"""How much rounding may have changed what the fused routes return, and when it is trusted.

These are estimates, not bounds: errors of random sign are taken to add in squares. The tests check
them by the pivoted route on thousands of awkward designs. Each function uses the letters of the
route that calls it. A `Sensitivity` is in units of the machine epsilon.
"""

from typing import NamedTuple

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, SMALLEST_FLOAT, Array

TRUSTED = 1e-9
"""A result is used if its estimated error is below this. Estimates are good to a factor of 30."""
BACKWARD_ERROR = 4
"""An eigensolver's or an SVD's result is exact for a matrix within this much of the given norm."""


class Estimate(NamedTuple):
    """V/τ² and B, each (trials, points), and an estimate of their relative rounding error.

    With sampled noise V is that of the one ε, and `cross` is the risk's term in τ.
    """

    variance: Array
    bias: Array
    error: Array
    cross: Array = np.zeros(1)

    @classmethod
    def of_sampled(cls, risk: Terms, mean_variance: Array, error: Array) -> "Estimate":
        """Make the estimate for one sampled ε.

        `error` is relative to the variance averaged over ε, so it grows for an ε that gives less.
        """
        assert risk.signal is not None and risk.noise is not None and risk.cross is not None
        growth = np.sqrt(np.maximum(np.abs(mean_variance / risk.noise), 1))
        return cls(risk.noise, risk.signal, error * growth, risk.cross)

    @classmethod
    def unknown(cls, trials: int, points: int) -> "Estimate":
        """Return an estimate whose every entry is infinite, to be filled in."""
        return cls(*np.full((len(cls._fields), trials, points), np.inf))

    def put(self, points: np.ndarray | np.integer, found: "Estimate") -> None:
        """Store what a route has `found` at these points."""
        for target, values in zip(self, found, strict=True):
            target[:, points] = values


class Sensitivity(NamedTuple):
    """What rounding in the factorisations does to V/τ²: a `relative` part and an `absolute` one."""

    relative: Array
    absolute: Array

    def error(self, variance: Array) -> Array:
        """Return the relative error of this V/τ²."""
        return EPS * (self.relative + self.absolute / np.abs(variance))

    def at(self, point: int) -> "Sensitivity":
        """Pick one point from parts that are (trials, points)."""
        return Sensitivity(self.relative[:, point], self.absolute[:, point])


class SpikeDiagonals(NamedTuple):
    """The diagonals of S, YᵀPY and YᵀQY, each (trials, spikes), and g, (spikes,)."""

    s: Array
    ypy: Array
    yqy: Array
    g: Array


def of_cholesky(
    scaled_trace: Array, weighted_trace: Array, trace: Array, norm: Array
) -> Sensitivity:
    """Estimate what rounding each entry of the bulk's A and M does to Tr(M·A⁻²).

    The arguments are Tr(A⁻¹·diag A), Tr(A⁻¹·diag M), Tr A⁻¹ and ‖A⁻¹‖_F. The diagonals allow for
    rows of unequal size. Errors of random sign add up as the norm does, not as the trace.
    """
    share = norm / trace
    return Sensitivity(scaled_trace * share, weighted_trace * norm * share)


def of_eigen_path(values: Array, inverse: Array, weighted_gram: Array) -> Sensitivity:
    """Estimate what rounding does to Tr(M·A⁻²) at each ζ, when it comes from eigenvectors.

    A at ζ = 0 has the increasing eigenvalues `values`, (trials, n). A⁻¹ has the eigenvalues
    `inverse`, (trials, points, n).
    """
    condition = BACKWARD_ERROR * values[:, -1:] * np.abs(inverse).max(axis=2)
    largest_entry = linalg.diagonal(weighted_gram).max(axis=1)[:, None]
    return Sensitivity(condition, largest_entry * (inverse**2).sum(axis=2))


def with_spikes(
    bulk: Sensitivity, s_inverse: Array, bulk_variance: Array, diagonals: SpikeDiagonals
) -> Sensitivity:
    """Add the errors of Woodbury's identity to those of the bulk.

    Rounding in S changes Π by S's scaled condition number, and Π cancels most of the bulk's
    variance. Rounding in YᵀPY and YᵀQY is multiplied by S⁻¹ twice.
    """
    inverse_diagonal = linalg.diagonal(s_inverse)
    condition = linalg.row_dots(inverse_diagonal, diagonals.s)
    p_size = linalg.row_dots(inverse_diagonal, diagonals.ypy)
    q_size = linalg.row_dots(inverse_diagonal, diagonals.yqy)
    g_size = linalg.row_dots(inverse_diagonal, diagonals.g)

    from_products = q_size * (p_size + g_size) / s_inverse.shape[1]
    absolute = bulk.absolute + condition * bulk_variance + from_products
    return Sensitivity(bulk.relative + condition, absolute)


def in_wide_bias(
    bias: Array, variance: Array, cancelled: Array, residual: Array, rows: np.ndarray
) -> Array:
    """Return B's relative error, from the terms `cancelled` in it and from the normal equations.

    Their `residual` acts as a change in the responses, which moves √B as noise moves √V.
    """
    scale = np.maximum(np.abs(bias), SMALLEST_FLOAT)
    shift = np.sqrt(linalg.row_dots(residual, residual) * np.abs(variance / rows))
    return EPS * cancelled / scale + shift / scale**0.5


def of_tall_cholesky(condition: Array, inverse: Array, column_sizes: Array) -> Sensitivity:
    """Estimate the error of Tr(S⁻¹GS⁻¹), from S's scaled `condition` and from rounding G."""
    squared_row_norms = linalg.row_dots(inverse, inverse)
    return Sensitivity(condition, linalg.row_dots(squared_row_norms, column_sizes))


def of_factor_svd(singular: Array, inverse: Array, cholesky_condition: Array) -> Array:
    """Return XᵀX's backward error at each ζ, in epsilons, after the SVD of a Cholesky factor.

    Both steps' errors are taken where they matter most, at the smallest eigenvalue of XᵀX + ζ.
    """
    smallest = 1 / inverse.max(axis=2)
    from_cholesky = np.where(cholesky_condition > 0, cholesky_condition, np.nan) * smallest
    from_svd = BACKWARD_ERROR * singular[:, :1] * np.sqrt(smallest)
    return from_svd + from_cholesky


def in_tall_path(
    backward_error: Array,
    inverse: Array,
    weights: Array,
    variance: Array,
    bias: Array,
    missed: Array,
) -> Array:
    """Return the relative error of V/τ² and B, when XᵀX is off by `backward_error` epsilons.

    That moves each eigenvalue, and it mixes large entries of `missed` = β − β̂ into those that Σ
    weighs. `inverse` has the eigenvalues of (XᵀX + ζ)⁻¹, and `weights` has wᵀΣw for each vector.
    """
    d = inverse.shape[2]
    gain = linalg.row_dots(inverse * inverse, weights)
    in_variance = backward_error * (np.abs(inverse).max(axis=2) + gain / np.abs(variance) / d)

    mixing = np.sqrt(linalg.row_dots(missed, missed) / np.maximum(bias, SMALLEST_FLOAT) / d)
    in_bias = mixing * (1 + backward_error * np.sqrt(gain))
    return EPS * (in_variance + in_bias)


def of_square_inverse(row_size: float, inverse_norm: float, cancellation: float) -> Array:
    """Return the square route's relative error, from Z₁'s condition and what cancels in the bias.

    A row far below the expected size may be round-off, so the size is never taken as less than 1.
    """
    return np.array(EPS * max(row_size, 1) * inverse_norm * (1 + cancellation))


def of_null_fit(null: Array, fit: Array, weights: Array, b: Array, missed: Array) -> float:
    """Return how much larger than the bias vector `missed` its terms are.

    An error in N, of the typical size of N's entries, acts in two ways. It is multiplied by the
    fit's weighted residual, and by the fit's coefficients.
    """
    typical_size = linalg.norm(null) / len(null) ** 0.5
    normal_inverse = (fit / weights) @ (fit / weights).T  # (NᵀW²N)⁻¹, with W = diag(weights).
    weighted_residual = weights * weights * b - weights * weights * missed

    by_residual = linalg.norm(null @ normal_inverse) * linalg.norm(weighted_residual)
    by_coefficients = linalg.norm(fit @ b)
    terms = typical_size * (by_residual / null.shape[1] ** 0.5 + by_coefficients)
    return terms / max(linalg.norm(missed), SMALLEST_FLOAT)
