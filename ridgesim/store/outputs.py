"""The tables and figures, which users see and may edit. None is replaced without a copy.

Each file that is written leaves a receipt, named by its contents and its config. Only a file with
a receipt from the same config is overwritten. Any other moves to `earlier/`, and the user is told.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ridgesim.errors import InputError
from ridgesim.model.kind import digest
from ridgesim.progress import notice
from ridgesim.store.folder import Folder, is_marked, writing

ENDS = {
    ".parquet": (b"PAR1", b"PAR1"),
    ".png": (b"\x89PNG", b"IEND"),
    ".pdf": (b"%PDF", b"%%EOF"),
    ".json": (b'{\n "about"', b"}"),
}
"""How a whole file of each type starts, and what stands in its last few bytes."""


class Outputs:
    """Writes the files of the config that `owner` names."""

    def __init__(self, folder: Folder, owner: str) -> None:
        self.folder, self.owner = folder, owner

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yield a name to write to, which becomes `path` when the block ends well."""
        claim(self.folder, path)
        with writing(path) as temporary:
            yield temporary
            self.folder.receipts.mkdir(parents=True, exist_ok=True)
            self._receipt(temporary).touch()
            with suppress(FileNotFoundError):
                if not self._receipt(path).exists():
                    set_aside(self.folder, [path], f"{path} is not as this config last wrote it")

    def _receipt(self, path: Path) -> Path:
        with path.open("rb") as file:
            contents = hashlib.file_digest(file, "sha256").hexdigest()
        return self.folder.receipts / digest(self.owner, contents)


def claim(folder: Folder, *paths: Path) -> None:
    """Refuse to go on if writing `paths` would replace a file that is not ours."""
    for above in (folder.root, *folder.root.parents):
        if above.exists() and not above.is_dir():
            raise InputError(f"{above} is a file, so results cannot go in {folder.root}")
    for path in paths:
        with suppress(FileNotFoundError):  # Also if another run is just setting it aside.
            if path.is_dir() or not (is_marked(path) or is_cut_off(path)):
                raise InputError(
                    f"{path} was not written by ridgesim: move it, or use another --out"
                )


def set_aside(folder: Folder, paths: list[Path], reason: str) -> None:
    """Move those of `paths` that are ours to a new folder in `earlier/`, named by their date."""
    place = None
    for path in paths:
        with suppress(FileNotFoundError):  # It is not there, or another run has just moved it.
            if is_marked(path) or is_cut_off(path):
                place = place or folder.earlier / _dated(path.stat())
                place.mkdir(parents=True, exist_ok=True)
                shutil.move(path, place / path.name)
    if place:
        notice(f"{reason}. The old files are kept in {place}")


def _dated(status: os.stat_result) -> str:
    date = time.strftime("%Y-%m-%d-%H%M%S", time.localtime(status.st_mtime))
    return f"{date}-{digest(status.st_mtime_ns, status.st_size, status.st_ino)[:4]}"


def is_cut_off(path: Path) -> bool:
    """Whether the file stops short, as after a failed copy. Its mark may have gone with the end."""
    opening, closing = ENDS[path.suffix]
    with path.open("rb") as file:
        start, size = file.read(len(opening)), file.seek(0, os.SEEK_END)
        file.seek(max(size - 8, len(opening)))
        return opening.startswith(start) and closing not in file.read()
