"""What the summary says of one quantity's trials."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ridgesim.columns import STATISTICS, of
from ridgesim.numerics.floats import SMALLEST_FLOAT, Array
from ridgesim.quantities.base import Quantity

ROUNDING = 1e-9
"""The theory and each trial are only this exact, which shows in z at an enormous n."""


def divisor(predicted: Array) -> Array:
    """The theory, where a ratio to it means something."""
    return np.where((predicted > 0) & (predicted < np.inf), predicted, np.nan)


def statistics(quantity: Quantity, values: Array, point: Mapping[str, Any]) -> dict[str, Any]:
    """From `values`, which is (rows, trials), and the other columns of those rows."""
    count, name = values.shape[1], quantity.name
    judged = of(name, "allowance") in point
    if not count:
        names = [*STATISTICS, *["z"] * judged] if quantity.predicted else ["median"]
        return dict.fromkeys(names, np.nan)
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9], axis=1)
    if not quantity.predicted:
        return {"median": median}
    mean, theory = values.mean(axis=1), divisor(point[of(name, "theory")])
    se = _root_mean_square(values - mean[:, None], count * (count - 1) or np.nan)
    se[(count < point.get(of(name, "trials_needed"), 0)) | ~quantity.has_moment(2, point)] = np.nan
    rms_error = _root_mean_square(values / theory[:, None] - 1, count)
    rms_error[~quantity.has_moment(2, point)] = np.nan
    found = {"mean": mean, "se": se, "median": median, "q10": low, "q90": high}
    found |= {"ratio": mean / theory, "ratio_se": se / theory, "rms_error": rms_error}
    if judged:
        # A skewed sample that misses the tail has a low mean and a low standard error together.
        error = np.maximum(found["ratio_se"], point[of(name, "spread")] / count**0.5)
        systematic = np.hypot(point[of(name, "allowance")], point["tail_error"] + ROUNDING)
        found["z"] = (found["ratio"] - 1 - point[of(name, "offset")]) / np.hypot(error, systematic)
    return found


def _root_mean_square(values: Array, count: float) -> Array:
    """√(Σ values²/count) along each row. A bias can be 1e-200, so it is scaled before squaring."""
    peaks = np.maximum(np.abs(values).max(axis=1), SMALLEST_FLOAT)
    return peaks * np.sqrt(np.square(values / peaks[:, None]).sum(axis=1) / count)


def typical_ratio(summary: pd.DataFrame, quantity: str) -> pd.Series:
    """The mean over the theory, or the median at a negative λ, where there is no mean."""
    median = summary[of(quantity, "median")] / divisor(
        summary[of(quantity, "theory")].to_numpy(float)
    )
    return summary[of(quantity, "ratio")].where(summary["lam"] >= 0, median)
