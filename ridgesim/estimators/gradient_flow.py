import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from ridgesim.errors import InputError
from ridgesim.estimators.base import Estimator, Filter, Mixture, Support, penalised, talbot
from ridgesim.numerics.floats import Array
from ridgesim.values import is_infinite, number

TIMES = (1e-150, 1e300)


def _time(value: Any) -> float | str:
    if str(value).lower() == "optimal":
        return "optimal"
    if is_infinite(value):
        return math.inf
    if not TIMES[0] <= number(value) <= TIMES[1]:
        raise InputError(f"must be optimal, or a number from {TIMES[0]:g}")
    return number(value)


class GradientFlow(Estimator):
    """db/dt = −Xᵀ(Xb − y)/n − λb, from 0 until `time`.

    Parameters
    ----------
    time
        When to stop, or "optimal" for the time that minimises the predicted risk.

    Examples
    --------
    >>> table = predict(PowerLaw(2), TopK(5), n=100, estimator=GradientFlow("optimal"))
    >>> table.time.round().tolist()
    [25.0]
    """

    kind = "gradient_flow"
    time: Annotated[float | Literal["optimal"], BeforeValidator(_time)]

    def filter(self, x: Array, lam: float) -> Filter:
        exponent = -float(self.time) * (x + lam)
        return penalised(x, lam, np.exp(exponent), -np.expm1(exponent))

    def mixture(self, lam: float, support: Support) -> Mixture:
        time, (u, du) = float(self.time), talbot()
        slowest = support.floor + lam if support.floor else 0
        return Mixture.of(u / time - slowest, np.exp(u - time * slowest) * du / time, lam)

    def equivalent_penalty(self, lam: float) -> float:
        return lam + 1 / float(self.time)

    def is_ridge(self, lam: float) -> bool:
        return self.time == math.inf
