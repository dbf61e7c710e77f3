"""The paper's setting: independent rows x = Σ^(1/2)z, with y = xᵀβ + τε."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ridgesim.model.components import eigenvectors
from ridgesim.model.problem import Problem
from ridgesim.model.sampling import Sampling
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler import seeds
from ridgesim.sampler.base import Sampler
from ridgesim.sampler.effort import Effort, to_write_out, unfolded_columns
from ridgesim.sampler.training_set import Metric, TrainingSet
from ridgesim.sampler.wide import sampler_for
from ridgesim.settings.base import DrawPlan, Ingredients, RowSource, TrainingSetDraws
from ridgesim.solver.effort import Workload, to_apply_metric
from ridgesim.solver.fit import Fit
from ridgesim.solver.fused import ridge_fits
from ridgesim.solver.route import Solver
from ridgesim.solver.stacked import FilterSolver


class IndependentRows(RowSource):
    """The source that serves when no other does."""

    @classmethod
    def serves(cls, ingredients: Ingredients) -> bool:
        return True

    @classmethod
    def sampling(cls, ingredients: Ingredients) -> Sampling:
        return Sampling()

    @property
    def has_fused_routes(self) -> bool:
        return self.has_papers_theory

    def draws_every_column(self) -> bool:
        return self.problem.test.needs_every_column

    def draws(self, plan: DrawPlan) -> TrainingSetDraws:
        return IndependentDraws(self.problem, plan)


class IndependentDraws(TrainingSetDraws):
    """The sampler's trials, as a stack for the fused routes or written out one at a time."""

    def __init__(self, problem: Problem, plan: DrawPlan) -> None:
        super().__init__(problem)
        self.sampler = sampler_for(problem, plan.sizes, plan.reduction, plan.real_rows)
        self.rows = int(self.sampler.rows(plan.sizes[-1]))
        self.fold = not plan.real_columns
        self.columns = (
            self.sampler.explicit_columns if self.fold else int(unfolded_columns(self.sampler))
        )
        self.floor, self.metric = _test_metric(problem, self.sampler)
        self.stacks_filters = problem.test.diagonal is None and not plan.real_columns

    def fused_fits(self, stream: str, trials: range, n: Indices, lam: Array) -> Iterator[Fit]:
        return ridge_fits(self.sampler.stack(stream, trials), n, lam)

    def stacked_solvers(self, stream: str, trials: range) -> Callable[[int], Solver]:
        return partial(FilterSolver, self.sampler.stack(stream, trials))

    def training_sets(self, stream: str, trial: int) -> Callable[[int], TrainingSet]:
        data = self.sampler.explicit(seeds.generator(stream, trial), self.fold)
        metric = replace(self.metric or data.metric, floor=self.floor)
        data = replace(data, metric=metric, noise=self.noise(stream, trial))
        return lambda n: data.first(int(self.sampler.rows(np.array(n))))

    def to_draw(self) -> Effort:
        return to_write_out(self.sampler, self.fold)

    def to_fit(self, work: Workload) -> Effort:
        effort = super().to_fit(work)
        return effort + to_apply_metric(work.n, self.columns) if self.metric else effort


def _test_metric(problem: Problem, sampler: Sampler) -> tuple[float, Metric | None]:
    """Return the risk that no fit can change, and the metric unless the sampler's own is right.

    The sampler measures a diagonal test covariance itself, where it draws along the eigenvectors.
    """
    shift = problem.test
    if shift.diagonal is None:
        return 0.0, None

    spectrum = problem.spectrum
    draws_users_columns = problem.design.mixes(spectrum)
    floor = sampler.reduction.test.floor if sampler.reduction.test else 0.0
    if shift.root is not None:
        root = shift.root @ eigenvectors(spectrum)
        if draws_users_columns:
            root = root @ eigenvectors(spectrum).T
        return floor, Metric(root, offset=shift.unseen[None])

    floor += shift.unseen_risk
    if not draws_users_columns:
        return floor, None
    assert sampler.test is not None
    return floor, Metric(np.sqrt(sampler.test)[:, None] * eigenvectors(spectrum).T)
