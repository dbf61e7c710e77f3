"""Independent rows whose target also has a part that no feature explains."""

import math
from collections.abc import Callable
from dataclasses import replace

from ridgesim.model.problem import Problem
from ridgesim.sampler import seeds
from ridgesim.sampler.effort import Effort
from ridgesim.sampler.training_set import TrainingSet
from ridgesim.settings.base import DrawPlan, TrainingSetDraws
from ridgesim.solver.effort import Workload


def with_unexplained(
    problem: Problem, plan: DrawPlan, draws: Callable[[DrawPlan], TrainingSetDraws]
) -> TrainingSetDraws:
    """Make the `draws`, and add the problem's unexplained part to them if it has one."""
    if not problem.sampling.unexplained:
        return draws(plan)
    # That part is in each row, so no triangle may stand for the rows.
    return UnexplainedDraws(problem, draws(plan._replace(real_rows=True)))


class UnexplainedDraws(TrainingSetDraws):
    """The `inner` draws, with an independent Gaussian of mean square u added to each target."""

    def __init__(self, problem: Problem, inner: TrainingSetDraws) -> None:
        super().__init__(problem)
        self.inner = inner
        self.power = problem.sampling.unexplained
        self.rows = inner.rows
        self.columns = inner.columns

    def training_sets(self, stream: str, trial: int) -> Callable[[int], TrainingSet]:
        """Add that part to each target, and its power to the risk that no fit can change."""
        first = self.inner.training_sets(stream, trial)
        rng = seeds.generator(f"{stream}/unexplained", trial)
        values = math.sqrt(self.power) * rng.standard_normal((1, self.rows))

        def with_values(n: int) -> TrainingSet:
            data = first(n)
            unexplained = values[:, : len(data.x)]
            if data.unexplained is not None:
                unexplained = unexplained + data.unexplained
            metric = replace(data.metric, floor=data.metric.floor + self.power)
            return replace(data, unexplained=unexplained, metric=metric)

        return with_values

    def to_draw(self) -> Effort:
        return self.inner.to_draw()

    def to_fit(self, work: Workload) -> Effort:
        return self.inner.to_fit(work)
