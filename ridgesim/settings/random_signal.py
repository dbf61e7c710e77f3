"""A signal whose coordinates get independent random signs.

A trial is the exact mean over the signs, unless the noise is sampled: one set is then drawn too.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.components import along_eigenvectors, components, eigenvectors
from ridgesim.model.problem import Problem
from ridgesim.model.signals import Signal
from ridgesim.numerics import cost
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler import seeds
from ridgesim.sampler.base import needs_whole_rows
from ridgesim.sampler.effort import Effort, qr_seconds
from ridgesim.sampler.pool_features import TableColumns
from ridgesim.sampler.reduction import Reduction
from ridgesim.sampler.signs import MOST_A_ROW, Combinations, SingleColumns, Targets
from ridgesim.sampler.training_set import TrainingSet
from ridgesim.settings.base import DrawPlan, Setting, TrainingSetDraws, Wrapper
from ridgesim.settings.independent import IndependentDraws, IndependentRows
from ridgesim.settings.real_rows import PoolDraws, RealRows
from ridgesim.solver.column_signs import ColumnSignsRoute
from ridgesim.solver.components import solver_for
from ridgesim.solver.effort import Workload, to_fit_components
from ridgesim.solver.fit import Fit
from ridgesim.solver.random_signs import random_ridge_fits
from ridgesim.solver.route import Solver
from ridgesim.solver.shortcut import ShortcutSolver

FUSED_PRODUCTS = 4
"""A fused route multiplies each response by about so many matrices of the design's size."""
FUSED_COPIES = 5
"""It holds the responses, or what their fits miss, so many times."""


def with_random_signs(setting: Setting) -> Setting:
    """Give a source's trials their signs, if the signal is random and that changes their law.

    A symmetric design gives every set of signs on Σ's eigenvectors the same law. So drawing one
    set changes nothing there, and the quick routes and engines of a fixed signal serve.
    """
    problem = setting.problem
    if problem.random_signal is None:
        return setting
    if not isinstance(setting, IndependentRows | RealRows):
        raise InputError(f"{setting.signal.label} cannot be given random signs: remove random")
    if problem.sampled_noise and _has_symmetric_signs(setting):
        return setting
    return RandomSigns(problem, setting.signal, setting)


def _has_symmetric_signs(source: Setting) -> bool:
    """Tell whether each sign belongs to a column that is drawn and tested by itself."""
    if not isinstance(source, IndependentRows):
        return False
    return not (needs_whole_rows(source.problem) or source.problem.has_signs_in_columns)


class RandomSigns(Wrapper):
    """The `inner` source's rows, with random signs on the signal."""

    @property
    def has_fused_routes(self) -> bool:
        return self.inner.has_fused_routes

    def draws_every_column(self) -> bool:
        return self.inner.draws_every_column() or self.problem.has_signs_in_columns

    def draws(self, plan: DrawPlan) -> TrainingSetDraws:
        plan = plan._replace(real_columns=True)
        if _has_symmetric_signs(self.inner):
            return EigenvectorSignDraws(self.problem, plan)
        return ComponentDraws(self.problem, self.signal, self.inner.written_draws(plan))


def in_users_columns(problem: Problem, draws: TrainingSetDraws) -> bool:
    """Tell whether a source's training sets have the user's columns, and not Σ's eigenvectors."""
    if isinstance(draws, PoolDraws):
        return isinstance(draws.pool.features, TableColumns)
    return problem.design.mixes(problem.spectrum)


class ComponentDraws(TrainingSetDraws):
    """The `inner` draws, which have every column, with the signal's components as their targets."""

    def __init__(self, problem: Problem, signal: Signal, inner: TrainingSetDraws) -> None:
        """Write the signal's components in the columns that the `inner` draws have."""
        super().__init__(problem)
        self.inner = inner
        self.rows = inner.rows
        self.columns = inner.columns
        self.draws_signs = signal.is_random and problem.sampled_noise

        beta, outside = components(signal, problem.signal)
        if in_users_columns(problem, inner):
            beta = beta @ eigenvectors(problem.spectrum).T
        root = problem.test.root
        offset = None if root is None or outside is None else outside @ root.T
        self.targets: Targets = Combinations(beta, offset)
        self.components = 1 if self.draws_signs else len(beta)

    def training_sets(self, stream: str, trial: int) -> Callable[[int], TrainingSet]:
        first = self.inner.training_sets(stream, trial)

        def with_targets(n: int) -> TrainingSet:
            if not self.draws_signs:
                return self.targets.averaged(first(n))
            rng = seeds.generator(f"{stream}/signs", trial)  # Every n gets the same signs.
            return self.targets.with_drawn_signs(first(n), rng)

        return with_targets

    def coefficients(self, stream: str, trial: int) -> Array:
        """Return one trial's β, (1, columns), if the signal is fixed or its signs are drawn."""
        rng = seeds.generator(f"{stream}/signs", trial)
        weights = self.targets.signs(rng) if self.draws_signs else np.ones((1, 1))
        return self.targets.combined(weights)[0]

    def fuses(self, n: Indices, needs_decomposition: bool) -> bool:
        return False

    def to_make_metric(self) -> Effort:
        return self.inner.to_make_metric()

    def to_draw(self) -> Effort:
        return self.inner.to_draw()

    def to_fit(self, work: Workload) -> Effort:
        rows = min(work.n, self.rows)
        combining = 2 * min(self.components, MOST_A_ROW * rows) * self.targets.count * self.columns
        effort = super().to_fit(work) + self.inner.to_make_metric() + Effort(combining * cost.FLOP)
        return effort + _for_components(work, self.components, rows, self.columns)


class EigenvectorSignDraws(IndependentDraws):
    """Independent rows along Σ's eigenvectors, where each column has a sign of its own."""

    def __init__(self, problem: Problem, plan: DrawPlan) -> None:
        super().__init__(problem, plan)
        self.problem = problem
        self.reduction = plan.reduction
        has_tail_signal = plan.reduction.signal is not None
        self.components = int(self.columns if has_tail_signal else problem.signal.length)
        self.components = min(self.components, self.columns)

    def training_sets(self, stream: str, trial: int) -> Callable[[int], TrainingSet]:
        beta, first = self._signal_and_rows(stream, trial)
        targets = SingleColumns(beta)
        return lambda n: targets.averaged(first(n))

    def solvers(self, stream: str, trial: int) -> Callable[[int], Solver]:
        """Fit a single λ with no components, where that route serves."""
        beta, first = self._signal_and_rows(stream, trial)
        targets = SingleColumns(beta)

        def solver(n: int) -> Solver:
            data = first(n)
            return ShortcutSolver(
                n,
                ColumnSignsRoute(data, beta),
                most_points=1 if ColumnSignsRoute.serves(data) else 0,
                general=lambda: solver_for(targets.averaged(data), n, self.outputs),
            )

        return solver

    def _signal_and_rows(
        self, stream: str, trial: int
    ) -> tuple[Array, Callable[[int], TrainingSet]]:
        """Return β on each column, and what gives the first n rows before they have targets."""
        first = super().training_sets(stream, trial)
        beta, unwritten_risk = _written_signal(self.problem, self.reduction, self.sampler.n)

        def with_floor(n: int) -> TrainingSet:
            data = first(n)
            metric = replace(data.metric, floor=data.metric.floor + unwritten_risk)
            return replace(data, metric=metric)

        return beta, with_floor

    def fuses(self, n: Indices, needs_decomposition: bool) -> bool:
        """Say yes if the stored columns hold the signal, and no decomposition would be made."""
        is_stored = self.reduction.signal is None and self.components <= self.sampler.leading
        _, penalties = np.unique(n, return_counts=True)
        has_path = penalties.max(initial=0) >= cost.PATH_LENGTH
        return is_stored and not has_path and not needs_decomposition

    def fused_fits(self, stream: str, trials: range, n: Indices, lam: Array) -> Iterator[Fit]:
        sample = self.sampler.stack(stream, trials).sample
        assert sample
        return random_ridge_fits(
            sample,
            self.sampler.rows(n),
            n,
            lam,
            written_out=lambda k, size: self.solvers(stream, trials[k])(size),
        )

    def beyond_fixed_signal(self, n: Indices) -> Effort:
        """Count the responses of the wide points. A tall point's inverse serves them all."""
        stored = len(self.sampler.sigma)
        wide = self.sampler.rows(n)
        if not self.reduction.blocks and self.reduction.columns == stored:
            wide = wide[wide < stored]
        entries = self.components * (wide + stored).astype(float)
        seconds = 2 * FUSED_PRODUCTS * (entries @ wide) * cost.FLOP
        return Effort(float(seconds), FUSED_COPIES * float(entries.max(initial=0)))

    def to_fit(self, work: Workload) -> Effort:
        rows = min(work.n, self.rows)
        return super().to_fit(work) + _for_components(work, self.components, rows, self.columns)


def _written_signal(problem: Problem, reduction: Reduction, n: int) -> tuple[Array, float]:
    """Return β on each column of a written-out trial, and the risk from the columns left out.

    A large block is written as n columns. Its other directions are 0 in every row.
    """
    sigma, counts = reduction.blocks.points
    written = reduction.written_columns(n, problem.design).astype(np.intp)
    if reduction.signal is None:
        beta = along_eigenvectors(problem.signal, reduction.columns)
        return np.append(beta, np.zeros(written.sum())), 0.0

    on_columns, on_blocks = reduction.signal
    beta = np.sqrt(on_columns / problem.spectrum.at(np.arange(reduction.columns) + 1))
    of_blocks = np.sqrt(on_blocks) / np.sqrt(sigma)
    test = reduction.test.blocks if reduction.test else sigma
    unwritten_risk = float((counts - written) @ (test / sigma * on_blocks))
    return np.append(beta, np.repeat(of_blocks, written)), unwritten_risk


def _for_components(work: Workload, count: int, rows: float, columns: float) -> Effort:
    """Estimate what so many components add to a fit, with any rotation of them."""
    fitting = to_fit_components(work, count, rows, columns)
    if count <= MOST_A_ROW * rows:
        return fitting
    return fitting + Effort(2 * qr_seconds(count, rows), MOST_A_ROW * rows * count)
