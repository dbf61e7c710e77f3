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

Contents = dict[Unit, dict[str, dict[str, str]]]
"""The name in a part of each unit's array, by quantity and term."""


def _name(content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()[:24]}.npz"


def save(folder: Folder, finished: dict[Unit, Values]) -> None:
    arrays: dict[str, Any] = {
        f"{key}-{trials.start}-{trials.stop}-{quantity}-{name}": term
        for (key, trials), values in finished.items()
        for quantity, terms in values.items()
        for name, term in terms.items()
    }
    np.savez(buffer := io.BytesIO(), **arrays)
    write(folder.parts / _name(buffer.getvalue()), buffer.getvalue())


def saved(folder: Folder, keys: Collection[str]) -> list[Unit]:
    """The units of these jobs that are saved whole."""
    return [unit for _, contents in _parts(folder, keys) for unit in contents]


def load(folder: Folder, keys: Collection[str]) -> Iterator[dict[Unit, Values]]:
    """The same units with their values, a part at a time."""
    for part, contents in _parts(folder, keys):
        yield {
            unit: {
                quantity: Terms(**{name: part[entry] for name, entry in entries.items()})
                for quantity, entries in quantities.items()
            }
            for unit, quantities in contents.items()
        }


def _parts(folder: Folder, keys: Collection[str]) -> Iterator[tuple[NpzFile, Contents]]:
    for path in sorted(folder.parts.glob("*.npz")):
        content = path.read_bytes()
        if path.name != _name(content):
            continue  # Damaged, so its trials count as missing.
        with np.load(io.BytesIO(content)) as part:
            contents: Contents = defaultdict(lambda: defaultdict(dict))
            for entry in (entry for entry in part.files if entry.partition("-")[0] in keys):
                key, start, stop, quantity, name = entry.split("-")
                contents[Unit(key, range(int(start), int(stop)))][quantity][name] = entry
            yield part, contents
