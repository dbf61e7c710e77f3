"""Random features of rows that are written out, whose tail may still be matched.

A large block of equal eigenvalues is written as n columns. A Gaussian W has the same law in any
rotation of the block, so it is drawn on those columns as on any others. The rows never see W in the
block's other directions. The error that it makes there is averaged over, as in Σ's null space.
"""

from collections.abc import Callable
from dataclasses import replace

from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler import seeds
from ridgesim.sampler.effort import Effort
from ridgesim.sampler.wishart import trapezoid
from ridgesim.settings.base import DrawPlan, TrainingSetDraws
from ridgesim.settings.projection import (
    SECONDS_A_NORMAL,
    WEIGHT_COPIES,
    ProjectedDraws,
    Projection,
    by_falling_size,
    with_null_space,
)
from ridgesim.solver.effort import Workload, to_fit_components
from ridgesim.solver.ensemble import Member


class MatchedFeatureDraws(ProjectedDraws):
    """The `inner` draws, which follow the `plan`'s reduction, through one W on their columns."""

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
            found = []
            for k, rows in enumerate(subsamples):
                seen = self.projection(f"{stream}/member {k}", trial, data.x).of(data)
                metric = with_null_space(seen.metric, seen.beta, self.null_trace / self.features)
                private_tests = len(metric.root) - len(seen.metric.root)
                seen = replace(seen, metric=metric)
                found.append(Member.of(seen, rows, self.outputs, private_tests))
            return found

        return members

    def to_fit(self, work: Workload) -> Effort:
        rows = min(work.n, self.rows)
        tests = self.inner.columns + self.columns
        effort = super().to_fit(work) + Effort(values=2 * tests * self.columns)
        return effort + to_fit_components(work, self.components, rows, tests)


class RotatedFeatureDraws(MatchedFeatureDraws):
    """The same for fits that cannot tell rotated features apart, at a cost that is free of p.

    The triangle L in W = L·Qᵀ has a known law (see `sampler/wishart.py`), so W is never drawn.
    """

    def projection(self, stream: str, trial: int, x: Array) -> Projection:
        order = by_falling_size(x)
        rng = seeds.generator(f"{stream}/weights", trial)
        [upper] = trapezoid([rng], self.features, before=0, count=len(order))
        return Projection(upper.T / self.features**0.5, order)

    def to_draw_weights(self) -> Effort:
        entries = self.inner.columns * self.columns
        return Effort(entries * SECONDS_A_NORMAL, WEIGHT_COPIES * entries)
