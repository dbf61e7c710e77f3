"""Reading a table of numbers from a file. Nothing is ever unpickled."""

import csv
import math
import re
import zipfile
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ridgesim import machine
from ridgesim.config.text import read_text
from ridgesim.errors import InputError
from ridgesim.values import matrix

UNNAMED = ("0", "X", "row", "Row", "no", "No")
IDENTIFIER = re.compile(r"(^|[\W_])(?i:id)$|[a-z]I[dD]$")


def read_table(
    path: Path, copies: float, features: bool = False, zero_first: bool = False
) -> pd.DataFrame:
    """The file's numbers. It is refused unread if it says that `copies` of them cannot fit.

    What is ambiguous depends on their use. `features` have any number of columns, so an extra one
    would go unseen. With `zero_first`, an extra zero at the start changes nothing.
    """
    suffix = path.suffix.lower()
    try:
        if suffix in (".npy", ".npz"):
            return _read_numpy(path, copies)
        if suffix in (".csv", ".tsv", ".txt"):
            return tidied(read_text(path, zero_first), features)
        if suffix in (".parquet", ".pq"):
            return tidied(_read_parquet(path, copies), features)
        raise InputError("the name must end in .npy, .npz, .csv, .tsv, .txt or .parquet")
    except MemoryError:
        raise InputError(f"{path}: its numbers do not fit in memory") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the text is not UTF-8: save it as CSV UTF-8") from None
    except (
        OSError,
        ValueError,
        EOFError,
        csv.Error,
        zipfile.BadZipFile,
        pa.ArrowException,
    ) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def require_room(values: int, copies: float) -> None:
    machine.require_memory(8 * copies * values, f"working with its {values:,} values")


def _read_parquet(path: Path, copies: float) -> pd.DataFrame:
    with path.open("rb") as file:  # pyarrow would take a path with a colon for a URI.
        table = pq.ParquetFile(file)
        require_room(table.metadata.num_rows * table.metadata.num_columns, copies)
        return table.read(use_pandas_metadata=True).to_pandas()


def _declared_values(file: IO[bytes]) -> int:
    """How many values the header of a .npy file claims, or more if each is over 8 bytes."""
    npy = np.lib.format
    first = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    file.seek(0)
    return math.prod(shape) * math.ceil(dtype.itemsize / 8)


def _read_numpy(path: Path, copies: float) -> pd.DataFrame:
    with path.open("rb") as file:
        if not zipfile.is_zipfile(path):
            require_room(_declared_values(file), copies)
            array = np.lib.format.read_array(file, allow_pickle=False)
            return pd.DataFrame(matrix(array), copy=False)
        with zipfile.ZipFile(path) as archive:
            members = map(archive.open, archive.namelist())
            require_room(sum(map(_declared_values, members)), copies)
        arrays = dict(np.load(file, allow_pickle=False))
    if len(arrays) == 1:
        return pd.DataFrame(matrix(*arrays.values()), copy=False)
    if "multiplicities" in arrays:
        return pd.DataFrame({key: matrix(array).ravel() for key, array in arrays.items()})
    raise InputError(
        f"it must hold one array, or values and multiplicities, but has {list(arrays)}"
    )


def tidied(table: pd.DataFrame, features: bool) -> pd.DataFrame:
    """The table without a first column that only labels its rows. Other text is refused."""
    if min(table.shape) >= 2 and _is_index(table.iloc[:, 0], features):
        table = table.iloc[:, 1:]
    for name, dtype in table.dtypes.items():
        if dtype.kind not in "fiub":
            raise InputError(f"column {name!r} holds {dtype}, not numbers: remove or convert it")
    return table


def _is_index(column: pd.Series, features: bool) -> bool:
    name = str(column.name).lower()
    if name == "unnamed: 0" or column.dtype.kind not in "fiu":
        return name == "unnamed: 0"
    if name == "index":
        return bool(column.is_unique and (column % 1 == 0).all())
    counts = (np.diff(column.to_numpy(float)) == 1).all() and str(column.name) in UNNAMED
    named = IDENTIFIER.search(str(column.name)) and column.is_unique and (column % 1 == 0).all()
    if features and len(column) > 3 and (counts or named):
        raise InputError(
            f"column 1 ({column.name}) numbers the rows, like an index: remove it, or to keep "
            "it as a feature, move it or give it another heading"
        )
    return False
