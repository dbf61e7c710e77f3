"""Gradient descent, whose every step multiplies the error along an eigenvalue x by 1 − ηx."""

import numpy as np

from ridgesim.errors import InputError
from ridgesim.estimators.base import (
    LEAST_LOG_RESIDUAL,
    Estimator,
    Filter,
    Mixture,
    Support,
    penalised,
)
from ridgesim.model.kind import Positive, Whole
from ridgesim.numerics.contours import circle, talbot
from ridgesim.numerics.floats import Array

MANY_STEPS = 32
"""From here Talbot's curve keeps clear of its mirror image, and has fewer nodes than a circle."""
EXACT_STEP = 1e-13
"""Where step_size·(x + λ) is this near to 1, it is 1 but for the rounding of the eigenvalue x."""
LEAST_RADIUS = 1e-9
"""A smaller contour around the factors 1 − ηx would lose their digits."""
LOG_ALIASING = 32
"""A circle's nodes leave an error of exp(−this)."""


class GradientDescent(Estimator):
    """Gradient descent from b = 0, for `steps` steps of b ← b − step_size·(Xᵀ(Xb − y)/n + λb).

    Parameters
    ----------
    step_size
        It must be below 2 over the largest eigenvalue of XᵀX/n + λ.
    steps
        How many to take.

    Examples
    --------
    >>> estimator = GradientDescent(step_size=0.5, steps=100)
    >>> predict(PowerLaw(2), TopK(5), n=100, estimator=estimator).risk_theory.round(3).tolist()
    [0.07]
    """

    kind = "gradient_descent"
    step_size: Positive
    steps: Whole

    def filter(self, x: Array, lam: float) -> Filter:
        log_size, is_negative = self._remaining(x, lam)
        remaining = np.where(is_negative, -1, 1) * np.exp(log_size)
        fitted = np.where(is_negative, 1 - remaining, -np.expm1(log_size))
        return penalised(x, lam, remaining, fitted)

    def relative_psi(self, x: Array, lam: float) -> Array:
        log_size, is_negative = self._remaining(x, lam)
        largest = log_size.max(axis=-1, keepdims=True, initial=-np.inf)
        if lam or np.isinf(largest).any():
            return super().relative_psi(x, lam)
        return np.where(is_negative, -1, 1) * np.exp(log_size - largest)

    def largest_penalty(self, top: float) -> float:
        return 2 / self.step_size - top

    def _remaining(self, x: Array, lam: float) -> tuple[Array, np.ndarray]:
        """Return log |1 − η(x + λ)|^steps, and where that power is negative.

        The logarithm keeps the digits of 1 less the power.
        """
        self._require_stable(float(x.max(initial=0)) + lam, "this draw's")
        step = self.step_size * (x + lam)
        step = np.where(np.abs(step - 1) < EXACT_STEP, 1, step)
        with np.errstate(divide="ignore"):
            log_size = self.steps * np.log1p(np.where(step < 1, -step, step - 2))
        return log_size, (step > 1) & (self.steps % 2 == 1)

    def mixture(self, lam: float, support: Support) -> Mixture:
        """Write w^steps as a Cauchy integral, on a contour around the factors w = 1 − η(x + λ)."""
        self._require_stable(support.top + lam, "the predicted")
        eta = self.step_size
        steps = self.steps

        # The factors run from −overshoot to 1 − η·slowest, so they lie within this radius.
        slowest = support.floor + lam if support.floor else 0
        overshoot = eta * (support.top + lam) - 1
        log_radius = np.log1p(max(-eta * slowest, overshoot - 1, LEAST_RADIUS - 1))

        if steps < MANY_STEPS:
            count = int(10 * steps + LOG_ALIASING)
            w, dw = np.array(circle(count)) * np.exp(log_radius + LOG_ALIASING / count)
            return Mixture.of((w - 1) / eta, w**steps * dw / eta, lam)

        u, du = talbot()
        log_w = log_radius + u / steps
        nodes = np.expm1(log_w) / eta
        log_power = u + max(steps * log_radius, LEAST_LOG_RESIDUAL)
        residues = np.exp(log_power + log_w) * du / (steps * eta)
        if overshoot > 0:  # Some factors are negative, and take the curve's mirror image.
            sign = 1 if steps % 2 else -1
            nodes = np.append(nodes, -2 / eta - nodes.conj())
            residues = np.append(residues, sign * residues.conj())
        return Mixture.of(nodes, residues, lam)

    def equivalent_penalty(self, lam: float) -> float:
        return lam + 1 / (self.step_size * self.steps)

    def _require_stable(self, largest: float, whose: str) -> None:
        """Refuse a step size that diverges on the `largest` eigenvalue of XᵀX/n + λ."""
        if self.step_size * largest >= 2:
            raise InputError(
                f"{self.label} diverges: {whose} largest eigenvalue of XᵀX/n + λ is {largest:.4g}, "
                f"so step_size must be below {2 / largest:.4g}",
                "estimator",
            )
