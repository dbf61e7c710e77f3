"""An activation φ(t), expanded in Gegenbauer's polynomials.

With x uniform on the sphere of radius √D and w on the unit sphere, t = w·x is √D·sin(a), where the
angle a has a density in proportion to cos(a)^(D − 2). Integrals over that angle are taken panel by
panel. A panel is halved until φ is a polynomial on it, which closes in on every kink and jump.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model.formulas import Expression, operate
from ridgesim.numerics import gegenbauer
from ridgesim.numerics.floats import Array, Function, first
from ridgesim.numerics.panels import TO_CHEBYSHEV, across

MOST_DEGREES = 4096
FEWEST_DEGREES = 16
"""An expansion's length lies between these. The fewer the inputs, the more degrees it needs."""
UNSEEN_MULTIPLICITY = 1e20
"""From a degree with so many harmonics, Qₖ is about 10⁻¹⁰ between any two points of a sample."""
FARTHEST = 30
"""However large D is, the chance that |t| exceeds this is below 10⁻¹⁹⁰."""

GAUSS_NODES = 32
RADIANS_A_PANEL = 16
"""A Gauss rule of so many nodes integrates the square of a wave that turns so far."""
FEWEST_PANELS = 128
MOST_PANELS = 10_000
"""The range is first cut into at least the fewest panels. A φ that needs more than the most is
refused."""
PANEL_ERROR = 1e-16
"""A panel is halved until it adds less than this to an integral's error, relative to φ's size."""
NARROWEST = 1e-15
"""A panel with this share of the whole range cannot be halved in float64."""
LEAST_ACCURACY = 1e-13
"""φ is refused if such a panel has a larger error than this."""
NARROWEST_BUMP = 1e-10
"""A panel is halved down to this share wherever a part of the formula changes its sign."""

ROUNDING = 1e-13
"""A coefficient below this share of φ's root mean square is zero."""
ABRUPT = 1e-7
"""If the last coefficient that is not zero has this share, φ is a polynomial."""
LARGEST_SIZE = 1e30
"""φ's size lies within this factor of 1, so that its fourth power can be squared."""


@dataclass(frozen=True)
class Harmonics:
    """The expansion φ(√D·t) = Σₖ aₖ·√Nₖ·Qₖ(t). Degree k has the eigenvalue ξₖ² = aₖ²/Nₖ.

    Attributes
    ----------
    amplitudes, multiplicities
        aₖ and Nₖ, from the degree 0.
    remainder
        The sum of aₖ² over all later degrees. It is 0 only for a polynomial.
    """

    amplitudes: Array
    multiplicities: Array
    remainder: float

    @property
    def traces(self) -> Array:
        """Return Nₖξₖ², each degree's part of the trace."""
        return self.amplitudes**2

    @property
    def xi(self) -> Array:
        return self.amplitudes / np.sqrt(self.multiplicities)


def activate(formula: Expression, t: Array) -> Array:
    """Return φ at each t, and refuse a value that is not finite."""
    values = np.broadcast_to(formula.evaluate(t=t), t.shape)
    if (k := first(~np.isfinite(values))) is not None:
        raise InputError(
            f"the activation {formula} is not a finite number at t = {t.flat[k]:.6g}: "
            "it must be finite for every t from −√inputs to √inputs"
        )
    return values


@lru_cache(64)
def harmonics(formula: Expression, inputs: float) -> Harmonics:
    """Expand an activation on the sphere in so many dimensions."""
    counts = gegenbauer.multiplicities(inputs, MOST_DEGREES)
    # A series is checked by fading it out from a quarter of its length on.
    degrees = int(np.clip(4 * np.sum(counts < UNSEEN_MULTIPLICITY), FEWEST_DEGREES, MOST_DEGREES))

    angles, weights = _Integral(formula, inputs).rule(degrees)
    cosines = np.sin(angles)
    root_weights = np.sqrt(weights / weights.sum())
    rest = activate(formula, math.sqrt(inputs) * cosines) * root_weights
    size = math.sqrt(rest @ rest)

    # Each degree is taken out in turn, so that what is left keeps its digits however small it is.
    amplitudes = np.empty(degrees)
    for k, basis in enumerate(gegenbauer.orthonormal(inputs, degrees, cosines, root_weights)):
        amplitudes[k] = basis @ rest
        rest -= amplitudes[k] * basis
    amplitudes[np.abs(amplitudes) < ROUNDING * size] = 0

    remainder = float(rest @ rest)
    if remainder < (ROUNDING * size) ** 2:
        last = amplitudes[np.flatnonzero(amplitudes)[-1]]
        remainder = 0.0 if abs(last) > ABRUPT * size else (ROUNDING * last) ** 2
    return Harmonics(amplitudes, counts[:degrees], remainder)


class _Integral:
    """The panels in the angle, which runs from −`reach` to `reach`, for one activation."""

    def __init__(self, formula: Expression, inputs: float) -> None:
        self.formula = formula
        self.inputs = inputs
        self.reach = math.asin(min(1, FARTHEST / math.sqrt(inputs)))

    def rule(self, degrees: int) -> tuple[Array, Array]:
        """Return angles and weights that integrate φ and so many polynomials, in any pair."""
        frequency = math.sqrt(degrees) * math.sqrt(degrees + self.inputs)
        half = max(FEWEST_PANELS // 2, math.ceil(self.reach * frequency / RADIANS_A_PANEL))
        edges = self._refined(self.reach * np.arange(-half, half + 1) / half)

        nodes, weights = legendre.leggauss(GAUSS_NODES)
        angles = across(edges[:-1], edges[1:], nodes)
        weights = np.outer(weights, np.diff(edges)) * self._density(angles)
        return angles.ravel(), weights.ravel()

    def _density(self, angles: Array) -> Array:
        """Return cos(a)^(D − 2). log1p keeps its digits where D is large and a is small."""
        with np.errstate(divide="ignore"):
            near_middle = np.log1p(-(np.sin(angles) ** 2)) / 2
        log_cosine = np.where(np.abs(angles) < 1, near_middle, np.log(np.cos(angles)))
        return np.exp((self.inputs - 2) * log_cosine)

    def _t(self, angles: Array) -> Array:
        return math.sqrt(self.inputs) * np.sin(angles)

    def _refined(self, edges: Array) -> Array:
        """Halve the panels between these edges until φ is smooth on each."""
        left = edges[:-1]
        right = edges[1:]
        size = self._size(across(left, right))

        while len(left):
            angles = across(left, right)
            coefficients = TO_CHEBYSHEV @ activate(self.formula, self._t(angles))
            shares = (right - left) / (2 * self.reach)
            heights = np.sqrt(self._density(angles).max(axis=0))
            errors = np.abs(coefficients[-2:]).max(axis=0) * heights * shares / size

            is_narrowest = shares < NARROWEST
            if (k := first(is_narrowest & (errors > LEAST_ACCURACY))) is not None:
                raise self._too_rough(left[k])
            may_hide_bump = (shares > NARROWEST_BUMP) & self._changes_sign(angles)
            is_rough = ((errors > PANEL_ERROR) & ~is_narrowest) | may_hide_bump

            middles = (left[is_rough] + right[is_rough]) / 2
            edges = np.append(edges, middles)
            if len(edges) > MOST_PANELS:
                raise self._too_rough(np.sort(middles)[len(middles) // 2])
            left = np.append(left[is_rough], middles)
            right = np.append(middles, right[is_rough])
        return np.sort(edges)

    def _size(self, angles: Array) -> float:
        """Return the largest of φ·√density at these angles, and refuse an unusable one."""
        weighed = np.abs(activate(self.formula, self._t(angles))) * np.sqrt(self._density(angles))
        size = float(weighed.max())
        subject = f"the activation {self.formula}"
        if size == 0:
            raise InputError(f"{subject} is zero wherever t falls, so it gives no features")
        if self.inputs > FARTHEST**2 and weighed[:, [0, -1]].max() > ROUNDING * size:
            raise InputError(
                f"{subject} grows too fast to integrate with {show(self.inputs)} inputs: "
                "give one that grows more slowly than exp(t^2/4)"
            )
        if not 1 / LARGEST_SIZE < size < LARGEST_SIZE:
            raise InputError(f"{subject} has values of size {size:.1g}: rescale it to be nearer 1")
        return size

    def _changes_sign(self, angles: Array) -> np.ndarray:
        """Say on which panels a part of the formula does. A narrow bump always lies at one."""
        changes = np.zeros(angles.shape[1], bool)

        def noting_signs(function: Function, *arguments: Any) -> Any:
            result = operate(function, *arguments)
            if np.ndim(result):
                changes[:] |= np.ptp(np.sign(result), axis=0) > 0
            return result

        self.formula.evaluate(noting_signs, t=self._t(angles))
        return changes

    def _too_rough(self, angle: float) -> InputError:
        t = float(self._t(np.array(angle)))
        return InputError(
            f"the activation {self.formula} is too rough to integrate near t = {round(t, 6):g}: "
            "it must be bounded there, with only a few kinks, jumps or waves"
        )
