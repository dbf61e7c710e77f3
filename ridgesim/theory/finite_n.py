"""The next order of the theory: the offset of the means of V, B and R, and their spreads.

Everything here is relative to the theory's own value. `limit_law` has the derivation.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgesim.model.designs import GAUSSIAN_KURTOSIS
from ridgesim.model.problem import Problem
from ridgesim.model.series import Series
from ridgesim.numerics.floats import EPS, Array
from ridgesim.numerics.measure import Measure
from ridgesim.theory import random_signs
from ridgesim.theory.limit_law import BIAS, VARIANCE, LimitLaw, omitted_covariance
from ridgesim.theory.moments import DEGREE, Moments
from ridgesim.theory.risk import Prediction

LEAST_DF2 = 1e-100
"""Below this, at an absurdly large λ, the sixth powers of p underflow."""
ABOVE_ROUNDING = 1e6
"""An offset or a spread is reported if it stands so many times above its rounding error."""
OMITTED_DEGREE = 8
"""`NextOrder.omitted_variances` needs moments of this degree."""


class Fluctuation(NamedTuple):
    """The `offset` of the mean ratio from 1, and the standard deviation of one trial's ratio.

    `allowance` is the size of the next order, which is about the square of the offset's parts.
    """

    offset: Array
    spread: Array
    allowance: Array

    def where(self, exists: np.ndarray | bool, otherwise: float) -> "Fluctuation":
        """Keep all three fields where the quantity `exists`, and put `otherwise` elsewhere."""
        return Fluctuation(*np.where(exists, self, otherwise))


def applies(problem: Problem) -> bool:
    """Say whether the limit law knows the design's bracket [A,B]."""
    design = problem.design
    independent = design.kurtosis is not None and not design.mixes(problem.spectrum)
    return independent and (design.fixed_norm or not design.scales_rows)


def sphere_allowance(offset: Array, dimension: float) -> Array:
    """Return how far an offset may be wrong on a sphere. It is 0 for an infinite `dimension`.

    The sphere's bracket is that of a large d. Its true fourth moments are d/(d + 2) as large.
    """
    return np.abs(offset) * 2 / (dimension + 2)


def without_noise(offset: Array, terms: Array, n: Array) -> Array:
    """Put NaN for each offset that is mostly the rounding of `terms` of this size.

    At d = n they grow without limit as λ falls, and yet cancel down to the order of 1/n.
    """
    return np.where(np.abs(offset) + 1 / n > ABOVE_ROUNDING * EPS * terms, offset, np.nan)


class NextOrder:
    """The fluctuations at each point of `theory`. Unless the law `applies`, a Gaussian's."""

    def __init__(self, problem: Problem, theory: Prediction, moments: Moments) -> None:
        """Work out the fluctuations of V and of B, and their covariance, none of which need τ."""
        design = problem.design
        known = applies(problem)
        self.theory = theory
        self.moments = moments
        self.sampled_noise = problem.sampled_noise
        self.kurtosis = design.kurtosis if known and design.kurtosis else GAUSSIAN_KURTOSIS
        self.sphere = problem.spectrum.dimension if known and design.fixed_norm else math.inf

        with np.errstate(all="ignore"):
            self._signal_form = random_signs.signal_form(problem, theory, moments.of_degree(DEGREE))
            self._between_signs = random_signs.variance_between_signs(problem, theory)
            self._law = self._law_for(moments.of_degree(DEGREE))
            # What each second derivative of F is at leading order, for a w of unit norm.
            self._units = {VARIANCE: theory.n * theory.variance, BIAS: -theory.n / theory.slack}
            self._units[VARIANCE][(theory.df2 < LEAST_DF2) | (theory.slack == 0)] = np.nan
            self.variance = self._fluctuation(VARIANCE)
            self.bias = self._fluctuation(BIAS)
            self.covariance = self._relative(self._law.covariance(VARIANCE, BIAS), VARIANCE, BIAS)

    @property
    def spreads(self) -> Array:
        """Return the spreads of V, of B, and of a risk that is half of each, as (3, points).

        The matched tail is chosen by these values, so a change to them changes the draws.
        """
        variance = self.variance.spread
        bias = self.bias.spread
        risk = _root(variance**2 + bias**2 + 2 * self.covariance) / 2
        return np.array([variance, bias, risk])

    def shares(self, tau: Array | float) -> tuple[Array, Array]:
        """Return the variance's and the bias's shares of the risk."""
        with np.errstate(all="ignore"):
            variance = tau**2 * self.theory.variance
            risk = variance + self.theory.bias
            return variance / risk, self.theory.bias / risk

    def at(self, tau: Array | float) -> dict[str, Fluctuation]:
        """Return each quantity's fluctuation. It is NaN where the theory is 0 or infinite."""
        variance = self.variance
        risk = self._of_risk(tau)
        if self.sampled_noise and np.any(tau):
            no_bias = np.zeros_like(self.theory.bias)
            variance = variance._replace(spread=self._spread_with_sampled_noise(no_bias, 1))
            risk = risk._replace(spread=self._spread_with_sampled_noise(self.theory.bias, tau))
        bias = self.bias
        if self._between_signs.any():
            _, bias_share = self.shares(tau)
            from_signs = np.sqrt(self._between_signs)
            bias = bias._replace(spread=np.hypot(bias.spread, from_signs))
            risk = risk._replace(spread=np.hypot(risk.spread, bias_share * from_signs))
        return {
            "variance": variance.where(tau > 0, np.nan),
            "bias": bias.where(self.theory.bias > 0, np.nan),
            "risk": risk,
        }

    def omitted_variances(self, tau: Array | float) -> dict[str, Array]:
        """Estimate what each quantity's squared spread lacks. It is negative for signs."""

        def omitted(ab: str, cd: str) -> Array:
            covariance = omitted_covariance(self._law, self.moments, ab, cd)
            return np.nan_to_num(self._relative(covariance, ab, cd))

        variance_share, bias_share = self.shares(tau)
        with np.errstate(all="ignore"):
            variance = omitted(VARIANCE, VARIANCE)
            bias = omitted(BIAS, BIAS)
            risk = variance_share**2 * variance + bias_share**2 * bias
            risk += 2 * variance_share * bias_share * omitted(VARIANCE, BIAS)
        return {"variance": variance, "bias": bias, "risk": risk}

    def rounding_variances(self, tau: Array | float) -> dict[str, Array]:
        """Estimate what rounding may add to each quantity's squared spread."""
        variance_share, bias_share = self.shares(tau)
        with np.errstate(all="ignore"):
            variance, bias = (
                np.nan_to_num(self._relative(self._law.covariance_rounding(ab), ab, ab))
                for ab in (VARIANCE, BIAS)
            )
            risk = variance_share**2 * variance + bias_share**2 * bias
        return {"variance": variance, "bias": bias, "risk": risk}

    @cached_property
    def gaussian_offsets(self) -> dict[str, Array]:
        """Return the offsets that V and B would have under a Gaussian design."""
        with np.errstate(all="ignore"):
            return {
                name: self._offset(self._law.mean_shifts(ab)[0], ab)
                for name, ab in (("variance", VARIANCE), ("bias", BIAS))
            }

    def _law_for(self, moments: Moments) -> LimitLaw:
        return LimitLaw(self.theory, moments, self.kurtosis, self.sphere, self._signal_form)

    def _relative(self, covariance: Array, ab: str, cd: str) -> Array:
        return covariance / self._units[ab] / self._units[cd]

    def _offset(self, mean_shift: Array, ab: str) -> Array:
        return without_noise(mean_shift / self._units[ab], 1 / self.theory.slack, self.theory.n)

    def _fluctuation(self, ab: str) -> Fluctuation:
        """Return the fluctuation of the derivative of F that `ab` names: VARIANCE or BIAS."""
        unit = self._units[ab]
        gaussian, of_design = self._law.mean_shifts(ab)
        offset = self._offset(gaussian + of_design, ab)
        spread = _root(self._law.covariance(ab, ab)) / np.abs(unit)

        allowance = ((np.abs(gaussian) + np.abs(of_design)) / unit) ** 2
        allowance += sphere_allowance(offset, self.sphere)
        return Fluctuation(offset, spread, allowance)

    def _of_risk(self, tau: Array | float) -> Fluctuation:
        """Weigh the variance and the bias by their shares. One with no share may be NaN."""
        variance_share, bias_share = self.shares(tau)
        variance = self.variance.where(variance_share > 0, 0)
        bias = self.bias.where(bias_share > 0, 0)
        covariance = np.where(variance_share * bias_share > 0, self.covariance, 0)

        apart = np.hypot(variance_share * variance.spread, bias_share * bias.spread)
        together = variance_share * bias_share * covariance
        return Fluctuation(
            offset=variance_share * variance.offset + bias_share * bias.offset,
            spread=_root(apart**2 + 2 * together),
            allowance=variance_share * variance.allowance + bias_share * bias.allowance,
        )

    def _spread_with_sampled_noise(self, bias: Array, tau: Array | float) -> Array:
        """Return the spread of the risk, which is then a bias with one more coordinate."""
        theory = self.theory
        with np.errstate(all="ignore"):
            energy = bias * (theory.slack / theory.n) + tau**2  # This is Σw².
            law = self._law_for(self.moments.of_degree(DEGREE).with_noise(tau**2 / energy))
            spread = _root(law.covariance(BIAS, BIAS)) * energy / (bias + tau**2 * theory.variance)
        return np.where(np.isnan(self.variance.spread), np.nan, spread)


def spreads(problem: Problem, theory: Prediction, signal: Series | Measure | None = None) -> Array:
    """Return `NextOrder.spreads` alone. `signal` gives the sums of w⁴."""
    moments = Moments.of(
        theory, signal if problem.averages_signs or not problem.design.gaussian else None
    )
    return NextOrder(problem, theory, moments).spreads


def _root(variance: Array) -> Array:
    """Take a square root. For signs a variance can be zero, and rounding can leave it negative."""
    return np.sqrt(np.maximum(variance, 0))
