"""Gradient flow, which misses the share exp(−t·x) of β along an eigenvalue x of XᵀX/n."""

import math
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator

from ridgesim.common.values import is_infinite, number
from ridgesim.errors import InputError
from ridgesim.estimators.base import (
    LEAST_LOG_RESIDUAL,
    Estimator,
    Filter,
    Mixture,
    Support,
    penalised,
)
from ridgesim.numerics.contours import talbot
from ridgesim.numerics.floats import Array

SHORTEST_TIME = 1e-150
LONGEST_TIME = 1e300
"""Outside these, the variance or 1/time would leave the range of float64."""


def _time(value: Any) -> float | str:
    """Read a time, which is a number, infinity or "optimal"."""
    if str(value).lower() == "optimal":
        return "optimal"
    if is_infinite(value):
        return math.inf
    with suppress(InputError):
        if SHORTEST_TIME <= number(value) <= LONGEST_TIME:
            return number(value)
    raise InputError(
        f"must be optimal, inf, or a number from {SHORTEST_TIME:g} to {LONGEST_TIME:g}"
    )


class GradientFlow(Estimator):
    """Gradient descent in continuous time, db/dt = −Xᵀ(Xb − y)/n − λb, from b = 0 until `time`.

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

    def until(self, time: float) -> Self:
        """Return the same flow, stopped at this time."""
        parameters = self.parameters.copy()
        parameters["time"] = time
        return type(self)(**parameters)

    def filter(self, x: Array, lam: float) -> Filter:
        exponent = -float(self.time) * (x + lam)
        return penalised(x, lam, np.exp(exponent), -np.expm1(exponent))

    def relative_psi(self, x: Array, lam: float) -> Array:
        if lam:
            return self.filter(x, lam).psi
        return np.exp(-float(self.time) * (x - x.min(axis=-1, keepdims=True, initial=np.inf)))

    def mixture(self, lam: float, support: Support) -> Mixture:
        """Write exp(−t·(x + λ)) as an inverse Laplace transform, along Talbot's curve."""
        time = float(self.time)
        u, du = talbot()
        # The curve is moved up to the slowest rate, which keeps the digits of a tiny bias.
        slowest = support.floor + lam if support.floor else 0
        nodes = u / time - slowest
        residues = np.exp(u + max(-time * slowest, LEAST_LOG_RESIDUAL)) * du / time
        return Mixture.of(nodes, residues, lam)

    def equivalent_penalty(self, lam: float) -> float:
        return lam + 1 / float(self.time)

    def is_ridge(self, lam: float) -> bool:
        return self.time == math.inf
