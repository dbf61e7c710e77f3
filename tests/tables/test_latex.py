import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from ridgesim.tables.latex import escaped, to_latex

AWKWARD = [
    "[first] *",
    '*50% of $x_1^2$ & {#3} ~ \\input{x} <a|b> "q" --- ?`',
    "".join(map(chr, range(0x391, 0x3FF))),
    "".join(map(chr, range(0x250))),
    "σᵢ = i⁻², λ⋆ ≤ ½ · ‖β̂‖ ≠ ∞, Việt, Ångström, 漢字, данные, 🙂, ́ \u2028",
    "long " * 200,
]


def test_small_numbers_are_kept_and_text_is_escaped():
    axes = pd.DataFrame({"my_axis": ["σ_1 50%"], "lam": [1e-12]})
    text = to_latex(axes, pd.DataFrame({"theory": ["1.250e-200"], "se": ["-"]}))
    assert r"my\_axis & $\lambda$ & theory & se \\" in text
    assert r"$\sigma$\_1 50\% & $1 \times 10^{-12}$ & $1.250 \times 10^{-200}$ & -- \\" in text
    assert escaped("Λé漢") == r"$\Lambda$\'{e}{[U+6F22]}"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex")
def test_any_text_compiles_with_no_package_and_no_letter_is_lost():
    letters = [chr(code) for code in (*range(0x1D00, 0x2300), *range(0xFB00, 0xFB07))]
    runs = ["".join(letters[start : start + 12]) for start in range(0, len(letters), 12)]
    axes = pd.DataFrame({"α_&%": [*AWKWARD, *runs]})
    table = to_latex(axes, pd.DataFrame({"theory": ["1.2e-300"] * len(axes)}))
    document = rf"\documentclass{{article}}\begin{{document}}{table}\end{{document}}"
    Path("table.tex").write_text(document, "ascii")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "table.tex"]
    done = subprocess.run(command, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout[-1000:]
    assert b"Missing character" not in Path("table.log").read_bytes()
