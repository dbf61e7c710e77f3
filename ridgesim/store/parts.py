"""Finished work. A part is one task's values, and its name is the digest of its bytes.

Inside, each array is named by its job's key and its first trial. The key covers all that decides
the values, so parts need no index and no lock, and those of other configs are simply not asked for.
"""

import hashlib
import io

import numpy as np

from ridgesim.floats import Array
from ridgesim.runner.tasks import Done, Jobs, Unit
from ridgesim.store.folder import Folder


def _name(content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()[:24]}.npz"


def save(folder: Folder, values: dict[Unit, Array]) -> None:
    arrays = {f"{key}-{trials.start}": array for (key, trials), array in values.items()}
    np.savez(buffer := io.BytesIO(), **arrays)  # type: ignore[arg-type]
    folder.write(folder.parts / _name(buffer.getvalue()), buffer.getvalue())


def scan(folder: Folder, jobs: Jobs, results: dict[str, Array] | None = None) -> Done:
    """Which trials are saved whole. Their values are copied into `results`, if it is given."""
    done = {key: np.zeros(job.trials, bool) for key, job in jobs.items()}
    for path in sorted(folder.parts.glob("*.npz")):
        content = path.read_bytes()
        if path.name != _name(content):
            continue  # Damaged, so its trials count as missing.
        with np.load(io.BytesIO(content)) as part:
            for entry in part.files:
                key, _, first = entry.partition("-")
                if key in jobs:
                    values = part[entry][: max(jobs[key].trials - int(first), 0)]
                    trials = slice(int(first), int(first) + len(values))
                    done[key][trials] = True
                    if results is not None:
                        results[key][trials] = values
    return done
