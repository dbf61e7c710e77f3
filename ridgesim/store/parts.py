"""Finished work. A part is one task's values, and its name is the digest of its bytes.

Inside, each array is named by its job's key and its range of trials. The key covers all that
decides the values, so parts need no index and no lock, and other configs' are not asked for.
"""

import hashlib
import io
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from ridgesim.numerics.floats import Array
from ridgesim.runner.tasks import Unit
from ridgesim.store.folder import Folder, write


def _name(content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()[:24]}.npz"


def save(folder: Folder, finished: dict[Unit, Array]) -> None:
    arrays: dict[str, Any] = {
        f"{key}-{trials.start}-{trials.stop}": values for (key, trials), values in finished.items()
    }
    np.savez(buffer := io.BytesIO(), **arrays)
    write(folder.parts / _name(buffer.getvalue()), buffer.getvalue())


def saved(folder: Folder, keys: Collection[str]) -> list[Unit]:
    """The units of these jobs that are saved whole."""
    return [unit for unit, _, _ in _entries(folder, keys)]


def load(folder: Folder, keys: Collection[str]) -> Iterator[tuple[Unit, Array]]:
    """The same units, with their values."""
    return ((unit, part[entry]) for unit, part, entry in _entries(folder, keys))


def _entries(folder: Folder, keys: Collection[str]) -> Iterator[tuple[Unit, Any, str]]:
    for path in sorted(folder.parts.glob("*.npz")):
        content = path.read_bytes()
        if path.name != _name(content):
            continue  # Damaged, so its trials count as missing.
        with np.load(io.BytesIO(content)) as part:
            for entry in part.files:
                key, *ends = entry.split("-")
                if key in keys:
                    yield Unit(key, range(*map(int, ends))), part, entry
