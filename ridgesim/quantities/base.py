"""What a quantity provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import ClassVar

import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.model.terms import Terms, Values
from ridgesim.numerics.floats import Array
from ridgesim.solver.fit import Fit
from ridgesim.theory.risk import Prediction


class Quantity(ABC):
    """A number that each trial gives. The first line of its docstring is its option's help."""

    name: ClassVar[str]
    """Its column, its config key and its keyword."""
    title: ClassVar[str]
    symbol: ClassVar[str] = ""
    """In TeX, for the axes of figures."""
    place: ClassVar[float] = np.inf
    """Where its columns stand among the others'."""
    optional: ClassVar[bool] = True
    needs_rows: ClassVar[bool] = False
    """Whether it changes when X's rows are rotated, so that no triangle may stand in for them."""

    @abstractmethod
    def measure(self, fit: Fit) -> Terms:
        """Its value on each trial, averaged over the noise."""

    def predict(self, theory: Prediction) -> Terms:
        """Its value in theory. `tail_error` covers each term, and there is none by default."""
        return Terms()

    def watched_sizes(self, problem: Problem, n: Array) -> Array:
        """More sample sizes at which the matched tail must keep the ridgeless theory."""
        return np.empty(0)

    @property
    def predicted(self) -> bool:
        return type(self).predict is not Quantity.predict


def measure(quantities: Sequence[Quantity], fits: Iterable[Fit]) -> Values:
    """Each quantity at every point of `fits`, which are dropped one by one."""
    found = [[quantity.measure(fit) for quantity in quantities] for fit in fits]
    by_quantity = zip(quantities, zip(*found, strict=True), strict=True)
    return {quantity.name: Terms.joined(parts, axis=1) for quantity, parts in by_quantity}
