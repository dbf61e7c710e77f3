"""A study's grid: the keys and theory at every point, and the jobs that simulate it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from ridgesim import columns
from ridgesim.config.case import Case, Study
from ridgesim.config.study import MOST_ROWS
from ridgesim.engines.base import NUMERICS, Engine
from ridgesim.engines.choice import Plans, plan
from ridgesim.errors import InputError
from ridgesim.model.designs import Design
from ridgesim.model.kind import digest
from ridgesim.model.penalties import OptimalSigned
from ridgesim.model.problem import Problem
from ridgesim.model.rows import Rows
from ridgesim.numerics.floats import Array, Indices
from ridgesim.progress import Progress
from ridgesim.quantities.base import Quantity
from ridgesim.runner import fingerprint
from ridgesim.runner.curves import curves, is_curve
from ridgesim.runner.fingerprint import Fingerprint
from ridgesim.runner.job import Job
from ridgesim.runner.keys import Keys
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
        self.optima_at_zero: list[tuple[Problem, Array, float]] = []
        """Where `optimal` stopped at λ = 0: the problem, the sample sizes and τ."""
        self._keys, progress.total = Keys(study), study.points
        self._fingerprint = cache(fingerprint.of_design)
        for case in study.cases:
            for predictions, design in _predictions(case):
                self._add(predictions, design)
                progress.add(len(predictions.points))
                if OptimalSigned() not in case.penalties:
                    self.optima_at_zero += [
                        (predictions.problem, *own) for own in predictions.optima_at_zero()
                    ]
        if self.rows > MOST_ROWS:
            raise InputError(
                f"this precision takes {self.rows:,} rows, and the limit is {MOST_ROWS:,}"
            )

    @property
    def rows(self) -> int:
        return sum(len(block.points) * block.trials for block in self.blocks)

    def _add(self, predictions: Predictions, given: Design) -> None:
        case, design = predictions.case, given.sized(predictions.n[0])
        table = self._keys.of(predictions, given) | predictions.columns
        table |= self._keys.equivalent_penalty(predictions) | predictions.finite_n(design)
        trials = trial_counts(case, design, table)
        if not case.simulates:
            table |= dict.fromkeys(columns.SIMULATED, np.nan) | {"engine": None}
            self.blocks.append(
                Block(predictions.in_order(table), case.quantities, predictions.points, "", 0)
            )
            return
        with case.origins[given].blamed():
            prints = self._fingerprint(design)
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


def _plans(predictions: Predictions, design: Design) -> Plans:
    case = predictions.case
    culprit = "engine" if case.engine != "auto" else "tail" if case.tail == "drawn" else "n"
    with case.origins[culprit].blamed():
        return plan(predictions.request(design), case.engine)


def _key(
    predictions: Predictions, design: Design, prints: Fingerprint, points: Indices, engine: Engine
) -> str:
    """A name for all that decides a job's values."""
    case = predictions.case
    settings = (case.seed, case.tail, case.noise, [quantity.name for quantity in case.quantities])
    return digest(NUMERICS, engine.name, predictions.key(points), design.identity, prints, settings)


def _label(predictions: Predictions, design: Design, n: Array) -> str:
    model = ", ".join(kind.label for kind in (*predictions.model[:2], design))
    return f"{model}, n {'=' if n.min() == n.max() else '≤'} {n.max():.0f}"


def _predictions(case: Case) -> Iterator[tuple[Predictions, Design]]:
    for model in case.models:
        if is_curve(case, model):
            yield from ((curve, curve.problem.design) for curve in curves(case, model))
            continue
        # Under `precision` small n take the most trials, which must not pay for the large ones.
        apart = case.precision or model.depends_on_n or any(own.formulas for own in case.designs)
        for sizes in np.array(case.n)[:, None] if apart else [np.array(case.n)]:
            shared: dict[Design | None, Predictions] = {}
            for design in case.designs_for(model.signal):
                # Only real rows have a theory of their own.
                if (key := design if isinstance(design, Rows) else None) not in shared:
                    shared[key] = Predictions(case, model, design, sizes)
                with case.origins[design].blamed():
                    design.sized(sizes[0]).require(shared[key].sized.spectrum)
                yield shared[key], design
