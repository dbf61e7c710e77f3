"""Trapezoid rules for Cauchy integrals, (1/2πi)∮f(u)du ≈ 2·Re Σ weights·f(nodes).

f is real on the real axis, so each rule holds only the upper half of its contour.
"""

import numpy as np

from ridgesim.numerics.floats import Complex

TALBOT_NODES = 28
"""The error falls 3.9 times with each, and rounding grows past this many."""


def talbot() -> tuple[Complex, Complex]:
    """Return nodes u and weights du/2πi on the upper half of Talbot's curve around u ≤ 0.

    The constants are Weideman's, for integrands that fall as exp(u).
    """
    theta = np.pi * np.arange(1, TALBOT_NODES, 2) / TALBOT_NODES
    cot = 1 / np.tan(0.6407 * theta)
    slope = 0.5017 * (cot - 0.6407 * theta * (1 + cot**2)) + 0.2645j
    return TALBOT_NODES * (0.5017 * theta * cot - 0.6122 + 0.2645j * theta), slope / 1j


def circle(count: int) -> tuple[Complex, Complex]:
    """Return nodes u and weights du/2πi on the unit circle, for an even `count` of nodes in all."""
    nodes: Complex = np.exp(1j * np.pi * np.arange(1, count, 2) / count)
    return nodes, nodes / complex(count)
