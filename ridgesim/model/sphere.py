"""Kernel ridge and nonlinear random features on the sphere: their spectrum, target and design."""

import math
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from ridgesim.common.values import show
from ridgesim.errors import InputError, blame
from ridgesim.model.activation import Harmonics, harmonics
from ridgesim.model.designs import Design
from ridgesim.model.formulas import Expression
from ridgesim.model.kind import Vector, Whole, written
from ridgesim.model.series import Series
from ridgesim.model.signals import Signal
from ridgesim.model.spectrum import LAST_INDEX, ON_BOUNDARY, Spectrum, Steps
from ridgesim.numerics.floats import Array, Indices, first

NAMED_ACTIVATIONS = {"relu": "max(t, 0)"}
LARGEST_LEVEL = 1e110
"""A degree with more harmonics than this joins the lump that stands for all the later ones."""
COUNTED_SHARE = 1e-12
"""A level with less than this share of the indices before it is lost in their rounding."""
BLURRED_SHARE = 1e-22
"""A degree with less than this share of the trace has an eigenvalue with few digits."""
ABOVE_LUMP = 100
"""The theory keeps six digits only if λ⋆ is this much further above the lump than usual."""
LARGEST_POWER = 1e100
"""The target's mean square lies within this factor of 1, so that products of it fit in float64."""


def _activation(value: object) -> str:
    """Read an activation's name, or else a formula in t."""
    name = str(value).strip().lower()
    if name in NAMED_ACTIVATIONS:
        return name
    if name.isidentifier() and name not in ("t", "e", "pi"):
        raise InputError('must be relu, or a formula in t such as "tanh(t)"')
    return Expression(value, ("t", "n"))


class SphereKernel(Spectrum):
    """The spectrum of the features φ(w·x), for x and w uniform on spheres of radius √inputs and 1.

    Parameters
    ----------
    activation
        φ, as a formula in t such as "tanh(t)", or "relu".
    inputs
        The dimension of x, from 3.

    Examples
    --------
    >>> SphereKernel("relu", inputs=20).at([1, 2, 21, 22]).round(4).tolist()
    [0.1632, 0.0125, 0.0125, 0.0004]
    """

    kind = "sphere_kernel"
    counts = ("inputs",)
    activation: Annotated[Any, BeforeValidator(_activation)]
    inputs: Annotated[Whole, Field(ge=3)]

    def check(self) -> None:
        with blame("activation"):
            harmonics(self.phi, self.inputs)

    @property
    def phi(self) -> Expression:
        """Return the activation as a formula in t."""
        self.require_numbers()
        return Expression(NAMED_ACTIVATIONS.get(self.activation, self.activation), ("t",))

    @cached_property
    def harmonics(self) -> Harmonics:
        return harmonics(self.phi, self.inputs)

    @cached_property
    def degrees(self) -> Indices:
        """Return the degree of each level, from the largest eigenvalue down."""
        eigenvalues = self.harmonics.xi**2
        counts = self.harmonics.multiplicities
        degrees = np.flatnonzero((eigenvalues > 0) & (counts < LARGEST_LEVEL))
        degrees = degrees[np.argsort(-eigenvalues[degrees], kind="stable")]
        return degrees[counts[degrees] > COUNTED_SHARE * np.cumsum(counts[degrees])]

    @cached_property
    def lumped_trace(self) -> float:
        """Return the trace of the degrees that have no level of their own."""
        return float(
            np.delete(self.harmonics.traces, self.degrees).sum() + self.harmonics.remainder
        )

    @cached_property
    def steps(self) -> Steps:
        """Return a level for each of the `degrees`, and then levels that share the lumped trace.

        Each of those has twice the indices of the last, and half its trace.
        """
        logs = np.log(self.harmonics.xi[self.degrees] ** 2)
        ends = np.cumsum(self.harmonics.multiplicities[self.degrees])
        if not self.lumped_trace:
            return Steps(logs, ends)

        last = float(ends[-1]) if len(ends) else LARGEST_LEVEL
        least = math.exp(logs.min(initial=0))
        first_count = float(np.ceil(max(last, self.lumped_trace / least)))
        doublings = np.arange(math.ceil(math.log2(LAST_INDEX / first_count)) + 1)
        lump_logs = (
            math.log(self.lumped_trace / 2) - math.log(first_count) - doublings * math.log(4)
        )
        lump_ends = ends.max(initial=0) + np.cumsum(first_count * 2.0**doublings)
        return Steps(np.append(logs, lump_logs), np.append(ends, lump_ends))

    @property
    def rank(self) -> float:
        """Return the number of harmonics that φ has. It is finite only for a polynomial."""
        return math.inf if self.lumped_trace else self.steps.length

    def log_at(self, i: Array) -> Array:
        return self.steps.at(np.minimum(i, self.steps.length))

    def remainder(self, power: float, decay: float, first: float) -> tuple[float, float]:
        """Return nothing or ∞: the lump falls as i⁻², so a sum that converges ends in float64."""
        converges = 2 * power + decay > 1 + ON_BOUNDARY
        return LAST_INDEX, -math.inf if converges else math.inf

    @cached_property
    def resolution(self) -> float:
        """Return the size of the eigenvalues that are lumped, or that rounding has blurred."""
        if not self.lumped_trace:
            return 0.0
        if not len(self.degrees):
            return self.lumped_trace / LARGEST_LEVEL
        last = self.degrees.max()
        lost_trace = max(self.lumped_trace, BLURRED_SHARE * self.harmonics.traces.sum())
        next_count = self.harmonics.multiplicities[last : last + 2][-1]
        return ABOVE_LUMP * float(min(self.harmonics.xi[last] ** 2, lost_trace / next_count))


class Degrees(Signal):
    """A random function on a `sphere_kernel`, whose part of degree k has the mean square powers[k].

    Parameters
    ----------
    powers
        The mean squares of the degrees 0, 1, 2 and so on.
    power
        Rescale them to this sum.
    norm
        It is refused, as a degree that the activation lacks has no coefficients.
    random
        It changes nothing, as the target is random in any case.
    name
        What labels call it.

    Examples
    --------
    >>> relu = SphereKernel("relu", inputs=20)
    >>> predict(relu, Degrees([0, 1, 0.5]), n=200, lam=1e-3).bias_theory.round(3).tolist()
    [0.381]
    """

    kind = "degrees"
    arrays = ("powers",)
    powers: Vector

    def check(self) -> None:
        """Refuse a norm, and powers that are negative or cannot be rescaled."""
        if self.norm is not None:
            raise InputError("degrees has no norm to set: give power, its mean square", "norm")
        if (k := first(self.powers < 0)) is not None:
            message = f"powers are mean squares, but degree {k} has {show(self.powers[k])}"
            raise InputError(f"{message}: give 0 or more", "powers")
        if self.power and not self.powers.any():
            raise InputError("the powers are all zero, so their sum cannot be set", "power")
        total = float(self.mean_squares.sum())
        if total and not 1 / LARGEST_POWER < total < LARGEST_POWER:
            raise InputError(
                f"powers that sum to {total:g} need rescaling to be nearer 1", "powers"
            )

    @property
    def is_random(self) -> bool:
        """Say no: its target is random in a way of its own, which random signs would not change."""
        return False

    @property
    def default_title(self) -> str:
        return written(self.powers)

    @property
    def mean_squares(self) -> Array:
        """Return Fₖ for each degree, after any rescaling."""
        powers = self.powers.astype(float)
        if self.power is None or not powers.any():
            return powers
        return powers / powers.sum() * self.power

    def on(self, spectrum: Spectrum) -> Series:
        """Spread each degree's mean square evenly over its level."""
        kernel = self._kernel(spectrum)
        on_levels = self.padded(len(kernel.harmonics.amplitudes))[kernel.degrees]
        if not on_levels.any():
            return Series.zero(spectrum)

        assert kernel.steps.ends is not None
        levels = np.flatnonzero(on_levels)[-1] + 1
        ends = kernel.steps.ends[:levels]
        factors = Steps(np.sqrt(on_levels[:levels] / np.diff(ends, prepend=0)), ends)
        return Series(spectrum, power=0, factors=factors)

    def unexplained(self, spectrum: Spectrum) -> float:
        """Return the mean square in the degrees that have no level, and so cannot be learned."""
        learned = self._kernel(spectrum).degrees
        return float(np.delete(self.mean_squares, learned[learned < len(self.powers)]).sum())

    def padded(self, degrees: int) -> Array:
        """Return Fₖ for exactly so many degrees."""
        return np.append(self.mean_squares, np.zeros(degrees))[:degrees]

    def _kernel(self, spectrum: Spectrum) -> SphereKernel:
        if not isinstance(spectrum, SphereKernel):
            message = f"the degrees signal needs a sphere_kernel spectrum, not {spectrum.label}"
            raise InputError(message)
        return spectrum


class TrueFeatures(Design):
    """Points on the sphere, fitted by a `sphere_kernel`'s own kernel or by its `random_features`.

    Examples
    --------
    >>> relu = SphereKernel("relu", inputs=20)
    >>> simulate(relu, Degrees([0, 1]), 30, design=TrueFeatures(), trials=1).design[0]
    'true_features'
    """

    kind = "true_features"
    has_coordinates = False

    def require(self, spectrum: Spectrum) -> None:
        if not isinstance(spectrum, SphereKernel):
            message = f"the {self.kind} design needs a sphere_kernel spectrum"
            raise InputError(f"{message}, not {spectrum.label}")
