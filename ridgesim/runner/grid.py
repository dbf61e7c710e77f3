"""A study's grid: the keys and theory at every point, and the jobs that simulate it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ridgesim import columns
from ridgesim.config.study import MOST_ROWS, Case, Study
from ridgesim.engines.base import NUMERICS, Request
from ridgesim.engines.dense import Dense
from ridgesim.errors import InputError
from ridgesim.model.designs import Design
from ridgesim.model.kind import digest
from ridgesim.numerics.floats import Indices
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
        case, points = predictions.case, predictions.points
        table = self._keys(predictions, design) | predictions.columns | predictions.finite_n(design)
        table |= dict.fromkeys(columns.SIMULATED, np.nan)
        trials, key = trial_counts(case, design, table), ""
        if case.simulates:
            key = self._plan(predictions, design, prints, int(trials.max()))
            table |= {
                name: values[points] for name, values in self.jobs[key].engine.columns.items()
            }
        for start, stop in pairwise([0, *(1 + np.flatnonzero(np.diff(trials))), len(trials)]):
            rows = slice(start, stop)
            own = {k: v[rows] if isinstance(v, np.ndarray) else v for k, v in table.items()}
            self.blocks.append(Block(own, case.quantities, points[rows], key, int(trials[start])))

    def _keys(self, predictions: Predictions, design: Design) -> dict[str, Any]:
        kinds = {"spectrum": predictions.spectrum, "signal": predictions.signal, "design": design}
        keys: dict[str, Any] = {"case": predictions.case.name}
        keys |= {role: kind.label for role, kind in kinds.items()}
        keys |= {"lam_rule": predictions.rule_labels, "spectrum_kind": predictions.spectrum.kind}
        keys |= dict.fromkeys(columns.ALWAYS, np.nan)
        for role, kind in kinds.items():
            keys |= {self._names[role, name]: value for name, value in kind.numbers.items()}
        return keys

    def _plan(
        self, predictions: Predictions, design: Design, prints: Fingerprint, trials: int
    ) -> str:
        """Plan the job, or give more trials to the same job from another case. Return its key."""
        case, problem = predictions.case, replace(predictions.problem, design=design)
        settings = (case.seed, case.tail, [quantity.name for quantity in case.quantities])
        key = digest(NUMERICS, predictions.key, design.identity, prints, *settings)
        if key in self.jobs:
            self.jobs[key] = replace(self.jobs[key], trials=max(trials, self.jobs[key].trials))
            return key
        theory, every_column = predictions.theory, case.tail == "drawn"
        request = Request(problem, case.estimator, case.quantities, theory, case.seed, every_column)
        with case.origins["tail" if every_column else "n"].blamed():
            engine = Dense(request)
        model = ", ".join(kind.label for kind in (predictions.spectrum, predictions.signal, design))
        label = f"{model}, n ≤ {theory.n.max():.0f}"
        self.jobs[key] = Job(engine, trials, label, problem.spectrum.identity, design, prints.draws)
        return key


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
