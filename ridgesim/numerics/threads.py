"""How many threads BLAS uses. Some builds keep one setting for the whole process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module

from threadpoolctl import ThreadpoolController


@cache
def _controller() -> ThreadpoolController:
    import_module("scipy.linalg")  # It finds only the libraries that are loaded.
    return ThreadpoolController()


class _SharedLimit:
    """Each Python thread sets the limit as it enters, and leaves it as the first of them found it.

    To put back what it found itself would be to put back another thread's limit.
    """

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0

    @contextmanager
    def __call__(self, count: int) -> Iterator[None]:
        with self.lock:
            limit = _controller().limit(limits=count)
            if not self.users:
                self.first = limit
            self.users += 1
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                self.first.restore_original_limits()


blas_threads = _SharedLimit()
"""`with blas_threads(count):` lets BLAS use that many threads."""
