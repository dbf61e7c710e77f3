"""The theory's columns for one spectrum and signal."""

from typing import Any

import numpy as np

from ridgesim import columns
from ridgesim.config.study import Case
from ridgesim.model import Optimal, Penalty, Signal, Spectrum
from ridgesim.model.kind import digest
from ridgesim.numerics.floats import Array
from ridgesim.runner import fingerprint
from ridgesim.theory.optimal import optimal_penalty
from ridgesim.theory.risk import Prediction, predict, representable, require

Slot = tuple[Penalty, float]
"""A rule for λ, with τ if the rule depends on it and 0 if not."""


class Predictions:
    """`truth` holds each distinct point once, and `columns` a row for every τ, n and rule in turn.

    Row k is point `points[k]`. The points are sorted, so that the order of a config's lists changes
    neither the draws nor `key`, which names them.
    """

    def __init__(self, case: Case, spectrum: Spectrum, signal: Signal, sizes: Array) -> None:
        self.case, self.spectrum, self.signal = case, spectrum, signal
        sized, rules = spectrum.sized(sizes[0]), case.penalties
        with case.origins[signal].blamed():
            self.series = signal.on(sized)
            taus = case.tau or [signal.noise(sized)]

        wanted = [
            (rule, tau if isinstance(rule, Optimal) else 0.0) for tau in taus for rule in rules
        ]
        slots = sorted(set(wanted), key=lambda slot: (slot[0].identity, slot[1]))
        n, position = np.unique(sizes, return_inverse=True)
        lam = np.concatenate([self._penalties(slot, n) for slot in slots])
        with case.origins[spectrum].blamed():
            self.truth = predict(self.series, np.tile(n, len(slots)), lam)
        # A fitted τ is rounded here, as its last digits may differ from one machine to the next.
        named = [(rule.identity, tau if case.tau else float(f"{tau:.8g}")) for rule, tau in slots]
        own = fingerprint.of_model(signal, self.series)
        self.key = digest(sized.identity, signal.identity, own, n, named)

        index = {slot: k for k, slot in enumerate(slots)}
        chosen = np.reshape([index[slot] for slot in wanted], (len(taus), 1, len(rules)))
        points = (chosen * len(n) + position[:, None]).reshape(len(taus), -1)
        self.points, repeats = points.ravel(), len(taus) * len(n)
        self.rule_labels = np.tile(np.array([rule.label for rule in rules], object), repeats)
        self.columns: dict[str, Any] = {
            key: np.tile([rule.numbers.get(key, np.nan) for rule in rules], repeats)
            for key in dict.fromkeys(key for rule in rules for key in rule.numbers if key != "lam")
        } | {"d": sized.rank}
        with case.origins.get("tau", case.origins[signal]).blamed():
            parts = [self._at(self.truth[row], tau) for row, tau in zip(points, taus, strict=True)]
        self.columns |= {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}

    def _penalties(self, slot: Slot, n: Array) -> Array:
        rule, tau = slot
        with self.case.origins[rule].blamed():
            if isinstance(rule, Optimal):
                return optimal_penalty(self.series, n, tau)
            return rule.at(n, self.series.spectrum)

    def _at(self, truth: Prediction, tau: float) -> dict[str, Array]:
        with np.errstate(over="ignore"):
            variance = tau**2 * truth.variance if tau else np.zeros_like(truth.n)
        fits = representable(variance) | np.isinf(truth.variance) | (tau == 0)
        require(fits, f"the variance for τ = {tau:g}", truth.n, truth.lam)
        values = zip(columns.QUANTITIES, (variance, truth.bias, variance + truth.bias), strict=True)
        return (
            {"n": truth.n, "lam": truth.lam, "tau": np.full_like(truth.n, tau)}
            | {"lam_star": truth.lam_star, "df1": truth.df1, "df2": truth.df2}
            | {columns.of(quantity, "theory"): value for quantity, value in values}
            | self.case.diagnostics.columns(self.series, truth, tau)
        )
