"""The parameters that hold data: given in place, or as a file with the keys that read it."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ridgesim.config.document import Node
from ridgesim.errors import InputError
from ridgesim.files import formats, margins, selection, shapes
from ridgesim.files.reading import Reading
from ridgesim.files.table import Table
from ridgesim.files.target import paired
from ridgesim.model.empirical import Eigenvalues
from ridgesim.model.kind import Kind
from ridgesim.progress import notice
from ridgesim.values import counted

READING_KEYS = ("file", "columns", "drop", "one_hot", "missing", "header", "sheet")
TARGET_COLUMNS = "target.columns"
SHAPES: dict[str, Any] = {"features": "table", "matrix": "square"}
"""By the name of a kind's first array. Any other is a vector."""


def array_parameters(
    cls: type[Kind], entries: dict[str, Node], node: Node
) -> tuple[dict[str, Any], dict[str, Node]]:
    """The arrays, their headings and the name for `cls`, and for each array the Node to blame."""
    if not cls.arrays:
        return {}, {}
    main, entries = cls.arrays[0], _with_target_unpacked(entries)
    if ("file" in entries) == (main in entries):
        raise node.error(f"{cls.kind} needs either file or {main}")
    given = {main: entries.get("file") or entries[main]}
    given |= {key: entries[key] for key in cls.arrays[1:] if key in entries}
    names = [str(source.value) for source in given.values() if _is_named(source)]
    sources = {
        key: replace(source, key=f"{source.key}: {source.value}") if _is_named(source) else source
        for key, source in given.items()
    }
    has_keys = any(key in entries for key in READING_KEYS[1:])
    if (
        names
        or has_keys
        or any(isinstance(s.value, pd.DataFrame | pd.Series) for s in given.values())
    ):
        with node.child(entries | sources, node.key).blamed(default=sources[main]):
            data = _read(cls, entries, sources)
    else:
        data = {key: source.plain for key, source in given.items()}
    with sources[main].blamed():
        shape = getattr(data[main], "shape", (0,))
        formats.require_room(math.prod(shape), cls.copies(shape)[1] - 1)
    if "headings" in entries:
        data["headings"] = entries["headings"].plain
    if "name" in entries:
        names = [str(entries["name"].plain)]
    sources = dict.fromkeys(cls.arrays, sources[main]) | sources
    return data | ({"name": ", ".join(names)} if names else {}), sources


def _with_target_unpacked(entries: dict[str, Node]) -> dict[str, Node]:
    """`target: {file: …, columns: …}` is the target's file, and beside it TARGET_COLUMNS."""
    if "target" not in entries or not entries["target"].is_mapping:
        return entries
    if len(own := entries["target"].entries(["file", "columns"])) < 2:
        raise entries["target"].error("give the target as {file: …, columns: …}, with both")
    return entries | {"target": own["file"], TARGET_COLUMNS: own["columns"]}


def _is_named(source: Node) -> bool:
    return isinstance(source.value, str | os.PathLike | int)


def _path(source: Node) -> Path:
    return source.folder / os.path.expanduser(str(source.value))  # noqa: PTH111


def _table(source: Node, reading: Reading, rows: int | None = None) -> Table:
    with source.blamed():
        if _is_named(source):
            table = formats.read_table(_path(source), reading)
        else:
            table = formats.in_memory(source.plain)
        return margins.without_totals(margins.with_numeric_header(table, reading, rows), reading)


def _reading(cls: type[Kind], entries: dict[str, Node]) -> Reading:
    def names(key: str) -> tuple[str, ...]:
        return (
            tuple(str(item.plain).strip() for item in entries[key].items())
            if key in entries
            else ()
        )

    target = entries.get("target")
    is_few = target and (_is_named(target) or isinstance(target.value, list | tuple))
    return Reading(
        SHAPES.get(cls.arrays[0], "vector"),
        columns=names("columns"),
        drop=names("drop"),
        one_hot=names("one_hot"),
        target=names("target") if is_few else (),
        target_columns=names(TARGET_COLUMNS),
        drops_missing="missing" in entries and bool(entries["missing"].word(["drop"])),
        header=entries["header"].truth() if "header" in entries else None,
        sheet=next(iter(names("sheet")), None),
        copies=cls.copies(())[1],
    )


def _read(cls: type[Kind], entries: dict[str, Node], sources: dict[str, Node]) -> dict[str, Any]:
    main, reading = cls.arrays[0], _reading(cls, entries)
    if cls is Eigenvalues and "multiplicities" not in sources:
        reading = replace(reading, zero_is_harmless=True)
    table = shapes.with_labels(_table(sources[main], reading), reading)
    target: list[int] = []
    if "target" in sources:
        table, target, reading = _with_target(table, sources["target"], reading)
    chosen = selection.chosen_columns(table, reading, target)
    levels = shapes.levels(table, chosen) if cls is Eigenvalues else []
    if reading.shape == "vector":
        chosen = levels or shapes.one_vector(table, chosen)
        table = shapes.named_by_unused(table, chosen)
    if reading.shape == "square":
        table = shapes.whole_square(table, chosen)
    expanded = table.find(reading.one_hot, "one_hot")
    selection.require_settled(table, reading, chosen, target, expanded)
    if reading.drops_missing and (gaps := table.gaps([*chosen, *target])).any():
        where = sources[main].value if _is_named(sources[main]) else main
        notice(f"{where}: leaving out {counted(int(gaps.sum()), 'row')} with a missing value.")
        table = table.rows(~gaps)
        chosen = np.array(chosen)[~gaps].tolist() if reading.shape == "square" else chosen
    if levels:
        return dict(zip(cls.arrays, table.numbers[:, levels].T, strict=True))
    used = selection.with_indicators(table, chosen, expanded)
    data: dict[str, Any] = {main: _kept(used)}
    if target:
        data["target"] = _kept(selection.with_indicators(table, target, expanded))
    if "multiplicities" in sources:
        data["multiplicities"] = _table(
            sources["multiplicities"], Reading("vector"), len(table)
        ).numbers
    if "headings" in cls.model_fields and (headings := shapes.headings(used, reading)):
        data["headings"] = headings
    return data


def _kept(table: Table) -> np.ndarray:
    """The numbers in an array that cannot change, which a kind then need not copy again."""
    array = np.array(table.numbers, order="C")
    array.flags.writeable = False
    return array


def _with_target(table: Table, source: Node, reading: Reading) -> tuple[Table, list[int], Reading]:
    """The target's columns. If it is a file or an array, they are first set beside the table."""
    is_values = not _is_named(source) and len(reading.target) in (0, len(table))
    is_file = (
        _is_named(source) and not table.matching(reading.target[0]) and _path(source).is_file()
    )
    if not (is_values or is_file or reading.target_columns):
        return table, table.find(reading.target, "target", "target column or file"), reading
    reading = reading.from_the_start(table.width)
    own = replace(reading, drop=tuple(name for name in reading.drop if table.matching(name)))
    other = _table(
        source, Reading("vector", one_hot=reading.one_hot, copies=reading.copies), len(table)
    )
    with source.blamed():
        other = paired(table, selection.chosen_columns(table, own, []), other, reading)
        if reading.target_columns:
            other = other.columns(other.find(reading.target_columns, TARGET_COLUMNS))
        elif other.width > 1 and other.text and not (reading.drop or reading.one_hot):
            raise InputError(
                f"there is text in {other.names(list(other.text))}: say which columns are the "
                "target, with `target: {file: …, columns: …}`"
            )
    unheaded = [str(source.value) if is_file else "target"] * other.width
    joined = table.beside(replace(other, headings=other.headings or unheaded))
    dropped = joined.find((name for name in reading.drop if joined.matching(name)), "drop")
    if not (target := [j for j in range(table.width, joined.width) if j not in dropped]):
        raise InputError("no column of the target is left to use", "target")
    return joined, target, replace(reading, target=())
