"""The two ways in which ridgesim says no."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

SYNONYMS = {"normal": "gaussian", "sigma": "tau", "identity": "isotropic"}
"""Words that users often type, and ours for the same thing."""


class InputError(ValueError):
    """The input is wrong, or float64 cannot hold its answer. This is a `ValueError`.

    `key` is the parameter at fault, and `located` says that the message already names its place.
    """

    def __init__(self, message: str, key: str | None = None, located: bool = False) -> None:
        super().__init__(message)
        self.key = key
        self.located = located


class RunError(RuntimeError):
    """The input is fine, but the work could not be finished."""


@contextmanager
def blame(key: str) -> Iterator[None]:
    """Name the parameter at fault, for errors inside a `with` block that name none."""
    try:
        yield
    except InputError as error:
        error.key = error.key or key
        raise


def unknown(what: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is not one of `valid`, and which one was probably meant."""
    names = list(valid)
    word = str(name).lower()
    synonym = SYNONYMS.get(word)
    nearest = [synonym] if synonym in names else get_close_matches(word, names, n=1)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else "."
    return f"unknown {what} {name!r}{hint} Valid: {', '.join(names) or 'none'}"
