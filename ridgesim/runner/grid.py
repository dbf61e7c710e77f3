"""A study's grid: the keys and theory at every point, and the experiments that simulate it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ridgesim import columns
from ridgesim.config.study import Case, Study
from ridgesim.model import Design
from ridgesim.model.kind import digest
from ridgesim.numerics.floats import Indices
from ridgesim.progress import Progress
from ridgesim.runner import fingerprint
from ridgesim.runner.experiment import NUMERICS, Experiment
from ridgesim.runner.parameters import Names, parameter_columns
from ridgesim.runner.predictions import Predictions


@dataclass(frozen=True)
class Job:
    """An experiment, and the number of its trials that the study wants."""

    experiment: Experiment
    trials: int
    label: str

    @property
    def seconds(self) -> float:
        """The estimated time of one trial."""
        return self.experiment.footprint.seconds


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
    def of(cls, study: Study, progress: Progress) -> "Grid":
        """Compute the theory and plan the draws. All that is wrong with a study is found here."""
        grid, names = cls([], {}), parameter_columns(study)
        progress.total = study.points
        for case in study.cases:
            designs = {design: _fingerprint(case, design) for design in case.designs}
            for theory in _theories(case):
                for design, prints in designs.items():
                    grid._add(theory, design, prints, names)
                    progress.add(len(theory.points))
        return grid

    @property
    def rows(self) -> int:
        return sum(len(block.points) * block.trials for block in self.blocks)

    def _add(
        self, theory: Predictions, design: Design, prints: tuple[str, str], names: Names
    ) -> None:
        case, spectrum, signal = theory.case, theory.spectrum, theory.signal
        key = digest(
            NUMERICS, theory.key, design.identity, prints, case.seed, case.tail, case.s_min
        )
        labels = (case.name, spectrum.label, signal.label, design.label, theory.rule_labels)
        table: dict[str, Any] = dict(zip(columns.LABELS, labels, strict=True))
        table["spectrum_kind"] = spectrum.kind
        table |= dict.fromkeys(columns.ALWAYS, np.nan)
        for role, kind in (("spectrum", spectrum), ("signal", signal), ("design", design)):
            table |= {names[role, name]: value for name, value in kind.numbers.items()}
        table |= theory.columns | dict.fromkeys(columns.SIMULATED, np.nan)
        if case.trials:
            experiment = self._job(key, theory, design, prints[0]).experiment
            drawn = (experiment.sampler.reduction.columns, experiment.tail_error[theory.points])
            table |= zip(columns.SIMULATED, drawn, strict=True)
        self.blocks.append(Block(table, theory.points, key, case.trials, case.s_min))

    def _job(self, key: str, theory: Predictions, design: Design, draws: str) -> Job:
        """Plan the job, or give more trials to the same job from another case."""
        case = theory.case
        if key in self.jobs:
            job = replace(self.jobs[key], trials=max(case.trials, self.jobs[key].trials))
        else:
            with case.origins["tail" if case.tail == "drawn" else "n"].blamed():
                settings = (case.seed, case.tail, case.s_min, draws)
                experiment = Experiment.plan(theory.series, design, theory.truth, *settings)
            model = ", ".join(kind.label for kind in (theory.spectrum, theory.signal, design))
            job = Job(experiment, case.trials, f"{model}, n ≤ {experiment.n.max()}")
        self.jobs[key] = job
        return job


def _fingerprint(case: Case, design: Design) -> tuple[str, str]:
    with case.origins[design].blamed():
        return fingerprint.of_design(design) if case.trials else ("", "")


def _theories(case: Case) -> Iterator[Predictions]:
    for spectrum in case.spectra:
        groups = [case.n] if spectrum.sized(1) is spectrum else [[n] for n in case.n]
        for design in case.designs:
            with case.origins[design].blamed():
                design.require(spectrum.sized(case.n[0]))
        for signal in case.signals:
            yield from (Predictions(case, spectrum, signal, np.array(n)) for n in groups)
