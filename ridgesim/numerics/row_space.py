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

    X is (rows, columns) and has the rank r. Vectors are the columns of a matrix, with their
    entries in `order`.

    Attributes
    ----------
    order
        X's columns, with the r of the basis first.
    dependence
        N, (r, columns − r), which writes each other column in terms of the basis.
    lower
        L, (r, r), the Cholesky factor of I + NNᵀ.
    factor, pivots
        R·L, (r, r), and the diagonal of R.
    least_pivot
        How near the basis is to singular, on unit columns.
    """

    def __init__(self, x: Array, sizes: Array, noise: float) -> None:
        """Factor x, whose column j has about the norm sizes[j] and is exact to noise·sizes[j]."""
        self.noise = noise

        # Rank is judged on unit columns: a small column is not a missing direction.
        divisors = np.where(sizes > 0, sizes, 1)
        r, order = linalg.pivoted_triangle(np.divide(x, divisors, order="F"))
        unit_pivots = np.abs(r.diagonal())
        rank = int((unit_pivots > noise).sum())
        self.least_pivot = float(unit_pivots[:rank].min(initial=1))

        # The basis is then chosen at the columns' true sizes, largest first.
        r *= sizes[order]
        r, by_size = _graded_triangle(r[:rank], noise * sizes[order])
        self.order = order[by_size]
        self.rank = len(r)
        self.dependence = linalg.solve_upper(r[:, : self.rank], r[:, self.rank :])
        r = r[:, : self.rank].copy()

        # A basis column's share in another column is zero if it is below that column's noise.
        basis_sizes, other_sizes = np.split(sizes[self.order], [self.rank])
        for row, size in zip(self.dependence, basis_sizes, strict=True):
            row[np.abs(row) * size < noise * other_sizes] = 0

        gram = np.eye(self.rank) + self.dependence @ self.dependence.T
        self.lower = np.linalg.cholesky(gram).astype(float, copy=False)
        self.pivots = r.diagonal().copy()
        self.factor = np.matmul(r, self.lower, out=gram)

    def lift(self, coordinates: Array) -> Array:
        """Return E·coordinates, (columns, k), from coordinates in the row space, (r, k)."""
        top = linalg.solve_upper(self.lower.T, coordinates)
        return np.vstack([top, self.dependence.T @ top])

    def coordinates(self, vectors: Array) -> Array:
        """Return Eᵀ·vectors, (r, k): the coordinates of their part in the row space."""
        return linalg.solve_upper(self.lower.T, self.on_basis(vectors), transposed=True)

    def on_basis(self, vectors: Array) -> Array:
        """Return [I N]·vectors: the weights on the basis columns that give the same X·vectors."""
        return vectors[: self.rank] + self.dependence @ vectors[self.rank :]

    def outside(self, vectors: Array) -> Array:
        """Return the vectors' part outside the row space, without subtracting the part inside."""
        # A vector (u, v) lies in the row space just if v = Nᵀu, so only the gap v − Nᵀu matters.
        basis, other = np.split(vectors, [self.rank])
        gap = other - self.dependence.T @ basis
        round_off = self.noise * (np.abs(other) + np.abs(self.dependence.T) @ np.abs(basis))
        gap[np.abs(gap) < round_off] = 0

        padded = np.vstack([np.zeros_like(basis), gap])
        gap -= self.lift(self.coordinates(padded))[self.rank :]
        return np.vstack([-self.dependence @ gap, gap])


def _graded_triangle(r: Array, noise: Array) -> tuple[Array, Indices]:
    """Take a pivoted QR in place, and return the triangle and the order of its columns.

    What remains of column j after some rows becomes zero once its norm is below noise[j].
    """
    order = np.arange(r.shape[1])
    done = 0
    while r[done:, done:].any():
        block, moved = linalg.pivoted_triangle(r[done:, done:])
        order[done:] = order[done:][moved]
        r[:done, done:] = r[:done, done:][:, moved]

        # The remainders are summed from the last row up, so that no second matrix is needed.
        units = np.where(noise > 0, noise, 1)[order[done:]]
        squared_remainders = np.zeros(block.shape[1])
        first_noisy_pivot = len(block)
        for k in reversed(range(len(block))):
            squared_remainders += (block[k] / units) ** 2
            block[k, squared_remainders < 1] = 0
            if squared_remainders[k] < 1:
                first_noisy_pivot = k
        r[done:, done:] = block

        # Noise in a large column may have outranked a small column: pivot again from there.
        done += first_noisy_pivot
    return r[:done], order
