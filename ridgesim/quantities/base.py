"""What a quantity provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from ridgesim.common.columns import EQUIVALENT, MOMENT_COLUMNS, of
from ridgesim.model import Design, Signal, Spectrum
from ridgesim.model.abilities import NO_LIMITS, Declaration
from ridgesim.model.problem import Problem
from ridgesim.model.terms import Terms, Values
from ridgesim.numerics.floats import Array
from ridgesim.solver.fit import Fit
from ridgesim.solver.regression import Regression
from ridgesim.theory.reliability import has_moment
from ridgesim.theory.risk import Prediction

Mask = NDArray[np.bool_]


def is_unpredicted(table: Mapping[str, Any]) -> Mask:
    """Mark the rows with no theory and no equivalent penalty.

    They are a user's regressor's, or those whose trials choose a λ that the theory could not find.
    """
    penalty = np.asarray(table.get(EQUIVALENT, 0), float)
    risk = np.asarray(table.get(of("risk", "theory"), 0), float)
    return np.isnan(penalty) & np.isnan(risk)


def has_negative_penalty(table: Mapping[str, Any]) -> Mask:
    """Mark the rows that were fitted with a λ below 0. A regressor never sees its row's λ."""
    return (np.asarray(table["lam"], float) < 0) & ~is_unpredicted(table)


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
        """Return its value on each of the fit's trials and points, as terms of (trials, points).

        The terms are its parts in each power of τ. They are means over the noise, unless that is
        sampled.
        """

    def measure_at(self, fit: Fit, tau: float) -> Array:
        """Return its value at one τ, (trials, points), which is all that a search for λ needs."""
        return self.measure(fit).at(tau)

    def of_regression(self, regression: Regression) -> float:
        """Return its value for a regressor of the user's. Without this, one is refused."""
        raise NotImplementedError

    def require(self, spectrum: Spectrum, signal: Signal, design: Design) -> None:  # noqa: B027
        """Refuse a model on which it has no meaning."""

    def predict(self, theory: Prediction) -> Terms:
        """Return its theory at each point, as terms of (points,). By default it has none.

        The matched tail must keep each of these terms, to within `tail_error`.
        """
        return Terms()

    def watched_sizes(self, problem: Problem, n: Array) -> Array:
        """Return more sample sizes at which the matched tail must keep the ridgeless theory."""
        return np.empty(0)

    def meets_peak(self, has_noise: Mask, misses_signal: Mask) -> Mask:
        """Mark the points at which it has heavy tails near the peak, given what the labels hold.

        Signal that the fitted features cannot express disturbs the fit just as noise does.
        """
        return has_noise | misses_signal

    def has_moment(self, order: int, point: Mapping[str, Any]) -> Mask:
        """Say whether it has a mean (order 1) or a variance (order 2), at each row of a table."""
        column = {name: np.asarray(point.get(name, np.nan), float) for name in MOMENT_COLUMNS}
        is_unknown = is_unpredicted(point)  # Nothing is known against their moments.
        exists = column["lam"] >= 0  # Below, an eigenvalue can fall on the pole.
        if self.peak_margin is None:
            return exists | is_unknown

        features = np.fmin(np.fmin(column["d"], column["observed"]), column["random_features"])
        rows = np.fmin(column["n"], column["subsample"])
        penalty = np.fmax(column["lam"], column[EQUIVALENT])
        is_away = has_moment(order, features, rows, penalty, self.peak_margin)

        # Fewer features than d may still hold all of the signal. The bias's tails are then light.
        has_heavy_bias = np.isinf(point.get(of("bias", "trials_needed"), np.inf))
        misses_signal = (features < column["d"]) & has_heavy_bias
        is_spared = ~self.meets_peak(column["tau"] != 0, misses_signal)
        return (exists & (is_away | is_spared)) | is_unknown

    @property
    def predicted(self) -> bool:
        """Whether it has a theory."""
        return type(self).predict is not Quantity.predict


def measure(quantities: Sequence[Quantity], fits: Iterable[Fit]) -> Values:
    """Measure each quantity at every point of `fits`, which are dropped one by one."""
    # The optional ones come first, as the decomposition that they make also gives the risk.
    in_order = sorted(quantities, key=lambda quantity: not quantity.optional)
    found = [{quantity.name: quantity.measure(fit) for quantity in in_order} for fit in fits]
    names = [quantity.name for quantity in quantities]
    return {name: Terms.joined([of_fit[name] for of_fit in found], axis=1) for name in names}
