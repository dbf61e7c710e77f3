"""The test that a reduced spectrum is close enough to the true one. Every engine uses it.

The theory is worked out on both spectra. The reduced one passes if no predicted mean changes by
more than TOLERANCE, and no predicted spread between trials by more than SPREAD_TOLERANCE. The
theory only chooses what is drawn, and never enters a simulated value.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ridgesim.model.series import Series
from ridgesim.numerics.floats import TINY, Array

TOLERANCE = 1e-5
"""The largest share by which a reduced spectrum may change λ⋆ or any predicted quantity."""
SPREAD_TOLERANCE = 0.01
"""The largest share by which it may change a predicted spread."""
SPREAD_FLOOR = 1e-7
"""A spread may always change by this much, which is the accuracy of one trial."""
FEWEST_COLUMNS = 32
"""With fewer real columns the mean is right, but the spread can be halved."""
CARRIER_KURTOSIS = 0.005
"""The most that Σb⁴/(Σb²)² may be in a non-Gaussian tail, for Σ b·z to pass as Gaussian."""

Found = TypeVar("Found")


class Closeness(NamedTuple):
    """The largest relative change of a mean at each point, and a point that fails, if one does."""

    errors: Array
    failing_point: int | None = None
    fails_on_spread: bool = False

    @property
    def passes(self) -> bool:
        return self.failing_point is None


def compare(
    reduced: Array,
    true: Array,
    lost_spread: Callable[[], NDArray[np.bool_]] | None,
    other_error: float = 0.0,
) -> Closeness:
    """Test the `reduced` spectrum's predicted means against the `true` ones: (quantities, points).

    `lost_spread` says at which points a spread has changed. It is slow, so it is called only if the
    means pass, and a search may leave it out. `other_error` is that of any other approximation
    that the engine makes, and counts against the same tolerance.
    """
    errors = _relative_changes(reduced, true) + other_error
    if errors.max() > TOLERANCE:
        return Closeness(errors, int(errors.argmax()))
    if lost_spread is not None:
        is_lost = lost_spread()
        if is_lost.any():
            return Closeness(errors, int(is_lost.argmax()), fails_on_spread=True)
    return Closeness(errors)


def spread_differs(reduced: Array, true: Array) -> NDArray[np.bool_]:
    """Say at which points any spread has changed too much. Both are (quantities, points)."""
    allowed = SPREAD_TOLERANCE * true + SPREAD_FLOOR
    return np.logical_or.reduce(np.abs(reduced - true) > allowed)


def has_gaussian_tail(signal: Series, columns: Array, beside: float) -> NDArray[np.bool_]:
    """Say whether Σ bᵢzᵢ past each number of `columns` passes as Gaussian, whatever the law of z.

    It does if many coefficients share the sum, or if its variance is small `beside` another, such
    as the bias.
    """
    log_fourths = signal.squared().log_tails(columns)
    log_variance = np.maximum(signal.log_tails(columns), math.log(max(beside, TINY)))
    return log_fourths <= math.log(CARRIER_KURTOSIS) + 2 * log_variance


def narrowest(widths: Sequence[int], attempt: Callable[[int], Found | None]) -> Found | None:
    """Return what `attempt` gives at the first of the increasing `widths` at which it succeeds.

    More real columns leave less to approximate, so that width is found by bisection.
    """
    cached = cache(attempt)
    first = bisect_left(widths, True, key=lambda width: cached(width) is not None)
    return cached(widths[first]) if first < len(widths) else None


def _relative_changes(changed: Array, true: Array) -> Array:
    """Return the largest change at each point. A true 0 or ∞ cannot change, and NaN is worst."""
    can_change = (true > 0) & (true < np.inf)
    with np.errstate(all="ignore"):
        changes = np.abs(np.where(can_change, changed / true - 1, 0)).max(axis=0)
    return np.where(np.isnan(changes), np.inf, changes)
