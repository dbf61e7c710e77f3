"""How fast the error, and the risk itself, fall with n along each curve."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from ridgesim import quantities
from ridgesim.columns import CURVE, MOMENT_COLUMNS, MORE_LABELS, RULES, of
from ridgesim.errors import InputError
from ridgesim.numerics.floats import SMALLEST_FLOAT, Array, Indices
from ridgesim.quantities.base import Quantity
from ridgesim.tables.keys import (
    curve_columns,
    with_cases_joined,
    with_labels_filled,
)
from ridgesim.tables.repeats import without_repeats

GROUPS = 1000
"""Beyond this many trials, equal groups of them are left out, which costs less and is as valid."""
CONFIDENCE = 0.95
MEAN_KURTOSIS, SQUARE_KURTOSIS = 5, 9
"""Of a trial's effect on each slope. N values of kurtosis κ give a variance on 2N/(κ − 1) degrees
of freedom, and with those of a Gaussian the intervals for a skewed bias cover under 90%."""
POINT = [*CURVE, "d", "n", "lam"]


def needed_columns(names: list[str]) -> list[str]:
    """What rates are fitted from, among a table's column `names`."""
    about = ("ratio", "theory", "trials_needed")
    own = (name for q in quantities.every() for name in (q, *(of(q, what) for what in about)))
    return [
        name
        for name in dict.fromkeys(
            (*POINT, *MORE_LABELS, *RULES.values(), *MOMENT_COLUMNS, "trial", *own)
        )
        if name in names
    ]


def fit_rates(trials: pd.DataFrame, theory: pd.DataFrame | None, local: bool) -> pd.DataFrame:
    """Slopes on log n for each curve and quantity: over all n, or if `local` between neighbours.

    `theory` has a row a point. Without it, the points are those of the `trials`. A point at which
    a value does not exist is left out of its slope.
    """
    trials = with_labels_filled(trials)
    source = trials if theory is None else with_labels_filled(theory)
    if lacking := [name for name in (*POINT, of("risk", "theory")) if name not in source]:
        raise InputError(f"rates need a table of ridgesim's, and this has no column {lacking[0]!r}")
    curve_keys = curve_columns(source)
    keys = [*curve_keys, "n"]
    if theory is None:
        trials = without_repeats(trials)
    by_point = trials.groupby(keys, sort=False).indices if len(trials) else {}
    points = source.drop_duplicates(keys).reset_index(drop=True)
    own_trials = [
        by_point.get(key, np.empty(0, np.intp)) for key in map(tuple, points[keys].to_numpy())
    ]
    points = with_cases_joined(points.assign(trials=list(map(len, own_trials))))
    rows = []
    for key, curve in points.groupby(curve_keys, sort=False):
        if len(curve := curve.sort_values("n")) > 1:
            fit = _Curve(curve, trials, [own_trials[k] for k in curve.index])
            rows += [dict(zip(curve_keys, key, strict=True)) | row for row in fit.slopes(local)]
    if not rows:
        raise InputError("rates need two or more values of n on a curve")
    return pd.DataFrame(rows)


class _Curve:
    """The points of a trial share a draw, so the jackknife leaves out whole trials in turn."""

    def __init__(self, points: pd.DataFrame, trials: pd.DataFrame, rows: list[Indices]) -> None:
        self.points, self.trials = points, trials.iloc[np.concatenate(rows)]
        self.logs = np.log(points["n"].to_numpy(float))
        group = (
            self.trials["trial"].to_numpy() % GROUPS if len(self.trials) else np.empty(0, np.intp)
        )
        self.cell = group * len(points) + np.repeat(np.arange(len(points)), list(map(len, rows)))
        self.shape = (group.max(initial=0) + 1, len(points))
        self.counts = self._totals(None)

    def _totals(self, values: Array | None) -> Array:
        return np.bincount(self.cell, values, self.shape[0] * self.shape[1]).reshape(self.shape)

    def slopes(self, local: bool) -> Iterator[dict[str, Any]]:
        sizes = self.points["n"].tolist()
        spans = list(pairwise(range(len(sizes)))) if local else [(0, len(sizes) - 1)]
        for name in quantities.predicted_in(self.points):
            theory = self.points[of(name, "theory")].to_numpy(float)
            if np.isnan(theory).all():
                continue  # Another case asked for it.
            simulated = self._simulated(quantities.every()[name])
            for first, last in spans:
                inside = (np.arange(len(sizes)) >= first) & (np.arange(len(sizes)) <= last)
                row = {"quantity": name, "n_from": sizes[first], "n_to": sizes[last]}
                for slope, (totals, exists, power, kurtosis) in simulated.items():
                    value, margin = power * self._slope(totals, exists & inside, kurtosis)
                    row |= {
                        slope: value,
                        f"{slope}_low": value - margin,
                        f"{slope}_high": value + margin,
                    }
                usable = inside & (theory > 0) & (theory < np.inf)
                value = (
                    np.log(theory[usable]) @ self._weights(usable) if usable.sum() > 1 else np.nan
                )
                yield row | {"theory_slope": value}

    def _simulated(self, quantity: Quantity) -> dict[str, tuple[Array, np.ndarray, float, float]]:
        """For each slope: its totals, where their mean exists, that mean's power, a kurtosis."""
        values, ratios = (
            self.trials.reindex(columns=[quantity.name, of(quantity.name, "ratio")])
            .to_numpy(float)
            .T
        )
        # No number of trials gives an honest interval where the tails are too heavy.
        light = ~np.isinf(np.asarray(self.points.get(of(quantity.name, "trials_needed"), 0), float))
        return {
            "error_slope": (
                self._totals((ratios - 1) ** 2),
                quantity.has_moment(2, self.points) & light,
                0.5,
                SQUARE_KURTOSIS,
            ),
            "mean_slope": (
                self._totals(values),
                quantity.has_moment(1, self.points) & light,
                1,
                MEAN_KURTOSIS,
            ),
        }

    def _weights(self, usable: np.ndarray) -> Array:
        """Those that give the least-squares slope on log n."""
        centred = self.logs[usable] - self.logs[usable].mean()
        return centred / (centred @ centred)

    def _slope(self, totals: Array, exists: np.ndarray, kurtosis: float) -> Array:
        """That of the log mean, and the half-width of its interval."""
        from scipy.special import stdtrit  # It is slow to import, and only rates need it.

        usable = exists & (totals.sum(axis=0) > 0)
        if usable.sum() < 2:
            return np.full(2, np.nan)
        totals, counts, weights = totals[:, usable], self.counts[:, usable], self._weights(usable)
        slope = np.log(totals.sum(axis=0) / counts.sum(axis=0)) @ weights
        if (groups := np.count_nonzero(counts, axis=0).min()) == 1:
            return np.array([slope, np.nan])
        freedom = max(1, 2 * (groups - 1) / (kurtosis - 1))
        others = (totals.sum(axis=0) - totals) / (counts.sum(axis=0) - counts)
        left_out = np.log(np.maximum(others, SMALLEST_FLOAT)) @ weights
        error = np.sqrt((len(left_out) - 1) * left_out.var())
        return np.array([slope, stdtrit(freedom, (1 + CONFIDENCE) / 2) * error])
