"""Naming rows briefly."""

from collections.abc import Iterable

import pandas as pd


def distinguishing(table: pd.DataFrame, names: Iterable[str]) -> list[str]:
    """Those of `names` that tell apart some rows which the names before them do not."""
    chosen: list[str] = []
    count = 1
    for name in names:
        if (finer := len(table[[*chosen, name]].drop_duplicates())) > count:
            chosen, count = [*chosen, name], finer
    return chosen
