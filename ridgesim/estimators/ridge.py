"""Ridge, which misses the share λ/(x + λ) of β along an eigenvalue x of XᵀX/n."""

from ridgesim.estimators.base import Estimator, Filter
from ridgesim.numerics.floats import Array


class Ridge(Estimator):
    """The minimiser of ‖y − Xb‖² + nλ‖b‖², and its limit at λ = 0.

    Examples
    --------
    >>> predict(Isotropic(d=50), TopK(1), n=100, estimator=Ridge()).risk_theory.tolist()
    [1.0]
    """

    kind = "ridge"

    def filter(self, x: Array, lam: float) -> Filter:
        return Filter(1 / (x + lam), lam / (x + lam))

    def is_ridge(self, lam: float) -> bool:
        return True
