"""Writing and reading the Parquet tables."""

from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ridgesim.errors import InputError
from ridgesim.store import record as records
from ridgesim.store.folder import Folder
from ridgesim.store.outputs import Outputs
from ridgesim.store.record import Record
from ridgesim.store.status import Status
from ridgesim.system.progress import notice


def write(outputs: Outputs, path: Path, pieces: Iterable[pa.Table], record: Record) -> None:
    """Write a table a piece at a time, with the record in its metadata."""
    pieces = iter(pieces)
    first = next(pieces)
    schema = records.attached(first.schema, record)
    with (
        outputs.writing(path) as temporary,
        temporary.open("wb") as file,
        pq.ParquetWriter(file, schema) as writer,
    ):
        writer.write_table(first)
        for piece in pieces:
            writer.write_table(piece)


def read(
    folder: Folder, path: Path, choose: Callable[[list[str]], list[str]] = list
) -> tuple[pd.DataFrame, Record]:
    """Return a table of the folder's config and the record. `choose` picks among its columns."""
    try:
        table_record = records.of_table(path)
        with path.open("rb") as file:
            stored = pq.ParquetFile(file)
            table = stored.read(choose(stored.schema_arrow.names))
    except FileNotFoundError:
        raise InputError(f"there is no {path}: {_advice(folder)}") from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read ({error}): {_advice(folder)}") from None

    current = records.current(folder) if folder.record.exists() else table_record
    if records.only_adds_trials(current, table_record):
        if path == folder.summary:  # Every reader opens it, so this is said once.
            notice(f"{folder.root} has fewer trials than it now asks for: {_advice(folder)}.")
        return table.to_pandas(), table_record
    if current["rows_id"] != table_record["rows_id"]:
        raise InputError(f"{path} is of another config than {folder.record}: {_advice(folder)}")
    return table.to_pandas(), current


def _advice(folder: Folder) -> str:
    """Say how to get the folder's tables back."""
    if Status.of(folder).mergeable:
        return "build the tables with the command `ridgesim merge`, or run its config again"
    return "finish the sweep by running its config, with `ridgesim.sweep` or with `ridgesim run`"
