"""A config as a tree of values that know where they came from.

The way from a config to a checked study has four steps:

1. `yaml_file.py` turns a file into a tree of `Node`s. A Python mapping becomes one directly.
2. `axes.py` reads each axis, such as `n` or `spectrum`, and counts its values.
3. `study.py` fills in the defaults, refuses a grid that is too large, and makes each `Case`.
4. `resolved.py` writes the study out again, as the config that is stored with the results.

Every step raises its errors through a `Node`, so that each names its file, line and key.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ridgesim.common.values import show
from ridgesim.errors import InputError, unknown

YES = ("true", "yes", "on")
NO = ("false", "no", "off")
LONGEST_RANGE = 10**7
"""A Python range takes no memory until it is written out. A longer one would take gigabytes."""
SLIPS = (
    (r"'\w+:\S+': None", "put a space after each colon"),
    (r"^'[-+.\de]+(, [-+.\de]+)+'$", "a list goes in square brackets"),
    (r"^'[\d.]+ *%'$", "write a share, such as 0.01 for 1%"),
    (r"^'\w+\(", "write it as {kind: NAME, KEY: VALUE}"),
)
"""Patterns in a faulty value, and what was probably meant."""


@dataclass(frozen=True)
class Node:
    """One value of a config. Read from YAML, the children of a value are Nodes too."""

    value: Any
    key: str = ""
    """The keys that lead to the value, such as "spectrum.alpha"."""
    place: str = ""
    """The file and line, or nothing for a value from Python."""
    folder: Path = field(default_factory=Path)
    """Where a relative path in the value starts from."""

    @property
    def last_key(self) -> str:
        """Return the value's own key, such as "alpha" for "spectrum.alpha"."""
        return self.key.rpartition(".")[2]

    @property
    def is_mapping(self) -> bool:
        """Say whether the value holds keys and values."""
        return isinstance(self.value, Mapping)

    @property
    def is_list(self) -> bool:
        """Say whether the value is a list, or anything like one, such as an array."""
        return isinstance(self.value, list | tuple | range) or getattr(self.value, "ndim", 0) > 0

    @property
    def length(self) -> int:
        """Count a list's entries, and refuse a range that is too long to write out."""
        if isinstance(self.value, range) and self.value[LONGEST_RANGE:]:
            raise self.error(f"{self.shown} has over {LONGEST_RANGE:,} values: give fewer")
        return len(self.value)

    @property
    def plain(self) -> Any:
        """Return the value with no Nodes inside it."""
        if isinstance(self.value, dict):
            return {key: node.plain for key, node in self.entries().items()}
        if isinstance(self.value, list) and self.value and isinstance(self.value[0], Node):
            return [node.plain for node in self.value]
        return self.value

    @property
    def shown(self) -> str:
        """Write the value briefly, for a message."""
        return "nothing" if self.value is None else show(self.plain)

    def child(self, value: Any, key: str) -> "Node":
        """Return `value` as a Node in this place, unless it already has a place of its own."""
        if isinstance(value, Node):
            return value
        return Node(value, key, self.place, self.folder)

    def entries(self, valid: Iterable[str] | None = None) -> dict[str, "Node"]:
        """Return the children of a mapping, whose keys must be among `valid` if that is given."""
        if not self.is_mapping:
            raise self.error(f"expected keys and values such as `key: value`, got {self.shown}")
        children = {
            str(key): self.child(value, key_below(self.key, key))
            for key, value in self.value.items()
        }
        if valid is None:
            return children
        allowed = list(valid)
        for key, child in children.items():
            if key not in allowed:
                raise child.error(unknown("key", key, allowed))
        return children

    def items(self) -> list["Node"]:
        """Return the entries of a list. Any other value counts as a list of one."""
        if not self.is_list:
            return [self]
        if self.length == 0:
            raise self.error("the list is empty")
        values = self.value.tolist() if isinstance(self.value, np.ndarray) else self.value
        return [self.child(value, self.key) for value in values]

    def word(self, valid: Iterable[str]) -> str:
        """Read one of the `valid` words, in any letter case."""
        choices = list(valid)
        if self.value is None:
            raise self.error(f"{self.key} needs a value, one of {', '.join(choices)}")
        word = str(self.value).strip().lower()
        if word not in choices:
            raise self.error(unknown(self.last_key or "word", self.plain, choices))
        return word

    def truth(self) -> bool:
        """Read a word for yes or no."""
        return self.word([*YES, *NO]) in YES

    def error(self, message: str) -> InputError:
        """Return an error that puts this value's place and key before the `message`."""
        parts = [self.place, self._key_before(message), message]
        located = ": ".join(part for part in parts if part)

        points_at_the_fault = "\n" in message
        if not points_at_the_fault:
            located += self._hint()
        return InputError(located, located=True)

    def _key_before(self, message: str) -> str:
        """Return as much of the key as the message needs, so that no word is said twice."""
        if message.startswith((f"{self.key} ", f"{self.key}:", f"unknown {self.key} ")):
            return ""
        if message.startswith((f"{self.last_key} ", f"{self.last_key}:")):
            # A line number says whose parameter it is. Without one, the key above must say so.
            return "" if self.place else self.key.rpartition(".")[0]
        return self.key

    def _hint(self) -> str:
        """Say what was probably meant, if the value shows one of the usual slips."""
        for pattern, hint in SLIPS:
            if re.search(pattern, self.shown):
                return f" ({hint})"
        return ""

    @contextmanager
    def blamed(self, default: "Node | None" = None) -> Iterator[None]:
        """Give a place to the errors inside a `with` block that have none yet.

        It is that of the parameter which the error names, or else `default`'s, or else this one's.
        """
        try:
            yield
        except InputError as error:
            if error.located:
                raise
            parameters = self.entries() if self.is_mapping else {}
            culprit = parameters.get(error.key or "", default or self)
            raise culprit.error(str(error)) from None


def key_below(parent: str, key: object) -> str:
    """Join a key to those that lead to it, as in "spectrum.alpha"."""
    return f"{parent}.{key}".lstrip(".")
