"""Equation (5) for any design: slower, but accurate on singular and degenerate ones.

Pivoting picks r columns as a basis, largest first, so that X = Q·R·[I N] with N of modest size.
Exact dependencies, which are common among signs and repeated rows, are recognised column by column
and stored as exact zeros. Every later step is triangular or Cholesky, and keeps each coordinate's
digits at its own scale.
"""

import numpy as np

from ridgesim import linalg
from ridgesim.errors import InputError
from ridgesim.floats import EPS, HUGE, TINY, Array, Indices


class Pivoted:
    """X = Q·F·Eᵀ, where Q and E have orthonormal columns and F is r×r and invertible."""

    def __init__(self, x: Array, noise: float = 0, root: Array | None = None) -> None:
        """X is exact, or off by `noise` times the deviations that `root`, with FᵀF = Σ, gives."""
        self.noise = max(1e-13, 4 * EPS * len(x), noise)
        sizes = linalg.column_norms(x)
        if noise and root is not None:
            sizes = np.maximum(sizes, linalg.column_norms(root))
        self.size = sizes.max()
        # Rank is judged on unit columns: a small eigenvalue is not a missing direction.
        r, order = linalg.pivoted_triangle(x / np.where(sizes > 0, sizes, 1))
        pivots = np.abs(r.diagonal())
        rank = int((pivots > self.noise).sum())
        self.doubtful = not noise and bool((pivots[:rank] < 1e-9).any())
        r *= sizes[order]
        r, again = _graded_triangle(r[:rank], self.noise * sizes[order])
        self.order, self.rank = order[again], len(r)
        sizes, basis = sizes[self.order], r[:, : self.rank]
        n = linalg.solve_upper(basis, r[:, self.rank :])
        n[np.abs(n) * sizes[: self.rank, None] < self.noise * sizes[self.rank :]] = 0
        self.n = n
        self.lower = np.linalg.cholesky(np.eye(self.rank) + n @ n.T).astype(float)
        self.f = basis @ self.lower

    def _lift(self, coordinates: Array) -> Array:
        """E times the columns of `coordinates`."""
        top = linalg.solve_upper(self.lower.T, coordinates)
        return np.vstack([top, self.n.T @ top])

    def _reduce(self, vectors: Array) -> Array:
        return linalg.solve_upper(self.lower.T, vectors, transposed=True)

    def _unseen(self, head: Array, tail: Array) -> Array:
        """The part of β outside X's row space, computed without subtracting the part inside."""
        gap = tail - self.n.T @ head
        gap[np.abs(gap) < self.noise * (np.abs(tail) + np.abs(self.n.T) @ np.abs(head))] = 0
        gap -= self._lift(self._reduce(self.n @ gap))[self.rank :]
        return np.vstack([-self.n @ gap, gap])

    def risk(self, sigma: Array, beta: Array, ridge: float) -> tuple[float, float]:
        """V/τ² and B at penalty ρ = `ridge`. `sigma` is as in `Written`."""
        if self.doubtful and ridge**0.5 < 1e-6 * self.size:
            raise InputError("X is too near singular for float64 at so small a λ: raise λ")
        if not self.rank:
            return 0.0, self._energy(beta[self.order, None], sigma)
        head, tail = np.split(beta[self.order, None], [self.rank])
        root = ridge**0.5
        r = linalg.ridge_triangle(self.f, root)
        gain = linalg.solve_upper(r, linalg.solve_upper(r, self.f.T, transposed=True))
        seen = self._reduce(head + self.n @ tail)
        shrunk = root * linalg.solve_upper(r, root * linalg.solve_upper(r, seen, transposed=True))
        del r
        gain = self._lift(gain)
        variance = self._energy(gain, sigma)
        return variance, self._energy(self._unseen(head, tail) + self._lift(shrunk), sigma)

    def _energy(self, vectors: Array, sigma: Array) -> float:
        """Σ vᵀΣv over the columns v, refused if float64 cannot hold it."""
        if sigma.ndim == 1:
            size = linalg.norm(np.sqrt(sigma[self.order, None]) * vectors)
        else:
            size = linalg.norm(sigma[:, self.order] @ vectors)
        if size and not TINY**0.5 < size < HUGE**0.5:
            raise InputError("the risk is outside the range of float64: change λ, or rescale")
        return size**2

    def smallest_eigenvalue(self) -> float:
        """The smallest non-zero eigenvalue of XXᵀ, or NaN if X is zero."""
        if not self.rank:
            return np.nan
        inverse = linalg.solve_upper(linalg.triangle(self.f), np.eye(self.rank))
        size = linalg.norm(inverse)
        inverse /= size
        return float((1 / size) ** 2 / np.linalg.eigvalsh(inverse @ inverse.T)[-1])


def _graded_triangle(r: Array, noise: Array) -> tuple[Array, Indices]:
    """Pivoted QR, in place. A column's remainder becomes zero once it is below its `noise`."""
    order, done = np.arange(r.shape[1]), 0
    while r[done:, done:].any():
        block, moved = linalg.pivoted_triangle(r[done:, done:])
        order[done:], r[:done, done:] = order[done:][moved], r[:done, done:][:, moved]
        relative = block / np.where(noise > 0, noise, 1)[order[done:]]
        relative *= relative
        faint = np.cumsum(relative[::-1], axis=0, out=relative[::-1])[::-1] < 1
        block[faint] = 0
        r[done:, done:] = block
        # Noise in a large column may have outranked a small column: pivot again from there.
        done += int(np.append(faint.diagonal(), True).argmax())
    return r[:done], order
