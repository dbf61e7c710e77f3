"""A kernel matrix on N observations, as a spectrum and as a population to draw them from."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgesim.common.values import counted
from ridgesim.errors import InputError
from ridgesim.model.decompose import ABOVE_NOISE, require_symmetric
from ridgesim.model.eigenbasis import TIE, settle_ties
from ridgesim.model.kind import Matrix, Target
from ridgesim.model.population import Population
from ridgesim.model.precision import CLEAR_GAP, MANY_ZEROS, precision, printed_steps, printing_noise
from ridgesim.model.spectrum import Steps
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array, Indices, first
from ridgesim.numerics.threads import blas_threads

MOST_INDEFINITE = 1e-4
"""A negative eigenvalue up to this share of the largest is taken as an error in the entries."""
NARROW_GAP = 10
"""Eigenvalues that drop so many times, to the entries' noise, leave few true ones hidden in it."""
SAME_ROW = 16
"""Two rows may be of one observation if they differ by at most so many rounding errors."""


class _Decomposition(NamedTuple):
    """Of the matrix over N: the eigenvalues that stand above its `noise`, and their vectors.

    `resolution` is the size of the true eigenvalues that may have been lost in that noise.
    """

    values: Array
    vectors: Array
    noise: float
    resolution: float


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
        """Find the eigenvalues and their vectors, and the rank at which noise takes over."""
        with blas_threads(1):  # The last bits decide the rank, and they differ with the threads.
            [values], [vectors] = linalg.eigh_concurrently((self.gram / self.size)[None])
        steps = printed_steps(self.matrix)
        if steps is not None:
            steps /= self.size
        from_printing = printing_noise(steps, values, vectors.T)
        if not -values[0] <= max(MOST_INDEFINITE * values[-1], from_printing):
            raise InputError(
                "the kernel is not positive semi-definite: its eigenvalues run from "
                f"{values[0] * self.size:.3g} to {values[-1] * self.size:.3g}"
            )
        rank, noise, resolution = self._rank_and_noise(values[::-1], from_printing)
        return _Decomposition(values[::-1][:rank], vectors[::-1][:rank].T, noise, resolution)

    def _rank_and_noise(self, values: Array, from_printing: float) -> tuple[int, float, float]:
        """Return the rank, the noise and the resolution, from a gap in the falling `values`."""
        solver_noise = 2 * EPS * values[0]
        seen_noise = max(solver_noise, -values[-1])
        ranks = np.arange(1, self.size + 1)
        noise_at_rank = np.maximum(np.append(values[1:], 0), seen_noise)

        # Many zeros show their noise in the negative ones. A few may all have been moved up.
        from_entries = precision(self.matrix) * linalg.norm(values) / self.size**0.5
        possible_noise = max(seen_noise, ABOVE_NOISE * from_entries, from_printing)
        rounding = np.where(self.size - ranks >= MANY_ZEROS, seen_noise, possible_noise)
        explained = noise_at_rank <= ABOVE_NOISE * rounding
        with np.errstate(invalid="ignore"):  # A matrix of zeros is refused later.
            gaps = values / noise_at_rank
        if (last := first(explained & (gaps > CLEAR_GAP))) is not None:
            return last + 1, noise_at_rank[last], 0.0

        noise_is_of_entries = seen_noise > CLEAR_GAP * solver_noise
        last = first(explained & (gaps > NARROW_GAP) & (self.size - ranks >= MANY_ZEROS))
        if noise_is_of_entries and last is not None:
            return last + 1, noise_at_rank[last], noise_at_rank[last] / NARROW_GAP

        # The eigenvalues fade into the noise, and all that are positive are kept.
        return int((values > solver_noise).sum()), seen_noise, seen_noise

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
        if self.has_clear_rank or self.rank == self.size:
            return 0.0
        return self._decomposition.resolution

    @cached_property
    def scores(self) -> Array:
        values, vectors, *_ = self._decomposition
        scores = vectors * self.size**0.5
        settle_ties(values.copy(), np.full_like(values, TIE), scores)
        return scores

    @cached_property
    def labels(self) -> Array:
        assert self.target is not None
        return self.target.astype(float).reshape(self.size, -1)

    @cached_property
    def twins(self) -> Indices:
        """For each row, the first that is surely the same observation, which a fit may merge.

        Their entries are equal, or they differ by float64's rounding and far less than from others.
        """
        twins = self._first_within(SAME_ROW * EPS)
        diagonal = self.gram.diagonal()
        for row in np.flatnonzero(twins != np.arange(self.size)):
            distances = diagonal + diagonal[row] - 2 * self.gram[row]
            near = distances <= CLEAR_GAP * SAME_ROW * EPS * diagonal[row]
            stands_apart = (twins[near] == twins[row]).all()
            if not (stands_apart or np.array_equal(self.gram[row], self.gram[twins[row]])):
                twins[row] = row
        return twins

    @cached_property
    def lookalikes(self) -> Indices:
        """For each row, the first that the entries' precision cannot tell from it."""
        return self._first_within(SAME_ROW * precision(self.matrix))

    def _first_within(self, share: float) -> Indices:
        """For each row, find the first whose entries differ by at most this share of its norm²."""
        gram = self.gram
        diagonal = gram.diagonal()
        tolerance = share * np.abs(diagonal)
        found = np.arange(self.size)
        for row in range(self.size):
            distances = diagonal[:row] + diagonal[row] - 2 * gram[row, :row]
            for other in np.flatnonzero(np.abs(distances) <= tolerance[row]).tolist():
                allowed = np.sqrt(tolerance) * tolerance[row] ** 0.5
                if (np.abs(gram[row] - gram[other]) <= allowed).all():
                    found[row] = found[other]
                    break
        return found
