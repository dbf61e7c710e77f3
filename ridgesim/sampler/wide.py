"""Designs with too many columns to store. The first are stored, and the rest are summed.

Read reduction.py first. A *reduction* replaces a long spectrum by its first *real* columns, some
*carriers* of the remaining signal, and *blocks* of equal eigenvalues.

A trial's columns are drawn in this order, and any part but the first may be empty:

1. The *leading* columns: the spectrum's first n + SPARE_COLUMNS, or all that the reduction keeps.
2. The reduction's carriers, which stand for the signal beyond its real columns.
3. The *streamed* columns: the rest of the reduction's real columns, a chunk at a time.
4. The reduction's blocks of equal eigenvalues. A large block is drawn as its Bartlett factor, which
   has at most n columns and the same ZZᵀ in law.

Parts 1 and 2 are stored. Parts 3 and 4 are the *tail*. `sample` adds each piece of the tail into
the sums that ridge needs and then drops it, so memory grows as n² whatever d is. `explicit` reads
the same random numbers in the same order, but keeps the pieces, so it gives the same trial as a
matrix X. If they grow too many, it *folds* them into n + 1 columns that pose the same problem.
"""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.random import Generator

from ridgesim.model.designs import GAUSSIAN_KURTOSIS
from ridgesim.model.problem import Problem
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import TINY, Array, Indices
from ridgesim.sampler.base import CHUNK, Sampler, along_eigenvectors, needs_whole_rows
from ridgesim.sampler.narrow import NarrowSampler
from ridgesim.sampler.reduction import Reduction
from ridgesim.sampler.sample import Sample
from ridgesim.sampler.tail_sums import Columns, sum_columns
from ridgesim.sampler.training_set import Metric, TrainingSet
from ridgesim.sampler.wishart import bartlett, match_kurtosis, trapezoid

SPARE_COLUMNS = 256
"""This many more columns than rows are stored, so that no summed column is a spike of K."""
UNFOLDED_CHUNKS = 16
"""A written-out tail is not folded before it has so many chunks, since a fold is slow."""
UNFOLDED_WIDTHS = 4
"""It must also have so many times n more columns, so that folding them to n + 1 is a real gain."""
PARTS_KEPT = 2
"""The stored columns and the first chunk stay as they are. Their eigenvalues may be so far apart
that mixing them would lose digits."""


def is_wide(problem: Problem, n: int, reduction: Reduction) -> bool:
    """Say whether there is a tail to sum."""
    has_streamed_columns = reduction.columns > n + SPARE_COLUMNS and not needs_whole_rows(problem)
    return has_streamed_columns or len(reduction.blocks) > 0


def sampler_for(problem: Problem, sizes: Indices, reduction: Reduction, real_rows: bool) -> Sampler:
    """Return the wide sampler if there is a tail to sum, and the narrow one if not.

    With `real_rows`, each row of X is one observation, and not a rotation of several.
    """
    if is_wide(problem, int(sizes.max()), reduction):
        return WideSampler(problem, sizes, reduction, real_rows)
    return NarrowSampler(problem, sizes, reduction, real_rows)


class WideSampler(Sampler):
    """Draws the stored columns, and then the tail a piece at a time."""

    def __init__(
        self, problem: Problem, sizes: Indices, reduction: Reduction, real_rows: bool = False
    ) -> None:
        leading = min(reduction.columns, int(sizes.max()) + SPARE_COLUMNS)
        super().__init__(problem, sizes, reduction, leading, real_rows)
        self.streamed_columns = reduction.columns - leading
        self.chunk = min(max(SPARE_COLUMNS, CHUNK // self.n), self.streamed_columns)
        """How many of the streamed columns are drawn at a time."""
        self._problem = problem if self.streamed_columns else None
        """It gives σ and b for each chunk in turn, since there may be too many to store."""

    @property
    def explicit_columns(self) -> int:
        most_unfolded = (UNFOLDED_CHUNKS + 1) * self.chunk + UNFOLDED_WIDTHS * self.n
        streamed = min(self.streamed_columns, most_unfolded)
        return len(self.sigma) + streamed + int(self.block_columns)

    @property
    def block_columns(self) -> float:
        """How many columns the blocks have when they are written out: at most n each."""
        return float(self.reduction.blocks.weights.clip(max=self.n).sum())

    def sample(self, rngs: list[Generator]) -> Sample:
        """Draw one trial from each generator, with its tail as sums."""
        z = self._stored_columns(rngs, self.n)
        squared_norms = linalg.row_dots(z, z)
        tail = sum_columns(self._tail(rngs, z, squared_norms), len(z), self.n)

        # A row's factor may depend on its whole norm, so it can be applied only at the end.
        if self.design.scales_rows:
            scales = self._row_scales(rngs, squared_norms)
            z *= scales[:, :, None]
            tail.scale_rows(scales)
        return Sample(z, self.sigma, self.b, tail, is_trapezoid=self.is_trapezoid)

    def explicit(self, rng: Generator, fold: bool = True) -> TrainingSet:
        """Write out the trial that `sample` draws, with the tail's pieces side by side."""
        z = self._stored_columns([rng], self.n)
        squared_norms = linalg.row_dots(z, z)
        most_parts = math.inf
        if fold and self.streamed_columns:
            most_parts = UNFOLDED_CHUNKS + UNFOLDED_WIDTHS * self.n // self.chunk

        parts = [along_eigenvectors(z[0], self.sigma, self.b, self.test)]
        for columns in self._tail([rng], z, squared_norms):
            parts.append(_written_out(columns, self.n))
            if len(parts) > most_parts:
                parts[PARTS_KEPT:] = [_folded(_side_by_side(parts[PARTS_KEPT:]))]

        data = _side_by_side(parts)
        if self.design.scales_rows:
            data.x[...] *= self._row_scales([rng], squared_norms).T
        return data

    def _tail(
        self, rngs: list[Generator], stored: Array, squared_norms: Array
    ) -> Iterator[Columns]:
        """Draw the tail, a piece at a time.

        If the design scales its rows, each piece is also added to the rows' `squared_norms`,
        (trials, n), in place. They are complete once the last piece has been drawn.
        """
        carriers = stored[:, :, self.leading :]
        for columns in chain(self._streamed(rngs), self._blocks(rngs, carriers)):
            if self.design.scales_rows:
                squared_norms += np.einsum("tij,tij->ti", columns.z, columns.z)
            yield columns
            del columns  # Free this piece before the next is drawn.

    def _streamed(self, rngs: list[Generator]) -> Iterator[Columns]:
        """Draw the reduction's real columns past the leading ones, a chunk at a time."""
        problem = self._problem
        if problem is None:
            return
        for start in range(self.leading, self.reduction.columns, self.chunk):
            stop = min(start + self.chunk, self.reduction.columns)
            i = np.arange(start + 1.0, stop + 1)
            sigma = problem.spectrum.at(i)
            b = np.abs(problem.signal.roots(i))
            test = problem.test.diagonal.roots(i) ** 2 if problem.test.diagonal else None
            yield Columns(self._coordinates(rngs, self.n, len(i)), sigma, b, len(i), test=test)

    def _blocks(self, rngs: list[Generator], carriers: Array) -> Iterator[Columns]:
        """Draw each block. Its b is 0, because the carriers have taken over its signal."""
        values, counts = self.reduction.blocks.points
        trapezoid_columns = len(self.sigma)
        for j, is_wishart in enumerate(self.reduction.wishart(self.n, self.design)):
            if is_wishart:
                z = self._wishart_factor(rngs, j, carriers).mT
            elif self.is_trapezoid and trapezoid_columns < self.n:
                # `wishart.trapezoid` rotates the rows so that Z is triangular. Those that it has
                # not reached can still be rotated, so it goes on into this block.
                z = trapezoid(rngs, self.n, trapezoid_columns, int(counts[j]))
                trapezoid_columns += z.shape[2]
            else:
                z = self._coordinates(rngs, self.n, int(counts[j]))

            width = z.shape[2]
            sigma = np.full(width, values[j])
            test = np.full(width, self.reduction.test.blocks[j]) if self.reduction.test else None
            yield Columns(z, sigma, np.zeros(width), counts[j], is_wishart, test)
            del z  # Free this block before the next is drawn.

    def _wishart_factor(self, rngs: list[Generator], block: int, carriers: Array) -> Array:
        """Draw L, (trials, n, n), such that LᵀL stands for the block's ZZᵀ.

        That is exact for a Gaussian design. For any other, the diagonal gets the design's variance.
        """
        count = self.reduction.blocks.weights[block]
        factor = bartlett(rngs, self.n, count)
        kurtosis = self.design.kurtosis
        if kurtosis and not self.design.gaussian:
            # A carrier is Gaussian, so its square varies as a Gaussian's does, and not as the
            # design's. The nearest block makes up the difference, which matters most for signs.
            # Var z² is κ − 1 against a Gaussian's 2, and (κ − 1)/2 = 1 + (κ − 3)/2.
            shift = self._carriers_excess(block, carriers) * (kurtosis - GAUSSIAN_KURTOSIS) / 2
            match_kurtosis(rngs, factor, count, kurtosis, shift)
        return factor

    def _carriers_excess(self, block: int, carriers: Array) -> Array:
        """Return Σ (z² − 1)·σ/σ_block over the carriers nearest to this block: (trials, n)."""
        block_sigma = self.reduction.blocks.values
        sigma = self.reduction.carriers.values
        nearest_block = np.abs(np.log(sigma)[:, None] - np.log(block_sigma)).argmin(axis=1)
        weights = np.where(nearest_block == block, sigma / block_sigma[block], 0)
        return (carriers**2 - 1) @ weights


def _written_out(columns: Columns, n: int) -> TrainingSet:
    """Make a training set of one trial's piece of the tail."""
    # The factor of a block with fewer than n columns starts with columns of zeros.
    nonzero = slice(-math.ceil(columns.size), None)
    zero_rows = n - columns.z.shape[1]
    z = np.pad(columns.z[0][:, nonzero], ((0, zero_rows), (0, 0)))
    test = None if columns.test is None else columns.test[nonzero]
    return along_eigenvectors(z, columns.sigma[nonzero], columns.b[nonzero], test)


def _side_by_side(parts: list[TrainingSet]) -> TrainingSet:
    """Join the columns of training sets that share their rows."""
    x = np.hstack([part.x for part in parts])
    root = np.concatenate([part.metric.root for part in parts])
    beta = np.hstack([part.beta for part in parts])
    known = [part.root_eigenvalues for part in parts if part.root_eigenvalues is not None]
    root_eigenvalues = np.concatenate(known) if len(known) == len(parts) else None
    return TrainingSet(x, beta, Metric(root), root_eigenvalues=root_eigenvalues)


def _folded(data: TrainingSet) -> TrainingSet:
    """Pose the same problem in n + 1 columns.

    A fit lies in the span of X's rows, so β − β̂ lies in the span of those and β. Only the test
    covariance within that span matters, and its eigenvectors there become the new columns.
    """
    span = np.linalg.qr(np.vstack([data.x, data.beta]).T).Q  # (columns, n + 1)
    sigma, vectors = np.linalg.eigh(span.T * data.metric.root**2 @ span)
    span = span @ vectors
    metric = Metric(np.sqrt(np.maximum(sigma, TINY)))
    return TrainingSet(data.x @ span, data.beta @ span, metric)
