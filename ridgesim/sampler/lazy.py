"""A Gaussian matrix that is drawn only along the directions in which it is used.

Given its products with some vectors, the rest of a Gaussian matrix is Gaussian and independent of
them. So Z can be revealed a direction at a time, with exactly the law of the whole matrix.

Let v₀, v₁, … be the orthonormal directions that Z has multiplied, and u₀, u₁, … the orthonormal
directions among the rows that those products have reached. Step k goes as follows.

1. vₖ is the part of the new vector that is orthogonal to the earlier v's.
2. Along the earlier u's, Zvₖ is already known. The rest of it is Gaussian in n − k dimensions. Its
   direction is named uₖ, so only its χ length is drawn.
3. The whole row uₖᵀZ is drawn. It has that length along vₖ, nothing along the earlier v's, and is
   Gaussian elsewhere.

Columns with equal eigenvalues can be rotated freely too. So in each such block, the part of the new
row that no earlier row has reached is named as one new coordinate, and only its χ length is drawn.
After k steps Z is known by k rows of about k coordinates a block, however large n and d are.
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

    A vector among the columns lists the singles' coordinates, then each block's first coordinate,
    then each block's second, and so on. Zeros at its end may be left out.
    """

    def __init__(
        self, rngs: list[Generator], n: float, singles: int, counts: Array, room: int
    ) -> None:
        """Start with nothing known, and with `room` for so many directions."""
        self.rngs = rngs
        self.n = n
        self.singles = singles
        self.counts = counts
        self.size = 0
        """How many directions are known."""
        # These hold the v's and the rows uᵀZ/√n, each (trials, room, coordinates).
        self._directions, self._rows = np.zeros((2, len(rngs), room, self._width(room)))

    def _width(self, size: int) -> int:
        """Return how many coordinates are in use after so many steps."""
        return self.singles + size * len(self.counts)

    @property
    def known(self) -> Array:
        """UᵀZ/√n, (trials, directions, coordinates). It is all of Z for a revealed vector."""
        return self._rows[:, : self.size, : self._width(self.size)]

    def reveal(self, vectors: Array) -> None:
        """Make `known` act as Z does on these (trials, count, coordinates). Each adds a row."""
        trials, count, given_width = vectors.shape
        start = self.size
        self._make_room(start + count)

        # The vectors and their Gaussian rows stand together, so that one product takes the known
        # directions out of them all.
        new = np.zeros((trials, 2 * count, self._width(start + count)))
        new[:, :count, :given_width] = vectors
        lengths = []
        for k in range(count):
            gaussian, length = self._fresh(start + k)
            new[:, count + k, : gaussian.shape[1]] = gaussian
            lengths.append(length)
        squared_norms = linalg.row_dots(vectors, vectors)
        width = self._width(start)
        _project_out(new[:, :, :width], self._directions[:, :start, :width])

        for k, length in enumerate(lengths):
            step = start + k
            direction = new[:, k]
            self._orthonormalise(direction, step, squared_norms[:, k])
            self._directions[:, step, : new.shape[2]] = direction

            row = new[:, count + k]
            _project_out(row[:, None, :width], self._directions[:, start : step + 1, :width])
            self._rows[:, step, : new.shape[2]] = row + length[:, None] * direction
        self.size += count

    def _orthonormalise(self, direction: Array, step: int, first_square: Array) -> None:
        """Finish making this step's v, (trials, coordinates), in place.

        It is already orthogonal to the directions of earlier calls to `reveal`. `first_square` is
        its squared norm before that. It becomes zero if nothing in it is new.
        """
        width = self._width(self.size)
        known_part = direction[:, None, :width]
        _project_out(known_part, self._directions[:, self.size : step, :width])
        square = linalg.row_dots(direction, direction)
        if (square < MOSTLY_NEW * first_square).any():
            _project_out(known_part, self._directions[:, :step, :width])
            square = linalg.row_dots(direction, direction)

        is_new = square > NOTHING_NEW**2 * first_square
        direction /= np.sqrt(np.where(is_new, square, np.inf))[:, None]

    def _make_room(self, size: int) -> None:
        """Enlarge the arrays if they cannot hold so many directions."""
        room = self._rows.shape[1]
        if size > room:
            more = ((0, 0), (0, size), (0, self._width(room + size) - self._width(room)))
            self._directions = np.pad(self._directions, more)
            self._rows = np.pad(self._rows, more)

    def _fresh(self, step: int) -> tuple[Array, Array]:
        """Return this step's Gaussian row, (trials, coordinates), and its χ length, (trials,)."""
        k = step % STEPS_A_DRAW
        if k == 0:
            self._draw(np.arange(step, step + STEPS_A_DRAW))
        on_old_coordinates = self._normals[:, k, : self._width(step)]
        on_new_coordinates = self._lengths[:, k, 1:]
        vector = np.concatenate([on_old_coordinates, on_new_coordinates], axis=1)

        if step >= self.counts.min(initial=np.inf):  # A block has no more coordinates than columns.
            exists = np.arange(step + 1)[:, None] < self.counts
            vector[:, self.singles :] *= exists.ravel()
        if step >= self.n:  # Nor has Z more than n rows.
            vector[...] = 0
        return vector, self._lengths[:, k, 0]

    def _draw(self, steps: np.ndarray) -> None:
        """Draw the random numbers of these steps, over √n.

        `_normals` is (trials, steps, coordinates). `_lengths` is (trials, steps, 1 + blocks): a χ
        for the dimensions that are still unused among the rows, and one for those in each block.
        """
        freedom = np.maximum(np.append(self.n, self.counts) - steps[:, None], 0)
        shape = (len(steps), self._width(steps[-1]))
        scale = self.n**-0.5
        self._normals = scale * np.array([rng.standard_normal(shape) for rng in self.rngs])
        self._lengths = scale * np.sqrt([2 * rng.standard_gamma(freedom / 2) for rng in self.rngs])


def _project_out(vectors: Array, directions: Array) -> None:
    """Take the orthonormal `directions` out of the `vectors`, in place. Both are stacks of rows."""
    if directions.size:
        vectors -= (vectors @ directions.mT) @ directions
