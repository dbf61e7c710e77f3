"""How fast the error, and the risk itself, fall with n along each curve."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ridgesim import quantities
from ridgesim.common.columns import CURVE, MOMENT_COLUMNS, MORE_LABELS, RULES, of
from ridgesim.errors import InputError
from ridgesim.numerics.floats import Array, Indices
from ridgesim.quantities.base import Quantity
from ridgesim.tables.keys import (
    curve_columns,
    parameter_values,
    with_cases_joined,
    with_labels_filled,
)
from ridgesim.tables.repeats import without_repeats
from ridgesim.tables.slopes import Means, slope_weights
from ridgesim.tables.statistics import ROUNDING, floats

POINT = [*CURVE, "d", "n", "lam"]
GROUPS = 1000
"""Beyond this many trials, equal groups of them are left out, which costs less and is as valid."""
MEAN_KURTOSIS = 5
SQUARE_KURTOSIS = 9
"""Those of a trial's effect on each slope. With a Gaussian's, the intervals for a skewed bias
cover under 90%."""
MEAN_SHORTFALL = 0.1
SQUARE_SHORTFALL = 0.3
"""A point with too few trials has probably missed its tail. The log of its mean, or of its mean
square, may then be low by this times the log of the trials needed over its own."""
SQUARE_TRIALS_POWER = 1.75
"""A mean square needs about `q_trials_needed` to this power, as squares are far more skewed."""
RESOLVED = 3
"""An RMS error is the theory's, and not the engine's, from so many times `tail_error`."""


def needed_columns(names: list[str]) -> list[str]:
    """Pick what rates are fitted from, among a table's column `names`."""
    wanted = [*POINT, *MORE_LABELS, *RULES.values(), *MOMENT_COLUMNS, "tail_error", "trial"]
    for name in quantities.every():
        wanted += [name, of(name, "ratio"), of(name, "theory"), of(name, "trials_needed")]
    return [name for name in dict.fromkeys(wanted) if name in names]


def fit_rates(trials: pd.DataFrame, theory: pd.DataFrame | None, local: bool) -> pd.DataFrame:
    """Fit slopes on log n for each curve and quantity: over all n, or `local`ly between neighbours.

    `theory` has a row a point. Without it, the points are those of the `trials`. A point at which
    a value does not exist is left out of its slope.
    """
    trials = with_labels_filled(trials)
    source = trials if theory is None else with_labels_filled(theory)
    for name in (*POINT, of("risk", "theory")):
        if name not in source:
            raise InputError(f"rates need a table of ridgesim's, and this has no column {name!r}")
    if theory is None:
        trials = without_repeats(trials)

    curve_keys = curve_columns(source)
    points, rows_of_point = _points(source, trials, [*curve_keys, "n"])
    fitted = []
    for labels, curve_points in points.groupby(curve_keys, sort=False):
        if len(curve_points) < 2:
            continue
        in_order = curve_points.sort_values("n")
        curve = _Curve(in_order, trials, [rows_of_point[k] for k in in_order.index])
        curve_labels = dict(zip(curve_keys, labels, strict=True))
        fitted += [curve_labels | row for row in curve.slopes(local)]
    if not fitted:
        raise InputError("rates need two or more values of n on a curve: give n as a list")

    table = pd.DataFrame(fitted)
    slopes = table.drop(columns=curve_keys)
    return pd.concat([table[curve_keys], parameter_values(table), slopes], axis=1)


def _points(
    source: pd.DataFrame, trials: pd.DataFrame, keys: list[str]
) -> tuple[pd.DataFrame, list[Indices]]:
    """Return a row for each point, and the rows of `trials` that belong to each index there."""
    points = source.drop_duplicates(keys).reset_index(drop=True)
    rows_by_key = trials.groupby(keys, sort=False).indices if len(trials) else {}
    no_rows = np.empty(0, np.intp)
    rows = [rows_by_key.get(tuple(key), no_rows) for key in points[keys].to_numpy()]
    return with_cases_joined(points.assign(trials=[len(own) for own in rows])), rows


class _Curve:
    """One curve's points in order of n, and their trials. `rows[k]` are those of point k."""

    def __init__(self, points: pd.DataFrame, trials: pd.DataFrame, rows: list[Indices]) -> None:
        self.points = points
        self.trials = trials.iloc[np.concatenate(rows)]
        self.log_n = np.log(points["n"].to_numpy(float))
        self.tail_error = np.nan_to_num(floats(self.points, "tail_error"))

        # Totals are kept for each group of trials and each point, as (groups, points).
        point = np.repeat(np.arange(len(points)), [len(own) for own in rows])
        group = self.trials["trial"].to_numpy() % GROUPS if len(point) else np.empty(0, np.intp)
        self.shape = (group.max(initial=0) + 1, len(points))
        self.cell = group * len(points) + point
        self.counts = self._totals(None)

    def slopes(self, local: bool) -> Iterator[dict[str, Any]]:
        """Yield a row of the rates table for each quantity and range of n."""
        sizes = self.points["n"].tolist()
        position = np.arange(len(sizes))
        spans = list(pairwise(position)) if local else [(0, len(sizes) - 1)]
        for name in quantities.predicted_in(self.points):
            theory = floats(self.points, of(name, "theory"))
            if np.isnan(theory).all() and np.isnan(floats(self.trials, name)).all():
                continue  # Another case asked for this quantity.
            quantity = quantities.every()[name]
            squared_errors = self._squared_errors(quantity)
            values = self._values(quantity)

            for first, last in spans:
                inside = (position >= first) & (position <= last)
                row = {"quantity": name, "n_from": sizes[first], "n_to": sizes[last]}
                # The RMS error is the square root of a mean, so its slope is half of the mean's.
                row |= _columns("error_slope", squared_errors.slope(self.log_n, inside) / 2)
                row |= _columns("mean_slope", values.slope(self.log_n, inside))
                yield row | {"theory_slope": self._theory_slope(theory, inside)}

    def _squared_errors(self, quantity: Quantity) -> Means:
        totals = self._totals((floats(self.trials, of(quantity.name, "ratio")) - 1) ** 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            rms_error = np.sqrt(totals.sum(axis=0) / self.counts.sum(axis=0))
            is_resolved = rms_error > RESOLVED * (self.tail_error + ROUNDING)
            from_engine = -2 * np.log1p(-self.tail_error / rms_error)
        usable = self._has_moment(quantity, 2) & is_resolved
        from_few_trials = SQUARE_SHORTFALL * self._log_shortfall(quantity, SQUARE_TRIALS_POWER)
        return Means(totals, self.counts, usable, from_engine + from_few_trials, SQUARE_KURTOSIS)

    def _values(self, quantity: Quantity) -> Means:
        totals = self._totals(floats(self.trials, quantity.name))
        usable = self._has_moment(quantity, 1) & (totals.sum(axis=0) > 0)
        from_few_trials = MEAN_SHORTFALL * self._log_shortfall(quantity)
        return Means(totals, self.counts, usable, self.tail_error + from_few_trials, MEAN_KURTOSIS)

    def _has_moment(self, quantity: Quantity, order: int) -> NDArray[np.bool_]:
        """Say where the moment exists, and some number of trials would estimate it honestly."""
        is_hopeless = np.isinf(floats(self.points, of(quantity.name, "trials_needed")))
        return quantity.has_moment(order, self.points) & ~is_hopeless

    def _log_shortfall(self, quantity: Quantity, power: float = 1) -> Array:
        """Return the log of how many times too few each point's trials are, or 0 if enough."""
        needed = floats(self.points, of(quantity.name, "trials_needed")) ** power
        return np.log(np.fmax(needed / np.maximum(self.counts.sum(axis=0), 1), 1))

    def _theory_slope(self, theory: Array, inside: NDArray[np.bool_]) -> float:
        usable = inside & (theory > 0) & (theory < np.inf)
        if usable.sum() < 2:
            return np.nan
        return float(np.log(theory[usable]) @ slope_weights(self.log_n[usable]))

    def _totals(self, values: Array | None) -> Array:
        """Sum a value of each trial, or without `values` count the trials."""
        return np.bincount(self.cell, values, self.shape[0] * self.shape[1]).reshape(self.shape)


def _columns(name: str, slope_and_margin: Array) -> dict[str, float]:
    slope, margin = slope_and_margin
    return {name: slope, f"{name}_low": slope - margin, f"{name}_high": slope + margin}
