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
NOISE_BLOCKS, FEW_ROWS = 16, 200
"""With more than a few rows, the directions of ε are taken in blocks, to save memory."""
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
        self.factor = self.space.factor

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
        return q * (np.sign(self.space.pivots) * np.sign(r.diagonal()))

    def errors(self, ridge: float, test_root: Array) -> tuple[Array, Array]:
        """test_root·(β − β̂) at ζ = `ridge`: a vector from the signal, and one from the noise.

        If ε is not sampled, the second has only the norm that it has in mean square.
        """
        self.require_determined(ridge)
        design, space, root = self.design, self.space, ridge**0.5
        beta, measured = (
            design.beta[space.order, None],
            design._replace(root=test_root[..., space.order]).measured,
        )
        if not space.rank:
            return measured(beta[:, 0]), measured(0 * beta[:, 0])
        r = linalg.ridge_triangle(self.factor, root)

        def solved(right: Array, scale: float = 1) -> Array:
            """The vector in X's row space that solves the normal equations for `right`."""
            half = scale * linalg.solve_upper(r, right, transposed=True)
            return space.lift(scale * linalg.solve_upper(r, half))

        def fitted(responses: Array) -> Array:
            return measured(solved(self.factor.T @ (responses @ self.left)[:, None])[:, 0])

        missed = measured((space.outside(beta) + solved(space.coordinates(beta), root))[:, 0])
        if design.unexplained is not None:
            missed -= fitted(design.unexplained)
        if design.noise is not None:
            return missed, -fitted(design.noise)
        blocks = np.array_split(self.factor.T, NOISE_BLOCKS if space.rank > FEW_ROWS else 1, axis=1)
        return missed, np.array([linalg.norm(measured(solved(block).T)) for block in blocks])

    def risk(self, ridge: float) -> Terms:
        signal, noise = self.errors(ridge, self.design.root)
        cross = None if self.design.noise is None else 2 * signal @ noise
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
