"""Refusing a case in which one part needs what another lacks, as each declares for itself."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from ridgesim.config.case import Case
from ridgesim.engines.base import POINT_ENGINE
from ridgesim.engines.choice import POINT_ENGINES
from ridgesim.errors import InputError
from ridgesim.model.abilities import Ability, Declaration
from ridgesim.model.shift import SHIFT
from ridgesim.settings.base import Ingredients
from ridgesim.settings.choice import row_source
from ridgesim.settings.ensemble import ENSEMBLE
from ridgesim.settings.observed import OBSERVED
from ridgesim.settings.random_features import RANDOM_FEATURES

# These two keys have no class of their own to declare for them.
AVERAGED_NOISE = Declaration(
    "`noise: averaged`", lacks=(Ability.ONE_SET_OF_RESPONSES, Ability.DRAWN_RESPONSES)
)
PRECISION = Declaration("`precision`", needs=(Ability.PREDICTED_SPREAD,))


class Part(NamedTuple):
    """Something that a case asks for by the config's `key`, in these `words`."""

    key: str
    words: str
    declaration: Declaration


def require_supported(case: Case) -> None:
    """Refuse the first two parts of the case that do not go together, and name both."""
    _require_meaningful_quantities(case)
    shared = _one_of_each(list(_shared_parts(case)))
    for parts_of_rows in _row_parts(case):
        parts = [*shared, *parts_of_rows]
        for needing, lacking in product(parts, parts):
            reason = needing.declaration.conflict_with(lacking.declaration)
            if reason:
                message = f"{needing.words} does not go with {lacking.words}: {reason}"
                raise case.origins[needing.key].error(message)


def _require_meaningful_quantities(case: Case) -> None:
    """Let each quantity that takes predictions refuse a model, and refuse a mean over the noise."""
    for quantity in case.quantities:
        if not quantity.needs_predictions:
            continue
        with case.origins[quantity.name].blamed():
            for spectrum, signal in product(case.spectra, case.signals):
                for design in case.designs_for(spectrum, signal):
                    quantity.require(spectrum, signal, design)
            if any(case.tau) and case.noise == "averaged":
                raise InputError(
                    f"{quantity.name} has no exact mean over added noise: give noise: sampled, "
                    "or leave tau at 0"
                )


def _shared_parts(case: Case) -> Iterator[Part]:
    """Yield the parts that meet every model of the case."""
    for rule in case.penalties:
        yield Part(
            "lambda", f"{case.origins['lambda'].last_key}: {rule.label}", rule.declaration(case.n)
        )
    for estimator in case.estimators:
        yield Part("estimator", f"estimator: {estimator.label}", estimator.declaration)
    for quantity in case.quantities:
        yield Part(quantity.name, f"{quantity.name}: true", quantity.declaration)

    if case.test_spectra:
        yield Part("test_spectrum", "test_spectrum", SHIFT)
    if case.features:
        yield Part("random_features", "random_features", RANDOM_FEATURES)
    if case.observed:
        yield Part("observed", "observed", OBSERVED)
    if case.members:
        yield Part("ensemble", "ensemble", ENSEMBLE)
    if case.noise == "averaged":
        yield Part("noise", "noise: averaged", AVERAGED_NOISE)
    if case.precision:
        yield Part("precision", "precision", PRECISION)
    if case.engine in POINT_ENGINES:
        yield Part("engine", f"engine: {case.engine}", POINT_ENGINE)


def _one_of_each(parts: list[Part]) -> list[Part]:
    """Keep the first part that makes each declaration, as an axis may be very long."""
    first: dict[Declaration, Part] = {}
    for part in parts:
        first.setdefault(part.declaration, part)
    return list(first.values())


def _row_parts(case: Case) -> Iterator[list[Part]]:
    """Yield each way in which the case's rows come about, with the design that goes with it."""
    spectra = {type(spectrum): spectrum for spectrum in case.spectra}.values()
    signals = {type(signal): signal for signal in case.signals}.values()
    for spectrum, signal in product(spectra, signals):
        for design in case.designs_for(spectrum, signal):
            ingredients = Ingredients(spectrum, signal, design)
            source = row_source(ingredients)
            parts = [Part("signal", source.words(ingredients), source.declaration)]
            if case.simulates:  # The theory alone draws nothing.
                parts.append(Part("design", f"design: {design.label}", design.declaration))
            yield parts
