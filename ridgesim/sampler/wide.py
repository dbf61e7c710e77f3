"""Designs with too many columns to hold. The leading ones are kept, and the tail is summed.

The tail has two parts, either of which may be empty: real columns that are drawn a chunk at a time,
and the reduction's blocks of equal eigenvalues.
"""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.random import Generator

from ridgesim.model.problem import Problem
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import TINY, Array, Indices
from ridgesim.sampler.base import CHUNK, Sampler, along_eigenvectors
from ridgesim.sampler.narrow import NarrowSampler
from ridgesim.sampler.reduction import Reduction
from ridgesim.sampler.sample import Sample
from ridgesim.sampler.tail_sums import Columns, sum_columns
from ridgesim.sampler.training_set import Metric, TrainingSet
from ridgesim.sampler.wishart import bartlett, match_kurtosis, trapezoid

SPARE_COLUMNS = 256
"""This many more columns than rows are held, so that no summed one stands above the bulk."""
UNFOLDED_CHUNKS, UNFOLDED_WIDTHS = 16, 4
"""A written-out stream is folded after so many chunks, plus so many times n columns."""


def is_wide(problem: Problem, n: int, reduction: Reduction) -> bool:
    """Whether there is a tail to sum. Columns that the design mixes must all be held."""
    held = problem.design.mixes(problem.spectrum) or problem.test.needs_every_column
    streams = reduction.columns > n + SPARE_COLUMNS and not held
    return streams or len(reduction.blocks) > 0


def sampler_for(problem: Problem, sizes: Indices, reduction: Reduction, real_rows: bool) -> Sampler:
    if is_wide(problem, int(sizes.max()), reduction):
        return WideSampler(problem, sizes, reduction, real_rows)
    return NarrowSampler(problem, sizes, reduction, real_rows)


class WideSampler(Sampler):
    def __init__(
        self, problem: Problem, sizes: Indices, reduction: Reduction, real_rows: bool = False
    ) -> None:
        leading = min(reduction.columns, int(sizes.max()) + SPARE_COLUMNS)
        super().__init__(problem, sizes, reduction, leading, real_rows)
        self.chunk = min(max(SPARE_COLUMNS, CHUNK // self.n), reduction.columns - leading)
        """How many of the tail's real columns are drawn at a time."""
        self.streamed = problem if self.chunk else None

    @property
    def explicit_columns(self) -> int:
        unfolded = (UNFOLDED_CHUNKS + 1) * self.chunk + UNFOLDED_WIDTHS * self.n
        streamed = min(self.reduction.columns - self.leading, unfolded)
        return (
            len(self.sigma) + streamed + int(self.reduction.blocks.weights.clip(max=self.n).sum())
        )

    def sample(self, rngs: list[Generator]) -> Sample:
        z = self._held_columns(rngs, self.n)
        squared_norms = linalg.row_dots(z, z)
        tail = sum_columns(self._tail(rngs, z, squared_norms), len(z), self.n)
        if self.design.scales_rows:
            scales = self._row_scales(rngs, squared_norms)
            z *= scales[:, :, None]
            tail.scale_rows(scales)
        return Sample(z, self.sigma, self.b, tail, is_trapezoid=self.turned)

    def explicit(self, rng: Generator, fold: bool = True) -> TrainingSet:
        z = self._held_columns([rng], self.n)
        squared_norms = linalg.row_dots(z, z)
        parts = [along_eigenvectors(z[0], self.sigma, self.b, self.test)]
        for columns in self._tail([rng], z, squared_norms):
            own = slice(-math.ceil(columns.size), None)  # A singular factor starts with zeros.
            test = None if columns.test is None else columns.test[own]
            whole = np.pad(columns.z[0][:, own], ((0, self.n - columns.z.shape[1]), (0, 0)))
            parts.append(along_eigenvectors(whole, columns.sigma[own], columns.b[own], test))
            if (
                fold
                and self.chunk
                and len(parts) > UNFOLDED_CHUNKS + UNFOLDED_WIDTHS * self.n // self.chunk
            ):
                # The first two stay as they are: their eigenvalues may be too far apart to mix.
                parts[2:] = [_folded(_joined(parts[2:]))]
        design = _joined(parts)
        if self.design.scales_rows:
            design.x[...] *= self._row_scales([rng], squared_norms).T
        return design

    def _tail(self, rngs: list[Generator], held: Array, squared_norms: Array) -> Iterator[Columns]:
        """Every column after the `held` ones. They are added to the rows' `squared_norms`."""
        carriers = held[:, :, self.leading :]
        for columns in chain(self._real_columns(rngs), self._blocks(rngs, carriers)):
            if self.design.scales_rows:
                squared_norms += np.einsum("tij,tij->ti", columns.z, columns.z)
            yield columns
            del columns  # Before the next are drawn.

    def _real_columns(self, rngs: list[Generator]) -> Iterator[Columns]:
        if not (problem := self.streamed):
            return
        for start in range(self.leading, self.reduction.columns, self.chunk):
            i = np.arange(start + 1.0, min(start + self.chunk, self.reduction.columns) + 1)
            sigma, b = problem.spectrum.at(i), np.abs(problem.signal.roots(i))
            test = problem.test.diagonal.roots(i) ** 2 if problem.test.diagonal else None
            yield Columns(self._coordinates(rngs, self.n, len(i)), sigma, b, len(i), test=test)

    def _blocks(self, rngs: list[Generator], carriers: Array) -> Iterator[Columns]:
        values, counts = self.reduction.blocks.points
        before = len(self.sigma)
        for j, by_bartlett in enumerate(self.reduction.wishart(self.n, self.design)):
            if by_bartlett:
                z = self._wishart_factor(rngs, j, carriers).mT
            elif self.turned and before < self.n:
                z = trapezoid(rngs, self.n, before, int(counts[j]))
                before += z.shape[2]
            else:
                z = self._coordinates(rngs, self.n, int(counts[j]))
            width = z.shape[2]
            test = np.full(width, self.reduction.test.blocks[j]) if self.reduction.test else None
            yield Columns(
                z, np.full(width, values[j]), np.zeros(width), counts[j], by_bartlett, test
            )
            del z  # Before the next are drawn.

    def _wishart_factor(self, rngs: list[Generator], block: int, carriers: Array) -> Array:
        (values, counts), kurtosis = self.reduction.blocks.points, self.design.kurtosis
        factor = bartlett(rngs, self.n, counts[block])
        if kurtosis and not self.design.gaussian:
            # A carrier's square varies as a Gaussian's does. The nearest block makes up the
            # difference, which shows when the design's own squares hardly vary.
            sigma = self.reduction.carriers.values
            nearest = np.abs(np.log(sigma)[:, None] - np.log(values)).argmin(axis=1) == block
            excess = (carriers**2 - 1) @ np.where(nearest, sigma / values[block], 0)
            match_kurtosis(rngs, factor, counts[block], kurtosis, excess * (kurtosis - 3) / 2)
        return factor


def _joined(parts: list[TrainingSet]) -> TrainingSet:
    x = np.hstack([part.x for part in parts])
    root = np.concatenate([part.metric.root for part in parts])
    beta = np.hstack([part.beta for part in parts])
    known = [part.root_eigenvalues for part in parts if part.root_eigenvalues is not None]
    root_eigenvalues = np.concatenate(known) if len(known) == len(parts) else None
    return TrainingSet(x, beta, Metric(root), root_eigenvalues=root_eigenvalues)


def _folded(design: TrainingSet) -> TrainingSet:
    """The same problem in n + 1 columns: Σ restricted to the span of β and the rows of X."""
    span = np.linalg.qr(np.vstack([design.x, design.beta]).T).Q
    sigma, vectors = np.linalg.eigh(span.T * design.metric.root**2 @ span)
    span = span @ vectors
    return TrainingSet(
        design.x @ span, design.beta @ span, Metric(np.sqrt(np.maximum(sigma, TINY)))
    )
