"""Random features of any source's rows, which are written out first and then multiplied by W.

The rows' tail may be matched, and a large block of equal eigenvalues is then written as n columns.
A Gaussian W has the same law in any rotation of the block, so it is drawn on those columns as on
any others. The rows never see W in the block's other directions. The error that it makes there is
averaged over, as in Σ's null space.
"""

from collections.abc import Callable
from dataclasses import replace

from ridgesim.model.problem import Problem
from ridgesim.numerics import cost, linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler import seeds
from ridgesim.sampler.effort import Effort, qr_seconds
from ridgesim.sampler.training_set import TrainingSet
from ridgesim.sampler.wishart import trapezoid
from ridgesim.settings.base import DrawPlan, TrainingSetDraws
from ridgesim.settings.projection import Projection, by_falling_size, with_null_space
from ridgesim.solver.effort import Workload, to_fit_components
from ridgesim.solver.ensemble import Member

WEIGHT_COPIES = 3
"""The weights are held so many times, as they are scaled and put in order."""
SECONDS_A_NORMAL = 7e-9
"""The time to draw one entry of W, and to scale it."""


class ProjectedDraws(TrainingSetDraws):
    """The `inner` draws, with their columns replaced by p random combinations of them.

    No built-in estimator can tell rotated features apart. So only the triangle L in W = L·Qᵀ is
    drawn, from its own law (see `sampler/wishart.py`), and the cost stops growing with p.
    """

    def __init__(self, problem: Problem, inner: TrainingSetDraws, plan: DrawPlan) -> None:
        """Take the `inner` draws, which follow the `plan`."""
        super().__init__(problem)
        self.inner = inner
        self.features = int(problem.sampling.features)
        self.rows = inner.rows
        self.columns = min(self.features, inner.columns)
        self.components = inner.components

        reduction = plan.reduction
        sigma, counts = reduction.blocks.points
        test = reduction.test.blocks if reduction.test else sigma
        written = reduction.written_columns(int(plan.sizes[-1]), problem.design)
        self.null_trace = problem.test.null_trace + float(test @ (counts - written))
        """The test covariance's trace over the directions that no row reaches."""

    def projection(self, stream: str, trial: int, x: Array) -> Projection:
        """Draw W for these inner rows. It has a stream of its own, so the rows stay as they are."""
        order = by_falling_size(x)
        rng = seeds.generator(f"{stream}/weights", trial)
        [upper] = trapezoid([rng], self.features, before=0, count=len(order))
        return Projection(upper.T / self.features**0.5, order)

    def training_sets(self, stream: str, trial: int) -> Callable[[int], TrainingSet]:
        """Multiply the inner rows by one W, drawn once their columns are known."""
        first = self.inner.training_sets(stream, trial)
        projection: Projection | None = None

        def projected(n: int) -> TrainingSet:
            nonlocal projection
            data = first(n)
            if projection is None:
                projection = self.projection(stream, trial, data.x)
            return self._with_unseen_weights(projection.of(data))

        return projected

    def members(self, stream: str, trial: int) -> Callable[[int, list[Indices]], list[Member]]:
        """Give each member weights of its own, on the rows that all share."""
        first = self.inner.training_sets(stream, trial)

        def members(n: int, subsamples: list[Indices]) -> list[Member]:
            data = first(n)
            found = []
            for k, rows in enumerate(subsamples):
                seen = self.projection(f"{stream}/member {k}", trial, data.x).of(data)
                whole = self._with_unseen_weights(seen)
                private_tests = len(whole.metric.root) - len(seen.metric.root)
                found.append(Member.of(whole, rows, self.outputs, private_tests))
            return found

        return members

    def _with_unseen_weights(self, data: TrainingSet) -> TrainingSet:
        metric = with_null_space(data.metric, data.beta, self.null_trace / self.features)
        return replace(data, metric=metric)

    def to_draw_weights(self) -> Effort:
        """Estimate the work of one `projection`."""
        entries = self.inner.columns * self.columns
        return Effort(entries * SECONDS_A_NORMAL, WEIGHT_COPIES * entries)

    def to_draw(self) -> Effort:
        inner_rows = Effort(values=self.rows * self.inner.columns)
        return self.inner.to_draw() + inner_rows + self.to_draw_weights()

    def to_fit(self, work: Workload) -> Effort:
        """Add the products of W with the rows and with the metric, whose root it makes whole."""
        rows = min(work.n, self.rows)
        tests = self.inner.columns + self.columns
        products = 2 * (rows + 2 * self.columns) * self.inner.columns * self.columns
        projecting = Effort(products * cost.FLOP, 2 * tests * self.columns)
        effort = super().to_fit(work) + self.inner.to_make_metric() + projecting
        return effort + to_fit_components(work, self.components, rows, tests)


class WholeWeightDraws(ProjectedDraws):
    """The same with every entry of W drawn, for a user's regressor, which sees X·W itself."""

    def weights(self, stream: str, trial: int, columns: int) -> Array:
        """Draw W, as (columns, p)."""
        rng = seeds.generator(f"{stream}/weights", trial)
        return rng.standard_normal((columns, self.features)) / self.features**0.5

    def projection(self, stream: str, trial: int, x: Array) -> Projection:
        order = by_falling_size(x)
        weights = self.weights(stream, trial, len(order))
        return Projection(linalg.triangle(weights[order].T).T, order)

    def to_draw_weights(self) -> Effort:
        entries = self.inner.columns * self.features
        seconds = entries * SECONDS_A_NORMAL + qr_seconds(self.features, self.inner.columns)
        return Effort(seconds, WEIGHT_COPIES * entries)
