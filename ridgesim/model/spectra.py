"""The spectra that a formula gives. A new one is a class here, with `log_at` and `remainder`."""

import math
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from ridgesim.errors import InputError
from ridgesim.model.formulas import Expression
from ridgesim.model.kind import Dimension, NonNegative, Number, Positive
from ridgesim.model.spectrum import (
    FIRST_INTEGRATED,
    LAST_INDEX,
    ON_BOUNDARY,
    Spectrum,
    Steps,
    power_remainder,
)
from ridgesim.numerics.floats import Array

Exponent = Annotated[NonNegative, Field(le=1000)]
LOG_VANISHED = 1e4
"""Terms that have fallen by this much in logarithm add nothing to a sum."""
MACLAURIN_START = 4000
"""From an index so many times the exponent, one correction leaves a power sum right to 1e-16."""


def dimension_formulas(d_over_n: object) -> dict[str, Any]:
    """Write `d_over_n`, if it is given, as a formula for d."""
    if d_over_n is None:
        return {}
    return {"d": Expression(f"max(1, ({d_over_n}) * n)"), "d_over_n": None}


class Formula(Spectrum):
    """A spectrum with d terms, or with round(d_over_n·n) of them at sample size n."""

    d: Dimension = Field(default=math.inf, kw_only=True)
    d_over_n: Positive | None = Field(default=None, kw_only=True)

    def check(self) -> None:
        if self.d_over_n is not None and self.d != math.inf:
            raise InputError("give d or d_over_n, not both", "d_over_n")

    def require_trace(self) -> None:
        if self.d == math.inf and self.remainder(1, 0, 1)[1] == math.inf:
            message = f"{self.label} has an infinite trace at d = inf: give a finite d or d_over_n"
            raise InputError(message, next(iter(self.parameters), None))

    @property
    def parameters(self) -> dict[str, Any]:
        """Return the given parameters, with `d` and `d_over_n` last."""
        given = super().parameters.items()
        return dict(sorted(given, key=lambda item: item[0] in ("d", "d_over_n")))

    @property
    def formulas(self) -> dict[str, Any]:
        return super().formulas | dimension_formulas(self.d_over_n)

    @property
    def rank(self) -> float:
        self.require_numbers()
        return self.d


class PowerLaw(Formula):
    """σᵢ = i^(−alpha), the paper's model (I). alpha ≤ 1 needs a finite d.

    Parameters
    ----------
    alpha
        The exponent, from 0.
    d, d_over_n
        The number of eigenvalues, or that over n. Without either it is infinite.

    Examples
    --------
    >>> PowerLaw(2).at([1, 2, 4]).round(4).tolist()
    [1.0, 0.25, 0.0625]
    """

    kind = "power_law"
    formula = r"i^{-\alpha}"
    alpha: Exponent

    def log_at(self, i: Array) -> Array:
        return -self.alpha * np.log(i)

    def remainder(self, power: float, decay: float, first: float) -> tuple[float, float]:
        """Sum the terms i^(−s) by Euler–Maclaurin: their integral from I + ½, and a correction."""
        s = self.alpha * power + decay
        if s < 1 + ON_BOUNDARY:
            return first, math.inf
        # A power of 2 ends one of the usual panels, whose rules are known already.
        start = max(first, 2.0 ** math.ceil(math.log2(MACLAURIN_START * s)))
        x = start + 0.5
        log_integral = (1 - s) * math.log(x) - math.log(s - 1)
        return start, log_integral + math.log1p(-(s / x) * ((s - 1) / x) / 24)

    def far(self, log_i: Array) -> tuple[Any, Any]:
        return -self.alpha, 0.0


class LogPower(Formula):
    """σᵢ = i^(−1)·(1 + log i)^(−alpha), the paper's model (II). alpha ≤ 1 needs a finite d.

    Parameters
    ----------
    alpha
        The exponent of the logarithm, which is the paper's α′.
    d, d_over_n
        The number of eigenvalues, or that over n. Without either it is infinite.

    Examples
    --------
    >>> LogPower(2).at([1, 10]).round(4).tolist()
    [1.0, 0.0092]
    """

    kind = "log_power"
    formula = r"i^{-1}(1 + \log i)^{-\alpha}"
    alpha: Exponent

    def log_at(self, i: Array) -> Array:
        return -np.log(i) - self.alpha * np.log1p(np.log(i))

    def remainder(self, power: float, decay: float, first: float) -> tuple[float, float]:
        """Integrate the terms in t = 1 + log i, where they are exp(−rate·(t − 1))·t^(−order)."""
        start = max(first, FIRST_INTEGRATED)
        t = 1 + math.log(start)
        rate = power + decay - 1
        order = self.alpha * power

        if rate > ON_BOUNDARY:
            # The trapezoid rule in v = log(t′ − t) converges geometrically. e⁻⁴⁵ is below rounding.
            step = 0.125
            v = np.arange(-45, math.log(LOG_VANISHED / rate), step)
            log_terms = v - rate * (t - 1 + np.exp(v)) - order * np.log(t + np.exp(v))
            return start, float(np.logaddexp.reduce(log_terms)) + math.log(step)
        if rate < -ON_BOUNDARY or order <= 1:
            return start, math.inf
        return start, (1 - order) * math.log(t) - math.log(order - 1)

    def far(self, log_i: Array) -> tuple[Any, Any]:
        return -1.0, -self.alpha * np.log1p(log_i)

    def penalty_scale(self, n: Array) -> Array:
        return super().penalty_scale(n) * np.log(n)


class Staircase(Formula):
    """σᵢ = p^(−s) for q^s ≤ i < q^(s+1). p ≤ q needs a finite d.

    Parameters
    ----------
    p
        The ratio of one step's height to the next's, from 1.
    q
        The ratio of one step's length to the last's, above 1.
    d, d_over_n
        The number of eigenvalues, or that over n. Without either it is infinite.

    Examples
    --------
    >>> Staircase(p=4, q=2).at([1, 2, 3, 4]).round(4).tolist()
    [1.0, 0.25, 0.25, 0.0625]
    """

    kind = "staircase"
    formula = r"p^{-\lfloor \log_q i \rfloor}"
    p: Annotated[Number, Field(ge=1)]
    q: Annotated[Number, Field(ge=1.001, le=1e30)]

    @cached_property
    def steps(self) -> Steps:
        s = np.arange(math.log(LAST_INDEX, self.q))
        # The factor stops a power that rounding left just above a whole number from passing it.
        return Steps(-s * math.log(self.p), np.ceil(self.q ** (s + 1) * (1 - 1e-15)) - 1)

    def log_at(self, i: Array) -> Array:
        return self.steps.at(np.minimum(i, self.steps.length))

    def remainder(self, power: float, decay: float, first: float) -> tuple[float, float]:
        """Sum from the end of a step. The later steps' sums form a geometric series."""
        assert self.steps.ends is not None
        step = int(self.steps.level(np.array(max(first, FIRST_INTEGRATED))))
        start = float(self.steps.ends[step])

        log_q = math.log(self.q)
        log_ratio = (1 - decay) * log_q - power * math.log(self.p)
        if log_ratio > -ON_BOUNDARY:
            return start, math.inf
        # The integral of i^(−decay) from 1 to q.
        first_step = log_q if decay == 1 else math.expm1((1 - decay) * log_q) / (1 - decay)
        return start, (step + 1) * log_ratio + math.log(first_step / -math.expm1(log_ratio))


class Exponential(Formula):
    """σᵢ = exp(−rate·(i − 1)).

    Parameters
    ----------
    rate
        The fall in log σ from one eigenvalue to the next.
    d, d_over_n
        The number of eigenvalues, or that over n. Without either it is infinite.

    Examples
    --------
    >>> Exponential(1).at([1, 2]).round(3).tolist()
    [1.0, 0.368]
    """

    kind = "exponential"
    formula = r"e^{-\mathrm{rate}\,(i - 1)}"
    rate: Annotated[Number, Field(ge=1e-100, le=700)]

    def log_at(self, i: Array) -> Array:
        return -self.rate * (i - 1)

    def remainder(self, power: float, decay: float, first: float) -> tuple[float, float]:
        if power == 0:
            return power_remainder(decay, first)
        if power < 0:
            return first, math.inf
        vanished = min(2 * first + LOG_VANISHED / (self.rate * power), LAST_INDEX)
        return vanished // 1 + 1, -math.inf

    def far(self, log_i: Array) -> tuple[Any, Any]:
        return 0.0, -self.rate * np.expm1(log_i)


class Isotropic(Formula):
    """σᵢ = 1. It needs a finite d, unless it is a `test_spectrum`.

    Parameters
    ----------
    d, d_over_n
        The number of eigenvalues, or that over n.

    Examples
    --------
    >>> predict(Isotropic(d_over_n=2), TopK(1), n=50).d.tolist()
    [100.0]
    """

    kind = "isotropic"
    formula = "1"

    def log_at(self, i: Array) -> Array:
        return np.zeros_like(i)

    def remainder(self, power: float, decay: float, first: float) -> tuple[float, float]:
        return power_remainder(decay, first)

    def far(self, log_i: Array) -> tuple[Any, Any]:
        return 0.0, 0.0
