"""A model at one n, with its formulas worked out and each fault blamed on its config line."""

from dataclasses import replace

import numpy as np

from ridgesim.common.columns import COUNTS
from ridgesim.common.values import show, whole
from ridgesim.config.case import Case, Model, Scalar
from ridgesim.config.study import deviation
from ridgesim.errors import InputError
from ridgesim.model import Design, Spectrum, formulas
from ridgesim.model.correlated import Correlated
from ridgesim.model.shift import Shift
from ridgesim.numerics.floats import Array
from ridgesim.settings.base import Ingredients, Setting
from ridgesim.settings.choice import setting_of
from ridgesim.settings.ensemble import Ensemble
from ridgesim.settings.observed import observing
from ridgesim.settings.random_features import MemberFeatures, RandomFeatures
from ridgesim.settings.random_signal import with_random_signs
from ridgesim.settings.sphere_ensemble import SphereEnsemble


def sized_setting(case: Case, model: Model, design: Design, n: float) -> tuple[Model, Setting]:
    """Return the model with numbers in place of its formulas in n, and its setting."""
    origins = case.origins
    with origins[model.spectrum].blamed():
        spectrum = model.spectrum.sized(n)
        spectrum.require_trace()
    law = sized_design(case, design, spectrum, n)

    counts = {key: _count_at(case, key, given, n) for key, given in model.counts.items()}

    with origins[model.signal].blamed():
        signal = model.signal.sized(n)
        ingredients = Ingredients(spectrum, signal, law)
        setting: Setting = setting_of(ingredients, sampled_noise=case.noise == "sampled")

    test = None
    if model.test_spectrum:
        with origins[model.test_spectrum].blamed():
            test = model.test_spectrum.sized(n)
            if isinstance(test, Correlated):
                test = test.as_test_of(spectrum)
            shift = Shift.of(test, spectrum, signal, setting.problem.signal)
        setting = setting.with_problem(replace(setting.problem, test=shift))
    sized = Model(spectrum, signal, test, *counts.values())
    return sized, _as_fitted(case, sized, setting, n)


def _count_at(case: Case, key: str, given: Scalar | None, n: float) -> float | None:
    if given is None:
        return None
    if key == "subsample" and given == "n":  # The theory's n need not be whole.
        return float(n)
    return float(values_at(case, key, given, np.array([n]))[0])


def _as_fitted(case: Case, sized: Model, source: Setting, n: float) -> Setting:
    """Wrap a source of rows in all that stands between those and the fit, from the inside out."""
    if sized.observed:
        with case.origins["observed"].blamed():
            setting = observing(source, float(sized.observed), sized.test_spectrum)
    else:
        with case.origins["signal"].blamed():
            setting = with_random_signs(source)

    if sized.features:
        features = MemberFeatures if sized.members else RandomFeatures
        setting = features.around(setting, float(sized.features))
    if sized.members and sized.subsample:
        with case.origins["subsample"].blamed():
            ensemble = Ensemble if setting.has_columns else SphereEnsemble
            setting = ensemble.around(setting, float(sized.members), float(sized.subsample), n)
    return setting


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
    """Return τ or one of the counts at each n, given a number or a formula."""
    if not isinstance(given, str):
        return np.full_like(n, given)

    with case.origins[key].blamed():
        values = formulas.at(given, n)
        check = deviation
        if key in COUNTS:
            values = np.array([formulas.as_count(value) for value in values.tolist()])
            check = whole
        for size, value in zip(n.tolist(), values.tolist(), strict=True):
            try:
                check(value)
            except InputError as error:
                raise InputError(f"{given} {error}, but is {value:g} at n = {show(size)}") from None
    return values
