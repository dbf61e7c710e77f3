"""Some rows of a user's kernel matrix, fitted as scikit-learn's `KernelRidge` fits them."""

from collections.abc import Callable

import numpy as np

from ridgesim.model.abilities import OF_PLAIN_RIDGE, Ability, Declaration
from ridgesim.model.eigenbasis import ROTATION_NOISE
from ridgesim.model.feature_kernel import DECOMPOSITION_COPIES, FeatureKernel
from ridgesim.model.kernel import KernelPopulation
from ridgesim.model.problem import Problem
from ridgesim.model.rows import Rows
from ridgesim.numerics import cost
from ridgesim.sampler.effort import Effort
from ridgesim.sampler.kernel_rows import KernelDraw, KernelSplit
from ridgesim.sampler.pool import Pool
from ridgesim.sampler.pool_features import Features, PrincipalComponents
from ridgesim.sampler.training_set import TrainingSet
from ridgesim.settings.base import DrawPlan, Ingredients
from ridgesim.settings.real_rows import PoolDraws, RealRows
from ridgesim.solver.effort import Workload, to_fit_kernel, to_gather_kernel
from ridgesim.solver.kernel import KernelSolver
from ridgesim.solver.route import Solver

NOISE_MARGIN = 10
"""A kernel's features may be off by so many times its noise over its last eigenvalue."""
MOST_ROUND_OFF = 1e-5
"""No more than this share of a feature is put down to that noise, or real rank would be lost."""

KERNEL_ROWS = Declaration(
    "`rows` or `held_out` on a `kernel`",
    lacks=(Ability.OTHER_TEST_ROWS, Ability.KNOWN_FEATURES, *OF_PLAIN_RIDGE),
)


class KernelRows(RealRows):
    declaration = KERNEL_ROWS
    variance_is_costly = True

    @classmethod
    def serves(cls, ingredients: Ingredients) -> bool:
        return isinstance(ingredients.spectrum, KernelPopulation) and isinstance(
            ingredients.design, Rows
        )

    @classmethod
    def words(cls, ingredients: Ingredients) -> str:
        return f"{super().words(ingredients)} on a kernel"

    def features(self) -> Features:
        kernel = self.problem.spectrum
        assert isinstance(kernel, KernelPopulation)
        round_off = NOISE_MARGIN * kernel.noise / kernel.levels.values[-1]
        return PrincipalComponents(
            kernel, float(np.clip(round_off, ROTATION_NOISE, MOST_ROUND_OFF))
        )

    def draws(self, plan: DrawPlan) -> "KernelDraws":
        return KernelDraws(self.problem, self.pool, plan, self.has_real_labels)


class KernelDraws(PoolDraws):
    """The fits use the kernel's entries as they are. Its features are only a last resort."""

    def __init__(self, problem: Problem, pool: Pool, plan: DrawPlan, has_real_labels: bool) -> None:
        super().__init__(problem, pool, plan)
        assert isinstance(problem.spectrum, KernelPopulation)
        self.kernel = problem.spectrum
        self.needs_variance = plan.needs_variance
        self.needs_features = plan.real_columns or problem.sampling.is_ensemble
        self.with_replacement = problem.sampling.pool > self.kernel.size

        # The labels of all N rows, (outputs, N). They are found while the eigenvectors are held.
        self.labels = self.kernel.labels.T if has_real_labels else pool.labels(slice(None))

    def training_sets(self, stream: str, trial: int) -> Callable[[int], TrainingSet]:
        rows = self.choose(stream, trial)
        noise = self.noise(stream, trial)
        return lambda n: self.pool.training_set(rows[:n], None if noise is None else noise[:, :n])

    def solvers(self, stream: str, trial: int) -> Callable[[int], Solver]:
        rows = self.choose(stream, trial)
        draw = KernelDraw(self.kernel, self.labels, rows, self.noise(stream, trial))

        def solver(n: int) -> Solver:
            split = KernelSplit(draw, n, untested=self.pool.design.untested(rows[:n]))
            return KernelSolver(
                split, lambda: self.training_sets(stream, trial)(n), self.needs_variance
            )

        return solver

    def to_draw(self) -> Effort:
        distinct = self._distinct_rows(self.rows)
        effort = to_gather_kernel(self.rows, distinct, self.kernel.size)
        effort += Effort(distinct * self.kernel.size * self.kernel.entry_seconds)
        if self.needs_features and isinstance(self.kernel, FeatureKernel):
            effort += Effort(values=DECOMPOSITION_COPIES * self.kernel.size**2)
        return effort

    def to_fit(self, work: Workload) -> Effort:
        distinct = self._distinct_rows(work.n)
        needs_mean_variance = self.needs_variance and not self.sampled_noise
        effort = to_fit_kernel(work, distinct, self.kernel.size, needs_mean_variance)
        if self.pool.gives_predictions:  # The predictions take about as long again as the risk.
            effort += Effort(effort.seconds)
        if self.kernel.has_clear_rank and distinct > self.kernel.rank:
            return effort + super().to_fit(work)  # A small λ then needs the features.
        return effort

    def to_make_metric(self) -> Effort:
        """Unless they are many beside the rank, the test rows' features are gathered and scaled."""
        if self.kernel.size > 2 * self.kernel.rank:
            return super().to_make_metric()
        entries = self.kernel.size * self.kernel.rank
        return Effort(3 * entries * cost.PASS, 2 * entries)

    def _distinct_rows(self, n: float) -> float:
        """Return how many different rows a sample of size n has, on average."""
        if not self.with_replacement:
            return n
        return float(-self.kernel.size * np.expm1(-n / self.kernel.size))
