from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ridgesim
from tests.helpers import close

SIGMA = np.array([8.0, 4, 2, 2, 1])
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 4)).round(3), columns=[*"abc", "y"])
CSV = FRAME.to_csv(index=False)


def text(content, name="f.csv"):
    return lambda: Path(name).write_bytes(content.encode())


def risk(spectrum, signal=(1.0, 2, 3)):
    return ridgesim.predict(spectrum, signal, [2, 9], 0.01).risk_theory


def found(kind, **more):
    [path] = Path().glob("f.*")
    return {"kind": kind, "file": str(path), **more}


EIGENVALUES = {
    "column": lambda: np.save("f.npy", SIGMA[::-1, None]),
    "row": lambda: np.save("f.npy", SIGMA[None].astype("f4")),
    "integers": lambda: np.savez("f.npz", SIGMA.astype(int)),
    "levels": lambda: np.savez("f.npz", multiplicities=[1.0, 2, 1, 1], values=[1, 2, 4, 8]),
    "savetxt": lambda: np.savetxt("f.txt", SIGMA, header="my spectrum"),
    "series": lambda: pd.Series(SIGMA).to_csv("f.csv"),
    "bare series": lambda: pd.Series(SIGMA).to_csv("f.csv", index=False),
    "parquet": lambda: pd.DataFrame({"s": SIGMA}, index=[*"vwxyz"]).to_parquet("f.parquet"),
    "windows": text("\ufeffEigen value\r\n8\r\n\r\n4\r\n2\r\n2\r\n1\r\n\r\n"),
    "one line": text("1 2  2 4 8", "f.txt"),
    "zeros": text("0\n-1e-16\n1\n2\n2\n4\n8\n"),
    "two columns": text("Eigenvalue\tMultiplicity\n8\t1.0\n2\t2.0\n4\t1.0\n1\t1.0\n", "f.tsv"),
}


@pytest.mark.parametrize("write", EIGENVALUES.values(), ids=EIGENVALUES)
def test_eigenvalue_files(write):
    write()
    signal = ridgesim.TopK(k=3)
    close(risk(found("eigenvalues"), signal), risk(SIGMA, signal))


TABLES = {
    "index": text(FRAME.to_csv()),
    "text index": text(FRAME.set_axis([*"ABCDEFGHIJKL"]).to_csv()),
    "saved twice": text(FRAME.reset_index(names="Unnamed: 0").to_csv(index=False)),
    "shuffled index": text(FRAME.set_axis(range(24, 0, -2)).reset_index().to_csv(index=False)),
    "from R": text(
        '"a" "b" "c" "y"\n' + FRAME.rename(str).to_csv(sep=" ", header=False, quoting=2), "f.txt"
    ),
    "title": text("My table\n" + CSV),
    "padded title": text("My table,,,\n" + CSV),
    "capitals": text(CSV.upper()),
    "semicolons": text(CSV.replace(",", ";")),
    "decimal commas": text(CSV.replace(",", ";").replace(".", ",")),
    "quoted": text(FRAME.to_csv(index=False, quoting=1)),
    "padded": text(CSV.replace(",", " , ")),
    "trailing commas": text(CSV.replace("\n", ",\n") + ",,,,\n"),
    "tabs": text(CSV.replace(",", "\t"), "f.tsv"),
    "parquet": lambda: FRAME.to_parquet("f.parquet"),
}


@pytest.mark.parametrize("write", TABLES.values(), ids=TABLES)
def test_tables(write):
    write()
    clean = ridgesim.Data(features=FRAME[[*"abc"]], target=FRAME.y)
    close(risk(found("data", target="y"), "fitted"), risk(clean, "fitted"))


@pytest.mark.parametrize("options", [{"header": False, "index": False}, {"index": False}, {}])
def test_a_covariance_saved_by_pandas(options):
    pd.DataFrame(matrix := np.cov(FRAME.T)).to_csv("f.csv", **options)
    close(risk(found("covariance")), risk(ridgesim.Covariance(matrix=matrix)))


def test_paths_are_relative_to_the_config_and_a_target_can_be_a_file(no_figures):
    Path("sub").mkdir()
    FRAME[[*"abc"]].to_csv("sub/x.csv", index=False)
    np.save("sub/y.npy", FRAME.y)
    Path("sub/c.yaml").write_text(
        "{spectrum: {kind: data, file: x.csv, target: y.npy}, signal: fitted, n: [2, 9], lam: 0.01}"
    )
    expected = risk({"kind": "data", "file": FRAME, "target": "y"}, "fitted")
    close(ridgesim.sweep("sub/c.yaml").summary.risk_theory, expected)


@pytest.mark.parametrize(
    ("kind", "write", "message"),
    [
        ("data", text("a,b\n1,2\n\n3,\n"), r"missing in column b \(line 4"),
        ("data", text("1.5,NA\n3,4\n5,7\n"), r"missing in column 1 \(line 1"),
        ("data", text("1.5,x\n3,4\n5,7\n"), "line 1.*header or data"),
        ("data", text("a,b\n1,2\n3,cat\n"), "line 3, column b.*'cat'"),
        ("data", text("a,b\n1,2\n3,4,5\n"), "line 3 has more values"),
        ("data", text("a;b\n1,234;2\n3,456;4\n"), "line 2, column a.*like -1234.5"),
        ("data", text(FRAME.to_csv(header=False)), "like an index"),
        ("data", text("0,1,2\n3,4,6\n1,1,1\n"), "header or data"),
        ("data", text("1,2,3\n3.5,4.1,6.0\n1.0,1.5,1.2\n"), "header or data"),
        ("data", lambda: FRAME.assign(c="x").to_parquet("f.parquet"), "text in column c"),
        (
            "data",
            lambda: FRAME.assign(b=np.nan).to_parquet("f.parquet"),
            r"missing in column b.*drop: \[b",
        ),
        ("eigenvalues", text("0,5\n0,25\n0,125\n"), "one row or one column"),
        ("eigenvalues", text('s\n1\n""\n2\n'), "missing.*line 3"),
        ("eigenvalues", text("1\n-0.5\n"), "row 2 is negative"),
        ("eigenvalues", text("\n"), "no numbers"),
        *(("eigenvalues", text(f"{bad}\n2\n3\n"), "line 1") for bad in ("#DIV/0!", "-inf", "1.0x")),
        ("data", text("400,410,420\n3.5,4.1,6.0\n1.0,1.5,1.2\n"), "header or data"),
        ("data", text(FRAME.set_axis(range(90, 66, -2)).to_csv(index_label="patient_id")), "index"),
        ("eigenvalues", lambda: np.save("f.npy", np.array([1, None])), "pickle"),
        ("eigenvalues", lambda: np.savez("f.npz", a=[1, 3], b=[2, 4]), "columns a, b"),
        ("eigenvalues", text("1", "f.xlsx"), "cannot read"),
        ("covariance", text("1,0.5\n0.1,1\n"), "not symmetric"),
    ],
)
def test_a_doubtful_file_is_named_with_its_row_and_cause(kind, write, message):
    write()
    with pytest.raises(ValueError, match=rf"f\.\w+: .*{message}"):
        risk(found(kind))


def test_true_and_false_are_one_and_zero():
    table = FRAME.assign(c=FRAME.c > 0)
    table.to_csv("f.csv", index=False)
    close(risk(found("data")), risk(ridgesim.Data(features=table)))


def test_a_heading_of_zero_cannot_shift_the_coefficients():
    pd.Series([1.0, 2, 3]).to_csv("f.csv", index=False)
    with pytest.raises(ValueError, match="header or data"):
        risk(SIGMA, found("coefficients"))
    with pytest.raises(ValueError, match="may be a header"):
        risk(found("eigenvalues"))


def test_a_kernels_target_may_be_one_column_of_a_table(tmp_path):
    x, y = np.random.default_rng(0).standard_normal((2, 12))
    gram = np.exp(-np.abs(x[:, None] - x))
    pd.DataFrame({"x": x, "sex": ["f", "m"] * 6, "y": y}).to_excel(tmp_path / "d.xlsx", index=False)

    def error(target):
        kernel = {"kind": "kernel", "matrix": gram, "target": target}
        return ridgesim.predict(kernel, "labels", 5, 0.1).bias_theory

    close(error({"file": tmp_path / "d.xlsx", "columns": "y"}), error(y))
    with pytest.raises(ValueError, match=r"d\.xlsx: there is text in sex: say which columns"):
        error(tmp_path / "d.xlsx")
    with pytest.raises(ValueError, match="unknown column 'z'"):
        error({"file": tmp_path / "d.xlsx", "columns": "z"})


@pytest.mark.parametrize("gap", ["", "NaN", "#N/A"])
def test_a_gap_in_a_matrixs_first_cell_does_not_make_labels_of_its_edges(tmp_path, gap):
    (path := tmp_path / "k.csv").write_text(f"{gap},0.5,0.25\n0.5,1,0.5\n0.25,0.5,1\n")
    kernel = {"kind": "kernel", "file": path}
    with pytest.raises(ValueError, match="could be a header or data"):
        ridgesim.predict(kernel, [1], 1)
    if not gap:
        assert ridgesim.predict(kernel | {"header": True}, [1], 1).d.item() == 2
