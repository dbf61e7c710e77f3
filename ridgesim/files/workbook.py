"""One sheet of a workbook, whose cells are then read by the rules for text."""

from pathlib import Path
from typing import Any

import python_calamine as calamine

from ridgesim.common.values import show
from ridgesim.errors import InputError, unknown
from ridgesim.files.cells import HEAD_ROWS
from ridgesim.files.delimited import read_rows
from ridgesim.files.extents import Block, Extent, Position, ods_extents, xlsx_extent
from ridgesim.files.notation import decimal_mark, first_few, quoted
from ridgesim.files.reading import Reading
from ridgesim.files.table import MOST_CHOICES, Table


def read_workbook(path: Path, reading: Reading) -> Table:
    """Read the sheet that the config names, or the only one that is visible and filled."""
    try:
        book = _Workbook(path)
        with book.file:
            cells, first_row = book.cells(book.choose_sheet(reading.sheet))
    except (calamine.CalamineError, KeyError, SyntaxError) as error:
        raise InputError(f"cannot read it: {error}") from None

    skipped = max(reading.skip_rows - first_row, 0)
    cells = cells[skipped:]
    # Where most numbers were typed as text with decimal commas, the others must match them.
    decimal = decimal_mark([[_as_text(cell, ".") for cell in row] for row in cells[:HEAD_ROWS]])
    rows = ([_as_text(cell, decimal) for cell in row] for row in cells)
    return read_rows(rows, reading, first_line=first_row + skipped + 1)


def _as_text(cell: Any, decimal: str) -> str:
    """Write a cell as a text file would hold it. A number keeps every digit."""
    if isinstance(cell, float):
        return show(cell).replace(".", decimal)
    if isinstance(cell, calamine.CellError):
        return "#N/A"
    return str(cell).strip()


class _Workbook:
    """An open workbook, whose sheets are measured before they are loaded where that is possible."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.suffix = path.suffix.lower()
        self.extents: dict[str, Extent] = {}
        if self.suffix == ".ods":  # calamine loads all its sheets as it opens the file.
            self.extents = ods_extents(path)
            for name, extent in self.extents.items():
                extent.require_room(name)
        self.file = calamine.CalamineWorkbook.from_path(path)

    def _extent(self, name: str) -> Extent:
        """Measure a sheet. The extent is empty in the binary formats, which are not measured."""
        if name not in self.extents and self.suffix in (".xlsx", ".xlsm"):
            self.extents[name] = xlsx_extent(self.path, name)
        return self.extents.get(name, Extent())

    def _is_filled(self, name: str) -> bool:
        if self._extent(name).filled:
            return True
        return self.file.get_sheet_by_name(name, load_merged_cells=False).height > 0

    def choose_sheet(self, wanted: str | None) -> str:
        """Return the name of the `wanted` sheet, which may be given by its position."""
        names = self.file.sheet_names
        visible = [
            sheet.name
            for sheet in self.file.sheets_metadata
            if sheet.visible == calamine.SheetVisibleEnum.Visible
            and sheet.typ == calamine.SheetTypeEnum.WorkSheet
        ]
        if wanted is None:
            return self._only_sheet(visible)
        if wanted in names:
            return wanted
        if wanted.isdecimal() and int(wanted) < len(names):
            return names[int(wanted)]
        raise InputError(unknown("sheet", wanted, visible), "sheet")

    def _only_sheet(self, visible: list[str]) -> str:
        filled = visible if len(visible) == 1 else list(filter(self._is_filled, visible))
        if not filled:
            raise InputError("there are no numbers in it")
        if len(filled) > 1:
            choices = first_few(list(map(quoted, filled)), MOST_CHOICES)
            raise InputError(f"it has the sheets {choices}: name one of them in `sheet`")
        return filled[0]

    def cells(self, name: str) -> tuple[list[list[Any]], int]:
        """Load a sheet's filled rectangle, and say how many empty rows lie above it."""
        extent = self._extent(name)
        extent.require_room(name)
        knows_merges = self.suffix != ".ods"
        sheet = self.file.get_sheet_by_name(name, load_merged_cells=knows_merges)
        cells = sheet.to_python(preserve_errors=True)
        corner = sheet.start or (0, 0)
        merged = sheet.merged_cell_ranges if knows_merges else extent.merged
        for block in merged:
            _fill_merged(cells, block, corner)
        return cells, corner[0]


def _fill_merged(cells: list[list[Any]], block: Block, corner: Position) -> None:
    """Give each cell of a merged block the value of its first. `cells` starts at `corner`.

    Text is only filled downwards, as is anything that spans the whole table: those are titles.
    """
    top, bottom = (row - corner[0] for row, _ in block)
    left, right = (column - corner[1] for _, column in block)
    if not (0 <= top < len(cells) and 0 <= left < len(cells[0])):
        return
    value = cells[top][left]
    width = min(right + 1, len(cells[0])) - left
    if isinstance(value, str) or width == len(cells[0]):
        width = 1
    for row in cells[top : bottom + 1]:
        row[left : left + width] = [value] * width
