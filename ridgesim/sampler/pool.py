"""Trials that train on some of a user's N real rows, and are tested on all or on the others."""

from functools import cached_property

import numpy as np

from ridgesim.model.eigenbasis import ROTATION_NOISE
from ridgesim.model.kernel import Kernel
from ridgesim.model.population import Data
from ridgesim.model.problem import Problem
from ridgesim.model.rows import Rows
from ridgesim.numerics import cost
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler import seeds
from ridgesim.sampler.sample import ExplicitDesign
from ridgesim.sampler.writers import Trial, Writer

KERNEL_ENTRY_ERRORS = (10, 1e-5)
"""A kernel's features are off by so many times its noise over its last eigenvalue, up to this."""


class Pool(Writer):
    """A linear signal gives the rows labels of its own, which the features explain exactly."""

    def __init__(self, problem: Problem, sizes: Indices) -> None:
        super().__init__(problem)
        assert isinstance(problem.design, Rows)
        self.population, self.design = problem.population, problem.design
        self.held_out, self.real_labels, self.floor = (
            problem.held_out,
            problem.real_labels,
            problem.unexplained,
        )
        self.b = problem.signal.roots(np.arange(self.population.rank) + 1)[:, None]
        self.rows, self.columns = (
            int(sizes.max()),
            int(min(self.population.dimension, self.population.size)),
        )
        self.seconds = cost.columns(self.columns, self.rows, 0)

    def choose(self, stream: str, trial: int) -> Indices:
        return self.design.choose(seeds.generator(stream, trial), self.population.size, self.rows)

    @cached_property
    def labels(self) -> Array:
        """(outputs, N)."""
        return (self.population.labels if self.real_labels else self.population.scores @ self.b).T

    @cached_property
    def _features(self) -> tuple[Array, Array, float]:
        """The root that turns scores into features, β along those, and their `entry_error`."""
        population, root = self.population, np.sqrt(self.population.levels.values)
        beta = (population.least_squares[0] if self.real_labels else self.b).T / root
        if isinstance(population, Data) and population.dimension <= population.size:
            # Dependencies among real features are plain only in the user's own columns.
            return population.factors.root, beta @ population.basis.T, ROTATION_NOISE
        if not isinstance(population, Kernel):
            return root, beta, ROTATION_NOISE
        growth, most = KERNEL_ENTRY_ERRORS
        return (
            root,
            beta,
            float(np.clip(growth * population.noise / root[-1] ** 2, ROTATION_NOISE, most)),
        )

    def draw(self, stream: str, trial: int) -> Trial:
        rows, noise = self.choose(stream, trial), self.noise(stream, trial)
        return lambda n: self.explicit(rows[:n], None if noise is None else noise[:, :n])

    def explicit(self, rows: Indices, noise: Array | None) -> ExplicitDesign:
        root, beta, entry_error = self._features
        residuals = self.population.least_squares[1] if self.real_labels else None

        def features(scores: Array) -> Array:
            return scores * root if root.ndim == 1 else scores @ root

        design = ExplicitDesign(
            features(self.population.scores[rows]), root, beta, entry_error, noise
        )
        if residuals is not None:
            design = design._replace(unexplained=residuals[rows].T)
        if not self.held_out:
            return design._replace(floor=self.floor)
        scores, rest = np.split(self._test_root(rows, residuals), [len(root)], axis=1)
        return design._replace(
            root=features(scores),
            test_unexplained=None if residuals is None else rest.T,
            deviations=design.column_deviations,
        )

    def _test_root(self, rows: Indices, residuals: Array | None) -> Array:
        """A root of the second moments of the other rows' scores and residuals."""
        scores, size = self.population.scores, self.population.size
        residuals = scores[:, :0] if residuals is None else residuals
        if size - len(rows) <= max(len(rows), 2 * scores.shape[1]):
            others = np.delete(np.arange(size), rows)
            return np.hstack([scores[others], residuals[others]]) / len(others) ** 0.5
        # Most rows are left, so it is quicker, and safe, to take the others from the whole.
        white, sizes = self._whitened_residuals
        own = np.hstack([scores[rows], white[rows]])
        values, vectors = np.linalg.eigh(size * np.eye(own.shape[1]) - own.T @ own)
        root = vectors.T * np.sqrt(np.maximum(values, 0) / (size - len(rows)))[:, None]
        return np.hstack([root[:, : scores.shape[1]], root[:, scores.shape[1] :] @ sizes])

    @cached_property
    def _whitened_residuals(self) -> tuple[Array, Array]:
        """Columns with identity second moments, and what turns them into the residuals."""
        size = self.population.size
        if not self.real_labels:
            return np.empty((size, 0)), np.empty((0, 0))
        left, values, right = np.linalg.svd(self.population.least_squares[1], full_matrices=False)
        return left * size**0.5, values[:, None] * right / size**0.5
