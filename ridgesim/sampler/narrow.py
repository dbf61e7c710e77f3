"""Designs whose columns can all be stored.

Many rows of few columns reach equation (5) only through ZᵀZ, so a triangle with the same Gram
matrix can stand in for them. That is the design with its rows rotated, less the rows of zeros.
"""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ridgesim.model.designs import Rademacher, random_signs
from ridgesim.model.eigenbasis import ROTATION_NOISE
from ridgesim.model.empirical import Rotated
from ridgesim.model.problem import Problem
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.base import CHUNK, Sampler, along_eigenvectors
from ridgesim.sampler.reduction import Reduction
from ridgesim.sampler.sample import Sample
from ridgesim.sampler.training_set import Metric, RoundOff, TrainingSet
from ridgesim.sampler.wishart import bartlett

ROWS_A_COLUMN = 8
"""A QR factorisation takes this many new rows a column, so that its triangle costs little."""
STORED_CHUNKS = 16
"""Rows that must be drawn one by one give way to a triangle only if they fill so many chunks."""
MOST_CONDITION = 100
"""Up to this condition number, a block's ZᵀZ loses too few digits to matter. A block of the usual
height has a condition number of about 4, unless its entries are sparse or heavy-tailed."""


class NarrowSampler(Sampler):
    """Draws the rows in batches, each from one sample size to the next.

    Batch k stands for `batch_rows[k]` rows. It is stored in `stored_rows[k]`, which is fewer if a
    triangle takes its place.
    """

    def __init__(
        self, problem: Problem, sizes: Indices, reduction: Reduction, real_rows: bool = False
    ) -> None:
        """Decide which batches a triangle replaces."""
        super().__init__(problem, sizes, reduction, reduction.columns, real_rows)
        spectrum = problem.spectrum
        mixes = self.design.mixes(spectrum)
        self.rotated = spectrum if mixes and isinstance(spectrum, Rotated) else None
        """The spectrum, if z must be drawn in the user's columns and rotated to its eigenbasis."""

        width = len(self.sigma)
        if self.by_bartlett:
            most_rows = width  # A Gaussian triangle is drawn directly, so it always saves work.
        else:
            most_rows = max(ROWS_A_COLUMN * width, STORED_CHUNKS * CHUNK // width)
        self.batch_rows = np.diff(self.sizes, prepend=0)
        self.stored_rows = self.batch_rows
        if not real_rows:
            self.stored_rows = np.where(self.batch_rows > most_rows, width, self.batch_rows)

    @property
    def explicit_columns(self) -> int:
        return int(self.dimension) if self.rotated else len(self.sigma)

    @property
    def rows_at_a_time(self) -> int:
        """How many new rows each QR factorisation adds to a triangle."""
        width = len(self.sigma)
        return max(ROWS_A_COLUMN * width, CHUNK // width)

    @property
    def has_only_signs(self) -> bool:
        """Whether every entry that is drawn is ±1."""
        has_other_entries = bool(self.rotated or self.reduction.carriers)
        return type(self.design) is Rademacher and not has_other_entries

    def rows(self, n: Indices) -> Indices:
        return np.cumsum(self.stored_rows)[np.searchsorted(self.sizes, n)]

    def sample(self, rngs: list[Generator]) -> Sample:
        """Draw one trial from each generator, with its batches one below another."""
        if (self.stored_rows == self.batch_rows).all():
            z = self._real_rows(rngs, self.n)
            return Sample(z, self.sigma, self.b, signs=self.has_only_signs)

        batches = [
            self._real_rows(rngs, rows) if rows == stored else self._triangle(rngs, rows)
            for rows, stored in zip(self.batch_rows, self.stored_rows, strict=True)
        ]
        return Sample(np.concatenate(batches, axis=1), self.sigma, self.b)

    def explicit(self, rng: Generator, fold: bool = True) -> TrainingSet:
        """Write out the trial that `sample` draws. There is no tail, so nothing is folded."""
        [z] = self.sample([rng]).z
        if not self.rotated:
            return along_eigenvectors(z, self.sigma, self.b, self.test)

        # Dependencies among real features are plain only in the user's own columns.
        root = self.rotated.factors.root
        beta = self.rotated.basis @ (self.b / np.sqrt(self.sigma))
        round_off = RoundOff(ROTATION_NOISE, linalg.column_norms(root))
        return TrainingSet(z @ root, beta[None], Metric(root), round_off)

    def _fill(self, rng: Generator, out: Array) -> None:
        if self.rotated:
            self.design.fill_eigenbasis(rng, out, self.rotated)
        else:
            self.design.fill(rng, out)

    def _real_rows(self, rngs: list[Generator], rows: int) -> Array:
        """Draw so many rows: (trials, rows, columns)."""
        z = self._stored_columns(rngs, rows)
        if self.design.scales_rows:
            z *= self._row_scales(rngs, linalg.row_dots(z, z))[:, :, None]
        return z

    def _triangle(self, rngs: list[Generator], rows: int) -> Array:
        """Draw a triangle with the ZᵀZ of so many rows: (trials, columns, columns)."""
        width = len(self.sigma)
        if self.by_bartlett:
            return bartlett(rngs, width, rows)

        return np.array([self._triangle_by_blocks(rng, rows) for rng in rngs])

    def _triangle_by_blocks(self, rng: Generator, rows: int) -> Array:
        """Return R in the QR factorisation of so many rows, which are never all held.

        The first block decides the signs of R's rows, which pair them with any sampled noise. A
        later block changes R only through its ZᵀZ, so it can be shortened before it is added.
        """
        step = self.rows_at_a_time
        triangle = linalg.triangle(self._real_rows([rng], step)[0])
        for start in range(step, rows, step):
            block = _shortened(self._block(rng, min(step, rows - start)))
            triangle = linalg.triangle(np.vstack([triangle, block]))
        return triangle

    def _block(self, rng: Generator, rows: int) -> NDArray[Any]:
        """Draw one trial's next rows. Signs come in float32, where their ZᵀZ is exact and quick."""
        if self.has_only_signs and rows <= linalg.EXACT_IN_FLOAT32:
            return random_signs(rng, (rows, len(self.sigma))).astype(np.float32)
        return self._real_rows([rng], rows)[0]


def _shortened(z: NDArray[Any]) -> NDArray[Any]:
    """Return Cholesky's factor of ZᵀZ in place of the rows, unless that would lose digits."""
    gram = (z.T @ z).astype(float, copy=False)
    eigenvalues = np.linalg.eigvalsh(gram)
    if eigenvalues[-1] >= MOST_CONDITION * eigenvalues[0]:
        return z
    return np.linalg.cholesky(gram, upper=True)
