"""The table of points: one row for each τ, n, estimator and rule that a case asks for.

Several points may need the same fit. A fit serves every τ, unless τ decides its λ or its time.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ridgesim.config.case import Case, Scalar
from ridgesim.estimators import Estimator
from ridgesim.estimators.regressor import Regressor
from ridgesim.numerics.floats import Array, Indices
from ridgesim.rules import Rule
from ridgesim.runner import fingerprint


class Method(NamedTuple):
    """A way to fit at each n. It has a τ if that decides the fit, and otherwise 0."""

    rule: Rule
    estimator: Estimator
    tau: Scalar

    @classmethod
    def of(cls, rule: Rule, estimator: Estimator, tau: Scalar, needs_predictions: bool) -> Self:
        depends_on_tau = needs_predictions or rule.depends_on_tau or estimator.has_optimal_parameter
        depends_on_tau |= isinstance(estimator, Regressor)
        return cls(rule, estimator, tau if depends_on_tau else 0.0)

    @property
    def name(self) -> tuple[str, str, str]:
        """What identifies it, in any config and on any machine."""
        estimator = self.estimator.identity + fingerprint.of_code(self.estimator)
        # A fitted τ is rounded, as its last digits may differ from one machine to the next.
        tau = self.tau if isinstance(self.tau, str) else f"{self.tau:.8g}"
        return self.rule.identity, estimator, tau


@dataclass(frozen=True)
class Points:
    """The rows are in the order of the summary. The first four attributes are the columns.

    Attributes
    ----------
    tau, estimator, rule
        Each point's place in `taus`, and in the case's lists of estimators and rules.
    fit
        Its row in the table of fits, which has each of the `methods` at each of the `sizes`.
    methods, sizes
        Both are sorted, so that the order of a config's lists changes no draw.
    """

    tau: Indices
    estimator: Indices
    rule: Indices
    fit: Indices
    taus: list[Scalar]
    methods: list[Method]
    sizes: Array

    @classmethod
    def of(cls, case: Case, taus: list[Scalar], n: Array, n_first: bool = False) -> Self:
        """The rule changes fastest along the rows, and τ slowest unless `n_first`."""
        needs_predictions = any(quantity.needs_predictions for quantity in case.quantities)
        asked = [
            Method.of(rule, estimator, tau, needs_predictions)
            for tau in taus
            for estimator in case.estimators
            for rule in case.penalties
        ]
        methods = sorted(set(asked), key=lambda method: method.name)
        numbers = {method: number for number, method in enumerate(methods)}
        shape = (len(taus), len(case.estimators), len(case.penalties))
        method_at = np.reshape([numbers[method] for method in asked], shape)
        sizes, size_at = np.unique(n, return_inverse=True)

        grid = np.indices((len(taus), len(n), *shape[1:]))
        if n_first:
            grid = grid.swapaxes(1, 2)
        tau, size, estimator, rule = grid.reshape(4, -1)

        place = (method_at[tau, estimator, rule], size_at[size])
        fit = np.ravel_multi_index(place, (len(methods), len(sizes)))
        return cls(tau, estimator, rule, np.asarray(fit), taus, methods, sizes)

    def __len__(self) -> int:
        return len(self.fit)

    @property
    def method_of_fits(self) -> Indices:
        """Each fit's place in `methods`."""
        return np.repeat(np.arange(len(self.methods)), len(self.sizes))
