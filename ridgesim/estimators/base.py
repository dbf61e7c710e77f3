"""What an estimator provides. The theory and the solver are written once, for all of them."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from ridgesim.errors import InputError
from ridgesim.estimators import consistency, from_filter
from ridgesim.model.abilities import NO_LIMITS, OF_PLAIN_RIDGE, Ability, Declaration
from ridgesim.model.kind import Kind
from ridgesim.numerics.floats import Array, Complex

ROUNDED_WEIGHT = 1e-11
"""The weights of a contour around 0 add up to 1 within this."""
FITTED_WEIGHT = 1e-14
"""Fitted weights that add up to 1 within this have no constant term, but only rounding."""
VANISHING_PENALTY = 1e-30
"""A λ that is this share of the least eigenvalue has every digit of the limit λ → 0."""
LEAST_LOG_RESIDUAL = -500
"""A mixture keeps its ψ from underflow at exp(this). Its square is 0, and GCV is a ratio of ψ."""
TELLING_PENALTIES = (1.0, 0.0, 1e-9, 1e9)
"""An estimator that is ridge at all of these is taken to be ridge at every λ."""

NOT_RIDGE = Declaration(
    "an `estimator` other than ridge", lacks=(Ability.LEAVE_ONE_OUT, *OF_PLAIN_RIDGE)
)


class Filter(NamedTuple):
    """What `Estimator.filter` returns: two arrays, with a value for each eigenvalue x of XᵀX/n.

    Compute each by itself, as either may be far too small to be had from the other.

    Parameters
    ----------
    phi
        φ(x), where β̂ = φ(XᵀX/n)·Xᵀy/n.
    psi
        ψ(x) = 1 − x·φ(x), the share of the signal that the fit misses.
    """

    phi: Array
    psi: Array


class Support(NamedTuple):
    """The predicted ends of the non-zero eigenvalues of XᵀX/n.

    `floor` is the lower one if no eigenvalue is zero, and otherwise 0. The bias can then be
    exponentially small, and only a contour that keeps clear of 0 has its digits.
    """

    edge: float
    top: float
    floor: float


class Mixture(NamedTuple):
    """φ(x) = 2·Re Σ weights/(x + nodes): ridges at complex penalties, with their conjugates.

    An infinite node is the estimator β̂ = 0.
    """

    nodes: Complex
    weights: Complex

    @classmethod
    def of(cls, nodes: Complex, residues: Complex, penalty: float = 0) -> Self:
        """Build it from 1 − y·φ = 2·Re Σ residues/(y + nodes), at y = x + penalty.

        A last node takes the weight that a contour leaves out if it does not enclose y = 0.
        """
        weights = residues / nodes
        return cls(nodes + penalty, weights).completed(penalty)

    def completed(self, node: float, tolerance: float = ROUNDED_WEIGHT) -> Self:
        """Add a `node` with whatever weight is needed for all to add up to 1."""
        rest = 0.5 - self.weights.sum().real
        if abs(rest) <= tolerance:
            return self
        return type(self)(np.append(self.nodes, complex(node)), np.append(self.weights, rest))

    def phi(self, x: Array) -> Array:
        """Return the φ that it stands for, at a vector of eigenvalues."""
        return 2 * (self.weights / (x[:, None] + self.nodes)).real.sum(axis=1)


class Estimator(Kind):
    """An estimator of the form β̂ = φ(XᵀX/n)·Xᵀy/n, where the function φ is called its filter.

    To add one, subclass this and define `filter`. Each annotated attribute becomes a parameter.
    """

    counts: ClassVar[tuple[str, ...]] = ("steps",)

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Take from a class with a new filter what it inherited that held only for the old one."""
        super().__pydantic_init_subclass__(**options)

        def distance(name: str) -> int:
            return next(k for k, base in enumerate(cls.__mro__) if name in vars(base))

        for name in ("is_ridge", "mixture", "relative_psi"):
            if distance("filter") < distance(name):
                setattr(cls, name, getattr(Estimator, name))

    def filter(self, x: Array, lam: float) -> Filter:
        """Return `Filter(phi, psi)` at the eigenvalues `x` of XᵀX/n, for the penalty `lam`.

        `phi` is φ(x), and `psi` is 1 − x·φ(x), the share of the signal that the fit misses. Both
        have the shape of `x`. Ridge has φ = 1/(x + λ) and ψ = λ/(x + λ). Simplify ψ by hand in that
        way, because the subtraction loses its digits where ψ is tiny. A `psi` that is not
        1 − x·`phi` is refused.
        """
        raise NotImplementedError

    def checked_filter(self, x: Array, lam: float) -> Filter:
        """Return `filter`, and refuse a user's whose ψ is not 1 − x·φ, or depends on other x."""
        phi, psi = self.filter(x, lam)
        if not self.built_in():
            with np.errstate(all="ignore"):
                missed = 1 - x * phi
            fix = "Make its filter return psi = 1 − x·phi"
            consistency.require_same(self._at(lam), x, ("psi", psi), ("1 − x·phi", missed), fix)
            self._require_separate(x, lam, psi)
        return Filter(phi, psi)

    def _require_separate(self, x: Array, lam: float, psi: Array) -> None:
        """Refuse a filter whose ψ at the least or the largest x changes when that x is alone."""
        if not x.size:
            return
        fix = "A filter must treat each entry of x by itself. Write any other fit as a function"
        for k in (x.argmin(), x.argmax()):
            single = np.full((1,) * x.ndim, x.flat[k])
            alone = ("psi of that x alone", self.filter(single, lam)[1])
            among = np.full_like(single, np.broadcast_to(psi, x.shape).flat[k], float)
            among_others = ("psi among other values", among)
            consistency.require_same(self._at(lam), single, alone, among_others, fix)

    def relative_psi(self, x: Array, lam: float) -> Array:
        """Return ψ times any factor that is the same along the last axis, which GCV cancels.

        Where every eigenvalue is fitted exactly, this is the limit as λ falls to 0.
        """
        psi = self.filter(x, lam)[1]
        is_exact = ~psi.any(axis=-1, keepdims=True)
        if lam or not (x.size and is_exact.any()):
            return psi
        return np.where(is_exact, self.filter(x, VANISHING_PENALTY * float(x.min()))[1], psi)

    def checked_relative_psi(self, x: Array, lam: float) -> Array:
        """Return `relative_psi`, and refuse a user's that is no multiple of its filter's ψ."""
        relative_psi = self.relative_psi(x, lam)
        if x.size and not self.built_in():
            psi = self.checked_filter(x, lam).psi
            given = ("relative_psi, once scaled,", consistency.scaled_to(psi, relative_psi))
            fix = "Make relative_psi a multiple of psi, or delete that method"
            consistency.require_same(self._at(lam), x, given, ("psi", psi), fix)
        return relative_psi

    def largest_penalty(self, top: float) -> float:
        """Return the λ from which it diverges, if XᵀX/n has the largest eigenvalue `top`."""
        return math.inf

    def jumps(self, lam: float) -> tuple[float, ...]:
        """List the eigenvalues at which the filter jumps or has a corner.

        The theory needs these places to follow such a filter. A smooth filter has none.
        """
        return ()

    def checked_jumps(self, lam: float) -> tuple[float, ...]:
        """Return `jumps` as a tuple. A user's may give one number, a list or an array."""
        given = self.jumps(lam)
        places = np.ravel(given)
        if places.dtype.kind not in "iuf" or np.isnan(places).any():
            message = f"jumps of {self._at(lam)} must return eigenvalues, got {given!r}"
            raise InputError(message, "estimator")
        return tuple(places.tolist())

    @classmethod
    def declares_jumps(cls) -> bool:
        """Say whether this kind has a `jumps` of its own, and so a filter that is not smooth."""
        return cls.jumps is not Estimator.jumps

    def mixture(self, lam: float, support: Support) -> Mixture:
        """Write the filter as a mixture of ridges. Without this, one is fitted to the filter."""
        raise NotImplementedError

    def checked_mixture(self, lam: float, support: Support) -> Mixture:
        """Return `mixture`, and refuse a user's that does not add up to its filter's φ."""
        mixture = self.mixture(lam, support)
        if not self.built_in():
            lowest = support.edge or support.top / consistency.PROBED_RANGE
            x = np.geomspace(lowest, support.top, consistency.PROBES)
            with np.errstate(all="ignore"):
                given = ("x·phi from its mixture", x * mixture.phi(x))
                expected = ("x·phi from its filter", x * self.checked_filter(x, lam).phi)
            fix = "Correct its mixture, or delete that method to have one fitted"
            consistency.require_same(self._at(lam), x, given, expected, fix)
        return mixture

    def equivalent_penalty(self, lam: float) -> float:
        """Return about the λ at which ridge reaches as far down the spectrum."""
        return lam

    def is_ridge(self, lam: float) -> bool:
        """Say whether at this λ it is only ridge."""
        return False

    def checked_is_ridge(self, lam: float) -> bool:
        """Return `is_ridge`, and refuse a user's that says so of another filter."""
        is_ridge = self.is_ridge(lam)
        if is_ridge and not self.built_in():
            reach = consistency.PROBED_RANGE
            scale = abs(lam) or 1
            above_pole = scale * np.geomspace(1 / reach, reach, consistency.PROBES)
            x = above_pole + max(-lam, 0)
            with np.errstate(all="ignore"):
                given = ("psi", self.checked_filter(x, lam).psi)
            fix = "Make is_ridge return False there, or delete that method"
            consistency.require_same(self._at(lam), x, given, ("ridge's", lam / (x + lam)), fix)
        return is_ridge

    def _at(self, lam: float) -> str:
        """Name it in a message."""
        return f"{self.label} at λ = {lam:g}"

    @cached_property
    def is_always_ridge(self) -> bool:
        """Whether it is ridge at every λ."""
        return not self.formulas and all(map(self.checked_is_ridge, TELLING_PENALTIES))

    @property
    def has_optimal_parameter(self) -> bool:
        """Whether the theory is to choose one of its parameters, as for `time: optimal`."""
        return "optimal" in (value for value in self.parameters.values() if isinstance(value, str))

    def require_names(self, known: Iterable[str] = ()) -> None:
        """Refuse an unknown name, and say what to do in place of `steps: optimal` or the like."""
        known = list(known)
        for key, formula in self.expressions():
            if formula.lower() == "optimal" and formula not in known:
                message = (
                    f"{self.kind} cannot choose its own {key}, got {formula}: give a list of "
                    "values and compare their risks. For the best time to stop a descent, "
                    "use {kind: gradient_flow, time: optimal}"
                )
                raise InputError(message, key)
        super().require_names(known)

    @property
    def declaration(self) -> Declaration:
        """Say what it lacks."""
        return NO_LIMITS if self.is_always_ridge else NOT_RIDGE

    @property
    def is_fitted(self) -> bool:
        """Say whether its mixture has to be fitted to its filter."""
        return type(self).mixture is Estimator.mixture

    def mixtures(self, lam: float, support: Support) -> list[Mixture]:
        """Return its exact mixture, or else two fitted ones, whose results must agree.

        There is none if the filter learns eigenvalues that reach down to 0, as no fit covers those.
        """
        if not self.is_fitted:
            return [self.checked_mixture(lam, support).completed(math.inf)]
        if not (support.edge or from_filter.depth(self, lam, support.top)):
            return []
        fits = [from_filter.fit(self, lam, support.edge, support.top, k) for k in range(2)]
        return [Mixture(fit.nodes, fit.weights).completed(math.inf, FITTED_WEIGHT) for fit in fits]

    def depth(self, lam: float, largest: float) -> float:
        """Return how far down the sums over a spectrum must be accurate, given its `largest` σ."""
        if lam < 0:
            return 0.0
        if self.is_fitted:
            return from_filter.depth(self, lam, largest)
        return self.equivalent_penalty(lam)


def penalised(x: Array, lam: float, remaining: Array, fitted: Array) -> Filter:
    """Return the filter of a descent that has come the share `fitted` of the way to ridge."""
    return Filter(fitted / (x + lam), (lam + x * remaining) / (x + lam))
