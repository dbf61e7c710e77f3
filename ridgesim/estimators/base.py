"""What an estimator provides. The theory and the solver are written once, for all of them."""

from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ridgesim.model.kind import Kind
from ridgesim.numerics.floats import Array

Complex = NDArray[np.complex128]
ROUNDED_WEIGHT = 1e-11
"""The weights of a contour around 0 add up to 1 within this."""
TALBOT_NODES = 28
"""The error falls 3.9 times with each, and rounding grows past this many."""


class Filter(NamedTuple):
    """At each eigenvalue x of XᵀX/n: β̂ = φ(XᵀX/n)·Xᵀy/n, and ψ = 1 − x·φ is the share missed.

    Each is computed by itself, as either may be far too small to be had from the other.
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
    """φ(x) = 2·Re Σ weights/(x + nodes): ridges at complex penalties, with their conjugates."""

    nodes: Complex
    weights: Complex

    @classmethod
    def of(cls, nodes: Complex, residues: Complex, penalty: float = 0) -> Self:
        """From 1 − y·φ = 2·Re Σ residues/(y + nodes), at y = x + penalty.

        A last node takes the weight that a contour leaves out if it does not enclose y = 0.
        """
        weights = residues / nodes
        if abs(rest := 0.5 - weights.sum().real) > ROUNDED_WEIGHT:
            nodes, weights = np.append(nodes, 0), np.append(weights, rest)
        return cls(nodes + penalty, weights)


class Estimator(Kind):
    """β̂ = φ(XᵀX/n)·Xᵀy/n. To add one, subclass this and define `filter` and `mixture`."""

    counts: ClassVar[tuple[str, ...]] = ("steps",)

    def filter(self, x: Array, lam: float) -> Filter:
        raise NotImplementedError

    def mixture(self, lam: float, support: Support) -> Mixture:
        raise NotImplementedError

    def equivalent_penalty(self, lam: float) -> float:
        """About the λ at which ridge reaches as far down the spectrum."""
        return lam

    def is_ridge(self, lam: float) -> bool:
        """Whether at this λ it is only ridge."""
        return False


def talbot() -> tuple[Complex, Complex]:
    """Nodes u, and weights du/2πi, on the upper half of Talbot's curve around the negative axis.

    The constants are Weideman's, for integrands that fall as exp(u).
    """
    theta = np.pi * np.arange(1, TALBOT_NODES, 2) / TALBOT_NODES
    cot = 1 / np.tan(0.6407 * theta)
    slope = 0.5017 * (cot - 0.6407 * theta * (1 + cot**2)) + 0.2645j
    return TALBOT_NODES * (0.5017 * theta * cot - 0.6122 + 0.2645j * theta), slope / 1j


def circle(count: int) -> tuple[Complex, Complex]:
    """The same on the unit circle, for an even `count` of nodes in all."""
    nodes: Complex = np.exp(1j * np.pi * np.arange(1, count, 2) / count)
    return nodes, nodes / complex(count)


def penalised(x: Array, lam: float, remaining: Array, fitted: Array) -> Filter:
    """For a descent on the penalised loss that has come the share `fitted` of the way to ridge."""
    return Filter(fitted / (x + lam), (lam + x * remaining) / (x + lam))
