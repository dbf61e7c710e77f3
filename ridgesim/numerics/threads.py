"""How many threads BLAS uses. Some builds keep one setting for the whole process."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module

from threadpoolctl import ThreadpoolController


@cache
def _controller() -> ThreadpoolController:
    import_module("scipy.linalg")  # The controller finds only the libraries that are loaded.
    return ThreadpoolController()


def current_blas_threads() -> int:
    """Return the most threads that any loaded BLAS may use now."""
    return max((library["num_threads"] for library in _controller().info()), default=1)


class _SharedLimit:
    """Limits that may be nested, and may be set by several Python threads at once.

    A block ends by going back to its own Python thread's enclosing limit, or else to the setting
    from before any block began. What it found on entry may have been another thread's limit.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._limits_by_thread: dict[int, list[int]] = defaultdict(list)

    @contextmanager
    def __call__(self, count: int) -> Iterator[None]:
        self._enter(count)
        try:
            yield
        finally:
            self._leave()

    def _enter(self, count: int) -> None:
        with self._lock:
            limit = _controller().limit(limits=count)
            if not self._limits_by_thread:
                self._first_limit = limit
            self._limits_by_thread[threading.get_ident()].append(count)

    def _leave(self) -> None:
        with self._lock:
            limits = self._limits_by_thread[threading.get_ident()]
            limits.pop()
            if limits:
                _controller().limit(limits=limits[-1])
            else:
                del self._limits_by_thread[threading.get_ident()]
                self._first_limit.restore_original_limits()


blas_threads = _SharedLimit()
"""`with blas_threads(count):` lets BLAS use that many threads."""
