"""One quantity or column of one curve: the numbers that a panel draws."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ridgesim import quantities
from ridgesim.common.columns import EQUIVALENT, of
from ridgesim.numerics.floats import Array
from ridgesim.plots.layout import RISK_PLUS_NOISE
from ridgesim.plots.pens import Pen
from ridgesim.quantities.base import has_negative_penalty
from ridgesim.tables.axes import output_counts
from ridgesim.tables.statistics import floats

LARGEST_SPREAD = 1.5
"""Past this predicted spread, the finite-n theory is not drawn."""
DECILE = NormalDist().inv_cdf(0.9)
NEAR_POLE = 0.05
"""Within this share of d = n, a ridgeless value does not decide an axis's limits."""
RIDGELESS = 1e-8
"""A penalty below this leaves a peak that no axis can hold."""
END_OF_LEVEL = "end of level"
"""The column that says where a level line's two rows are drawn, as they have no x of their own."""


@dataclass(frozen=True)
class Series:
    """`name` at a curve's own `rows`, and in its `theory`, which may have finer points."""

    name: str
    rows: pd.DataFrame
    theory: pd.DataFrame
    pen: Pen

    @property
    def is_quantity(self) -> bool:
        """Say whether it is a whole quantity, with a theory and statistics, or one column."""
        return self.name in quantities.every() or self.name == RISK_PLUS_NOISE

    @property
    def quantity(self) -> str:
        """Return the quantity that it shows, or shows the ratio of."""
        return "risk" if self.name == RISK_PLUS_NOISE else self.name.removesuffix("_ratio")

    def values(self, statistic: str, table: pd.DataFrame | None = None) -> Array:
        """Return a statistic of the quantity, at the curve's rows or at those of a `table`."""
        table = self.rows if table is None else table
        found = column(table, of(self.quantity, statistic))
        if self.name == RISK_PLUS_NOISE:
            return found + output_counts(table) * column(table, "tau") ** 2
        return found

    def theory_values(self) -> Array:
        """Return what its line shows, at the points of its theory."""
        if self.is_quantity:
            return self.values("theory", self.theory)
        return column(self.theory, self.name)

    def means(self) -> Array:
        """Return the mean where it exists. A negative λ has none, and gets the median."""
        exists = quantities.every()[self.quantity].has_moment(1, self.rows)
        means = np.where(exists, self.values("mean"), np.nan)
        return np.where(has_negative_penalty(self.rows), self.values("median"), means)

    def fluctuation(self) -> tuple[Array, Array]:
        """Return the predicted mean and deviation of the ratio, where those can be believed."""
        mean = 1 + column(self.rows, of(self.quantity, "offset"))
        spread = column(self.rows, of(self.quantity, "spread"))
        bound = column(self.rows, of(self.quantity, "spread_bound"))
        spread = np.where(np.isnan(spread), bound, spread)
        is_believed = (spread <= LARGEST_SPREAD) & (mean > 0)
        return np.where(is_believed, mean, np.nan), np.where(is_believed, spread, np.nan)

    def predicted_deciles(self) -> list[Array]:
        """Return the 10% and 90% points of a log-normal law with the predicted mean and spread."""
        mean, spread = self.fluctuation()
        log_variance = np.log1p((spread / mean) ** 2)
        theory = column(self.rows, of(self.quantity, "theory"))
        noise = self.values("theory") - theory
        median = theory * mean * np.exp(-log_variance / 2)
        return [noise + median * np.exp(z * np.sqrt(log_variance)) for z in (-DECILE, DECILE)]


def column(table: pd.DataFrame, name: str) -> Array:
    """Return a column with NaN for all that is not finite, or all NaN if there is none."""
    values = floats(table, name)
    return np.where(np.isfinite(values), values, np.nan)


def places(table: pd.DataFrame, x: str) -> Array:
    """Return where a curve's rows are drawn on the axis that shows `x`."""
    return column(table, END_OF_LEVEL if END_OF_LEVEL in table else x)


def _excess_columns(table: pd.DataFrame) -> Array:
    """Return d/n − 1 for each ridgeless fit, which has a pole where that is 0. Others get NaN."""
    columns = np.fmin.reduce([column(table, name) for name in ("d", "observed", "random_features")])
    # A mean of infinitely many members, for which `column` gives NaN, has no pole at its m.
    subsample = np.where(np.isnan(column(table, "members")), np.nan, column(table, "subsample"))
    rows = np.fmin(column(table, "n"), subsample)
    penalty = np.fmax(np.abs(column(table, "lam")), column(table, EQUIVALENT))
    return np.where(penalty < RIDGELESS, columns / rows - 1, np.nan)


def is_near_pole(table: pd.DataFrame) -> NDArray[np.bool_]:
    """Say which rows are so near the interpolation peak that their values have no bound."""
    return np.abs(_excess_columns(table)) < NEAR_POLE + 1e-9


def broken_at_poles(table: pd.DataFrame, xs: Array, ys: Array) -> tuple[Array, Array]:
    """Put a gap in a line wherever two neighbouring rows lie on either side of the peak."""
    excess = _excess_columns(table)
    gaps = 1 + np.flatnonzero(excess[:-1] * excess[1:] < 0)
    return np.insert(xs, gaps, np.nan), np.insert(ys, gaps, np.nan)
