"""What the two samplers share. Trials come in stacks, and each reads only its own generator."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.reduction import Reduction
from ridgesim.sampler.sample import Sample, Stack
from ridgesim.sampler.seeds import generator, noise
from ridgesim.sampler.training_set import Metric, TrainingSet
from ridgesim.sampler.wishart import trapezoid

FEWEST_TURNED = 128
"""With fewer rows, drawing a trapezoid costs more calls than it saves normals."""
CHUNK = 2**18
"""Coordinates drawn at a time where they need not all be held: 2 MiB, which stays in cache."""


class Sampler(ABC):
    """Draws every sample size in `sizes` at once: a smaller one is the first rows of a larger.

    It holds `leading` columns with their own eigenvalues, and then the reduction's carriers.
    A sampler travels to workers, so it keeps a user's large arrays only if it needs them.
    """

    def __init__(
        self, problem: Problem, sizes: Indices, reduction: Reduction, leading: int, real_rows: bool
    ) -> None:
        """With `real_rows`, the rows are never rotated, and no triangle stands in for them."""
        self.design, self.dimension = problem.design, problem.spectrum.dimension
        self.reduction, self.leading, self.sampled_noise = reduction, leading, problem.sampled_noise
        self.sizes, self.n = np.unique(sizes), int(sizes.max())
        self.by_bartlett = self.design.gaussian and not self.design.scales_rows
        self.turned = self.by_bartlett and not real_rows and len(self.sizes) == 1
        """Whether the rows are rotated to make the first columns a trapezoid."""
        self.turned &= FEWEST_TURNED <= self.n <= reduction.dimension
        i, carriers = np.arange(1.0, leading + 1), reduction.carriers
        self.sigma = np.append(problem.spectrum.at(i), carriers.values)
        self.b = np.append(problem.signal.roots(i), np.sqrt(carriers.weights))
        self.test: Array | None = None
        """Under a shift, A on each of those columns."""
        if problem.test.diagonal:
            carried = reduction.test.carriers if reduction.test else np.empty(0)
            self.test = np.append(problem.test.diagonal.roots(i) ** 2, carried)
        if not self.design.mixes(problem.spectrum) and not problem.test.needs_every_column:
            self.b = np.abs(self.b)  # Signs do not change the law, so they shall not change a draw.

    @abstractmethod
    def sample(self, rngs: list[Generator]) -> Sample:
        """A trial from each generator."""

    @abstractmethod
    def explicit(self, rng: Generator, fold: bool = True) -> TrainingSet:
        """The trial that `sample` makes from the same generator, written out.

        `fold` lets a long stream of real columns become n + 1 that pose the same problem.
        """

    @property
    def explicit_columns(self) -> int:
        """About how many columns a trial has when it is written out."""
        return len(self.sigma)

    def rows(self, n: Indices) -> Indices:
        """How many rows of a `Sample` stand for each sample size."""
        return np.asarray(n)

    def stack(self, stream: str, trials: range) -> Stack:
        sample = self.sample([generator(stream, trial) for trial in trials])
        if self.sampled_noise:
            drawn = np.array([noise(stream, trial, sample.z.shape[1]) for trial in trials])
            sample = replace(sample, noise=drawn)

        @lru_cache(1)
        def explicit(k: int) -> TrainingSet:
            design = self.explicit(generator(stream, trials[k]))
            return replace(design, noise=drawn[k, None]) if self.sampled_noise else design

        return Stack(len(trials), sample, explicit, self.rows)

    def _coordinates(self, rngs: list[Generator], rows: int, columns: int) -> Array:
        z = np.empty((len(rngs), rows, columns))
        for rng, out in zip(rngs, z, strict=True):
            self._fill(rng, out)
        return z

    def _fill(self, rng: Generator, out: Array) -> None:
        self.design.fill(rng, out)

    def _held_columns(self, rngs: list[Generator], rows: int) -> Array:
        if self.turned:
            z = trapezoid(rngs, rows, 0, len(self.sigma))
            return z if z.shape[1] == rows else np.pad(z, ((0, 0), (0, rows - z.shape[1]), (0, 0)))
        z, carriers = self._coordinates(rngs, rows, self.leading), len(self.reduction.carriers)
        if not carriers:
            return z
        return np.concatenate([z, [rng.standard_normal((rows, carriers)) for rng in rngs]], axis=2)

    def _row_scales(self, rngs: list[Generator], squared_norms: Array) -> Array:
        drawn, pairs = self.reduction.dimension, zip(rngs, squared_norms, strict=True)
        return np.array([self.design.row_scales(*pair, drawn, self.dimension) for pair in pairs])


def along_eigenvectors(z: Array, sigma: Array, b: Array, test: Array | None) -> TrainingSet:
    root = np.sqrt(sigma)
    metric = Metric(root if test is None else np.sqrt(test))
    return TrainingSet(z * root, (b / root)[None], metric, root_eigenvalues=root)
