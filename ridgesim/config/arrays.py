"""The parameters that hold data: given in place, or as a file with the keys that read it."""

import math
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ridgesim.common.values import counted, number
from ridgesim.config.document import Node
from ridgesim.errors import InputError
from ridgesim.files import shapes
from ridgesim.files.faults import require_settled, require_sound_cells
from ridgesim.files.formats import read_table
from ridgesim.files.memory import in_memory
from ridgesim.files.notation import first_few
from ridgesim.files.numeric_header import with_numeric_header
from ridgesim.files.reading import Names, Reading, Shape, require_room
from ridgesim.files.selection import Selection, feature_columns, with_indicators
from ridgesim.files.table import Table
from ridgesim.files.target import as_rows, paired
from ridgesim.files.totals import without_totals
from ridgesim.model.empirical import Eigenvalues
from ridgesim.model.kind import Kind
from ridgesim.system.progress import notice

LAYOUT_KEYS = ("header", "sheet", "skip_rows", "transpose")
"""The keys that say where a file's table is. A target's file has its own."""
READING_KEYS = ("file", "columns", "drop", "one_hot", "missing", *LAYOUT_KEYS)
TARGET_KEYS = ("file", "columns", *LAYOUT_KEYS)
SHAPES: dict[str, Shape] = {"features": "table", "matrix": "square"}
"""By the name of a kind's first array. Any other is a vector."""

Entries = dict[str, Node]


def array_parameters(
    cls: type[Kind], entries: Entries, node: Node
) -> tuple[dict[str, Any], Entries]:
    """Return the arrays, headings and name for `cls`, and for each array the Node to blame."""
    if not cls.arrays:
        return {}, {}
    main = cls.arrays[0]
    if ("file" in entries) == (main in entries):
        raise node.error(f"{cls.kind} needs either file or {main}")

    target_entries = _target_entries(entries)
    sources = {main: entries.get("file") or entries[main]}
    sources |= {key: entries[key] for key in cls.arrays[1:] if key in entries}
    if target_entries:
        sources["target"] = target_entries["file"]
    names = [str(source.value) for source in sources.values() if _is_name(source)]
    sources = {key: _with_name_in_messages(source) for key, source in sources.items()}

    has_keys = any(key in entries for key in READING_KEYS[1:]) or bool(target_entries)
    has_frames = any(isinstance(each.value, pd.DataFrame | pd.Series) for each in sources.values())
    if names or has_keys or has_frames:
        with node.child(entries | sources, node.key).blamed(default=sources[main]):
            parameters = _read_arrays(cls, entries, sources)
    else:
        parameters = {key: source.plain for key, source in sources.items()}
    with sources[main].blamed():
        shape = getattr(parameters[main], "shape", (0,))
        require_room(math.prod(shape), _most_copies(cls, shape) - 1)  # One copy is already held.

    if "headings" in entries:
        parameters["headings"] = entries["headings"].plain
    if "name" in entries:
        parameters["name"] = str(entries["name"].plain)
    elif names:
        parameters["name"] = ", ".join(names)
    return parameters, dict.fromkeys(cls.arrays, sources[main]) | sources


def _most_copies(cls: type[Kind], shape: tuple[int, ...]) -> float:
    """Return how many times its own size an array of this shape takes, at the kind's peak."""
    return cls.copies(shape)[1]


def _target_entries(entries: Entries) -> Entries:
    """Return the keys of a target that is written as `{file: …, columns: …}`, or else none."""
    if "target" not in entries or not entries["target"].is_mapping:
        return {}
    target_entries = entries["target"].entries(TARGET_KEYS)
    if "file" not in target_entries:
        raise entries["target"].error("give the target's file, as in {file: …, columns: …}")
    return target_entries


def _is_name(source: Node) -> bool:
    """Say whether a source names a file or a column, and does not hold the values themselves."""
    return isinstance(source.value, str | os.PathLike | int)


def _with_name_in_messages(source: Node) -> Node:
    return replace(source, key=f"{source.key}: {source.value}") if _is_name(source) else source


def _path(source: Node) -> Path:
    return source.folder / os.path.expanduser(str(source.value))  # noqa: PTH111


def _names(entries: Entries, key: str) -> Names:
    if key not in entries:
        return ()
    return tuple(str(item.plain).strip() for item in entries[key].items())


def _line_count(node: Node) -> int:
    """Read `skip_rows`, which is a whole number from 0."""
    try:
        count = number(node.value)
    except InputError:
        count = math.nan
    if not (count >= 0 and count.is_integer()):
        raise node.error(f"skip_rows must be a whole number of lines, from 0, got {node.shown}")
    return int(count)


def _file_reading(shape: Shape, entries: Entries, copies: float) -> Reading:
    """Read the keys that any file takes, whether it holds the kind's first array or its target."""
    return Reading(
        shape,
        columns=_names(entries, "columns"),
        header=entries["header"].truth() if "header" in entries else None,
        sheet=next(iter(_names(entries, "sheet")), None),
        skip_rows=_line_count(entries["skip_rows"]) if "skip_rows" in entries else 0,
        transpose="transpose" in entries and entries["transpose"].truth(),
        copies=copies,
    )


def _main_reading(cls: type[Kind], entries: Entries) -> Reading:
    """Read the keys that apply to the kind's first array."""
    target = entries.get("target")
    may_name_columns = target and (_is_name(target) or isinstance(target.value, list | tuple))
    return replace(
        _file_reading(SHAPES.get(cls.arrays[0], "vector"), entries, _most_copies(cls, ())),
        drop=_names(entries, "drop"),
        one_hot=_names(entries, "one_hot"),
        target=_names(entries, "target") if may_name_columns else (),
        drops_missing="missing" in entries and entries["missing"].word(["drop"]) == "drop",
        zero_is_harmless=cls is Eigenvalues and "multiplicities" not in entries,
    )


def _table(source: Node, reading: Reading, rows: int | None = None) -> Table:
    """Read a source, without its header and totals. `rows` is its length, if that is known."""
    with source.blamed():
        if _is_name(source):
            table = read_table(_path(source), reading)
        else:
            table = in_memory(source.plain, reading)
        return without_totals(with_numeric_header(table, reading, rows), reading)


def _read_arrays(cls: type[Kind], entries: Entries, sources: Entries) -> dict[str, Any]:
    """Read the kind's arrays, and refuse whatever is in doubt about them."""
    main = cls.arrays[0]
    reading = _main_reading(cls, entries)
    table = shapes.with_labels(_table(sources[main], reading), reading)
    target: list[int] = []
    if "target" in sources:
        table, target, reading = _with_target(table, sources["target"], entries, reading)

    features = feature_columns(table, reading, target)
    levels = shapes.level_columns(table, features) if cls is Eigenvalues else []
    if reading.shape == "vector":
        if not levels:
            shapes.require_one_vector(table, features)
        table = shapes.labelled_by_unused(table, features)
    if reading.shape == "square":
        table = shapes.whole_square(table, features)

    selection = Selection(features, target, set(table.find(reading.one_hot, "one_hot")))
    require_settled(table, reading, selection)
    if reading.drops_missing:
        source_name = str(sources[main].value) if _is_name(sources[main]) else main
        table, selection = _without_gaps(table, selection, reading, source_name)

    if levels and "multiplicities" in sources:
        raise InputError(
            "the table has a column of multiplicities too: remove this key, or `drop` that column",
            "multiplicities",
        )
    if levels:
        return dict(zip(cls.arrays, table.numbers[:, levels].T, strict=True))
    parameters = _selected_arrays(cls, table, selection, reading)
    if "multiplicities" in sources:
        counts = _table(sources["multiplicities"], Reading("vector"), len(table))
        parameters["multiplicities"] = counts.numbers
    return parameters


def _without_gaps(
    table: Table, selection: Selection, reading: Reading, source_name: str
) -> tuple[Table, Selection]:
    """Leave out the rows that have a missing value. A square matrix loses their columns too."""
    is_whole = table.missing()[:, selection.used].sum(axis=1) == 0
    if is_whole.all():
        return table, selection
    dropped = counted(int((~is_whole).sum()), "row")
    notice(f"{source_name}: leaving out {dropped} with a missing value.")
    if reading.shape == "square" and len(selection.features) == len(table):
        selection = replace(selection, features=np.array(selection.features)[is_whole].tolist())
    return table.rows(is_whole), selection


def _selected_arrays(
    cls: type[Kind], table: Table, selection: Selection, reading: Reading
) -> dict[str, Any]:
    """Return the kind's first array, its target and its headings, with classes expanded."""

    def expanded(columns: list[int]) -> Table:
        return with_indicators(
            table, columns, selection.one_hot, lambda shape: _most_copies(cls, shape)
        )

    features = expanded(selection.features)
    parameters: dict[str, Any] = {cls.arrays[0]: _frozen(features)}
    if selection.target:
        parameters["target"] = _frozen(expanded(selection.target))
    headings = shapes.entry_names(features, reading) if "headings" in cls.model_fields else ()
    if headings:
        parameters["headings"] = headings
    return parameters


def _frozen(table: Table) -> np.ndarray:
    """Copy the numbers into an array that cannot change, which a kind then need not copy again."""
    array = np.array(table.numbers, order="C")
    array.flags.writeable = False
    return array


def _with_target(
    table: Table, source: Node, entries: Entries, reading: Reading
) -> tuple[Table, list[int], Reading]:
    """Find the target's columns. If it is a file or an array, first set it beside the table."""
    target_entries = _target_entries(entries)
    if target_entries:
        is_apart = True
    elif _is_name(source):
        is_apart = not table.matching(reading.target[0]) and _path(source).is_file()
    else:
        is_apart = len(reading.target) in (0, len(table))  # The values, and not a list of names.
    if not is_apart:
        return table, table.find(reading.target, "target", "target column or file"), reading

    reading = replace(reading.counted_from_the_start(table.width), target=())
    target_table = _target_table(table, source, target_entries, reading)
    joined = Table.side_by_side([table, target_table])
    dropped = joined.find(filter(joined.matching, reading.drop), "drop")
    target = [column for column in range(table.width, joined.width) if column not in dropped]
    if not target:
        raise InputError("no column of the target is left to use", "target")

    # The joined table has the features' lines, so it could not point at a cell of the target's.
    one_hot = joined.find(reading.one_hot, "one_hot")
    of_numbers = [column - table.width for column in target if column not in one_hot]
    with source.blamed():
        require_sound_cells(target_table, reading, Selection([], of_numbers, set()))
    return joined, target, reading


def _target_table(table: Table, source: Node, target_entries: Entries, reading: Reading) -> Table:
    """Read a target that comes apart, with a row for each of the `table`'s, and with headings."""
    target_reading = replace(
        _file_reading("vector", target_entries, reading.copies),
        one_hot=reading.one_hot,
        is_target=True,
    )
    try:
        target = _table(source, target_reading, len(table))
    except InputError as error:
        if not any(f"`{key}" in str(error) for key in (*LAYOUT_KEYS, "columns")):
            raise
        where = "The target's own keys go beside its file, as in target: {file: …, KEY: …}"
        raise InputError(f"{error}. {where}", located=True) from None

    # `drop` may also name the target's columns, which the table does not have.
    table_reading = replace(reading, drop=tuple(filter(table.matching, reading.drop)))
    features = feature_columns(table, table_reading, [])
    with source.blamed():
        target = as_rows(target, len(table), target_reading)
        target = paired(table, features, target, reading, target_reading.columns)
        if target_reading.columns:
            target = target.columns(target.find(target_reading.columns, "target.columns"))
        elif target.width > 1 and target.text and not (reading.drop or reading.one_hot):
            raise InputError(
                f"there is text in {first_few(target.names(target.text))}: say which columns are "
                "the target, with `target: {file: …, columns: …}`"
            )
    if target.headings:
        return target
    heading = str(source.value) if _is_name(source) and not target_entries else "target"
    return replace(target, headings=[heading] * target.width)
