"""What the settings that draw a user's own rows have in common."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property

import numpy as np

from ridgesim.model.population import Population
from ridgesim.model.problem import Problem
from ridgesim.model.rows import Rows
from ridgesim.model.sampling import Sampling
from ridgesim.model.targets import Labels
from ridgesim.numerics import cost
from ridgesim.numerics.floats import Indices
from ridgesim.sampler import seeds
from ridgesim.sampler.effort import Effort
from ridgesim.sampler.pool import Pool, Target
from ridgesim.sampler.pool_features import Features
from ridgesim.settings.base import DrawPlan, Ingredients, RowSource, TrainingSetDraws
from ridgesim.settings.gaussian_labels import label_sampling
from ridgesim.solver.effort import to_compress_test_rows


class RealRows(RowSource):
    """The rows keep their real labels, or get the labels that a linear signal gives them."""

    @classmethod
    def sampling(cls, ingredients: Ingredients) -> Sampling:
        population, signal, design = ingredients
        assert isinstance(population, Population) and isinstance(design, Rows)
        of_target = label_sampling(population) if isinstance(signal, Labels) else Sampling()
        return replace(of_target, pool=design.pool(population.size))

    def draws_every_column(self) -> bool:
        return True

    @abstractmethod
    def features(self) -> Features:
        """Choose the coordinates in which the rows are fitted."""

    @cached_property
    def target(self) -> Target:
        """The labels, split into what a linear fit on all N rows explains and the rest."""
        population = self.problem.spectrum
        assert isinstance(population, Population)
        if self.has_real_labels:
            return Target(*population.least_squares)
        b = self.problem.signal.roots(np.arange(population.rank) + 1)[:, None]
        return Target(b, residuals=np.zeros((population.size, 1)))

    @cached_property
    def pool(self) -> Pool:
        """The rows to draw. Where their scores are inexact, no part of a label comes from those."""
        features = self.features()
        target = self.target
        if self.has_real_labels and not features.follow_scores:
            target = Target(np.zeros_like(target.b), residuals=features.population.labels)
        assert isinstance(self.problem.design, Rows)
        return Pool(features, target, self.problem.design)


class PoolDraws(TrainingSetDraws):
    """Draws in which each trial chooses some of the `pool`'s rows."""

    def __init__(self, problem: Problem, pool: Pool, plan: DrawPlan) -> None:
        super().__init__(problem)
        self.pool = pool.giving_predictions() if plan.real_test_rows else pool
        self.rows = int(plan.sizes[-1])
        self.columns = pool.beta.shape[1]

    def choose(self, stream: str, trial: int) -> Indices:
        """Draw the numbers of one trial's rows."""
        rng = seeds.generator(stream, trial)
        return self.pool.design.choose(rng, self.pool.population.size, self.rows)

    def to_make_metric(self) -> Effort:
        return to_compress_test_rows(self.pool.population.rank)

    def to_draw(self) -> Effort:
        side = min(self.rows, self.columns)
        return Effort(cost.columns(side, max(self.rows, self.columns), 0), self.rows * self.columns)
