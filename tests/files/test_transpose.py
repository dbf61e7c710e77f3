"""The keys `transpose` and `skip_rows`, in every format."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

import ridgesim
from tests.files.helpers import INPUTS, PLAIN, holds, offers, read, refusal, written
from tests.helpers import same_rows, write_config

TURNED = PLAIN.set_axis([f"s{k}" for k in range(12)]).T
X = PLAIN[[*"abc"]].to_numpy()
TURNED_FILES = {
    "f.csv": TURNED.to_csv,
    "corner.csv": lambda name: TURNED.to_csv(name, index_label="gene"),
    "no header.tsv.gz": lambda name: TURNED.to_csv(name, header=False, sep="\t"),
    "commas.csv": lambda name: TURNED.to_csv(name, sep=";", decimal=","),
    "from R.txt": lambda name: TURNED.to_csv(name, sep=" ", index_label=False),
    "notes.csv": lambda name: written(f"Counts\n# v2\n\n{TURNED.to_csv()}\nOur lab\n", name),
    "f.xlsx": lambda name: TURNED.to_excel(name, startrow=2, startcol=1),
    "f.parquet": TURNED.to_parquet,
    "names in a column.parquet": TURNED.reset_index(names="gene").to_parquet,
    "f.npz": lambda name: np.savez(name, X=X.T, y=PLAIN.y),
    "f.mat": lambda name: savemat(name, {"X": X.T, "y": PLAIN.y.to_numpy()}),
}


@pytest.mark.parametrize("name", TURNED_FILES)
def test_a_transposed_file(name):
    TURNED_FILES[name](name)
    holds(read("data", name, target="y", transpose=True))


def test_transposed_arrays_and_frames():
    np.save("f.npy", TURNED)
    np.savetxt("f.txt", TURNED)
    for source in ("f.npy", "f.txt", TURNED, TURNED.to_numpy().tolist()):
        holds(read("data", source, target=-1, transpose=True))


def test_a_row_of_classes_becomes_a_column_of_them():
    table = PLAIN.assign(kind=[*"pq"] * 6)[["kind", *PLAIN]]
    table.T.to_csv("f.csv")
    assert offers(refusal("data", "f.csv", transpose=True))[1] == {"one_hot": ["kind"]}
    holds(read("data", "f.csv", transpose=True, target="y", drop="kind"))


def test_numbered_samples_do_not_become_a_feature():
    TURNED.set_axis(range(900, 20, -77), axis="columns").to_csv("f.csv", index_label="probe")
    line = offers(refusal("data", "f.csv", transpose=True, target="y"))[0]
    holds(read("data", "f.csv", transpose=True, target="y", **line))


def test_a_target_that_fits_the_columns_suggests_transposing():
    file = INPUTS / "genes_in_rows.csv"
    labelled = pd.read_csv(INPUTS / "samples.csv", index_col=0).y
    for target in (INPUTS / "samples.csv", labelled[::-1], labelled.to_numpy()):
        assert offers(refusal("data", file, target=target)) == [{"transpose": True}]
        data = read("data", file, target=target, transpose=True)
        holds(data, pd.read_csv(file, index_col=0).T.assign(y=labelled))


def test_other_kinds_take_the_keys_too():
    file = written("made,in,2020\nvalue,4,2,1\nmultiplicity,1,3,5\n")
    assert read("eigenvalues", file, skip_rows=1, transpose=True).rank == 9
    coefficients = read("coefficients", file, skip_rows=1, transpose=True, columns="value")
    assert coefficients.values.tolist() == [4, 2, 1]
    for kind in ("covariance", "kernel"):
        assert read(kind, written("2\n2 1\n1 2\n"), skip_rows=1).matrix.tolist() == [[2, 1], [1, 2]]


JUNK = pd.concat([PLAIN[:2] + 7, PLAIN], ignore_index=True)
PADDED_FILES = {
    "f.csv": lambda name: written('12;4 "odd\n\n' + PLAIN.to_csv(index=False), name),
    "f.csv.gz": lambda name: JUNK.to_csv(name, index=False, header=False),
    "f.xlsx": lambda name: JUNK[1:].to_excel(name, index=False, header=False, startrow=1),
    "f.parquet": JUNK.to_parquet,
    "f.npy": lambda name: np.save(name, JUNK),
    "f.npz": lambda name: np.savez(name, X=JUNK[[*"abc"]], y=JUNK.y),
    "f.mat": lambda name: savemat(name, {"table": JUNK.to_numpy()}),
}


@pytest.mark.parametrize("name", PADDED_FILES)
def test_skipped_rows(name):
    PADDED_FILES[name](name)
    holds(read("data", name, target=-1, skip_rows=2))
    assert "skip" in refusal("data", name, skip_rows=500).removeprefix("file")


def test_messages_count_the_skipped_lines():
    assert "line 5" in refusal("data", written("x\ny\na,b\n1,2\n3,\n"), skip_rows=2)
    long = written("x\ny\na,b\n" + "1,5\n" * 300 + "1,5,7\n")
    assert "line 304 has 3 values" in refusal("data", long, skip_rows=2)
    assert "row 3" in refusal("data", np.array([[1, 2], [3, 4], [5, np.nan]]), skip_rows=1)


@pytest.mark.parametrize("value", [-1, 1.5, "two", True, [1, 2]])
def test_skip_rows_is_a_count(value):
    assert "must be a whole number" in refusal("data", PLAIN, skip_rows=value)


def test_a_targets_file_has_keys_of_its_own():
    with pd.ExcelWriter("y.xlsx") as book:
        JUNK.to_excel(book, sheet_name="old")
        PLAIN.T.to_excel(book, sheet_name="new")
    assert "target: {file" in refusal("data", X, target="y.xlsx")
    target = {"file": "y.xlsx", "sheet": "new", "transpose": True, "columns": "y"}
    holds(read("data", X, target=target))


def test_the_keys_apply_once_through_a_config_its_folder_and_the_command_line(cli, no_figures):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4)).round(3), columns=[*"abcy"])
    written("4,40\n" + table.T.to_csv())
    study = {"signal": "labels", "design": "held_out", "n": 9, "lambda": 0.1, "trials": 2}
    spectrum = {"kind": "data", "file": "f.csv", "target": "y", "skip_rows": 1, "transpose": True}
    cli("run", write_config(study, spectrum=spectrum), "--out", "out")
    before = ridgesim.load("out").trials
    clean = ridgesim.sweep(study | {"spectrum": ridgesim.Data(table[[*"abc"]], table.y)})
    np.testing.assert_allclose(before.bias, clean.trials.bias)

    words = "data(file=f.csv, target=y, skip_rows=1, transpose=true)"
    assert "40 rows of 3" in cli("predict", "--spectrum", words, "--signal", "fitted", "-n", 9)
    Path("f.csv").unlink()
    cli("merge", "out")
    same_rows(ridgesim.load("out").trials, before)
    cli("run", "out/run.json", "--out", "again")
    same_rows(ridgesim.load("again").trials, before)


def test_a_last_row_of_totals_does_not_become_a_column():
    PLAIN.assign(Total=PLAIN.sum(axis="columns")).T.to_csv("f.csv")
    holds(read("data", "f.csv", transpose=True, target=-1))
    assert read("data", "f.csv", transpose=True, target="Total").dimension == 4
