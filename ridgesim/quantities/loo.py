import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array
from ridgesim.quantities.base import Quantity
from ridgesim.sampler.sample import ExplicitDesign
from ridgesim.solver.eigensystem import Eigensystem
from ridgesim.solver.fit import Fit
from ridgesim.solver.pivoted import QR_NOISE, Pivoted
from ridgesim.solver.rounding import TRUSTED
from ridgesim.theory.risk import Prediction

HIGH_LEVERAGE = 0.999
"""Above this, 1 − Hᵢᵢ loses too many digits as a difference."""


class LeaveOneOut(Quantity):
    """The mean squared leave-one-out error, at the same nλ."""

    name, title, place = "loo", "Leave-one-out", 6
    needs_rows = True
    peak_margin = 1

    def measure(self, fit: Fit) -> Terms:
        return fit.from_eigensystem(_mean_square, through_kernel=True)

    def predict(self, theory: Prediction) -> Terms:
        return theory.test_error


def _mean_square(system: Eigensystem, ridge: Array) -> Terms:
    """Leaving out row i turns its residual ((I − H)y)ᵢ into that over 1 − Hᵢᵢ.

    For a row that is fitted exactly at λ = 0 both are ζ times those of K⁻¹, and ζ cancels.
    """
    squares, outside = np.square(system.vectors), _outside_range(system)

    def by_row(weights: Array) -> Array:
        """The diagonals of U·diag(weights)·Uᵀ and of its square, and its product with Xβ."""
        product = (weights * system.response[:, None]) @ system.vectors
        return np.array([weights @ squares, np.square(weights) @ squares, product])

    parts = by_row(system.resolvent(ridge))
    if system.nullity:
        parts = np.where(outside == 0, parts, by_row(system.shrinkage(ridge)))
    diagonal, square_diagonal, residual = parts
    diagonal = diagonal + outside
    # What is left of a row's diagonal may be no more than the error of the eigenvectors.
    diagonal[diagonal * TRUSTED < system.vector_error] = np.nan
    signal, noise = (residual / diagonal) ** 2, (square_diagonal + outside) / diagonal**2
    if system.design:
        for row in np.flatnonzero(np.isnan(diagonal[0]).any(axis=0)).tolist():
            noise[0, :, row], signal[0, :, row] = _refit(system.design, row, ridge)
    return Terms(signal=signal.mean(axis=2), noise=noise.mean(axis=2))


def _outside_range(system: Eigensystem) -> Array:
    """1 − Hᵢᵢ at λ = 0, as (trials, 1, rows). It is zero for a row that no others explain."""
    vectors = system.vectors
    if not system.nullity:
        return np.zeros_like(vectors[:, :1])
    outside = 1 - np.einsum("tki,tki->ti", vectors, vectors)[:, None]
    if not system.design:
        return np.where(outside * TRUSTED > system.vector_error, outside, np.nan)
    # Where the difference cancels, take the distance of the row's unit vector from X's range.
    rows = np.flatnonzero(outside < 1 - HIGH_LEVERAGE)
    projected = vectors[0][:, rows].T @ vectors[0]
    projected[np.arange(len(rows)), rows] -= 1
    distance = np.sqrt(linalg.row_dots(projected, projected))
    outside[0, 0, rows] = np.where(distance > QR_NOISE + system.design.entry_error, distance**2, 0)
    return outside


def _refit(design: ExplicitDesign, row: int, ridge: Array) -> Array:
    """The noise and signal terms of one row's error, by really leaving it out."""
    others = Pivoted(design._replace(x=np.delete(design.x, row, axis=0)))
    variance, bias = np.transpose([others.risk(zeta, design.x[[row]]) for zeta in ridge])
    return np.array([1 + variance, bias])
