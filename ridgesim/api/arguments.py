"""The types of the Python calls' arguments, and the checks that they share."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ridgesim import quantities
from ridgesim.common.values import number, show
from ridgesim.config import axes
from ridgesim.config.document import Node
from ridgesim.errors import InputError, unknown
from ridgesim.estimators import Estimator
from ridgesim.model import Design, Signal, Spectrum
from ridgesim.model.kind import Kind

Form = str | Mapping[str, object]
"""What a config holds: a word, or keys and values."""
Spectra = Spectrum | Form | ArrayLike | Sequence[Spectrum | Form]
Signals = Signal | Form | ArrayLike | Sequence[Signal | Form]
Designs = Design | Form | Sequence[Design | Form]


class Fittable(Protocol):
    """A regressor, such as one of scikit-learn's."""

    def fit(self, X: Any, y: Any) -> Any: ...


Own = Fittable | Callable[[Any, Any], ArrayLike]
Estimators = Estimator | Form | Own | Sequence[Estimator | Form | Own]
Numbers = ArrayLike | Form | Sequence[float | Form]
Parameters = Mapping[str, Numbers]
PathLike = str | os.PathLike[str]
Read = TypeVar("Read")
Kinds = TypeVar("Kinds", bound=Kind)


def checked(name: str, value: object, read: Callable[[Any], Read]) -> Read:
    """Return `read(value)`, and name the argument and its value in any error."""
    try:
        return read(value)
    except InputError as error:
        raise InputError(f"{name} {error}, got {show(value)}") from None


def at_least_zero(name: str, value: object) -> float:
    """Read an argument that must be a number of at least 0."""
    result = checked(name, value, number)
    if result < 0:
        raise InputError(f"{name} must be at least 0, got {show(value)}")
    return result


def positive(name: str, value: object) -> float:
    """Read an argument that must be a positive number."""
    result = checked(name, value, number)
    if result <= 0:
        raise InputError(f"{name} must be positive, got {show(value)}")
    return result


def switches(given: Mapping[str, bool], call: Callable[..., object]) -> Mapping[str, bool]:
    """Check the keywords that each ask a `call` for one more quantity."""
    for name, value in given.items():
        if name not in quantities.optional():
            parameters = inspect.signature(call).parameters.values()
            named = [each.name for each in parameters if each.kind != each.VAR_KEYWORD]
            valid = [*named, *quantities.optional()]
            raise InputError(unknown("keyword", name, valid))
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} must be True or False, got {show(value)}")
    return given


def one(value: object, base: type[Kinds]) -> Kinds:
    """Read the one kind below `base` that an argument gives, in any of a config's forms."""
    key = base.__name__.lower()
    axis = axes.kinds(Node(value, key), base)
    if axis.size != 1:
        raise InputError(f"give one {key}, not {axis.size}")
    [(kind, _origin)] = axis.make()
    return kind
