"""What separates the cells of a text file, judged from its first lines."""

import csv
import re

from ridgesim.errors import InputError
from ridgesim.files.notation import MISSING, PLAIN_NUMBER
from ridgesim.files.reading import Reading

DELIMITERS = "\t;,|"
"""In order of preference, as a line with semicolons may have decimal commas too."""
WHITE_SPACE = " "
"""This delimiter stands for any run of spaces and tabs."""
COMMENT = re.compile(r"#( .*)?$")
BINARY = re.compile(r'\x00[^\x00\s,;|"]')
"""Text has no NUL character, except as padding at the end of a cell."""
QUOTED = re.compile(r'"[^"]*"')
SPACED_THOUSANDS = re.compile(r"[-+]?\d{1,3}( \d{3})+([.,]\d+)?")
ONE_CELL = re.compile(r'[^,;\t]*|"?[-+]?\d+,\d+(e[-+]?\d+)?"?', re.IGNORECASE)
"""A line with no delimiter, unless it is a decimal comma."""
OTHER_NOTATIONS = {
    r"[-+.\d]+( \d+:[-+.e\d]+)+$": "LIBSVM's notation: convert it with load_svmlight_file",
    r"(\w+\()?[\[{](?![^,]*\][,;\t].*[^\]),]$)": "the notation of a Python list: drop the brackets",
}


def find_delimiter(lines: list[str], reading: Reading) -> str:
    """Return the delimiter of a line from the middle of the numbers."""
    if any(map(BINARY.search, lines)):
        raise InputError(
            "it is written in a binary format that is not .npy, .npz, .mat, .parquet or a workbook"
        )
    filled = [line.strip() for line in lines if line.strip() and not COMMENT.match(line)] or [""]
    with_digits = [line for line in filled if re.search(r"\d", line)] or filled
    typical = with_digits[len(with_digits) // 2]
    for pattern, notation in OTHER_NOTATIONS.items():
        if re.match(pattern, typical):
            raise InputError(f"it is written in {notation}")

    if reading.shape == "vector" and _is_one_column(filled):
        typical = typical.replace(",", ".")
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(DELIMITERS, key=lambda mark: -sum(mark in line for line in filled))
    try:
        delimiter = sniffer.sniff(QUOTED.sub("", typical), DELIMITERS).delimiter
    except csv.Error:
        return WHITE_SPACE if " " in typical else DELIMITERS[0]
    if delimiter == "\t" and _spaces_separate_too(typical, filled):
        return WHITE_SPACE
    return delimiter


def _is_one_column(lines: list[str]) -> bool:
    """Say whether some line has no comma, and every comma could be a decimal one."""
    return all(map(ONE_CELL.fullmatch, lines)) and any("," not in line for line in lines)


def _spaces_separate_too(typical: str, lines: list[str]) -> bool:
    """Say whether several numbers stand between two tabs, and white space splits all rows alike."""
    counts = {len(QUOTED.sub("text", line).split()) for line in lines if "\t" in line}
    pieces = QUOTED.sub("text", typical).split("\t")
    return len(counts) == 1 and any(map(_is_several_numbers, pieces))


def _is_several_numbers(piece: str) -> bool:
    cells = piece.split()
    if len(cells) < 2 or SPACED_THOUSANDS.fullmatch(piece.strip()):
        return False
    return all(cell in MISSING or re.fullmatch(PLAIN_NUMBER, cell) for cell in cells)
