"""What a quantity is measured from."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.sample import Draws, ExplicitDesign
from ridgesim.solver.eigensystem import (
    GRAM_TRUSTED,
    Eigensystem,
    GramEigensystem,
    PivotedEigensystem,
)
from ridgesim.solver.pivoted import Pivoted
from ridgesim.solver.risk import solve


class Fit:
    """A stack of trials, fitted at one n and at each penalty ζ = nλ in `ridge`.

    Like `risk`, whatever is measured has terms of shape (trials, penalties).
    """

    def __init__(self, draws: Draws, n: int, ridge: Array, risk: Terms | None = None) -> None:
        self.draws, self.n, self.ridge, self._risk = draws, n, ridge, risk
        self._careful: dict[int, PivotedEigensystem] = {}

    @classmethod
    def of_risk(cls, n: int, ridge: float, risk: Terms) -> "Fit":
        """At one penalty, from an engine that holds no design. Each term has a value a trial."""
        return cls(Draws(0, None, _no_design), n, np.array([ridge]), risk[:, None])

    @cached_property
    def risk(self) -> Terms:
        assert self._risk
        return self._risk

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


def ridge_fits(draws: Draws, n: Indices, lam: Array) -> Iterator[Fit]:
    """Ridge at each n in turn, by the fused routes. The points are distinct, and sorted by n."""
    ridge = n * lam
    risk = solve(draws, draws.rows(n), ridge)  # At once, as points share factorisations.
    for size in np.unique(n).tolist():
        yield Fit(draws, size, ridge[n == size], risk[:, n == size])


def _no_design(trial: int) -> ExplicitDesign:
    raise LookupError(f"the design of trial {trial} was never drawn whole")
