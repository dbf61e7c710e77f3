"""Counting each draw once, when a user has stacked the trials tables of several runs."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ridgesim import quantities
from ridgesim.numerics.floats import Array
from ridgesim.tables.keys import curve_columns, with_labels_filled

SAME_VALUE = 1e-7
"""Each value is exact to this share, so two routes to one draw's value differ by no more."""


def without_repeats(trials: pd.DataFrame) -> pd.DataFrame:
    """Drop each row that has the same point, seed, trial and values as another.

    The values matter because one seed gives different draws on different grids. Of two such rows,
    the one with more quantities stays.
    """
    trials = with_labels_filled(trials)
    point_and_trial = [*curve_columns(trials), "n", "trial"]
    group = trials.groupby(point_and_trial, sort=False, dropna=False).ngroup().to_numpy()
    suspects = np.flatnonzero(np.bincount(group)[group] > 1)
    if not len(suspects):
        return trials

    names = [name for name in quantities.every() if name in trials]
    values = trials[names].to_numpy(float)  # (rows, quantities)
    seeds = _seed_codes(trials)
    gaps = np.isnan(values[suspects]).sum(axis=1)
    pending = suspects[np.lexsort((gaps, group[suspects]))]

    # In each round the first pending row of every group stays, and its repeats go.
    stays = np.full(len(trials), True)
    while len(pending):
        _, firsts, own_group = np.unique(group[pending], return_index=True, return_inverse=True)
        first = pending[firsts][own_group]
        is_alike = _same_seed(seeds[pending], seeds[first])
        is_alike &= _same_values(values[pending], values[first])
        stays[pending[is_alike & (pending != first)]] = False
        pending = pending[~is_alike]
    return trials[stays]


def _seed_codes(trials: pd.DataFrame) -> NDArray[np.intp]:
    """Number the distinct seeds from 0. A row whose seed is not known gets −1."""
    if "seed" not in trials:
        return np.full(len(trials), -1)
    codes, seeds = pd.factorize(trials["seed"])
    # Stacking may have turned one seed into a float in some rows, or into text.
    same, _ = pd.factorize(np.array([_seed_text(seed) for seed in seeds], object))
    return np.append(same, -1)[codes]


def _seed_text(seed: object) -> str:
    return str(int(seed)) if isinstance(seed, float) else str(seed)


def _same_seed(a: NDArray[np.intp], b: NDArray[np.intp]) -> NDArray[np.bool_]:
    return (a == b) | (a < 0) | (b < 0)


def _same_values(a: Array, b: Array) -> NDArray[np.bool_]:
    """Compare rows on the quantities that both have."""
    # A value that should be 0 is the square of a rounding error in the row's other values.
    round_off = SAME_VALUE**2 * np.nan_to_num(np.abs(a)).max(axis=1, keepdims=True)
    is_close = np.isclose(a, b, rtol=SAME_VALUE, atol=round_off)
    return np.all(is_close | np.isnan(a) | np.isnan(b), axis=1)
