"""A user's table of features, as a spectrum and as a population to draw rows from."""

from functools import cached_property

from ridgesim.common.values import counted
from ridgesim.model.decompose import factor_table
from ridgesim.model.eigenbasis import Factors
from ridgesim.model.empirical import Rotated
from ridgesim.model.kind import Matrix, Target
from ridgesim.model.population import Population
from ridgesim.numerics.floats import Array

TALL = 20
"""With so many rows a column, a table's Σ and eigenvectors take little memory beside it."""


class Data(Rotated, Population):
    """The covariance of the centred `features`, divided by their number of rows.

    Parameters
    ----------
    features
        A row for each observation. Columns may be constant, collinear or in any units.
    target
        A response for each row, or several, for the `labels` and `fitted` signals.
    standardize
        Scale each column to unit variance.
    headings
        The columns' names, which labelled coefficients are matched to. A DataFrame gives its own.
    name
        What labels call it.

    Examples
    --------
    >>> Data([[0, 1], [2, 1], [4, 1]]).rank
    1.0
    """

    kind = "data"
    arrays = ("features", "target")
    features: Matrix
    target: Target | None = None
    standardize: bool = False

    @classmethod
    def copies(cls, shape: tuple[int, ...]) -> tuple[float, float]:
        """Return the memory held, and its peak, in tables. A tall one is decomposed in place."""
        is_tall = len(shape) < 2 or shape[0] >= TALL * shape[1]
        return (2, 2.5) if is_tall else super().copies(shape)

    @property
    def size(self) -> int:
        return len(self.features)

    @property
    def residual_freedom(self) -> float:
        return super().residual_freedom - 1  # Centring has fitted the mean.

    @property
    def contents(self) -> str:
        rows = counted(self.size, "row")
        features = counted(int(self.dimension), "feature")
        return f"{rows} of {features}, with rank {self.rank:.0f}"

    @cached_property
    def factors(self) -> Factors:
        return factor_table(self.features, self.standardize)

    @property
    def scores(self) -> Array:
        assert self.factors.scores is not None
        return self.factors.scores

    @cached_property
    def labels(self) -> Array:
        assert self.target is not None
        centred = self.target.reshape(self.size, -1) - self.target.mean(axis=0, dtype=float)
        return centred - centred.mean(axis=0)  # Again, so that a constant leaves exactly nothing.
