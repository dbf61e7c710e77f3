"""The rules that give λ by a formula, with no need of the theory."""

import numpy as np
from pydantic import Field

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.estimators import Estimator
from ridgesim.model import formulas
from ridgesim.model.abilities import NO_LIMITS, Declaration
from ridgesim.model.formulas import Expression
from ridgesim.model.kind import NonNegative, Number
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import HUGE, TINY, Array
from ridgesim.rules.base import NEGATIVE, Rule


class InSampleSize(Rule):
    """A rule that sees nothing but n, so that it serves a whole curve of models at once."""

    def at(self, n: Array) -> Array:
        """Return λ at each n."""
        raise NotImplementedError

    def resolve(self, problem: Problem, estimator: Estimator, n: Array, tau: Array) -> Array:
        return self.at(n)


class Fixed(InSampleSize):
    """A number, or a formula in n."""

    kind = "fixed"
    lam: Number

    def at(self, n: Array) -> Array:
        return formulas.at(self.lam, n)

    def penalties(self, problem: Problem, estimator: Estimator, n: Array, tau: Array) -> Array:
        return self.at(n)  # A formula takes all the n at once.

    def declaration(self, sizes: list[float]) -> Declaration:
        some_sizes = np.array(sizes if self.formulas else sizes[:1])
        return NEGATIVE if self.at(some_sizes).min() < 0 else NO_LIMITS


class Decaying(InSampleSize):
    """λ = scale·n^(−decay)."""

    kind = "decaying"
    scale: NonNegative = Field(default=1.0, kw_only=True)
    decay: Number

    def at(self, n: Array) -> Array:
        if self.formulas:
            return np.concatenate([self.sized(size).at(np.array([size])) for size in n.tolist()])
        factor = Expression(f"n^-({self.decay})").evaluate(n=n)
        if not ((factor > TINY) & (factor < HUGE)).all():
            raise InputError(f"n^(−{show(self.decay)}) is outside the range of float64", "decay")
        return _product(self.scale, factor, "scale")


class Scaled(Rule):
    """Theorem 5's λ = nu·σₙ, times log n for `log_power`."""

    kind = "scaled"
    nu: NonNegative

    def resolve(self, problem: Problem, estimator: Estimator, n: Array, tau: Array) -> Array:
        spectrum = problem.spectrum
        if n.max() > spectrum.rank:
            sizes = f"n = {show(n.max())} and d = {show(spectrum.rank)}"
            raise InputError(f"nu scales λ by σₙ, which needs n ≤ d, but {sizes}", "nu")
        if spectrum.at(n.max()) <= TINY:
            raise InputError(f"σₙ at n = {show(n.max())} is too small for float64", "nu")
        return _product(self.nu, spectrum.penalty_scale(n), "nu")


def _product(scale: float, factor: Array, key: str) -> Array:
    """Return scale·factor, and blame the parameter called `key` if float64 cannot hold that."""
    with np.errstate(over="ignore"):
        lam = scale * factor
    is_lost = (factor > 0) & ~((lam > TINY) & (lam < HUGE))
    if scale and is_lost.any():
        raise InputError(f"{key} = {show(scale)} puts λ outside the range of float64", key)
    return lam
