"""The columns that say which point a row is: its labels, and its kinds' numeric parameters.

A column is one value for all of a model's points, or an array with a value for each.
"""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ridgesim import quantities
from ridgesim.common import columns
from ridgesim.config.binding import parameters_label
from ridgesim.config.case import Case, Study
from ridgesim.estimators.ridge import Ridge
from ridgesim.model import Design
from ridgesim.model.feature_kernel import FeatureKernel
from ridgesim.model.formulas import BoundNumber, Expression
from ridgesim.model.kind import Kind, written
from ridgesim.model.targets import Fitted, Labels
from ridgesim.numerics.floats import Array, Indices, objects
from ridgesim.proof import diagnostics
from ridgesim.runner.predictions import Predictions

Columns = dict[str, Any]
ColumnNames = dict[tuple[str, str], str]
"""The column of each (role, parameter), such as ("design", "dof")."""
Described = dict[str, dict[str, Any]]
"""Some of the entries of the column `given`, by role."""


class Keys:
    """A label that only some studies need is a column if any case of this one needs it."""

    def __init__(self, study: Study) -> None:
        """Find which columns the study needs, and what each is called."""
        cases = study.cases
        self.names = parameter_columns(study)
        spectra = [spectrum for case in cases for spectrum in case.spectra]
        self._has_kernel = any(isinstance(spectrum, FeatureKernel) for spectrum in spectra)
        self._has_shift = any(case.test_spectra for case in cases)
        self._counts = [name for name in columns.COUNTS if any(case.axes[name] for case in cases)]
        self._has_parameters = any(case.parameters for case in cases)
        self._has_tau_formula = any(isinstance(tau, str) for case in cases for tau in case.tau)
        self._has_other_estimators = any(
            type(estimator) is not Ridge for case in cases for estimator in case.estimators
        )
        self._seeds_fit = all(case.seed <= np.iinfo(np.int64).max for case in cases)
        self._methods = {case.name: self._described_methods(case) for case in cases}

    def of(self, predictions: Predictions, design: Design) -> Columns:
        """Return the labels, the numeric parameters, and which of those the config gave."""
        found = self._labels(predictions, design) | self._parameters(predictions, design)
        found |= predictions.case.bound_values

        given = self._given(predictions, design, {})
        n = predictions.fits.n[predictions.points.fit]
        sizes = predictions.case.n
        for size in sizes:
            if isinstance(size, BoundNumber):
                of_size = {"n": {"formula": size.template}}
                # One formula may give every n of a curve.
                has_formula = (n == size) | (len(sizes) == 1)
                given = np.where(has_formula, self._given(predictions, design, of_size), given)
        return found | {columns.GIVEN: given}

    def _given(self, predictions: Predictions, design: Design, of_size: Described) -> Any:
        """Return the column that `tables.axes` reads."""
        model = predictions.model
        described = of_size | self._described("spectrum", model.spectrum)
        if isinstance(model.signal, Labels | Fitted):
            outputs = np.size(model.spectrum.parameters["target"][0])
            if outputs > 1:
                described["spectrum"]["outputs"] = outputs
        described |= self._described("signal", model.signal)
        described |= self._described("design", design)
        if model.test_spectrum:
            described |= self._described("test_spectrum", model.test_spectrum)

        estimators, rules = self._methods[predictions.case.name]
        texts = [
            [_json(described | estimator | rule) for rule in rules.entries]
            for estimator in estimators.entries
        ]
        if len(estimators.entries) == len(rules.entries) == 1:
            return texts[0][0]
        points = predictions.points
        places = (estimators.places[points.estimator], rules.places[points.rule])
        return np.array(texts, object)[places]

    def _described_methods(self, case: Case) -> tuple["_Distinct", "_Distinct"]:
        """Describe a case's estimators and rules once, as they serve all of its models."""
        estimators = [self._described("estimator", kind) for kind in case.estimators]
        rules = [self._described("lam_rule", kind) for kind in case.penalties]
        return _Distinct(estimators), _Distinct(rules)

    def _described(self, role: str, kind: Kind) -> Described:
        """Say what a kind is called, and which of its parameters are numbers and which are text."""
        kind = kind.template or kind
        text = {}
        for name, value in kind.parameters.items():
            if value is None or isinstance(value, bool):
                text[self._column(role, name)] = str(value).lower()
            elif isinstance(value, str):
                text[self._column(role, name)] = str(value)
            elif name in kind.arrays and name in kind.formulas:
                text[self._column(role, name)] = written(value)

        # A stored config names unnamed arrays by their digest.
        own_name = None if kind.arrays and kind.name == kind.default_title else kind.name
        axes = [self._column(role, name) for name in kind.numbers]
        entry = {"name": own_name, "axes": axes, "text": text}
        entry = {key: value for key, value in entry.items() if value}
        return {role: {"kind": kind.kind} | entry} if entry or kind.arrays else {}

    def _column(self, role: str, parameter: str) -> str:
        if role == "test_spectrum":
            return f"test_{parameter}"
        return self.names.get((role, parameter), parameter)

    def _labels(self, predictions: Predictions, design: Design) -> Columns:
        """Return the columns of text that name each point's case and kinds."""
        case = predictions.case
        model = predictions.model
        points = predictions.points
        labels = {
            "case": case.name,
            "spectrum": model.spectrum.label,
            "signal": model.signal.label,
            "design": design.label,
            "lam_rule": _labels_at(case.penalties, points.rule),
            "estimator": _labels_at(case.estimators, points.estimator),
            "noise": case.noise,
            "seed": case.seed if self._seeds_fit else str(case.seed),
        }
        if self._has_tau_formula:
            labels[columns.RULES["tau"]] = objects(list(map(written, points.taus)))[points.tau]
        if self._has_parameters:
            labels[columns.PARAMETERS] = parameters_label(case.bound_values) or columns.NONE
        if self._has_kernel:
            labels["kernel"] = model.spectrum.parameters.get("kernel", columns.NONE)
        if self._has_shift:
            test = model.test_spectrum
            labels["test_spectrum"] = test.label if test else columns.NONE
        for name in self._counts:
            labels[columns.RULES[name]] = written(model.counts[name] or columns.NONE)
        return labels | {"spectrum_kind": model.spectrum.kind}

    def _parameters(self, predictions: Predictions, design: Design) -> Columns:
        """Return the kinds' numeric parameters, with any formula worked out at each n."""
        model = predictions.model
        sized = predictions.sized
        fits = predictions.fits
        points = predictions.points
        n = fits.n[points.fit]

        by_role: dict[str, Mapping[str, Any]] = {
            "spectrum": _numbers_at(model.spectrum, sized.spectrum, n),
            "signal": _numbers_at(model.signal, sized.signal, n),
            "design": design.sized(n[0]).numbers,
            "estimator": _estimator_numbers(predictions),
        }
        found: Columns = dict.fromkeys(columns.ALWAYS, np.nan)
        for role, numbers in by_role.items():
            found |= {self.names[role, name]: value for name, value in numbers.items()}

        if model.test_spectrum and sized.test_spectrum:
            numbers = _numbers_at(model.test_spectrum, sized.test_spectrum, n)
            found |= {f"test_{name}": value for name, value in numbers.items()}
        found |= {name: count for name, count in sized.counts.items() if count}
        return found | _rule_numbers(predictions)

    def equivalent_penalty(self, predictions: Predictions) -> dict[str, Array]:
        """Return the λ of the ridge that is most like each fit, if not all the fits are ridge."""
        if not self._has_other_estimators:
            return {}
        fits = predictions.fits
        pairs = zip(fits.estimators, fits.lam.tolist(), strict=True)
        at_fits = np.array([estimator.equivalent_penalty(lam) for estimator, lam in pairs])
        at_fits = np.where(fits.lacks_best_penalty, np.nan, at_fits)
        return {columns.EQUIVALENT: at_fits[predictions.points.fit]}


class _Distinct:
    """The distinct `entries` of a list, and the `places` of the list's items among them."""

    def __init__(self, described: list[Described]) -> None:
        texts, self.places = np.unique(list(map(_json, described)), return_inverse=True)
        self.entries: list[Described] = list(map(json.loads, texts))


def _json(described: Described) -> str:
    return json.dumps(described, ensure_ascii=False, separators=(",", ":"))


def _labels_at(kinds: Sequence[Kind], places: Indices) -> Any:
    return kinds[0].label if len(kinds) == 1 else objects([kind.label for kind in kinds])[places]


def _numbers_at(kind: Kind, sized: Kind, n: Array) -> Columns:
    """Return a kind's numeric parameters at each n. It has become `sized` at one of them."""
    found: Columns = kind.numbers | sized.numbers
    for name, formula in kind.formulas.items():
        if isinstance(formula, Expression) and formula.names == {"n"} and name in found:
            values = formula.at(n)
            found[name] = values.round() if name in kind.counts else values
    return found


def _estimator_numbers(predictions: Predictions) -> dict[str, Array]:
    """Return the estimators' parameters, with an optimal time or a formula worked out."""
    names = dict.fromkeys(name for kind in predictions.case.estimators for name in kind.parameters)
    found = {}
    for name in names:
        at_fits = [kind.parameters.get(name, np.nan) for kind in predictions.fits.estimators]
        numbers = [value if isinstance(value, int | float) else np.nan for value in at_fits]
        if not np.isnan(numbers).all():  # Words are in the label, and in the column `given`.
            found[name] = np.array(numbers)[predictions.points.fit]
    return found


def _rule_numbers(predictions: Predictions) -> dict[str, Array]:
    """Return the rules' parameters, such as `nu`. λ itself comes with the theory."""
    numbers = [rule.numbers for rule in predictions.case.penalties]
    names = dict.fromkeys(name for of_rule in numbers for name in of_rule if name != "lam")
    return {
        name: np.array([of_rule.get(name, np.nan) for of_rule in numbers])[predictions.points.rule]
        for name in names
    }


def parameter_columns(study: Study) -> ColumnNames:
    """Name each parameter's column. If its name is taken, its role comes first: `design_alpha`."""
    taken = {*columns.FIXED, *columns.SIMULATED, *quantities.column_names(), *diagnostics.COLUMNS}
    if not any(case.diagnostics.groups for case in study.cases):
        taken.remove("rho")  # Without the diagnostics' ρ, a correlation may have its usual name.
    for case in study.cases:
        taken.update(name for rule in case.penalties for name in rule.parameters)

    names: ColumnNames = {}
    for name, is_built_in in _roles_of_parameters(study).items():
        if name in columns.OF_SPECTRUM:
            owner = "spectrum"
        elif name in taken:
            owner = None
        else:  # The first role that has it, and a built-in kind before a user's.
            owner = max(is_built_in, key=is_built_in.__getitem__)
        for role in is_built_in:
            names[role, name] = name if role == owner else f"{role}_{name}"
    return names


def _roles_of_parameters(study: Study) -> dict[str, dict[str, bool]]:
    """For each parameter's name, find the roles that have it, and whether in a built-in kind."""
    roles: dict[str, dict[str, bool]] = defaultdict(dict)
    for case in study.cases:
        for role, kinds in case.kinds.items():
            if role == "test_spectrum":
                continue  # Its columns always start with test_.
            for kind in kinds:
                for name in (*kind.parameters, *kind.numbers, *kind.formulas):
                    roles[name][role] = roles[name].get(role, False) or kind.built_in()
    return roles
