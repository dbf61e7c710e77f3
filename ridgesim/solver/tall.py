"""Equation (5) in d×d form, for at least as many rows as columns.

Write X = Z·diag(√σ) and b = √σ·β. With G = ZᵀZ and S = G + ζ·diag(1/σ), the fit's error is

    √σ·(β − β̂) = S⁻¹(ζb/σ − τ·Zᵀε)

The risk is the squared norm of that, so B = ‖S⁻¹·ζb/σ‖² and V/τ² = Tr(S⁻¹GS⁻¹).

Below, `gram` is G as a lower stack, (trials, d, d). `noise` is εᵀZ, (trials, 1, d), or None if the
risk is averaged over ε.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.cost import PATH_LENGTH
from ridgesim.numerics.floats import EPS, Array, Indices
from ridgesim.sampler.sample import Sample
from ridgesim.solver import rounding
from ridgesim.solver.rounding import TRUSTED, Estimate

LIGHT_PENALTY = 0.9
"""While ζ is below this share of each diagonal entry of XᵀX + ζ, S − ζ/σ keeps G's digits."""
STEEP = 1e-5
"""If both σ_d and λ are below this share of σ₁, XᵀX's eigenvalues have too few digits to trust."""


Times = Callable[[Array, Array], Array]


def _times_vector(matrix: Array, vector: Array) -> Array:
    return linalg.row_dots(matrix, vector[:, None])


def solve_tall(
    sample: Sample, rows: Indices, ridge: Array, times: Times = _times_vector
) -> Estimate:
    """Solve each point k, on the first rows[k] rows with ζ = ridge[k].

    Off a path of λ, the bias is the squared norm of a matrix `times` the shrunk signal.
    """
    trials, _, d = sample.z.shape
    found = Estimate.unknown(trials, len(rows))
    gram = np.zeros((trials, d, d))
    noise = None
    summed_rows = 0
    for n in np.unique(rows):
        new_rows = sample.z[:, summed_rows:n]
        if sample.signs:
            linalg.add_gram_of_signs(gram, new_rows)
        else:
            linalg.add_gram(gram, new_rows, of_columns=True)
        summed_rows = n
        if sample.noise is not None:
            noise = sample.noise[:, None, :n] @ sample.z[:, :n]

        path = np.flatnonzero((rows == n) & (ridge > 0))
        if len(path) >= PATH_LENGTH:
            found.put(path, _by_eigenvectors(gram, sample.sigma, sample.b, ridge[path], noise))

        is_solved = (found.error < TRUSTED).all(axis=0)
        for k in np.flatnonzero((rows == n) & ~is_solved):
            found.put(k, _by_cholesky(gram, sample.sigma, sample.b, ridge[k], noise, times))
    return found


def _by_cholesky(
    gram: Array, sigma: Array, b: Array, ridge: float, noise: Array | None, times: Times
) -> Estimate:
    """Solve one penalty. S is first scaled to a unit diagonal, so a steep σ costs no digits."""
    # z has unit variance, so a column far smaller than that may be round-off: it is not scaled up.
    column_sizes = np.maximum(linalg.diagonal(gram), 1)
    diagonal = sigma * column_sizes + ridge  # Of XᵀX + ζ.
    penalty_share = ridge / diagonal
    scales = np.sqrt(sigma) / np.sqrt(diagonal)
    scaled = gram * scales[:, :, None] * scales[:, None]
    linalg.diagonal(scaled)[...] += penalty_share

    inverse_factor = linalg.invert_triangle(linalg.cholesky(scaled))
    condition = linalg.dots(inverse_factor, inverse_factor)
    if not ridge and noise is None:  # Least squares: V/τ² = Tr G⁻¹, and there is no bias.
        inverse_factor *= scales[:, None]
        variance = linalg.dots(inverse_factor, inverse_factor)
        return Estimate(variance, np.zeros_like(variance), EPS * condition)

    # The scaling is undone one side at a time. The bias is taken halfway, where ζ/σ is not needed.
    inverse = linalg.mirrored(linalg.square_triangle(inverse_factor))
    inverse *= scales[:, :, None]
    missed = times(inverse, b / scales * penalty_share)
    inverse *= scales[:, None]  # It is now S⁻¹.

    if penalty_share.max() < LIGHT_PENALTY:  # Writing G as S − ζ/σ saves a matrix product.
        trace = linalg.diagonal(inverse).sum(axis=1)
        variance = trace - linalg.row_dots(inverse, inverse) @ (ridge / sigma)
        condition *= trace / np.abs(variance)
    else:
        variance = linalg.dots(linalg.times_symmetric(inverse, gram), inverse)

    error = rounding.of_tall_cholesky(condition, inverse, column_sizes).error(variance)
    if noise is None:
        return Estimate(variance, linalg.row_dots(missed, missed), error)
    fitted_noise = (noise @ inverse)[:, 0]
    return Estimate.of_sampled(Terms.squared_norm(missed, -fitted_noise), variance, error)


def _by_eigenvectors(
    gram: Array, sigma: Array, b: Array, ridges: Array, noise: Array | None
) -> Estimate:
    """Solve every penalty from one eigendecomposition of XᵀX, in units of σ₁.

    With eigenvalues s and eigenvectors w, V/τ² = Σ wᵀΣw·s/(s + ζ)² and β − β̂ = Σ w·wᵀβ·ζ/(s + ζ).
    """
    root = np.sqrt(sigma / sigma[0])
    ridges = ridges[:, None] / sigma[0]
    values, basis, inverse, backward_error = _decompose(gram, root, ridges)

    weights = (np.square(basis) @ root**2)[:, None]  # wᵀΣw, (trials, 1, d).
    variance = linalg.row_dots(inverse * values[:, None] * inverse, weights)
    beta_along_basis = (basis @ (b / root))[:, None]
    missed = (ridges * inverse * beta_along_basis) @ basis  # β − β̂, (trials, points, d).
    bias = np.square(missed) @ root**2

    error = rounding.in_tall_path(backward_error, inverse, weights, variance, bias, missed)
    if noise is None:
        return Estimate(variance, bias, error)
    fitted_noise = (inverse * ((noise * root) @ basis.mT)) @ basis
    risk = Terms.squared_norm(missed * root, -fitted_noise * root)
    return Estimate.of_sampled(risk, variance, error)


class _Eigensystem(NamedTuple):
    """XᵀX's eigenvalues s, (trials, d), and its eigenvectors as the rows of `basis`.

    `inverse` is 1/(s + ζ), (trials, points, d). `backward_error` is in machine epsilons.
    """

    values: Array
    basis: Array
    inverse: Array
    backward_error: Array


def _decompose(gram: Array, root: Array, ridges: Array) -> _Eigensystem:
    """Decompose XᵀX = diag(root)·G·diag(root), for the `ridges`, which are (points, 1)."""
    largest_column = linalg.diagonal(gram).max(axis=1)[:, None]
    smallest_lam = ridges.min() / largest_column.max()
    if max(root.min() ** 2, smallest_lam) > STEEP:
        values, basis = linalg.eigh(gram * root[:, None] * root)
        inverse = 1 / (values[:, None] + ridges)
        return _Eigensystem(values, basis, inverse, rounding.BACKWARD_ERROR * values[:, -1:])

    # The SVD of a Cholesky factor is slower, and loses only half as many digits.
    factor = np.nan_to_num(linalg.cholesky(gram.copy()))
    inverse_factor = linalg.invert_triangle(factor.copy())
    condition = largest_column * linalg.dots(inverse_factor, inverse_factor)[:, None]

    svds = [linalg.svd(matrix)[1:] for matrix in factor.mT * root]
    singular = np.array([singular_values for singular_values, _ in svds])
    basis = np.array([right_vectors for _, right_vectors in svds])
    values = singular**2
    inverse = 1 / (values[:, None] + ridges)
    return _Eigensystem(
        values, basis, inverse, rounding.of_factor_svd(singular, inverse, condition)
    )
