"""What the sampler draws, and the solver is given."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ridgesim.numerics.floats import Array


@dataclass(frozen=True)
class Rest:
    """Columns that are held only as the sums through which they reach equation (5).

    With s = σ/unit: `gram` = Σ s·zzᵀ and `weighted` = Σ s²·zzᵀ are lower stacks, u = Σ b·z,
    v = Σ s·b·z and energy = Σ b². `counts[k]` of their eigenvalues are near `sigma[k]`.
    """

    unit: float
    gram: Array
    weighted: Array
    u: Array
    v: Array
    energy: float
    sigma: Array
    counts: Array


class Written(NamedTuple):
    """One trial with every column written out.

    `sigma` is Σ's diagonal, or a matrix F with FᵀF = Σ. An entry of X may be off by `noise` times
    its column's standard deviation, even where it should be zero.
    """

    x: Array
    sigma: Array
    beta: Array
    noise: float = 0.0


@dataclass(frozen=True)
class Sample:
    """A stack of designs in Σ's eigenbasis: X = z·diag(√sigma), and b = √sigma·β.

    z has shape (trials, rows, columns). Its large eigenvalues come first, in decreasing order.
    """

    z: Array
    sigma: Array
    b: Array
    rest: Rest | None = None

    def beyond(self, rows: np.ndarray) -> tuple[Array, Array]:
        """For each n in `rows`: σₙ₊₁, and the sum of the eigenvalues from there on."""
        sigma, counts = self.sigma, np.ones_like(self.sigma)
        if self.rest:
            sigma, counts = np.append(sigma, self.rest.sigma), np.append(counts, self.rest.counts)
        order = np.argsort(-sigma)
        sigma, counts = sigma[order], counts[order]
        ends, later = np.cumsum(counts), np.append(np.cumsum((sigma * counts)[::-1])[-2::-1], 0)
        level = np.minimum(np.searchsorted(ends, rows, side="right"), len(ends) - 1)
        return sigma[level], later[level] + sigma[level] * np.maximum(ends[level] - rows, 0)
