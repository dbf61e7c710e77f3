"""The well-conditioned bulk of the kernel matrix, and its factorisations.

Eigenvalues above twice a cap c are spikes, and the bulk A is K with each spike lowered to c. All is
in units of c. Over the other columns, let M = Σ σ²zzᵀ and u = Σ b·z. With any T such that
A⁻¹ = TᵀT, the risk depends only on Y = T·Z_spikes, Tu, P = TMTᵀ and Q = TTᵀ.

`NestedCholesky` takes T from a Cholesky factor, which serves every n at one ζ. `EigenPath` takes it
from eigenvectors, which serve every ζ at one n. `Inverse` is a shortcut for one point.
Each overwrites the bulk that it is given.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.sample import Sample
from ridgesim.solver import rounding
from ridgesim.solver.rounding import Sensitivity

PATH_ARRAYS = 4
"""How many n×spikes arrays a point of a path needs. Points are taken n² values at a time."""


class Bulk(NamedTuple):
    """A at ζ = 0 is `gram`, and M is `weighted_gram` + CCᵀ. Both are lower stacks.

    C has the columns σ·z with a large σ. They stay out of the sum until T has shrunk them, as their
    rounding error would drown the rest. `columns` is [Z_spikes, u, C], for one product with T.
    Sampled noise is a second response, beside u.
    """

    gram: Array
    weighted_gram: Array
    columns: Array
    spikes: int
    responses: int

    @classmethod
    def of(cls, sample: Sample, rows: int, cap: float, largest_summed: float) -> "Bulk":
        """On the first `rows` rows. C has the eigenvalues above `largest_summed`."""
        z, tail = sample.z[:, :rows], sample.tail
        spikes = int((sample.sigma > 2 * cap).sum())
        apart = max(spikes, int((sample.sigma > largest_summed).sum()))
        sigma = np.append(np.ones(spikes), sample.sigma[spikes:] / cap)
        response = z[:, :, spikes:] @ sample.b[spikes:]
        if tail:
            gram = tail.gram[:, :rows, :rows] * (tail.unit / cap)
            weighted_gram = tail.weighted_gram[:, :rows, :rows] * (tail.unit / cap) ** 2
            response += tail.response[:, :rows]
        else:
            gram, weighted_gram = (np.zeros((len(z), rows, rows)) for _ in range(2))
        linalg.add_gram(
            gram, scaled := z[:, : len(sigma) if sample.turned else None] * np.sqrt(sigma)
        )
        scaled *= np.sqrt(sigma)
        linalg.add_gram(weighted_gram, np.ascontiguousarray(scaled[:, :, apart:]))
        large = z[:, :, spikes:apart] * sigma[spikes:apart]
        responses = [response] if sample.noise is None else [response, sample.noise[:, :rows]]
        columns = np.concatenate([z[:, :, :spikes], np.stack(responses, axis=2), large], axis=2)
        return cls(gram, weighted_gram, columns, spikes, len(responses))

    def copy(self, rows: int) -> "Bulk":
        """The bulk of the first rows."""
        gram, weighted_gram = (m[:, :rows, :rows].copy() for m in (self.gram, self.weighted_gram))
        return self._replace(gram=gram, weighted_gram=weighted_gram, columns=self.columns[:, :rows])

    def transformed(self, matrix: Array) -> list[Array]:
        """`matrix` times each of Z_spikes, u and C."""
        return np.split(matrix @ self.columns, [self.spikes, self.spikes + self.responses], axis=2)


class Whitened(NamedTuple):
    """One point's Y, PY and QY (trials, n, spikes), and Tu (trials, n, responses).

    `variance` is Tr(PQ), which V/τ² would be without the spikes.
    """

    y: Array
    py: Array
    qy: Array
    tu: Array
    variance: Array
    sensitivity: Sensitivity


class NestedCholesky:
    """T = L⁻¹. The first n rows are a sample of size n, whose Y, P and Q are leading blocks."""

    def __init__(self, bulk: Bulk, rows: Indices, ridge: float) -> None:
        """`rows` increases."""
        self.rows, self.spikes = rows, bulk.spikes
        linalg.diagonal(bulk.gram)[...] += ridge
        sizes = [linalg.diagonal(bulk.gram), linalg.diagonal(bulk.weighted_gram)]
        diagonals = np.stack([*sizes, np.ones_like(sizes[0])], axis=2)
        self.t, self.p = linalg.whiten(bulk.gram, bulk.weighted_gram)
        self.traces = np.cumsum(np.square(self.t) @ diagonals, axis=1)
        """For each n, the traces of A⁻¹ against diag A, diag M and I."""
        self.y, self.tu, large = bulk.transformed(self.t)
        linalg.add_gram(self.p, large)

    def points(self) -> Iterator[Whitened]:
        """Each point in turn. It can be called once, as it uses P up."""
        p, q, self.p = self.p, linalg.gram_of_triangle(self.t), np.empty(0)
        variance, q_norm = _leading_dots(p, q), np.sqrt(_leading_dots(q, q))
        py, qy = np.zeros(self.y.shape), np.zeros(self.y.shape)
        for start, n in pairwise([0, *self.rows]):
            if self.spikes:
                _extend(py, p, self.y, start, n)
                _extend(qy, q, self.y, start, n)
            if n == self.rows[-1]:
                del p, q  # With many spikes, what follows needs their room.
            scaled_trace, weighted_trace, trace = self.traces[:, n - 1].T
            errors = rounding.of_nested_cholesky(
                scaled_trace, weighted_trace, trace, q_norm[:, n - 1]
            )
            blocks = (matrix[:, :n] for matrix in (self.y, py, qy, self.tu))
            yield Whitened._make([*blocks, variance[:, n - 1], errors])

    def unwhiten(self, vectors: Array) -> Array:
        """Tᵀ times each point's vector. `vectors` is (…, trials, points, n), padded with zeros."""
        return vectors @ self.t


class Inverse:
    """For one point without spikes, where V/τ² = Tr(M·A⁻²). With no T, Tu stands for A⁻¹u."""

    spikes = 0

    def __init__(self, bulk: Bulk, ridge: float) -> None:
        linalg.diagonal(bulk.gram)[...] += ridge
        sizes, weighted_sizes = (
            linalg.diagonal(bulk.gram).copy(),
            linalg.diagonal(bulk.weighted_gram),
        )
        factor = linalg.cholesky(bulk.gram)
        solved = np.array(
            [linalg.solve_cholesky(*pair) for pair in zip(factor, bulk.columns.mT, strict=True)]
        )
        dual, large = np.split(solved.mT, [bulk.responses], axis=2)
        inverse = linalg.mirrored(linalg.square_triangle(linalg.invert_triangle(factor)))
        square, own = linalg.set_gram(factor, inverse), linalg.diagonal(inverse)
        variance = 2 * linalg.dots(square, bulk.weighted_gram) + linalg.dots(large, large)
        variance -= linalg.row_dots(linalg.diagonal(square), weighted_sizes)
        norm = np.sqrt(linalg.diagonal(square).sum(axis=1))
        traces = linalg.row_dots(own, sizes), linalg.row_dots(own, weighted_sizes), own.sum(axis=1)
        none = dual[:, :, :0]
        self._point = Whitened(
            none, none, none, dual, variance, rounding.of_nested_cholesky(*traces, norm)
        )

    def points(self) -> Iterator[Whitened]:
        yield self._point

    def unwhiten(self, vectors: Array) -> Array:
        return vectors


def _leading_dots(a: Array, b: Array) -> Array:
    """Tr(AB) for every leading block of two symmetric lower stacks."""
    return np.cumsum(2 * linalg.row_dots(a, b) - linalg.diagonal(a) * linalg.diagonal(b), axis=1)


def _extend(product: Array, lower: Array, y: Array, start: int, n: int) -> None:
    """Turn the product of a symmetric matrix and y on the first `start` rows into that on n."""
    new = slice(start, n)
    product[:, new] = lower[:, new, :n] @ y[:, :n]
    product[:, new] -= linalg.diagonal(lower)[:, new, None] * y[:, new]
    product[:, :n] += lower[:, new, :n].mT @ y[:, new]


class EigenPath:
    """T = (Λ + ζ)^(−1/2)·Uᵀ, where the bulk at ζ = 0 is UΛUᵀ. Then Q is diagonal."""

    def __init__(self, bulk: Bulk, ridges: Array) -> None:
        self.spikes = bulk.spikes
        values, self.basis = linalg.eigh(bulk.gram)
        self.q = 1 / (values[:, None] + ridges[:, None])
        """Q's diagonal, (trials, points, n)."""
        self.sensitivity = rounding.of_eigen_path(values, self.q, bulk.weighted_gram)
        self.spike_columns, self.response, self.large = bulk.transformed(self.basis)
        self.basis_m = linalg.times_symmetric(self.basis, bulk.weighted_gram)
        """UᵀM, less its large columns."""

    def points(self) -> Iterator[Whitened]:
        _, count, n = self.q.shape
        m_diagonal = linalg.row_dots(self.basis_m, self.basis)
        m_diagonal += linalg.row_dots(self.large, self.large)
        variance = linalg.row_dots(self.q**2, m_diagonal[:, None])
        factors = [self.basis.mT, self.basis_m]
        if count * self.spikes > n:  # UᵀMU is worth forming for more than n vectors.
            factors = [self.basis_m @ self.basis.mT]
        size = max(1, n // (PATH_ARRAYS * self.spikes + 1))
        for first in range(0, count, size):
            products = self._weighted_spikes(factors, self.q[:, first : first + size])
            for k, product in enumerate(products, first):
                q = self.q[:, k, :, None]
                t = np.sqrt(q)
                y, errors = (
                    t * self.spike_columns,
                    Sensitivity(*(e[:, k] for e in self.sensitivity)),
                )
                yield Whitened(y, t * product, q * y, t * self.response, variance[:, k], errors)

    def _weighted_spikes(self, factors: list[Array], q: Array) -> Array:
        """UᵀM·A⁻¹Z_spikes at several points, in one product: (points, trials, n, spikes)."""
        trials, count, n = q.shape
        solved = product = (q.mT[..., None] * self.spike_columns[:, :, None]).reshape(trials, n, -1)
        for factor in factors:
            product = factor @ product
        product = product + self.large @ (self.large.mT @ solved)
        return np.moveaxis(product.reshape(trials, n, count, self.spikes), 2, 0)

    def unwhiten(self, vectors: Array) -> Array:
        """Tᵀ times each point's vector. `vectors` is (…, trials, points, n)."""
        return (vectors * np.sqrt(self.q)) @ self.basis


Factors = Inverse | NestedCholesky | EigenPath
