"""A regressor or a function that is given as a Python object, and what tables call it."""

import inspect
import math
from collections import Counter, defaultdict
from functools import cached_property, partial
from numbers import Real
from types import FunctionType
from typing import Any

import numpy as np

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.estimators.base import Estimator
from ridgesim.estimators.regressor import Regressor, unfitted_copy
from ridgesim.model import user_code
from ridgesim.model.kind import Kind

STORED_AS = "python_object"
"""The key under which a stored config describes one, as it cannot hold the object itself."""


class OwnEstimator(Regressor):
    """A regressor or a function with a name. Without one, give it as `estimator` as it is.

    Parameters
    ----------
    model
        A regressor with `fit`, or a function from (X, y) to coefficients.
    name
        What labels call it.

    Examples
    --------
    >>> OwnEstimator(lambda X, y: X.T @ y / len(y), name="correlations").label
    'correlations'
    """

    model: Any

    def check(self) -> None:
        """Refuse what cannot be fitted, and keep the object as it is now."""
        model = self.model
        if isinstance(model, type):
            raise InputError(f"{model.__name__} is a class: give an object, as {model.__name__}()")
        if not hasattr(model, "fit"):
            _require_two_arguments(model)
        vars(self)["model"] = unfitted_copy(model)

        # A function counts as the user's even if it is installed, as it may have captured settings.
        module = model.__module__ if isinstance(model, FunctionType) else ""
        vars(self)["code"] = user_code.digest_of(self.model, module)

    @classmethod
    def kinds(cls) -> dict[str, Any]:
        """Return none, as no config can name a Python object."""
        return {}

    def __getattr__(self, name: str) -> Any:
        """Give each object its own `kind`, which is the name of the user's class or function."""
        if name == "kind":
            return _name_of(vars(self)["model"]) if "model" in vars(self) else "estimator"
        return super().__getattr__(name)  # type: ignore[misc]

    def build(self) -> Any:
        return self.model

    @cached_property
    def _given_formulas(self) -> dict[str, Any]:
        return {}

    @property
    def identity(self) -> str:
        return vars(self)["code"]

    @cached_property
    def _parameters(self) -> dict[str, Any]:
        """Give a column to each setting that is not the default, and always to the first."""
        changed = _changed_settings(self.model, deep=True)
        settings = _settings(self.model)
        first = next((name for name in _defaults(type(self.model).__init__) if name != "self"), "")
        if _is_number(settings.get(first)):
            changed = {first: settings[first]} | changed
        return _as_parameters(changed)

    @cached_property
    def label(self) -> str:
        """Return such as `Lasso(alpha=0.1)`, or a function's name."""
        called = self.name or self.kind
        changed = _changed_settings(self.model)
        if changed:
            return f"{called}({_keywords(changed)})"
        is_bare = self.name or not hasattr(self.model, "fit")
        return called if is_bare and called not in Estimator.kinds() else f"{called}()"

    def __hash__(self) -> int:
        return hash(self.identity)

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) and self.label == getattr(other, "label", None)


def is_own_estimator(value: object) -> bool:
    """Say whether a value from Python is meant as a regressor or a function."""
    return not isinstance(value, Estimator) and (callable(value) or hasattr(value, "fit"))


def tell_apart(kinds: list[Kind]) -> None:
    """Give the objects on one axis the columns and labels that they need beside one another."""
    estimators = [kind for kind in kinds if isinstance(kind, OwnEstimator)]
    _show_captured_numbers(estimators)
    _share_columns(estimators)


def _show_captured_numbers(estimators: list[OwnEstimator]) -> None:
    """Label `[make(1), make(2)]` as `fit(alpha=1.0)` and `fit(alpha=2.0)`, not both as `fit`."""
    labels = Counter(own.label for own in set(estimators))
    unclear = [own for own in estimators if labels[own.label] > 1]
    for own in unclear:
        captured = _captured_numbers(own.model) if isinstance(own.model, FunctionType) else {}
        if captured:
            vars(own)["label"] = f"{own.name or own.kind}({_keywords(captured)})"
            vars(own)["_parameters"] = captured


def _share_columns(estimators: list[OwnEstimator]) -> None:
    """Show a default too, if another object of the same class sets that parameter."""
    names: dict[str, dict[str, Any]] = defaultdict(dict)
    for own in estimators:
        names[own.kind] |= own.parameters
    for own in estimators:
        settings = _settings(own.model)
        shared = {name: settings[name] for name in names[own.kind] if name in settings}
        vars(own)["_parameters"] = own.parameters | _as_parameters(shared)


def _as_parameters(settings: dict[str, Any]) -> dict[str, Any]:
    """Turn settings into numbers and words. A part that is a regressor has settings of its own."""
    found: dict[str, Any] = {}
    for name, value in settings.items():
        if _is_number(value):
            found[name] = float(value)
        elif not hasattr(value, "get_params") and name != "steps":
            found[name] = value if isinstance(value, str) else _written(value)
    return found


def _require_two_arguments(function: Any) -> None:
    try:
        inspect.signature(function).bind("X", "y")
    except TypeError as error:
        message = f"{_name_of(function)} must have fit, or be a function of X and y: {error}"
        raise InputError(message) from None
    except ValueError:
        pass  # A compiled function may have no signature.


def _name_of(model: Any) -> str:
    if isinstance(model, partial):
        return _name_of(model.func)
    return str(getattr(model, "__name__", type(model).__name__))


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _settings(model: Any) -> dict[str, Any]:
    """Return a regressor's parameters and those of its parts, or a partial function's keywords."""
    if isinstance(model, partial):
        return dict(model.keywords)
    if hasattr(model, "get_params"):
        return dict(model.get_params())
    arguments = _defaults(type(model).__init__)
    return {name: getattr(model, name) for name in arguments if hasattr(model, name)}


def _changed_settings(model: Any, deep: bool = False) -> dict[str, Any]:
    """Return the settings that are not the defaults. With `deep`, add those of its parts."""
    settings = _settings(model)
    if isinstance(model, partial):
        return settings

    defaults = _defaults(type(model).__init__)
    changed = {}
    for name, value in settings.items():
        if "__" in name:
            continue
        is_part = hasattr(value, "get_params")
        is_argument = name in defaults or not is_part  # A pipeline also lists its steps by name.
        if is_argument and repr(value) != repr(defaults.get(name)):
            changed[name] = value
        if deep and is_part:
            of_part = _changed_settings(value, deep)
            changed |= {f"{name}__{key}": each for key, each in of_part.items()}
    return changed


def _defaults(function: Any) -> dict[str, Any]:
    """Return each argument of a function with its default, or a mark that it has none."""
    parameters = inspect.signature(function).parameters
    return {name: parameter.default for name, parameter in parameters.items()}


def _captured_numbers(function: FunctionType) -> dict[str, float]:
    captured = user_code.outer_variables(function) | _defaults(function)
    return {name: float(value) for name, value in captured.items() if _is_number(value)}


def _keywords(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}={_written(value)}" for name, value in settings.items())


def _written(value: Any) -> str:
    """Write a setting on one line, and never with the address of an object."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | Real):
        return repr(value)
    if isinstance(value, list | tuple):
        inside = ", ".join(map(_written, value))
        return f"[{inside}]" if isinstance(value, list) else f"({inside})"
    if isinstance(value, dict):
        entries = (f"{key!r}: {_written(entry)}" for key, entry in value.items())
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, np.ndarray):
        return show(value.tolist())
    if isinstance(value, partial) or hasattr(value, "get_params") or hasattr(value, "split"):
        return f"{_name_of(value)}({_keywords(_changed_settings(value))})"
    return _name_of(value)
