from typing import NamedTuple

import numpy as np

from ridgesim.model.abilities import Ability, Declaration
from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array
from ridgesim.quantities.base import Quantity
from ridgesim.solver.decomposition import Decomposition
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import Fit
from ridgesim.solver.rounding import TRUSTED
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
    """Leaving out row i turns its residual ((I − H)y)ᵢ into that over 1 − Hᵢᵢ."""
    diagonal, signal, noise = _residual_by_row(decomposition, filters)
    if decomposition.noise is None:
        noise = np.sqrt(noise * (decomposition.outputs / signal.shape[1]))  # It is repeated below.

    # What is left of a row's diagonal may be no more than the error of the singular vectors.
    vector_error = np.reshape(decomposition.vector_error, (-1, 1, 1, 1))
    diagonal = np.where(np.abs(diagonal) * TRUSTED < vector_error, np.nan, diagonal)
    signal = signal / diagonal
    noise = np.broadcast_to(noise, signal.shape) / diagonal

    for row in np.flatnonzero(np.isnan(diagonal[0, 0]).any(axis=0)).tolist():
        refitted = decomposition.refit_without(row, filters.ridge)
        if refitted is None:
            break
        is_lost = np.isnan(diagonal[0, 0, :, row])
        for errors, refitted_errors in zip((signal, noise), refitted, strict=True):
            errors[0, :, :, row] = np.where(is_lost, refitted_errors, errors[0, :, :, row])

    squares = Terms.squared_norm(signal, noise).apply(lambda term: term.sum(axis=1) / filters.n)
    return Terms(squares.signal, squares.noise) if decomposition.noise is None else squares


def _residual_by_row(decomposition: Decomposition, filters: Filters) -> _ByRow:
    """Return I − H at each row, up to a factor that may differ from row to row.

    At a row that least squares fits exactly, every part has the factor λ. That is left out, so
    that λ = 0 gives the limit.
    """
    eigenvalues = decomposition.eigenvalues
    if not decomposition.nullity:
        return _inside_by_row(decomposition, filters.relative_psi(eigenvalues))

    unreached = decomposition.unreached_shares()[:, None, None]
    inside = _inside_by_row(decomposition, filters.at(eigenvalues).psi)
    is_sampled = decomposition.noise is not None
    noise_outside = decomposition.split_noise.outside[:, :, None] if is_sampled else unreached
    whole = _ByRow(
        diagonal=inside.diagonal + unreached,
        signal=inside.signal + decomposition.signal.outside[:, :, None],
        noise=inside.noise + noise_outside,
    )

    is_fitted_exactly = unreached == 0
    if not is_fitted_exactly.any():
        return whole
    limit = _inside_by_row(decomposition, filters.relative_psi(eigenvalues))
    return _ByRow(*(np.where(is_fitted_exactly, *pair) for pair in zip(limit, whole, strict=True)))


def _inside_by_row(decomposition: Decomposition, weights: Array) -> _ByRow:
    """Take M = U·diag(weights)·Uᵀ, for weights of the shape (trials, points, r)."""
    vectors = decomposition.left_vectors[:, None]
    squared_vectors = np.square(vectors)
    weights = weights[:, None]

    signal = (weights * decomposition.signal.inside[:, :, None]) @ vectors
    if decomposition.noise is None:
        noise = np.square(weights) @ squared_vectors
    else:
        noise = (weights * decomposition.split_noise.inside[:, :, None]) @ vectors
    return _ByRow(weights @ squared_vectors, signal, noise)
