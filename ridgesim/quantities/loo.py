from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgesim.model.abilities import Ability, Declaration
from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array
from ridgesim.quantities.base import Quantity
from ridgesim.quantities.training_error import TrainingError
from ridgesim.solver.decomposition import Decomposition, Split
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import Fit
from ridgesim.solver.rounding import TRUSTED
from ridgesim.solver.row_blocks import rows_in_block
from ridgesim.theory.risk import Prediction

LEAVE_ONE_OUT = Declaration("`loo: true`", needs=(Ability.LEAVE_ONE_OUT, Ability.FILTER))


class LeaveOneOut(Quantity):
    """The mean squared leave-one-out error, at the same nλ."""

    name = "loo"
    title = "Leave-one-out"
    place = 6
    needs_rows = True
    peak_margin = 1
    declaration = LEAVE_ONE_OUT
    rising_floor = TrainingError()  # Each residual is divided by 1 − Hᵢᵢ, which is at most 1.

    def measure(self, fit: Fit) -> Terms:
        return fit.from_decomposition(_mean_square, needs_only_kernel=True)

    def predict(self, theory: Prediction) -> Terms:
        return theory.loo


class _ByRow(NamedTuple):
    """What a symmetric matrix M does at each row. Each array is (trials, outputs, points, rows).

    `noise` is Mε if ε is sampled, and otherwise its mean square, which is the diagonal of M².
    """

    diagonal: Array
    signal: Array
    noise: Array


def _mean_square(decomposition: Decomposition, filters: Filters) -> Terms:
    """Add up the rows' squared errors, a block of rows at a time."""
    residuals = _Residuals(decomposition, filters)
    fits = decomposition.signal.inside.shape[1] * len(filters)
    step = rows_in_block(fits)
    blocks = [slice(start, start + step) for start in range(0, residuals.rows, step)]
    sums = Terms.joined([_squared_errors(residuals, block) for block in blocks], axis=1)
    return sums.apply(lambda term: term.sum(axis=1) / filters.n)


class _Residuals:
    """I − H at each row, up to a factor that may differ from row to row.

    At a row that least squares fits exactly, every part has the factor λ. That is left out, so
    that λ = 0 gives the limit.
    """

    def __init__(self, decomposition: Decomposition, filters: Filters) -> None:
        self.decomposition = decomposition
        self.filters = filters
        self.rows = decomposition.left_vectors.shape[2]

    @cached_property
    def _psi(self) -> Array:
        return self.filters.at(self.decomposition.eigenvalues).psi

    @cached_property
    def _relative_psi(self) -> Array:
        return self.filters.relative_psi(self.decomposition.eigenvalues)

    @cached_property
    def _unreached(self) -> Array:
        return self.decomposition.unreached_shares()

    def at(self, rows: slice) -> _ByRow:
        """Return what it does at some of the rows."""
        decomposition = self.decomposition
        if not decomposition.nullity:
            return self._inside(self._relative_psi, rows)

        unreached = self._unreached[:, None, None, rows]
        diagonal, signal, noise = self._inside(self._psi, rows)
        diagonal += unreached
        signal += self._outside(decomposition.signal, rows)
        if decomposition.noise is None:
            noise += unreached
        else:
            noise += self._outside(decomposition.split_noise, rows)
        whole = _ByRow(diagonal, signal, noise)

        is_fitted_exactly = unreached == 0
        if not is_fitted_exactly.any():
            return whole
        pairs = zip(self._inside(self._relative_psi, rows), whole, strict=True)
        return _ByRow(*(np.where(is_fitted_exactly, *pair) for pair in pairs))

    def _inside(self, weights: Array, rows: slice) -> _ByRow:
        """Take M = U·diag(weights)·Uᵀ, for weights of the shape (trials, points, r)."""
        decomposition = self.decomposition
        vectors = decomposition.left_vectors[:, None, :, rows]
        squared_vectors = np.square(vectors)
        weights = weights[:, None]

        signal = (weights * decomposition.signal.inside[:, :, None]) @ vectors
        if decomposition.noise is None:
            noise = np.square(weights) @ squared_vectors
        else:
            noise = (weights * decomposition.split_noise.inside[:, :, None]) @ vectors
        return _ByRow(weights @ squared_vectors, signal, noise)

    def _outside(self, y: Split, rows: slice) -> Array:
        """Return the part of y outside X's range, as (trials, outputs, 1, rows)."""
        return np.broadcast_to(y.outside, (*y.outside.shape[:2], self.rows))[:, :, None, rows]


def _squared_errors(residuals: _Residuals, rows: slice) -> Terms:
    """Sum over some rows, to (trials, outputs, points).

    Leaving out row i turns its residual ((I − H)y)ᵢ into that over 1 − Hᵢᵢ.
    """
    decomposition = residuals.decomposition
    diagonal, signal, noise = residuals.at(rows)
    if decomposition.noise is None:
        noise *= decomposition.outputs / signal.shape[1]  # It is repeated below.
        np.sqrt(noise, out=noise)

    # What is left of a row's diagonal may be no more than the error of the singular vectors.
    vector_error = np.reshape(decomposition.vector_error, (-1, 1, 1, 1))
    diagonal[np.abs(diagonal) < vector_error / TRUSTED] = np.nan
    signal /= diagonal
    noise = np.broadcast_to(noise, signal.shape) / diagonal

    for row in np.flatnonzero(np.isnan(diagonal[0, 0]).any(axis=0)).tolist():
        refitted = decomposition.refit_without(rows.start + row, residuals.filters.ridge)
        if refitted is None:
            break
        is_lost = np.isnan(diagonal[0, 0, :, row])
        for errors, refitted_errors in zip((signal, noise), refitted, strict=True):
            errors[0, :, :, row] = np.where(is_lost, refitted_errors, errors[0, :, :, row])

    squares = Terms.squared_norm(signal, noise)
    return Terms(squares.signal, squares.noise) if decomposition.noise is None else squares
