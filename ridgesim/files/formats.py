"""From a file of any format to a table. The file's name decides which reader opens it."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ridgesim.errors import InputError
from ridgesim.files.delimited import read_delimited
from ridgesim.files.memory import from_frame
from ridgesim.files.named_arrays import read_matlab, read_npy, read_npz
from ridgesim.files.reading import Reading, require_room
from ridgesim.files.table import Table
from ridgesim.files.workbook import read_workbook

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
R_FILES = (".rds", ".rda", ".rdata")
DAMAGE = (
    OSError,
    ValueError,
    EOFError,
    NotImplementedError,  # A zip archive with an unknown method of compression.
    csv.Error,
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)
"""What the libraries raise for a file that they cannot read."""


def read_table(path: Path, reading: Reading) -> Table:
    """Read a file, or refuse it unread if its numbers cannot fit in memory."""
    suffix = path.suffix.lower()
    if reading.sheet is not None and suffix not in WORKBOOKS:
        raise InputError(f"{path} is not a workbook, so it has no sheet", "sheet")
    if suffix in R_FILES:
        raise InputError('it is an R file: export it from R with write.csv(x, "table.csv")')
    try:
        return _reader(suffix)(path, reading)
    except InputError:
        raise
    except MemoryError:
        raise InputError("its numbers do not fit in memory") from None
    except DAMAGE as error:
        cause = getattr(error, "strerror", None) or str(error).split("C error: ")[-1].strip()
        where = f" from {path.absolute().parent}" if isinstance(error, FileNotFoundError) else ""
        raise InputError(f"cannot read it{where}: {cause}") from None


def _reader(suffix: str) -> Callable[[Path, Reading], Table]:
    readers = {
        ".npy": read_npy,
        ".npz": read_npz,
        ".mat": read_matlab,
        ".parquet": _read_parquet,
        ".pq": _read_parquet,
        **dict.fromkeys(WORKBOOKS, read_workbook),
    }
    return readers.get(suffix, read_delimited)


def _read_parquet(path: Path, reading: Reading) -> Table:
    """Read a column at a time, so that the compressed bytes are not all held beside the numbers."""
    with path.open("rb") as file:  # pyarrow would take a path with a colon for a URI.
        stored = pq.ParquetFile(file)
        require_room(stored.metadata.num_rows * stored.metadata.num_columns, reading.copies)
        columns = [stored.read([name], use_threads=False)[0] for name in stored.schema_arrow.names]
    frame = pa.table(columns, schema=stored.schema_arrow).to_pandas(split_blocks=True)
    table = from_frame(frame, reading)
    del columns, frame
    pa.default_memory_pool().release_unused()
    return table
