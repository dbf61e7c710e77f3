"""Some rows of a user's table, fitted as scikit-learn's `Ridge` fits them.

Nothing about the test rows may reach the fit. So each trial centres its own training rows, which
is to fit an intercept, and with `standardize` it scales them by their own deviations too.
"""

from collections.abc import Callable
from dataclasses import replace

from ridgesim.model.abilities import OF_PLAIN_RIDGE, Ability, Declaration
from ridgesim.model.data import Data
from ridgesim.model.rows import HeldOut, Rows
from ridgesim.model.sampling import Sampling
from ridgesim.model.targets import Labels
from ridgesim.sampler.effort import Effort
from ridgesim.sampler.pool_features import Features, PrincipalComponents, TableColumns
from ridgesim.sampler.training_set import TrainingSet
from ridgesim.settings.base import DrawPlan, Ingredients
from ridgesim.settings.real_rows import PoolDraws, RealRows
from ridgesim.solver.effort import Workload, to_apply_metric, to_predict

ROTATED_RANGE = 1e8
"""A rotation can move a prediction by EPS times the ratio of the largest eigenvalue to the least,
so a table with a wider range keeps its own columns."""

TABLE_ROWS = Declaration(
    "`held_out` on a table, or `rows` with `signal: labels`",
    lacks=(Ability.OTHER_TEST_ROWS, *OF_PLAIN_RIDGE),
)


class TableRows(RealRows):
    declaration = TABLE_ROWS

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
    def training_sets(self, stream: str, trial: int) -> Callable[[int], TrainingSet]:
        rows = self.choose(stream, trial)
        first = self.pool.centred_training_sets(rows, self.noise(stream, trial))
        if self.pool.population.parameters.get("standardize"):
            return lambda n: first(n).standardized()
        return first

    def to_fit(self, work: Workload) -> Effort:
        rank = self.pool.population.rank
        testing = to_apply_metric(work.n, self.columns, rank) + self.to_make_metric()
        if self.pool.gives_predictions or not self.pool.features.follow_scores:
            # Every test row may then have to be written out.
            testing = to_predict(work, self.columns, self.pool.population.size)
        return super().to_fit(work) + testing
