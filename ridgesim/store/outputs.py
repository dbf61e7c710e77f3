"""The tables and figures, which users see and may edit. None is replaced without a copy.

Each file that is written leaves a receipt, named by its contents and its config. Only a file with
a receipt from the same config is overwritten. Any other moves to `earlier/`, and the user is told.
A config that only adds trials takes over the receipts, as its tables hold all the earlier rows.
A second receipt may name what a file was made from, so that the same file is not made twice.

A command's files are first written under temporary names, and are then put in place together. So
two runs never mix their files, and all that one command replaces goes to one folder.
"""

import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ridgesim.errors import InputError
from ridgesim.model.kind import digest
from ridgesim.store.folder import PICTURES, Folder, flush_to_disk, is_marked, temporary_beside
from ridgesim.system.progress import notice

ENDS = {
    ".parquet": (b"PAR1", b"PAR1"),
    ".png": (b"\x89PNG", b"IEND"),
    ".pdf": (b"%PDF", b"%%EOF"),
    ".json": (b'{\n "about"', b"}"),
}
"""How a whole file of each type starts, and what stands in its last few bytes."""
LAST_BYTES = 8


class Outputs:
    """The files that one command writes for the config that `owner` names. See `publishing`."""

    def __init__(self, folder: Folder, owner: str) -> None:
        self.folder = folder
        self.owner = owner
        self._temporaries: dict[Path, Path] = {}
        """Where each finished file waits, by the path that it will have."""

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """Yield a name to write to. If the block ends well, that file is published as `path`."""
        claim(self.folder, path)
        temporary = temporary_beside(path)
        try:
            yield temporary
            flush_to_disk(temporary)
            self.folder.receipts.mkdir(parents=True, exist_ok=True)
            _receipt(self.folder, temporary, self.owner).touch()
        except BaseException:
            temporary.unlink(missing_ok=True)
            raise
        self._temporaries[path] = temporary

    def contents_of(self, path: Path) -> str:
        """Return a digest of the finished file that is to be published as `path`."""
        return _contents(self._temporaries[path])

    def note_source(self, source: str, paths: list[Path]) -> None:
        """Record that the finished files among `paths` follow from `source` alone."""
        for path in self._temporaries.keys() & paths:
            _receipt(self.folder, self._temporaries[path], digest(source, path.name)).touch()

    def are_made_from(self, source: str, paths: list[Path]) -> bool:
        """Say whether the folder has all these files, just as they were made from `source`."""
        try:
            receipts = [_receipt(self.folder, path, digest(source, path.name)) for path in paths]
        except OSError:
            return False
        return all(receipt.exists() for receipt in receipts)

    def publish(self, prepare: Callable[[], None]) -> None:
        """Call `prepare`, and put the finished files in place, while no other process does so."""
        if not self._temporaries:
            return
        try:
            with self.folder.exclusively():
                prepare()
                self._set_aside_changed_files()
                for path, temporary in self._temporaries.items():
                    temporary.replace(path)
        finally:
            for temporary in self._temporaries.values():
                temporary.unlink(missing_ok=True)

    def _set_aside_changed_files(self) -> None:
        """Move away the files that are about to be replaced, unless this config wrote them so."""
        present = [path for path in self._temporaries if path.exists()]
        changed = [path for path in present if not _receipt(self.folder, path, self.owner).exists()]
        names = ", ".join(path.name for path in changed)
        reason = f"In {self.folder.root}, these are not as this config last wrote them: {names}"
        set_aside(self.folder, changed, reason)


def _receipt(folder: Folder, path: Path, owner: str) -> Path:
    """Return the empty file whose presence shows that the `owner` wrote these contents."""
    return folder.receipts / digest(owner, _contents(path))


def _contents(path: Path) -> str:
    """Return a digest of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hand_over(folder: Folder, paths: list[Path], old_owner: str, new_owner: str) -> None:
    """Let a new owner replace those of `paths` that are still as the old owner wrote them."""
    for path in paths:
        if path.is_file() and _receipt(folder, path, old_owner).exists():
            _receipt(folder, path, new_owner).touch()


@contextmanager
def publishing(
    folder: Folder, owner: str, prepare: Callable[[], None] = lambda: None
) -> Iterator[Outputs]:
    """Yield the `Outputs` to write with, and put their files in place when the block ends.

    `prepare` is called just before that, when no other process can change the folder's tables.
    Files that are whole are published even if a later one fails, so a figure never costs a table.
    """
    outputs = Outputs(folder, owner)
    try:
        yield outputs
    finally:
        outputs.publish(prepare)


def claim(folder: Folder, *paths: Path) -> None:
    """Refuse to go on if writing `paths` would replace a file that is not ours."""
    for above in (folder.root, *folder.root.parents):
        if above.exists() and not above.is_dir():
            raise InputError(f"{above} is a file, so results cannot go in {folder.root}")
    for path in paths:
        with suppress(FileNotFoundError):  # Also if another run is just setting it aside.
            if path.is_dir() or not _is_ours(path):
                raise InputError(
                    f"{path} was not written by ridgesim: move it, or choose another folder"
                )


def set_aside(folder: Folder, paths: list[Path], reason: str) -> None:
    """Move those of `paths` that are ours to one new folder in `earlier/`, named by their date.

    Figures go with copies of the tables that they show, so that `load` opens the new folder.
    The caller must have the folder `exclusively`.
    """
    moved = [path for path in paths if path.is_file() and _is_ours(path)]
    if not moved:
        return

    destination = folder.earlier / _dated(moved[0].stat())
    destination.mkdir(parents=True, exist_ok=True)
    for path in moved:
        shutil.move(path, destination / path.name)
    if any(path.suffix.removeprefix(".") in PICTURES for path in moved):
        for table in (folder.trials, folder.summary):
            if table.is_file():
                shutil.copy2(table, destination)
    notice(f"{reason}. The old files are kept in {destination}")


def _is_ours(path: Path) -> bool:
    return is_marked(path) or is_cut_off(path)


def _dated(status: os.stat_result) -> str:
    """Return a file's date, with a few letters that tell it from others of the same second."""
    date = time.strftime("%Y-%m-%d-%H%M%S", time.localtime(status.st_mtime))
    letters = digest(status.st_mtime_ns, status.st_size, status.st_ino)[:4]
    return f"{date}-{letters}"


def is_cut_off(path: Path) -> bool:
    """Say whether a file stops short, as after a failed copy. Its mark may have gone too."""
    opening, closing = ENDS[path.suffix]
    with path.open("rb") as file:
        start = file.read(len(opening))
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - LAST_BYTES, len(opening)))
        return opening.startswith(start) and closing not in file.read()
