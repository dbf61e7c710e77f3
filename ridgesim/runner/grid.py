"""A study's grid: the keys and theory at every point, and the experiments that simulate it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ridgesim import columns
from ridgesim.config.study import Case, Study
from ridgesim.floats import Array, Indices
from ridgesim.model import Design, Optimal, Signal, Spectrum
from ridgesim.model.kind import digest
from ridgesim.runner.experiment import NUMERICS, Experiment
from ridgesim.theory.optimal import optimal_penalty
from ridgesim.theory.risk import Prediction, predict, representable, require


@dataclass(frozen=True)
class Job:
    """An experiment, and the number of its trials that the study wants."""

    experiment: Experiment
    trials: int
    label: str


@dataclass(frozen=True)
class Block:
    """The rows of the summary that one draw serves.

    `columns` holds a scalar or a value a row. Row k is point `points[k]` of the job called `key`.
    """

    columns: dict[str, Any]
    points: Indices
    key: str
    trials: int
    s_min: bool


@dataclass(frozen=True)
class Grid:
    blocks: list[Block]
    jobs: dict[str, Job]

    @classmethod
    def of(cls, study: Study) -> "Grid":
        """Compute the theory and plan the draws. All that is wrong with a study is found here."""
        grid = cls([], {})
        for theory in [theory for case in study.cases for theory in _theories(case)]:
            for design in theory.case.designs:
                grid._add(theory, design)
        return grid

    @property
    def rows(self) -> int:
        return sum(len(block.points) * block.trials for block in self.blocks)

    def _add(self, theory: "_Theory", design: Design) -> None:
        case, spectrum, signal = theory.case, theory.spectrum, theory.signal
        key = digest(NUMERICS, theory.key, design.identity, case.seed, case.tail, case.s_min)
        labels = (case.name, spectrum.label, signal.label, design.label, theory.rule_labels)
        table: dict[str, Any] = dict(zip(columns.LABELS, labels, strict=True))
        table["spectrum_kind"] = spectrum.kind
        table |= dict.fromkeys(columns.ALWAYS, np.nan) | spectrum.numbers | signal.numbers
        table |= design.numbers | theory.columns | dict.fromkeys(columns.SIMULATED, np.nan)
        if case.trials:
            known = self.jobs.get(key)
            with case.origins["tail" if case.tail == "drawn" else "n"].blamed():
                experiment = (
                    known.experiment
                    if known
                    else Experiment.plan(
                        theory.series, design, theory.truth, case.seed, case.tail, case.s_min
                    )
                )
            label = f"{spectrum.label}, {signal.label}, {design.label}, n ≤ {experiment.n.max()}"
            self.jobs[key] = Job(experiment, max(case.trials, known.trials if known else 0), label)
            drawn = (experiment.sampler.reduction.columns, experiment.tail_error[theory.points])
            table |= zip(columns.SIMULATED, drawn, strict=True)
        self.blocks.append(Block(table, theory.points, key, case.trials, case.s_min))


def _theories(case: Case) -> Iterator["_Theory"]:
    for spectrum in case.spectra:
        groups = [case.n] if spectrum.sized(1) is spectrum else [[n] for n in case.n]
        for design in case.designs:
            with case.origins[design].blamed():
                design.require(spectrum.sized(case.n[0]))
        for signal in case.signals:
            yield from (_Theory(case, spectrum, signal, np.array(n)) for n in groups)


class _Theory:
    """The predictions for one spectrum and signal, at every τ, n and rule for λ, in that order."""

    def __init__(self, case: Case, spectrum: Spectrum, signal: Signal, sizes: Array) -> None:
        self.case, self.spectrum, self.signal = case, spectrum, signal
        sized, rules = spectrum.sized(sizes[0]), case.penalties
        with case.origins[signal].blamed():
            self.series = signal.on(sized)
            taus = case.tau or [signal.noise(sized)]

        # A slot is a rule with the τ that it depends on. Slots and n are sorted, so that the order
        # of the config's lists changes neither the draws nor the name of the saved work.
        wanted = [(rule, tau * isinstance(rule, Optimal)) for tau in taus for rule in rules]
        slots = sorted(set(wanted), key=lambda slot: (slot[0].identity, slot[1]))
        n, position = np.unique(sizes, return_inverse=True)
        lam = np.empty((len(slots), len(n)))
        for row, (rule, tau) in zip(lam, slots, strict=True):
            with case.origins[rule].blamed():
                best = isinstance(rule, Optimal)
                row[:] = optimal_penalty(self.series, n, tau) if best else rule.at(n, sized)
        with case.origins[spectrum].blamed():
            self.truth = predict(self.series, np.tile(n, len(slots)), lam.ravel())
        # A fitted τ is rounded here, as its last digits may differ from one machine to the next.
        named = [(rule.identity, tau if case.tau else float(f"{tau:.8g}")) for rule, tau in slots]
        self.key = digest(sized.identity, signal.identity, n, named)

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
