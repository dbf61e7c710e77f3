"""The rules that choose λ at each n."""

from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model import formulas
from ridgesim.model.formulas import Expression
from ridgesim.model.kind import Kind, NonNegative, Number, written
from ridgesim.model.spectrum import Spectrum
from ridgesim.numerics.floats import HUGE, TINY, Array


class Penalty(Kind):
    def at(self, n: Array, spectrum: Spectrum) -> Array:
        """λ at each n. `Edge` and `Optimal` have no such formula: they take the theory."""
        raise NotImplementedError

    @cached_property
    def label(self) -> str:
        parts = [f"{key}={written(value)}" for key, value in self.parameters.items()]
        return ", ".join(parts).removeprefix("lam=") or self.kind


class Fixed(Penalty):
    """A number, or a formula in n."""

    kind = "fixed"
    lam: Number

    def at(self, n: Array, spectrum: Spectrum) -> Array:
        return formulas.at(self.lam, n)


class Edge(Penalty):
    """A multiple of the predicted smallest non-zero eigenvalue of XXᵀ/n."""

    kind = "edge"
    edge: Annotated[Number, Field(gt=-1)]


class Optimal(Penalty):
    """The λ ≥ 0 that minimises the predicted risk."""

    kind = "optimal"


class OptimalSigned(Optimal):
    """The λ above −edge that minimises the predicted risk."""

    kind = "optimal_signed"


class Tuned(Optimal):
    """Each trial's λ ≥ 0 that minimises the quantity `criterion`. Its theory is `optimal`'s."""

    criterion: ClassVar[str]
    needs_responses: ClassVar[bool] = True


class ByGcv(Tuned):
    kind = criterion = "gcv"


class ByLeaveOneOut(Tuned):
    kind = criterion = "loo"


class Oracle(Tuned):
    kind, criterion = "oracle", "risk"
    needs_responses = False


def is_negative(rule: Penalty, n: float) -> bool:
    """Whether it gives, or may give, a λ below 0 at this n."""
    own = rule.sized(n).numbers if isinstance(rule, Fixed | Edge) else {}
    return isinstance(rule, OptimalSigned) or min(own.values(), default=0) < 0


class Scaled(Penalty):
    """Theorem 5's λ = nu·σₙ, times log n for `log_power`."""

    kind = "scaled"
    nu: NonNegative

    def at(self, n: Array, spectrum: Spectrum) -> Array:
        if n.max() > spectrum.rank:
            sizes = f"n = {show(n.max())} and d = {show(spectrum.rank)}"
            raise InputError(f"nu scales λ by σₙ, which needs n ≤ d, but {sizes}", "nu")
        if spectrum.at(n.max()) <= TINY:
            raise InputError(f"σₙ at n = {show(n.max())} is too small for float64", "nu")
        return _product(self.nu, spectrum.penalty_scale(n), "nu")


class Decaying(Penalty):
    """λ = scale·n^(−decay)."""

    kind = "decaying"
    scale: NonNegative = Field(default=1.0, kw_only=True)
    decay: Number

    def at(self, n: Array, spectrum: Spectrum) -> Array:
        factor = Expression(f"n^-({self.decay})").evaluate(n=n)
        if not ((factor > TINY) & (factor < HUGE)).all():
            raise InputError(f"n^(−{show(self.decay)}) is outside the range of float64", "decay")
        return _product(self.scale, factor, "scale")


def _product(scale: float, factor: Array, key: str) -> Array:
    with np.errstate(over="ignore"):
        lam = scale * factor
    if scale and ((factor > 0) & ~((lam > TINY) & (lam < HUGE))).any():
        raise InputError(f"{key} = {show(scale)} puts λ outside the range of float64", key)
    return lam
