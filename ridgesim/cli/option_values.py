"""Reading the text of an option, such as `power_law(alpha=2)`, as the value that a config holds."""

import re
from pathlib import Path
from typing import Any

from ridgesim.config.yaml_file import parse

TOKEN = re.compile(r"\"[^\"]*\"|'[^']*'|.", re.DOTALL)
"""Text in quotes, or else one character."""


def read_option(option: str, text: str) -> Any:
    """Read `a, b` as a list and `kind(key=value)` as a mapping. Braces and quotes hold YAML."""
    parts = _split(text)
    by_name = _mapping("parameter", parts) if option in ("parameters", "ensemble") else None
    if by_name:
        return by_name
    if len(parts) > 1:
        return [read_option(option, part) for part in parts]

    text = text.strip()
    call = re.fullmatch(r"(\w+)\((.*)\)", text)
    if call:
        parameters = _mapping(option, _split(call[2]))
        if parameters is not None:  # Otherwise it is a formula, such as sqrt(n).
            return {"kind": call[1]} | parameters
    if re.fullmatch(r"\[.*\]", text):
        return [read_option(option, part) for part in _split(text[1:-1])]
    if text.startswith(("{", "[", '"', "'")) or ": " in text:
        return parse(text, f"--{option.replace('_', '-')}", Path()).plain
    return _mapping(option, [text]) or text


def _mapping(option: str, parts: list[str]) -> dict[str, Any] | None:
    """Read parts that are each `key=value`. Return None if any is not, as `i==2` is not."""
    mapping = {}
    for part in parts:
        pair = re.fullmatch(r"(\w+) *=(?!=)(.*)", part, re.DOTALL)
        if not pair:
            return None
        mapping[pair[1]] = read_option(option, pair[2])
    return mapping


def _split(text: str) -> list[str]:
    """Split at the commas that are in no bracket or quotes."""
    parts = [""]
    depth = 0
    for token in TOKEN.findall(text):
        if token in "([{":
            depth += 1
        elif token in ")]}":
            depth -= 1

        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]
