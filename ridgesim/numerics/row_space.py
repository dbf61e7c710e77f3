"""The row space of a matrix whose columns may be dependent, and of very different sizes.

Pivoting picks r columns as a basis, largest first, so that X = Q·R·[I N] with N of modest size.
Exact dependencies, which are common among signs, repeated rows and one-hot features, are recognised
column by column and stored as exact zeros. Otherwise the rounding error of a large column would
pass for a small one.
"""

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices


class RowSpace:
    """X[:, order] = Q·R·L·Eᵀ, where E = [I N]ᵀL⁻ᵀ and Q have orthonormal columns.

    R·L is `factor`, R's diagonal `pivots`, N `dependence` and L `lower`. Vectors are matrices'
    columns, with their entries in `order`.
    `least_pivot` is how near the basis is to singular, on unit columns.
    """

    def __init__(self, x: Array, sizes: Array, noise: float) -> None:
        """Column j has about the norm sizes[j], and is exact to `noise` times that."""
        self.noise = noise
        # Rank is judged on unit columns: a small column is not a missing direction.
        r, order = linalg.pivoted_triangle(np.divide(x, np.where(sizes > 0, sizes, 1), order="F"))
        pivots = np.abs(r.diagonal())
        rank = int((pivots > noise).sum())
        self.least_pivot = float(pivots[:rank].min(initial=1))
        r *= sizes[order]
        r, by_size = _graded_triangle(r[:rank], noise * sizes[order])
        self.order, self.rank = order[by_size], len(r)
        self.dependence = linalg.solve_upper(r[:, : self.rank], r[:, self.rank :])
        r = r[:, : self.rank].copy()
        basis_sizes, other_sizes = np.split(sizes[self.order], [self.rank])
        for row, size in zip(self.dependence, basis_sizes, strict=True):
            row[np.abs(row) * size < noise * other_sizes] = 0
        gram = np.eye(self.rank) + self.dependence @ self.dependence.T
        self.lower = np.linalg.cholesky(gram).astype(float, copy=False)
        self.pivots, self.factor = r.diagonal().copy(), np.matmul(r, self.lower, out=gram)

    def lift(self, coordinates: Array) -> Array:
        """E·coordinates."""
        top = linalg.solve_upper(self.lower.T, coordinates)
        return np.vstack([top, self.dependence.T @ top])

    def coordinates(self, vectors: Array) -> Array:
        """Eᵀ·vectors."""
        return linalg.solve_upper(self.lower.T, self.on_basis(vectors), transposed=True)

    def on_basis(self, vectors: Array) -> Array:
        """[I N]·vectors: the weights on the basis columns that give the same X·vectors."""
        return vectors[: self.rank] + self.dependence @ vectors[self.rank :]

    def outside(self, vectors: Array) -> Array:
        """The part outside the row space, computed without subtracting the part inside."""
        basis, other = np.split(vectors, [self.rank])
        gap = other - self.dependence.T @ basis
        round_off = self.noise * (np.abs(other) + np.abs(self.dependence.T) @ np.abs(basis))
        gap[np.abs(gap) < round_off] = 0
        gap -= self.lift(self.coordinates(np.vstack([np.zeros_like(basis), gap])))[self.rank :]
        return np.vstack([-self.dependence @ gap, gap])


def _graded_triangle(r: Array, noise: Array) -> tuple[Array, Indices]:
    """Pivoted QR, in place. A column's remainder becomes zero once it is below its `noise`."""
    order, done = np.arange(r.shape[1]), 0
    while r[done:, done:].any():
        block, moved = linalg.pivoted_triangle(r[done:, done:])
        order[done:], r[:done, done:] = order[done:][moved], r[:done, done:][:, moved]
        # From the last row up, so that no second matrix of this size is needed.
        units, remainders = np.where(noise > 0, noise, 1)[order[done:]], np.zeros(block.shape[1])
        lost = len(block)
        for k in reversed(range(len(block))):
            remainders += (block[k] / units) ** 2
            block[k, remainders < 1] = 0
            lost = k if remainders[k] < 1 else lost
        r[done:, done:] = block
        # Noise in a large column may have outranked a small column: pivot again from there.
        done += lost
    return r[:done], order
