"""A fit that sees only the first p columns, while y and the risk depend on all of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model import observed
from ridgesim.model.abilities import OF_PLAIN_RIDGE, Declaration
from ridgesim.model.components import covariance_root, eigenvectors
from ridgesim.model.data import Data
from ridgesim.model.designs import Gaussian
from ridgesim.model.eigenbasis import ROTATION_NOISE
from ridgesim.model.feature_kernel import FeatureKernel
from ridgesim.model.problem import Problem
from ridgesim.model.shift import DiagonalShift
from ridgesim.model.spectrum import Spectrum
from ridgesim.numerics import cost, linalg
from ridgesim.numerics.floats import Array
from ridgesim.sampler import seeds
from ridgesim.sampler.effort import Effort
from ridgesim.sampler.omitted import OmittedColumns
from ridgesim.sampler.reduction import Reduction
from ridgesim.sampler.training_set import RoundOff, TrainingSet
from ridgesim.settings.base import DrawPlan, Ingredients, Setting, TrainingSetDraws
from ridgesim.settings.choice import setting_of
from ridgesim.settings.gaussian_labels import GaussianLabels
from ridgesim.settings.independent import IndependentDraws, IndependentRows
from ridgesim.settings.random_signal import ComponentDraws, in_users_columns, with_random_signs
from ridgesim.settings.real_rows import RealRows
from ridgesim.settings.unexplained import with_unexplained
from ridgesim.solver.effort import Workload, to_apply_metric, to_fit_components

OBSERVED = Declaration("`observed`", lacks=OF_PLAIN_RIDGE)

WHOLE_COPIES = 2
"""A design with all of its columns is held so many times while the omitted ones are dropped."""


def observing(source: Setting, count: float, test: Spectrum | None) -> Setting:
    """Return the setting in which a source's first columns are fitted. `test` is any shift's."""
    problem = source.problem
    spectrum = problem.spectrum
    if not isinstance(source, IndependentRows | RealRows | GaussianLabels):
        raise InputError(f"{spectrum.label} has no columns to leave out: remove observed")
    if isinstance(spectrum, FeatureKernel):
        raise InputError("observed does not go with a kernel of features: choose them by columns")
    if count > spectrum.column_count:
        raise InputError(
            f"observed must be at most the {show(spectrum.column_count)} columns of "
            f"{spectrum.label}, got {show(count)}"
        )
    if count == spectrum.column_count:
        return with_random_signs(source)

    if source.has_real_labels and isinstance(spectrum, Data):
        return _on_narrower_table(source, spectrum, int(count))
    if observed.observes_eigenvectors(problem, count):
        seen = observed.on_leading_eigenvectors(problem, count)
        return ObservedEigenvectors(seen, source.signal, source, count)

    if test and isinstance(problem.test, DiagonalShift):
        problem = replace(problem, test=problem.test.as_matrix(test, source.signal, problem.signal))
    seen = observed.on_leading_columns(problem, source.signal, count)
    return ObservedColumns(seen, source.signal, source.with_problem(problem), count)


def _on_narrower_table(source: Setting, table: Data, count: int) -> Setting:
    """Real labels stay as they are, so the other columns might as well not be there."""
    observed.require_varying_column(table, count)
    narrower = table.parameters | {"features": table.features[:, :count]}
    if table.headings:
        narrower["headings"] = table.headings[:count]
    ingredients = Ingredients(Data(**narrower), source.signal, source.problem.design)
    return setting_of(ingredients, source.problem.sampled_noise)


@dataclass(frozen=True)
class Observed(Setting):
    """Its problem is that of the first `count` columns, and the `source` has all of them."""

    source: Setting
    count: float

    @property
    def population(self) -> Problem:
        return self.source.problem

    @property
    def has_papers_theory(self) -> bool:
        return False

    def stream(self, seed: int, n: float) -> str:
        return self.source.stream(seed, n)

    def with_problem(self, problem: Problem) -> Self:
        whole = replace(self.source.problem, design=problem.design)
        return replace(self, problem=problem, source=self.source.with_problem(whole))

    def draws_every_column(self) -> bool:
        return True

    def _whole_plan(self, plan: DrawPlan) -> DrawPlan:
        rank = self.source.problem.spectrum.rank
        if rank == np.inf:
            design = self.problem.design.label
            raise InputError(f"observed on {design} rows draws every column: give a finite d")
        return plan._replace(reduction=Reduction(int(rank)), real_columns=True)


class ObservedEigenvectors(Observed):
    """The columns are Σ's eigenvectors in order."""

    @property
    def _omits_independent_columns(self) -> bool:
        """Whether the omitted columns can be drawn apart from the others, and matched."""
        design = self.problem.design
        is_known = design.kurtosis is not None and (design.gaussian or not design.scales_rows)
        return is_known and isinstance(self.source, IndependentRows)

    def draws_every_column(self) -> bool:
        return not self._omits_independent_columns

    def draws(self, plan: DrawPlan) -> TrainingSetDraws:
        if self._omits_independent_columns:
            return with_unexplained(self.population, plan, partial(OmittedResponseDraws, self))
        whole = with_random_signs(self.source).written_draws(self._whole_plan(plan))
        return DroppedColumnDraws(self, whole)


class ObservedColumns(Observed):
    """The columns are the user's own."""

    def draws(self, plan: DrawPlan) -> TrainingSetDraws:
        whole = self.source.problem
        rows = self.source.written_draws(self._whole_plan(plan))
        basis = None if in_users_columns(whole, rows) else eigenvectors(whole.spectrum)
        return UsersColumnDraws(self, ComponentDraws(whole, self.signal, rows), basis)


class OmittedResponseDraws(TrainingSetDraws):
    """The observed columns, whose tail may be matched, and what the others add to y."""

    def __init__(self, setting: Observed, plan: DrawPlan) -> None:
        """Prepare the draws of the observed columns, and those of the omitted ones."""
        problem = setting.problem
        super().__init__(problem)
        self.design = problem.design
        self.dimension = setting.population.spectrum.dimension
        self.largest_size = int(plan.sizes[-1])
        omitted_power = problem.sampling.unexplained - setting.population.sampling.unexplained
        self.floor = 0.0 if problem.test.diagonal else omitted_power

        # A row's scale multiplies the omitted columns too, so it is applied here.
        if self.design.scales_rows:
            problem = replace(problem, design=Gaussian())
            plan = plan._replace(real_columns=True)
        if problem.design is not self.design or not self.design.gaussian:
            plan = plan._replace(real_rows=True)  # Only Gaussian responses survive a rotation.

        inner = with_random_signs(IndependentRows(problem, setting.signal)).draws(plan)
        assert isinstance(inner, IndependentDraws)
        self.inner = inner
        self.rows = inner.rows
        self.columns = inner.columns
        self.is_averaged = problem.averages_signs
        self.omitted = OmittedColumns(
            setting.population.signal, setting.count, self.design, self.rows, self.is_averaged
        )
        self.components = inner.components + self.omitted.targets if self.is_averaged else 1

    def training_sets(self, stream: str, trial: int) -> Callable[[int], TrainingSet]:
        """Draw the two sets of columns apart, and then scale each row by its whole norm."""
        data = self.inner.training_sets(stream, trial)(self.largest_size)
        rng = seeds.generator(f"{stream}/omitted", trial)
        responses, squared_norms, drawn = self.omitted.draw(rng)

        if self.design.scales_rows:
            assert data.root_eigenvalues is not None
            squared_norms = squared_norms + np.square(data.x / data.root_eigenvalues).sum(axis=1)
            drawn += self.inner.sampler.reduction.dimension
            scales = self.design.row_scales(rng, squared_norms, drawn, self.dimension)
            responses = responses * scales
            data = replace(data, x=data.x * scales[:, None])

        beta = data.beta
        if self.is_averaged:  # Each omitted response is then a target of its own.
            beta = np.pad(beta, ((0, len(responses)), (0, 0)))
            responses = np.pad(responses, ((len(data.beta), 0), (0, 0)))
        metric = replace(data.metric, floor=data.metric.floor + self.floor)
        data = replace(data, beta=beta, metric=metric, unexplained=responses)
        return lambda n: data.first(int(self.inner.sampler.rows(np.array(n))))

    def to_draw(self) -> Effort:
        return self.inner.to_draw() + self.omitted.to_draw()

    def to_fit(self, work: Workload) -> Effort:
        rows = min(work.n, self.rows)
        for_omitted = to_fit_components(work, self.omitted.targets, rows, self.columns)
        return self.inner.to_fit(work) + for_omitted


class DroppedColumnDraws(TrainingSetDraws):
    """The `whole` draws, less their later columns, whose part of y becomes unexplained."""

    def __init__(self, setting: Observed, whole: TrainingSetDraws) -> None:
        super().__init__(setting.problem)
        self.whole = whole
        self.rows = whole.rows
        self.columns = int(setting.count)
        self.components = whole.components

    def training_sets(self, stream: str, trial: int) -> Callable[[int], TrainingSet]:
        first = self.whole.training_sets(stream, trial)
        return lambda n: self.observed(first(n))

    def observed(self, data: TrainingSet) -> TrainingSet:
        """Return the same trial in its first columns."""
        seen = slice(self.columns)
        omitted = data.beta.copy()
        omitted[:, seen] = 0
        unexplained, offset = data.unexplained_with(omitted)

        metric = data.metric
        if metric.root.ndim == 1:  # The omitted columns are then tested apart from the others.
            floor = metric.floor + linalg.norm(offset[:, self.columns :]) ** 2
            metric = replace(metric, root=metric.root[seen], offset=offset[:, seen], floor=floor)
        else:
            metric = replace(metric, root=metric.root[:, seen], offset=offset)

        round_off = data.round_off
        if round_off:
            round_off = round_off._replace(deviations=round_off.deviations[seen])
        x = np.ascontiguousarray(data.x[:, seen])
        return TrainingSet(x, data.beta[:, seen], metric, round_off, data.noise, unexplained)

    def to_draw(self) -> Effort:
        return self.whole.to_draw() + Effort(values=WHOLE_COPIES * self.rows * self.whole.columns)

    def to_fit(self, work: Workload) -> Effort:
        rows = min(work.n, self.rows)
        tests = self.whole.columns
        dropping = Effort(2 * self.components * (rows + tests) * tests * cost.FLOP)
        testing = self.whole.to_make_metric() + to_apply_metric(rows, tests)
        effort = super().to_fit(work) + dropping + testing
        return effort + to_fit_components(work, self.components, rows, tests)


class UsersColumnDraws(DroppedColumnDraws):
    """The same, where a `basis` of eigenvectors may first have to take x to the user's columns."""

    def __init__(self, setting: Observed, whole: TrainingSetDraws, basis: Array | None) -> None:
        super().__init__(setting, whole)
        self.basis = basis
        population = setting.population
        self.deviations = linalg.column_norms(covariance_root(population.spectrum))
        self.test_root = population.test.root
        self.seen_range = (
            setting.problem.spectrum.basis if setting.problem.test.null_trace else None
        )

    def observed(self, data: TrainingSet) -> TrainingSet:
        if self.basis is not None:
            data = self._rotated(data, self.basis)
        if self.test_root is not None:  # A fit on some columns leaves Σ's range.
            data = replace(data, metric=replace(data.metric, root=self.test_root))
        data = super().observed(data)
        return data if self.seen_range is None else _within(data, self.seen_range)

    def _rotated(self, data: TrainingSet, basis: Array) -> TrainingSet:
        root = data.metric.residuals(basis).T
        return TrainingSet(
            data.x @ basis.T,
            data.beta @ basis.T,
            replace(data.metric, root=root),
            RoundOff(ROTATION_NOISE, self.deviations),
            data.noise,
            data.unexplained,
        )

    def to_fit(self, work: Workload) -> Effort:
        entries = (min(work.n, self.rows) + self.components) * len(self.deviations)
        rotating = Effort(2 * entries * self.whole.columns * cost.FLOP, len(self.deviations) ** 2)
        return super().to_fit(work) + rotating


def _within(data: TrainingSet, basis: Array) -> TrainingSet:
    """Test only the observed columns' range, as random features add their own term outside it."""
    metric = data.metric
    assert metric.offset is not None
    root = metric.root @ basis @ basis.T
    offset = metric.offset + data.beta @ (metric.root - root).T
    return replace(data, metric=replace(metric, root=root, offset=offset))
