"""What random signs change in the spread of the bias. They change neither its mean nor its offset.

In `limit_law.py` the signal enters through the matrix W = wwᵀ. The mean over the signs has W's mean
in its place. That is diag(w²) for signs on Σ's eigenvectors, and a whole matrix for signs in the
user's own columns. Only one form is quadratic in W, and so only that changes:

    Σⱼₖ Wⱼₖ²·(gⱼ + gₖ)(g′ⱼ + g′ₖ)        for g and g′ among p and q

If one set of signs is drawn instead, a trial is that of a fixed signal. Signs in the user's columns
then add a spread of their own, since ‖w‖² itself depends on them.
"""

from collections.abc import Iterator

import numpy as np

from ridgesim.model.components import components
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import SMALLEST_FLOAT, Array
from ridgesim.theory.moments import Moments, product_sums
from ridgesim.theory.risk import Prediction


def signal_form(problem: Problem, theory: Prediction, moments: Moments) -> Array | None:
    """Return the form above as (2, 2, points), or None where each trial has a single β."""
    if not problem.averages_signs:
        return None
    if not _has_whole_matrix(problem):
        return 4 * product_sums(moments.fourths, 2, 2)

    forms = []
    for shares, squares, _ in _at_each_point(problem, theory):
        forms.append(
            2 * (shares * squares.sum(axis=0)) @ shares.T + 2 * shares @ squares @ shares.T
        )
    return np.stack(forms, axis=2)


def variance_between_signs(problem: Problem, theory: Prediction) -> Array:
    """Return the variance of ‖w‖² over its mean squared, where one set of signs is drawn."""
    if problem.averages_signs or not _has_whole_matrix(problem):
        return np.zeros_like(theory.n)
    each = [2 * (squares.sum() - own @ own) for _, squares, own in _at_each_point(problem, theory)]
    return np.maximum(each, 0)


def _has_whole_matrix(problem: Problem) -> bool:
    """Say whether W is not diagonal. No spread is predicted once some columns are omitted."""
    return problem.has_signs_in_columns and problem.whole_dimension is None


def _at_each_point(problem: Problem, theory: Prediction) -> Iterator[tuple[Array, Array, Array]]:
    """Yield p and q as (2, rank), the Wⱼₖ², and each component's share of Tr W = 1."""
    assert problem.random_signal
    sigma = problem.spectrum.at(np.arange(problem.spectrum.rank) + 1)
    b = components(problem.random_signal, problem.signal).inside * np.sqrt(sigma)
    b /= max(np.abs(b).max(), SMALLEST_FLOAT)
    squared_moments = np.square(b.T @ b)
    energies = np.square(b)

    for lam_star in theory.lam_star.tolist():
        shares = np.array([sigma, np.full_like(sigma, lam_star)]) / (sigma + lam_star)
        weights = np.square(shares[1] / max(shares[1].max(), SMALLEST_FLOAT))
        weights /= max(energies.sum(axis=0) @ weights, 1e-100)
        yield shares, squared_moments * np.outer(weights, weights), energies @ weights
