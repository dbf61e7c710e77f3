"""A file of the user's own Python, which `--import` runs so that its kinds become known."""

import sys
import traceback
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Self

from ridgesim.errors import InputError
from ridgesim.model.kind import digest

ORIGIN = ".origin"
"""A copy has a file with this suffix beside it, which holds the path of the original."""


@dataclass(frozen=True)
class UserFile:
    """The `source` of the file at `path`, as it was when it was read."""

    path: Path
    source: bytes

    @classmethod
    def read(cls, given: Path) -> Self:
        """Read a file. A copy that was made for a cluster stands for its original."""
        given = given.expanduser()
        try:
            source = given.read_bytes()
        except OSError as error:
            message = f"--import takes a file of Python, but cannot read {given}: {error.strerror}"
            raise InputError(message) from None
        note = given.with_suffix(ORIGIN)
        return cls(Path(note.read_text("utf-8")) if note.is_file() else given.resolve(), source)

    @property
    def identity(self) -> str:
        return digest(str(self.path), self.source)

    def copy_in(self, folder: Path) -> dict[Path, bytes]:
        """Return the files that make up a copy, by their paths. The first is the one to import."""
        copy = folder / f"{self.identity}.py"
        return {copy: self.source, copy.with_suffix(ORIGIN): str(self.path).encode()}

    def run(self) -> ModuleType:
        """Run the file, and return its module. Its kinds are known for as long as that is held.

        The module does not stay in `sys.modules`. Its classes are then sent to workers whole, and
        not by a name that a worker could not import.
        """
        module = ModuleType(f"imported_{self.path.stem}")
        module.__file__ = str(self.path)
        if str(self.path.parent) not in sys.path:  # It may import the files beside it.
            sys.path.append(str(self.path.parent))

        sys.modules[module.__name__] = module
        try:
            exec(compile(self.source, self.path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            raise InputError(self._describe(error)) from None
        finally:
            del sys.modules[module.__name__]
        return module

    def _describe(self, error: BaseException) -> str:
        """Say what went wrong in the file, and on which of its lines."""
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
        place = f"{self.path.name}, line {lines[-1]}" if lines else self.path.name
        return f"--import stopped at {place}: {type(error).__name__}: {error}"
