"""The theory's columns for one model."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ridgesim import columns, quantities
from ridgesim.config.case import Case, Model, Scalar
from ridgesim.engines.base import Request, Tuning
from ridgesim.estimators import Estimator
from ridgesim.estimators.ridge import Ridge
from ridgesim.model import Design, Penalty
from ridgesim.model.kind import Kind, digest
from ridgesim.model.penalties import Optimal, Tuned
from ridgesim.numerics.floats import Array, Indices, objects
from ridgesim.runner import fingerprint
from ridgesim.runner.expansions import finite_n_columns
from ridgesim.runner.sizing import sized_problem, values_at
from ridgesim.theory import general, rules
from ridgesim.theory.risk import Prediction, representable, require


class Slot(NamedTuple):
    """A way to fit at each n. It has a τ if that decides the fit, and otherwise 0."""

    rule: Penalty
    estimator: Estimator
    tau: Scalar

    @classmethod
    def of(cls, rule: Penalty, estimator: Estimator, tau: Scalar) -> "Slot":
        chosen = isinstance(rule, Optimal) or rules.has_optimal_time(estimator)
        return cls(rule, estimator, tau if chosen else 0.0)

    @property
    def name(self) -> tuple[str, str, str]:
        # A fitted τ is rounded here, as its last digits may differ from one machine to the next.
        tau = self.tau if isinstance(self.tau, str) else f"{self.tau:.8g}"
        return (
            self.rule.identity,
            self.estimator.identity + fingerprint.of_code(self.estimator),
            tau,
        )


class Predictions:
    """`theory` has each distinct point, and `columns` a row for each τ, n, estimator and rule.

    Row k is point `points[k]`. The points are sorted, so that the order of a config's lists changes
    neither the draws nor their `key`.
    """

    def __init__(self, case: Case, model: Model, design: Design, sizes: Array) -> None:
        self.case, self.model = case, model
        self.sized, self.problem = sized_problem(case, model, design, sizes[0])
        with case.origins[model.signal].blamed():
            self.taus = case.tau or [self.sized.signal.noise(self.sized.spectrum)]
        self.fits = [(rule, estimator) for estimator in case.estimators for rule in case.penalties]
        wanted = [Slot.of(*fit, tau) for tau in self.taus for fit in self.fits]
        self.slots = sorted(set(wanted), key=lambda slot: slot.name)
        self.n, position = np.unique(sizes, return_inverse=True)
        self._solve()

        index = {slot: k for k, slot in enumerate(self.slots)}
        chosen = np.reshape([index[slot] for slot in wanted], (len(self.taus), 1, len(self.fits)))
        self.points_by_tau = (chosen * len(self.n) + position[:, None]).reshape(len(self.taus), -1)
        self.points = self.points_by_tau.ravel()
        self.tau_at_points = [
            np.tile(values_at(case, "tau", tau, self.n), len(self.slots)) for tau in self.taus
        ]
        with case.origins.get("tau", case.origins[model.signal]).blamed():
            pairs = zip(self.points_by_tau, self.tau_at_points, strict=True)
            parts = [self._at(self.theory[points], tau[points]) for points, tau in pairs]
        self.columns: dict[str, Any] = self._rule_columns() | {"d": self.d[self.points]}
        self.columns |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _solve(self) -> None:
        """Find each point's λ and estimator, and then its theory."""
        origins, problem, n = self.case.origins, self.problem, self.n
        penalties, estimators = [], []
        for rule, estimator, given in self.slots:
            tau = values_at(self.case, "tau", given, n)
            with origins[rule].blamed():
                penalties.append(rules.penalties(problem, rule, n, tau))
            with origins[estimator].blamed():
                estimators.append(rules.estimators(problem, estimator, n, penalties[-1], tau))
        lam, self.estimators = np.concatenate(penalties), np.concatenate(estimators)
        self.d = np.full_like(lam, problem.spectrum.rank)
        only_ridge = all(type(estimator) is Ridge for estimator in self.case.estimators)
        culprits = {key: origins[key] for key in ("n", "lambda", "estimator")}
        with origins["n"].child(culprits, "").blamed(default=origins[self.model.spectrum]):
            own = None if only_ridge else self.estimators
            self.theory = general.predict(problem, np.tile(n, len(self.slots)), lam, own)
            self.ridge = general.nearest_ridge(problem, self.theory)
            general.require_resolved(problem, self.ridge)

    def by_fit(self, values: list[Any], dtype: type = object) -> np.ndarray:
        """A column, from a value for each estimator and rule."""
        return np.tile(np.array(values, dtype), len(self.points) // len(self.fits))

    def _rule_columns(self) -> dict[str, Array]:
        numbers = [rule.numbers for rule, _ in self.fits]
        keys = dict.fromkeys(key for own in numbers for key in own if key != "lam")
        return {key: self.by_fit([own.get(key, np.nan) for own in numbers], float) for key in keys}

    def numbers(self, kind: Kind, sized: Kind) -> dict[str, Any]:
        """A kind's numeric parameters in these rows, where it has become `sized`."""
        return kind.numbers | sized.numbers

    def in_order(self, table: dict[str, Any]) -> dict[str, Any]:
        return table

    def estimator_numbers(self) -> dict[str, Array]:
        """Each row's, with an optimal time or a formula worked out."""
        keys = dict.fromkeys(key for own in self.case.estimators for key in own.parameters)
        own = [estimator.parameters for estimator in self.estimators] if keys else []
        return {key: np.array([each.get(key, np.nan) for each in own])[self.points] for key in keys}

    @cached_property
    def tunings(self) -> np.ndarray:
        found = np.full((len(self.slots), len(self.n)), None)
        for row, (rule, _, given) in zip(found, self.slots, strict=True):
            if isinstance(rule, Tuned):
                criterion, taus = (
                    quantities.every()[rule.criterion],
                    values_at(self.case, "tau", given, self.n),
                )
                row[:] = objects([Tuning(criterion, tau) for tau in taus.tolist()])
        return found.ravel()

    @cached_property
    def is_plain(self) -> np.ndarray:
        """Which points are the paper's own ridge."""
        tuned = np.repeat([isinstance(slot.rule, Tuned) for slot in self.slots], len(self.n))
        return self.problem.is_plain & ~tuned & (self.theory.lam >= 0) & ~np.isnan(self.theory.df1)

    def request(self, design: Design) -> Request:
        case, problem = self.case, replace(self.problem, design=design)
        request = Request(problem, case.quantities, self.theory, case.seed, case.tail == "drawn")
        if self.is_plain.all():
            return request
        pairs = zip(self.estimators, self.theory.lam.tolist(), strict=True)
        estimators = objects([Ridge() if own.is_ridge(lam) else own for own, lam in pairs])
        return replace(request, estimators=estimators, tunings=self.tunings, noisy=self._noisy)

    @property
    def _noisy(self) -> bool:
        """Only on a kernel does the variance cost enough to be worth leaving out."""
        return not self.problem.on_kernel or bool(np.any(self.tau_at_points))

    def key(self, points: Indices) -> str:
        """A name for these points of this model."""
        spectrum, signal, test, features = self.sized
        own = (
            fingerprint.of_model(signal, self.problem),
            test and (test.identity, fingerprint.of_code(test)),
        )
        model = digest(
            spectrum.identity, spectrum.rank, signal.identity, own, features, self._noisy
        )
        slots, which = np.unique(points // len(self.n), return_inverse=True)
        return digest(model, self.theory.n[points], which, [self.slots[k].name for k in slots])

    def finite_n(self, design: Design) -> dict[str, Array]:
        """The columns that depend on the design: what is known of the trials in advance."""
        problem = replace(self.problem, design=design)
        found = finite_n_columns(
            self.case,
            problem,
            self.theory,
            self.ridge,
            self.tau_at_points,
            self.is_plain,
            self.tunings,
        )
        return {
            name: np.take_along_axis(values, self.points_by_tau, 1).ravel()
            for name, values in found.items()
        }

    def optima_at_zero(self) -> list[tuple[Array, float]]:
        """The sample sizes, at each τ, where `optimal` is 0 and a negative λ is defined."""
        if self.problem.held_out or self.problem.features or Optimal() not in self.case.penalties:
            return []
        stopped = (self.theory.lam.reshape(-1, len(self.n)) == 0) & (
            self.n < self.sized.spectrum.rank
        )
        return [
            (self.n[own][tau == level], level)
            for slot, own in zip(self.slots, stopped, strict=True)
            if type(slot.rule) is Optimal and own.any()
            for tau in [values_at(self.case, "tau", slot.tau, self.n[own])]
            for level in np.unique(tau).tolist()
        ]

    def _at(self, theory: Prediction, tau: Array) -> dict[str, Array]:
        found = {"n": theory.n, "lam": theory.lam, "tau": tau}
        found |= {"lam_star": theory.lam_star, "df1": theory.df1, "df2": theory.df2}
        at_peak = np.isinf(theory.variance)
        for quantity in (quantity for quantity in self.case.quantities if quantity.predicted):
            terms = quantity.predict(theory)
            found[columns.of(quantity.name, "theory")] = value = terms.at(tau)
            fits = representable(value) | at_peak | (terms.at(np.sign(tau)) == 0)
            require(
                fits, f"the {quantity.name} for τ = {tau[fits.argmin()]:g}", theory.n, theory.lam
            )
        return found | self.case.diagnostics.columns(self.problem, theory, tau)
