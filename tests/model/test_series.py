import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ridgesim import Eigenvalues, Exponential, Isotropic, LogPower, PowerLaw, Staircase
from ridgesim.model.series import Series
from ridgesim.numerics.measure import Measure
from tests.helpers import close

D = 200_003
i = np.arange(1.0, D + 1)
SPECTRA = [
    (PowerLaw(alpha=0.4, d=D), i**-0.4),
    (PowerLaw(alpha=12, d=D), i**-12),
    (LogPower(alpha=1.5, d=D), 1 / i / (1 + np.log(i)) ** 1.5),
    (Exponential(rate=1e-3, d=D), np.exp(-1e-3 * (i - 1))),
    (Staircase(p=4, q=3, d=D), 4.0 ** -np.searchsorted(3 ** np.arange(1, 20), i, side="right")),
    (Staircase(p=2, q=1.5, d=D), 2.0 ** -np.floor(np.log(i) / np.log(1.5))),
    (Isotropic(d=D), 1 + 0 * i),
    (Eigenvalues(values=i[::-1] ** -1.3), i**-1.3),
    (Eigenvalues(values=[1e-3, 2], multiplicities=[D - 40, 40]), np.where(i <= 40, 2, 1e-3)),
]


@pytest.mark.parametrize(("spectrum", "sigma"), SPECTRA, ids=[s.label for s, _ in SPECTRA])
@pytest.mark.parametrize(("power", "decay"), [(1, 0), (1, 1.4), (0.6, 1), (-1, 2)])
def test_sums_match_adding_every_term(spectrum, sigma, power, decay):
    series, terms = Series(spectrum, power, decay), sigma**power * i**-decay
    after = np.array([0, 7, 1000, 150_000.0])
    close(np.exp(series.log_tails(after)), [terms[int(k) :].sum() for k in after], 1e-11)
    if power > 0:
        values, weights = series.measure(x := sigma[3000]).points
        close(weights @ (x / (values + x)) ** 2, terms @ (x / (sigma + x)) ** 2, 1e-10)


@pytest.mark.parametrize(
    ("series", "total"),
    [
        (Series(PowerLaw(alpha=1.001)), mpmath.zeta(1.001)),
        (Series(PowerLaw(alpha=2), 0.002, 1), mpmath.zeta(1.004)),
        (Series(Staircase(p=2.01, q=2)), 1 / (1 - 2 / 2.01)),
        (Series(Staircase(p=3, q=2), 0, 1.5), mpmath.zeta(1.5)),
        (Series(Exponential(rate=1e-9)), -1 / np.expm1(-1e-9)),
        (Series(Exponential(rate=0.5), 0, 2), np.pi**2 / 6),
    ],
)
def test_infinite_sums_match_closed_forms(series, total):
    close(np.exp(series.log_total()), float(total), 1e-11)


def test_a_slow_log_power_sum_matches_its_integral():
    start = 1e9
    tail = mpmath.quad(
        lambda t: mpmath.exp(-0.01 * t) / (1 + t) ** 2, [np.log(start + 0.5), 1e2, 1e3, 1e5]
    )
    close(np.exp(Series(LogPower(alpha=2), 1, 0.01).log_total(start)), float(tail), 1e-11)


@given(st.lists(st.floats(0.01, 1), min_size=1, max_size=30), st.integers(1, 5))
def test_a_gauss_rule_keeps_the_moments(values, order):
    measure = Measure.of((np.array(values), np.ones(len(values))))
    rule = measure.gauss(order)
    assert len(rule) <= order
    for power in range(2 * order):
        close(rule.weights @ rule.values**power, np.sum(np.array(values) ** power))


@pytest.mark.parametrize("alpha", [1.001, 2, 7.5])
@pytest.mark.parametrize("after", [3, 8191, 8192, 10**5, 10**20])
def test_a_power_laws_tail_is_hurwitzs_zeta(alpha, after):
    with mpmath.workdps(60):
        expected = float(mpmath.log(mpmath.zeta(alpha, after + 1)))
    found = Series(PowerLaw(alpha)).log_total(after)
    assert found == pytest.approx(expected, rel=1e-14, abs=1e-14)
