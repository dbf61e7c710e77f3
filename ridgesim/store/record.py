"""The record of a run, kept in a JSON file and in each table's metadata."""

import json
import platform
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ridgesim.config.case import Study
from ridgesim.config.document import Node
from ridgesim.config.resolved import resolve
from ridgesim.config.study import read_study
from ridgesim.engines.base import NUMERICS
from ridgesim.errors import InputError, RunError
from ridgesim.model.kind import digest
from ridgesim.runner.tasks import Work
from ridgesim.store import outputs
from ridgesim.store.folder import MARK, Folder, write, writing

FORMAT = 3
TEXT = ("name", "headings", "plot")
"""The keys of a config that hold users' own words."""
METADATA = b"ridgesim"
LIBRARIES = ("ridgesim", "numpy", "scipy", "pandas", "pyarrow", "matplotlib", "joblib")
Record = dict[str, Any]


def stamp(config: dict[str, Any], rows_id: str) -> Record:
    """What every table says of its origin. Two with the same `rows_id` have the same rows."""
    versions = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    formats = {"format_version": FORMAT, "numerics_version": NUMERICS}
    return {"about": MARK, **formats, "versions": versions, "config": config, "rows_id": rows_id}


def describe(study: Study, work: Mapping[str, Work], shards: int | None) -> Record:
    """A sweep's record. With the `work` in it, saved parts can be counted without planning."""
    config, _ = resolve(study, Folder.INPUTS)
    rows_id = digest(NUMERICS, json.dumps(config["cases"]), sorted(work))
    listed = {key: job._asdict() for key, job in work.items()}
    return stamp(config, rows_id) | {"shards": shards, "work": listed}


def begin(study: Study, record: Record, folder: Folder) -> None:
    """Make `study` the folder's current one. Tables of any other are set aside first."""
    prepare(study, folder)
    with folder.exclusively():
        make_current(record, folder)


def prepare(study: Study, folder: Folder) -> None:
    """Check that the folder may be written to, and copy the study's arrays into it."""
    outputs.claim(folder, folder.record, *folder.outputs)
    folder.clear_temporaries()
    for name, array in resolve(study, Folder.INPUTS)[1].items():
        _save_input(folder.root / name, array)


def make_current(record: Record, folder: Folder) -> None:
    """Save the record, and set aside any other config's files. Have the folder `exclusively`."""
    for table in (folder.trials, folder.summary):
        with suppress(FileNotFoundError, pa.ArrowInvalid):
            if of_table(table)["rows_id"] != record["rows_id"]:
                every = [*folder.outputs, *folder.rates]
                reason = f"{folder.root} held the results of another config, or of other code"
                outputs.set_aside(folder, every, reason)
    save(record, folder.record)


def require_current(record: Record, folder: Folder) -> None:
    """Refuse to go on if another config has taken the folder since `record` was read from it."""
    if current(folder)["rows_id"] != record["rows_id"]:
        raise RunError(f"another config has just been run in {folder.root}: give the command again")


def _save_input(path: Path, array: np.ndarray) -> None:
    """Its name is its digest, so a file that is there and whole is already right."""
    with suppress(OSError, ValueError):
        if np.load(path, mmap_mode="r").shape == array.shape:
            return
    with writing(path) as temporary, temporary.open("wb") as file:
        np.save(file, array)


def save(record: Record, path: Path) -> None:
    write(path, json.dumps(record, indent=1, default=str).encode())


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
    return _checked(path.read_bytes(), path)


def current(folder: Folder) -> Record:
    """The record of the folder's config, which its summary has too."""
    if folder.record.is_file() and not outputs.is_cut_off(folder.record):
        return read(folder.record)
    with suppress(OSError, pa.ArrowInvalid):
        return of_table(folder.summary)
    guess = Folder.for_config(folder.root).root
    hint = (
        f"did you mean {guess}?" if folder.root.is_file() else f"there is no whole {Folder.RECORD}"
    )
    raise InputError(f"{folder.root} holds no ridgesim run: {hint}")


def of_table(path: Path) -> Record:
    with path.open("rb") as file:  # pyarrow would take a path with a colon for a URI.
        return _checked((pq.read_schema(file).metadata or {}).get(METADATA, b""), path)


def attached(schema: pa.Schema, record: Record) -> pa.Schema:
    return schema.with_metadata({METADATA: json.dumps(record, default=str)})


def study_of(record: Record, folder: Folder) -> Study:
    """Its copies of arrays are already settled, so they are not read as users' files are."""

    def loaded(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: item if key in TEXT else loaded(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(loaded, value))
        if not (isinstance(value, str) and value.startswith(f"{Folder.INPUTS}/")):
            return value
        try:
            array = np.load(folder.root / value)
        except (OSError, ValueError, EOFError) as error:
            raise InputError(f"cannot read {folder.root / value}: {error}") from None
        if digest(array) != Path(value).stem:
            raise InputError(
                f"{folder.root / value} is damaged: delete it, and run the config again"
            )
        return array

    return read_study(Node(loaded(record["config"]), place=str(folder.record), folder=folder.root))
