"""The columns that say which point a row is: its labels, and its kinds' numeric parameters."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from ridgesim import columns, quantities
from ridgesim.config.case import Study
from ridgesim.estimators.ridge import Ridge
from ridgesim.model import Design
from ridgesim.model.kind import written
from ridgesim.numerics.floats import Array, objects
from ridgesim.runner.predictions import Predictions
from ridgesim.theory import diagnostics

Names = dict[tuple[str, str], str]
"""The column of each (role, parameter)."""


class Keys:
    """A label that only some studies need is a column if any case of this one needs it."""

    def __init__(self, study: Study) -> None:
        cases, self._names = study.cases, parameter_columns(study)
        self._shifted, self._featured = (
            any(case.test_spectra for case in cases),
            any(case.features for case in cases),
        )
        self._seeds_fit = all(case.seed <= np.iinfo(np.int64).max for case in cases)
        self._tau_formula = any(isinstance(tau, str) for case in cases for tau in case.tau)
        self._filtered = any(type(own) is not Ridge for case in cases for own in case.estimators)

    def of(self, predictions: Predictions, design: Design) -> dict[str, Any]:
        case, model, sized = predictions.case, predictions.model, predictions.sized
        keys: dict[str, Any] = {
            "case": case.name,
            "spectrum": model.spectrum.label,
            "signal": model.signal.label,
            "design": design.label,
            "lam_rule": predictions.by_fit([rule.label for rule, _ in predictions.fits]),
            "estimator": case.estimators[0].label,
            "noise": case.noise,
            "seed": case.seed if self._seeds_fit else str(case.seed),
        }
        if len(case.estimators) > 1:
            keys["estimator"] = predictions.by_fit([own.label for _, own in predictions.fits])
        if self._tau_formula:
            labels = objects(list(map(written, predictions.taus)))
            keys[columns.RULES["tau"]] = labels.repeat(predictions.points_by_tau.shape[1])
        if self._shifted:
            keys["test_spectrum"] = (
                model.test_spectrum.label if model.test_spectrum else columns.NONE
            )
        if self._featured:
            keys[columns.RULES["random_features"]] = written(model.features or columns.NONE)
        keys |= {"spectrum_kind": model.spectrum.kind} | dict.fromkeys(columns.ALWAYS, np.nan)
        numbers: dict[str, Mapping[str, Any]] = {
            "spectrum": predictions.numbers(model.spectrum, sized.spectrum),
            "signal": predictions.numbers(model.signal, sized.signal),
            "design": design.sized(predictions.n[0]).numbers,
            "estimator": predictions.estimator_numbers(),
        }
        for role, own in numbers.items():
            keys |= {self._names[role, name]: value for name, value in own.items()}
        if model.test_spectrum and sized.test_spectrum:
            own = predictions.numbers(model.test_spectrum, sized.test_spectrum)
            keys |= {f"test_{name}": value for name, value in own.items()}
        return keys | ({"random_features": sized.features} if sized.features else {})

    def equivalent_penalty(self, predictions: Predictions) -> dict[str, Array]:
        if not self._filtered:
            return {}
        pairs = zip(predictions.estimators, predictions.theory.lam.tolist(), strict=True)
        found = np.array([estimator.equivalent_penalty(lam) for estimator, lam in pairs])
        return {columns.EQUIVALENT: found[predictions.points]}


def parameter_columns(study: Study) -> Names:
    """A parameter's column has its name. If that is taken, its role comes first: `design_alpha`."""
    roles: dict[str, dict[str, bool]] = defaultdict(dict)
    taken = {*columns.FIXED, *columns.SIMULATED}
    taken |= {*quantities.column_names(), *diagnostics.COLUMNS}
    for case in study.cases:
        taken.update(name for rule in case.penalties for name in rule.numbers)
        for role, kinds in case.kinds.items():
            for kind in kinds if role != "test_spectrum" else ():
                for name in (*kind.parameters, *kind.formulas):
                    roles[name][role] = roles[name].get(role, False) or kind.built_in()
    names: Names = {}
    for name, built_in in roles.items():
        owner = None if name in taken else max(built_in, key=built_in.__getitem__)
        if name in columns.OF_SPECTRUM:
            owner = "spectrum"
        names |= {(role, name): name if role == owner else f"{role}_{name}" for role in built_in}
    return names
