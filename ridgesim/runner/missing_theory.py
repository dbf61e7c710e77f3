"""Telling the user where a quantity can be simulated but has no theory."""

from collections.abc import Sequence

import numpy as np

from ridgesim import quantities
from ridgesim.common.columns import of
from ridgesim.common.values import counted
from ridgesim.quantities.base import is_unpredicted
from ridgesim.runner.grid import Block

NO_MIXTURE = (
    "No sum of ridges could be made to follow the estimator's filter closely enough. If a filter "
    "of your own jumps, name the places in its `jumps`. Otherwise a larger λ may help."
)


def missing_theory(blocks: Sequence[Block]) -> list[str]:
    """Return a message for each quantity whose theory is null somewhere.

    A point with no theory of the risk is counted only under the risk. A regressor of the user's
    is expected to have none, and is not counted. Nor is a best λ that could not be found, which
    has a message of its own.
    """
    counts = dict.fromkeys(quantities.every(), 0)
    for block in blocks:
        lacks_risk = _is_null(block, "risk")
        counts["risk"] += int((lacks_risk & ~is_unpredicted(block.columns)).sum())
        for quantity in block.quantities:
            if quantity.optional and quantity.predicted:
                counts[quantity.name] += int((_is_null(block, quantity.name) & ~lacks_risk).sum())

    return [
        f"There is no theory of {name} at {counted(count, 'point')}, so {of(name, 'theory')} is "
        f"null there, and a simulation draws every column. "
        f"{quantities.every()[name].without_theory or NO_MIXTURE}"
        for name, count in counts.items()
        if count
    ]


def _is_null(block: Block, name: str) -> np.ndarray:
    return np.isnan(block.columns[of(name, "theory")])
