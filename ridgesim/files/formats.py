"""From a file of any format, an array or a DataFrame, to a table."""

import csv
import lzma
import math
import zipfile
import zlib
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ridgesim import machine
from ridgesim.errors import InputError, unknown
from ridgesim.files.cells import HEAD_ROWS, read_cells
from ridgesim.files.delimited import read_delimited
from ridgesim.files.reading import Reading
from ridgesim.files.table import Table, quoted

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
DAMAGE = (
    *(OSError, ValueError, EOFError, csv.Error, pa.ArrowException),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


def read_table(path: Path, reading: Reading) -> Table:
    """A file is refused unread if it says that its numbers cannot fit."""
    readers = {
        ".npy": _numpy,
        ".npz": _numpy,
        ".mat": _matlab,
        ".parquet": _parquet,
        ".pq": _parquet,
    }
    readers |= dict.fromkeys(WORKBOOKS, _workbook)
    if reading.sheet is not None and path.suffix.lower() not in WORKBOOKS:
        raise InputError(f"{path} is not a workbook, so it has no sheet", "sheet")
    try:
        return readers.get(path.suffix.lower(), read_delimited)(path, reading)
    except InputError:
        raise
    except MemoryError:
        raise InputError("its numbers do not fit in memory") from None
    except DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error).split("C error: ")[-1].strip()
        raise InputError(f"cannot read {path}: {cause}") from None


def require_room(values: int, copies: float) -> None:
    machine.require_memory(8 * copies * values, f"working with its {values:,} values")


def _parquet(path: Path, reading: Reading) -> Table:
    with path.open("rb") as file:  # pyarrow would take a path with a colon for a URI.
        stored = pq.ParquetFile(file)
        require_room(stored.metadata.num_rows * stored.metadata.num_columns, reading.copies)
        # A column at a time, so that the compressed bytes are never all held beside the numbers.
        columns = [stored.read([name], use_threads=False)[0] for name in stored.schema_arrow.names]
    table = Table.of_frame(
        pa.table(columns, schema=stored.schema_arrow).to_pandas(split_blocks=True)
    )
    del columns
    pa.default_memory_pool().release_unused()
    return table


def _workbook(path: Path, reading: Reading) -> Table:
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except CalamineError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    filled = [name for name, sheet in sheets.items() if sheet.size] or list(sheets)
    if reading.sheet is None and len(filled) > 1:
        listed = ", ".join(map(quoted, filled))
        raise InputError(f"it has the sheets {listed}: add one, as `sheet: {quoted(filled[0])}`")
    by_name = {str(k): sheet for k, sheet in enumerate(sheets.values())} | sheets
    if (name := reading.sheet or filled[0]) not in by_name:
        raise InputError(unknown("sheet", name, sheets), "sheet")
    cells = by_name[name]

    def body(start: int, width: int, decimal: str) -> list[pd.DataFrame]:
        rest = cells.iloc[start:]
        rest = rest[rest.ne("")]
        rest.loc[rest[0].astype(str).str.startswith("# ")] = np.nan
        return [rest.map(_with_comma, "ignore") if decimal == "," else rest.infer_objects()]

    return read_cells(cells.head(HEAD_ROWS).map(str).to_numpy().tolist(), body, reading)


def _with_comma(cell: object) -> object:
    """Where some numbers were typed as text with decimal commas, the others must match them."""
    return str(cell).replace(".", ",") if isinstance(cell, float) else cell


def _declared_values(file: IO[bytes]) -> int:
    """How many values the header of a .npy file claims, or more if each is over 8 bytes."""
    npy = np.lib.format
    first = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    file.seek(0)
    return math.prod(shape) * math.ceil(dtype.itemsize / 8)


def _numpy(path: Path, reading: Reading) -> Table:
    with path.open("rb") as file:
        if not zipfile.is_zipfile(path):
            require_room(_declared_values(file), reading.copies)
            return in_memory(np.lib.format.read_array(file, allow_pickle=False))
        with zipfile.ZipFile(path) as archive:
            members = map(archive.open, archive.namelist())
            require_room(sum(map(_declared_values, members)), reading.copies)
        return _named_arrays(np.load(file, allow_pickle=False), reading)


def _matlab(path: Path, reading: Reading) -> Table:
    from scipy.io import matlab

    try:
        require_room(sum(math.prod(shape) for _, shape, _ in matlab.whosmat(path)), reading.copies)
        variables = matlab.loadmat(path, squeeze_me=True)
    except NotImplementedError:
        raise InputError("MATLAB's version 7.3 is not read: save it with -v7") from None
    except (matlab.MatReadError, TypeError, IndexError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    arrays = {
        name: value.toarray() if hasattr(value, "toarray") else value
        for name, value in variables.items()
        if not name.startswith("__")
    }
    return _named_arrays(arrays, reading)


def _named_arrays(arrays: Mapping[str, Any], reading: Reading) -> Table:
    """The arrays side by side, each under its name. One that is not wanted stands as a blank."""
    chosen = {name.casefold() for name in reading.columns}
    by_name = bool(chosen) and chosen <= {name.casefold() for name in arrays}
    dropped = {name.casefold() for name in reading.drop}
    wanted = {
        name: np.squeeze(arrays[name])
        for name in arrays
        if name.casefold() not in dropped and (not by_name or name.casefold() in reading.names)
    }
    if len({array.shape[:1] for array in wanted.values()}) != 1:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in wanted.items()) or "none"
        largest = max(wanted, key=lambda name: wanted[name].size, default="NAME")
        raise InputError(
            f"its arrays must have a row for each observation, but are {shapes}: "
            f"choose among them, as with `columns: [{quoted(largest)}]`"
        )
    tables = [Table.of_array(array, name) for name, array in wanted.items()]
    blank = np.zeros(len(tables[0]), tables[0].numbers.dtype)
    tables += [Table.of_array(blank, name) for name in arrays if name.casefold() in dropped]
    return reduce(Table.beside, tables)


def in_memory(value: Any) -> Table:
    if getattr(getattr(value, "dtype", None), "names", None):  # NumPy's records.
        value = pd.DataFrame(value)
    if isinstance(value, pd.DataFrame | pd.Series):
        if value.empty:
            raise InputError("must not be empty")
        return Table.of_frame(value)
    try:
        array = np.ma.filled(value * 1.0, np.nan) if np.ma.isMA(value) else np.asarray(value)
    except ValueError:
        raise InputError("must be real numbers, in rows of equal length") from None
    return Table.of_array(array)
