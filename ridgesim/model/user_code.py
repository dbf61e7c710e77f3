"""Digesting a user's code, with the values and the other code of theirs that it refers to.

Saved work is named by these digests. They change with what the code does, and not with its file,
its lines, its comments, its docstrings or the names of its local variables.
"""

import dis
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from itertools import pairwise
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any

import numpy as np

import ridgesim
from ridgesim.model.kind import Kind, digest

GROWING_METHODS = ("append", "extend", "add")
"""Code that calls one of these on an outer variable keeps a log there, and not a setting."""
ASSIGNMENTS = ("STORE_GLOBAL", "STORE_DEREF")
"""A variable that the code changes by one of these is no setting. It may count the calls."""
BOOKKEEPING = ("serial", "_abc_impl", "_sklearn_auto_wrap_output_keys", "model_config")
"""What libraries put in a class, besides names that start with two underscores."""


def digest_of(value: object, module: str = "") -> str:
    """Digest a function, a class or an object. Code from `module` counts even if installed."""
    return digest(*_Reader(module).contents(value))


def methods(cls: type) -> Iterator[FunctionType]:
    """Yield the plain methods of a class and of its bases."""
    for base in cls.__mro__:
        yield from (member for member in vars(base).values() if isinstance(member, FunctionType))


def outer_variables(function: FunctionType) -> dict[str, Any]:
    """Return the variables that a nested function takes from the functions around it."""
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable has not been given a value.
            found[name] = cell.cell_contents
    return found


class _Reader:
    """Turns a value into a stream of numbers and words that is the same in every process."""

    def __init__(self, module: str) -> None:
        self.module = module
        self.enclosing: list[object] = []
        """The values that are being read, which a recursive one refers back to."""
        self.code_read: set[object] = set()

    def contents(self, value: Any) -> Iterator[object]:
        """Yield what decides how `value` behaves."""
        is_numeric_array = isinstance(value, np.ndarray) and not value.dtype.hasobject
        if value is None or np.isscalar(value) or is_numeric_array:
            yield value
        elif not any(value is outer for outer in self.enclosing):
            self.enclosing.append(value)
            for part in self._parts(value):
                yield from self.contents(part)
            yield "end"
            self.enclosing.pop()

    def _parts(self, value: Any) -> Iterable[object]:
        """List what a compound value is made of."""
        if isinstance(value, list | tuple | np.ndarray):
            return list(value)
        if isinstance(value, Mapping):
            return list(value.items())
        if isinstance(value, set | frozenset):
            return sorted(digest(*self.contents(member)) for member in value)
        if isinstance(value, property | cached_property | staticmethod | classmethod):
            return [getattr(value, name, None) for name in ("fget", "func", "__func__")]
        if isinstance(value, partial):
            return [value.func, value.args, sorted(value.keywords.items())]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if _is_bound_to_data(value):
            return [value.__name__, value.__self__]
        if isinstance(value, CodeType):
            return _instructions(value)
        if isinstance(value, FunctionType | type | ModuleType):
            return self._parts_of_definition(value)
        return self._parts_of_object(value)

    def _parts_of_definition(self, value: Any) -> Iterable[object]:
        """Read the user's function or class once. A library's goes by its name and release."""
        if not self._is_users(value):
            return [*_library_of(value), getattr(value, "__wrapped__", None)]
        if isinstance(value, ModuleType):  # The function that uses it says which members count.
            return []
        if value in self.code_read:
            return [value.__name__]
        self.code_read.add(value)
        if isinstance(value, type):
            return [*value.__bases__, *_members(value)]
        return [value.__code__, value.__defaults__, value.__kwdefaults__, *self._referred(value)]

    def _parts_of_object(self, value: Any) -> Iterable[object]:
        """List an object's class and its settings."""
        cls = type(value)
        if isinstance(value, Kind):
            return [value.identity, cls]
        if hasattr(cls, "get_params"):  # What a scikit-learn object has learned does not count.
            return [cls, sorted(value.get_params(deep=False).items())]
        if isinstance(value, np.random.RandomState):
            return [value.get_state()]
        if isinstance(value, np.random.Generator):
            return [value.bit_generator.state]
        if isinstance(value, np.ufunc | range | slice) or hasattr(cls, "__fspath__"):
            return [str(value)]
        if hasattr(cls, "__array__"):
            return [np.asarray(value)]

        attributes = getattr(value, "__dict__", {})
        if "__wrapped__" in attributes:  # A decorator, such as a cache, has made an object of it.
            return [attributes["__wrapped__"]]
        is_pythons_own = cls.__module__.partition(".")[0] in sys.stdlib_module_names
        if not is_pythons_own or cls.__name__.endswith("Namespace"):
            slots = {name: getattr(value, name, None) for name in getattr(cls, "__slots__", ())}
            return [cls, sorted((attributes | slots).items())]
        return [cls, getattr(value, "__name__", None)]  # Such as a logger, a lock or a file.

    def _referred(self, function: FunctionType) -> Iterator[object]:
        """Yield the outer and global variables that a function reads and does not itself change."""
        steps = list(_all_steps(function.__code__))
        names = dict.fromkeys(step.argval for step in steps if step.opname == "LOAD_GLOBAL")
        variables = {name: function.__globals__.get(name) for name in names}
        variables |= outer_variables(function)
        assigned = {step.argval for step in steps if step.opname in ASSIGNMENTS}
        grown = _grown_variables(steps)
        attributes = dict.fromkeys(step.argval for step in steps if step.opcode in dis.hasname)

        for name, value in variables.items():
            is_log = name in grown and isinstance(value, list | set)
            if is_log or name in assigned:
                continue
            yield value
            if isinstance(value, ModuleType) and self._is_users(value):
                yield [vars(value).get(attribute) for attribute in attributes]

    def _is_users(self, value: Any) -> bool:
        """Say whether a function, class or module is from `module`, or is not installed."""
        name = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if name == self.module:
            return True
        if isinstance(value, FunctionType):
            return not _is_installed(value.__code__.co_filename)
        if str(name).partition(".")[0] in sys.stdlib_module_names:
            return False
        return not _is_installed(getattr(sys.modules.get(name), "__file__", None) or "")


def _is_bound_to_data(value: Any) -> bool:
    """Say whether this is a compiled method that reads its object, as an array's `dot` does."""
    if not isinstance(value, BuiltinMethodType | MethodWrapperType):
        return False
    return not isinstance(value.__self__, ModuleType) and value.__name__ not in GROWING_METHODS


def _is_installed(file: str) -> bool:
    """Say whether a file of code is part of Python, of an installed package or of ridgesim."""
    libraries = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    return file.startswith((*libraries, *ridgesim.__path__, "<frozen")) or "site-packages" in file


def _library_of(value: Any) -> list[object]:
    """Name a library's function, class or module. Our own release decides nothing."""
    name = value.__name__ if isinstance(value, ModuleType) else value.__module__
    package = str(name).partition(".")[0]
    release = getattr(sys.modules.get(package), "__version__", None)
    return [package, value.__name__, None if package == "ridgesim" else str(release)]


def _members(cls: type) -> Iterator[tuple[str, object]]:
    """Yield what the user wrote in the body of a class."""
    for name, member in sorted(vars(cls).items()):
        is_special = name.startswith("__") and not isinstance(member, FunctionType)
        is_scikit_learns = name.startswith("set_") and name.endswith("_request")
        if not (is_special or is_scikit_learns or name in BOOKKEEPING):
            yield name, member


def _instructions(code: CodeType) -> Iterator[tuple[str, object]]:
    """Yield each step with its constant, or its name, or else the number that it works on."""
    for step in dis.get_instructions(code):
        if step.opcode in dis.hasconst:
            yield step.opname, code.co_consts[step.arg or 0]
        elif step.opcode in dis.hasname:
            yield step.opname, step.argval
        else:
            yield step.opname, step.arg


def _all_steps(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of the code, and then those of its inner functions."""
    yield from dis.get_instructions(code)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _all_steps(inner)


def _grown_variables(steps: list[dis.Instruction]) -> set[str]:
    """Name the outer variables on which code calls one of the GROWING_METHODS."""
    grown = set()
    for load, use in pairwise(steps):
        is_outer = load.opname in ("LOAD_GLOBAL", "LOAD_DEREF")
        if is_outer and use.opcode in dis.hasname and use.argval in GROWING_METHODS:
            grown.add(load.argval)
    return grown
