"""Reading YAML into a tree of Nodes. Scalars stay text, so each is read as its key expects."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, ScalarNode
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from ridgesim.config.document import Node, key_below
from ridgesim.errors import InputError

MOST_BYTES = 128 * 1024
MOST_DEPTH = 20
MOST_VALUES = 20_000
"""The limit holds as written, which bounds the time to parse, and again with aliases expanded."""
BEFORE_A_VALUE = (b",", b":", b"- ", b"[")
"""Counting these marks estimates the number of values, without parsing."""
NO_BREAK_SPACE = "\u00a0".encode()
"""It comes with text that is pasted from a web page."""
MERGE_KEY = "<<"
"""YAML's way to take the keys of another mapping."""


def read(path: Path) -> Node:
    """Read a config's file, unless it is too large to parse quickly."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None

    values = sum(content.count(mark) for mark in BEFORE_A_VALUE)
    if len(content) > MOST_BYTES or values > MOST_VALUES:
        limit = f"{MOST_BYTES // 1024} KiB or {MOST_VALUES:,} values"
        raise InputError(f"{path} is larger than {limit}: put long lists in a file of their own")
    return parse(content.replace(NO_BREAK_SPACE, b" "), str(path), path.absolute().parent)


def parse(content: bytes | str, source: str, folder: Path) -> Node:
    """Read YAML text. Errors name its `source`, and its relative paths start from `folder`."""
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MOST_DEPTH
    try:
        root = yaml.compose(content)
    except MaxDepthExceededError:
        raise InputError(f"{source} is nested more than {MOST_DEPTH} deep") from None
    except MarkedYAMLError as error:
        raise InputError(_syntax_message(error, source)) from None
    except (YAMLError, AssertionError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{source} is not YAML text in UTF-8: {reason}") from None

    if root is None:
        raise InputError(f"{source} is empty")
    return _Converter(source, folder).convert(root, "", root.start_mark.line, 0)


def _syntax_message(error: MarkedYAMLError, source: str) -> str:
    """Say where the YAML goes wrong, and where the unfinished part began."""
    line = (error.problem_mark or error.context_mark).line + 1
    message = f"{source}, line {line}: {error.problem}"
    if error.context_mark:
        message += f" ({error.context} on line {error.context_mark.line + 1})"
    if "'\\t'" in str(error.problem):
        message += ": indent with spaces"
    return message


class _Converter:
    """Turns the parser's tree into Nodes, and counts them, as aliases can multiply without end."""

    def __init__(self, source: str, folder: Path) -> None:
        self.source = source
        self.folder = folder
        self.values = 0

    def convert(self, item: Any, key: str, line: int, depth: int) -> Node:
        """Convert one of the parser's items, with all below it. Its `line` counts from 0."""
        self.values += 1
        if depth > MOST_DEPTH or self.values > MOST_VALUES:
            message = f"aliases expand past {MOST_VALUES:,} values"
            raise Node(None, place=self.source).error(message)

        here = Node(None, key, f"{self.source}, line {line + 1}", self.folder)
        if isinstance(item, ScalarNode):
            is_null = str(item.tag).endswith(":null")
            return here.child(None if is_null else item.value, key)
        if isinstance(item, MappingNode):
            return here.child(self._entries(item, here, depth), key)
        items = [self.convert(each, key, each.start_mark.line, depth + 1) for each in item.value]
        return here.child(items, key)

    def _entries(self, mapping: MappingNode, here: Node, depth: int) -> dict[str, Node]:
        """Convert a mapping's entries. Its own keys override those that it merges in."""
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for name, value in mapping.value:
            if not isinstance(name, ScalarNode):
                raise here.error("a key must be a word")
            key = key_below(here.key, name.value)
            child = self.convert(value, key, name.start_mark.line, depth + 1)

            if name.value in own:
                raise child.error("this key is given twice")
            if name.value == MERGE_KEY:
                for parent in child.items():
                    merged = parent.entries() | merged
            else:
                own[name.value] = child
        return merged | own
