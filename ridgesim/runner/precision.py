"""How many trials each point gets. It is known before the run, as shards and resuming need."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ridgesim import quantities
from ridgesim.columns import of
from ridgesim.config.case import Case
from ridgesim.config.study import MOST_ROWS
from ridgesim.model.designs import Design
from ridgesim.numerics.floats import Indices, first

FEWEST = 2
"""One trial has no standard error."""
MOST_FOR_HONESTY = 10
"""A point gets up to this many times more, if it takes that to report a standard error."""


def trial_counts(case: Case, design: Design, table: Mapping[str, Any]) -> Indices:
    """`trials`, or under `precision` enough for each predicted spread, at each row of `table`."""
    if not case.precision:
        return np.full(len(table["n"]), case.trials)
    names = [quantity.name for quantity in quantities.standard()]
    spreads = [np.where(table[of(q, "theory")] > 0, table[of(q, "spread")], 0) for q in names]
    counts = np.ceil((np.max(spreads, axis=0) / case.precision) ** 2)
    if (row := first(~(counts <= MOST_ROWS))) is not None:
        point = f"n = {table['n'][row]:.0f}, λ = {table['lam'][row]:g}"
        where = f"{design.label} on {table['spectrum']} at {point}"
        cause = (
            "has no predicted spread"
            if np.isnan(counts[row])
            else f"would need {counts[row]:.3g} trials"
        )
        raise case.origins["precision"].error(f"{where} {cause}: give trials instead")
    honest = np.array([table[of(name, "trials_needed")] for name in names])
    honest = np.where(np.isfinite(honest) & (np.array(spreads) > 0), honest, FEWEST).max(axis=0)
    return np.maximum(counts, honest.clip(max=MOST_FOR_HONESTY * counts.clip(min=FEWEST))).astype(
        np.intp
    )
