"""When a standard error is honest at a point that has no finite-n theory of its own.

Such a point is judged by the nearest plain ridge under a Gaussian design. Each function here gives
the trials that one more cause of heavy tails asks for, at each point. The constants come from
comparisons with brute force.
"""

import numpy as np
from numpy.typing import NDArray

from ridgesim.model.designs import Design, MultivariateT, StudentT
from ridgesim.numerics.floats import Array
from ridgesim.theory.reliability import LEAST_SLACK, log_normal_skewness, trials_for

NEAR_PEAK_TRIALS = 50
"""Between the least slacks of V and of B, a quantity that is neither needs about so many."""

ORDINARY_LOG_GAIN = 1
"""A filter's bias may be e times below ridge's and still vary as ridge's does."""
SPREAD_A_LOG_GAIN = 1 / 3
"""Each further factor of e adds this share of ridge's spread to the spread of log B."""
FAILING_LOG_SPREAD = 1.2
"""Past this, the mean bias is several times the theory's."""

NO_VARIANCE_DOF = 4
NO_SKEWNESS_DOF = 6
"""Up to these degrees of freedom, the square of a t variable has no variance, and no skewness."""
SKEWED_DOF = 3
SKEWED_TRIALS = 100
"""Up to these degrees of freedom, even a bounded quantity may need so many trials."""
HEAVY_PENALTY = 3
"""With λ⋆ above this many times σ₁, the fit is nearly Xᵀy/(nλ), and follows its largest row."""


def trials_near_peak(slack: Array) -> Array:
    """Return the trials that a quantity needs if it is exposed to the peak, at this slack."""
    near = np.where(slack <= LEAST_SLACK["bias"], NEAR_PEAK_TRIALS, 0)
    return np.where(slack <= LEAST_SLACK["variance"], np.inf, near)


def filter_log_spread(filter_bias: Array, ridge_bias: Array, ridge_spread: Array) -> Array:
    """Return how much more log B varies for a filter, such as gradient flow, than for ridge.

    A bias far below the nearest ridge's is falling exponentially in the draw's smallest
    eigenvalue. That eigenvalue's fluctuations are then multiplied by the exponent.
    """
    with np.errstate(all="ignore"):
        log_gain = np.log(ridge_bias) - np.log(filter_bias)
        excess = ridge_spread * SPREAD_A_LOG_GAIN * (log_gain - ORDINARY_LOG_GAIN)
    return np.where(excess > 0, excess, 0)


def filter_fails(log_spread: Array) -> NDArray[np.bool_]:
    """Say where the draw's smallest eigenvalue decides the mean bias, which the theory misses."""
    return log_spread > FAILING_LOG_SPREAD


def trials_for_filter(log_spread: Array, ridge_spread: Array) -> Array:
    """Return the trials that a filter's bias needs."""
    added_spread = np.sqrt(np.expm1(np.minimum(log_spread, FAILING_LOG_SPREAD) ** 2))
    trials = trials_for(log_normal_skewness(ridge_spread + added_spread))
    return np.where(filter_fails(log_spread), np.inf, np.where(log_spread > 0, trials, 0))


def trials_for_t_design(design: Design, quantity: str, relative_penalty: Array) -> Array:
    """Return the trials that a t design's largest rows ask for. `relative_penalty` is λ⋆/σ₁.

    A fit absorbs a large row, so most quantities stay bounded. The leave-one-out error does not,
    as it predicts that row from the others. Nor does ‖β̂‖², under a very heavy penalty.
    """
    dof = design.dof if isinstance(design, StudentT | MultivariateT) else np.inf
    is_heavy = relative_penalty > HEAVY_PENALTY
    is_unbounded = (quantity == "loo") | (is_heavy & (quantity == "squared_norm"))

    is_skewed = (is_unbounded & (dof <= NO_SKEWNESS_DOF)) | (is_heavy & (dof <= SKEWED_DOF))
    trials = np.where(is_skewed, SKEWED_TRIALS, 0)
    return np.where(is_unbounded & (dof <= NO_VARIANCE_DOF), np.inf, trials)
