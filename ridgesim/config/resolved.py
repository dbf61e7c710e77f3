"""A study written out as a config in which nothing is left to defaults, ranges or users' files.

This config is stored with the results. The order of its keys is part of a run's identity.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ridgesim.config.case import Case, Study
from ridgesim.estimators import own
from ridgesim.model.kind import Kind, digest
from ridgesim.rules import Rule

INLINE = 100
"""Longer arrays are written as files."""


def resolve(study: Study, inputs: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the config, and the arrays to save under the paths that it gives them in `inputs`."""
    writer = _Writer(inputs)
    config: dict[str, Any] = {"cases": [writer.case(case) for case in study.cases]}
    if study.plot:
        config["plot"] = study.plot.plain
    return config, writer.arrays


class _Writer:
    """Writes the parts of a study as plain values, and collects the arrays that need files."""

    def __init__(self, inputs: str) -> None:
        self.inputs = inputs
        self.arrays: dict[str, np.ndarray] = {}

    def case(self, case: Case) -> dict[str, Any]:
        """Write one case, with every key that it uses."""
        return {"name": case.name} | self._axes(case) | _options(case)

    def _axes(self, case: Case) -> dict[str, Any]:
        """Write the axes of a case's grid."""
        axes: dict[str, Any] = {
            "spectrum": self._kinds(case.spectra),
            "signal": self._kinds(case.signals),
        }
        one_list_serves_every_signal = bool(case.given_designs) or len(case.designs) == 1
        if one_list_serves_every_signal:
            axes["design"] = self._kinds(case.designs)
        axes["estimator"] = self._kinds(case.estimators)
        if case.test_spectra:
            axes["test_spectrum"] = self._kinds(case.test_spectra)
        if case.features:
            axes["random_features"] = case.features
        if case.observed:
            axes["observed"] = case.observed
        if case.members:
            members = list(map(self._parameter, case.members))
            axes["ensemble"] = {"members": members, "subsample": case.subsamples}
        axes["n"] = case.n
        axes["lambda"] = self._kinds(case.penalties)
        if case.tau:
            axes["tau"] = case.tau
        if case.parameters:
            axes["parameters"] = case.parameters
        return axes

    def _kinds(self, kinds: Iterable[Kind]) -> list[Any]:
        return [self._kind(kind) for kind in kinds]

    def _kind(self, kind: Kind) -> Any:
        """Write a kind as a mapping. A rule for λ is a number, its parameters, or its word."""
        if isinstance(kind, own.OwnEstimator):
            return {own.STORED_AS: kind.label, "code": kind.identity}
        parameters = {key: self._parameter(value) for key, value in kind.parameters.items()}
        name = {"name": kind.title} if kind.arrays or kind.name else {}
        if isinstance(kind, Rule):
            return parameters.get("lam", parameters | name) if parameters else kind.kind
        return {"kind": kind.kind} | parameters | name

    def _parameter(self, value: Any) -> Any:
        """Write a parameter as JSON can hold it. A long array becomes the path of its file."""
        if isinstance(value, tuple):
            return list(value)
        if not isinstance(value, np.ndarray):
            return "inf" if value == np.inf else value
        if value.size <= INLINE and value.dtype == np.float64:
            return value.tolist()

        path = f"{self.inputs}/{digest(value)}.npy"
        self.arrays[path] = value
        return path


def _options(case: Case) -> dict[str, Any]:
    """Write the keys of a case that are not axes."""
    options: dict[str, Any] = {}
    if case.precision:
        options["precision"] = case.precision
    else:
        options["trials"] = case.trials
    options |= {"seed": case.seed, "tail": case.tail, "noise": case.noise, "engine": case.engine}

    for quantity in case.quantities:
        if quantity.optional:
            options[quantity.name] = True
    options["diagnostics"] = list(case.diagnostics.groups) or False
    options["eta"] = case.diagnostics.eta
    options["order"] = case.diagnostics.order
    return options
