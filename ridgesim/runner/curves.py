"""The theory alone, along n, for a model that changes with n. All its sizes are solved at once."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ridgesim.config.case import Case, Model
from ridgesim.estimators.ridge import Ridge
from ridgesim.formulas import Expression
from ridgesim.model.designs import Gaussian
from ridgesim.model.kind import Kind
from ridgesim.model.penalties import Decaying, Fixed
from ridgesim.model.targets import Labels
from ridgesim.numerics.floats import Array, objects
from ridgesim.runner.predictions import Predictions
from ridgesim.runner.sizing import sized_problem
from ridgesim.theory.stacked import Stacked

POINTS_AT_A_TIME = 2000
"""Each has a few hundred terms, and these then stay near the cache."""


def is_curve(case: Case, model: Model) -> bool:
    """Whether nothing is wanted that needs each size's own spectrum."""
    given = all(
        isinstance(rule, Fixed | Decaying) and (isinstance(rule, Fixed) or not rule.formulas)
        for rule in case.penalties
    )
    plain = not (model.test_spectrum or model.features or isinstance(model.signal, Labels))
    alone = not (case.simulates or case.diagnostics.groups) and case.designs == [Gaussian()]
    if not (
        model.depends_on_n
        and given
        and plain
        and alone
        and case.estimators == [Ridge()]
        and len(case.n) > 1
    ):
        return False
    with case.origins["lambda"].blamed():
        return all(rule.at(np.array(case.n), model.spectrum).min() >= 0 for rule in case.penalties)


def curves(case: Case, model: Model) -> Iterator["Curve"]:
    step = max(1, POINTS_AT_A_TIME // len(case.penalties))
    for start in range(0, len(case.n), step):
        yield Curve(case, model, Gaussian(), np.array(case.n[start : start + step]))


class Curve(Predictions):
    def _solve(self) -> None:
        n, repeats = self.n, len(self.slots)
        lam = np.concatenate([slot.rule.at(n, self.model.spectrum) for slot in self.slots])
        sums, d = self._sums()
        self.d, self.estimators = np.tile(d, repeats), objects([Ridge()]).repeat(len(lam))
        with self.case.origins[self.model.spectrum].blamed():
            own = sums[np.tile(np.arange(len(n)), repeats)]
            self.theory = self.ridge = own.predict(self.d, np.tile(n, repeats), lam)

    def _sums(self) -> tuple[Stacked, Array]:
        """With d at each size."""
        spectrum, signal = self.model[:2]
        if set(spectrum.formulas) <= {"d", "d_over_n"} and not signal.formulas:
            with self.case.origins[spectrum].blamed():
                d = spectrum.formulas["d"].at(self.n).round()
            # Whatever is wrong at some d is wrong at the least or the greatest.
            _, (_, longest) = (
                sized_problem(self.case, self.model, Gaussian(), self.n[k])
                for k in (d.argmin(), d.argmax())
            )
            if sums := Stacked.of_truncations(longest, signal, d):
                return sums, d
        problems = [sized_problem(self.case, self.model, Gaussian(), n)[1] for n in self.n]
        return Stacked.of_each(problems, self.n), np.array([own.spectrum.rank for own in problems])

    def numbers(self, kind: Kind, sized: Kind) -> dict[str, Any]:
        found: dict[str, Any] = kind.numbers | sized.numbers
        for key, formula in kind.formulas.items():
            if isinstance(formula, Expression) and formula.names == {"n"} and key in found:
                values = formula.at(self.theory.n[self.points])
                found[key] = values.round() if key in kind.counts else values
        return found

    def in_order(self, table: dict[str, Any]) -> dict[str, Any]:
        """n comes before τ, as it does where each size is solved by itself."""
        order = (
            np.arange(len(self.points))
            .reshape(len(self.taus), len(self.n), -1)
            .swapaxes(0, 1)
            .ravel()
        )
        return {k: v[order] if isinstance(v, np.ndarray) else v for k, v in table.items()}
