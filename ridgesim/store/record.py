"""The record of a run, kept in a JSON file and in each table's metadata."""

import json
import math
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
TEXT_KEYS = ("name", "headings", "plot")
"""The keys of a config that hold users' own words."""
METADATA = b"ridgesim"
"""The key of the record in a table's metadata."""
LIBRARIES = ("ridgesim", "numpy", "scipy", "pandas", "pyarrow", "matplotlib", "joblib")
"""The packages whose versions are recorded."""
Record = dict[str, Any]


def stamp(config: dict[str, Any], rows_id: str) -> Record:
    """Return what every table says of its origin. Two with one `rows_id` have the same rows."""
    versions = {"python": platform.python_version()}
    versions |= {name: version(name) for name in LIBRARIES}
    return {
        "about": MARK,
        "format_version": FORMAT,
        "numerics_version": NUMERICS,
        "versions": versions,
        "config": config,
        "rows_id": rows_id,
    }


def describe(study: Study, work: Mapping[str, Work], shards: int | None) -> Record:
    """Return a sweep's record. With the `work` in it, saved parts can be counted unplanned."""
    config, _ = resolve(study, Folder.INPUTS)
    rows_id = digest(NUMERICS, json.dumps(config["cases"]), sorted(work))
    sizes = {key: size._asdict() for key, size in work.items()}
    return stamp(config, rows_id) | {"shards": shards, "work": sizes}


def begin(study: Study, record: Record, folder: Folder) -> None:
    """Make `study` the folder's current one. Tables of any other are set aside first."""
    prepare(study, folder)
    with folder.exclusively():
        make_current(record, folder)


def prepare(study: Study, folder: Folder) -> None:
    """Check that the folder may be written to, and copy the study's arrays into it."""
    outputs.claim(folder, folder.record, *folder.outputs)
    folder.clear_temporaries()
    _, arrays = resolve(study, Folder.INPUTS)
    for name, array in arrays.items():
        _save_input(folder.root / name, array)


def make_current(record: Record, folder: Folder) -> None:
    """Save the record, and set aside any other config's files. Have the folder `exclusively`."""
    files = [*folder.outputs, *folder.rates]
    for table in (folder.trials, folder.summary):
        with suppress(FileNotFoundError, pa.ArrowInvalid):
            stored = of_table(table)
            if only_adds_trials(record, stored):
                outputs.hand_over(folder, files, stored["rows_id"], record["rows_id"])
            elif stored["rows_id"] != record["rows_id"]:
                outputs.set_aside(folder, files, _why_set_aside(record, stored, folder))
    save(record, folder.record)


def only_adds_trials(new: Record, old: Record) -> bool:
    """Say whether the `new` record's tables will hold every row of the `old` one's, and more."""
    if new["rows_id"] == old["rows_id"] or new["numerics_version"] != old["numerics_version"]:
        return False
    if "work" not in old or _without_trials(new) != _without_trials(old):
        return False

    # Cases may share a job, so the jobs alone would not show that one of them has fewer trials.
    for now, before in zip(new["config"]["cases"], old["config"]["cases"], strict=True):
        has_fewer_trials = now.get("trials", math.inf) < before.get("trials", 0)
        is_less_precise = now.get("precision", 0) > before.get("precision", math.inf)
        if has_fewer_trials or is_less_precise:
            return False
    return all(
        key in new["work"] and new["work"][key]["trials"] >= job["trials"]
        for key, job in old["work"].items()
    )


def _without_trials(record: Record) -> str:
    """Write a record's cases without the keys that set how many trials they have."""
    cases = [
        {key: value for key, value in case.items() if key not in ("trials", "precision")}
        for case in record["config"]["cases"]
    ]
    return json.dumps(cases, sort_keys=True, default=str)


def _why_set_aside(new: Record, old: Record, folder: Folder) -> str:
    """Say how the results in a folder differ from those that will replace them."""
    if only_adds_trials(old, new):
        return f"{folder.root} held more trials than this config asks for"
    if new["numerics_version"] != old["numerics_version"]:
        return f"{folder.root} held the results of another release of ridgesim"
    return f"{folder.root} held the results of another config, or of other code"


def require_current(record: Record, folder: Folder) -> None:
    """Refuse to go on if the summary that came with `record` is no longer in the folder."""
    with suppress(FileNotFoundError):
        if of_table(folder.summary)["rows_id"] == record["rows_id"]:
            return
    raise RunError(f"another config has just been run in {folder.root}: give the command again")


def _save_input(path: Path, array: np.ndarray) -> None:
    """Save a user's array. Its name is its digest, so a whole file there is already right."""
    with suppress(OSError, ValueError):
        if np.load(path, mmap_mode="r").shape == array.shape:
            return
    with writing(path) as temporary, temporary.open("wb") as file:
        np.save(file, array)


def save(record: Record, path: Path) -> None:
    """Write a record as JSON."""
    write(path, json.dumps(record, indent=1, default=str).encode())


def read(path: Path) -> Record:
    """Read a record from its JSON file."""
    return _parse(path.read_bytes(), path)


def of_table(path: Path) -> Record:
    """Read the record in a table's metadata."""
    with path.open("rb") as file:  # pyarrow would take a path with a colon for a URI.
        metadata = pq.read_schema(file).metadata or {}
    return _parse(metadata.get(METADATA, b""), path)


def _parse(content: bytes, path: Path) -> Record:
    """Return the record in `content`, unless it is not one or is from a later release."""
    try:
        record = json.loads(content)
        is_newer = record["format_version"] > FORMAT
        is_record = is_newer or bool(record["config"])  # A later format may have other keys.
    except (ValueError, KeyError, TypeError):
        is_record = False

    if not is_record:
        raise InputError(f"{path} holds no record of a ridgesim run")
    if is_newer:
        raise InputError(
            f"{path} has format {record['format_version']}: upgrade ridgesim to read it"
        )
    return record


def current(folder: Folder) -> Record:
    """Return the record of the folder's config, from its own file or else from the summary."""
    if folder.record.is_file() and not outputs.is_cut_off(folder.record):
        return read(folder.record)
    with suppress(OSError, pa.ArrowInvalid):
        return of_table(folder.summary)

    hint = f"there is no whole {Folder.RECORD}"
    if not folder.root.exists():
        hint = "there is no such folder"
    elif folder.root.is_file():  # The user has probably named the config in place of its folder.
        hint = f"did you mean {Folder.for_config(folder.root).root}?"
    raise InputError(f"{folder.root} holds no ridgesim run: {hint}")


def attached(schema: pa.Schema, record: Record) -> pa.Schema:
    """Return a table's schema with the record as its metadata."""
    return schema.with_metadata({METADATA: json.dumps(record, default=str)})


def study_of(record: Record, folder: Folder) -> Study:
    """Return the study that a record describes, with the folder's copies of its arrays."""
    config = _with_arrays(record["config"], folder)
    return read_study(Node(config, place=str(folder.record), folder=folder.root))


def _with_arrays(value: Any, folder: Folder) -> Any:
    """Return a part of a config with each name of a copied array replaced by that array."""
    if isinstance(value, dict):
        return {
            key: item if key in TEXT_KEYS else _with_arrays(item, folder)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_with_arrays(item, folder) for item in value]
    if isinstance(value, str) and value.startswith(f"{Folder.INPUTS}/"):
        return _load_input(folder.root / value)
    return value


def _load_input(path: Path) -> np.ndarray:
    """Load a copied array as it is. Its rows and columns were chosen before it was copied."""
    try:
        array = np.load(path)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if digest(array) != path.stem:
        raise InputError(f"{path} is damaged: delete it, and run the config again")
    return array
