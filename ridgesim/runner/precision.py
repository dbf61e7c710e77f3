"""How many trials each point gets. It is known before the run, as shards and resuming need."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ridgesim import quantities
from ridgesim.common.columns import CAVEAT, of
from ridgesim.config.case import Case
from ridgesim.config.study import MOST_ROWS
from ridgesim.model.designs import Design
from ridgesim.numerics.floats import Array, Indices, first
from ridgesim.sampler.closeness import TOLERANCE
from ridgesim.theory.reliability import FEWEST_TRIALS


def trial_counts(case: Case, design: Design, table: Mapping[str, Any]) -> Indices:
    """Return the trials at each row of `table`: `trials`, or as many as `precision` takes.

    A point at which no number of trials can be trusted to reach the precision is refused.
    """
    if not case.precision:
        return np.full(len(table["n"]), case.trials)

    def refuse(row: int, cause: str) -> Exception:
        point = f"n = {table['n'][row]:.0f}, λ = {table['lam'][row]:g}"
        where = f"{design.label} on {table['spectrum']} at {point}"
        return case.origins["precision"].error(f"{where} {cause}: give trials instead")

    bounds = _largest(table, "spread_bound")
    if (row := first(np.isnan(bounds))) is not None:
        raise refuse(row, "has no predicted spread")
    if CAVEAT in table and (row := first(table[CAVEAT].astype(bool))) is not None:
        raise refuse(row, f"has a mean that depends on {table[CAVEAT][row]}")

    for_honesty = _largest(table, "trials_needed")
    if (row := first(np.isinf(for_honesty))) is not None:
        raise refuse(row, "has tails too heavy for a mean with a standard error")

    spreads = np.fmax(bounds, _largest(table, "spread"))
    counts = np.max([np.ceil((spreads / case.precision) ** 2), for_honesty], axis=0)
    if (row := first(counts > MOST_ROWS)) is not None:
        raise refuse(row, f"would need {counts[row]:.3g} trials")

    if case.precision < TOLERANCE and case.tail != "drawn":
        raise case.origins["precision"].error(
            f"{case.precision:g} is finer than tail_error, the {TOLERANCE:g} by which a matched "
            f"tail may move a result: give at least {TOLERANCE:g}, or set tail to drawn"
        )
    return np.maximum(counts, FEWEST_TRIALS).astype(np.intp)


def _largest(table: Mapping[str, Any], statistic: str) -> Array:
    """Return the largest over the variance, bias and risk, leaving out any whose theory is 0."""
    names = [quantity.name for quantity in quantities.standard()]
    values = [np.where(table[of(q, "theory")] > 0, table[of(q, statistic)], 0) for q in names]
    return np.max(values, axis=0)
