"""The theory's columns for one spectrum and signal."""

from dataclasses import replace
from typing import Any

import numpy as np

from ridgesim import columns
from ridgesim.config.study import Case
from ridgesim.model import Design, Penalty, Signal, Spectrum
from ridgesim.model.kind import digest
from ridgesim.model.penalties import Optimal
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array, Indices
from ridgesim.runner import fingerprint
from ridgesim.theory.finite_n import Expansion, applies
from ridgesim.theory.moments import Moments
from ridgesim.theory.optimal import optimal_penalty
from ridgesim.theory.reliability import LEAST_SLACK, tail_weight, trials_needed
from ridgesim.theory.risk import Prediction, representable, require

EXPANDED_POINTS = 2**14
"""The finite-n theory takes some 2 kB a point as it works, so it takes this many at a time."""
Slot = tuple[Penalty, float]
"""A rule for λ, with τ if the rule depends on it and 0 if not."""


class Predictions:
    """`theory` holds each distinct point once, and `columns` a row for every τ, n and rule in turn.

    Row k is point `points[k]`. The points are sorted, so that the order of a config's lists changes
    neither the draws nor their `key`.
    """

    def __init__(self, case: Case, spectrum: Spectrum, signal: Signal, sizes: Array) -> None:
        self.case, self.spectrum, self.signal = case, spectrum, signal
        sized, rules = spectrum.sized(sizes[0]), case.penalties
        with case.origins[signal].blamed():
            self.problem = Problem.of(sized, signal, case.noise == "sampled")
            taus = case.tau or [signal.noise(sized)]

        wanted = [
            (rule, tau if isinstance(rule, Optimal) else 0.0) for tau in taus for rule in rules
        ]
        slots = sorted(set(wanted), key=lambda slot: (slot[0].identity, slot[1]))
        n, position = np.unique(sizes, return_inverse=True)
        lam = np.concatenate([self._penalties(slot, n) for slot in slots])
        with case.origins[spectrum].blamed():
            self.theory = case.estimator.predict(self.problem, np.tile(n, len(slots)), lam)
        # A fitted τ is rounded here, as its last digits may differ from one machine to the next.
        named = [(rule.identity, tau if case.tau else float(f"{tau:.8g}")) for rule, tau in slots]
        own = fingerprint.of_model(signal, self.problem)
        self._model, self._slots = digest(sized.identity, sized.rank, signal.identity, own), named

        index = {slot: k for k, slot in enumerate(slots)}
        chosen = np.reshape([index[slot] for slot in wanted], (len(taus), 1, len(rules)))
        points = (chosen * len(n) + position[:, None]).reshape(len(taus), -1)
        self._rows_by_tau = dict(
            zip(taus, np.arange(points.size).reshape(points.shape), strict=True)
        )
        self.points, repeats = points.ravel(), len(taus) * len(n)
        self.rule_labels = np.tile(np.array([rule.label for rule in rules], object), repeats)
        self.columns: dict[str, Any] = {
            key: np.tile([rule.numbers.get(key, np.nan) for rule in rules], repeats)
            for key in dict.fromkeys(key for rule in rules for key in rule.numbers if key != "lam")
        } | {"d": sized.rank}
        with case.origins.get("tau", case.origins[signal]).blamed():
            parts = [self._at(self.theory[row], tau) for tau, row in zip(taus, points, strict=True)]
        self.columns |= _stacked(parts)

    def key(self, points: Indices) -> str:
        """A name for these points of this model."""
        slots, which = np.unique(
            points * len(self._slots) // len(self.theory.n), return_inverse=True
        )
        return digest(self._model, self.theory.n[points], which, [self._slots[k] for k in slots])

    def finite_n(self, design: Design) -> dict[str, Array]:
        """The columns that depend on the design: what is known of the trials in advance."""
        problem, parts = replace(self.problem, design=design), []
        signal = None if design.kurtosis in (3, None) else problem.signal
        for start in range(0, len(self.theory.n), EXPANDED_POINTS):
            theory = self.theory[start : start + EXPANDED_POINTS]
            expansion = Expansion(problem, theory, Moments.of(theory, signal))
            for tau, rows in self._rows_by_tau.items():
                own = self.points[rows] - start
                inside = (own >= 0) & (own < EXPANDED_POINTS)
                found = self._expanded(expansion, tau, applies(problem))
                parts.append({k: v[own[inside]] for k, v in found.items()} | {"row": rows[inside]})
        stacked = _stacked(parts)
        order = np.argsort(stacked.pop("row"))
        return {name: values[order] for name, values in stacked.items()}

    def _expanded(self, expansion: Expansion, tau: float, known: bool) -> dict[str, Array]:
        found = {
            columns.of(quantity, name): values if known else np.nan * values
            for quantity, fluctuation in expansion.at(tau).items()
            for name, values in fluctuation._asdict().items()
        }
        if not self.case.simulates:
            return found
        theory, d = expansion.theory, self.problem.spectrum.rank
        needed = trials_needed(expansion, d, tau)
        # The others have no predicted spread. Like the risk, they are ruled by V and B.
        cautious = np.ceil(needed["risk"] * tail_weight(theory, LEAST_SLACK["bias"]) ** 2)
        for quantity in (quantity for quantity in self.case.quantities if quantity.predicted):
            exists = quantity.has_moment(2, theory.arrays | {"d": d, "tau": tau})
            count = needed.get(quantity.name, cautious)
            found[columns.of(quantity.name, "trials_needed")] = np.where(exists, count, np.inf)
        return found

    def _penalties(self, slot: Slot, n: Array) -> Array:
        rule, tau = slot
        with self.case.origins[rule].blamed():
            if isinstance(rule, Optimal):
                return optimal_penalty(self.problem, n, tau)
            return rule.at(n, self.problem.spectrum)

    def _at(self, theory: Prediction, tau: float) -> dict[str, Array]:
        found = {"n": theory.n, "lam": theory.lam, "tau": np.full_like(theory.n, tau)}
        found |= {"lam_star": theory.lam_star, "df1": theory.df1, "df2": theory.df2}
        at_peak = np.isinf(theory.variance)
        for quantity in (quantity for quantity in self.case.quantities if quantity.predicted):
            terms = quantity.predict(theory)
            found[columns.of(quantity.name, "theory")] = value = terms.at(tau)
            fits = representable(value) | at_peak | (terms.at(float(tau > 0)) == 0)
            require(fits, f"the {quantity.name} for τ = {tau:g}", theory.n, theory.lam)
        return found | self.case.diagnostics.columns(self.problem, theory, tau)


def _stacked(parts: list[dict[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
