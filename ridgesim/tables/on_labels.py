"""What a printed table adds on real labels: scikit-learn's alpha, and the share that is wrong."""

import numpy as np
import pandas as pd

from ridgesim.estimators.ridge import Ridge
from ridgesim.quantities.error_rate import ErrorRate
from ridgesim.tables.digits import MISSING, brief
from ridgesim.tables.short import values_of


def penalty_cells(points: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Write λ, the `alpha` that gives the same fit in scikit-learn, and the notes on them."""
    rows_of_fit = points.get("subsample", points["n"]).fillna(points["n"])
    estimators = pd.Series(points.get("estimator", Ridge.kind), points.index)  # 0.1.0 stored none.
    alpha = (rows_of_fit * points["lam"]).where(estimators == Ridge.kind)
    penalties = pd.DataFrame({"λ": points["lam"], "alpha": alpha}).dropna(axis=1, how="all")

    notes = []
    if "alpha" in penalties:  # Only ridge has one.
        notes.append("alpha = nλ gives the same fit in scikit-learn's Ridge or KernelRidge.")
        if "subsample" in points:
            notes.append("For a member of an ensemble, n is its subsample.")
    return penalties.map(brief), notes


def error_rate_cells(points: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Write the error rate as a percentage, if there is one, and the note on it."""
    rates = values_of(points, ErrorRate.name)
    cells = pd.DataFrame(index=points.index)
    if rates["simulated"].isna().all():
        return cells, []
    cells["wrong %"] = list(map(_percentage, rates["simulated"], rates["se"]))
    return cells, ["wrong % is the error_rate, with its standard error."]


def _percentage(share: float, error: float) -> str:
    if np.isnan(share):
        return MISSING
    return f"{100 * share:.2f}" if np.isnan(error) else f"{100 * share:.2f} ± {100 * error:.2f}"
