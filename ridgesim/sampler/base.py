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

FEWEST_TRAPEZOID_ROWS = 128
"""With fewer rows, drawing a trapezoid costs more in calls than it saves in normals."""
CHUNK = 2**18
"""Coordinates drawn at a time where they need not all be stored: 2 MiB, which stays in cache."""


class Sampler(ABC):
    """Draws every sample size in `sizes` at once: a smaller one is the first rows of a larger.

    The *stored* columns are those that a `Sample` has in its z. They are the spectrum's first
    `leading` columns, and then the reduction's carriers (see `reduction.py`). `sigma` and `b` have
    an entry for each.

    A sampler is sent to the workers, so it refers to a user's large arrays only if it needs them.
    """

    def __init__(
        self, problem: Problem, sizes: Indices, reduction: Reduction, leading: int, real_rows: bool
    ) -> None:
        """Plan the draws. With `real_rows` the rows are never rotated or replaced by a triangle."""
        self.design = problem.design
        self.dimension = problem.spectrum.dimension
        self.sampled_noise = problem.sampled_noise
        self.reduction = reduction
        self.leading = leading
        self.sizes = np.unique(sizes)
        self.n = int(sizes.max())

        self.by_bartlett = self.design.gaussian and not self.design.scales_rows
        """Whether Z is plain Gaussian, so that no rotation of its rows changes its law."""
        # A rotation mixes all the rows, so the first of them would no longer be a smaller sample.
        may_rotate = self.by_bartlett and not real_rows and len(self.sizes) == 1
        self.is_trapezoid = may_rotate and FEWEST_TRAPEZOID_ROWS <= self.n <= reduction.dimension
        """Whether the rows are rotated to make z zero below its diagonal, which saves normals."""

        i = np.arange(1.0, leading + 1)
        self.sigma = np.append(problem.spectrum.at(i), reduction.carriers.values)
        self.b = np.append(problem.signal.roots(i), np.sqrt(reduction.carriers.weights))
        if not needs_whole_rows(problem):
            self.b = np.abs(self.b)  # Signs do not change the law, so they shall not change a draw.

        self.test: Array | None = None
        """Under a diagonal shift, the test covariance's entry for each stored column."""
        if problem.test.diagonal:
            on_carriers = reduction.test.carriers if reduction.test else np.empty(0)
            self.test = np.append(problem.test.diagonal.roots(i) ** 2, on_carriers)

    @abstractmethod
    def sample(self, rngs: list[Generator]) -> Sample:
        """Draw one trial from each generator."""

    @abstractmethod
    def explicit(self, rng: Generator, fold: bool = True) -> TrainingSet:
        """Write out, as a matrix X, the trial that `sample` draws from the same generator.

        With `fold`, a long run of the tail's columns may be *folded*: replaced by n + 1 columns
        that pose the same regression problem.
        """

    @property
    def explicit_columns(self) -> int:
        """About how many columns a trial has when it is written out."""
        return len(self.sigma)

    def rows(self, n: Indices) -> Indices:
        """Return how many rows of a `Sample` stand for each sample size."""
        return np.asarray(n)

    def stack(self, stream: str, trials: range) -> Stack:
        """Draw these trials of a stream, with their noise if that is sampled."""
        sample = self.sample([generator(stream, trial) for trial in trials])
        if self.sampled_noise:
            epsilon = np.array([noise(stream, trial, sample.z.shape[1]) for trial in trials])
            sample = replace(sample, noise=epsilon)

        @lru_cache(1)
        def training_set(k: int) -> TrainingSet:
            """Write out the k-th trial, by drawing it again from the start of its stream."""
            data = self.explicit(generator(stream, trials[k]))
            return replace(data, noise=epsilon[k, None]) if self.sampled_noise else data

        return Stack(len(trials), sample, training_set, self.rows)

    def _stored_columns(self, rngs: list[Generator], rows: int) -> Array:
        """Draw z for the leading columns and the carriers: (trials, rows, columns)."""
        if self.is_trapezoid:
            z = trapezoid(rngs, rows, 0, len(self.sigma))
            zero_rows = rows - z.shape[1]
            return np.pad(z, ((0, 0), (0, zero_rows), (0, 0))) if zero_rows else z

        z = self._coordinates(rngs, rows, self.leading)
        carriers = len(self.reduction.carriers)
        if not carriers:
            return z
        gaussian = [rng.standard_normal((rows, carriers)) for rng in rngs]
        return np.concatenate([z, gaussian], axis=2)

    def _coordinates(self, rngs: list[Generator], rows: int, columns: int) -> Array:
        """Draw the design's own coordinates: (trials, rows, columns)."""
        z = np.empty((len(rngs), rows, columns))
        for rng, out in zip(rngs, z, strict=True):
            self._fill(rng, out)
        return z

    def _fill(self, rng: Generator, out: Array) -> None:
        """Fill one trial's coordinates."""
        self.design.fill(rng, out)

    def _row_scales(self, rngs: list[Generator], squared_norms: Array) -> Array:
        """Draw each row's factor, for a design such as the sphere. Both are (trials, rows)."""
        drawn_columns = self.reduction.dimension
        scales = [
            self.design.row_scales(rng, norms, drawn_columns, self.dimension)
            for rng, norms in zip(rngs, squared_norms, strict=True)
        ]
        return np.array(scales)


def needs_whole_rows(problem: Problem) -> bool:
    """Say whether the design or the test covariance ties Σ's eigenvectors to one another.

    Then no column can be treated apart from the others, and the signs of b matter.
    """
    return problem.design.mixes(problem.spectrum) or problem.test.needs_every_column


def along_eigenvectors(z: Array, sigma: Array, b: Array, test: Array | None) -> TrainingSet:
    """Make the training set X = z·diag(√σ), β = b/√σ. It is tested on diag(test), or else on Σ."""
    root = np.sqrt(sigma)
    metric = Metric(root if test is None else np.sqrt(test))
    return TrainingSet(z * root, (b / root)[None], metric, root_eigenvalues=root)
