from dataclasses import replace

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
    vectors, outside = system.vectors, _outside_range(system)
    squares = np.square(vectors)

    def by_row(weights: Array) -> Array:
        """M = U·diag(weights)·Uᵀ: its diagonal, MXβ, and Mε or else the diagonal of M²."""
        if system.noise is None:
            noise = np.square(weights) @ squares
        else:
            noise = (weights * system.split_noise[0]) @ vectors
        signal = (weights * system.response[:, None]) @ vectors
        return np.array(np.broadcast_arrays(weights @ squares, signal, noise))

    parts = by_row(system.relative_resolvent(ridge))
    if system.nullity:
        shrunk = by_row(system.shrinkage(ridge))
        shrunk[0] += outside
        shrunk[1] += 0 if system.unexplained is None else system.unexplained[:, None]
        shrunk[2] += outside if system.noise is None else system.split_noise[1]
        parts = np.where(outside == 0, parts, shrunk)
    diagonal, signal, noise = parts
    # What is left of a row's diagonal may be no more than the error of the eigenvectors.
    diagonal[np.abs(diagonal) * TRUSTED < system.vector_error] = np.nan
    signal, noise = (
        signal / diagonal,
        (np.sqrt(noise) if system.noise is None else noise) / diagonal,
    )
    if system.design and ridge.min() >= 0:
        for row in np.flatnonzero(np.isnan(diagonal[0]).any(axis=0)).tolist():
            for k, design in enumerate(system.design.outputs()):
                signal[k, :, row], noise[k, :, row] = _refit(design, row, ridge)
    total = Terms.squared_norm(signal, noise).apply(lambda term: term / signal.shape[2])
    return replace(total, cross=None) if system.noise is None else total


def _outside_range(system: Eigensystem) -> Array:
    """1 − Hᵢᵢ at λ = 0, as (trials, 1, rows). It is zero for a row that no others explain."""
    vectors = system.vectors
    if not system.nullity:
        return np.zeros_like(vectors[:, :1])
    if system.unspanned is not None:
        return system.unspanned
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
    """One row's error from the signal and from the noise (or its deviation), by leaving it out."""
    others, found = Pivoted(design.on_rows(np.arange(len(design.x)) != row)), []
    for zeta in ridge:
        [signal], noise = others.errors(zeta, design.x[[row]])
        own = np.sqrt(1 + noise @ noise) if design.noise is None else design.noise[row] + noise[0]
        found.append((signal + (0 if design.unexplained is None else design.unexplained[row]), own))
    return np.transpose(found)
