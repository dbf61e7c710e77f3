"""A user's table of features, as a spectrum and as a population to draw rows from."""

from functools import cached_property
from typing import Any

from pydantic import Field

from ridgesim.common.values import counted
from ridgesim.errors import InputError
from ridgesim.model.decompose import factor_table
from ridgesim.model.eigenbasis import Factors
from ridgesim.model.empirical import Rotated
from ridgesim.model.feature_kernel import FeatureKernel, KernelName
from ridgesim.model.kind import Matrix, Positive, Target
from ridgesim.model.population import Population
from ridgesim.numerics.floats import Array

TALL = 20
"""With so many rows a column, a table's Σ and eigenvectors take little memory beside it."""


class Data(Rotated, Population):
    """A table of real `features`, with an optional `target`. Σ is the features' covariance.

    Parameters
    ----------
    features
        A row for each observation. Columns may be constant, collinear or in any units.
    target
        A response for each row, or several, for the `labels` and `fitted` signals.
    standardize
        Scale each column to unit variance.
    kernel
        "rbf" or "laplace" fits kernel ridge with exp(−r²/(2h²)) or exp(−r/h), where r is the
        Euclidean distance between two rows. The result then behaves as a `Kernel`.
    bandwidth
        That h. It defaults to the median distance between two rows.
    one_hot
        Take the target as class labels, and fit a column of 0 and 1 for each class. A target of
        words is always taken so.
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
    kernel: KernelName | None = Field(default=None, kw_only=True)
    bandwidth: Positive | None = Field(default=None, kw_only=True)

    def __new__(cls, *values: Any, **parameters: Any) -> Any:
        """Hand over to `FeatureKernel` if there is a kernel, as its spectrum is not the table's."""
        if parameters.get("kernel") is not None:
            return FeatureKernel(*values, **parameters)
        if parameters.get("bandwidth") is not None:
            raise InputError("bandwidth needs a kernel: give kernel as rbf or laplace", "bandwidth")
        return super().__new__(cls)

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
