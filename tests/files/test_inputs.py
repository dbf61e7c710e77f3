"""Files as users bring them. Each holds the table of base.csv, or one of a few small spectra."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from ruamel.yaml import YAML
from scipy.io import savemat

import ridgesim
from ridgesim import TopK
from tests.helpers import close, same_rows

INPUTS = Path(__file__).with_name("inputs")
BASE = pd.read_csv(INPUTS / "base.csv")
CSV = BASE.to_csv(index=False)


@pytest.fixture(autouse=True)
def inputs():
    shutil.copytree(INPUTS, ".", dirs_exist_ok=True)


def is_clean(file, **keys):
    spectrum = {"kind": "data", "file": file, "target": "y"} | keys
    found = ridgesim.predict(spectrum, "fitted", 30, 0.01)
    close(found[["d", "tau", "risk_theory"]].iloc[0], [2, 0.36699986, 0.0096811905], 1e-6)


@pytest.mark.parametrize(
    ("file", "target"),
    [
        *((f"{name}.csv", "y") for name in ("base", "title", "sep_line", "empty_column", "cp1252")),
        *((f"{name}.csv", "y") for name in ("savetxt_header", "numeric_headings", "total_row")),
        *((name, "y") for name in ("table.csv.gz", "xy.npz", "xy.mat")),
        ("table.data", 2),
        ("table_no_header.csv", -1),
        ("X_labelled.csv", "y_other_order.csv"),
    ],
)
def test_read_with_no_key(file, target):
    is_clean(file, target=target)


def written(text, encoding="utf-8"):
    return lambda: Path("f.csv").write_text(text, encoding)


def workbook(**options):
    return lambda: BASE.to_excel("f.xlsx", **options)


OTHERS = {
    "units": written(CSV.replace("y\n", "y\ncm,-,kg\n")),
    "utf-16": written(CSV.replace(",", "\t"), "utf-16"),
    "titles": written("Results of 2020\nn,7\n\n" + CSV),
    "footnote": written(CSV + "\nSource: our lab\n"),
    "aligned": written(BASE.to_string(index=False)),
    "printed with its index": written(BASE.to_string()),
    "savetxt": lambda: np.savetxt("f.txt", BASE, header="a run\na b y", footer="the end of it all"),
    "bars": written(CSV.replace(",", "|")),
    "total in a column": written(BASE.assign(y=BASE.y).to_csv(index=False) + "Total,49.1,30.9\n"),
    "xlsx": workbook(),
    "xlsx at an offset": workbook(index=False, startrow=2, startcol=1),
    "mat": lambda: savemat("f.mat", {"X": BASE[["a", "b"]].to_numpy(), "y": BASE.y.to_numpy()}),
    "records": lambda: np.save("f.npy", BASE.to_records(index=False)),
    **{end: lambda end=end: BASE.to_csv(f"f.csv.{end}") for end in ("bz2", "xz", "zip")},
}


@pytest.mark.parametrize("write", OTHERS.values(), ids=OTHERS)
def test_others_of_those_kinds(write):
    write()
    is_clean(*Path().glob("f.*"))


def advice(call):
    """The message, and each line of YAML that it offers."""
    with pytest.raises(ridgesim.InputError) as caught:
        call()
    message = str(caught.value)
    return message, [YAML(typ="safe").load(line) for line in re.findall("`(.*?)`", message)]


@pytest.mark.parametrize(
    ("file", "target", "named"),
    [
        ("rownames.csv", "y", "row.names"),
        ("id_not_first.csv", "y", "column id"),
        ("text_column.csv", "y", "column name"),
        ("text_first_no_header.csv", -1, "column 0"),
        ("dates.csv", "y", "column day"),
        ("missing.csv", "y", "column b (line 9, line 10)"),
        ("falling_headings.csv", -1, "line 1"),
        (BASE.assign(year=range(1990, 1997), **{"a: b": "x"}), "y", '"a: b"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_first_line_that_a_question_offers_gives_the_clean_result(file, target, named):
    message, lines = advice(lambda: is_clean(file, target=target))
    assert named in message
    is_clean(file, target=target, **lines[0])


def test_decimal_headings_are_asked_about():
    Path("f.csv").write_text(CSV.replace("a,b,y", "900.5,901.7,905.1"))
    assert advice(lambda: is_clean("f.csv", target=2))[1] == [{"header": True}, {"header": False}]
    is_clean("f.csv", target="905.1", header=True)


def test_every_fault_is_named_at_once():
    table = BASE.assign(
        name="x", id=range(7), gap=[1.5, None] * 3 + [2], day=pd.Timestamp(2020, 1, 1)
    )
    message, lines = advice(lambda: is_clean(table))
    assert "columns name, day" in message
    assert {"drop": ["name", "day", "id"]} in lines
    assert {"missing": "drop"} in lines


def test_a_rising_column_can_be_kept():
    assert (
        ridgesim.predict({"kind": "data", "file": "rownames.csv", "columns": "all"}, [1], 9).d[0]
        == 4
    )


def spectrum_risk(kind, file, **keys):
    return ridgesim.predict({"kind": kind, "file": file} | keys, TopK(1), 30, 0.01)


@pytest.mark.parametrize(
    ("kind", "file", "d", "risk"),
    [
        ("eigenvalues", "float_multiplicities.csv", 252, 0.67973468),
        ("eigenvalues", "complex.npy", 3, 0.10870218),
        ("eigenvalues", "decimal_comma_column.csv", 3, 0.10870218),
        ("covariance", "cov_digit_labels.csv", 3, 0.10899409),
        ("covariance", "cov_lower.csv", 3, 0.10899409),
        ("covariance", "cov_5_digits.csv", 2, 0.06768),
    ],
)
def test_spectra(kind, file, d, risk):
    close(
        spectrum_risk(kind, file)[["d", "risk_theory"]].iloc[0], [d, risk], 1e-4 if d == 2 else 1e-7
    )


def test_a_wide_summary_asks_which_column():
    _, [line] = advice(lambda: spectrum_risk("eigenvalues", "scree_wide.csv"))
    close(spectrum_risk("eigenvalues", "scree_wide.csv", **line).risk_theory, 0.10870218, 1e-7)


def test_labelled_coefficients_and_targets_are_matched_by_name():
    data = {"kind": "data", "file": "base.csv", "target": "y"}
    series = pd.Series({"b": 0.25, "a": 2})
    for spectrum, signal in (
        (data, {"kind": "coefficients", "file": "coef_other_order.csv"}),
        (data, series),
        (ridgesim.Data(BASE[["a", "b"]]), ridgesim.Coefficients(series)),
    ):
        close(ridgesim.predict(spectrum, signal, 30, 1, 1).risk_theory, 1.0584588, 1e-7)
    with pytest.raises(ValueError, match="no column c"):
        ridgesim.predict(data, pd.Series({"b": 1, "c": 2}), 30)
    close(
        ridgesim.predict(ridgesim.Data(BASE[["a", "b"]], BASE.y[::-1]), "fitted", 9).tau,
        0.36699986,
        1e-6,
    )
    is_clean(BASE[["a", "b"]], target=BASE.y[::-1])
    BASE.assign(id=range(11, 18))[["id", "y"]][::-1].to_csv("y.csv", index=False)
    is_clean(BASE[["a", "b"]].assign(id=range(11, 18)), target="y.csv", drop="id")
    with pytest.raises(ValueError, match=r"labels do not match.*p0"):
        is_clean("X_labelled.csv", target=BASE.y.set_axis([*"tuvwxyz"]))


@pytest.mark.parametrize(
    ("file", "cause"), [("libsvm.txt", "LIBSVM"), ("python_list.txt", "Python list")]
)
def test_other_notations_are_named(file, cause):
    assert cause in advice(lambda: spectrum_risk("eigenvalues", file))[0]


def test_an_unlabelled_total_is_refused():
    table = pd.concat([BASE, BASE.sum().to_frame().T], ignore_index=True)
    assert "row 8 is the sum" in advice(lambda: is_clean(table))[0]


def test_a_no_break_space_is_a_space(no_figures):
    assert ridgesim.sweep("nbsp.yaml").summary.alpha[0] == 1.5


def test_one_hot_standardize_and_truths():
    table = pd.read_csv("tf_column.csv").assign(colour=[*"rgbrgbr"])
    by_hand = pd.get_dummies(table.assign(train=table.train == "T")).astype(float)
    spectrum = {"kind": "data", "file": table, "one_hot": "colour", "standardize": True}
    found, expected = (
        ridgesim.predict(s, [1, 2], 5, 0.1)
        for s in (spectrum, ridgesim.Data(by_hand / by_hand.std(ddof=0)))
    )
    close(found.risk_theory, expected.risk_theory)


def test_sheets_and_arrays_are_chosen_by_name():
    with pd.ExcelWriter("f.xlsx") as book:
        BASE.head(3).to_excel(book, sheet_name="old")
        BASE.to_excel(book, sheet_name="new one")
    assert "old, new one" in advice(lambda: is_clean("f.xlsx"))[0]
    is_clean("f.xlsx", sheet="new one")
    np.savez("f.npz", X=BASE[["a", "b"]], y=BASE.y, names=["a", "b"])
    is_clean("f.npz", **advice(lambda: is_clean("f.npz"))[1][0])
    is_clean("f.npz", drop="names")


def test_predict_says_what_it_read(cli):
    spectrum = "data(file=missing.csv, target=y, missing=drop)"
    printed = cli("predict", "--spectrum", spectrum, "--signal", "fitted", "-n", 30)
    assert "leaving out 2 rows" in printed
    assert "7 rows of 2 features" in printed


def test_a_folder_is_not_asked_about_its_own_copy(cli, no_figures):
    table = pd.DataFrame({"year": range(200), "x": np.sin(np.arange(200))})
    spectrum = {"kind": "data", "file": table, "columns": ["year", "x"], "standardize": True}
    before = ridgesim.sweep({"spectrum": spectrum, "signal": TopK(1), "n": 5, "trials": 2}, "out")
    cli("merge", "out")
    same_rows(ridgesim.load("out").trials, before.trials)


NAMED = BASE.assign(name=[*"pqrstuv"])


@pytest.mark.parametrize(
    ("target", "keys"),
    [
        (BASE.y.to_csv(), {"drop": "name"}),
        (BASE.y.to_csv(quoting=2), {"drop": "name"}),
        (NAMED[["name", "y"]][::-1].to_csv(index=False), {"columns": ["a", "b"]}),
        (NAMED[["name", "y"]][::-1].to_csv(index=False, header=["sample", "y"]), {"drop": -1}),
        (NAMED[["name", "y"]][::-1].to_csv(index=False, header=False), {"drop": "name"}),
    ],
)
def test_a_target_file_with_labels_of_its_own(target, keys):
    NAMED.drop(columns="y").to_csv("x.csv", index=False)
    Path("y.csv").write_text(target)
    is_clean("x.csv", target="y.csv", **keys)


def test_a_counter_in_a_target_file_is_no_output():
    BASE[["a", "b"]].to_csv("x.csv", index=False)
    BASE.y.to_csv("y.csv", index_label="Id")
    is_clean("x.csv", target="y.csv", **advice(lambda: is_clean("x.csv", target="y.csv"))[1][0])


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("term,est\nB,0.25\nA,2\n", {}),
        ("est,term\n0.25,b\n2,a\n", {"columns": "est"}),
        ("term,est\nb,0.25\na,2\n", {"drop": "term"}),
        ("β\n−2\n−0.25\n", {}),
    ],
)
def test_coefficient_files(text, keys):
    Path("f.csv").write_text(text, "utf-8")
    data, signal = (
        {"kind": "data", "file": "base.csv", "target": "y"},
        {"kind": "coefficients", "file": "f.csv"},
    )
    close(ridgesim.predict(data, signal | keys, 30, 1, 1).risk_theory, 1.0584588, 1e-7)


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("eigenvalues", "PC,eigenvalue\nPC1,NA\nPC2,2.25\nPC3,1.5\n", "missing"),
        ("eigenvalues", "eigenvalue\nabout 9\n2.25\n1.5\n", "about 9"),
        ("eigenvalues", ",ev\na,4\nb,3\nc,2\nd,0.5\nTrace,9.6\n", "like a total"),
        ("data", CSV + "16,49,31\n", "like a total"),
        (
            "data",
            "name,a,b,y\nTotal,1,2,3\n"
            + NAMED[["name", "a", "b", "y"]].to_csv(index=False, header=False),
            "like a total",
        ),
    ],
)
def test_more_rows_in_doubt(kind, text, cause):
    Path("f.csv").write_text(text)
    assert cause in advice(lambda: spectrum_risk(kind, "f.csv"))[0]


@pytest.mark.parametrize("cell", ["red;blue", '"1,2"', "[1]", "None"])
@pytest.mark.parametrize("heading", ["α", "#"])
def test_a_dropped_column_may_hold_anything(heading, cell):
    header, *lines = CSV.splitlines()
    Path("f.csv").write_text(
        "\n".join([f"{heading},{header}", *(f"{cell},{line}" for line in lines)]), "utf-8"
    )
    is_clean("f.csv", drop=heading)


def test_text_is_the_same_in_whichever_piece_it_starts(monkeypatch):
    table = pd.DataFrame({"x": np.sin(np.arange(1, 601)), "level": [1, 2] * 299 + ["many", 2]})
    table.to_csv("f.csv", index=False)
    monkeypatch.setattr("ridgesim.files.delimited.PIECE_CELLS", 1)
    found, expected = (spectrum_risk("data", own, one_hot="level") for own in ("f.csv", table))
    close(found[["d", "risk_theory"]], expected[["d", "risk_theory"]])
