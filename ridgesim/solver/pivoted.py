"""Equation (5) for any design: slower, but accurate on singular and degenerate ones.

`RowSpace` gives X = Q·F·Eᵀ, where Q and E have orthonormal columns and F is r×r and invertible.
Every later step is triangular, and keeps each coordinate's digits at its own scale.
"""

import numpy as np

from ridgesim.errors import InputError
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
        self.design, x, noise = design, design.x, design.entry_error
        sizes = linalg.column_norms(x)
        if noise:
            sizes = np.maximum(sizes, linalg.column_norms(design.root))
        self.size = sizes.max()
        self.space = RowSpace(x, sizes, max(QR_NOISE, 4 * EPS * len(x), noise))
        self.ambiguous = not noise and self.space.least_pivot < AMBIGUOUS_PIVOT
        self.factor = self.space.triangle @ self.space.lower

    def require_determined(self, ridge: float) -> None:
        if self.ambiguous and ridge**0.5 < SAFE_PENALTY * self.size:
            raise InputError("X is too near singular for float64 at so small a λ: raise λ")

    def risk(self, ridge: float, test_root: Array | None = None) -> tuple[float, float]:
        """V/τ² and B at penalty ζ = `ridge`, under Σ or under the covariance with `test_root`."""
        self.require_determined(ridge)
        space, root, beta = self.space, ridge**0.5, self.design.beta[self.space.order, None]
        test_root = self.design.root if test_root is None else test_root
        if not space.rank:
            return 0.0, self._energy(beta, test_root)
        r = linalg.ridge_triangle(self.factor, root)
        gain = linalg.solve_upper(r, linalg.solve_upper(r, self.factor.T, transposed=True))
        seen = space.coordinates(beta)
        shrunk = root * linalg.solve_upper(r, root * linalg.solve_upper(r, seen, transposed=True))
        del r
        gain = space.lift(gain)
        variance = self._energy(gain, test_root)
        return variance, self._energy(space.outside(beta) + space.lift(shrunk), test_root)

    def _energy(self, vectors: Array, root: Array) -> float:
        """‖root·vectors‖², refused if float64 cannot hold it."""
        root = root[..., self.space.order]
        size = linalg.norm(root[:, None] * vectors if root.ndim == 1 else root @ vectors)
        if size and not TINY**0.5 < size < HUGE**0.5:
            raise InputError("the risk is outside the range of float64: change λ, or rescale")
        return size**2

    def smallest_eigenvalue(self) -> float:
        """The smallest non-zero eigenvalue of XXᵀ, or NaN if X is zero."""
        if not self.space.rank:
            return np.nan
        inverse = linalg.solve_upper(linalg.triangle(self.factor), np.eye(self.space.rank))
        size = linalg.norm(inverse)
        inverse /= size
        return float((1 / size) ** 2 / np.linalg.eigvalsh(inverse @ inverse.T)[-1])
