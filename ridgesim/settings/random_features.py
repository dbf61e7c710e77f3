"""A fit on p random features Wᵀx. Each trial draws a new d×p matrix W of N(0, 1/p) entries.

There are two ways to draw such a trial:

- `gaussian_features.py` draws W first and matches its tail. That takes p³ operations, and needs
  Gaussian rows.
- `projected_draws.py` draws the rows first and matches their tail. That takes n³ operations.
"""

from dataclasses import replace
from functools import partial

from ridgesim.model.abilities import OF_PLAIN_RIDGE, Declaration
from ridgesim.model.designs import Gaussian
from ridgesim.settings.base import DrawPlan, Setting, TrainingSetDraws, Wrapper
from ridgesim.settings.gaussian_features import GaussianFeatureDraws, ShiftedFeatureDraws
from ridgesim.settings.independent import IndependentRows
from ridgesim.settings.projected_draws import ProjectedDraws, WholeWeightDraws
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

    def _draws_weights_first(self, n: float) -> bool:
        """Tell whether W is drawn before the n rows, and so has its own tail matched."""
        has_few_features = self.problem.sampling.features <= max(MANY_A_ROW * n, FEW_FEATURES)
        return self._has_gaussian_law and has_few_features

    def draws_every_column(self) -> bool:
        return self.inner.draws_every_column()

    def rows_of_tail(self, n: float) -> float:
        return self.problem.sampling.features if self._draws_weights_first(n) else n

    def stream(self, seed: int, n: float) -> str:
        return f"{self.inner.stream(seed, n)}/features {self.problem.sampling.features}"

    def draws(self, plan: DrawPlan) -> TrainingSetDraws:
        """Choose one of the ways in this module's header."""
        if plan.real_columns:
            return WholeWeightDraws(self.problem, self.inner.written_draws(plan), plan)
        if not self._draws_weights_first(plan.sizes[-1]):
            rows = self.inner.written_draws(plan._replace(real_columns=True))
            return ProjectedDraws(self.problem, rows, plan)
        if self.problem.test.diagonal:
            return ShiftedFeatureDraws(self.problem, plan)
        return with_unexplained(self.problem, plan, partial(GaussianFeatureDraws, self.problem))


class MemberFeatures(RandomFeatures):
    """Those of an ensemble, whose members share their rows and have a W each."""

    def _draws_weights_first(self, n: float) -> bool:
        return False
