"""The well-conditioned bulk of the kernel matrix, and its two factorisations.

Eigenvalues above 2c are spikes, and the bulk A is K = XXᵀ + ρI with each spike lowered to the cap
c. All is in units of c. With M = Σ σ²zzᵀ over the other columns and any T such that A⁻¹ = TᵀT, the
risk depends only on Y = T·Z_spikes, Tu, P = TMTᵀ and Q = TTᵀ. `Leading` takes T from a Cholesky
factor, which serves every n at one ρ. `Shifted` takes it from eigenvectors, which serve every ρ at
one n.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ridgesim import linalg
from ridgesim.floats import Array, Indices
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

    def matrices(self, rows: int, last: bool) -> tuple[Array, Array]:
        """`gram` and `weighted` on the first rows, to overwrite. The `last` user takes our own."""
        gram, weighted = (m[:, :rows, :rows] for m in (self.gram, self.weighted))
        if not last:
            return gram.copy(), weighted.copy()
        del self.gram, self.weighted
        return np.ascontiguousarray(gram), np.ascontiguousarray(weighted)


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
        gram, weighted = bulk.matrices(rows[-1], last)
        linalg.diagonal(gram)[...] += ridge
        sizes = [linalg.diagonal(gram), linalg.diagonal(weighted), np.ones(gram.shape[:2])]
        diagonals = np.stack(sizes, axis=2)
        self.t, self.p = linalg.whiten(gram, weighted)
        self.traces = np.cumsum(np.square(self.t) @ diagonals, axis=1)
        self.columns = self.t @ bulk.columns[:, : rows[-1]]
        linalg.add_gram(self.p, self.columns[:, :, self.spikes + 1 :])
        self.q = linalg.gram_of_triangle(self.t)

    def __iter__(self) -> Iterator[Whitened]:
        h, p, q = self.spikes, self.p, self.q
        y, tu = self.columns[:, :, :h], self.columns[:, :, h : h + 1]
        trace = np.cumsum(2 * linalg.row_dots(p, q) - linalg.diagonal(p) * linalg.diagonal(q), 1)
        frobenius = np.sqrt(np.cumsum(2 * linalg.row_dots(q, q) - linalg.diagonal(q) ** 2, 1))
        py, qy, start = np.zeros(y.shape), np.zeros(y.shape), 0
        for n in self.rows:
            new = slice(start, n)
            for lower, product in ((p, py), (q, qy)) if h else ():
                product[:, new] = lower[:, new, :n] @ y[:, :n]
                product[:, new] -= linalg.diagonal(lower)[:, new, None] * y[:, new]
                product[:, :n] += lower[:, new, :n].mT @ y[:, new]
            start = n
            # Traces allow for rows of unequal size. Errors of random sign add up as ‖Q‖_F does.
            of_a, of_m, of_identity = self.traces[:, n - 1].T
            share = frobenius[:, n - 1] / of_identity
            condition, noise = of_a * share, of_m * frobenius[:, n - 1] * share
            yield Whitened(
                y[:, :n], py[:, :n], qy[:, :n], tu[:, :n], trace[:, n - 1], condition, noise
            )

    def back(self, vectors: Array) -> Array:
        """Tᵀ times each point's vector. `vectors` is (trials, points, n), padded with zeros."""
        return vectors @ self.t


class Shifted:
    """T = (Λ + ρ)^(−1/2)·Uᵀ, where the bulk at ρ = 0 is UΛUᵀ."""

    def __init__(self, bulk: Bulk, rows: int, ridges: Array, last: bool) -> None:
        self.spikes = bulk.spikes
        gram, weighted = bulk.matrices(rows, last)
        values, self.basis = linalg.eigh(gram)
        self.inverse = 1 / (values[:, None] + ridges[:, None])
        self.condition = 4 * values[:, -1:] * np.abs(self.inverse).max(axis=2)
        self.noise = linalg.diagonal(weighted).max(axis=1)[:, None] * (self.inverse**2).sum(axis=2)
        self.columns = self.basis @ bulk.columns[:, :rows]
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
