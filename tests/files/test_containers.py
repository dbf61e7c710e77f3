"""Workbooks, archives and files of named arrays, and the limits on their size."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat

from tests.files.helpers import INPUTS, PLAIN, holds, offers, read, refusal

ODS = """<office:document-content xmlns:office="urn:oasis:names:tc:opendocument:xmlns:office:1.0"
xmlns:table="urn:oasis:names:tc:opendocument:xmlns:table:1.0"><office:body><office:spreadsheet>
<table:table table:name="one">{}</table:table></office:spreadsheet></office:body>
</office:document-content>"""


def workbook(table=PLAIN):
    book = openpyxl.Workbook()
    for row in [list(table), *table.to_numpy().tolist()]:
        book.active.append(row)
    return book


def saved(book):
    book.save("f.xlsx")
    return "f.xlsx"


def ods_cell(value, attributes=""):
    return f'<table:table-cell office:value-type="float" office:value="{value}" {attributes}/>'


def ods(*rows):
    """Save rows, each given as its XML and the number of times that it stands."""
    template = '<table:table-row table:number-rows-repeated="{1}">{0}</table:table-row>'
    with zipfile.ZipFile("f.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", ODS.format("".join(template.format(*row) for row in rows)))
    return "f.ods"


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr("ridgesim.system.machine.spare_memory", lambda: 30e6)


@pytest.mark.parametrize("cell", ["ZZ100000", "XFD1048576"])
def test_a_stray_cell_is_named_before_the_sheet_is_loaded(cell):
    book = workbook()
    book.active[cell] = "x"
    assert f"reaches to {cell}" in refusal("data", saved(book))


def test_a_stray_cell_on_another_sheet_does_no_harm():
    book = workbook()
    notes = book.create_sheet("notes")
    notes["A1"] = notes["XFD1048576"] = "x"
    book.active["ZZ100000"].number_format = "0.0"  # A style is no value.
    holds(read("data", saved(book), target="y", sheet=0))
    message = refusal("data", "f.xlsx")
    assert "Sheet, notes" in message
    assert offers(message) == []


def test_hidden_and_empty_sheets_are_not_offered():
    book = workbook()
    book.create_sheet("empty")
    hidden = book.create_sheet("lookup", 0)
    hidden.append([4, 2, 1])
    hidden.sheet_state = "hidden"
    holds(read("data", saved(book), target="y"))
    assert "lookup" not in refusal("data", "f.xlsx", sheet="other")
    assert read("eigenvalues", "f.xlsx", sheet="lookup").rank == 3


def test_merged_cells_share_their_value():
    book = workbook(PLAIN.assign(site=[*"pppppqqqqqqq"]))
    book.active.insert_rows(1)
    book.active["A1"] = "Readings"
    for block in ("A1:E1", "A3:A5", "B7:C7", "E3:E7", "E8:E14"):
        book.active.merge_cells(block)
    expected = PLAIN.copy()
    expected.loc[:2, "a"] = PLAIN.a[0]
    expected.loc[4, "c"] = PLAIN.b[4]
    data = read("data", saved(book), target="y", one_hot="site")
    np.testing.assert_array_equal(data.features[:, :3], expected[[*"abc"]])
    assert data.features[:, 3].tolist() == [1] * 5 + [0] * 7


@pytest.mark.parametrize("line", [2, 6, 13])
def test_a_row_of_errors_is_missing(line):
    book = workbook()
    for cell, error in zip(book.active[line], ["#N/A", "#DIV/0!", "#NAME?", "#N/A"], strict=True):
        cell.value = error
    assert f"missing in columns a, b, c, y (line {line})" in refusal("data", saved(book))
    holds(read("data", "f.xlsx", target="y", missing="drop"), PLAIN.drop(index=line - 2))


def test_an_ods_file_with_merged_and_stray_cells():
    merged = ods_cell(1.5, 'table:number-rows-spanned="2"') + ods_cell(2.5)
    rows = [(merged, 1), ("<table:covered-table-cell/>" + ods_cell(0.5), 1)]
    assert read("data", ods(*rows)).features.tolist() == [[1.5, 2.5], [1.5, 0.5]]
    stray = '<table:table-cell table:number-columns-repeated="701"/>' + ods_cell(1)
    file = ods(*rows, ("<table:table-cell/>", 99_997), (stray, 1))
    assert "reaches to ZZ100000" in refusal("data", file)


def test_arrays_are_listed_with_their_shapes():
    file = INPUTS / "splits.mat"
    shapes = "X (8, 2), y (8,), Xtest (12, 2), ytest (12,)"
    assert shapes in refusal("data", file)
    assert offers(refusal("data", file)) == []
    for keys in ({}, {"columns": "Xtest"}):
        message = refusal("data", file, target="y", **keys)
        assert shapes in message
        assert offers(message) == [{"columns": ["X"]}]
    assert read("data", file, columns="Xtest", target={"file": file, "columns": "ytest"}).size == 12


@pytest.mark.parametrize("name", ["f.mat", "f.npz"])
def test_unused_arrays_take_no_memory(name, little_memory):
    arrays = {"X": PLAIN[[*"abc"]].to_numpy(), "y": PLAIN.y.to_numpy()}
    arrays["images"] = np.zeros((2000, 2000), np.uint8)
    if name == "f.mat":
        savemat(name, arrays)
    else:
        np.savez(name, **arrays)
    holds(read("data", name, columns="X", target="y"))
    holds(read("data", name, drop="images", target="y"))
    assert "4,000,000 values needs" in refusal("data", name, columns="images")


@pytest.mark.parametrize("name", ["f.zip", "f.npz", "f.xlsx"])
def test_an_encrypted_archive(name):
    with zipfile.ZipFile(name, "w") as archive:
        archive.writestr("f.csv", "1\n2\n")
        archive.infolist()[0].flag_bits |= 1
    message = refusal("eigenvalues", name)
    assert "cannot read" in message if name == "f.xlsx" else "encrypted" in message


@pytest.mark.parametrize(
    ("text", "limit", "cause"),
    [
        ("1,2\n", "HARMLESS_CHARACTERS", "unpack it first"),
        ("\n", "HARMLESS_CHARACTERS", "unpack it first"),
        ("1,", "LONGEST_LINE", "line 1 is too long"),
    ],
)
def test_compressed_text_has_limits(text, limit, cause, monkeypatch):
    monkeypatch.setattr(f"ridgesim.files.text.{limit}", 10**5)
    Path("f.csv.gz").write_bytes(gzip.compress(text.encode() * 10**6))
    assert cause in refusal("data", "f.csv.gz")


@pytest.mark.parametrize("transpose", [False, True])
def test_text_that_cannot_fit_is_refused_before_it_is_parsed(transpose, little_memory):
    Path("f.csv.gz").write_bytes(gzip.compress(b"1,7,3\n" * 10**6))
    assert "values needs" in refusal("data", "f.csv.gz", transpose=transpose)


def test_indicators_that_cannot_fit_are_refused(little_memory):
    table = pd.DataFrame({"name": [f"p{k}" for k in range(3000)], "x": np.sin(np.arange(3000))})
    message = refusal("data", table, one_hot="name")
    assert "each of the 3,000 values in column name" in message


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("shift", [0, 1])
def test_a_long_file_keeps_its_encoding_wherever_the_sample_ends(encoding, shift):
    byte_order_mark = "\ufeff" if "16" in encoding else ""
    table = PLAIN.set_axis([*PLAIN.columns[:-1], "Höhe"], axis="columns")
    comment = "# " + "x" * shift + "ö" * 20 + "\n"
    text = byte_order_mark + table.to_csv(index=False) + comment * 4000
    Path("f.csv").write_bytes(text.encode(encoding))
    holds(read("data", "f.csv", target="Höhe"))


def test_text_in_another_encoding_is_told_to_use_utf_8():
    Path("f.csv").write_bytes(("データ\n" + PLAIN.to_csv(index=False)).encode("shift_jis"))
    assert "save it as UTF-8" in refusal("data", "f.csv")


def test_valid_utf_8_is_never_taken_for_windows_1252():
    Path("f.csv").write_text("€,£,y\n−1,2.5,3\n4,−2,7\n", "utf-8")
    data = read("data", "f.csv", target="y")
    assert data.headings == ("€", "£")
    holds(data, [[-1, 2.5, 3], [4, -2, 7]])


def test_an_array_of_objects_is_told_how_to_be_saved():
    np.save("f.npy", PLAIN.to_numpy(object))
    assert "astype(float)" in refusal("data", "f.npy")
