"""Three ways to factorise the wide route's bulk, whose A, M, u and C are defined in `bulk.py`.

Any T with A⁻¹ = TᵀT *whitens* the bulk, since TATᵀ = I. The risk then depends only on

    Y = T·Z_spikes        Tu        P = TMTᵀ        Q = TTᵀ

and without the spikes V/τ² would be Tr(MA⁻²) = Tr(PQ). The choice of T decides which points can
share one factorisation:

- `NestedCholesky` takes T from a Cholesky factor, which serves every n at one ζ.
- `EigenPath` takes T from eigenvectors, which serve every ζ at one n.
- `DirectInverse` needs no T. It serves a single point that has no spikes.

Each overwrites the bulk that it is given.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.solver import rounding
from ridgesim.solver.bulk import Bulk
from ridgesim.solver.rounding import Sensitivity

PATH_ARRAYS = 4
"""How many n×spikes arrays a point of a path needs. As many points are taken at a time as keep
those arrays within n² values."""


class Whitened(NamedTuple):
    """One point's Y, PY and QY, each (trials, n, spikes), and its Tu, (trials, n, responses).

    `variance` is Tr(PQ), (trials,), and `sensitivity` says what rounding may have done to it.
    """

    y: Array
    py: Array
    qy: Array
    tu: Array
    variance: Array
    sensitivity: Sensitivity


class Whitening(Protocol):
    """A factorised bulk, which serves one group of points."""

    spikes: int

    def points(self) -> Iterator[Whitened]:
        """Yield each point in turn. It may be called only once."""

    def unwhiten(self, vectors: Array) -> Array:
        """Multiply each point's vector by that point's Tᵀ.

        `vectors` is (responses, trials, points, n), with zeros past each point's own rows.
        """


def whiten(bulk: Bulk, rows: Indices, ridges: Array) -> Whitening:
    """Factorise the bulk for points that share ζ and rise in n, or share n and rise in ζ."""
    if len(rows) == 1 and not bulk.spikes:
        return DirectInverse(bulk, ridges[0])
    if ridges[0] == ridges[-1]:
        return NestedCholesky(bulk, rows, ridges[0])
    return EigenPath(bulk, ridges)


class NestedCholesky:
    """T = L⁻¹, where A = LLᵀ.

    T is lower triangular. So the sample of the first n rows has the first n rows of Y and Tu, and
    the leading n×n blocks of P and Q.
    """

    def __init__(self, bulk: Bulk, rows: Indices, ridge: float) -> None:
        """Factorise at ζ = `ridge`, for the increasing sample sizes `rows`."""
        self.rows = rows
        self.spikes = bulk.spikes
        linalg.diagonal(bulk.gram)[...] += ridge
        a_diagonal = linalg.diagonal(bulk.gram)
        m_diagonal = linalg.diagonal(bulk.weighted_gram)
        diagonals = np.stack([a_diagonal, m_diagonal, np.ones_like(a_diagonal)], axis=2)

        self.t, self.p = linalg.whiten(bulk.gram, bulk.weighted_gram)
        self.traces = np.cumsum(np.square(self.t) @ diagonals, axis=1)
        """Tr(A⁻¹·diag A), Tr(A⁻¹·diag M) and Tr A⁻¹ at each n, for the error: (trials, n, 3)."""
        self.y, self.tu, large = bulk.transformed(self.t)
        linalg.add_gram(self.p, large)

    def points(self) -> Iterator[Whitened]:
        """Yield each n in turn, extending PY and QY by the rows that it adds."""
        p = self.p
        del self.p  # Only the local name is left, so that P can be freed below.
        q = linalg.gram_of_triangle(self.t)
        variance = _leading_traces(p, q)
        q_norm = np.sqrt(_leading_traces(q, q))

        py = np.zeros(self.y.shape)
        qy = np.zeros(self.y.shape)
        for start, n in pairwise([0, *self.rows]):
            if self.spikes:
                _extend_product(py, p, self.y, start, n)
                _extend_product(qy, q, self.y, start, n)
            if n == self.rows[-1]:
                del p, q  # With many spikes, Woodbury's identity needs their room.

            scaled_trace, weighted_trace, trace = self.traces[:, n - 1].T
            sensitivity = rounding.of_cholesky(
                scaled_trace, weighted_trace, trace, q_norm[:, n - 1]
            )
            yield Whitened(
                self.y[:, :n], py[:, :n], qy[:, :n], self.tu[:, :n], variance[:, n - 1], sensitivity
            )

    def unwhiten(self, vectors: Array) -> Array:
        return vectors @ self.t


def _leading_traces(a: Array, b: Array) -> Array:
    """Return Tr(AB) for every leading block of two symmetric lower stacks: (trials, n)."""
    added_by_row = 2 * linalg.row_dots(a, b) - linalg.diagonal(a) * linalg.diagonal(b)
    return np.cumsum(added_by_row, axis=1)


def _extend_product(product: Array, lower: Array, y: Array, start: int, n: int) -> None:
    """Extend the `product` of a symmetric matrix and y, in place, from `start` rows to n.

    The matrix's new rows are stored, and its new columns are their transpose. Both hold the
    diagonal, so that is taken off once.
    """
    new = slice(start, n)
    product[:, new] = lower[:, new, :n] @ y[:, :n]
    product[:, new] -= linalg.diagonal(lower)[:, new, None] * y[:, new]
    product[:, :n] += lower[:, new, :n].mT @ y[:, new]


class EigenPath:
    """T = (Λ + ζ)^(−1/2)·Uᵀ, where A at ζ = 0 is UΛUᵀ.

    Then Q = (Λ + ζ)⁻¹ is diagonal, and a change of ζ only rescales the rows of T.
    """

    def __init__(self, bulk: Bulk, ridges: Array) -> None:
        self.spikes = bulk.spikes
        eigenvalues, self.ut = linalg.eigh(bulk.gram)
        self.q = 1 / (eigenvalues[:, None] + ridges[:, None])
        """Q's diagonal, (trials, points, n)."""
        self.sensitivity = rounding.of_eigen_path(eigenvalues, self.q, bulk.weighted_gram)
        self.ut_spikes, self.ut_responses, self.ut_large = bulk.transformed(self.ut)
        self.ut_m = linalg.times_symmetric(self.ut, bulk.weighted_gram)
        """UᵀM, without the part CCᵀ of M: (trials, n, n)."""

    def points(self) -> Iterator[Whitened]:
        """Yield each ζ in turn. PY is the costly part, so it is found for several ζ at a time."""
        _, points, n = self.q.shape
        m_diagonal = linalg.row_dots(self.ut_m, self.ut)  # The diagonal of UᵀMU.
        m_diagonal += linalg.row_dots(self.ut_large, self.ut_large)
        variance = linalg.row_dots(self.q**2, m_diagonal[:, None])

        # UᵀMU is applied as U and then UᵀM, unless more than n vectors repay forming it.
        m_factors = [self.ut.mT, self.ut_m]
        if points * self.spikes > n:
            m_factors = [self.ut_m @ self.ut.mT]

        at_a_time = max(1, n // (PATH_ARRAYS * self.spikes + 1))
        for first in range(0, points, at_a_time):
            products = self._m_times_solved_spikes(m_factors, self.q[:, first : first + at_a_time])
            for k, product in enumerate(products, first):
                q = self.q[:, k, :, None]
                root_q = np.sqrt(q)
                y = root_q * self.ut_spikes
                yield Whitened(
                    y=y,
                    py=root_q * product,
                    qy=q * y,
                    tu=root_q * self.ut_responses,
                    variance=variance[:, k],
                    sensitivity=self.sensitivity.at(k),
                )

    def _m_times_solved_spikes(self, m_factors: list[Array], q: Array) -> Array:
        """Return UᵀM·A⁻¹Z_spikes at several points: (points, trials, n, spikes)."""
        trials, points, n = q.shape
        solved = q.mT[..., None] * self.ut_spikes[:, :, None]  # UᵀA⁻¹Z_spikes.
        solved = solved.reshape(trials, n, -1)  # The points stand side by side, for one product.

        product = solved
        for factor in m_factors:
            product = factor @ product
        product = product + self.ut_large @ (self.ut_large.mT @ solved)
        return np.moveaxis(product.reshape(trials, n, points, self.spikes), 2, 0)

    def unwhiten(self, vectors: Array) -> Array:
        return (vectors * np.sqrt(self.q)) @ self.ut


class DirectInverse:
    """One point without spikes, where V/τ² = Tr(MA⁻²) and a = A⁻¹u are computed as they stand.

    It puts a itself in the place of Tu, so `unwhiten` has nothing left to do.
    """

    spikes = 0

    def __init__(self, bulk: Bulk, ridge: float) -> None:
        """Solve the point at ζ = `ridge`."""
        linalg.diagonal(bulk.gram)[...] += ridge
        a_diagonal = linalg.diagonal(bulk.gram).copy()
        m_diagonal = linalg.diagonal(bulk.weighted_gram)

        factor = linalg.cholesky(bulk.gram)
        trials = zip(factor, bulk.columns.mT, strict=True)
        solved = np.array([linalg.solve_cholesky(lower, rows) for lower, rows in trials])
        dual, solved_large = np.split(solved.mT, [bulk.responses], axis=2)

        inverse = linalg.mirrored(linalg.square_triangle(linalg.invert_triangle(factor)))
        inverse_squared = linalg.set_gram(factor, inverse)  # This reuses the factor's memory.

        variance = linalg.traces_of_products(inverse_squared, bulk.weighted_gram)
        variance += linalg.dots(solved_large, solved_large)

        inverse_diagonal = linalg.diagonal(inverse)
        sensitivity = rounding.of_cholesky(
            scaled_trace=linalg.row_dots(inverse_diagonal, a_diagonal),
            weighted_trace=linalg.row_dots(inverse_diagonal, m_diagonal),
            trace=inverse_diagonal.sum(axis=1),
            norm=np.sqrt(linalg.diagonal(inverse_squared).sum(axis=1)),
        )
        no_columns = dual[:, :, :0]
        self._point = Whitened(no_columns, no_columns, no_columns, dual, variance, sensitivity)

    def points(self) -> Iterator[Whitened]:
        yield self._point

    def unwhiten(self, vectors: Array) -> Array:
        return vectors
