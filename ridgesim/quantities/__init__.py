"""What is measured and predicted. A new quantity is one more file here, with one class in it."""

import pkgutil
from collections.abc import Container
from functools import cache
from importlib import import_module

from ridgesim.common.columns import FINITE_N, STATISTICS, of
from ridgesim.quantities.base import Quantity


@cache
def every() -> dict[str, Quantity]:
    """Return each quantity by its name, in the order of the tables' columns."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    found = [cls() for cls in Quantity.__subclasses__() if cls.is_listed]
    return {quantity.name: quantity for quantity in sorted(found, key=lambda q: (q.place, q.name))}


def optional() -> dict[str, Quantity]:
    """Return the quantities that are measured only if their key asks for them."""
    return {name: quantity for name, quantity in every().items() if quantity.optional}


def standard() -> list[Quantity]:
    """Return the quantities that every run measures."""
    return [quantity for quantity in every().values() if not quantity.optional]


def predicted_in(names: Container[str]) -> list[str]:
    """Name the quantities whose theory is among a table's column `names`."""
    return [name for name in every() if of(name, "theory") in names]


def column_names() -> list[str]:
    """Name every column that is about a quantity."""
    about = ("theory", *STATISTICS, *FINITE_N, "z")
    return [*every(), *(of(name, what) for name in every() for what in about)]
