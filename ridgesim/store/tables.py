"""Writing and reading the Parquet tables."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ridgesim.errors import InputError
from ridgesim.store import record as records
from ridgesim.store.folder import Folder
from ridgesim.store.record import Record


@dataclass(frozen=True)
class Result:
    """A finished sweep: `trials` has a row per grid point and trial, `summary` one per point."""

    trials: pd.DataFrame
    summary: pd.DataFrame


def write(folder: Folder, path: Path, pieces: Iterable[pa.Table], record: Record) -> None:
    folder.claim(path)
    pieces = iter(pieces)
    first = next(pieces)
    schema = records.attached(first.schema, record)
    with folder.writing(path) as temporary, pq.ParquetWriter(temporary, schema) as writer:
        for piece in chain([first], pieces):
            writer.write_table(piece)


def read(
    folder: Folder, path: Path, columns: list[str] | None = None
) -> tuple[pd.DataFrame, Record]:
    """A table of the folder's current config, and its record."""
    advice = "finish the sweep with `ridgesim run`, or `ridgesim merge`"
    try:
        record = records.of_table(path)
        table = pq.ParquetFile(path).read(columns)
    except FileNotFoundError:
        raise InputError(f"there is no {path}: {advice}") from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} cannot be read ({error}): {advice}") from None
    if folder.record.exists():
        current = records.read(folder.record)
        if current["rows_id"] != record["rows_id"]:
            raise InputError(f"{path} belongs to an earlier config than {folder.record}: {advice}")
        record = current
    return table.to_pandas(), record


def load(folder: Folder) -> Result:
    return Result(read(folder, folder.trials)[0], read(folder, folder.summary)[0])
