"""Exact ridge regression risk on random designs, beside its dimension-free prediction."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ridgesim.public import *  # noqa: F403
else:
    # The libraries load on first use, so that `ridgesim --help` and workers start quickly.
    def __getattr__(name: str) -> Any:
        if name == "__version__":
            return import_module("importlib.metadata").version("ridgesim")
        if name == "__all__":
            return list(import_module("ridgesim.public").NAMES)
        if name.startswith("_") or find_spec(f"ridgesim.{name}") or name not in __dir__():
            raise AttributeError(f"module 'ridgesim' has no attribute {name!r}")
        return getattr(import_module("ridgesim.public"), name)

    def __dir__() -> list[str]:
        return __getattr__("__all__")
