import numpy as np

from ridgesim.errors import InputError
from ridgesim.estimators.base import Estimator, Filter, Mixture, Support, circle, talbot
from ridgesim.model.kind import Whole
from ridgesim.numerics.floats import Array

MANY_STEPS = 32
"""From here Talbot's curve has fewer nodes than a circle. It needs λ > 0."""
MOST_NEGATIVE_STEPS = 128


class IteratedRidge(Estimator):
    """Ridge `steps` times from 0, each penalising the distance from the last.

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

    def mixture(self, lam: float, support: Support) -> Mixture:
        """ψ = (λ/(x + λ))^steps, whose pole the contour runs around."""
        k = self.steps
        if k >= MANY_STEPS and lam > 0:
            (u, du), reach = talbot(), lam + support.floor
            nodes = (-support.floor - reach * np.expm1(-u / k)).astype(complex)
            log_psi = u - k * np.log1p(support.floor / lam)
            return Mixture.of(nodes, np.exp(log_psi - u / k) * reach * du / k)
        if k > MOST_NEGATIVE_STEPS:
            raise InputError(
                f"with λ < 0, steps must be at most {MOST_NEGATIVE_STEPS}", "estimator"
            )
        clear = lam + support.edge if support.floor else min(abs(lam), lam + support.edge)
        w, dw = np.array(circle(int(8 * (k + 4)))) * (clear * k / (k + 4))
        return Mixture.of(lam + w, -((-lam / w) ** k) * dw)

    def equivalent_penalty(self, lam: float) -> float:
        return lam / self.steps

    def is_ridge(self, lam: float) -> bool:
        return self.steps == 1 or lam == 0
