"""A fit on p random features Wᵀx. Each trial draws a new d×p matrix W of N(0, 1/p) entries.

There are three ways to draw such a trial:

- `gaussian_features.py` draws W first and matches its tail. That takes p³ operations.
- `matched_features.py` draws the rows first and matches their tail. That takes n³.
- `projection.py` draws every entry of both, as any source but Gaussian rows must.
"""

import math
from dataclasses import replace
from functools import partial

from ridgesim.errors import InputError
from ridgesim.model.abilities import OF_PLAIN_RIDGE, Declaration
from ridgesim.model.designs import Gaussian
from ridgesim.settings.base import DrawPlan, Setting, TrainingSetDraws, Wrapper
from ridgesim.settings.gaussian_features import GaussianFeatureDraws, ShiftedFeatureDraws
from ridgesim.settings.independent import IndependentRows
from ridgesim.settings.matched_features import MatchedFeatureDraws, RotatedFeatureDraws
from ridgesim.settings.projection import ProjectedDraws
from ridgesim.settings.unexplained import with_unexplained

RANDOM_FEATURES = Declaration("`random_features`", lacks=OF_PLAIN_RIDGE)

MANY_A_ROW = 1.5
"""With more features than this for each row, it is quicker to draw the rows before W."""
FEW_FEATURES = 256
"""Up to this many features, either way takes only a few milliseconds."""


class RandomFeatures(Wrapper):
    """Those of one source's rows."""

    @classmethod
    def around(cls, inner: Setting, features: float) -> Setting:
        """Put so many features between the `inner` setting and the fit."""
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

    def _matches_tail_of_rows(self, n: float) -> bool:
        """Tell whether n rows are drawn before W, and have their own tail matched."""
        has_many_features = self.problem.sampling.features > max(MANY_A_ROW * n, FEW_FEATURES)
        return self._has_gaussian_law and has_many_features

    def rows_of_tail(self, n: float) -> float:
        return n if self._matches_tail_of_rows(n) else self.problem.sampling.features

    def stream(self, seed: int, n: float) -> str:
        return f"{self.inner.stream(seed, n)}/features {self.problem.sampling.features}"

    def draws(self, plan: DrawPlan) -> TrainingSetDraws:
        needs_whole_weights = plan.real_columns
        if self._matches_tail_of_rows(plan.sizes[-1]):
            draws = MatchedFeatureDraws if needs_whole_weights else RotatedFeatureDraws
            return draws(self.problem, self._inner_rows(plan), plan)
        if needs_whole_weights or not self._has_gaussian_law:
            return ProjectedDraws(self.problem, self._inner_rows(plan))
        if self.problem.test.diagonal:
            return ShiftedFeatureDraws(self.problem, plan)
        return with_unexplained(self.problem, plan, partial(GaussianFeatureDraws, self.problem))

    def _inner_rows(self, plan: DrawPlan) -> TrainingSetDraws:
        """Keep the columns as they are, since the features leave the span of the rows."""
        return self.inner.written_draws(plan._replace(real_columns=True))


class MatchedFeatures(RandomFeatures):
    """Those of rows that must be drawn first, to be shared among several fits or targets."""

    def draws_every_column(self) -> bool:
        return self.inner.draws_every_column()

    def _matches_tail_of_rows(self, n: float) -> bool:
        return True
