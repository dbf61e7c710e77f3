"""Equation (5) for any design: slower, but accurate on singular and degenerate ones.

`RowSpace` gives X = Q·F·Eᵀ, where Q and E have orthonormal columns and F is r×r and invertible.
Every later step is triangular, and keeps each coordinate's digits at its own scale.
"""

from functools import cached_property

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, HUGE, TINY, Array
from ridgesim.numerics.row_space import RowSpace
from ridgesim.sampler.sample import ExplicitDesign

QR_NOISE = 1e-13
"""What rounding leaves of a dependent unit column after QR, in a design of few rows."""
AMBIGUOUS_PIVOT = 1e-9
"""Below this and above the noise, float64 entries do not determine the ridgeless risk to 1e-7."""
SAFE_PENALTY = 1e-6
"""From this √(nλ) over X's largest column, the penalty hides an ambiguous pivot."""


class Pivoted:
    """The factors of one design, which serve every penalty."""

    def __init__(self, design: ExplicitDesign) -> None:
        self.design, x = design, design.x
        sizes = linalg.column_norms(x)
        if design.entry_error:
            sizes = np.maximum(sizes, design.column_deviations)
        self.size = sizes.max()
        self.space = RowSpace(x, sizes, max(QR_NOISE, 4 * EPS * len(x), design.entry_error))
        self.ambiguous = not design.entry_error and self.space.least_pivot < AMBIGUOUS_PIVOT
        self.factor = self.space.triangle @ self.space.lower

    def is_determined(self, ridge: Array | float) -> np.ndarray:
        return np.logical_or(
            not self.ambiguous, np.sqrt(np.maximum(ridge, 0)) >= SAFE_PENALTY * self.size
        )

    def require_determined(self, ridge: float) -> None:
        if not self.is_determined(ridge):
            raise InputError("X is too near singular for float64 at so small a λ: raise λ")

    @cached_property
    def left(self) -> Array:
        """Q."""
        q, r = np.linalg.qr(self.design.x[:, self.space.order[: self.space.rank]])
        return q * (np.sign(self.space.triangle.diagonal()) * np.sign(r.diagonal()))

    def errors(self, ridge: float, test_root: Array) -> tuple[Array, Array]:
        """test_root·(β − β̂) at ζ = `ridge`: a vector from the signal, and a matrix from the noise.

        The matrix has one column for a sampled ε, and otherwise one for each direction of ε.
        """
        self.require_determined(ridge)
        space, root, beta = self.space, ridge**0.5, self.design.beta[self.space.order, None]
        noise, test_root = self.design.noise, test_root[..., space.order]
        missed, fitted_noise = beta, 0 * beta
        if space.rank:
            r = linalg.ridge_triangle(self.factor, root)
            gain = linalg.solve_upper(r, linalg.solve_upper(r, self.factor.T, transposed=True))
            seen = space.coordinates(beta)
            shrunk = root * linalg.solve_upper(
                r, root * linalg.solve_upper(r, seen, transposed=True)
            )
            del r
            if self.design.unexplained is not None:
                shrunk -= gain @ (self.design.unexplained @ self.left)[:, None]
            gain = gain if noise is None else gain @ (noise @ self.left)[:, None]
            missed, fitted_noise = space.outside(beta) + space.lift(shrunk), space.lift(gain)
        if test_root.ndim == 2:
            return test_root @ missed[:, 0], -test_root @ fitted_noise
        fitted_noise *= -test_root[:, None]
        return test_root * missed[:, 0], fitted_noise

    def risk(self, ridge: float) -> Terms:
        signal, noise = self.errors(ridge, self.design.root)
        cross = None if self.design.noise is None else 2 * signal @ noise[:, 0]
        return Terms(_squared_norm(signal), _squared_norm(noise), cross)

    def smallest_eigenvalue(self) -> float:
        """The smallest non-zero eigenvalue of XXᵀ, or NaN if X is zero."""
        if not self.space.rank:
            return np.nan
        inverse = linalg.solve_upper(linalg.triangle(self.factor), np.eye(self.space.rank))
        size = linalg.norm(inverse)
        inverse /= size
        return float((1 / size) ** 2 / np.linalg.eigvalsh(inverse @ inverse.T)[-1])


def _squared_norm(array: Array) -> Array:
    size = linalg.norm(array)
    if size and not TINY**0.5 < size < HUGE**0.5:
        raise InputError("the risk is outside the range of float64: change λ, or rescale")
    return np.array(size**2)
