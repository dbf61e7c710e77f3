"""How fast the error, and the risk itself, fall with n along each curve."""

import numpy as np
import pandas as pd

from ridgesim import quantities
from ridgesim.columns import CURVE, of
from ridgesim.errors import InputError
from ridgesim.numerics.floats import SMALLEST_FLOAT, Array, Indices
from ridgesim.quantities.base import Quantity

GROUPS = 1000
"""Beyond this many trials, equal groups of them are left out, which costs less and is as valid."""
CONFIDENCE = 0.95
MEAN_KURTOSIS, SQUARE_KURTOSIS = 5, 9
"""Of a trial's effect on each slope. N values of kurtosis κ give a variance on 2N/(κ − 1) degrees
of freedom, and with those of a Gaussian the intervals for a skewed bias cover under 90%."""


def _fitted(names: list[str]) -> list[Quantity]:
    return [
        q for q in quantities.every().values() if not q.optional or of(q.name, "ratio") in names
    ]


def needed_columns(names: list[str]) -> list[str]:
    """What rates are fitted from, in a table that has the columns `names`."""
    measured = (name for q in _fitted(names) for name in (q.name, of(q.name, "ratio")))
    return [*CURVE, "d", "n", "lam", "trial", *measured]


def fit_rates(trials: pd.DataFrame) -> pd.DataFrame:
    """Slopes on log n, with 95% intervals, for each curve and quantity.

    `error_slope` is that of the log RMS relative error, and `mean_slope` that of the log mean.
    Points at which the one or the other does not exist are left out.
    """
    if lacking := [name for name in needed_columns(list(trials)) if name not in trials]:
        raise InputError(f"rates need a trials table, and this has no column {lacking[0]!r}")
    rows = []
    for key, curve in trials.groupby(list(CURVE), sort=False):
        sizes, first, point = np.unique(curve["n"], return_index=True, return_inverse=True)
        if len(sizes) < 2:
            continue
        jackknife = _Jackknife(sizes, point, curve["trial"].to_numpy() % GROUPS)
        points = {name: curve[name].to_numpy()[first] for name in ("d", "n", "lam", "tau")}
        for quantity in _fitted(list(trials)):
            if curve[quantity.name].isna().all():
                continue  # Another case asked for it.
            squares = (curve[of(quantity.name, "ratio")].to_numpy() - 1) ** 2
            slopes = {
                "error_slope": jackknife.slope(
                    squares, quantity.has_moment(2, points), SQUARE_KURTOSIS
                )
                / 2,
                "mean_slope": jackknife.slope(
                    curve[quantity.name], quantity.has_moment(1, points), MEAN_KURTOSIS
                ),
            }
            rows.append(dict(zip(CURVE, key, strict=True)) | {"quantity": quantity.name})
            for name, (slope, margin) in slopes.items():
                rows[-1] |= {
                    name: slope,
                    f"{name}_low": slope - margin,
                    f"{name}_high": slope + margin,
                }
    if not rows:
        raise InputError("rates need simulated trials at two or more values of n")
    return pd.DataFrame(rows)


class _Jackknife:
    """The points of a trial share a draw, so whole trials are left out in turn."""

    def __init__(self, sizes: Array, point: Indices, group: Indices) -> None:
        self.logs, self.cell = np.log(sizes), group * len(sizes) + point
        self.shape = (group.max() + 1, len(sizes))
        self.counts = self._totals(None)

    def _totals(self, values: Array | None) -> Array:
        return np.bincount(self.cell, values, self.shape[0] * self.shape[1]).reshape(self.shape)

    def slope(self, values: Array, exists: np.ndarray, kurtosis: float) -> Array:
        """The least-squares slope of the log mean on log n, and the half-width of its interval."""
        from scipy.special import stdtrit  # It is slow to import, and only rates need it.

        totals = self._totals(values)
        usable = exists & (totals.sum(axis=0) > 0)
        if usable.sum() < 2:
            return np.full(2, np.nan)
        totals, counts = totals[:, usable], self.counts[:, usable]
        centred = self.logs[usable] - self.logs[usable].mean()
        weights = centred / (centred @ centred)
        slope = np.log(totals.sum(axis=0) / counts.sum(axis=0)) @ weights
        if (groups := np.count_nonzero(counts, axis=0).min()) == 1:
            return np.array([slope, np.nan])
        freedom = max(1, 2 * (groups - 1) / (kurtosis - 1))
        others = (totals.sum(axis=0) - totals) / (counts.sum(axis=0) - counts)
        left_out = np.log(np.maximum(others, SMALLEST_FLOAT)) @ weights
        error = np.sqrt((len(left_out) - 1) * left_out.var())
        return np.array([slope, stdtrit(freedom, (1 + CONFIDENCE) / 2) * error])
