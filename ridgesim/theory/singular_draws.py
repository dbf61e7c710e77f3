"""The rare draws on which a discrete design loses a direction, which the theory leaves out.

With signs, two columns of z are equal or opposite with chance 2¹⁻ⁿ. The fit then cannot tell
their coefficients apart, however small λ is. If the usual bias is tiny, these draws make most of
the mean bias, though a run may never meet one. A column that is all zeros has the same effect.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgesim.model.designs import Design
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import SMALLEST_FLOAT, Array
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


class RareLoss(NamedTuple):
    """With so small a `chance`, a draw's bias is larger by `size`. Each has a value a point."""

    chance: Array
    size: Array

    def applied_to(self, outlook: Outlook, predicted: Array) -> tuple[Outlook, NDArray[np.bool_]]:
        """Allow for these draws in a quantity's outlook, and say where its theory then fails.

        Where it fails, the bound stays that of the ordinary draws, so that a run which meets a
        singular one shows a disagreement.
        """
        with np.errstate(all="ignore"):
            size = np.where(predicted > 0, self.size / predicted, 0)
            shift = self.chance * size
            rare_spread = np.sqrt(self.chance) * size
            trials_to_meet = np.ceil(DRAWS_TO_MEET / self.chance)
        trials_to_meet[trials_to_meet > MOST_TRIALS] = np.inf

        bound = outlook.spread_bound
        rules_spread = rare_spread > bound
        spoils_error = rules_spread & (shift > NEGLIGIBLE_SHIFT * bound)
        fails = spoils_error & (shift > FAILING_SHIFT)
        allowed_for = Outlook(
            offset=outlook.offset,
            spread=np.where(rules_spread, np.nan, outlook.spread),
            allowance=outlook.allowance + shift,
            spread_bound=np.where(spoils_error & ~fails, np.hypot(bound, rare_spread), bound),
            trials_needed=np.fmax(outlook.trials_needed, np.where(spoils_error, trials_to_meet, 0)),
        )
        return allowed_for, fails


def rare_loss(problem: Problem, theory: Prediction) -> RareLoss:
    """Return one kind of draw that adds as much to the mean and variance as all singular ones."""
    same_value, zero_value = _coincidences(problem.design)
    chances = np.array([2 * same_value**theory.n, zero_value**theory.n])  # (2 kinds, points)
    if not chances.any():
        return RareLoss(np.zeros_like(theory.n), np.zeros_like(theory.n))

    index = np.arange(min(problem.spectrum.rank, LEADING_COLUMNS)) + 1
    sigma = problem.spectrum.at(index)
    energy = problem.signal.roots(index) ** 2
    unit = max(energy.max(), SMALLEST_FLOAT)  # The squares of the losses could overflow.
    losses = _losses_by_column(sigma, energy / unit)

    def sum_over_fitted_columns(lam_star: Array) -> Array:
        """A column loses only the share p² of its energy that it would have fitted."""
        return losses @ np.square(sigma / (sigma + lam_star)).T

    sums = in_blocks(sum_over_fitted_columns, theory.lam_star, len(sigma))  # (2, 2 kinds, points)
    mean, mean_square = (chances * sums).sum(axis=1)
    size = mean_square / np.maximum(mean, SMALLEST_FLOAT)
    return RareLoss(mean / np.maximum(size, SMALLEST_FLOAT), size * unit)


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
