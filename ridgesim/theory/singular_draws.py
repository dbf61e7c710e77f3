"""The rare draws on which a discrete design loses a direction, which the theory leaves out.

With signs, two columns of z are equal or opposite with chance 2¹⁻ⁿ. The fit then cannot tell
their coefficients apart, however small λ is. If the usual bias is tiny, these draws make most of
the mean bias, though a run may never meet one. A column that is all zeros has the same effect.

With d > n the fit spends on other directions what it would have spent on the lost one. That can
make up for all of the loss: on an isotropic spectrum with random signs in β, the ridgeless bias is
1 − rank(X)/d of the signal. It then takes a row that is zero or coincides, which is far rarer.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ridgesim.model.designs import Design
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import SMALLEST_FLOAT, Array
from ridgesim.theory.moments import Moments, lowered
from ridgesim.theory.reliability import MOST_TRIALS, Outlook
from ridgesim.theory.risk import Prediction, in_blocks

PROBES = 2**14
"""So many coordinates show whether a design is discrete, and give its chances to about 1%."""
LEADING_COLUMNS = 256
"""Later columns are fitted only at an n so large that they all but never coincide."""
NEGLIGIBLE_SHIFT = 0.01
"""Draws that move the mean by less than this share of the spread spoil no standard error."""
FAILING_SHIFT = 0.05
"""Where they move it by more than this share of the theory, the theory is known to fail."""
DRAWS_TO_MEET = 3
"""A standard error is honest once a run can expect to meet so many of them."""
SLIGHT_LOSS = 0.5
"""A draw that loses less than this share of the theory is no outlier, however rare it is."""


class Loss(NamedTuple):
    """With so small a `chance`, a draw's bias is larger by `size`. Each has a value a point."""

    chance: Array
    size: Array

    @classmethod
    def with_moments(cls, mean: Array, mean_square: Array, unit: float) -> Self:
        """Return the loss that has these moments, which are in multiples of `unit`."""
        size = mean_square / np.maximum(mean, SMALLEST_FLOAT)
        return cls(mean / np.maximum(size, SMALLEST_FLOAT), size * unit)

    def relative_to(self, predicted: Array) -> Self:
        return self._replace(size=np.where(predicted > 0, self.size / predicted, 0))

    @property
    def shift(self) -> Array:
        return self.chance * self.size

    @property
    def spread(self) -> Array:
        return np.sqrt(self.chance) * self.size

    def shows_beside(self, spread: Array) -> NDArray[np.bool_]:
        """Say where it matters beside the `spread` of the ordinary draws."""
        return (self.spread > spread) & (self.shift > NEGLIGIBLE_SHIFT * spread)


class RareLoss(NamedTuple):
    """What singular draws lose: `gross` in the lost direction, and `net` in all directions."""

    gross: Loss
    net: Loss

    def applied_to(self, outlook: Outlook, predicted: Array) -> tuple[Outlook, NDArray[np.bool_]]:
        """Allow for these draws in a quantity's outlook, and say where its theory then fails.

        The net loss decides the allowance and the trials. It is right only to first order, so the
        bound, which must err on the large side, takes in the gross loss. Where the theory fails,
        the bound stays that of the ordinary draws, so that a run which meets a singular one shows
        a disagreement.

        Beside a quantity that hardly varies, any loss shows. If that loss is slight, and shifts the
        mean by far less than the allowance, the bound takes in all of it, and no run need meet it.
        """
        bound = outlook.spread_bound
        with np.errstate(all="ignore"):
            gross = self.gross.relative_to(predicted)
            net = self.net.relative_to(predicted)
            trials_to_meet = np.ceil(DRAWS_TO_MEET / net.chance)
            trials_to_meet[trials_to_meet > MOST_TRIALS] = np.inf

            shows = net.shows_beside(bound)
            is_slight = (net.size < SLIGHT_LOSS) & (
                net.shift < NEGLIGIBLE_SHIFT * outlook.allowance
            )
            spoils_error = shows & ~is_slight
            fails = spoils_error & (net.shift > FAILING_SHIFT)

            added_spread = np.maximum(gross.spread, np.where(shows & is_slight, net.size, 0))
            is_widened = (shows | gross.shows_beside(bound)) & ~fails
            allowed_for = Outlook(
                offset=outlook.offset,
                spread=np.where(gross.spread > bound, np.nan, outlook.spread),
                allowance=outlook.allowance + net.shift,
                spread_bound=np.where(is_widened, np.hypot(bound, added_spread), bound),
                trials_needed=np.fmax(
                    outlook.trials_needed, np.where(spoils_error, trials_to_meet, 0)
                ),
            )
        return allowed_for, fails


def rare_loss(problem: Problem, theory: Prediction, moments: Moments) -> RareLoss:
    """Return one kind of draw that adds as much to the mean and variance as all singular ones."""
    same_value, zero_value = _coincidences(problem.design)

    def chances(length: Array) -> Array:
        """Two vectors of this length coincide, or one is zero. The shape is (2 kinds, points)."""
        return np.array([2 * same_value**length, zero_value**length])

    of_columns = chances(theory.n)
    if not of_columns.any():
        none = Loss(np.zeros_like(theory.n), np.zeros_like(theory.n))
        return RareLoss(none, none)

    index = np.arange(min(problem.spectrum.rank, LEADING_COLUMNS)) + 1
    sigma = problem.spectrum.at(index)
    energy = problem.signal.roots(index) ** 2
    unit = max(energy.max(), SMALLEST_FLOAT)  # The squares of the losses could overflow.
    losses = _losses_by_column(sigma, energy / unit)

    def sum_over_fitted_columns(lam_star: Array) -> Array:
        """A column loses only the share p² of its energy that it would have fitted."""
        return losses @ np.square(sigma / (sigma + lam_star)).T

    sums = in_blocks(sum_over_fitted_columns, theory.lam_star, len(sigma))  # (2, 2 kinds, points)
    gross_mean, gross_square = (of_columns * sums).sum(axis=1)

    # The part of the loss that is made up for is still lost on the draws that lower X's rank.
    of_rank = chances(np.maximum(theory.n, problem.spectrum.rank))
    share = _net_share(theory, moments, sigma, energy)
    net_mean = ((of_rank + share * (of_columns - of_rank)) * sums[0]).sum(axis=0)
    net_square = ((of_rank + share**2 * (of_columns - of_rank)) * sums[1]).sum(axis=0)
    return RareLoss(
        gross=Loss.with_moments(gross_mean, gross_square, unit),
        net=Loss.with_moments(net_mean, net_square, unit),
    )


def _net_share(theory: Prediction, moments: Moments, sigma: Array, energy: Array) -> Array:
    """Return the share of the columns' losses p²b² that the other columns do not make up for.

    With the slack S, the bias is B = (n/S)·Σq²b². Without column j, its own term becomes bⱼ²,
    S grows by pⱼ², and log λ⋆ falls by pⱼ/S. To first order, B then changes by

        bⱼ²·(1 − qⱼ²·n/S) − (B/S)·(pⱼ² + pⱼ·d log B/d log λ⋆).
    """

    def share_at(points: Array) -> Array:
        at = points.astype(np.intp)  # (points, 1)
        p = sigma / (sigma + theory.lam_star[at])
        slack = theory.slack[at]
        own = energy * (1 - (1 - p) ** 2 * theory.n[at] / slack)
        regained = theory.bias[at] / slack * (p**2 + p * slope[at])
        return np.abs(own - regained).sum(axis=1) / (p**2 @ energy)

    with np.errstate(all="ignore"):
        slope = 2 * (lowered(moments.squares, 1)[0] - lowered(moments.plain, 3)[1] / theory.slack)
        return np.fmin(in_blocks(share_at, np.arange(len(theory.n), dtype=float), len(sigma)), 1)


def _coincidences(design: Design) -> tuple[float, float]:
    """Estimate the chances that two coordinates are equal, and that one is zero."""
    if design.gaussian or not design.has_coordinates:
        return 0.0, 0.0
    z = np.empty((1, PROBES))
    design.fill(np.random.default_rng(0), z)
    _, counts = np.unique(z, return_counts=True)
    equal_pairs = counts @ (counts - 1)
    return float(equal_pairs / (PROBES * (PROBES - 1))), float(np.mean(z == 0))


def _losses_by_column(sigma: Array, energy: Array) -> Array:
    """Return what each column can lose, as (the loss and its square, 2 kinds of draw, columns).

    If column j coincides with an earlier column i, and r = σⱼ/σᵢ, the fit of least norm has the
    bias 2·(r²bᵢ² + bⱼ²)/(1 + r)². That is summed over i. If column j is zero, the bias is bⱼ².
    """
    ratio = np.minimum(sigma, sigma[:, None]) / sigma[:, None]  # Row i, column j.
    of_pair = np.triu(2 * (ratio**2 * energy[:, None] + energy) / (1 + ratio) ** 2, k=1)
    return np.array([[(of_pair**power).sum(axis=0), energy**power] for power in (1, 2)])
