"""Small results of slow work, which a later plan of the same sweep can take in place of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Arrays = Sequence[Any]
Reader = Callable[[str], Arrays | None]


class Memo:
    """The results that `read` finds by name, and those that are `new` since."""

    def __init__(self, read: Reader) -> None:
        self.read = read
        self.new: dict[str, Arrays] = {}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Let `remembered` use it inside a `with` block."""
        token = _in_use.set(self)
        try:
            yield
        finally:
            _in_use.reset(token)


_in_use: ContextVar[Memo | None] = ContextVar("memo", default=None)


def remembered(name: Callable[[], str], compute: Callable[[], Arrays]) -> Arrays:
    """Return what `compute` gives. Its `name` must change with whatever can change that."""
    memo = _in_use.get()
    if memo is None:
        return compute()

    key = name()
    found = memo.new.get(key) or memo.read(key)
    if found is None:
        found = memo.new[key] = compute()
    return found
