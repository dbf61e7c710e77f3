"""A config as a tree of values that know where they came from."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml import YAML, MappingNode, ScalarNode
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from ridgesim.common.values import show
from ridgesim.errors import InputError, unknown

MOST_BYTES = 128 * 1024
MOST_DEPTH = 20
MOST_VALUES = 20_000
"""As written, which bounds the time to parse, and again once aliases are expanded."""
YES, NO = ("true", "yes", "on"), ("false", "no", "off")
NO_BREAK_SPACE = "\u00a0".encode()
"""It comes with text that is pasted from a web page."""
SLIPS = (
    (r"'\w+:\S+': None", "put a space after each colon"),
    (r"^'[-+.\de]+(, [-+.\de]+)+'$", "a list goes in square brackets"),
    (r"^'[\d.]+ *%'$", "write a share, such as 0.01 for 1%"),
    (r"^'\w+\(", "write it as {kind: NAME, KEY: VALUE}"),
)
"""Patterns in a faulty value, and what was probably meant."""


@dataclass(frozen=True)
class Node:
    """A value, its key, and its place. Read from YAML, the children of a value are Nodes too."""

    value: Any
    key: str = ""
    place: str = ""
    folder: Path = field(default_factory=Path)

    def error(self, message: str) -> InputError:
        key = "" if message.startswith(f"{self.key.rpartition('.')[2]} ") else self.key
        slips = () if "\n" in message else SLIPS  # It already points at the place.
        hints = (f" ({hint})" for slip, hint in slips if re.search(slip, self.shown))
        placed = ": ".join(filter(None, (self.place, key, message)))
        return InputError(placed + next(hints, ""), located=True)

    @contextmanager
    def blamed(self, default: "Node | None" = None) -> Iterator[None]:
        """Give this place, or that of the parameter at fault, to errors inside a `with` block."""
        try:
            yield
        except InputError as error:
            if error.located:
                raise
            entries = self.entries() if self.is_mapping else {}
            raise entries.get(error.key or "", default or self).error(str(error)) from None

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.value, Mapping)

    @property
    def is_list(self) -> bool:
        return isinstance(self.value, list | tuple | range) or getattr(self.value, "ndim", 0) > 0

    def child(self, value: Any, key: str) -> "Node":
        return value if isinstance(value, Node) else Node(value, key, self.place, self.folder)

    def entries(self, valid: Iterable[str] | None = None) -> dict[str, "Node"]:
        """The children of a mapping, whose keys must be among `valid`."""
        if not self.is_mapping:
            raise self.error(f"expected keys and values such as `key: value`, got {self.shown}")
        found = {
            str(key): self.child(value, f"{self.key}.{key}".lstrip("."))
            for key, value in self.value.items()
        }
        allowed = list(found if valid is None else valid)
        for key, node in found.items():
            if key not in allowed:
                raise node.error(unknown("key", key, allowed))
        return found

    def items(self) -> list["Node"]:
        """The entries of a list, or this value alone."""
        if not self.is_list:
            return [self]
        values = self.value.tolist() if isinstance(self.value, np.ndarray) else self.value
        if not len(values):
            raise self.error("the list is empty")
        return [self.child(value, self.key) for value in values]

    def word(self, valid: Iterable[str]) -> str:
        """One of the `valid` words, in any letter case."""
        word, valid = str(self.value).strip().lower(), list(valid)
        if self.value is None:
            raise self.error(f"{self.key} needs a value, one of {', '.join(valid)}")
        if word not in valid:
            raise self.error(unknown(self.key.rpartition(".")[2] or "word", self.plain, valid))
        return word

    def truth(self) -> bool:
        return self.word([*YES, *NO]) in YES

    @property
    def plain(self) -> Any:
        """The value, with no Nodes inside."""
        if isinstance(self.value, dict):
            return {key: node.plain for key, node in self.entries().items()}
        if isinstance(self.value, list) and self.value and isinstance(self.value[0], Node):
            return [node.plain for node in self.value]
        return self.value

    @property
    def shown(self) -> str:
        return "nothing" if self.value is None else show(self.plain)


def read(path: Path) -> Node:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if (
        len(content) > MOST_BYTES
        or sum(map(content.count, (b",", b":", b"- ", b"["))) > MOST_VALUES
    ):
        limit = f"{MOST_BYTES // 1024} KiB or {MOST_VALUES:,} values"
        raise InputError(f"{path} is larger than {limit}: put long lists in a file of their own")
    return parse(content.replace(NO_BREAK_SPACE, b" "), str(path), path.absolute().parent)


def parse(content: bytes | str, source: str, folder: Path) -> Node:
    """Read YAML. Scalars stay text, so that each is read as what its key expects."""
    yaml, budget = YAML(typ="safe", pure=True), iter(range(MOST_VALUES))
    yaml.max_depth = MOST_DEPTH

    def convert(item: Any, key: str, line: int, depth: int) -> Node:
        node = Node(None, key, f"{source}, line {line + 1}", folder)
        if depth > MOST_DEPTH or next(budget, None) is None:
            raise Node(None, "", source).error(f"aliases expand past {MOST_VALUES:,} values")
        if isinstance(item, ScalarNode):
            return node.child(None if str(item.tag).endswith(":null") else item.value, key)
        if not isinstance(item, MappingNode):
            return node.child(
                [convert(v, key, v.start_mark.line, depth + 1) for v in item.value], key
            )
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for name, value in item.value:
            if not isinstance(name, ScalarNode):
                raise node.error("a key must be a word")
            child = convert(
                value, f"{key}.{name.value}".lstrip("."), name.start_mark.line, depth + 1
            )
            if name.value in own:
                raise child.error("this key is given twice")
            if name.value == "<<":
                for parent in child.items():
                    merged = parent.entries() | merged
            else:
                own[name.value] = child
        return node.child(merged | own, key)

    try:
        root = yaml.compose(content)
    except MaxDepthExceededError:
        raise InputError(f"{source} is nested more than {MOST_DEPTH} deep") from None
    except MarkedYAMLError as error:
        line = (error.problem_mark or error.context_mark).line + 1
        opened = error.context_mark and f" ({error.context} on line {error.context_mark.line + 1})"
        advice = ": indent with spaces" * ("'\\t'" in str(error.problem))
        raise InputError(f"{source}, line {line}: {error.problem}{opened or ''}{advice}") from None
    except (YAMLError, AssertionError) as error:
        raise InputError(
            f"{source} is not YAML text in UTF-8: {str(error).splitlines()[0]}"
        ) from None
    if root is None:
        raise InputError(f"{source} is empty")
    return convert(root, "", root.start_mark.line, 0)
