"""How much rounding may have changed what the fast routes return, and when it is believed.

These are estimates, not bounds: errors of random sign are taken to add in squares. The tests hold
them to the pivoted route on thousands of awkward designs. Unless it says otherwise, a function
returns its error in units of the machine epsilon.
"""

from typing import NamedTuple

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, SMALLEST_FLOAT, Array

TRUSTED = 1e-9
"""A result is kept if its estimated error is below this. Estimates are good to a factor of 30."""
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
        """An `error` is relative to the mean variance, so it is larger for an ε that gives less."""
        assert risk.signal is not None and risk.noise is not None and risk.cross is not None
        growth = np.sqrt(np.maximum(np.abs(mean_variance / risk.noise), 1))
        return cls(risk.noise, risk.signal, error * growth, risk.cross)

    @classmethod
    def unknown(cls, trials: int, points: int) -> "Estimate":
        return cls(*np.full((len(cls._fields), trials, points), np.inf))

    def put(self, points: np.ndarray | np.integer, found: "Estimate") -> None:
        for mine, theirs in zip(self, found, strict=True):
            mine[:, points] = theirs


class Sensitivity(NamedTuple):
    """What rounding in the factorisations does to V/τ²: a `relative` part and an `absolute` one."""

    relative: Array
    absolute: Array

    def error(self, variance: Array) -> Array:
        """The relative error itself."""
        return EPS * (self.relative + self.absolute / np.abs(variance))


def of_nested_cholesky(
    scaled_trace: Array, weighted_trace: Array, trace: Array, norm: Array
) -> Sensitivity:
    """From rounding each entry of A and of M, in Tr(M·A⁻²).

    The arguments are Tr(A⁻¹·diag A), Tr(A⁻¹·diag M), Tr A⁻¹ and ‖A⁻¹‖_F. The diagonals allow for
    rows of unequal size. Errors of random sign add up as the norm does, not as the trace.
    """
    share = norm / trace
    return Sensitivity(scaled_trace * share, weighted_trace * norm * share)


def of_eigen_path(values: Array, inverse: Array, weighted_gram: Array) -> Sensitivity:
    """The same, at each ζ, where the bulk has the eigenvalues `values` and A⁻¹ has `inverse`."""
    condition = BACKWARD_ERROR * values[:, -1:] * np.abs(inverse).max(axis=2)
    largest_entry = linalg.diagonal(weighted_gram).max(axis=1)[:, None]
    return Sensitivity(condition, largest_entry * (inverse**2).sum(axis=2))


def with_spikes(
    bulk: Sensitivity, inverse: Array, bulk_variance: Array, diagonals: dict[str, Array]
) -> Sensitivity:
    """Add the errors of Woodbury's identity, where `inverse` is S⁻¹.

    `diagonals` has those of S, YᵀPY, YᵀQY and g. Rounding in S changes Π by S's scaled condition
    number, and Π cancels most of the bulk's variance. Rounding in the two products meets S⁻¹ twice.
    """
    s, p, q, g = (linalg.row_dots(linalg.diagonal(inverse), diagonals[name]) for name in "spqg")
    from_products = q * (p + g) / inverse.shape[1]
    return Sensitivity(bulk.relative + s, bulk.absolute + s * bulk_variance + from_products)


def in_wide_bias(
    bias: Array, variance: Array, cancelled: Array, residual: Array, rows: np.ndarray
) -> Array:
    """B's relative error itself, from the terms `cancelled` in it and the normal equations.

    Their `residual` acts as a change in the responses, which moves √B as noise moves √V.
    """
    scale = np.maximum(np.abs(bias), SMALLEST_FLOAT)
    shift = np.sqrt(linalg.row_dots(residual, residual) * np.abs(variance / rows))
    return EPS * cancelled / scale + shift / scale**0.5


def of_tall_cholesky(condition: Array, inverse: Array, column_sizes: Array) -> Sensitivity:
    """From S's scaled `condition` number, and from rounding G's entries in Tr(S⁻¹GS⁻¹)."""
    return Sensitivity(condition, linalg.row_dots(linalg.row_dots(inverse, inverse), column_sizes))


def of_factor_svd(singular: Array, inverse: Array, cholesky_condition: Array) -> Array:
    """The backward error of XᵀX, at each ζ, when it comes from the SVD of a Cholesky factor.

    Both parts are taken where they matter most, at the smallest eigenvalue of XᵀX + ζ.
    """
    smallest = 1 / inverse.max(axis=2)
    from_cholesky = np.where(cholesky_condition > 0, cholesky_condition, np.nan) * smallest
    return BACKWARD_ERROR * singular[:, :1] * np.sqrt(smallest) + from_cholesky


def in_tall_path(
    backward_error: Array, inverse: Array, weights: Array, found: tuple[Array, Array], missed: Array
) -> Array:
    """The relative error itself of (V/τ², B), when XᵀX is off by `backward_error`.

    It moves each eigenvalue, and mixes large entries of `missed` = β − β̂ into those that Σ weighs.
    """
    (variance, bias), d = found, inverse.shape[2]
    gain = linalg.row_dots(inverse * inverse, weights)
    in_variance = backward_error * (np.abs(inverse).max(axis=2) + gain / np.abs(variance) / d)
    mixing = np.sqrt(linalg.row_dots(missed, missed) / np.maximum(bias, SMALLEST_FLOAT) / d)
    return EPS * (in_variance + mixing * (1 + backward_error * np.sqrt(gain)))


def of_square_inverse(row_size: float, inverse_norm: float, cancellation: float) -> Array:
    """The relative error itself, from Z₁'s condition and from what cancels in the bias.

    A row far below the expected size may be round-off, so the size is never taken as less than 1.
    """
    return np.array(EPS * max(row_size, 1) * inverse_norm * (1 + cancellation))


def of_null_fit(null: Array, fit: Array, weights: Array, b: Array, missed: Array) -> float:
    """How much larger than the bias vector `missed` its terms are, for errors of N's typical size.

    They meet b in the weighted Nᵀb, and the fit's own coefficients in the residual.
    """
    size, weighted = linalg.norm(null) / len(null) ** 0.5, weights * weights * b
    spread = linalg.norm(null @ ((fit / weights) @ (fit / weights).T)) * linalg.norm(
        weighted - weights * weights * missed
    )
    return (
        size
        * (spread / null.shape[1] ** 0.5 + linalg.norm(fit @ b))
        / max(linalg.norm(missed), SMALLEST_FLOAT)
    )
