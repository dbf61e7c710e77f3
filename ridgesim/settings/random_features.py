"""A fit on p random features Wᵀx. Each trial draws a new d×p matrix W of N(0, 1/p) entries."""

import math
from dataclasses import replace

from ridgesim.errors import InputError
from ridgesim.model.abilities import OF_PLAIN_RIDGE, Declaration
from ridgesim.model.designs import Gaussian
from ridgesim.settings.base import DrawPlan, Setting, TrainingSetDraws, Wrapper
from ridgesim.settings.gaussian_features import GaussianFeatureDraws, ShiftedFeatureDraws
from ridgesim.settings.independent import IndependentRows
from ridgesim.settings.projection import ProjectedDraws
from ridgesim.settings.unexplained import with_unexplained

RANDOM_FEATURES = Declaration("`random_features`", lacks=OF_PLAIN_RIDGE)


class RandomFeatures(Wrapper):
    @classmethod
    def around(cls, inner: Setting, features: float) -> Setting:
        problem = inner.problem
        problem = replace(problem, sampling=replace(problem.sampling, features=features))
        if not inner.has_columns:
            return inner.with_problem(problem)
        return cls(problem, inner.signal, inner.with_problem(problem))

    @property
    def _has_gaussian_law(self) -> bool:
        """Whether, given W, the features and the target are jointly Gaussian in a simple way."""
        is_gaussian = isinstance(self.inner, IndependentRows) and self.problem.design == Gaussian()
        return is_gaussian and not self.problem.test.needs_every_column

    def draws_every_column(self) -> bool:
        if not self._has_gaussian_law and self.problem.spectrum.rank == math.inf:
            raise InputError(
                f"random_features on {self.problem.design.label} rows draw every column, but "
                f"{self.problem.spectrum.label} has d = inf: give a finite d, or a gaussian design",
                "random_features",
            )
        return not self._has_gaussian_law

    def rows_of_tail(self, n: float) -> float:
        return self.problem.sampling.features

    def stream(self, seed: int, n: float) -> str:
        return f"{self.inner.stream(seed, n)}/features {self.problem.sampling.features}"

    def draws(self, plan: DrawPlan) -> TrainingSetDraws:
        if plan.real_columns or not self._has_gaussian_law:
            rows = self.inner.draws(plan._replace(real_columns=True))
            assert isinstance(rows, TrainingSetDraws)
            return ProjectedDraws(self.problem, rows)
        if self.problem.test.diagonal:
            return ShiftedFeatureDraws(self.problem, plan)
        return with_unexplained(self.problem, plan, GaussianFeatureDraws)
