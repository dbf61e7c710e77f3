"""Kinds of file that are easily misread, or refused for a false cause."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.files.helpers import INPUTS, PLAIN, holds, offers, read, refusal, written

CSV = PLAIN.to_csv(index=False)
TRAITS = {"file": INPUTS / "traits.txt", "columns": "height"}


@pytest.mark.parametrize(
    ("file", "cell"), [("levels_fractions.csv", "'1/2'"), ("levels_thousands.csv", "'1.250,5'")]
)
def test_values_that_do_not_parse_are_named(file, cell):
    assert f"line 2, column value: {cell}" in refusal("eigenvalues", INPUTS / file)


@pytest.mark.parametrize("header", ["", "sigma,count\n", "sigma,multiplicity\n"])
@pytest.mark.parametrize("cells", [("1/2", "1/8", "1/32"), ("4 mV", "2 mV", "1 mV")])
def test_values_that_do_not_parse_are_no_labels(header, cells):
    file = written(header + "".join(f"{cell},{k + 2}\n" for k, cell in enumerate(cells)))
    assert repr(cells[0]) in refusal("eigenvalues", file)


def test_names_and_dates_still_label_a_vector():
    for labels in (["PC1", "PC2", "PC3"], ["2020-01-01", "2020-01-02", "2020-01-03"]):
        pd.DataFrame({"name": labels, "ev": [4, 2, 1]}).to_csv("f.csv", index=False)
        assert read("eigenvalues", "f.csv").values.tolist() == [4, 2, 1]


def test_row_names_that_start_again_are_asked_about():
    file = INPUTS / "row_names_restart.csv"
    holds(read("data", file, target="y", **offers(refusal("data", file, target="y"))[0]))


@pytest.mark.parametrize("heading", ["id", "No", "Obs", "row.names", "S.No", "patient_id"])
def test_a_column_that_is_headed_like_an_index_is_asked_about(heading):
    table = PLAIN.assign(**{heading: [3, 9, 4, 20, 7, 31] * 2})
    assert offers(refusal("data", table, target="y"))[0] == {"drop": [heading]}


def test_a_rising_feature_is_no_index():
    file = INPUTS / "rising_feature.csv"
    assert offers(refusal("data", file, target="y"))[0] == {"drop": ["year"]}
    assert read("data", file, target="y", drop="year").headings == ("population", "a", "b", "c")


def test_two_rows_of_numeric_headings():
    file = INPUTS / "two_numeric_headers.csv"
    expected = pd.read_csv(file, skiprows=2, header=None, index_col=0)
    for keys in ({"drop": [0]}, {"drop": [0], "header": True}):
        line = offers(refusal("data", file, **keys))[0]
        assert list(line) == ["skip_rows"]
        np.testing.assert_array_equal(read("data", file, **keys | line).features, expected)
    assert "line 2 could be more headings" in refusal("data", file, drop=["nm"])


def test_numeric_headings_under_words_are_asked_about():
    file = written(CSV.replace("y\n", "y\n900,905,910,915\n"))
    assert "line 2 could be more headings" in refusal("data", file)
    assert read("data", file, header=True).size == 13


def test_numbered_samples_are_asked_about():
    file = INPUTS / "numbered_samples.csv"
    assert offers(refusal("data", file, drop=[0])) == [{"header": True}, {"header": False}]
    assert read("data", file, drop=[0], header=True).features.shape == (10, 5)
    assert read("data", file, drop=["probe"]).features.shape == (10, 5)
    assert read("data", file, drop=[0], skip_rows=1).features.shape == (10, 5)
    assert "header or data" in refusal("data", written(CSV.replace("a,b,c,y", "3,1,7,2")))


def test_a_heading_that_the_config_names_settles_the_header():
    data = read("data", INPUTS / "sample_target.csv", target="Kind", one_hot=["Kind"])
    assert data.features.shape == (10, 4)
    holds(read("data", written(CSV.replace("a,b,c,y", "900,905,910,915")), target=915))


def test_a_row_that_starts_like_a_comment_is_never_dropped_from_text():
    file = INPUTS / "hash_category.csv"
    assert "line 3 starts with '# b'" in refusal("data", file, one_hot=["note"])
    table = pd.read_csv(file)
    table.to_csv("f.csv", index=False, quoting=2)
    assert read("data", "f.csv", one_hot=["note"]).size == 60
    table[1:3].to_csv("f.csv", index=False, header=False)
    assert "line 1 starts with '# b'" in refusal("data", "f.csv", one_hot=[0])
    table.to_excel("f.xlsx", index=False)
    assert "line 3 starts with '# b'" in refusal("data", "f.xlsx", one_hot=["note"])


def test_comments_stay_comments():
    holds(read("data", INPUTS / "bare_hash.csv", target="y"))
    holds(read("data", written(CSV.replace("\n0.42", "\n# 9,9,9,9\n#\n0.42")), target="y"))
    labelled = PLAIN.set_axis([*"ABCDEFGHIJKL"]).to_csv()
    holds(read("data", written(labelled.replace("\nB", "\n# batch 2\nB")), target="y"))


@pytest.mark.parametrize("row", ["NA,NA,NA,NA", "#N/A,#N/A,#N/A,#N/A", '"NA",,,'])
def test_a_row_of_missing_values_is_no_blank_line(row):
    for text in (CSV.replace("\n0.42", f"\n{row}\n0.42"), f"{CSV}{row}\n"):
        assert offers(refusal("data", written(text), target="y")) == [{"missing": "drop"}]
        holds(read("data", "f.csv", target="y", missing="drop"))


def test_no_column_is_advised_without_a_reason():
    message = refusal("eigenvalues", INPUTS / "scree.csv")
    assert "eig, share, running_share" in message
    assert offers(message) == []


def test_years_in_float16_are_kept():
    assert read("data", INPUTS / "half_year.npy", target=-1).rank == 3


@pytest.mark.parametrize("kind", ["kernel", "covariance"])
def test_a_gram_matrix_printed_to_four_decimals(kind):
    assert read(kind, INPUTS / "kinship_4_decimals.txt").rank == 39


def test_a_long_ragged_triangle():
    found = read("kernel", INPUTS / "triangle_201.txt.gz").matrix
    np.testing.assert_array_equal(found, np.where(np.eye(201), 1.5, 0.1))


@pytest.mark.parametrize("size", [5, 210])
@pytest.mark.parametrize("form", ["lower", "labelled", "upper"])
def test_ragged_triangles(form, size):
    i = np.arange(size)
    matrix = np.minimum.outer(i, i) + 1.5
    rows = [row[k:] if form == "upper" else row[: k + 1] for k, row in enumerate(matrix)]
    lines = [" ".join(map(str, row)) for row in rows]
    if form == "labelled":
        lines = [" ".join(f"s{k}" for k in i), *(f"s{k} {lines[k]}" for k in i)]
    np.testing.assert_array_equal(read("kernel", written("\n".join(lines))).matrix, matrix)


@pytest.mark.parametrize("name", ["geno_ids.csv", "geno.txt"])
def test_a_target_with_other_rows(name):
    assert offers(refusal("data", INPUTS / name, target=TRAITS))[0] == {"drop": ["taxa"]}
    data = read("data", INPUTS / name, target=TRAITS, drop=["taxa"], missing="drop")
    heights = pd.read_csv(TRAITS["file"], sep="\t").height[:11].to_numpy()
    holds(data, PLAIN[1:].assign(y=heights))


def test_a_row_without_a_target_is_not_dropped_unasked(capsys):
    message = refusal("data", INPUTS / "geno.txt", target=TRAITS, drop=["taxa"])
    assert offers(message) == [{"missing": "drop"}]
    assert "lacks 1 row of the features: line0" in capsys.readouterr().err


def test_a_kernel_loses_the_row_and_the_column_that_have_no_target():
    kernel = pd.DataFrame(np.diag([1.0, 2, 3]), index=[*"pqr"], columns=[*"pqr"])
    target = pd.Series({"r": 30, "p": 10, "z": 0})
    assert offers(refusal("kernel", kernel, target=target)) == [{"missing": "drop"}]
    found = read("kernel", kernel, target=target, missing="drop")
    assert found.matrix.tolist() == [[1, 0], [0, 3]]
    assert found.target.tolist() == [10, 30]


def test_numbered_rows_are_paired_by_their_ids_though_one_has_no_target():
    PLAIN.drop(columns="y").assign(id=range(1, 13)).to_csv("x.csv", index=False)
    ids = [*range(12, 1, -1), 40]
    target = pd.DataFrame({"id": ids, "y": [*PLAIN.y[:0:-1], 9]})
    for order in (["id", "y"], ["y", "id"]):
        target[order].to_csv("y.csv", index=False)
        holds(read("data", "x.csv", target="y.csv", drop="id", missing="drop"), PLAIN[1:])


def test_spaces_and_then_a_tab():
    file = INPUTS / "spaces_then_tab.txt"
    assert offers(refusal("data", file, target=0)) == [{"drop": [4]}]
    holds(read("data", file, target=3, drop=[4]))
    assert "'1 200'" in refusal("data", written("1 200\t3\n2 500\t7\n9 100\t4\n"))


def test_a_title_is_no_header():
    values = [4.2, 2.1, 0.9, 0.5]
    text = (INPUTS / "eigenvalues_title.csv").read_text()
    for version in (text, text.replace("\n\n", "\n"), text.replace("eigenvalue", "variance")):
        assert read("eigenvalues", written(version)).values.tolist() == values
    file = written(text.replace("\neigenvalue", "variance"))
    [line] = offers(refusal("eigenvalues", file))
    assert read("eigenvalues", file, **line).values.tolist() == values


def test_other_programs_files_are_named():
    assert "R file: export it from R with write.csv" in refusal("data", INPUTS / "vector.rds")
    Path("f.dat").write_bytes((INPUTS / "vector.rds").read_bytes())
    assert "binary format" in refusal("eigenvalues", "f.dat")


@pytest.mark.parametrize(
    ("kind", "name", "count"),
    [("eigenvalues", "two_long_rows.npz", "9,988 more"), ("data", "wide_gap.csv.gz", "3,988 more")],
)
def test_a_message_names_a_dozen_columns_and_counts_the_rest(kind, name, count):
    message = refusal(kind, INPUTS / name).replace(str(INPUTS), "")
    assert count in message
    assert len(message) < 400


def test_one_hot_is_offered_only_for_classes():
    table = PLAIN.assign(name=[*"ABCDEFGHIJKL"], colour=[*"rgb"] * 4)
    expected = [{"drop": ["name", "colour"]}, {"one_hot": ["colour"]}]
    assert offers(refusal("data", table, target="y")) == expected


def test_dashes_under_the_header_are_units():
    holds(read("data", written(CSV.replace("y\n", "y\n-,-,-,-\n")), target="y"))


def test_the_advice_for_levels_keeps_their_multiplicities():
    file = written("value,multiplicity,note\n4,2,big\n1,5,small\n")
    assert read("eigenvalues", file, **offers(refusal("eigenvalues", file))[0]).rank == 7


def test_a_labelled_matrix_loses_a_row_only_with_a_column_that_is_dropped():
    matrix = pd.DataFrame(np.diag([1.0, 2, 3]), index=[*"pqr"], columns=[*"pqr"])
    assert read("covariance", matrix, drop="q").matrix.tolist() == [[1, 0], [0, 3]]
    assert "must be square" in refusal("covariance", matrix[["p", "r"]])


@pytest.mark.parametrize("cell", ["1/2", "inf"])
def test_a_bad_cell_of_a_target_is_found_in_its_own_file(cell):
    written(",a,b\np,1.5,2\nq,0.5,7\nr,2.5,1\ns,3,3.5\n", "x.csv")
    written(f",y\ns,0.1\nr,{cell}\nq,0.7\np,0.2\n", "y.csv")
    assert refusal("data", "x.csv", target="y.csv").startswith("target: y.csv: line 3, column y")


def test_multiplicities_that_are_given_twice_are_refused():
    file = written("value,multiplicity\n2.5,3\n0.5,4\n")
    assert "multiplicities too" in refusal("eigenvalues", file, multiplicities=[10, 20])
    assert read("eigenvalues", file, multiplicities=[10, 20], drop="multiplicity").rank == 30


BARE = PLAIN.to_csv(index=False, header=False)


def test_a_blank_column_has_no_position_and_the_reader_says_so(capsys):
    holds(read("data", written(BARE.replace("\n", ",\n")), target=-1))
    assert capsys.readouterr().err.count("Passed over 1 empty column") == 1


def test_a_column_of_missing_values_keeps_its_position():
    file = written(BARE.replace("\n", ",NA\n"))
    assert f"values are missing in column {PLAIN.shape[1]}" in refusal("data", file, target=-1)

    with_gap = PLAIN.copy()
    with_gap.insert(1, "gap", np.nan)
    file = written(with_gap.to_csv(index=False, header=False, na_rep="NA"))
    [remedy] = offers(refusal("data", file, target=PLAIN.shape[1]))
    holds(read("data", file, target=PLAIN.shape[1], **remedy))


@pytest.mark.parametrize("in_file", [False, True])
def test_nul_padding_makes_no_class_of_its_own(in_file):
    table = PLAIN.assign(kind=["a", "a\0", "b\0\0", "b"] * 3)
    rows = [",".join(map(str, row)) for row in [table.columns, *table.to_numpy()]]
    file = written("\n".join(rows)) if in_file else table
    target = read("data", file, target="kind", one_hot="kind").target
    np.testing.assert_array_equal(target, np.eye(2)[[0, 0, 1, 1] * 3])
