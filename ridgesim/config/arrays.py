"""The parameters that hold data: given in place, or as a file."""

import os
from dataclasses import replace
from typing import Any

from ridgesim.config.document import Node
from ridgesim.config.files import read_table
from ridgesim.errors import InputError, unknown
from ridgesim.model.empirical import Eigenvalues
from ridgesim.model.kind import Kind

PAIRS = [(value, count) for value in ("value", "values", "eigenvalue", "eigenvalues")
         for count in ("multiplicity", "multiplicities")]  # fmt: skip


def array_parameters(
    cls: type[Kind], entries: dict[str, Node], node: Node
) -> tuple[dict[str, Any], dict[str, Node]]:
    """The arrays and the name for `cls`, and for each array the Node to blame."""
    if not cls.arrays:
        return {}, {}
    main, given = cls.arrays[0], {key: entries[key] for key in cls.arrays if key in entries}
    if ("file" in entries) == (main in given):
        raise node.error(f"{cls.kind} needs either file or {main}")
    given[main] = entries.get("file") or given[main]
    data, names = {}, []
    for key in filter(given.__contains__, cls.arrays):
        source = given[key]
        data[key] = source.plain
        if not isinstance(source.value, str | os.PathLike | int):
            continue
        names.append(text := str(source.value))
        path = source.folder / os.path.expanduser(text)  # noqa: PTH111
        columns = [str(column) for column in getattr(data[main], "columns", [])]
        with source.blamed():
            if key == "target" and text in columns:
                label = data[main].columns[columns.index(text)]
                data[key], data[main] = data[main][label], data[main].drop(columns=label)
            elif key == "target" and not path.is_file():
                raise InputError(unknown("target column or file", text, columns[:50]))
            else:
                data[key] = read_table(path, key == "features", cls is Eigenvalues)
                given[key] = replace(source, key=f"{source.key}: {text}")

    headings = [str(column).strip().lower() for column in getattr(data[main], "columns", [])]
    for pair in PAIRS if "multiplicities" in set(cls.arrays) - set(data) else ():
        if sorted(headings) == sorted(pair):
            table, given["multiplicities"] = data[main], given[main]
            data[main], data["multiplicities"] = (table.iloc[:, headings.index(h)] for h in pair)
    if "name" in entries:
        names = [str(entries["name"].plain)]
    return data | ({"name": ", ".join(names)} if names else {}), given
