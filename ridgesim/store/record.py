"""The record of a run, kept in a JSON file and in each table's metadata."""

import io
import json
import platform
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ridgesim.config.document import Node
from ridgesim.config.resolved import resolve
from ridgesim.config.study import Study, read_study
from ridgesim.errors import InputError
from ridgesim.model.kind import digest
from ridgesim.runner.experiment import NUMERICS
from ridgesim.store.folder import MARK, Folder

FORMAT = 1
METADATA = b"ridgesim"
LIBRARIES = ("ridgesim", "numpy", "scipy", "pandas", "pyarrow", "matplotlib", "joblib")
Record = dict[str, Any]


def stamp(config: dict[str, Any]) -> Record:
    """What every table says of its origin."""
    versions = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    formats = {"format_version": FORMAT, "numerics_version": NUMERICS}
    return {"about": MARK, **formats, "versions": versions, "config": config}


def describe(study: Study, shards: int | None) -> Record:
    """A sweep's record. Two with the same `rows_id` have the same tables."""
    return _record(resolve(study, Folder.INPUTS)[0], shards)


def _record(config: dict[str, Any], shards: int | None) -> Record:
    rows_id = digest(NUMERICS, json.dumps(config["cases"]))
    return stamp(config) | {"rows_id": rows_id, "shards": shards}


def begin(study: Study, shards: int | None, folder: Folder) -> Record:
    """Make `study` the folder's current one. Tables of any other are set aside first."""
    folder.claim(folder.record, *folder.outputs)
    config, arrays = resolve(study, Folder.INPUTS)
    record = _record(config, shards)
    for name, array in arrays.items():
        np.save(content := io.BytesIO(), array)
        folder.write(folder.root / name, content.getvalue())
    for table in (folder.summary, folder.trials):
        with suppress(FileNotFoundError, pa.ArrowInvalid):
            if (earlier := of_table(table)["rows_id"]) != record["rows_id"]:
                folder.set_aside(earlier)
    save(record, folder, folder.record)
    return record


def save(record: Record, folder: Folder, path: Path) -> None:
    folder.write(path, json.dumps(record, indent=1, default=str).encode())


def _checked(content: bytes, path: Path) -> Record:
    try:
        record = json.loads(content)
        newer = record["format_version"] > FORMAT
        if not (newer or record["config"]):
            raise KeyError
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} holds no record of a ridgesim run") from None
    if newer:
        raise InputError(
            f"{path} has format {record['format_version']}: upgrade ridgesim to read it"
        )
    return record


def read(path: Path) -> Record:
    if not path.is_file():
        guess = Folder.for_config(path.parent).root
        hint = f"did you mean {guess}?" if path.parent.is_file() else f"there is no {path.name}"
        raise InputError(f"{path.parent} holds no ridgesim run: {hint}")
    return _checked(path.read_bytes(), path)


def of_table(path: Path) -> Record:
    return _checked((pq.read_schema(path).metadata or {}).get(METADATA, b""), path)


def attached(schema: pa.Schema, record: Record) -> pa.Schema:
    return schema.with_metadata({METADATA: json.dumps(record, default=str)})


def study_of(record: Record, folder: Folder) -> Study:
    return read_study(Node(record["config"], place=str(folder.record), folder=folder.root))
