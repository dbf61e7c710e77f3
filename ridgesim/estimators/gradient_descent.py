import numpy as np

from ridgesim.errors import InputError
from ridgesim.estimators.base import Estimator, Filter, Mixture, Support, circle, penalised, talbot
from ridgesim.model.kind import Positive, Whole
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
    """So many `steps` of b ← b − step_size·(Xᵀ(Xb − y)/n + λb), from 0.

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
        self._require_stable(float(x.max(initial=0)) + lam, "this draw's")
        step = self.step_size * (x + lam)
        step = np.where(np.abs(step - 1) < EXACT_STEP, 1, step)
        with np.errstate(divide="ignore"):
            logs = self.steps * np.log1p(np.where(step < 1, -step, step - 2))
        flipped = (step > 1) & (self.steps % 2 == 1)
        remaining = np.where(flipped, -1, 1) * np.exp(logs)
        return penalised(x, lam, remaining, np.where(flipped, 1 - remaining, -np.expm1(logs)))

    def mixture(self, lam: float, support: Support) -> Mixture:
        """Each step multiplies the error by 1 − ηx, and the contour runs around those factors."""
        self._require_stable(support.top + lam, "the predicted")
        eta, k = self.step_size, self.steps
        slowest = support.floor + lam if support.floor else 0
        overshoot = eta * (support.top + lam) - 1
        log_reach = np.log1p(max(-eta * slowest, overshoot - 1, LEAST_RADIUS - 1))
        if k < MANY_STEPS:
            count = int(10 * k + LOG_ALIASING)
            w, dw = np.array(circle(count)) * np.exp(log_reach + LOG_ALIASING / count)
            return Mixture.of((w - 1) / eta, w**k * dw / eta, lam)
        u, du = talbot()
        log_w = log_reach + u / k
        nodes, residues = np.expm1(log_w) / eta, np.exp((k + 1) * log_w) * du / (k * eta)
        if overshoot > 0:  # Some factors are negative, and take the mirror image.
            nodes = np.append(nodes, -2 / eta - nodes.conj())
            residues = np.append(residues, (1 if k % 2 else -1) * residues.conj())
        return Mixture.of(nodes, residues, lam)

    def equivalent_penalty(self, lam: float) -> float:
        return lam + 1 / (self.step_size * self.steps)

    def _require_stable(self, largest: float, whose: str) -> None:
        if self.step_size * largest >= 2:
            raise InputError(
                f"{self.label} diverges: {whose} largest eigenvalue of XᵀX/n + λ is {largest:.4g}, "
                f"so step_size must be below {2 / largest:.4g}",
                "estimator",
            )
