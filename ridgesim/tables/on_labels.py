"""What a printed table adds on real labels: scikit-learn's alpha, and the share that is wrong."""

import math

import numpy as np
import pandas as pd

from ridgesim.common.columns import NONE
from ridgesim.common.lines import listed
from ridgesim.estimators.ridge import Ridge
from ridgesim.model.kernel import Kernel
from ridgesim.quantities.error_rate import ErrorRate
from ridgesim.tables.axes import entries_of
from ridgesim.tables.digits import MISSING, brief
from ridgesim.tables.short import values_of
from ridgesim.tables.standard_errors import on_missing_errors

DECIMALS = 2
"""A percentage has so many, or more if its error would otherwise be written as 0."""
NOT_THE_WHOLE_TABLE = {
    "observed": "With observed, it must be given only those first columns.",
    "random_features": "With random features, it must be given those in place of your columns.",
    "subsample": "For a member of an ensemble, n is its subsample.",
}


def penalty_cells(points: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Write λ, the `alpha` that gives the same fit in scikit-learn, and the notes on them."""
    rows_of_fit = points.get("subsample", points["n"]).fillna(points["n"])
    estimators = pd.Series(points.get("estimator", Ridge.kind), points.index)  # 0.1.0 stored none.
    alpha = (rows_of_fit * points["lam"]).where(estimators == Ridge.kind)
    penalties = pd.DataFrame({"λ": points["lam"], "alpha": alpha}).dropna(axis=1, how="all")

    notes = []
    if "alpha" in penalties:  # Only ridge has one.
        models = listed(_scikit_learn_models(points[alpha.notna()]), "or")
        notes.append(f"alpha = nλ gives the same fit in scikit-learn's {models}.")
        notes += _exceptions(points[alpha.notna()])
    return penalties.map(brief), notes


def _exceptions(points: pd.DataFrame) -> list[str]:
    """Say where scikit-learn's model on all of the user's columns would make another fit."""
    notes = [note for count, note in NOT_THE_WHOLE_TABLE.items() if _has(points, count)]
    if (points["lam"] < 0).any():
        notes.append("scikit-learn takes no negative alpha.")
    return notes


def _has(points: pd.DataFrame, column: str) -> bool:
    return column in points and bool(points[column].notna().any())


def _scikit_learn_models(points: pd.DataFrame) -> list[str]:
    """Name the models of scikit-learn that make the same fits as ridge does at these points."""
    is_classified = values_of(points, ErrorRate.name)["simulated"].notna().any()
    kernels = pd.Series(points.get("kernel", NONE), points.index)
    models = []
    for spectrum, kernel in zip(entries_of(points, "spectrum"), kernels, strict=True):
        if kernel != NONE or spectrum.get("kind") == Kernel.kind:
            model = "KernelRidge"
        else:
            model = "RidgeClassifier" if is_classified else "Ridge"
        is_scaled = spectrum.get("text", {}).get("standardize") == "true"
        models.append(f"{model} after StandardScaler" if is_scaled else model)
    return list(dict.fromkeys(models))


def error_rate_cells(points: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Write the error rate as a percentage, if there is one, and the note on it."""
    rates = values_of(points, ErrorRate.name)
    cells = pd.DataFrame(index=points.index)
    if rates["simulated"].isna().all():
        return cells, []
    cells["wrong %"] = list(map(_percentage, rates["simulated"], rates["se"]))
    on_missing = on_missing_errors(points, ErrorRate.name, "Its error")
    return cells, ["wrong % is the error_rate, with its standard error.", *on_missing]


def _percentage(share: float, error: float) -> str:
    if np.isnan(share):
        return MISSING
    if np.isnan(error):
        return f"{100 * share:.{DECIMALS}f}"
    decimals = max(DECIMALS, -math.floor(math.log10(100 * error)))
    return f"{100 * share:.{decimals}f} ± {100 * error:.{decimals}f}"
