"""A study written out as a config in which nothing is left to defaults, ranges or users' files."""

from typing import Any

import numpy as np

from ridgesim.config.case import Case, Study
from ridgesim.model.kind import Kind, digest
from ridgesim.model.penalties import Penalty

INLINE = 100
"""Longer arrays are written as files."""


def _shares_designs(case: Case) -> bool:
    """Whether one list of designs serves every signal, so that a config can write it."""
    return bool(case.given_designs) or len(case.designs) == 1


def resolve(study: Study, inputs: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The config, and the arrays to save under the paths that it gives them inside `inputs`."""
    arrays = {}

    def value(item: Any) -> Any:
        if isinstance(item, tuple):
            return list(item)
        if not isinstance(item, np.ndarray):
            return "inf" if item == np.inf else item
        if item.size <= INLINE and item.dtype == np.float64:
            return item.tolist()
        arrays[path := f"{inputs}/{digest(item)}.npy"] = item
        return path

    def written(kind: Kind) -> Any:
        parameters = {key: value(item) for key, item in kind.parameters.items()}
        if isinstance(kind, Penalty):
            return parameters.get("lam", parameters or kind.kind)
        return {"kind": kind.kind} | parameters | ({"name": kind.title} if kind.arrays else {})

    def whole_case(case: Case) -> dict[str, Any]:
        return {
            "name": case.name,
            "spectrum": [written(kind) for kind in case.spectra],
            "signal": [written(kind) for kind in case.signals],
            **({"design": list(map(written, case.designs))} if _shares_designs(case) else {}),
            "estimator": [written(kind) for kind in case.estimators],
            **(
                {"test_spectrum": list(map(written, case.test_spectra))}
                if case.test_spectra
                else {}
            ),
            **({"random_features": case.features} if case.features else {}),
            "n": case.n,
            "lambda": [written(kind) for kind in case.penalties],
            **({"tau": case.tau} if case.tau else {}),
            **({"precision": case.precision} if case.precision else {"trials": case.trials}),
            "seed": case.seed,
            "tail": case.tail,
            "noise": case.noise,
            "engine": case.engine,
            **{quantity.name: True for quantity in case.quantities if quantity.optional},
            "diagnostics": list(case.diagnostics.groups) or False,
            "eta": case.diagnostics.eta,
            "order": case.diagnostics.order,
        }

    config = {"cases": [whole_case(case) for case in study.cases]}
    return config | ({"plot": study.plot.plain} if study.plot else {}), arrays
