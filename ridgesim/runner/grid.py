"""A study's grid: the keys and theory at every point, and the jobs that simulate it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ridgesim import columns
from ridgesim.config.study import MOST_ROWS, Case, Study
from ridgesim.engines.base import NUMERICS, Engine, Request
from ridgesim.engines.choice import Plans, plan
from ridgesim.errors import InputError
from ridgesim.model.designs import Design
from ridgesim.model.kind import digest
from ridgesim.numerics.floats import Array, Indices
from ridgesim.progress import Progress
from ridgesim.quantities.base import Quantity
from ridgesim.runner import fingerprint
from ridgesim.runner.fingerprint import Fingerprint
from ridgesim.runner.job import Job
from ridgesim.runner.parameters import parameter_columns
from ridgesim.runner.precision import trial_counts
from ridgesim.runner.predictions import Predictions


@dataclass(frozen=True)
class Block:
    """Consecutive rows of the summary that one job serves.

    `columns` holds a scalar or a value a row. Row k is point `points[k]` of the job called `key`.
    """

    columns: dict[str, Any]
    quantities: list[Quantity]
    points: Indices
    key: str
    trials: int


class Grid:
    """Making one computes the theory and plans the draws, and finds all that is wrong with them."""

    def __init__(self, study: Study, progress: Progress) -> None:
        self.blocks: list[Block] = []
        self.jobs: dict[str, Job] = {}
        self._names, progress.total = parameter_columns(study), study.points
        for case in study.cases:
            prints = {design: _fingerprint(case, design) for design in case.designs}
            for predictions in _predictions(case):
                for design in case.designs:
                    self._add(predictions, design, prints[design])
                    progress.add(len(predictions.points))
        if self.rows > MOST_ROWS:
            raise InputError(
                f"this precision takes {self.rows:,} rows, and the limit is {MOST_ROWS:,}"
            )

    @property
    def rows(self) -> int:
        return sum(len(block.points) * block.trials for block in self.blocks)

    def _add(self, predictions: Predictions, design: Design, prints: Fingerprint) -> None:
        case = predictions.case
        table = self._keys(predictions, design) | predictions.columns | predictions.finite_n(design)
        trials = trial_counts(case, design, table)
        if not case.simulates:
            table |= dict.fromkeys(columns.SIMULATED, np.nan) | {"engine": None}
            self.blocks.append(Block(table, case.quantities, predictions.points, "", 0))
            return
        # For each row: which plan has it, and as which of its own points.
        plans, places = (
            _plans(predictions, design),
            np.empty((2, len(predictions.theory.n)), np.intp),
        )
        for number, (points, _) in enumerate(plans):
            places[0, points], places[1, points] = number, np.arange(len(points))
        owner, local = places[:, predictions.points]
        changes = (np.diff(owner) != 0) | (np.diff(trials) != 0)
        keys = [_key(predictions, design, prints, *each) for each in plans]
        for start, stop in pairwise([0, *(1 + np.flatnonzero(changes)), len(trials)]):
            rows, key, count = slice(start, stop), keys[owner[start]], int(trials[start])
            engine = plans[owner[start]][1]
            if key not in self.jobs:
                label, spectrum = (
                    _label(predictions, design, table["n"][owner == owner[start]]),
                    predictions.problem.spectrum,
                )
                self.jobs[key] = Job(engine, count, label, spectrum.identity, design, prints.draws)
            # Another case, or other rows under `precision`, may want more trials of the same job.
            self.jobs[key] = replace(self.jobs[key], trials=max(count, self.jobs[key].trials))
            own = {k: v[rows] if isinstance(v, np.ndarray) else v for k, v in table.items()}
            own |= {"engine": engine.name} | {k: v[local[rows]] for k, v in engine.columns.items()}
            self.blocks.append(Block(own, case.quantities, local[rows], key, count))

    def _keys(self, predictions: Predictions, design: Design) -> dict[str, Any]:
        kinds = {"spectrum": predictions.spectrum, "signal": predictions.signal, "design": design}
        keys: dict[str, Any] = {"case": predictions.case.name}
        keys |= {role: kind.label for role, kind in kinds.items()}
        keys |= {
            "lam_rule": predictions.rule_labels,
            "noise": predictions.case.noise,
            "spectrum_kind": predictions.spectrum.kind,
        }
        keys |= dict.fromkeys(columns.ALWAYS, np.nan)
        for role, kind in kinds.items():
            keys |= {self._names[role, name]: value for name, value in kind.numbers.items()}
        return keys


def _plans(predictions: Predictions, design: Design) -> Plans:
    case, problem = predictions.case, replace(predictions.problem, design=design)
    every_column = case.tail == "drawn"
    request = Request(
        problem, case.estimator, case.quantities, predictions.theory, case.seed, every_column
    )
    with case.origins[
        "engine" if case.engine != "auto" else "tail" if every_column else "n"
    ].blamed():
        return plan(request, case.engine)


def _key(
    predictions: Predictions, design: Design, prints: Fingerprint, points: Indices, engine: Engine
) -> str:
    """A name for all that decides a job's values."""
    case = predictions.case
    settings = (case.seed, case.tail, case.noise, [quantity.name for quantity in case.quantities])
    return digest(NUMERICS, engine.name, predictions.key(points), design.identity, prints, settings)


def _label(predictions: Predictions, design: Design, n: Array) -> str:
    model = ", ".join(kind.label for kind in (predictions.spectrum, predictions.signal, design))
    return f"{model}, n {'=' if n.min() == n.max() else '≤'} {n.max():.0f}"


def _fingerprint(case: Case, design: Design) -> Fingerprint:
    with case.origins[design].blamed():
        return fingerprint.of_design(design) if case.simulates else Fingerprint("", "")


def _predictions(case: Case) -> Iterator[Predictions]:
    for spectrum in case.spectra:
        # Under `precision` small n take the most trials, which must not pay for the large ones.
        apart = case.precision or spectrum.sized(1) is not spectrum
        groups = [[n] for n in case.n] if apart else [case.n]
        for design in case.designs:
            with case.origins[design].blamed():
                design.require(spectrum.sized(case.n[0]))
        for signal in case.signals:
            yield from (Predictions(case, spectrum, signal, np.array(n)) for n in groups)
