"""How far each point's simulation is from its theory."""

import numpy as np
import pandas as pd

from ridgesim import quantities
from ridgesim.common.columns import of
from ridgesim.tables.statistics import divisor


def measured_gaps(table: pd.DataFrame, quantity: str) -> tuple[pd.Series, str]:
    """Return simulated / theory − 1 at the simulated points that have one, and the statistic.

    That is the "mean", unless no point has one, and then it is the "median".
    """
    theory = divisor(table[of(quantity, "theory")].to_numpy(float))
    has_mean = quantities.every()[quantity].has_moment(1, table) & ~np.isnan(theory)
    statistic = "mean" if has_mean.any() else "median"
    gaps = table[of(quantity, statistic)] / theory - 1
    return gaps[has_mean] if has_mean.any() else gaps.dropna(), statistic


def with_worst(shown: pd.DataFrame, how: str, points: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Add the verdict's worst point to those `shown`, and to `how` they were picked."""
    gaps, _ = measured_gaps(points[points["trials"] > 0], "risk")
    if gaps.empty or gaps.abs().idxmax() in shown.index:
        return shown, how
    return points.loc[shown.index.union([gaps.abs().idxmax()])], f"{how}, and the largest gap"
