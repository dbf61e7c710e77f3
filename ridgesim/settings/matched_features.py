"""Random features of rows that are written out, whose tail may still be matched.

A large block of equal eigenvalues is written as n columns. A Gaussian W has the same law in any
rotation of the block, so it is drawn on those columns as on any others. The rows never see W in the
block's other directions. The error that it makes there is averaged over, as in Σ's null space.
"""

from collections.abc import Callable
from dataclasses import replace

from ridgesim.model.problem import Problem
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Indices
from ridgesim.sampler.effort import Effort
from ridgesim.settings.base import DrawPlan, TrainingSetDraws
from ridgesim.settings.projection import ProjectedDraws, Projection, with_null_space
from ridgesim.settings.random_features import RandomFeatures
from ridgesim.solver.effort import Workload, to_fit_components
from ridgesim.solver.ensemble import Member


class MatchedFeatures(RandomFeatures):
    """These serve where the rows themselves are needed: to share among fits, or among targets."""

    def draws_every_column(self) -> bool:
        return self.inner.draws_every_column()

    def rows_of_tail(self, n: float) -> float:
        return n

    def draws(self, plan: DrawPlan) -> TrainingSetDraws:
        inner = self.inner.written_draws(plan._replace(real_columns=True))
        return MatchedFeatureDraws(self.problem, inner, plan)


class MatchedFeatureDraws(ProjectedDraws):
    def __init__(self, problem: Problem, inner: TrainingSetDraws, plan: DrawPlan) -> None:
        super().__init__(problem, inner)
        self.components = inner.components
        reduction = plan.reduction
        sigma, counts = reduction.blocks.points
        test = reduction.test.blocks if reduction.test else sigma
        written = reduction.written_columns(int(plan.sizes[-1]), problem.design)
        self.null_trace += float(test @ (counts - written))

    def members(self, stream: str, trial: int) -> Callable[[int, list[Indices]], list[Member]]:
        """Give each member weights of its own, on the rows that all share."""
        first = self.inner.training_sets(stream, trial)

        def members(n: int, subsamples: list[Indices]) -> list[Member]:
            data = first(n)
            sizes = linalg.column_norms(data.x)
            found = []
            for k, rows in enumerate(subsamples):
                weights = self.weights(f"{stream}/member {k}", trial, len(sizes))
                seen = Projection(weights, sizes).of(data)
                metric = with_null_space(seen.metric, seen.beta, self.null_trace / self.features)
                own_tests = len(metric.root) - len(seen.metric.root)
                found.append(Member.of(replace(seen, metric=metric), rows, self.outputs, own_tests))
            return found

        return members

    def to_fit(self, work: Workload) -> Effort:
        rows = min(work.n, self.rows)
        tests = self.inner.columns + self.columns
        effort = super().to_fit(work) + Effort(values=2 * tests * self.columns)
        return effort + to_fit_components(work, min(self.components, 3 * rows), rows, tests)
