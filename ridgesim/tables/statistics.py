"""What the summary says of one quantity's trials."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ridgesim.common.columns import STATISTICS, of
from ridgesim.numerics.floats import SMALLEST_FLOAT, Array
from ridgesim.quantities.base import Quantity

ROUNDING = 1e-9
"""The theory and each trial are only this exact, which shows in z at an enormous n."""


def floats(table: pd.DataFrame, name: str) -> Array:
    """Return a copy of a column as floats, or all NaN if the table does not have it."""
    if name not in table:
        return np.full(len(table), np.nan)
    return table[name].to_numpy(float, copy=True, na_value=np.nan)


def divisor(predicted: Array) -> Array:
    """Return the theory where a ratio to it means something, and NaN elsewhere."""
    return np.where((predicted > 0) & (predicted < np.inf), predicted, np.nan)


def statistics(quantity: Quantity, values: Array, point: Mapping[str, Any]) -> dict[str, Any]:
    """Summarise `values`, which is (points, trials). `point` holds those points' other columns."""
    count = values.shape[1]
    has_z = of(quantity.name, "allowance") in point
    if quantity.is_bounded and not quantity.predicted:
        return _without_theory(values)  # Its mean and standard error always exist.
    if not quantity.predicted:
        return {"median": np.quantile(values, 0.5, axis=1) if count else np.nan}
    if not count:
        return dict.fromkeys([*STATISTICS, "z"] if has_z else STATISTICS, np.nan)

    theory = divisor(point[of(quantity.name, "theory")])
    found = _without_theory(values)
    mean = found["mean"]
    rms_error = _root_mean_square(values / theory[:, None] - 1, count)

    # The engine may have moved every trial by `tail_error`, so nothing finer is resolved.
    tail_error = np.nan_to_num(point.get("tail_error", 0))
    se = np.maximum(found["se"], tail_error * np.fmax(mean, theory))
    rms_error = np.maximum(rms_error, tail_error)

    has_variance = quantity.has_moment(2, point)
    too_few = count < point.get(of(quantity.name, "trials_needed"), 0)
    se[too_few | ~has_variance] = np.nan
    rms_error[~has_variance] = np.nan

    found |= {"se": se, "ratio": mean / theory, "ratio_se": se / theory, "rms_error": rms_error}
    if has_z:
        found["z"] = _z(quantity.name, found["ratio"], found["ratio_se"], count, point)
    return found


def _without_theory(values: Array) -> dict[str, Any]:
    """Return the statistics that need no theory. One trial has no standard error."""
    names = ("mean", "se", "median", "q10", "q90")
    count = values.shape[1]
    if not count:
        return dict.fromkeys(names, np.nan)
    mean = values.mean(axis=1)
    se = _root_mean_square(values - mean[:, None], count * (count - 1) or np.nan)
    quantiles = np.quantile(values, [0.5, 0.1, 0.9], axis=1)
    return dict(zip(names, [mean, se, *quantiles], strict=True))


def _z(name: str, ratio: Array, ratio_se: Array, count: int, point: Mapping[str, Any]) -> Array:
    """Count the errors between the mean ratio and the one that the finite-n theory predicts."""
    spread = point[of(name, "spread")]
    spread = np.where(np.isnan(spread), point.get(of(name, "spread_bound"), np.nan), spread)
    # A skewed sample that misses the tail has a low mean and a low standard error together.
    # Where no spread is predicted, there is only the sample's own.
    random_error = np.maximum(ratio_se, np.nan_to_num(spread, posinf=np.inf) / count**0.5)
    systematic_error = np.hypot(point[of(name, "allowance")], point["tail_error"] + ROUNDING)
    return (ratio - 1 - point[of(name, "offset")]) / np.hypot(random_error, systematic_error)


def _root_mean_square(values: Array, count: float) -> Array:
    """Return √(Σ values²/count) along each row. A bias can be 1e-200, so it is scaled first."""
    peaks = np.maximum(np.abs(values).max(axis=1), SMALLEST_FLOAT)
    return peaks * np.sqrt(np.square(values / peaks[:, None]).sum(axis=1) / count)
