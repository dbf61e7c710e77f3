"""What a quantity is measured from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array
from ridgesim.sampler.sample import Draws, ExplicitDesign
from ridgesim.solver.eigensystem import (
    GRAM_TRUSTED,
    Eigensystem,
    GramEigensystem,
    PivotedEigensystem,
)
from ridgesim.solver.pivoted import Pivoted


@dataclass
class Fit:
    """A stack of trials, fitted at one n and at each penalty ζ = nλ in `ridge`.

    `risk` is at hand, and the rest is computed when it is first asked for. Like `risk`, whatever
    is measured has terms of shape (trials, penalties).
    """

    draws: Draws
    n: int
    ridge: Array
    risk: Terms
    _careful: dict[int, PivotedEigensystem] = field(default_factory=dict)

    @classmethod
    def of_risk(cls, n: int, ridge: float, risk: Terms) -> "Fit":
        """At one penalty, from an engine that holds no design. Each term has a value a trial."""
        return cls(Draws(0, None, _no_design), n, np.array([ridge]), risk[:, None])

    @property
    def rows(self) -> int:
        """How many rows stand for the n observations."""
        return int(self.draws.rows(np.array(self.n)))

    def explicit(self, trial: int) -> ExplicitDesign:
        return self.draws.explicit(trial).first(self.rows)

    def from_eigensystem(
        self, measure: Callable[[Eigensystem, Array], Terms], through_kernel: bool = False
    ) -> Terms:
        """`measure(eigensystem, ridge)`, by the careful route where the fast one is in doubt.

        `through_kernel` says that it depends only on K and y. It may return NaN to raise a doubt.
        """
        if not self._fast:
            return measure(self._eigensystem_of(0), self.ridge)
        with np.errstate(all="ignore"):
            found = measure(self._fast, self.ridge)
            trusted = self._fast.error(self.ridge, through_kernel) < GRAM_TRUSTED
        for _, term in found.items():
            trusted &= np.isfinite(term)
        for trial in np.flatnonzero(~trusted.all(axis=1)).tolist():
            points = ~trusted[trial]
            found[trial, points] = measure(self._eigensystem_of(trial), self.ridge[points])[0]
        return found

    @cached_property
    def _fast(self) -> GramEigensystem | None:
        if not self.draws.sample:
            return None
        with np.errstate(all="ignore"):
            return GramEigensystem(self.draws.sample, self.rows, self.n)

    def _eigensystem_of(self, trial: int) -> PivotedEigensystem:
        if trial not in self._careful:
            factors = Pivoted(self.explicit(trial))
            factors.require_determined(self.ridge.min())
            self._careful[trial] = PivotedEigensystem(factors, self.n)
        return self._careful[trial]


def _no_design(trial: int) -> ExplicitDesign:
    raise LookupError(f"the design of trial {trial} was never drawn whole")
