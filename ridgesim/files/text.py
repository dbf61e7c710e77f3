"""A file's text, which may be compressed, and the limits on its size."""

import bz2
import gzip
import io
import lzma
import math
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from ridgesim.errors import InputError
from ridgesim.files.notation import first_few
from ridgesim.system import machine

SAMPLE_BYTES = 2**16
"""The encoding is that of the file's first bytes."""
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""Those that editors and spreadsheets write, by preference. A short file tells no more apart."""
NOT_ASCII = bytes(range(128, 256))
BLOCK_CHARACTERS = 2**22
LONGEST_LINE = 2**26
"""This is room for two million numbers with all their digits."""
MOST_EXPANSION = 200
"""Real tables shrink about 2 to 20 times when they are compressed."""
HARMLESS_CHARACTERS = 2**27
"""Text of this length is read whatever its expansion."""
ENCRYPTED_FLAG = 0x1
"""The bit by which a zip archive marks a member that needs a password."""


class TextFile:
    """A text file without its first `skipped` lines, which can be read many times."""

    def __init__(self, path: Path, skipped: int = 0, encoding: str | None = None) -> None:
        self.path = path
        self.skipped = skipped
        self.encoding = encoding or _encoding(path)

    def open(self) -> IO[str]:
        """Open the text at its first line that is not skipped."""
        file = self._from_the_start()
        for _ in range(self.skipped):
            if not file.readline():
                break
        return file

    def _from_the_start(self) -> IO[str]:
        return io.TextIOWrapper(_unpacked(self.path), self.encoding, errors="backslashreplace")

    def count_lines(self) -> int:
        """Count the lines in little memory, and refuse text that is too large to be a table."""
        most_characters = max(HARMLESS_CHARACTERS, MOST_EXPANSION * self.path.stat().st_size)
        characters = 0
        line_breaks = 0
        line_length = 0
        with self._from_the_start() as file:
            while block := file.read(BLOCK_CHARACTERS):
                characters += len(block)
                line_breaks += block.count("\n")
                if "\n" in block:
                    line_length = 0
                line_length += len(block.rpartition("\n")[2])
                if line_length > LONGEST_LINE:
                    raise InputError(
                        f"line {line_breaks + 1:,} is too long, at over "
                        f"{machine.in_bytes(LONGEST_LINE)}: save the numbers as .npy"
                    )
                if characters > most_characters:
                    raise InputError(
                        f"it expands to over {machine.in_bytes(most_characters)}, which is too "
                        "large for its size: if it is a real table, unpack it first"
                    )
        return max(line_breaks + 1 - self.skipped, 0)


def _encoding(path: Path) -> str:
    """Name the encoding of a file's first lines."""
    with _unpacked(path) as file:
        sample = file.read(SAMPLE_BYTES)
    if len(sample) == SAMPLE_BYTES:
        # Cut between characters: after an ASCII byte for UTF-8, and after a whole pair for UTF-16.
        pairs = len(sample[1::2].rstrip(NOT_ASCII))
        sample = sample[: 2 * pairs]
    matches = charset_normalizer.from_bytes(sample, threshold=math.inf, cp_isolation=ENCODINGS)
    if not matches:
        raise InputError(
            "it is written in a binary format that is not read, or in another encoding than UTF-8, "
            "UTF-16 and Windows-1252: save it as UTF-8 text"
        )
    # The library's own `best` goes by the look of the text, and takes UTF-8's −1 for "âˆ’1".
    encoding = min((match.encoding for match in matches), key=ENCODINGS.index)
    return "utf_8_sig" if encoding == "utf_8" else encoding


def open_archive(path: Path) -> zipfile.ZipFile:
    """Open a zip archive, and refuse one that needs a password."""
    archive = zipfile.ZipFile(path)
    if any(member.flag_bits & ENCRYPTED_FLAG for member in archive.infolist()):
        archive.close()
        raise InputError("the archive is encrypted: unpack it with its password first")
    return archive


def _only_member(path: Path) -> IO[bytes]:
    with open_archive(path) as archive:
        names = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
        if len(names) != 1:
            raise InputError(
                f"the archive must hold one file, but has {first_few(names) or 'none'}"
            )
        return archive.open(names[0])


def _unpacked(path: Path) -> Any:
    """Open a file's bytes, through the decompressor that its name asks for."""
    openers: dict[str, Callable[[Path], Any]] = {
        ".gz": gzip.open,
        ".bz2": bz2.open,
        ".xz": lzma.open,
        ".zip": _only_member,
    }
    opener = openers.get(path.suffix.lower())
    return opener(path) if opener else path.open("rb")
