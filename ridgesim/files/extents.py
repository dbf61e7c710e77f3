"""How far the cells of a workbook's sheets reach, found without loading them.

calamine holds a sheet as one full rectangle, at 32 bytes a cell. So a single stray cell at
ZZ100000 takes 2 GB before anything can be asked about it.
"""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from xml.etree import ElementTree

from ridgesim.errors import InputError
from ridgesim.files.text import open_archive
from ridgesim.system import machine

BYTES_PER_CELL = 100
"""A loaded cell is held by calamine, and then as a Python object."""
HARMLESS_CELLS = 10**6
"""A rectangle of this many cells is loaded however few of them are filled."""
MOST_EMPTINESS = 20
"""A real table's rectangle is less than this many times the number of its filled cells."""
BLOCK_BYTES = 2**22
FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</)')
ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
ODS_VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
LETTERS = 26

Position = tuple[int, int]
"""A cell's row and column, from 0."""
Block = tuple[Position, Position]
"""The first and the last cell of a rectangle."""


@dataclass
class Extent:
    """A sheet's count of filled cells, its outermost ones, and the merged blocks of an .ods."""

    filled: int = 0
    outermost: list[Position] = field(default_factory=list)
    """The topmost, the leftmost, the lowest and the rightmost cell."""
    merged: list[Block] = field(default_factory=list)

    def add(self, cells: list[Position], count: int) -> None:
        """Take in `count` more filled cells, whose outermost ones are among `cells`."""
        self.filled += count
        if cells := self.outermost + cells:
            leftmost = min(cells, key=lambda cell: cell[1])
            rightmost = max(cells, key=lambda cell: cell[1])
            self.outermost = [min(cells), leftmost, max(cells), rightmost]

    def require_room(self, sheet: str) -> None:
        """Refuse a sheet that is nearly all empty, or that cannot fit in memory."""
        if not self.filled:
            return
        topmost, leftmost, lowest, rightmost = self.outermost
        area = (lowest[0] - topmost[0] + 1) * (rightmost[1] - leftmost[1] + 1)
        if area > max(HARMLESS_CELLS, MOST_EMPTINESS * self.filled):
            reach = " and ".join(dict.fromkeys([_cell_name(lowest), _cell_name(rightmost)]))
            raise InputError(
                f"sheet {sheet!r} reaches to {reach}, though only {self.filled:,} of its cells are "
                "filled: delete the stray cells that lie outside the table"
            )
        machine.require_memory(BYTES_PER_CELL * area, f"reading the {area:,} cells of {sheet!r}")


def _cell_name(cell: Position) -> str:
    """Write a position as a spreadsheet does: (0, 26) is AA1."""
    row, column = cell
    letters = ""
    while column >= 0:
        column, letter = divmod(column, LETTERS)
        letters = chr(ord("A") + letter) + letters
        column -= 1
    return f"{letters}{row + 1}"


def _column(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * LETTERS + letter - ord("A") + 1
    return number - 1


def xlsx_extent(path: Path, sheet: str) -> Extent:
    """Measure one sheet of an .xlsx file, from the addresses of its filled cells."""
    extent = Extent()
    with open_archive(path) as archive, archive.open(_sheet_member(archive, sheet)) as file:
        for block in _whole_tags(file):
            addresses = FILLED_CELL.findall(block)
            # The rows are in order, so the first cell and each column's last include the outermost.
            outer = [*addresses[:1], *dict(addresses).items()]
            extent.add([(int(row) - 1, _column(letters)) for letters, row in outer], len(addresses))
    return extent


def _whole_tags(file: IO[bytes]) -> Iterator[bytes]:
    """Yield XML in blocks that do not end inside a tag."""
    rest = b""
    while block := file.read(BLOCK_BYTES):
        whole, bracket, unfinished = (rest + block).rpartition(b"<")
        yield whole
        rest = bracket + unfinished[:BLOCK_BYTES]


def _sheet_member(archive: zipfile.ZipFile, sheet: str) -> str:
    """Find the file inside an .xlsx archive that holds the named sheet."""
    members = {name.lower(): name for name in archive.namelist()}
    book = ElementTree.fromstring(archive.read(members["xl/workbook.xml"]))
    links = ElementTree.fromstring(archive.read(members["xl/_rels/workbook.xml.rels"]))

    entries = {entry.get("name"): entry for entry in book.iterfind(".//{*}sheet")}
    [link_id] = [value for key, value in entries[sheet].items() if key.endswith("}id")]
    target = {link.get("Id"): link.attrib["Target"] for link in links}[link_id]
    return members["xl/" + target.lower().removeprefix("/").removeprefix("xl/")]


def ods_extents(path: Path) -> dict[str, Extent]:
    """Measure every sheet of an .ods file, which writes a run of equal rows or cells only once."""
    extents = {}
    extent = Extent()
    row = 0
    with open_archive(path) as archive, archive.open("content.xml") as file:
        for _, element in ElementTree.iterparse(file):
            if element.tag == f"{ODS_TABLE}table-row":
                row += _add_ods_row(extent, element, row)
                element.clear()
            elif element.tag == f"{ODS_TABLE}table":
                extents[element.get(f"{ODS_TABLE}name", "")] = extent
                extent = Extent()
                row = 0
    return extents


def _add_ods_row(extent: Extent, element: ElementTree.Element, row: int) -> int:
    """Add a run of equal rows that starts at `row`, and return its length."""

    def number(tag: ElementTree.Element, name: str) -> int:
        return int(tag.get(f"{ODS_TABLE}number-{name}", 1))

    rows = number(element, "rows-repeated")
    column = 0
    for cell in element:
        columns = number(cell, "columns-repeated")
        if cell.get(ODS_VALUE_TYPE):
            extent.add([(row, column), (row + rows - 1, column + columns - 1)], rows * columns)
            last_row = row + number(cell, "rows-spanned") - 1
            last_column = column + number(cell, "columns-spanned") - 1
            if (last_row, last_column) != (row, column):
                extent.merged.append(((row, column), (last_row, last_column)))
        column += columns
    return rows
