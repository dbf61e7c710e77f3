"""The standard errors that a short table gives, and the trials that it takes to give them."""

import numpy as np
import pandas as pd

from ridgesim import quantities
from ridgesim.common.columns import of
from ridgesim.numerics.floats import Array
from ridgesim.tables.statistics import ROUNDING, floats
from ridgesim.theory.reliability import FEWEST_TRIALS, TRIALS_A_SKEWNESS

MOST_FOR_A_SHARE = 100
"""A trial with a huge risk still gets at most every row wrong, so no tail calls for more."""


def standard_errors(summary: pd.DataFrame, quantity: str) -> Array:
    """Return the standard error of each point's mean, or NaN where it is not reliable."""
    errors = floats(summary, of(quantity, "se"))
    if quantities.every()[quantity].is_bounded:  # The summary itself withholds all the others.
        is_enough = floats(summary, "trials") >= trials_needed(summary, quantity)
        errors[~is_enough] = np.nan
    return errors


def trials_needed(summary: pd.DataFrame, quantity: str) -> Array:
    """Return the fewest trials for a reliable error: inf if none will do, and NaN if unknown."""
    if quantities.every()[quantity].is_bounded:
        return _trials_for_share(summary, quantity)
    return floats(summary, of(quantity, "trials_needed"))


def _trials_for_share(summary: pd.DataFrame, quantity: str) -> Array:
    """Return what the risk needs, or more if the trials have met too few mistakes.

    A count of rare mistakes is nearly Poisson, so its skewness is its deviation over its mean.
    Trials that all agree say nothing of that, nor of how many more it would take.
    """
    share = floats(summary, of(quantity, "mean"))
    trials = floats(summary, "trials")
    deviation = floats(summary, of(quantity, "se")) * np.sqrt(trials)
    rarer_share = np.where(deviation > ROUNDING, np.minimum(share, 1 - share), np.nan)
    for_mistakes = np.ceil(TRIALS_A_SKEWNESS * (deviation / rarer_share) ** 2)

    for_risk = np.fmax(floats(summary, of("risk", "trials_needed")), FEWEST_TRIALS)
    return np.maximum(for_mistakes, np.minimum(for_risk, MOST_FOR_A_SHARE))


def on_missing_errors(points: pd.DataFrame, quantity: str, subject: str) -> list[str]:
    """Say why the `subject` is missing at some simulated points, and how many trials would do."""
    is_missing = np.isnan(standard_errors(points, quantity))
    is_missing &= points.filter([of(quantity, "mean")]).notna().any(axis=1).to_numpy()
    if not is_missing.any():
        return []
    needed = trials_needed(points, quantity)[is_missing]
    enough = needed[np.isfinite(needed)]

    found = [f"{subject} is left out where these trials cannot give a reliable one."]
    if len(enough):
        where = "" if len(enough) == len(needed) else f" at {len(enough)} of those points"
        found.append(f"About {enough.max():,.0f} trials would give one{where}.")
    if np.isinf(needed).any():
        found.append("Where rare trials dominate the mean, more trials would not help.")
    return found
