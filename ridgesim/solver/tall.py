"""Equation (5) in d×d form, for at least as many rows as columns.

With G = ZᵀZ and S = G + ζ·diag(1/σ): V/τ² = Tr(S⁻¹GS⁻¹) and B = ‖S⁻¹·ζb/σ‖². A sampled ε adds
−τ·S⁻¹Zᵀε to the vector in B.
"""

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.cost import PATH_LENGTH
from ridgesim.numerics.floats import EPS, Array, Indices
from ridgesim.sampler.sample import Sample
from ridgesim.solver import rounding
from ridgesim.solver.rounding import TRUSTED, Estimate

LIGHT_PENALTY = 0.9
"""The most of any diagonal entry of XᵀX + ζ that ζ may be."""
STEEP = 1e-5
"""If both σ_d and λ are below this share of σ₁, XᵀX's eigenvalues have too few digits to trust."""


def solve_tall(sample: Sample, rows: Indices, ridge: Array) -> Estimate:
    """The risk on the first rows[k] rows with penalty ζ = ridge[k], for each point k."""
    trials, _, d = sample.z.shape
    found = Estimate.unknown(trials, len(rows))
    gram, start, noise = np.zeros((trials, d, d)), 0, None
    for n in np.unique(rows):
        if sample.signs:
            linalg.add_gram_of_signs(gram, sample.z[:, start:n])
        else:
            linalg.add_gram(gram, sample.z[:, start:n], of_columns=True)
        start = n
        if sample.noise is not None:
            noise = sample.noise[:, None, :n] @ sample.z[:, :n]
        path = np.flatnonzero((rows == n) & (ridge > 0))
        if len(path) >= PATH_LENGTH:
            found.put(path, _by_eigenvectors(gram, sample.sigma, sample.b, ridge[path], noise))
        for k in np.flatnonzero((rows == n) & ~(found.error < TRUSTED).all(axis=0)):
            found.put(k, _by_cholesky(gram, sample.sigma, sample.b, ridge[k], noise))
    return found


def _by_cholesky(
    gram: Array, sigma: Array, b: Array, ridge: float, noise: Array | None
) -> Estimate:
    """One Cholesky factor, of S scaled to a unit diagonal: accurate however σ is graded.

    `noise` is εᵀZ, as (trials, 1, d).
    """
    # z has unit variance, so a column far smaller than that may be round-off: it is not scaled up.
    column_sizes = np.maximum(linalg.diagonal(gram), 1)
    diagonal = sigma * column_sizes + ridge  # Of XᵀX + ζ.
    scales = np.sqrt(sigma) / np.sqrt(diagonal)
    scaled = gram * scales[:, :, None] * scales[:, None]
    linalg.diagonal(scaled)[...] += ridge / diagonal
    inverse_factor = linalg.invert_triangle(linalg.cholesky(scaled))
    condition = linalg.dots(inverse_factor, inverse_factor)
    if not ridge and noise is None:  # Least squares: V/τ² = Tr G⁻¹, and there is no bias.
        inverse_factor *= scales[:, None]
        return Estimate(linalg.dots(inverse_factor, inverse_factor), 0 * condition, EPS * condition)
    inverse = linalg.mirrored(linalg.square_triangle(inverse_factor))
    inverse *= scales[:, :, None]
    missed = linalg.row_dots(inverse, (b / scales * (ridge / diagonal))[:, None])
    inverse *= scales[:, None]  # It is now S⁻¹.
    if (ridge / diagonal).max() < LIGHT_PENALTY:  # G = S − ζ/σ saves a product, and cancels little.
        trace = linalg.diagonal(inverse).sum(axis=1)
        variance = trace - linalg.row_dots(inverse, inverse) @ (ridge / sigma)
        condition *= trace / np.abs(variance)
    else:
        variance = linalg.dots(linalg.times_symmetric(inverse, gram), inverse)
    error = rounding.of_tall_cholesky(condition, inverse, column_sizes).error(variance)
    if noise is not None:
        return Estimate.of_sampled(
            Terms.squared_norm(missed, -(noise @ inverse)[:, 0]), variance, error
        )
    return Estimate(variance, linalg.row_dots(missed, missed), error)


def _by_eigenvectors(
    gram: Array, sigma: Array, b: Array, ridges: Array, noise: Array | None
) -> Estimate:
    """One spectral decomposition of XᵀX for every penalty. All is in units of σ₁."""
    root, ridges = np.sqrt(sigma / sigma[0]), ridges[:, None] / sigma[0]
    largest_column = linalg.diagonal(gram).max(axis=1)[:, None]
    if max(root.min() ** 2, ridges.min() / largest_column.max()) > STEEP:
        values, basis = linalg.eigh(gram * root[:, None] * root)
        inverse = 1 / (values[:, None] + ridges)
        backward_error = rounding.BACKWARD_ERROR * values[:, -1:]
    else:  # The SVD of a factor loses only the square root as much.
        factor = np.nan_to_num(linalg.cholesky(gram.copy()))
        inverse_factor = linalg.invert_triangle(factor.copy())
        condition = largest_column * linalg.dots(inverse_factor, inverse_factor)[:, None]
        _, singular, basis = map(np.array, zip(*map(linalg.svd, factor.mT * root), strict=True))
        values = singular**2
        inverse = 1 / (values[:, None] + ridges)
        backward_error = rounding.of_factor_svd(singular, inverse, condition)
    weights = (np.square(basis) @ root**2)[:, None]  # wᵀΣw for each eigenvector w.
    variance = linalg.row_dots(inverse * values[:, None] * inverse, weights)
    missed = (ridges * inverse * (basis @ (b / root))[:, None]) @ basis
    bias = np.square(missed) @ root**2
    error = rounding.in_tall_path(backward_error, inverse, weights, (variance, bias), missed)
    if noise is not None:
        fitted = (inverse * ((noise * root) @ basis.mT)) @ basis
        return Estimate.of_sampled(
            Terms.squared_norm(missed * root, -fitted * root), variance, error
        )
    return Estimate(variance, bias, error)
