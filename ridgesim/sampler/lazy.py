"""A Gaussian matrix that is drawn only along the directions in which it is used.

Given its products with some vectors, the rest of a Gaussian matrix is Gaussian and independent of
them. So Z can be revealed a direction at a time, with exactly the law of the whole matrix.

Let v₀, v₁, … be the orthonormal directions that Z has multiplied. Each brings one new direction u
among the rows, and the rows' coordinates are those along the u's. Zᵀu is drawn at once, which
brings one new direction in each block of equal eigenvalues. Only these coordinates are held.
"""

import numpy as np
from numpy.random import Generator

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array

STEPS_A_DRAW = 16
"""Random numbers are drawn for so many directions at a time, whatever else is in the stack."""
MOSTLY_NEW = 0.5
"""If less of its square is left, a vector is orthogonalised again: the first pass leaves rounding
errors of the size of what it took away."""
NOTHING_NEW = 1e-13
"""A vector with less than this share outside the known directions has only rounding there."""


class LazyGaussian:
    """A stack of matrices Z/√n, each with n rows, `singles` columns, and blocks of `counts` more.

    A vector among the columns has the singles' coordinates, and then one for each block and
    direction in turn. Its unused coordinates at the end are left out.
    """

    def __init__(
        self, rngs: list[Generator], n: float, singles: int, counts: Array, room: int
    ) -> None:
        """There is `room` for so many directions at first."""
        self.rngs, self.n, self.singles, self.counts = rngs, n, singles, counts
        self.size = 0
        """How many directions are known."""
        self._directions, self._rows = np.zeros((2, len(rngs), room, self._width(room)))

    def _width(self, size: int) -> int:
        return self.singles + size * len(self.counts)

    @property
    def known(self) -> Array:
        """UᵀZ/√n, (trials, directions, coordinates). It is all of Z for a revealed vector."""
        return self._rows[:, : self.size, : self._width(self.size)]

    def reveal(self, vectors: Array) -> None:
        """Make `known` act as Z does on these (trials, count, coordinates). Each adds a row."""
        (trials, count, given), start = vectors.shape, self.size
        self._make_room(start + count)
        fresh, lengths = zip(*map(self._fresh, range(start, start + count)), strict=True)
        new = np.zeros((trials, 2 * count, self._width(start + count)))
        new[:, :count, :given] = vectors
        for k, row in enumerate(fresh):
            new[:, count + k, : row.shape[1]] = row
        before = linalg.row_dots(vectors, vectors)
        width = self._width(start)
        _project_out(new[:, :, :width], self._directions[:, :start, :width])
        for k, length in enumerate(lengths):
            direction, row, step = new[:, k], new[:, count + k], start + k
            _project_out(direction[:, None, :width], self._directions[:, start:step, :width])
            square = linalg.row_dots(direction, direction)
            if (square < MOSTLY_NEW * before[:, k]).any():
                _project_out(direction[:, None, :width], self._directions[:, :step, :width])
                square = linalg.row_dots(direction, direction)
            direction /= np.sqrt(np.where(square > NOTHING_NEW**2 * before[:, k], square, np.inf))[
                :, None
            ]
            self._directions[:, step, : new.shape[2]] = direction
            _project_out(row[:, None, :width], self._directions[:, start : step + 1, :width])
            self._rows[:, step, : new.shape[2]] = row + length[:, None] * direction
        self.size += count

    def _make_room(self, size: int) -> None:
        if size > (room := self._rows.shape[1]):
            more = ((0, 0), (0, size), (0, self._width(room + size) - self._width(room)))
            self._directions, self._rows = np.pad(self._directions, more), np.pad(self._rows, more)

    def _fresh(self, step: int) -> tuple[Array, Array]:
        """A Gaussian vector among the columns, and the length of one among the unused rows."""
        if (k := step % STEPS_A_DRAW) == 0:
            self._draw(np.arange(step, step + STEPS_A_DRAW))
        old = self._width(step)
        vector = np.concatenate([self._normals[:, k, :old], self._lengths[:, k, 1:]], axis=1)
        if step >= self.counts.min(initial=np.inf):  # A block has no more coordinates than columns.
            vector[:, self.singles :] *= (np.arange(step + 1)[:, None] < self.counts).ravel()
        return vector * (step < self.n), self._lengths[:, k, 0]

    def _draw(self, steps: np.ndarray) -> None:
        """All that is left of a Gaussian vector, in dimensions not met before, is one χ length."""
        freedom = np.maximum(np.append(self.n, self.counts) - steps[:, None], 0)
        shape, scale = (len(steps), self._width(steps[-1])), self.n**-0.5
        self._normals = scale * np.array([rng.standard_normal(shape) for rng in self.rngs])
        self._lengths = scale * np.sqrt([2 * rng.standard_gamma(freedom / 2) for rng in self.rngs])


def _project_out(vectors: Array, directions: Array) -> None:
    if directions.size:
        vectors -= (vectors @ directions.mT) @ directions
