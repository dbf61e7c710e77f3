"""The summary of a trials table that a user holds, and may have filtered or stacked."""

import numpy as np
import pandas as pd

from ridgesim import quantities
from ridgesim.common import columns
from ridgesim.common.columns import CURVE, of
from ridgesim.errors import InputError
from ridgesim.numerics.floats import Indices
from ridgesim.quantities.base import Quantity
from ridgesim.tables.csv_text import restored
from ridgesim.tables.judging import Judgement
from ridgesim.tables.keys import curve_columns
from ridgesim.tables.order import in_order
from ridgesim.tables.repeats import without_repeats
from ridgesim.tables.statistics import statistics

NEEDED = (*CURVE, "n", "lam", "trial", "risk")


def summarize(trials: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each point, with the statistics of its trials."""
    for name in NEEDED:
        if name not in trials:
            raise InputError(
                f"this is not a trials table: it has no column {name!r}. "
                "Give what simulate returned, or a result's .trials"
            )
    if trials.empty:
        raise InputError("the trials table has no rows")

    _require_plain_values(trials)

    trials = without_repeats(restored(trials.reset_index(drop=True)))
    keys = [*curve_columns(trials), "n"]
    point = trials.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    measured = [quantity for quantity in quantities.every().values() if quantity.name in trials]
    summary = _points(trials, point, measured)
    summary = summary.join(_statistics(trials, point, measured, summary))
    summary = summary.assign(verdict=Judgement(summary).verdicts)
    return summary[in_order(summary.columns)]


def _require_plain_values(trials: pd.DataFrame) -> None:
    """Refuse a column of lists or arrays, by which rows cannot be grouped."""
    for name in trials.columns[trials.dtypes == np.dtype(object)]:
        if not trials[name].map(pd.api.types.is_hashable).all():
            raise InputError(f"the column {name!r} holds lists or arrays: drop it to summarize")


def _points(trials: pd.DataFrame, point: Indices, measured: list[Quantity]) -> pd.DataFrame:
    """Return the columns that describe each point. Row k of `trials` is at point `point[k]`."""
    per_trial = ["trial"]
    for quantity in measured:
        per_trial += [quantity.name, of(quantity.name, "ratio")]
    described = trials.drop(columns=per_trial, errors="ignore")
    by_point = described.groupby(point)

    summary = by_point.first()
    summary = summary.drop(columns=_varying_columns(described, summary.iloc[point]))
    summary["trials"] = by_point.size()
    summary["lam"] = by_point["lam"].median()  # Each trial may have chosen its own.
    if "tail_error" in summary:
        summary["tail_error"] = by_point["tail_error"].max()
    if "seed" in summary:
        summary["seed"] = _only_seed(summary["seed"], by_point["seed"].nunique(dropna=False))
    return summary.reset_index(drop=True)


def _varying_columns(trials: pd.DataFrame, first_of_point: pd.DataFrame) -> list[str]:
    """List the user's columns of values for each trial, which no one value can stand for."""
    ours = {*columns.FIXED, *columns.SIMULATED, *quantities.column_names()}
    varying = []
    for name in trials.select_dtypes("number"):
        if name in ours:
            continue
        values = trials[name].to_numpy(float)
        firsts = first_of_point[name].to_numpy(float)
        if not np.all(np.isclose(values, firsts, atol=0) | np.isnan(values)):
            varying.append(name)
    return varying


def _only_seed(first_seed: pd.Series, seeds: pd.Series) -> pd.Series:
    """Return each point's seed, or null where several are pooled."""
    if (seeds == 1).all():
        return first_seed
    return first_seed.convert_dtypes().where(seeds == 1)  # A float would lose a long seed's digits.


def _statistics(
    trials: pd.DataFrame, point: Indices, measured: list[Quantity], summary: pd.DataFrame
) -> pd.DataFrame:
    """Return the statistics of each quantity. Points with equally many trials are done at once."""
    rows_by_point = np.argsort(point, kind="stable")
    counts = summary["trials"].to_numpy()
    starts = np.cumsum(counts) - counts

    parts = []
    for count, points in summary.groupby("trials"):
        rows = rows_by_point[starts[points.index, None] + np.arange(count)]  # (points, trials)
        described = {name: values.to_numpy() for name, values in points.items()}
        found = {}
        for quantity in measured:
            values = trials[quantity.name].to_numpy(float)[rows]
            for name, statistic in statistics(quantity, values, described).items():
                found[of(quantity.name, name)] = statistic
        parts.append(pd.DataFrame(found, points.index))
    return pd.concat(parts)
