"""How far the finite-n theory and a standard error can be trusted, judged before any trial.

The offset and the spread are the first terms of expansions, and this module says where the next
terms matter. Its constants come from comparisons with brute force, which the tests repeat.

The slack S = n − df₂ plays the part, for any spectrum and λ, that |d − n| has at the interpolation
peak: the smaller it is, the heavier the tails of V and B. That holds only for a quantity that is
exposed to the draw's smallest singular values, and its offset shows how far it is.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgesim.model.designs import GAUSSIAN_KURTOSIS
from ridgesim.numerics.floats import Array
from ridgesim.theory.finite_n import ABOVE_ROUNDING, Fluctuation, NextOrder
from ridgesim.theory.moments import lowered

LEAST_SLACK = {"variance": 3, "bias": 7}
"""Up to these values of S, V and B have no usable variance. They are exact for a Wishart matrix."""
EXPOSED_OFFSET = {"variance": 1.0, "bias": 3.5}
"""A quantity that is fully exposed has an offset of about this over S."""
SMALLEST_OFFSET = 1e-9
"""A smaller offset, or a negative one, shows no exposure at all."""
WIDENING_POWER = 2.5
"""For an inverse Wishart matrix, the true spread is the predicted one times (1 + offset)^this."""
PEAK_OFFSET = 0.4
"""Near a peak the offset's terms cancel, and the next order is up to this over S²."""

LARGEST_SPREAD = 0.9
"""A larger predicted spread may be wrong by a factor of 1.5, so it is not reported."""
WIDEST_BOUND = 1.38
"""Nor is a spread whose bound is more than this many times as large."""
NARROWEST_CORRECTION = 0.8
"""Nor is one that the omitted terms shrink below this share of itself."""
LEAST_CORRECTION = 0.2
"""The omitted terms are themselves rough, so they may shrink a bound only to this share."""
THIRD_ORDER = 2
"""With signs and one dominant column, terms of up to this over n^1.5 are still left out."""
FEWEST_ROWS = 10
"""Below this n, the orders beyond the omitted terms are not small either."""
LEAST_SPHERE = 5
"""The sphere's spreads are those of a large d, and too large below this one."""

TRIALS_A_SKEWNESS = 2.8
"""With this many trials for each unit of squared skewness, two standard errors cover 89%."""
FEWEST_TRIALS = 2
"""One trial has no standard error."""
MOST_TRIALS = 10_000
"""Tails that seem to need more trials than this are too heavy for any estimate of the number."""
SQUARE_SKEWNESS = 2.6
"""Where its first order vanishes, a quantity is skewed like the square of a normal variable."""
FEW_ROWS = 30
"""Below this n, that variable is not yet normal."""
FEW_ROWS_SQUARE_SKEWNESS = 3.5
"""Its square is then this skewed."""
MINOR_PART = 0.3
"""A part of the risk with less than this share of its spread cannot spoil its standard error."""


class Outlook(NamedTuple):
    """What is known of one quantity's ratio to the theory, at each point.

    `spread` is NaN where it cannot be believed. `spread_bound` is always there, and errs on the
    large side. `trials_needed` is the fewest that give an honest standard error, and may be inf.
    """

    offset: Array
    spread: Array
    allowance: Array
    spread_bound: Array
    trials_needed: Array


class _Shape(NamedTuple):
    """One trial's law: its spread with the omitted terms, a bound on that, and its skewness."""

    spread: Array
    bound: Array
    skewness: Array


def has_moment(
    order: int, d: Array | float, n: Array, lam: Array, margin: int = 0
) -> NDArray[np.bool_]:
    """Say whether V has a mean (order 1) or a variance (order 2), under a Gaussian design."""
    return (lam > 0) | (np.abs(d - n) >= 2 * order + margin)


def log_normal_skewness(spread: Array) -> Array:
    """Return the skewness of a log-normal variable with mean 1 and this standard deviation."""
    return 3 * spread + spread**3


def trials_for(skewness: Array) -> Array:
    """Return the fewest trials that give an honest standard error, at this skewness."""
    with np.errstate(over="ignore"):
        trials = np.ceil(TRIALS_A_SKEWNESS * np.nan_to_num(skewness) ** 2)
    return np.where(trials > MOST_TRIALS, np.inf, np.maximum(trials, FEWEST_TRIALS))


def tail_weight(slack: Array, least_slack: float) -> Array:
    """Return how many times more skewed a quantity is than its spread suggests. It may be inf."""
    with np.errstate(divide="ignore"):
        return np.maximum((least_slack + 1) / np.maximum(slack - least_slack, 0), 1)


def exposed_slack(expansion: NextOrder, name: str) -> Array:
    """Return the slack as the variance or the bias feels it: more than S, unless it is exposed."""
    offset = np.maximum(expansion.gaussian_offsets[name], SMALLEST_OFFSET)
    return np.fmax(expansion.theory.slack, EXPOSED_OFFSET[name] / offset)


def outlooks(expansion: NextOrder, tau: Array) -> dict[str, Outlook]:
    """Return the outlook for the variance, the bias and the risk."""
    fluctuations = expansion.at(tau)
    omitted = expansion.omitted_variances(tau)
    rounding = expansion.rounding_variances(tau)
    shares = dict(zip(LEAST_SLACK, expansion.shares(tau), strict=True))

    with np.errstate(all="ignore"):
        shapes = {
            name: _shape_of_part(expansion, name, fluctuations[name], omitted[name])
            for name in shares
        }
        risk_spread = _corrected(fluctuations["risk"].spread, omitted["risk"])
        shapes["risk"] = _shape_of_risk(risk_spread, shapes, shares)

        least_allowance = _least_allowance(expansion)
        return {
            name: Outlook(
                offset=fluctuation.offset,
                spread=_believed_spread(
                    expansion, fluctuation.spread, shapes[name], rounding[name]
                ),
                allowance=np.maximum(fluctuation.allowance, least_allowance),
                spread_bound=np.hypot(shapes[name].bound, np.sqrt(rounding[name])),
                trials_needed=trials_for(shapes[name].skewness),
            )
            for name, fluctuation in fluctuations.items()
        }


def _least_allowance(expansion: NextOrder) -> Array:
    """Return the size of the offset's next order, which stays where the offset passes through 0."""
    theory = expansion.theory
    at_peak = PEAK_OFFSET * (theory.df2 / theory.n) / theory.slack**2
    from_sixth_moments = (expansion.kurtosis / GAUSSIAN_KURTOSIS / theory.n) ** 2
    return np.maximum(at_peak, from_sixth_moments)


def _corrected(spread: Array, omitted_variance: Array) -> Array:
    """Add the omitted terms to a spread."""
    return np.sqrt(np.maximum(spread**2 + omitted_variance, (LEAST_CORRECTION * spread) ** 2))


def _shape_of_part(
    expansion: NextOrder, name: str, fluctuation: Fluctuation, omitted_variance: Array
) -> _Shape:
    """Estimate the law of the variance or of the bias."""
    spread = _corrected(fluctuation.spread, omitted_variance)
    weight = tail_weight(exposed_slack(expansion, name), LEAST_SLACK[name])

    # A design with light tails lowers the offset, but hardly the chance of a small singular value.
    offset = np.nan_to_num(np.maximum(fluctuation.offset, expansion.gaussian_offsets[name]))
    bound = spread * (1 + offset.clip(min=0)) ** WIDENING_POWER
    # The true variance has a pole at the least slack. Past it, there is no variance to bound.
    bound *= np.sqrt(np.where(np.isinf(weight), 1, weight))

    from_tails = log_normal_skewness(spread) * weight
    second_order_share = np.minimum(2 * np.abs(omitted_variance) / spread**2, 1)
    of_square = np.where(expansion.theory.n < FEW_ROWS, FEW_ROWS_SQUARE_SKEWNESS, SQUARE_SKEWNESS)
    from_second_order = of_square * second_order_share**3
    return _Shape(spread, bound, np.maximum(from_tails, from_second_order))


def _shape_of_risk(spread: Array, parts: dict[str, _Shape], shares: dict[str, Array]) -> _Shape:
    """Combine the laws of the variance and the bias, each by its share of the risk's spread."""
    bound_squared = spread**2
    skewness = np.zeros_like(spread)
    for name, part in parts.items():
        exists = shares[name] * part.spread > 0
        excess = shares[name] ** 2 * (part.bound**2 - part.spread**2)
        bound_squared += np.where(exists, excess, 0)

        weight = np.minimum(shares[name] * part.spread / spread, 1)
        own = np.where(weight > MINOR_PART, part.skewness, log_normal_skewness(part.spread))
        skewness += np.where(exists, weight**3 * own, 0)
    return _Shape(spread, np.sqrt(bound_squared), skewness)


def _believed_spread(expansion: NextOrder, spread: Array, shape: _Shape, rounding: Array) -> Array:
    """Keep the predicted spread only where it is within a factor of 1.5 of the truth."""
    believed = (
        (spread <= LARGEST_SPREAD)
        & (shape.bound <= WIDEST_BOUND * spread)
        & (shape.spread >= NARROWEST_CORRECTION * spread)
        & (spread >= _third_order(expansion))
        & (spread**2 >= ABOVE_ROUNDING * rounding)
        & (expansion.theory.n >= FEWEST_ROWS)
        & (expansion.sphere >= LEAST_SPHERE)
    )
    return np.where(believed, spread, np.nan)


def _third_order(expansion: NextOrder) -> Array:
    """Return the size of a spread's third order, for a design whose first two can both vanish."""
    theory = expansion.theory
    if expansion.kurtosis >= GAUSSIAN_KURTOSIS / 2:
        return np.zeros_like(theory.n)
    dominance = lowered(expansion.moments.plain, 4)[0] / theory.df2**2  # This is Σp⁴/(Σp²)².
    return THIRD_ORDER * dominance / theory.n**1.5
