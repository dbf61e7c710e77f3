"""Operation counts, as seconds on one reference core.

They choose between reductions and share out work, so they must not depend on the machine.
"""

import numpy as np

from ridgesim.numerics.floats import Array

FLOP = 17e-12
PASS = 0.6e-9
"""Seconds for each element that a pass over an array touches."""
CALL = 3e-6
PATH_LENGTH = 4
"""From this many penalties at one n, an eigendecomposition beats a Cholesky factor for each."""


def columns(n: float, count: float, nanoseconds: float, products: int = 2) -> float:
    """Drawing `count` columns and adding them to `products` Gram matrices."""
    return count * (n * (nanoseconds * 1e-9 + products * PASS) + products * n * n * FLOP)


def blocks(n: float, counts: Array, wishart: np.ndarray, nanoseconds: float) -> float:
    """Drawing blocks of equal eigenvalues: by Bartlett's factor where `wishart`, else by column."""
    bartlett = n * n * (3.5e-9 + PASS) + n**3 * FLOP / 2.7 + 4 * CALL
    plain = columns(n, counts[~wishart].sum(), nanoseconds, products=1)
    return plain + wishart.sum() * bartlett + len(counts) * (3 * n * n * PASS + CALL)


def factorisations(size: float, penalties: int, spikes: float = 0) -> float:
    """Solving for several penalties at one matrix size, by whichever factorisation is cheaper."""
    each = (8 * size * size * spikes + 10 * size * spikes**2) * FLOP + 30 * size * size * 1e-11
    cholesky = 2.5 * size**3 * FLOP + 8 * size * size * PASS + 8 * CALL
    return min(penalties * cholesky, eigendecomposition(size)) + penalties * (each + CALL)


def eigendecomposition(size: float) -> float:
    return 6 * size**3 * FLOP + 55e-9 * size * size
