"""A model at one n, with its formulas worked out and each fault blamed on its config line."""

from dataclasses import replace

import numpy as np

from ridgesim import formulas
from ridgesim.config.case import Case, Model, Scalar
from ridgesim.config.study import deviation
from ridgesim.errors import InputError
from ridgesim.model import Design
from ridgesim.model.problem import Problem
from ridgesim.model.shift import Shift
from ridgesim.numerics.floats import Array
from ridgesim.values import show, whole


def sized_problem(case: Case, model: Model, design: Design, n: float) -> tuple[Model, Problem]:
    with case.origins[model.spectrum].blamed():
        spectrum = model.spectrum.sized(n)
        spectrum.require_trace()
    with case.origins[design].blamed():
        sized_design = design.sized(n)
        sized_design.require(spectrum)
    with case.origins[model.signal].blamed():
        signal = model.signal.sized(n)
        problem = Problem.of(spectrum, signal, sized_design, case.noise == "sampled")
    test = features = None
    if model.test_spectrum:
        with case.origins[model.test_spectrum].blamed():
            test = model.test_spectrum.sized(n)
            problem = replace(problem, shift=Shift.of(test, spectrum, signal, problem.signal))
    if model.features:
        [features] = values_at(case, "random_features", model.features, np.array([n])).tolist()
    return Model(spectrum, signal, test, features), replace(problem, features=features)


def values_at(case: Case, key: str, given: Scalar, n: Array) -> Array:
    if not isinstance(given, str):
        return np.full_like(n, given)
    with case.origins[key].blamed():
        values = formulas.at(given, n)
        values, read = (values, deviation) if key == "tau" else (values.round(), whole)
        for size, value in zip(n.tolist(), values.tolist(), strict=True):
            try:
                read(value)
            except InputError as error:
                raise InputError(f"{given} {error}, but is {value:g} at n = {show(size)}") from None
    return values
