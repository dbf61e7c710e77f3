"""Naming rows briefly."""

from collections.abc import Iterable

import pandas as pd

from ridgesim.columns import CURVE


def distinguishing(table: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """Those of `names` that tell apart some rows which the names before them do not."""
    chosen: list[str] = []
    count = 1
    for name in names:
        if (finer := len(table[[*chosen, name]].drop_duplicates())) > count:
            chosen, count = [*chosen, name], finer
    return chosen


def curve_keys(table: pd.DataFrame) -> list[str]:
    """The keys that tell the table's curves apart. The case is used last."""
    return distinguishing(table, sorted(CURVE, key="case".__eq__))
