"""Some rows of a user's table, fitted as scikit-learn's `Ridge` fits them.

Nothing about the test rows may reach the fit. So each trial centres its own training rows, which
is to fit an intercept, and with `standardize` it scales them by their own deviations too.
"""

from collections.abc import Callable
from dataclasses import replace

from ridgesim.model.abilities import OF_PLAIN_RIDGE, Ability, Declaration
from ridgesim.model.data import Data
from ridgesim.model.problem import Problem
from ridgesim.model.rows import HeldOut, Rows
from ridgesim.model.sampling import Sampling
from ridgesim.model.targets import Labels
from ridgesim.sampler.centred_rows import CentredRows
from ridgesim.sampler.effort import Effort
from ridgesim.sampler.pool import Pool
from ridgesim.sampler.pool_features import Features, PrincipalComponents, TableColumns
from ridgesim.sampler.training_set import TrainingSet
from ridgesim.settings.base import DrawPlan, Ingredients
from ridgesim.settings.real_rows import PoolDraws, RealRows
from ridgesim.solver.design import DesignSolver
from ridgesim.solver.effort import Workload, to_apply_metric, to_fit_coefficients, to_predict
from ridgesim.solver.route import Solver
from ridgesim.solver.shortcut import ShortcutSolver
from ridgesim.solver.table_cholesky import TableCholeskyRoute

ROTATED_RANGE = 1e8
"""A rotation can move a prediction by EPS times the ratio of the largest eigenvalue to the least,
so a table with a wider range keeps its own columns."""
SPARED_DESIGNS = 2
"""A tall sample's XᵀX is summed in blocks, so its fit holds this many fewer copies of X than that
of another design, as measured."""

TABLE_ROWS = Declaration(
    "`held_out` on a table, or `rows` with `signal: labels`",
    lacks=(Ability.OTHER_TEST_ROWS, *OF_PLAIN_RIDGE),
)


class TableRows(RealRows):
    declaration = TABLE_ROWS
    variance_is_costly = True

    @classmethod
    def serves(cls, ingredients: Ingredients) -> bool:
        """Rows that are drawn with replacement and given a linear signal are the paper's model."""
        _, signal, design = ingredients
        has_real_labels = isinstance(signal, Labels) and isinstance(design, Rows)
        return has_real_labels or isinstance(design, HeldOut)

    @classmethod
    def sampling(cls, ingredients: Ingredients) -> Sampling:
        return replace(super().sampling(ingredients), intercepts=1)

    @classmethod
    def words(cls, ingredients: Ingredients) -> str:
        if isinstance(ingredients.signal, Labels):
            return "signal: labels"
        return super().words(ingredients)

    def features(self) -> Features:
        """Take a wide table's principal components, which are fewer, where they fit alike."""
        table = self.problem.spectrum
        assert isinstance(table, Data)
        columns = TableColumns(table)
        if not columns.match_scores():
            return columns.without_scores()

        eigenvalues = table.levels.values
        can_rotate = not table.standardize and eigenvalues[0] <= ROTATED_RANGE * eigenvalues[-1]
        if can_rotate and table.dimension > table.size:
            return PrincipalComponents(table)
        return columns

    def draws(self, plan: DrawPlan) -> "TableDraws":
        return TableDraws(self.problem, self.pool, plan)


class TableDraws(PoolDraws):
    """Draws whose rows are centred, and perhaps scaled, anew at each n."""

    def __init__(self, problem: Problem, pool: Pool, plan: DrawPlan) -> None:
        super().__init__(problem, pool, plan)
        has_noise = plan.needs_variance or self.sampled_noise
        self.needs_only_coefficients = pool.features.follow_scores and not has_noise
        self._most_at_each_n: dict[float, int] = {}

    def _centred_rows(self, stream: str, trial: int) -> CentredRows:
        return CentredRows(self.pool, self.choose(stream, trial), self.noise(stream, trial))

    def training_sets(self, stream: str, trial: int) -> Callable[[int], TrainingSet]:
        return self._centred_rows(stream, trial).training_set

    def solvers(self, stream: str, trial: int) -> Callable[[int], Solver]:
        """Fit a few λ by their coefficients alone, before any decomposition."""
        rows = self._centred_rows(stream, trial)

        def solver(n: int) -> Solver:
            def by_decomposition() -> Solver:
                return DesignSolver(rows.training_set(n), n)

            most_points = self._most_by_coefficients(n)
            if not most_points:
                return by_decomposition()
            route = TableCholeskyRoute(rows, n)
            test_rows = route.test_rows if self.pool.gives_predictions else None
            return ShortcutSolver(n, route, most_points, by_decomposition, test_rows)

        return solver

    def _most_by_coefficients(self, n: float) -> int:
        """Count the λ that are fitted sooner by their coefficients than by a decomposition."""
        if not self.needs_only_coefficients:
            return 0
        if n not in self._most_at_each_n:  # Every trial asks again.
            work = Workload(n, 1, self.outputs, needs_decomposition=False, needs_residuals=False)
            seconds = self._to_fit_by_decomposition(work).seconds
            self._most_at_each_n[n] = int(seconds / self._to_fit_one(n).seconds)
        return self._most_at_each_n[n]

    def _to_fit_one(self, n: float) -> Effort:
        size, rank = self.pool.population.scores.shape
        return to_fit_coefficients(min(n, self.columns), size, rank, self.outputs)

    def to_fit(self, work: Workload) -> Effort:
        """Estimate the quicker way, with room for the decomposition that it may fall back on."""
        effort = self._to_fit_by_decomposition(work)
        if work.needs_decomposition or work.points > self._most_by_coefficients(work.n):
            return effort
        return Effort(work.points * self._to_fit_one(work.n).seconds, effort.values)

    def _to_fit_by_decomposition(self, work: Workload) -> Effort:
        rank = self.pool.population.rank
        testing = to_apply_metric(work.n, self.columns, rank) + self.to_make_metric()
        if self.pool.gives_predictions or not self.pool.features.follow_scores:
            # Every test row may then have to be written out.
            testing = to_predict(work, self.columns, self.pool.population.size)
        effort = super().to_fit(work) + testing

        if work.n <= self.columns:
            return effort
        spared = SPARED_DESIGNS * min(work.n, self.rows) * self.columns
        return Effort(effort.seconds, effort.values - spared)
