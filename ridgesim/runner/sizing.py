"""A model at one n, with its formulas worked out and each fault blamed on its config line."""

from dataclasses import replace

import numpy as np

from ridgesim.common.values import show, whole
from ridgesim.config.case import Case, Model, Scalar
from ridgesim.config.study import deviation
from ridgesim.errors import InputError
from ridgesim.model import Design, Spectrum, formulas
from ridgesim.model.shift import Shift
from ridgesim.numerics.floats import Array
from ridgesim.settings.base import Ingredients, Setting
from ridgesim.settings.choice import setting_of
from ridgesim.settings.random_features import RandomFeatures


def sized_setting(case: Case, model: Model, design: Design, n: float) -> tuple[Model, Setting]:
    """Return the model with numbers in place of its formulas in n, and its setting."""
    origins = case.origins
    with origins[model.spectrum].blamed():
        spectrum = model.spectrum.sized(n)
        spectrum.require_trace()
    law = sized_design(case, design, spectrum, n)

    features = None
    if model.features:
        [features] = values_at(case, "random_features", model.features, np.array([n])).tolist()

    with origins[model.signal].blamed():
        signal = model.signal.sized(n)
        ingredients = Ingredients(spectrum, signal, law)
        setting: Setting = setting_of(ingredients, sampled_noise=case.noise == "sampled")

    test = None
    if model.test_spectrum:
        with origins[model.test_spectrum].blamed():
            test = model.test_spectrum.sized(n)
            shift = Shift.of(test, spectrum, signal, setting.problem.signal)
        setting = setting.with_problem(replace(setting.problem, test=shift))
    if features:
        setting = RandomFeatures.around(setting, features)
    return Model(spectrum, signal, test, features), setting


def sized_design(case: Case, design: Design, spectrum: Spectrum, n: float) -> Design:
    """Return the design at n, and refuse it if it does not exist on this spectrum."""
    with case.origins[design].blamed():
        sized = design.sized(n)
        sized.require(spectrum)
    return sized


def noise_levels(case: Case, model: Model, sized: Model) -> list[Scalar]:
    """Return the case's values of τ, or else the signal's own."""
    with case.origins[model.signal].blamed():
        return case.tau or [sized.signal.noise(sized.spectrum)]


def values_at(case: Case, key: str, given: Scalar, n: Array) -> Array:
    """Return τ or the number of random features at each n, given a number or a formula."""
    if not isinstance(given, str):
        return np.full_like(n, given)

    with case.origins[key].blamed():
        values = formulas.at(given, n)
        check = deviation
        if key == "random_features":
            values = np.where((values > 0) & (values < 1), 1, values.round())
            check = whole
        for size, value in zip(n.tolist(), values.tolist(), strict=True):
            try:
                check(value)
            except InputError as error:
                raise InputError(f"{given} {error}, but is {value:g} at n = {show(size)}") from None
    return values
