"""A quantity for every noise level at once, so that a list of τ costs no more than one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgesim.numerics.floats import Array

POWERS = {"signal": 0, "noise": 2, "cross": 1}
"""The power of τ that multiplies each term."""


@dataclass(frozen=True)
class Terms:
    """The value signal + τ²·noise + τ·cross. A term that is None is absent.

    The cross term has mean zero, so only sampled noise has one.
    """

    signal: Array | None = None
    noise: Array | None = None
    cross: Array | None = None

    @classmethod
    def squared_norm(cls, signal: Array, noise: Array) -> "Terms":
        """Expand ‖signal + τ·noise‖², along the last axis."""
        return cls(np.vecdot(signal, signal), np.vecdot(noise, noise), 2 * np.vecdot(signal, noise))

    @classmethod
    def joined(cls, parts: Sequence["Terms"], axis: int) -> "Terms":
        """Concatenate each term of the parts along an axis."""
        joined = {}
        for name, _ in parts[0].items():
            joined[name] = np.concatenate([getattr(part, name) for part in parts], axis)
        return cls(**joined)

    @classmethod
    def unknown(cls, shape: tuple[int, ...], has_cross: bool) -> "Terms":
        """Return a risk that is all NaN, to be filled in."""
        cross = np.full(shape, np.nan) if has_cross else None
        return cls(np.full(shape, np.nan), np.full(shape, np.nan), cross)

    @property
    def is_unknown(self) -> np.ndarray:
        """Where any term is NaN."""
        return np.logical_or.reduce([np.isnan(term) for _, term in self.items()])

    def at(self, tau: Array | float) -> Array:
        """Return the value at τ. At τ = 0 the noise adds nothing, even if its term is infinite."""
        values = []
        with np.errstate(over="ignore"):
            for name, term in self.items():
                factor = np.power(tau, POWERS[name])
                values.append(np.where(factor > 0, term, 0) * factor)
            return sum(values[1:], start=values[0])

    def items(self) -> Iterator[tuple[str, Array]]:
        """Yield the terms that are present, by name."""
        return ((name, term) for name, term in vars(self).items() if term is not None)

    def apply(self, function: Callable[[Array], Array]) -> "Terms":
        """Apply a function to each term that is present."""
        return Terms(**{name: function(term) for name, term in self.items()})

    def __getitem__(self, index: Any) -> "Terms":
        return self.apply(lambda term: term[index])

    def __setitem__(self, index: Any, other: "Terms") -> None:
        for name, term in self.items():
            term[index] = getattr(other, name)


Values = dict[str, Terms]
"""Quantities by name. From a simulation, each term has shape (trials, points)."""
