"""Delimited text, under any name and in any encoding."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
import pandas as pd

from ridgesim.errors import InputError
from ridgesim.files.cells import HEAD_ROWS, read_cells
from ridgesim.files.reading import Reading
from ridgesim.files.table import MISSING, Table

SAMPLE_BYTES, HEAD_BYTES, LEAST_HEAD_ROWS = 2**16, 2**20, 12
PIECE_CELLS = 2**19
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
"""By preference. Numbers are the same in any other, and a short file tells no more."""
DELIMITERS = "\t;,|"
"""In order of preference, as a line with semicolons may have decimal commas too."""
OTHER_NOTATIONS = {
    r"[-+.\d]+( \d+:[-+.e\d]+)+$": "LIBSVM's notation: convert it with load_svmlight_file",
    r"(\w+\()?[\[{](?![^,]*\][,;\t].*[^\]),]$)": "the notation of a Python list: drop the brackets",
    r"[^\x00]*\x00": "a binary format that is not .npy, .npz, .mat, .parquet or a workbook",
}
EVERY_DIGIT = (
    {"float_precision": "round_trip"} if np.lib.NumpyVersion(pd.__version__) < "3.1.0" else {}
)
"""An earlier pandas would read a number with many leading zeros as 0."""
COMMENT = re.compile(r"^#( .*)?$", re.MULTILINE)


def read_delimited(path: Path, reading: Reading) -> Table:
    with _opened(path) as file:
        sample = file.read(SAMPLE_BYTES)
    sample = sample.rpartition(b"\n")[0] or sample if len(sample) == SAMPLE_BYTES else sample
    matches = charset_normalizer.from_bytes(sample, threshold=1, cp_isolation=ENCODINGS)
    possible = (
        name for match in matches for name in match.could_be_from_charset if name in ENCODINGS
    )
    encoding = min(possible, key=ENCODINGS.index, default="utf_8").replace("utf_8", "utf_8_sig")

    def text() -> IO[str]:
        return io.TextIOWrapper(_opened(path), encoding, errors="backslashreplace")

    with text() as file:
        lines = [file.readline() for _ in range(LEAST_HEAD_ROWS)] + file.readlines(HEAD_BYTES)
    lines = lines[:HEAD_ROWS]
    delimiter = _delimiter(lines, reading)
    spaced = lines if delimiter else [" ".join(line.split()) for line in lines]
    head = list(csv.reader(spaced, delimiter=delimiter or " ", skipinitialspace=True))

    def body(start: int, width: int, decimal: str) -> Iterator[pd.DataFrame]:
        with text() as file:
            yield from pd.read_csv(
                _Uncommented(file),
                sep=delimiter or r"\s+",
                names=range(width),
                skiprows=start,
                skip_blank_lines=False,
                skipinitialspace=True,
                decimal=decimal,
                keep_default_na=False,
                na_values=["", *MISSING] if width > 1 else [""],  # Alone, it is no blank line.
                chunksize=max(PIECE_CELLS // width, HEAD_ROWS),
                low_memory=False,
                **EVERY_DIGIT,
            )

    return read_cells(head, body, reading)


def _delimiter(lines: list[str], reading: Reading) -> str | None:
    """That of a line from the middle of the numbers, or None for white space."""
    filled = [line.strip() for line in lines if line.strip() and not COMMENT.match(line)] or [""]
    with_digits = [line for line in filled if re.search(r"\d", line)] or filled
    typical = with_digits[len(with_digits) // 2]
    for pattern, notation in OTHER_NOTATIONS.items():
        if re.match(pattern, typical):
            raise InputError(f"it is written in {notation}")
    one_column = all(
        re.fullmatch(r'[^,;\t]*|"?[-+]?\d+,\d+(e[-+]?\d+)?"?', line, re.I) for line in filled
    )
    if reading.shape == "vector" and one_column and any("," not in line for line in filled):
        typical = typical.replace(",", ".")
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(DELIMITERS, key=lambda mark: -sum(mark in line for line in filled))
    try:
        return sniffer.sniff(re.sub(r'"[^"]*"', "", typical), DELIMITERS).delimiter
    except csv.Error:
        return None if " " in typical else DELIMITERS[0]


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search("^__MACOSX|/$", name)]
        if len(names) != 1:
            raise InputError(f"the archive must hold one file, but has {names}")
        return archive.open(names[0])


def _opened(path: Path) -> Any:
    openers: dict[str, Callable[[Path], Any]] = {
        ".gz": gzip.open,
        ".bz2": bz2.open,
        ".xz": lzma.open,
        ".zip": _only_member,
    }
    opener = openers.get(path.suffix.lower())
    return opener(path) if opener else path.open("rb")


class _Uncommented(io.TextIOBase):
    """A file whose comments are blank lines. pandas would also take `#N/A` or `item #3` for one."""

    def __init__(self, file: IO[str]) -> None:
        self.file = file

    def read(self, size: int | None = -1) -> str:
        text = "".join(self.file.readlines(size or -1))
        if '""\n' in text:  # A missing value in a file of one column.
            text = re.sub(r'^""$', MISSING[0], text, flags=re.MULTILINE)
        return COMMENT.sub("", text) if "#" in text else text
