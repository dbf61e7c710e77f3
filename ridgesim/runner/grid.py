"""A study's grid: the keys and the theory at every point, and the jobs that simulate it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from ridgesim.common import columns
from ridgesim.config.binding import bound_cases, by_model, naming_parameters
from ridgesim.config.case import Case, Model, Study
from ridgesim.config.document import Node
from ridgesim.config.study import MOST_ROWS
from ridgesim.engines.base import NUMERICS
from ridgesim.engines.choice import Plan, plan
from ridgesim.errors import InputError
from ridgesim.model.designs import Design
from ridgesim.model.feature_kernel import release_eigenvectors
from ridgesim.model.kind import digest
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array, Indices
from ridgesim.quantities.base import Quantity
from ridgesim.rules.predicted import OptimalSigned
from ridgesim.runner import fingerprint
from ridgesim.runner.curves import curves, is_curve
from ridgesim.runner.forecasts import Forecasts, prepare_extension, require_forecasts, rows_to_draw
from ridgesim.runner.job import Job
from ridgesim.runner.keys import Keys
from ridgesim.runner.parameter_curves import parameter_curves
from ridgesim.runner.precision import trial_counts
from ridgesim.runner.predictions import Predictions
from ridgesim.runner.sizing import sized_design
from ridgesim.system.progress import Progress


@dataclass(frozen=True)
class Block:
    """Consecutive points of the grid that have so many `trials` of one job.

    Each of `columns` is one value for all the points, or an array. The job called `key` simulates
    many fits, and point k's is the one numbered `points[k]`.
    """

    columns: dict[str, Any]
    quantities: list[Quantity]
    points: Indices
    key: str
    trials: int


class Grid:
    """Making one computes the theory and plans the draws, and finds all that is wrong with them."""

    def __init__(self, study: Study, progress: Progress) -> None:
        """Plan every case of the study, and count its points in `progress`."""
        self.blocks: list[Block] = []
        self.jobs: dict[str, Job] = {}
        self.optima_at_zero: list[tuple[Problem, Array, float]] = []
        """Where `optimal` stopped at λ = 0: the problem, the sample sizes and τ."""
        self.advice: list[str] = []
        """What the models have to say of their results, with nothing said twice."""
        self._plot = study.plot
        self._keys = Keys(study)
        self._fingerprint = cache(fingerprint.of_design)

        progress.total = study.points
        for case in study.cases:
            for template in by_model(case):
                self._add_template(template, progress)
        release_eigenvectors()

        if not self.jobs:
            _refuse_only_infinite_ensembles(study)
        if self.rows > MOST_ROWS:
            raise InputError(
                f"this precision takes {self.rows:,} rows, and the limit is {MOST_ROWS:,}"
            )

    @property
    def rows(self) -> int:
        """The length of the trials table."""
        return sum(len(block.points) * block.trials for block in self.blocks)

    def _add_template(self, template: Case, progress: Progress) -> None:
        """Add a case at every value of its parameters: all at once, or else one by one."""
        at_once = parameter_curves(template, self._keys.names)
        for curve in at_once:
            self._add(curve, template.designs[0])
            progress.add(len(curve.points))
        if at_once:
            return
        for case in bound_cases(template):
            with naming_parameters(case):
                self._add_case(case, progress)

    def _add_case(self, case: Case, progress: Progress) -> None:
        require_forecasts(case)
        for model in case.models:
            for predictions, design in _predictions(case, model):
                self._add(predictions, design)
                progress.add(len(predictions.points))
            prepare_extension(case, model, self._plot)

    def _add(self, predictions: Predictions, given_design: Design) -> None:
        """Add the points of one model under one design."""
        case = predictions.case
        spectrum = predictions.sized.spectrum
        design = sized_design(case, given_design, spectrum, predictions.fits.n[0])

        table = self._keys.of(predictions, given_design)
        table |= predictions.theory_columns
        table |= self._keys.equivalent_penalty(predictions)
        table |= predictions.finite_n_columns(design)

        if OptimalSigned() not in case.penalties:
            for n, tau in predictions.optima_at_zero():
                self.optima_at_zero.append((predictions.setting.problem, n, tau))

        self.advice = list(dict.fromkeys([*self.advice, *predictions.advice()]))

        if predictions.simulates and predictions.model.members != np.inf:
            with case.origins[given_design].blamed():
                self._fingerprint(design)
            self._add_simulated(predictions, design, table)
        else:
            table |= dict.fromkeys(columns.SIMULATED, np.nan) | {"engine": None}
            self.blocks.append(Block(table, case.quantities, predictions.points.fit, "", 0))

    def _add_simulated(
        self, predictions: Predictions, design: Design, table: dict[str, Any]
    ) -> None:
        """Plan the engines, and start a new block wherever the engine or the trials change."""
        case = predictions.case
        trials = trial_counts(case, design, table)
        plans = _plans(predictions, design)
        plan_of_point, place_in_plan = _places(plans, predictions)
        keys = [self._key(predictions, design, each) for each in plans]

        changes = (np.diff(plan_of_point) != 0) | (np.diff(trials) != 0)
        for start, stop in pairwise([0, *(1 + np.flatnonzero(changes)), len(trials)]):
            rows = slice(start, stop)
            number = plan_of_point[start]
            count = int(trials[start])
            self._want(keys[number], count, predictions, design, plans[number])

            engine = plans[number].engine
            places = place_in_plan[rows]
            block = {name: _cut(column, rows) for name, column in table.items()}
            block["engine"] = engine.name
            block |= {name: column[places] for name, column in engine.columns.items()}
            self.blocks.append(Block(block, case.quantities, places, keys[number], count))

    def _key(self, predictions: Predictions, design: Design, planned: Plan) -> str:
        """Return a name for all that decides a job's values."""
        case = predictions.case
        options = (
            case.seed,
            case.tail,
            case.noise,
            [quantity.name for quantity in case.quantities],
        )
        of_design = (design.identity, self._fingerprint(design))
        of_fits = predictions.name_of(planned.rows)
        return digest(NUMERICS, planned.engine.name, of_fits, of_design, options)

    def _want(
        self, key: str, trials: int, predictions: Predictions, design: Design, planned: Plan
    ) -> None:
        """Ask for so many trials of a job. Another case, or other rows, may want more."""
        if key in self.jobs:
            self.jobs[key] = replace(self.jobs[key], trials=max(trials, self.jobs[key].trials))
            return
        label = _label(predictions.model, design, predictions.fits.n[planned.rows])
        spectrum = predictions.sized.spectrum.identity
        draws = self._fingerprint(design).draws
        self.jobs[key] = Job(planned.engine, trials, label, spectrum, design, draws)


def _refuse_only_infinite_ensembles(study: Study) -> None:
    """Refuse a study that asks for trials and has no job, unless it is all forecasts."""
    for case in study.cases:
        if case.simulates and case.members:
            raise case.origins["members"].error(
                "members: inf has a theory and no simulation: give a finite number, or ask "
                "for the theory alone, with predict or trials: 0"
            )


def _cut(column: Any, rows: slice) -> Any:
    return column[rows] if isinstance(column, np.ndarray) else column


def _plans(predictions: Predictions, design: Design) -> list[Plan]:
    """Choose the engines, and put a refusal down to the config's key that most likely caused it."""
    case = predictions.case
    culprit = "n"
    if case.tail == "drawn":
        culprit = "tail"
    if case.engine != "auto":
        culprit = "engine"
    # An error that names a key of its own is blamed on that key.
    by_key = {key: node for key, node in case.origins.items() if isinstance(key, str)}
    with Node(by_key).blamed(default=case.origins[culprit]):
        return plan(predictions.request(design), case.engine)


def _places(plans: list[Plan], predictions: Predictions) -> tuple[Indices, Indices]:
    """For each point, find the plan that simulates its fit, and that fit's place in the plan."""
    plan_of_fit = np.empty(len(predictions.fits), np.intp)
    place_of_fit = np.empty(len(predictions.fits), np.intp)
    for number, (rows, _) in enumerate(plans):
        plan_of_fit[rows] = number
        place_of_fit[rows] = np.arange(len(rows))
    fit = predictions.points.fit
    return plan_of_fit[fit], place_of_fit[fit]


def _label(model: Model, design: Design, n: Array) -> str:
    """Describe a job for a message."""
    relation = "=" if n.min() == n.max() else "≤"
    return (
        f"{model.spectrum.label}, {model.signal.label}, {design.label}, n {relation} {n.max():.0f}"
    )


def _predictions(case: Case, model: Model) -> Iterator[tuple[Predictions, Design]]:
    """Solve one model's theory, for each design and each group of n that shares its draws."""
    designs = case.designs_for(model.spectrum, model.signal)
    if is_curve(case, model):
        for curve in curves(case, model):
            yield curve, designs[0]
        return

    # Under `precision` small n take the most trials, which must not pay for the large ones.
    apart = case.precision or model.depends_on_n or any(design.formulas for design in designs)
    groups = np.array(case.n)[:, None] if apart else [np.array(case.n)]
    for n in groups:
        solved: dict[Design | None, list[Predictions]] = {}
        for design in designs:
            seen_by_theory = None if design.has_coordinates else design
            if seen_by_theory not in solved:
                solved[seen_by_theory] = list(_solve(case, model, design, n))
            for predictions in solved[seen_by_theory]:
                yield predictions, design


def _solve(case: Case, model: Model, design: Design, n: Array) -> Iterator[Predictions]:
    """Yield the theory at the n that can be drawn, and then the forecast at any others."""
    is_past = n >= rows_to_draw(model, design)
    if not is_past.all():
        yield Predictions.of(case, model, design, n[~is_past])
    if is_past.any():
        yield Forecasts.of(case, model, design, n[is_past])
