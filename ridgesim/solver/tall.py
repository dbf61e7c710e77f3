"""Equation (5) in d×d form, for at least as many rows as columns.

With G = ZᵀZ and S = G + ρ·diag(1/σ): V/τ² = Tr(S⁻¹GS⁻¹) and B = ‖S⁻¹·ρb/σ‖².
"""

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array, Indices
from ridgesim.sampler.sample import Sample
from ridgesim.solver.estimate import PATH, TRUSTED, Estimate


def solve_tall(sample: Sample, rows: Indices, ridge: Array) -> Estimate:
    """The risk on the first rows[k] rows with penalty ρ = ridge[k], for each point k."""
    trials, _, d = sample.z.shape
    result = np.full((3, trials, len(rows)), np.nan)
    gram, start = np.zeros((trials, d, d)), 0
    for n in np.unique(rows):
        linalg.add_gram(gram, sample.z[:, start:n], of_columns=True)
        start = n
        path = np.flatnonzero((rows == n) & (ridge > 0))
        if len(path) >= PATH:
            result[:, :, path] = _path(gram, sample.sigma, sample.b, ridge[path])
        for k in np.flatnonzero((rows == n) & ~(result[2] < TRUSTED).all(axis=0)):
            result[:, :, k] = _single(gram, sample.sigma, sample.b, ridge[k])
    return Estimate(*result)


def _single(gram: Array, sigma: Array, b: Array, ridge: float) -> Estimate:
    """One Cholesky factor, of S scaled to a unit diagonal: accurate however σ is graded."""
    # z has unit variance, so a column far smaller than that may be round-off: it is not scaled up.
    sizes = np.maximum(linalg.diagonal(gram), 1)
    total = sigma * sizes + ridge
    scales = np.sqrt(sigma) / np.sqrt(total)
    unit = gram * scales[:, :, None] * scales[:, None]
    linalg.diagonal(unit)[...] += ridge / total
    root = linalg.invert_triangle(linalg.cholesky(unit))
    condition = linalg.dots(root, root)
    if not ridge:
        root *= scales[:, None]
        return Estimate(linalg.dots(root, root), 0 * condition, EPS * condition)
    inverse = linalg.mirrored(linalg.square_triangle(root))
    inverse *= scales[:, :, None]
    missed = linalg.row_dots(inverse, (b / scales * (ridge / total))[:, None])
    inverse *= scales[:, None]
    variance = linalg.dots(linalg.times_symmetric(inverse, gram), inverse)
    noise = linalg.row_dots(linalg.row_dots(inverse, inverse), sizes)
    error = EPS * (condition + noise / np.abs(variance))
    return Estimate(variance, linalg.row_dots(missed, missed), error)


def _path(gram: Array, sigma: Array, b: Array, ridges: Array) -> Estimate:
    """One spectral decomposition of XᵀX for every penalty."""
    root, ridges = np.sqrt(sigma / sigma[0]), ridges[:, None] / sigma[0]
    sizes = linalg.diagonal(gram).max(axis=1)[:, None]
    if max(root.min() ** 2, ridges.min() / sizes.max()) > 1e-5:
        values, basis = linalg.eigh(gram * root[:, None] * root)
        inverse = 1 / (values[:, None] + ridges)
        blur = 4 * values[:, -1:]
    else:
        # Too steep for XᵀX itself: the SVD of a factor loses only the square root as much.
        factor = np.nan_to_num(linalg.cholesky(gram.copy()))
        inverse_factor = linalg.invert_triangle(factor.copy())
        strain = sizes * linalg.dots(inverse_factor, inverse_factor)[:, None]
        _, singular, basis = map(np.array, zip(*map(linalg.svd, factor.mT * root), strict=True))
        values = singular**2
        inverse = 1 / (values[:, None] + ridges)
        floor = 1 / inverse.max(axis=2)
        blur = 4 * singular[:, :1] * np.sqrt(floor) + np.where(strain > 0, strain, np.nan) * floor
    weights = (np.square(basis) @ root**2)[:, None]
    variance = linalg.row_dots(inverse * values[:, None] * inverse, weights)
    missed = (ridges * inverse * (basis @ (b / root))[:, None]) @ basis
    bias = np.square(missed) @ root**2
    # `blur` bounds the change to XᵀX, in units of the machine epsilon, that explains the errors.
    gain = linalg.row_dots(inverse * inverse, weights)
    leak = np.sqrt(linalg.row_dots(missed, missed) / np.maximum(bias, 5e-324) / len(b))
    error = blur * (np.abs(inverse).max(axis=2) + gain / np.abs(variance) / len(b))
    return Estimate(variance, bias, EPS * (error + leak * (1 + blur * np.sqrt(gain))))
