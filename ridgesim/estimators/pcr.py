"""Principal components regression, which ignores the eigenvalues below a threshold."""

import numpy as np

from ridgesim.estimators.base import Estimator, Filter
from ridgesim.model.kind import Positive
from ridgesim.numerics.floats import Array


class Pcr(Estimator):
    """Ridge on only those principal components of XᵀX/n whose eigenvalues reach `threshold`.

    Parameters
    ----------
    threshold
        The least eigenvalue that is kept. At λ = 0 this is principal components regression.

    Examples
    --------
    >>> predict(PowerLaw(2), TopK(5), n=100, estimator=Pcr(0.01)).risk_theory.round(3).tolist()
    [0.095]
    """

    kind = "pcr"
    threshold: Positive

    def filter(self, x: Array, lam: float) -> Filter:
        kept = x >= self.threshold
        phi = np.divide(1, x + lam, out=np.zeros_like(x), where=kept)
        return Filter(phi, psi=np.where(kept, lam * phi, 1))

    def jumps(self, lam: float) -> tuple[float, ...]:
        return (self.threshold,)

    def equivalent_penalty(self, lam: float) -> float:
        return lam + self.threshold
