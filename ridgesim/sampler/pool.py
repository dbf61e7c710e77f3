"""Trials that train on some of a user's N real rows, and are tested on all or on the others."""

from functools import cached_property

import numpy as np

from ridgesim.model.eigenbasis import ROTATION_NOISE
from ridgesim.model.kernel import Kernel
from ridgesim.model.population import Data
from ridgesim.model.problem import Problem
from ridgesim.model.rows import Rows
from ridgesim.numerics import cost, linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler import seeds
from ridgesim.sampler.sample import ExplicitDesign
from ridgesim.sampler.writers import Trial, Writer

KERNEL_ENTRY_ERRORS = (10, 1e-5)
"""A kernel's features are off by so many times its noise over its last eigenvalue, up to this."""


class _LeadingGram:
    """The Gram matrix of a table's first n rows, which grows with n."""

    def __init__(self, table: Array) -> None:
        self._table, self._rows, self._total = table, 0, np.zeros(())

    def gram(self, n: int) -> Array:
        assert n >= self._rows
        more = self._table[self._rows : n]
        self._rows, self._total = n, self._total + more.T @ more
        return self._total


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
        (root, beta, entry_error), scores = self._features, self.population.scores[rows]
        residuals = self.population.least_squares[1][rows].T if self.real_labels else None
        design = ExplicitDesign(
            self._to_features(scores), root, beta, entry_error, noise, residuals
        )
        x = _LeadingGram(design.x)

        def trained(n: int) -> ExplicitDesign:
            is_tall = n >= design.x.shape[1]
            return design.first(n)._replace(column_gram=x.gram(n) if is_tall else None)

        if not self.held_out:
            return lambda n: trained(n)._replace(floor=self.floor)
        white = _LeadingGram(np.hstack([scores, self._whitened_residuals[0][rows]]))
        deviations, rank = design.column_deviations, len(root)

        def tested_on_the_rest(n: int) -> ExplicitDesign:
            test = self._test_root(rows[:n], white)
            return trained(n)._replace(
                root=self._to_features(test[:, :rank]),
                test_unexplained=test[:, rank:].T if self.real_labels else None,
                deviations=deviations,
            )

        return tested_on_the_rest

    def _to_features(self, scores: Array) -> Array:
        root = self._features[0]
        return scores * root if root.ndim == 1 else scores @ root

    def _test_root(self, rows: Indices, white: _LeadingGram) -> Array:
        """A root of the second moments of the other rows' scores and residuals.

        `white` has the scores and whitened residuals of the trial's rows, which start with these.
        """
        scores, size = self.population.scores, self.population.size
        rank, left = scores.shape[1], size - len(rows)
        if left <= max(len(rows), 2 * rank):
            residuals = self.population.least_squares[1] if self.real_labels else scores[:, :0]
            others = np.delete(np.arange(size), rows)
            return np.hstack([scores[others], residuals[others]]) / left**0.5
        # Most rows are left, so it is quicker, and safe, to take the others from the whole.
        taken = white.gram(len(rows))
        root = linalg.semidefinite_root((size * np.eye(len(taken)) - taken) / left)
        return np.hstack([root[:, :rank], root[:, rank:] @ self._whitened_residuals[1]])

    @cached_property
    def _whitened_residuals(self) -> tuple[Array, Array]:
        """Columns with identity second moments, and what turns them into the residuals."""
        size = self.population.size
        if not self.real_labels:
            return np.empty((size, 0)), np.empty((0, 0))
        left, values, right = linalg.svd(self.population.least_squares[1])
        return left * size**0.5, values[:, None] * right / size**0.5
