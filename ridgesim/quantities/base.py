"""What a quantity provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ridgesim.common.columns import MOMENT_COLUMNS, of
from ridgesim.model import Design, Signal, Spectrum
from ridgesim.model.abilities import NO_LIMITS, Declaration
from ridgesim.model.problem import Problem
from ridgesim.model.terms import Terms, Values
from ridgesim.numerics.floats import Array
from ridgesim.solver.fit import Fit
from ridgesim.solver.regression import Regression
from ridgesim.theory.reliability import has_moment
from ridgesim.theory.risk import Prediction


class Quantity(ABC):
    """A number that each trial gives. The first line of its docstring is its option's help."""

    name: ClassVar[str]
    """Its column, its config key and its keyword."""
    title: ClassVar[str]
    symbol: ClassVar[str] = ""
    """In TeX, for the axes of figures."""
    place: ClassVar[float] = np.inf
    """Where its columns stand among the others'."""
    optional: ClassVar[bool] = True
    declaration: ClassVar[Declaration] = NO_LIMITS
    without_theory: ClassVar[str] = ""
    """A sentence on the models for which it has no formula, if there are any."""
    is_listed: ClassVar[bool] = True
    """Whether it has columns of its own in the tables."""
    needs_rows: ClassVar[bool] = False
    """Whether it changes when X's rows are rotated, so that no triangle may stand in for them."""

    needs_predictions: ClassVar[bool] = False
    """Whether it takes the prediction at each real test row, and so a fit for each τ."""
    is_bounded: ClassVar[bool] = False
    """Whether any trials give it a mean and a standard error, with no theory to say so."""

    rising_floor: ClassVar["Quantity | None"] = None
    """A quicker quantity that is never larger, and that rises with λ. It cuts a search short."""

    peak_margin: ClassVar[int | None] = 0
    """How many rows further than V it must be from d = n, at λ = 0, to have the same moments. It
    is None if the quantity stays bounded there."""

    @abstractmethod
    def measure(self, fit: Fit) -> Terms:
        """Its value on each trial: a mean over the noise, unless that is sampled."""

    def of_regression(self, regression: Regression) -> float:
        """Return its value for a regressor of the user's. Without this, one is refused."""
        raise NotImplementedError

    def require(self, spectrum: Spectrum, signal: Signal, design: Design) -> None:  # noqa: B027
        """Refuse a model on which it has no meaning."""

    def predict(self, theory: Prediction) -> Terms:
        """Its value in theory. `tail_error` covers each term, and there is none by default."""
        return Terms()

    def watched_sizes(self, problem: Problem, n: Array) -> Array:
        """More sample sizes at which the matched tail must keep the ridgeless theory."""
        return np.empty(0)

    def has_moment(self, order: int, point: Mapping[str, Any]) -> NDArray[np.bool_]:
        """Whether it has a mean (order 1) or a variance (order 2), at each row of a table."""
        n, d, lam, tau, features, observed, subsample, equivalent = (
            np.asarray(point.get(name, np.nan), float) for name in MOMENT_COLUMNS
        )
        # Nothing is known against a regressor's moments. Only it has no theory and no penalty.
        is_regressor = np.isnan(equivalent) & np.isnan(point.get(of("risk", "theory"), 0))
        exists = lam >= 0  # Below, an eigenvalue can fall on the pole.
        if self.peak_margin is None:
            return exists | is_regressor
        columns = np.fmin(np.fmin(d, observed), features)
        rows = np.fmin(n, subsample)
        away = has_moment(order, columns, rows, np.fmax(lam, equivalent), self.peak_margin)
        return exists & (away | (tau == 0)) | is_regressor

    @property
    def predicted(self) -> bool:
        return type(self).predict is not Quantity.predict


def measure(quantities: Sequence[Quantity], fits: Iterable[Fit]) -> Values:
    """Each quantity at every point of `fits`, which are dropped one by one."""
    # The optional ones come first, as the decomposition that they make also gives the risk.
    in_order = sorted(quantities, key=lambda quantity: not quantity.optional)
    found = [{quantity.name: quantity.measure(fit) for quantity in in_order} for fit in fits]
    names = [quantity.name for quantity in quantities]
    return {name: Terms.joined([of_fit[name] for of_fit in found], axis=1) for name in names}
