"""Giving today's columns to a table that an earlier release stored. Its file is not changed."""

import numpy as np
import pandas as pd

from ridgesim.store.record import Record
from ridgesim.tables.order import in_order


def migrated(table: pd.DataFrame, record: Record) -> pd.DataFrame:
    """Return a stored table with today's order of columns, and with a `seed` if it had none."""
    if "seed" not in table:
        table = table.assign(seed=table["case"].map(_seeds(record)))
    return table[in_order(table.columns)]


def _seeds(record: Record) -> dict[str, int | str]:
    """Return each case's seed. As in a new table, they are text if one is too large for int64."""
    seeds = {case["name"]: case["seed"] for case in record["config"]["cases"]}
    if max(seeds.values()) > np.iinfo(np.int64).max:
        return {name: str(seed) for name, seed in seeds.items()}
    return seeds
