"""Designs whose columns can all be held.

Many rows of few columns reach equation (5) only through ZᵀZ, so a triangle with the same Gram
matrix can stand in for them. That is the design with its rows rotated, less the rows of zeros.
"""

import numpy as np
from numpy.random import Generator

from ridgesim.model.designs import Rademacher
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
HELD_CHUNKS = 16
"""Rows that must be drawn one by one are folded into a triangle only to save this much memory."""


class NarrowSampler(Sampler):
    """Rows come in batches, from one sample size to the next: `added[k]`, held as `kept[k]`."""

    def __init__(
        self, problem: Problem, sizes: Indices, reduction: Reduction, real_rows: bool = False
    ) -> None:
        super().__init__(problem, sizes, reduction, reduction.columns, real_rows)
        spectrum, width = problem.spectrum, len(self.sigma)
        mixes = self.design.mixes(spectrum)
        self.rotated = spectrum if mixes and isinstance(spectrum, Rotated) else None
        """The spectrum, if z must be drawn in the user's columns and turned to the eigenvectors."""
        most = max(ROWS_A_COLUMN * width, HELD_CHUNKS * CHUNK // width)
        self.added = np.diff(self.sizes, prepend=0)
        folded = self.added > (width if self.by_bartlett else most)
        self.kept = self.added if real_rows else np.where(folded, width, self.added)

    @property
    def explicit_columns(self) -> int:
        return int(self.dimension) if self.rotated else len(self.sigma)

    def rows(self, n: Indices) -> Indices:
        return np.cumsum(self.kept)[np.searchsorted(self.sizes, n)]

    def sample(self, rngs: list[Generator]) -> Sample:
        if (self.kept == self.added).all():
            signs = type(self.design) is Rademacher and not (
                self.rotated or self.reduction.carriers
            )
            return Sample(self._real_rows(rngs, self.n), self.sigma, self.b, signs=signs)
        batches = [
            self._real_rows(rngs, added) if added == kept else self._triangle(rngs, added)
            for added, kept in zip(self.added, self.kept, strict=True)
        ]
        return Sample(np.concatenate(batches, axis=1), self.sigma, self.b)

    def explicit(self, rng: Generator, fold: bool = True) -> TrainingSet:
        [z] = self.sample([rng]).z
        if not self.rotated:
            return along_eigenvectors(z, self.sigma, self.b, self.test)
        # Dependencies among real features are plain only in the user's own columns.
        root, beta = self.rotated.factors.root, self.rotated.basis @ (self.b / np.sqrt(self.sigma))
        round_off = RoundOff(ROTATION_NOISE, linalg.column_norms(root))
        return TrainingSet(z @ root, beta[None], Metric(root), round_off)

    def _fill(self, rng: Generator, out: Array) -> None:
        if self.rotated:
            self.design.fill_eigenbasis(rng, out, self.rotated)
        else:
            self.design.fill(rng, out)

    def _real_rows(self, rngs: list[Generator], rows: int) -> Array:
        z = self._held_columns(rngs, rows)
        if self.design.scales_rows:
            z *= self._row_scales(rngs, linalg.row_dots(z, z))[:, :, None]
        return z

    def _triangle(self, rngs: list[Generator], rows: int) -> Array:
        width = len(self.sigma)
        if self.by_bartlett:
            return bartlett(rngs, width, rows)
        z, step = np.empty((len(rngs), 0, width)), max(ROWS_A_COLUMN * width, CHUNK // width)
        for start in range(0, rows, step):
            new = self._real_rows(rngs, min(step, rows - start))
            z = linalg.triangle(np.concatenate([z, new], axis=1))
        return z
