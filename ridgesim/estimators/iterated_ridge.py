"""Iterated ridge, which misses the share ψ = (λ/(x + λ))^steps of β along an eigenvalue x."""

import numpy as np

from ridgesim.errors import InputError
from ridgesim.estimators.base import Estimator, Filter, Mixture, Support
from ridgesim.model.kind import Whole
from ridgesim.numerics.contours import circle, talbot
from ridgesim.numerics.floats import Array

MANY_STEPS = 32
"""From here Talbot's curve has fewer nodes than a circle. It needs λ > 0."""
MOST_NEGATIVE_STEPS = 128
"""A negative λ needs the circle, whose nodes grow in number with the steps."""


class IteratedRidge(Estimator):
    """Ridge fitted `steps` times, each time penalising the distance from the last fit, or from 0.

    Parameters
    ----------
    steps
        How many times. Once is ridge.

    Examples
    --------
    >>> table = predict(PowerLaw(2), TopK(5), n=100, lam=0.1, estimator=IteratedRidge(4))
    >>> table.risk_theory.round(3).tolist()
    [0.062]
    """

    kind = "iterated_ridge"
    steps: Whole

    def filter(self, x: Array, lam: float) -> Filter:
        if lam <= 0:
            psi = (lam / (x + lam)) ** self.steps
            return Filter((1 - psi) / x, psi)
        logs = -self.steps * np.log1p(x / lam)
        return Filter(-np.expm1(logs) / x, np.exp(logs))

    def relative_psi(self, x: Array, lam: float) -> Array:
        distance = x + lam
        nearest = np.abs(distance).min(axis=-1, keepdims=True, initial=np.inf)
        return (nearest / distance) ** self.steps

    def mixture(self, lam: float, support: Support) -> Mixture:
        """Write ψ as a Cauchy integral, on a contour around its pole at x = −λ."""
        steps = self.steps
        if steps >= MANY_STEPS and lam > 0:
            u, du = talbot()
            distance = lam + support.floor  # From the pole to the least eigenvalue.
            nodes = (-support.floor - distance * np.expm1(-u / steps)).astype(complex)
            log_psi = u - steps * np.log1p(support.floor / lam)
            return Mixture.of(nodes, np.exp(log_psi - u / steps) * distance * du / steps)

        if steps > MOST_NEGATIVE_STEPS:
            message = f"with λ < 0, steps must be at most {MOST_NEGATIVE_STEPS}"
            raise InputError(message, "estimator")
        # The circle stays just short of the nearest eigenvalue, which may be a zero one.
        distance = lam + support.edge if support.floor else min(abs(lam), lam + support.edge)
        radius = distance * steps / (steps + 4)
        w, dw = np.array(circle(int(8 * (steps + 4)))) * radius
        with np.errstate(over="ignore", invalid="ignore"):  # Near −edge, the risk overflows too.
            return Mixture.of(lam + w, -((-lam / w) ** steps) * dw)

    def equivalent_penalty(self, lam: float) -> float:
        return lam / self.steps

    def is_ridge(self, lam: float) -> bool:
        return self.steps == 1 or lam == 0
