"""How fast the error, and the risk itself, fall with n along each curve."""

import numpy as np
import pandas as pd

from ridgesim import quantities
from ridgesim.columns import CURVE, of
from ridgesim.errors import InputError
from ridgesim.numerics.floats import Array

RESAMPLES = 1000
GROUPS = 1000
"""Beyond this many trials, equal groups of them are resampled, which costs less and is as valid."""


def _fitted(names: list[str]) -> list[str]:
    return [
        q.name
        for q in quantities.every().values()
        if not q.optional or of(q.name, "ratio") in names
    ]


def needed_columns(names: list[str]) -> list[str]:
    """What rates are fitted from, in a table that has the columns `names`."""
    return [*CURVE, "n", "trial", *(c for q in _fitted(names) for c in (q, of(q, "ratio")))]


def fit_rates(trials: pd.DataFrame) -> pd.DataFrame:
    """Slopes on log n, with 95% intervals, for each curve and quantity.

    `error_slope` is that of the log RMS relative error, and `mean_slope` that of the log mean. The
    points of a trial share a draw, so the bootstrap resamples whole trials.
    """
    if lacking := [name for name in needed_columns(list(trials)) if name not in trials]:
        raise InputError(f"rates need a trials table, and this has no column {lacking[0]!r}")
    rows = []
    for key, curve in trials.groupby(list(CURVE), sort=False):
        sizes, point = np.unique(curve["n"].to_numpy(), return_inverse=True)
        if len(sizes) < 2:
            continue
        group = curve["trial"].to_numpy() % GROUPS
        count, cell = group.max() + 1, group * len(sizes) + point
        weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        weights = np.vstack([np.ones(count), weights])
        totals = weights @ np.bincount(cell).reshape(count, -1)
        for quantity in _fitted(list(trials)):
            row = dict(zip(CURVE, key, strict=True)) | {"quantity": quantity}
            squares = (curve[of(quantity, "ratio")].to_numpy() - 1) ** 2
            for name, values, power in (("error", squares, 0.5), ("mean", curve[quantity], 1)):
                means = weights @ np.bincount(cell, values).reshape(count, -1) / totals
                row |= _slopes(f"{name}_slope", sizes, means**power, resampled=count > 1)
            rows.append(row)
    if not rows:
        raise InputError("rates need simulated trials at two or more values of n")
    return pd.DataFrame(rows)


def _slopes(name: str, sizes: Array, values: Array, resampled: bool) -> dict[str, float]:
    """The least-squares slope of the first row of `values`, and its spread over the others."""
    usable, found = (values > 0).all(axis=0), [np.nan] * 3
    if usable.sum() >= 2:
        x = np.log(sizes[usable]) - np.log(sizes[usable]).mean()
        slopes = np.log(values[:, usable]) @ x / (x @ x)
        found = [slopes[0], *(np.quantile(slopes[1:], [0.025, 0.975]) if resampled else found[1:])]
    return dict(zip((name, f"{name}_low", f"{name}_high"), found, strict=True))
