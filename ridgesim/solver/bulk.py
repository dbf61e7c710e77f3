"""The well-conditioned bulk of the kernel matrix, and its two factorisations.

Eigenvalues above 2c are spikes, and the bulk A is K = XXᵀ + ρI with each spike lowered to the cap
c. All is in units of c. With M = Σ σ²zzᵀ over the other columns and any T such that A⁻¹ = TᵀT, the
risk depends only on Y = T·Z_spikes, Tu, P = TMTᵀ and Q = TTᵀ. `Leading` takes T from a Cholesky
factor, which serves every n at one ρ. `Shifted` takes it from eigenvectors, which serve every ρ at
one n.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.sample import Sample


class Bulk:
    """The bulk at ρ = 0 on the first `rows` rows.

    M is `weighted` plus loud·loudᵀ. The loud columns, whose σ is above `quiet`, stay out of the sum
    until T has shrunk them: their rounding error would drown the rest.
    """

    def __init__(self, sample: Sample, rows: int, cap: float, quiet: float) -> None:
        z, rest = sample.z[:, :rows], sample.rest
        self.spikes = h = int((sample.sigma > 2 * cap).sum())
        k = max(h, int((sample.sigma > quiet).sum()))
        sigma = np.append(np.ones(h), sample.sigma[h:] / cap)
        u = z[:, :, h:] @ sample.b[h:]
        if rest:
            self.gram = rest.gram[:, :rows, :rows] * (rest.unit / cap)
            self.weighted = rest.weighted[:, :rows, :rows] * (rest.unit / cap) ** 2
            u += rest.u[:, :rows]
        else:
            self.gram, self.weighted = (np.zeros((len(z), rows, rows)) for _ in range(2))
        linalg.add_gram(self.gram, scaled := z * np.sqrt(sigma))
        scaled *= np.sqrt(sigma)
        linalg.add_gram(self.weighted, np.ascontiguousarray(scaled[:, :, k:]))
        self.columns = np.concatenate([z[:, :, :h], u[:, :, None], z[:, :, h:k] * sigma[h:k]], 2)

    def take(self, rows: int, last: bool) -> tuple[Array, Array, Array]:
        """`gram`, `weighted` and `columns` on the first rows, to overwrite.

        The `last` user is given our own, so that their memory goes when it is done with them.
        """
        gram, weighted = (m[:, :rows, :rows] for m in (self.gram, self.weighted))
        columns = self.columns[:, :rows]
        if not last:
            return gram.copy(), weighted.copy(), columns
        del self.gram, self.weighted, self.columns
        return np.ascontiguousarray(gram), np.ascontiguousarray(weighted), columns


class Whitened(NamedTuple):
    """One point's Y, PY and QY (trials, n, spikes), Tu (trials, n, 1) and Tr(PQ).

    `condition` estimates A's condition number, and `noise` what M's rounding adds to Tr(PQ), in
    units of the machine epsilon.
    """

    y: Array
    py: Array
    qy: Array
    tu: Array
    trace: Array
    condition: Array
    noise: Array


class Leading:
    """T = L⁻¹. The first n rows are a sample of size n, whose Y, P and Q are leading blocks."""

    def __init__(self, bulk: Bulk, rows: Indices, ridge: float, last: bool) -> None:
        """`rows` increases."""
        self.rows, self.spikes = rows, bulk.spikes
        gram, weighted, columns = bulk.take(rows[-1], last)
        linalg.diagonal(gram)[...] += ridge
        sizes = [linalg.diagonal(gram), linalg.diagonal(weighted), np.ones(gram.shape[:2])]
        diagonals = np.stack(sizes, axis=2)
        self.t, p = linalg.whiten(gram, weighted)
        self.traces = np.cumsum(np.square(self.t) @ diagonals, axis=1)
        self.columns = self.t @ columns
        linalg.add_gram(p, self.columns[:, :, self.spikes + 1 :])
        self._squares = [(p, linalg.gram_of_triangle(self.t))]  # P and Q, for one pass.

    def __iter__(self) -> Iterator[Whitened]:
        h, (p, q) = self.spikes, self._squares.pop()
        y, tu = self.columns[:, :, :h], self.columns[:, :, h : h + 1]
        trace, frobenius = _leading_dots(p, q), np.sqrt(_leading_dots(q, q))
        py, qy = np.zeros(y.shape), np.zeros(y.shape)
        for start, n in pairwise([0, *self.rows]):
            if h:
                _extend(py, p, y, start, n)
                _extend(qy, q, y, start, n)
            if n == self.rows[-1]:
                del p, q  # With many spikes, what follows needs their room.
            # Traces allow for rows of unequal size. Errors of random sign add up as ‖Q‖_F does.
            of_a, of_m, of_identity = self.traces[:, n - 1].T
            share = frobenius[:, n - 1] / of_identity
            errors = of_a * share, of_m * frobenius[:, n - 1] * share
            yield Whitened(y[:, :n], py[:, :n], qy[:, :n], tu[:, :n], trace[:, n - 1], *errors)

    def back(self, vectors: Array) -> Array:
        """Tᵀ times each point's vector. `vectors` is (trials, points, n), padded with zeros."""
        return vectors @ self.t


def _leading_dots(a: Array, b: Array) -> Array:
    """Tr(AB) for every leading block of two symmetric lower stacks."""
    return np.cumsum(2 * linalg.row_dots(a, b) - linalg.diagonal(a) * linalg.diagonal(b), axis=1)


def _extend(product: Array, lower: Array, y: Array, start: int, n: int) -> None:
    """Turn the product of a symmetric matrix and y on the first `start` rows into that on n."""
    new = slice(start, n)
    product[:, new] = lower[:, new, :n] @ y[:, :n]
    product[:, new] -= linalg.diagonal(lower)[:, new, None] * y[:, new]
    product[:, :n] += lower[:, new, :n].mT @ y[:, new]


class Shifted:
    """T = (Λ + ρ)^(−1/2)·Uᵀ, where the bulk at ρ = 0 is UΛUᵀ."""

    def __init__(self, bulk: Bulk, rows: int, ridges: Array, last: bool) -> None:
        self.spikes = bulk.spikes
        gram, weighted, columns = bulk.take(rows, last)
        values, self.basis = linalg.eigh(gram)
        self.inverse = 1 / (values[:, None] + ridges[:, None])
        self.condition = 4 * values[:, -1:] * np.abs(self.inverse).max(axis=2)
        self.noise = linalg.diagonal(weighted).max(axis=1)[:, None] * (self.inverse**2).sum(axis=2)
        self.columns = self.basis @ columns
        self.half = linalg.times_symmetric(self.basis, weighted)

    def __iter__(self) -> Iterator[Whitened]:
        h, (trials, points, n) = self.spikes, self.inverse.shape
        spikes, u, loud = np.split(self.columns, [h, h + 1], axis=2)
        diagonal = linalg.row_dots(self.half, self.basis) + linalg.row_dots(loud, loud)
        trace = linalg.row_dots(self.inverse**2, diagonal[:, None])
        # UᵀMU is worth forming only if it is applied to more than n vectors.
        factors = [self.half @ self.basis.mT] if points * h > n else [self.basis.mT, self.half]
        size = max(1, n // (4 * h + 1))
        for first in range(0, points, size):
            inverse = self.inverse[:, first : first + size].mT[..., None]
            solved = product = (inverse * spikes[:, :, None]).reshape(trials, n, -1)
            for factor in factors:
                product = factor @ product
            product = (product + loud @ (loud.mT @ solved)).reshape(*inverse.shape[:3], h)
            for j in range(inverse.shape[2]):
                k, root = first + j, np.sqrt(inverse[:, :, j])
                y, py = root * spikes, root * product[:, :, j]
                errors = self.condition[:, k], self.noise[:, k]
                yield Whitened(y, py, inverse[:, :, j] * y, root * u, trace[:, k], *errors)

    def back(self, vectors: Array) -> Array:
        """Tᵀ times each point's vector. `vectors` is (trials, points, n)."""
        return (vectors * np.sqrt(self.inverse)) @ self.basis
