"""The summary of a trials table that a user holds, and may have filtered or stacked."""

import numpy as np
import pandas as pd

from ridgesim import quantities
from ridgesim.columns import CURVE, of
from ridgesim.errors import InputError
from ridgesim.tables.keys import curve_columns, without_repeats
from ridgesim.tables.statistics import statistics


def summarize(trials: pd.DataFrame) -> pd.DataFrame:
    if lacking := [name for name in (*CURVE, "n", "lam", "trial", "risk") if name not in trials]:
        raise InputError(f"this is not a trials table: it has no column {lacking[0]!r}")
    if trials.empty:
        raise InputError("the trials table has no rows")
    trials, keys = without_repeats(trials), [*curve_columns(trials), "n"]
    point = trials.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    order, counts = np.argsort(point, kind="stable"), np.bincount(point)
    starts = np.cumsum(counts) - counts
    measured = [quantity for quantity in quantities.every().values() if quantity.name in trials]
    per_trial = ["trial", *(name for q in measured for name in (q.name, of(q.name, "ratio")))]
    summary = trials.iloc[order[starts]].drop(columns=per_trial, errors="ignore")
    summary = summary.reset_index(drop=True).assign(trials=counts)
    summary["lam"] = trials["lam"].groupby(point).median()  # A trial may have chosen its own.
    parts = []
    for count, points in summary.groupby("trials"):
        rows = order[starts[points.index, None] + np.arange(count)]
        columns = {name: values.to_numpy() for name, values in points.items()}
        found = {
            of(quantity.name, name): values
            for quantity in measured
            for name, values in statistics(
                quantity, trials[quantity.name].to_numpy(float)[rows], columns
            ).items()
        }
        parts.append(pd.DataFrame(found, points.index))
    return summary.join(pd.concat(parts))
