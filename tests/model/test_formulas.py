import mpmath
import numpy as np
import pytest

import ridgesim
from ridgesim import Eigenvalues, LogPower, PowerLaw, SignalFormula, SpectrumFormula, TopK
from tests.helpers import close, same_rows, write_config
from tests.oracle import dense_theory

THEORY = ["lam_star", "variance_theory", "bias_theory", "variance_spread", "bias_offset"]


@pytest.mark.validation
@pytest.mark.parametrize(
    ("typed", "built_in"),
    [
        *((f"i^-{alpha}", PowerLaw(alpha)) for alpha in (1.01, 1.5, 6)),
        *((f"1/(i*(1 + log(i))**{alpha})", LogPower(alpha)) for alpha in (1.01, 1.1, 2)),
        ("exp(-0.01*(i - 1))", ridgesim.Exponential(0.01)),
        ("sqrt(1/i^3) * 2^0", PowerLaw(1.5)),
    ],
)
def test_typed_models_give_the_built_in_values(typed, built_in):
    for beta, signal in (
        ("i^-0.3", ridgesim.PowerDecay(0.3)),
        ("i <= 100", TopK(100)),
        ("1", ridgesim.PowerDecay(0)),
    ):
        expected = ridgesim.predict(built_in, signal, [10, 3000], [0, 1e-3])[THEORY]
        for spectrum in (SpectrumFormula(typed), built_in):
            close(
                ridgesim.predict(spectrum, SignalFormula(beta), [10, 3000], [0, 1e-3])[THEORY],
                expected,
                1e-7,
            )


@pytest.mark.parametrize(
    ("sigma", "beta", "values"),
    [
        (
            "min(1, (i/777)^-2)",
            "abs(i - 3000.5)/i",
            lambda i: (np.minimum(1, (i / 777) ** -2), abs(i - 3000.5) / i),
        ),
        (
            "(i <= 1025) + 0.01*(i > 1025)",
            "(i > 5000)*(i < 5003)",
            lambda i: (np.where(i <= 1025, 1, 0.01), (i > 5000) & (i < 5003)),
        ),
        ("4^-floor(log2(i))", "log(i) - 3", lambda i: (4 ** -np.floor(np.log2(i)), np.log(i) - 3)),
        ("i^-2", "(i/8000 < 0.1) + (ceil(i/5) > 2)/i", lambda i: (i**-2, (i < 800) + (i > 10) / i)),
        (
            "i^-2",
            "1/i + exp(-(i - 3000)^2/8)",
            lambda i: (i**-2, 1 / i + np.exp(-((i - 3000) ** 2) / 8)),
        ),
        (
            "1/i + exp(-i/50)",
            "exp(-(i - 900)^2/1e3)",
            lambda i: (1 / i + np.exp(-i / 50), np.exp(-((i - 900) ** 2) / 1e3)),
        ),
    ],
)
def test_kinks_jumps_and_bumps_are_summed_exactly(sigma, beta, values):
    found = ridgesim.predict(SpectrumFormula(sigma, d=20_000), SignalFormula(beta), 800, 1e-5)
    close(found[THEORY[:3]].iloc[0], dense_theory(*values(np.arange(1.0, 20_001)), 800, 1e-5), 1e-8)


def test_a_signal_that_falls_exponentially_at_infinite_d():
    found = ridgesim.predict(
        PowerLaw(2), [SignalFormula("0.9^i"), ridgesim.Coefficients(0.9 ** np.arange(1, 900))], 100
    )
    close(*found.bias_theory)


def test_a_trace_that_lies_past_float64():
    head = np.arange(1.0, 10**6 + 1)
    rest = (
        mpmath.quad(
            lambda t: mpmath.exp(t) / (mpmath.exp(t) * mpmath.log(mpmath.exp(t) + 1) ** 1.1),
            [np.log(1e6 + 0.5), 30, 60],
        )
        + 10 * 60**-0.1
    )
    row = ridgesim.predict(SpectrumFormula("1/(i*log(i+1)^1.1)"), TopK(1), 1, 1e12, 0).iloc[0]
    close(row.df1 * row.lam_star, (1 / (head * np.log(head + 1) ** 1.1)).sum() + float(rest))


@pytest.mark.parametrize(
    ("sigma", "cause"),
    [
        ("1/j^2", r"unknown name 'j'.*\n.*\n {6}\^$"),
        ("i.real", r"only numbers.*\n.*\n {4}\^{6}$"),
        ("__import__('os')", "unknown function '__import__'"),
        ("1/i**2 + 9**9**9**9", r"not a finite number.*\n.*\n {16}\^{7}$"),
        ("2i", "cannot be read"),
        ("1/(i^2", "cannot be read"),
        ("min(i)", "takes two"),
        ("-" * 400 + "i", "nested"),
        ("'a'*9", "only numbers"),
        ("-1/i^2", "negative at i = 1"),
        ("1/i^2 - 3e-12", "negative"),
        ("1/(i*log(i)^2)", "not a finite number at i = 1"),
        ("i/(i + 9)^3", "rises from i = 1 to 2"),
        ("i^-2 + 1e-9*(i > 1e7)*i^-1.5", "rises"),
        ("1/i", "infinite trace"),
        ("1/(i*log(i+1))", "infinite trace"),
        ("1/(i*log(i+2)*log(log(i+20))^2)", "does not settle"),
        ("ceil(i/2)^-2", "too rough"),
    ],
)
def test_a_bad_formula_is_refused_with_its_place(sigma, cause):
    with pytest.raises(ridgesim.InputError, match=cause):
        ridgesim.predict({"kind": "formula", "sigma": sigma}, TopK(1), 10)


def test_formulas_in_n_are_their_values_at_each_n():
    def model(n, root, shown):
        return {
            "spectrum": [
                Eigenvalues([1, shown("1/n", 1 / n)], [3, shown("n^1.5", round(n**1.5))]),
                PowerLaw(shown("1 + 2/sqrt(n)", 1 + 2 / root)),
            ],
            "signal": TopK(shown("sqrt(n)/2", round(root / 2))),
            "lam": [shown("n**-2", n**-2), "optimal", {"nu": shown("1/n", 1 / n)}],
            "tau": shown("1/sqrt(n)", 1 / root),
            "design": ridgesim.LogConcave(shown("n/4", n / 4)),
        }

    typed = ridgesim.simulate(**model(1, 1, lambda text, _: text), n=[16, 30], trials=2)
    assert len(typed.groupby(["spectrum", "signal", "design", "lam_rule", "tau_rule"])) == 6
    assert len(ridgesim.rates(typed)) == 6 * 3
    for n in (16, 30):
        expected = ridgesim.simulate(**model(n, n**0.5, lambda _, value: value), n=n, trials=2)
        names = ["d", "lam", "tau", "k", "alpha", "shape", "risk_theory", "risk"]
        close(typed.loc[typed.n == n, names], expected[names], 1e-7)
    lines = ridgesim.plot(typed, rows="risk").axes
    assert {len(line.get_xdata()) for axes in lines for line in axes.lines} == {2}


def test_the_old_forms_are_formulas():
    old = ridgesim.simulate(PowerLaw(1, d_over_n=1.5), TopK(2), [9, 20], {"scale": 2, "decay": 0.5})
    close(ridgesim.simulate(PowerLaw(1, d="1.5*n"), TopK(2), [9, 20], "2/sqrt(n)").risk, old.risk)


def test_a_fault_at_one_n_names_it():
    with pytest.raises(ValueError, match=r"alpha=3-n/10, d=9\) at n = 40: alpha must"):
        ridgesim.predict(PowerLaw("3-n/10", d=9), TopK(1), [10, 40])
    with pytest.raises(ValueError, match=r"tau: 1 - n/20 must .* at n = 40"):
        ridgesim.predict(PowerLaw(2), TopK(1), [10, 40], tau="1 - n/20")
    with pytest.raises(ValueError, match="must be a number"):
        ridgesim.predict(PowerLaw(2), TopK(1), 10, "1-5")


def test_formulas_on_the_command_line_and_in_a_folder(cli, no_figures):
    options = [
        "--spectrum",
        "formula(sigma=min(1, n/i^2))",
        "--signal",
        "formula(beta=1/i)",
        "--tau",
        "1/sqrt(n)",
    ]
    expected = ridgesim.predict(
        SpectrumFormula("min(1, 40/i^2)"), ridgesim.PowerDecay(1), 40, 1 / 40, 40**-0.5
    )
    assert f"{expected.risk_theory[0]:.7g}"[:7] in cli(
        "predict", *options, "-n", 40, "--lam", "1/n"
    )
    spectra = [
        {"kind": "eigenvalues", "values": [1, "1/n"], "multiplicities": [5, "n^1.5"]},
        {"kind": "formula", "sigma": "1/(i + n)^2"},
    ]
    config = write_config(spectrum=spectra, tau="1/sqrt(n)", trials=2)
    for shard in range(2):
        cli("run", config, "--shard", f"{shard}/2")
    cli("merge", "results/study")
    same_rows(ridgesim.load("results/study").trials, ridgesim.sweep(config, "whole").trials)


@pytest.mark.parametrize(
    "make",
    [
        lambda formula: ridgesim.PowerLaw(formula),
        lambda formula: ridgesim.Ar1(formula, d=3),
        lambda formula: ridgesim.Eigenvalues([1, formula]),
        lambda formula: ridgesim.SphereKernel("relu", formula),
    ],
)
@pytest.mark.parametrize(("formula", "message"), [("1/n", "until n is known"), ("1/a", "name 'a'")])
def test_a_spectrum_of_formulas_has_no_eigenvalues_yet(make, formula, message):
    with pytest.raises(ridgesim.InputError, match=message):
        make(formula).at(1)
