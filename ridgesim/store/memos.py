"""The files that keep a `Memo`, so that a rerun or another shard decomposes no kernel again."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ridgesim.common.version import __version__
from ridgesim.engines.base import NUMERICS
from ridgesim.model.kind import digest
from ridgesim.model.memo import Arrays, Memo
from ridgesim.store.folder import Folder, writing


def of_folder(folder: Folder) -> Memo:
    """Return a memo that reads this folder's files as they are needed."""
    return Memo(partial(_read, folder))


def save(memo: Memo, folder: Folder) -> None:
    """Write the results that are new."""
    for name, arrays in memo.new.items():
        with writing(_path(folder, name)) as temporary, temporary.open("wb") as file:
            np.savez(file, *arrays)
    memo.new.clear()


def _read(folder: Folder, name: str) -> Arrays | None:
    """Return None for a file that is missing or damaged, as its work can be done again."""
    with (
        suppress(OSError, EOFError, ValueError, BadZipFile),
        _path(folder, name).open("rb") as file,
        np.load(file) as arrays,
    ):
        return list(arrays.values())
    return None


def _path(folder: Folder, name: str) -> Path:
    return folder.memos / f"{digest(name, __version__, NUMERICS)}.npz"
