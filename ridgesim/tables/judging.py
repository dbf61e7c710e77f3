"""The finite-n test, which gives each point of a summary its verdict.

The variance, the bias and the risk are each tested twice. The mean ratio must be near 1 plus the
predicted offset, and the trials must not vary far more than predicted. The second test is needed
because one outlier raises the standard error as much as the mean, and so passes the first.

Off plain ridge no spread is predicted. Only the mean is then tested, with the trials' own spread,
and a pass counts only if that is small. So an outlier leaves the point untested.

A point `differs` if any test fails. It `agrees` if all three quantities pass tests that could have
failed, and is otherwise `untested`.
"""

from collections.abc import Mapping
from enum import IntEnum
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ridgesim import quantities
from ridgesim.common.columns import CAVEAT, of
from ridgesim.numerics.floats import Array
from ridgesim.tables.statistics import ROUNDING, floats
from ridgesim.theory.reliability import FEWEST_TRIALS, TRIALS_A_SKEWNESS, log_normal_skewness

AGREES = "agrees"
DIFFERS = "differs"
UNTESTED = "untested"

FALSE_ALARM = 0.01
"""The most chance that a whole run is called wrong when it is right, however many its points."""
WAYS_TO_FAIL = 3
"""A quantity's mean may be too high or too low, and its trials may vary too much."""
LARGEST_ALLOWANCE = 0.25
"""With more, the expansion is too rough to test: a mean of twice the theory's would pass."""
LARGEST_ERROR = 0.4
"""Nor does a pass count if the mean ratio's own predicted error is larger than this."""
LARGEST_MEASURED_ERROR = 0.15
"""This is the same for an error that is measured on the trials, whose limits are far wider."""
FEWEST_TO_MEASURE = 10
"""Fewer trials say too little of their own spread for a test to rest on it."""
LEAST_SHARE_OF_TRIALS = 0.15
"""The tests allow for skewness, so this share of `q_trials_needed` is enough for them."""
SPREAD_MARGIN = 1.5
"""The true spread and skewness may be so many times their estimates."""
TRIAL_ROUNDING = 1e-7
"""Each trial's value is exact to this share, so trials may vary by that much for no cause."""


class Obstacle(IntEnum):
    """Why a quantity's tests cannot pass. Of several at one point, the last here is reported."""

    NONE = 0
    FEW_TRIALS = 1
    ROUGH_THEORY = 2
    HEAVY_TAILS = 3
    NO_TEST = 4
    KNOWN_FAILURE = 5


class Evidence(NamedTuple):
    """What a summary holds on one quantity's ratio to the theory. Each has a value a point.

    Where `is_measured`, no spread is predicted, and `spread_bound` is the trials' own.
    """

    is_measured: NDArray[np.bool_]
    exists: NDArray[np.bool_]
    has_caveat: NDArray[np.bool_]
    has_spread: NDArray[np.bool_]
    trials: Array
    ratio: Array
    deviation: Array
    offset: Array
    allowance: Array
    spread_bound: Array
    trials_needed: Array
    tail_error: Array

    @classmethod
    def of(cls, summary: pd.DataFrame, name: str) -> "Evidence":
        """Read the quantity's columns. Tables stored by earlier releases lack some of them."""
        column = partial(floats, summary)
        trials = column("trials")
        ratio = column(of(name, "ratio"))
        offset = column(of(name, "offset"))
        spread = column(of(name, "spread"))
        bound = column(of(name, "spread_bound"))
        # The standard error may have been withheld, but the RMS error gives the same deviation.
        with np.errstate(all="ignore"):
            scatter = np.maximum(column(of(name, "rms_error")) ** 2 - (ratio - 1) ** 2, 0)
            deviation = np.sqrt(scatter * trials / (trials - 1))
            # A sample that misses the long tail is low in both, so its deviation is scaled up.
            own_spread = deviation * np.maximum((1 + offset) / ratio, 1)

        bound = np.where(np.isnan(bound), spread, bound)
        is_measured = np.isnan(bound) & ~np.isnan(offset)
        return cls(
            is_measured=is_measured,
            exists=(column(of(name, "theory")) > 0) & (trials > 0),
            has_caveat=np.full(len(summary), pd.notna(summary.get(CAVEAT))),
            has_spread=~np.isnan(spread),
            trials=trials,
            ratio=ratio,
            deviation=deviation,
            offset=offset,
            allowance=column(of(name, "allowance")),
            spread_bound=np.where(is_measured, own_spread, bound),
            trials_needed=column(of(name, "trials_needed")),
            tail_error=column("tail_error"),
        )

    @property
    def trials_to_pass(self) -> Array:
        """The fewest trials with which a pass counts."""
        largest_error = np.where(self.is_measured, LARGEST_MEASURED_ERROR, LARGEST_ERROR)
        with np.errstate(over="ignore"):  # Right at the peak, no finite number of trials will do.
            for_error = np.ceil((self.spread_bound / largest_error) ** 2)
        for_error[self.is_measured & (self.trials < FEWEST_TRIALS)] = 0  # One trial has no spread.
        return np.maximum(for_error, self._trials_to_fail)

    @property
    def _trials_to_fail(self) -> Array:
        return np.maximum(np.ceil(LEAST_SHARE_OF_TRIALS * self.trials_needed), self._fewest_trials)

    @property
    def _fewest_trials(self) -> Array:
        return np.where(self.is_measured, FEWEST_TO_MEASURE, FEWEST_TRIALS)

    def obstacles(self) -> NDArray[np.intp]:
        """Return the `Obstacle` at each point. A quantity whose theory is 0 has none."""
        is_at_peak = np.isnan(self.ratio)  # The theory is infinite there.
        conditions = {
            Obstacle.NONE: ~self.exists,
            Obstacle.KNOWN_FAILURE: self.has_caveat,
            Obstacle.NO_TEST: np.isnan(self.offset) & ~is_at_peak,
            Obstacle.HEAVY_TAILS: np.isinf(self.trials_needed),
            Obstacle.ROUGH_THEORY: self.allowance > LARGEST_ALLOWANCE,
            Obstacle.FEW_TRIALS: ~(self.trials >= self.trials_to_pass),
        }
        return np.select(list(conditions.values()), list(conditions), Obstacle.NONE)

    def can_fail(self) -> NDArray[np.bool_]:
        """Say where a failure can be believed. Where the theory is known to fail, any can."""
        is_sound = (self.trials >= self._trials_to_fail) & (self.allowance <= LARGEST_ALLOWANCE)
        has_test = self.exists & ~np.isnan(self.offset) & (self.trials >= self._fewest_trials)
        return has_test & (is_sound | self.has_caveat)

    def mean_excess(self, limit: float) -> Array:
        """Return the mean's distance from its prediction, over the most that is allowed."""
        distance = self.ratio - 1 - self.offset
        random_error = np.maximum(self.deviation, self.spread_bound) / np.sqrt(self.trials)
        # The long tail is the upper one, but where the spread is null it may be either.
        in_long_tail = (distance > 0) | ~self.has_spread
        skewness_of_mean = np.where(in_long_tail, self._skewness() / np.sqrt(self.trials), 0)
        by_chance = skewed_quantile(self._scores(limit), skewness_of_mean) * random_error
        systematic = limit * np.hypot(self.allowance, self.tail_error + ROUNDING)
        return np.abs(distance) / np.hypot(by_chance, systematic)

    def spread_excess(self, limit: float) -> Array:
        """Return the trials' standard deviation, over the most that is allowed.

        That is what normal trials could show, together with the largest outlier to be expected.
        """
        of_normal_trials = 1 + limit / np.sqrt(2 * (self.trials - 1))
        limit_for_one_trial = np.sqrt(limit**2 + 2 * np.log(self.trials))
        outlier = skewed_quantile(limit_for_one_trial, SPREAD_MARGIN * self._skewness())
        by_chance = np.hypot(of_normal_trials, outlier / np.sqrt(self.trials))
        spread = SPREAD_MARGIN * self.spread_bound + self.tail_error + TRIAL_ROUNDING
        return np.where(self.is_measured, 0, self.deviation / (by_chance * spread))

    def _scores(self, limit: float) -> Array | float:
        """Turn a normal score into Student's t, wherever the spread has an error of its own."""
        if not self.is_measured.any():
            return limit
        from scipy.special import stdtrit  # It is slow to import, and plain ridge does without.

        of_student = -stdtrit(self.trials - 1, NormalDist().cdf(-limit))
        return np.where(self.is_measured, of_student, limit)

    def _skewness(self) -> Array:
        """Return that of one trial, leaving out whatever a caveat says that the theory misses."""
        in_all = np.sqrt(self.trials_needed / TRIALS_A_SKEWNESS)
        of_spread = log_normal_skewness(self.spread_bound)
        in_all = np.where(self.is_measured, np.maximum(in_all, of_spread), in_all)
        return np.where(self.has_caveat, of_spread, in_all)


class Failure(NamedTuple):
    """A failed test: which point, which quantity, and whether of the spread or of the mean."""

    row: int
    quantity: str
    of_spread: bool


class Judgement:
    """The tests of a whole summary. They are judged together, as their number sets the limit."""

    def __init__(self, summary: pd.DataFrame) -> None:
        """Run every test. `verdicts` and `obstacles` then have a value for each row."""
        names = [quantity.name for quantity in quantities.standard()]
        self.evidence: Mapping[str, Evidence] = {name: Evidence.of(summary, name) for name in names}
        each = self.evidence.values()

        can_fail = np.array([evidence.can_fail() for evidence in each])  # (quantities, points)
        z = limit(max(int(can_fail.sum()), 1))
        with np.errstate(all="ignore"):
            excess = np.array([[own.mean_excess(z), own.spread_excess(z)] for own in each])
        # The shape is (quantities, the mean and the spread, points). A test fails above 1.
        self._excess = np.where(can_fail[:, None], np.nan_to_num(excess), 0)

        has_ratio = np.any([evidence.exists for evidence in each], axis=0)
        obstacles = np.max([evidence.obstacles() for evidence in each], axis=0)
        self.obstacles = np.where(has_ratio, obstacles, Obstacle.NO_TEST)

        self.verdicts = np.full(len(summary), UNTESTED, object)
        self.verdicts[self.obstacles == Obstacle.NONE] = AGREES
        self.verdicts[self._excess.max(axis=(0, 1)) > 1] = DIFFERS
        self.verdicts[summary["trials"].to_numpy() == 0] = None

    def worst_failure(self) -> Failure:
        """Return the test that is furthest past its limit."""
        quantity, test, row = np.unravel_index(self._excess.argmax(), self._excess.shape)
        return Failure(int(row), list(self.evidence)[quantity], of_spread=bool(test))

    def blocked_by(self, obstacle: Obstacle) -> list[str]:
        """Name the quantities that have this obstacle, at the points where it is reported."""
        is_reported = self.obstacles == obstacle
        each = self.evidence.items()
        return [name for name, own in each if (own.obstacles()[is_reported] == obstacle).any()]

    def trials_to_pass(self) -> Array:
        """Return the fewest trials with which a pass would count, at each point."""
        each = self.evidence.values()
        return np.max([np.where(own.exists, own.trials_to_pass, 0) for own in each], axis=0)


def limit(tests: int) -> float:
    """Return the normal score that fails, when so many quantities are tested.

    This is Bonferroni's rule, which holds although the tests share draws.
    """
    return -NormalDist().inv_cdf(FALSE_ALARM / (WAYS_TO_FAIL * tests))


def skewed_quantile(normal_score: Array | float, skewness: Array) -> Array:
    """Return how many deviations above its mean a log-normal variable is, at a normal score."""
    spread = 2 * np.sinh(np.arcsinh(skewness / 2) / 3)  # This solves 3s + s³ = skewness.
    spread = np.maximum(spread, ROUNDING)
    log_variance = np.log1p(spread**2)
    return np.expm1(normal_score * np.sqrt(log_variance) - log_variance / 2) / spread
