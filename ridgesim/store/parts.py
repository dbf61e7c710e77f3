"""Finished work. A part is one task's values, and its name is the digest of its bytes.

Inside, each array is named by its job's key, its range of trials, its quantity and its term. The
key covers all that decides the values, so parts need no index and no lock.
"""

import hashlib
import io
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from ridgesim.model.terms import Terms, Values
from ridgesim.runner.tasks import Unit
from ridgesim.store.folder import Folder, write

ArrayNames = dict[str, dict[str, str]]
"""The names in a part of one unit's arrays, by quantity and then by term."""
DIGEST_LETTERS = 24


def save(folder: Folder, finished: dict[Unit, Values]) -> None:
    """Write these units' values as one part."""
    arrays: dict[str, Any] = {}
    for (key, trials), values in finished.items():
        for quantity, terms in values.items():
            for term, array in terms.items():
                arrays[f"{key}-{trials.start}-{trials.stop}-{quantity}-{term}"] = array

    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    content = buffer.getvalue()
    write(folder.parts / _file_name(content), content)


def saved(folder: Folder, keys: Collection[str]) -> list[Unit]:
    """List the saved units of the jobs with these `keys`."""
    return [unit for part in _whole_parts(folder) for unit in _units_in(part, keys)]


def load(folder: Folder, keys: Collection[str]) -> Iterator[dict[Unit, Values]]:
    """Yield the saved units of the jobs with these `keys` and their values, a part at a time."""
    for part in _whole_parts(folder):
        yield {unit: _read_values(part, names) for unit, names in _units_in(part, keys).items()}


def _file_name(content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()[:DIGEST_LETTERS]}.npz"


def _whole_parts(folder: Folder) -> Iterator[NpzFile]:
    """Open each part in turn. A damaged one is passed over, so its trials count as missing."""
    for path in sorted(folder.parts.glob("*.npz")):
        content = path.read_bytes()
        if path.name == _file_name(content):
            with np.load(io.BytesIO(content)) as part:
                yield part


def _units_in(part: NpzFile, keys: Collection[str]) -> dict[Unit, ArrayNames]:
    """Find the part's units of the jobs with these `keys`, and the names of their arrays."""
    units: dict[Unit, ArrayNames] = defaultdict(lambda: defaultdict(dict))
    for name in part.files:
        key, *details = name.split("-")
        if key in keys:
            start, stop, quantity, term = details
            unit = Unit(key, range(int(start), int(stop)))
            units[unit][quantity][term] = name
    return units


def _read_values(part: NpzFile, names: ArrayNames) -> Values:
    return {
        quantity: Terms(**{term: part[name] for term, name in by_term.items()})
        for quantity, by_term in names.items()
    }
