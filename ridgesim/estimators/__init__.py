"""The estimators. A new one is one more file here, with one class in it."""

import pkgutil
from importlib import import_module

from ridgesim.estimators.base import Estimator

# A kind is known once its module is imported.
MODULES = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]

__all__ = ["Estimator"]
