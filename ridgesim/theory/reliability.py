"""When a mean and its standard error mean anything, judged before any trial is drawn.

The slack S = n − df₂ plays the part, for any spectrum and λ, that |d − n| has at the interpolation
peak: the smaller it is, the heavier the tails of V and B.
"""

import numpy as np
from numpy.typing import NDArray

from ridgesim.numerics.floats import Array
from ridgesim.theory.finite_n import Expansion
from ridgesim.theory.risk import Prediction

LEAST_SLACK = {"variance": 3, "bias": 7}
"""Up to these values of S, V and B have no usable variance. They are exact for a Wishart matrix."""
UNPENALISED = 0.9
"""With df₂ above this share of df₁, the penalty is too weak to cut those tails off."""
TRIALS_A_SKEWNESS = 2.8
"""With this many trials for each unit of squared skewness, two standard errors cover 89%."""
MINOR_PART = 0.3
"""A part of the risk with less than this share of its spread cannot spoil its standard error."""


def has_moment(
    order: int, d: Array | float, n: Array, lam: Array, margin: int = 0
) -> NDArray[np.bool_]:
    """Whether V has a mean (order 1) or a variance (order 2), as it does for a Gaussian design."""
    return (lam > 0) | (np.abs(d - n) >= 2 * order + margin)


def tail_weight(theory: Prediction, least_slack: float) -> Array:
    """How many times more skewed a quantity is than its spread suggests. It may be infinite."""
    exposed = (theory.df2 > theory.slack) | (theory.df2 > UNPENALISED * theory.df1)
    with np.errstate(divide="ignore"):
        growth = (least_slack + 1) / np.maximum(theory.slack - least_slack, 0)
    return np.where(exposed, np.maximum(growth, 1), 1)


def trials_needed(expansion: Expansion, d: float, tau: Array) -> dict[str, Array]:
    """The fewest trials whose standard error is honest: infinite if no number is enough."""
    theory, found = expansion.theory, expansion.at(tau)
    skewness = {"risk": 0 * theory.n}
    with np.errstate(all="ignore"):
        for (name, slack), share in zip(LEAST_SLACK.items(), expansion.shares(tau), strict=True):
            spread = np.nan_to_num(found[name].spread)
            log_normal = 3 * spread + spread**3
            skewness[name] = np.where(spread > 0, log_normal * tail_weight(theory, slack), 0)
            weight = np.minimum(np.nan_to_num(share * spread / found["risk"].spread), 1)
            skewness["risk"] += weight**3 * np.where(
                weight > MINOR_PART, skewness[name], log_normal
            )
        counts = {name: np.ceil(TRIALS_A_SKEWNESS * value**2) for name, value in skewness.items()}
    for name in ("variance", "risk"):
        counts[name][~has_moment(2, d, theory.n, theory.lam) & (tau > 0)] = np.inf
    return {name: np.maximum(counts[name], 2) for name in found}
