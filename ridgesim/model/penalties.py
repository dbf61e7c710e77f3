"""The rules that choose λ at each n."""

from functools import cached_property

import numpy as np
from pydantic import Field

from ridgesim.errors import InputError
from ridgesim.model.kind import Kind, NonNegative, Number
from ridgesim.model.spectrum import Spectrum
from ridgesim.numerics.floats import HUGE, TINY, Array
from ridgesim.values import show


class Penalty(Kind):
    def at(self, n: Array, spectrum: Spectrum) -> Array:
        """λ at each n. `Optimal` has no such formula: it takes the theory."""
        raise NotImplementedError

    @cached_property
    def label(self) -> str:
        parts = [f"{key}={show(value)}" for key, value in self.numbers.items()]
        return ", ".join(parts).removeprefix("lam=") or self.kind


class Fixed(Penalty):
    """The same λ at every n."""

    kind = "fixed"
    lam: NonNegative

    def at(self, n: Array, spectrum: Spectrum) -> Array:
        return np.full_like(n, self.lam)


class Optimal(Penalty):
    """The λ ≥ 0 that minimises the predicted risk."""

    kind = "optimal"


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
        with np.errstate(over="ignore"):
            factor = n**-self.decay
        if not ((factor > TINY) & (factor < HUGE)).all():
            raise InputError(f"n^(−{show(self.decay)}) is outside the range of float64", "decay")
        return _product(self.scale, factor, "scale")


def _product(scale: float, factor: Array, key: str) -> Array:
    with np.errstate(over="ignore"):
        lam = scale * factor
    if scale and ((factor > 0) & ~((lam > TINY) & (lam < HUGE))).any():
        raise InputError(f"{key} = {show(scale)} puts λ outside the range of float64", key)
    return lam
