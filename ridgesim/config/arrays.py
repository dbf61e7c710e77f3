"""The parameters that hold data: given in place, or as a file."""

import os
from dataclasses import replace
from itertools import product
from typing import Any

import pandas as pd

from ridgesim.config.document import Node
from ridgesim.config.files import read_table, require_room, tidied
from ridgesim.errors import InputError, unknown
from ridgesim.model.empirical import Data, Eigenvalues
from ridgesim.model.kind import Kind

VALUES = ("value", "values", "eigenvalue", "eigenvalues")
COUNTS = ("multiplicity", "multiplicities")


def array_parameters(
    cls: type[Kind], entries: dict[str, Node], node: Node
) -> tuple[dict[str, Any], dict[str, Node]]:
    """The arrays and the name for `cls`, and for each array the Node to blame."""
    if not cls.arrays:
        return {}, {}
    main = cls.arrays[0]
    if ("file" in entries) == (main in entries):
        raise node.error(f"{cls.kind} needs either file or {main}")
    sources = {main: entries.get("file") or entries[main]}
    sources |= {key: entries[key] for key in cls.arrays[1:] if key in entries}
    data: dict[str, Any] = {}
    names = []
    for key, source in sources.items():
        with source.blamed():
            if isinstance(source.value, pd.DataFrame):
                data[key] = tidied(source.value, key == "features")
            elif isinstance(source.value, str | os.PathLike | int):
                names.append(text := str(source.value))
                data |= _named(text, source, key, cls, data.get(main))
                sources[key] = replace(source, key=f"{source.key}: {text}")
            else:
                data[key] = source.plain
        with sources[key].blamed():
            require_room(getattr(data[key], "size", 0), cls.working_copies - 1)
    if cls is Eigenvalues and len(data) == 1 and (levels := _levels(data[main])):
        data, sources = levels, dict.fromkeys(levels, sources[main])
    if "name" in entries:
        names = [str(entries["name"].plain)]
    return data | ({"name": ", ".join(names)} if names else {}), sources


def _headings(table: Any) -> list[str]:
    return [str(column).strip() for column in getattr(table, "columns", [])]


def _named(text: str, source: Node, key: str, cls: type[Kind], features: Any) -> dict[str, Any]:
    """Read the file called `text`, or for a target take that column out of the `features`."""
    path = source.folder / os.path.expanduser(text)  # noqa: PTH111
    if cls is Data and key == "target":
        headings = _headings(features)
        found = [k for k, heading in enumerate(headings) if heading == text]
        found = found or [
            k for k, heading in enumerate(headings) if heading.lower() == text.lower()
        ]
        if len(found) == 1:
            rest = features.drop(columns=features.columns[found])
            return {"features": rest, "target": features.iloc[:, found]}
        if not path.is_file():
            raise InputError(unknown("target column or file", text, headings[:50]))
    uses = {"features": key == "features", "zero_first": cls is Eigenvalues}
    return {key: read_table(path, cls.working_copies, **uses)}


def _levels(table: Any) -> dict[str, Any]:
    """The two arrays of a table that is headed, say, `value` and `multiplicity`."""
    headings = [heading.lower() for heading in _headings(table)]
    for pair in product(VALUES, COUNTS):
        if sorted(headings) == sorted(pair):
            columns = (table.iloc[:, headings.index(heading)] for heading in pair)
            return dict(zip(Eigenvalues.arrays, columns, strict=True))
    return {}
