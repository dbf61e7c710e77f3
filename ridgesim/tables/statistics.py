"""What the summary says of one quantity's trials."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ridgesim.columns import STATISTICS, of
from ridgesim.numerics.floats import SMALLEST_FLOAT, Array
from ridgesim.quantities.base import Quantity


def divisor(predicted: Array) -> Array:
    """The theory, where a ratio to it means something."""
    return np.where((predicted > 0) & (predicted < np.inf), predicted, np.nan)


def statistics(quantity: Quantity, values: Array, point: Mapping[str, Any]) -> dict[str, Any]:
    """From `values`, which is (rows, trials), and the rows' other columns."""
    count = values.shape[1]
    if not count:
        return dict.fromkeys(STATISTICS if quantity.predicted else ["median"], np.nan)
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9], axis=1)
    if not quantity.predicted:
        return {"median": median}
    mean, theory = values.mean(axis=1), divisor(point[of(quantity.name, "theory")])
    se = _root_mean_square(values - mean[:, None], count * (count - 1) or np.nan)
    # Near the interpolation peak the variance has no second moment, so no standard error.
    at_peak = (point["lam"] == 0) & (np.abs(point["d"] - point["n"]) <= 3) & (point["tau"] > 0)
    se[at_peak & (quantity.name not in ("bias", "training_error"))] = np.nan
    return {
        "mean": mean,
        "se": se,
        "median": median,
        "q10": low,
        "q90": high,
        "ratio": mean / theory,
        "ratio_se": se / theory,
        "rms_error": _root_mean_square(values / theory[:, None] - 1, count),
    }


def _root_mean_square(values: Array, count: float) -> Array:
    """√(Σ values²/count) along each row. A bias can be 1e-200, so it is scaled before squaring."""
    peaks = np.maximum(np.abs(values).max(axis=1), SMALLEST_FLOAT)
    return peaks * np.sqrt(np.square(values / peaks[:, None]).sum(axis=1) / count)
