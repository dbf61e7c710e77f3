"""The second moments A under which risk is measured: it is (β̂ − β)ᵀA(β̂ − β).

A is the training covariance Σ, unless it is one of the shifts in `shift.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ridgesim.model.series import Series
from ridgesim.numerics.floats import Array
from ridgesim.numerics.measure import Measure

Shares = Callable[[Array], Array]
"""It maps eigenvalues (d,) to the share of β that each of some fits misses there, (fits, d)."""


class TestCovariance:
    """What the samplers and the theory need to know of A.

    Attributes
    ----------
    diagonal
        The series of Aᵢᵢ along Σ's eigenvectors, or None if A is Σ.
    energy
        The series of Aᵢᵢβᵢ², or None if A is Σ.
    root
        F with A = FᵀF, (rows, the user's columns), or None if A is diagonal.
    unseen
        The error from β's part in Σ's null space, which is never learned. It is F times that
        part, or for a diagonal A the square root of the risk that the part adds.
    null_trace
        The trace of A over Σ's null space. Only random features put a fit there.
    """

    diagonal: Series | None
    energy: Series | None
    root: Array | None
    unseen: Array
    null_trace: float

    needs_every_column: ClassVar[bool] = False
    """Whether A couples the coordinates, so that a draw needs them all, and β's signs."""

    @property
    def unseen_risk(self) -> float:
        """Return the risk that β's part in Σ's null space has by itself."""
        return float(self.unseen @ self.unseen)

    def missed(self, shares: Shares, energy: Measure) -> Array:
        """Return (qβ)ᵀA(qβ) for each fit's shares q. `energy` weighs each σᵢ by Aᵢᵢβᵢ²."""
        missed = shares(energy.values)
        return np.vecdot(missed * energy.weights, missed) + self.unseen_risk


@dataclass(frozen=True)
class TrainingCovariance(TestCovariance):
    """A = Σ, which gives the paper's risk."""

    diagonal = None
    energy = None
    root = None
    unseen = np.zeros(1)
    null_trace = 0.0
