"""A kernel matrix on N observations, as a spectrum and as a population to draw them from."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.decompose import ABOVE_NOISE, require_symmetric
from ridgesim.model.eigenbasis import TIE, settle_ties
from ridgesim.model.kind import Matrix, Target
from ridgesim.model.population import Population
from ridgesim.model.precision import precision
from ridgesim.model.spectrum import Steps
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array, Indices, first
from ridgesim.numerics.threads import blas_threads
from ridgesim.values import counted

MOST_INDEFINITE = 1e-4
"""A negative eigenvalue up to this share of the largest is taken as an error in the entries."""
CLEAR_GAP = 100
"""A kernel has a low rank if its eigenvalues drop so many times, to what rounding explains."""
SAME_ROW = 16
"""Two rows are of one observation if they differ by at most so many rounding errors."""


class _Decomposition(NamedTuple):
    """Of the matrix over N: the eigenvalues that stand above its `noise`, and their vectors."""

    values: Array
    vectors: Array
    noise: float


class Kernel(Population):
    """The eigenvalues of an N×N kernel `matrix` over N. Neither it nor the `target` is centred.

    Parameters
    ----------
    matrix
        The kernel between each two observations. It may be singular, or a little indefinite.
    target
        A label for each observation, or several, for the `labels` signal.
    name
        What labels call it.

    Examples
    --------
    >>> Kernel([[2, 1], [1, 2]]).at([1, 2]).round(6).tolist()
    [1.5, 0.5]
    """

    kind = "kernel"
    arrays = ("matrix", "target")
    matrix: Matrix
    target: Target | None = None

    @classmethod
    def copies(cls, shape: tuple[int, ...]) -> tuple[float, float]:
        return 2, 6

    @property
    def size(self) -> int:
        return len(self.matrix)

    @property
    def contents(self) -> str:
        return f"a kernel on {counted(self.size, 'row')}, with rank {self.rank:.0f}"

    @property
    def stream(self) -> str:
        return f"kernel {self.size}"

    @cached_property
    def gram(self) -> Array:
        """The matrix in float64, and exactly symmetric."""
        require_symmetric(self.matrix, "kernel")
        matrix = self.matrix.astype(float, copy=False)
        return matrix if np.array_equal(matrix, matrix.T) else (matrix + matrix.T) / 2

    @cached_property
    def _decomposition(self) -> _Decomposition:
        with blas_threads(1):  # The last bits decide the rank, and they differ with the threads.
            [values], [vectors] = linalg.eigh((self.gram / self.size)[None])
        if not values[0] >= -MOST_INDEFINITE * values[-1]:
            raise InputError(
                "the kernel is not positive semi-definite: its eigenvalues run from "
                f"{values[0] * self.size:.3g} to {values[-1] * self.size:.3g}"
            )
        values, vectors = values[::-1], vectors[::-1]
        solver_noise = 2 * EPS * values[0]
        # What would be noise, if the rank were 1, 2, … N, and the most that rounding explains.
        rest = np.maximum(np.append(values[1:], 0), max(solver_noise, -values[-1]))
        from_entries = precision(self.matrix) * linalg.norm(values) / self.size**0.5
        explained = rest <= ABOVE_NOISE * max(ABOVE_NOISE * from_entries, rest[-1])
        last = first(explained & (values > CLEAR_GAP * rest))
        # Without such a gap they fade into the noise, and all that are positive are kept.
        rank, noise = (
            (int((values > solver_noise).sum()), rest[-1])
            if last is None
            else (last + 1, rest[last])
        )
        return _Decomposition(values[:rank], vectors[:rank].T, noise)

    @cached_property
    def levels(self) -> Steps:
        return Steps(self._decomposition.values)

    @property
    def noise(self) -> float:
        """How far errors in the entries may have moved an eigenvalue."""
        return self._decomposition.noise

    @property
    def has_clear_rank(self) -> bool:
        """Whether the eigenvalues stop well above the noise, and do not fade into it."""
        return bool(self.levels.values[-1] > CLEAR_GAP * self.noise)

    @property
    def resolution(self) -> float:
        return 0.0 if self.has_clear_rank or self.rank == self.size else self.noise

    @cached_property
    def scores(self) -> Array:
        values, vectors, _ = self._decomposition
        scores = vectors * self.size**0.5
        settle_ties(values.copy(), np.full_like(values, TIE), scores)
        return scores

    @cached_property
    def labels(self) -> Array:
        assert self.target is not None
        return self.target.astype(float).reshape(self.size, -1)

    @cached_property
    def twins(self) -> Indices:
        """For each row, the first that is the same observation."""
        gram, diagonal = self.gram, self.gram.diagonal()
        tolerance, found = SAME_ROW * precision(self.matrix) * diagonal, np.arange(self.size)
        for row in range(self.size):
            distances = diagonal[:row] + diagonal[row] - 2 * gram[row, :row]
            for other in np.flatnonzero(np.abs(distances) <= tolerance[row]).tolist():
                if (
                    np.abs(gram[row] - gram[other]) <= np.sqrt(tolerance) * tolerance[row] ** 0.5
                ).all():
                    found[row] = found[other]
                    break
        return found
