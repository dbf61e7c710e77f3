"""Formulas in i against many-digit arithmetic, and their sums against sums of every term."""

import math

import mpmath
import numpy as np
import pytest

import ridgesim
from ridgesim import PowerLaw, SignalFormula, SpectrumFormula, TopK
from ridgesim.model.formulas import Expression
from ridgesim.model.index_formula import signs_and_logs
from ridgesim.model.series import Series
from tests.helpers import close
from tests.oracle import dense_theory

INDICES = np.concatenate([np.arange(1.0, 13), [99, 101, 2000], np.geomspace(1e4, 1e250, 30) // 1])
THEORY = ["lam_star", "variance_theory", "bias_theory"]
log, exp, sqrt = mpmath.log, mpmath.exp, mpmath.sqrt


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("(2^i <= 8)", lambda i: i <= 3),
        ("(i^i < 27) + (10^-i >= 1e-4)", lambda i: int(i < 3) + int(i <= 4)),
        ("(2^i > 8)*3*i <= 6000", lambda i: i <= 2000),
        ("ceil(2^-i) + floor(3^i/27)*(i < 9)", lambda i: 1 + (3 ** int(i) // 27 if i < 9 else 0)),
        ("(i - 10)^3/i^5", lambda i: (i - 10) ** 3 / i**5),
        ("log(1 + 1/i)^2", lambda i: log(1 + 1 / i) ** 2),
        ("log2((i^2 + 1)/i^2)", lambda i: log(1 + i**-2, 2)),
        ("log(i + 1) - log(i)", lambda i: log(i + 1) - log(i)),
        ("1 - exp(-1/i^2)", lambda i: 1 - exp(-1 / i**2)),
        ("2^(1/i) - 1", lambda i: 2 ** (1 / i) - 1),
        ("1/i - 1/(i + 1)", lambda i: 1 / i - 1 / (i + 1)),
        ("sqrt(i) - sqrt(i + 1)", lambda i: sqrt(i) - sqrt(i + 1)),
        ("exp(-800)/i", lambda i: exp(-800) / i),
        ("(1 + 1/i)^i", lambda i: (1 + 1 / i) ** i),
        ("(1 + 1/i)^-5000", lambda i: (1 + 1 / i) ** -5000),
        ("1 - i/(i + 3)", lambda i: 3 / (i + 3)),
        ("(2^i == 8) + (i == 2000)", lambda i: i in (3, 2000)),
        ("tanh(1/i^2)", lambda i: mpmath.tanh(i**-2)),
        ("1/i - tanh(1/i)", lambda i: 1 / i - mpmath.tanh(1 / i)),
        ("1 + tanh(-log(i))", lambda i: 2 / (i**2 + 1)),
        ("tanh(1 + 1/i) - tanh(1)", lambda i: mpmath.tanh(1 + 1 / i) - mpmath.tanh(1)),
        ("erf(-1/i^3)", lambda i: mpmath.erf(-(i**-3))),
        ("1 - erf(sqrt(log(i)))", lambda i: mpmath.erfc(sqrt(log(i)))),
        ("sin(1/i^2)", lambda i: mpmath.sin(i**-2)),
        ("1 - cos(1/i)", lambda i: 1 - mpmath.cos(1 / i)),
        ("cos(log(i))", lambda i: mpmath.cos(log(i))),
        ("max(i^-2, 1e-3*i^-1.5)", lambda i: max(i**-2, i**-1.5 / 1000)),
    ],
)
def test_each_value_has_its_digits(text, exact):
    signs, logs = signs_and_logs(Expression(text, ("i",)), INDICES)
    with mpmath.workdps(600):
        values = [mpmath.mpf(exact(mpmath.mpf(i))) for i in INDICES]
        expected = [float(log(abs(value))) for value in values]
    assert signs.tolist() == [mpmath.sign(value) for value in values]
    np.testing.assert_allclose(logs, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("beta", "values"),
    [
        ("(2^i <= 8)", [1, 1, 1]),
        ("exp(-(i-10)^2)", np.exp(-((np.arange(1, 40) - 10.0) ** 2))),
        ("(i-4)*exp(-(i-4)^2)", np.arange(-3, 30) * np.exp(-(np.arange(-3.0, 30) ** 2))),
    ],
)
def test_a_signal_whose_parts_overflow_far_down(beta, values):
    signals = [SignalFormula(beta), ridgesim.Coefficients(values)]
    close(*ridgesim.predict(PowerLaw(2), signals, 10).bias_theory)


@pytest.mark.parametrize("centre", [100_000, 131_100, 262_000, 777_777.5])
@pytest.mark.parametrize(
    ("beta", "values"),
    [
        ("((i-{c})^2 < 25)", lambda t: t**2 < 25),
        ("(i^2 - 2*{c}*i + {c}^2 < 25)", lambda t: t**2 < 25),
        ("1e-3 + (i == ceil({c}))", lambda t: 1e-3 + ((t >= 0) & (t < 1))),
        ("1 - tanh(i - {c})^2", lambda t: 1 - np.tanh(t) ** 2),
        ("exp(-(i-{c})^2/8)", lambda t: np.exp(-(t**2) / 8)),
        ("1e-3 + 1/(1 + (i-{c})^8)", lambda t: 1e-3 + 1 / (1 + t**8)),
        ("max(0, 3 - abs(i - {c}))", lambda t: np.maximum(0, 3 - np.abs(t))),
    ],
)
def test_a_narrow_bump_is_found_anywhere(beta, values, centre):
    i = np.arange(1.0, 10**6 + 1)
    series = SignalFormula(beta.format(c=centre)).on(PowerLaw(1, d=10**6))
    close(math.exp(series.log_total()), (values(i - centre) ** 2.0 / i).sum())


@pytest.mark.parametrize(
    ("sigma", "exact"),
    [
        ("1 - cos(1/i)", lambda i: 1 - mpmath.cos(1 / i)),
        ("sin(1/i)*tanh(1/i)", lambda i: mpmath.sin(1 / i) * mpmath.tanh(1 / i)),
        ("1 - tanh(i/3)", lambda i: 1 - mpmath.tanh(i / 3)),
        ("erf(i^-2) + (i == 1)", lambda i: mpmath.erf(i**-2) + (i == 1)),
    ],
)
def test_smooth_functions_are_summed_to_infinity(sigma, exact):
    trace = math.exp(Series(SpectrumFormula(sigma)).log_total())
    close(trace, float(exact(1) + mpmath.nsum(exact, [2, mpmath.inf])))


def test_a_wave_is_summed_at_a_finite_d_and_refused_without_one():
    i = np.arange(1.0, 5001)
    series = SignalFormula("sin(i)").on(PowerLaw(2, d=5000))
    close(math.exp(series.log_total()), (np.sin(i) ** 2 / i**2).sum())
    with pytest.raises(ValueError, match="too rough"):
        ridgesim.predict(PowerLaw(2), SignalFormula("sin(i)"), 10)


def test_a_window_past_the_last_whole_number_of_float64():
    series = SignalFormula("(i > 1e20)*(i < 1.001e20)").on(PowerLaw(2))
    close(math.exp(series.log_total()), 1e-20 - 1 / 1.001e20)


def test_a_narrow_bump_in_a_spectrum_is_refused():
    with pytest.raises(ValueError, match="rises"):
        SpectrumFormula("i^-2 + ((i - 100000)^2 < 25)")


def test_a_spectrum_whose_terms_cancel():
    # The terms past these act only through their sum.
    i = np.arange(1.0, 10**5 + 1)
    sigma, counts = (
        np.append(np.log1p(1 / i) ** 2, 1e-20),
        np.append(np.ones_like(i), 1e20 / (1e5 + 1)),
    )
    expected = dense_theory(sigma, np.arange(len(sigma)) < 3, 10, 0, counts)
    close(ridgesim.predict(SpectrumFormula("log(1+1/i)^2"), TopK(3), 10)[THEORY].iloc[0], expected)


def test_a_trace_that_cancels_and_lies_past_float64():
    # The terms telescope: each is 1/log(i + 1) − 1/log(i + 2).
    spectrum = SpectrumFormula("log(1 + 1/(i + 1))/(log(i + 1)*log(i + 2))")
    close(math.exp(Series(spectrum).log_total()), 1 / math.log(2))


def test_a_count_between_zero_and_one_is_one():
    sizes = [10, 40, 260]
    for trials in (0, 1):
        config = {"spectrum": PowerLaw(2, d="0.01*n"), "signal": TopK("n/1000"), "n": sizes}
        table = ridgesim.sweep(config | {"trials": trials}).summary
        assert table.d.tolist() == [1, 1, 3]
        assert table.k.tolist() == [1, 1, 1]
    assert ridgesim.predict(PowerLaw(2, d="0.01*n"), TopK(1), sizes).d.tolist() == [1, 1, 3]
    with pytest.raises(ValueError, match=r"at n = 10: d must be a whole number .* got -5"):
        ridgesim.predict(PowerLaw(2, d="n - 15"), TopK(1), sizes)
