import numpy as np
import pytest

import ridgesim
from ridgesim import Coefficients, Eigenvalues, LogPower, PowerDecay, PowerLaw, Source, TopK
from ridgesim.model.series import Series
from tests.helpers import close
from tests.oracle import dense_theory

i = np.arange(1.0, 3001)
SIGMA = i**-1.5


@pytest.mark.parametrize(
    ("signal", "beta"),
    [
        (TopK(k=2500), 1.0 * (i <= 2500)),
        (TopK(k=4, norm=3), 1.5 * (i <= 4)),
        (PowerDecay(exponent=-0.3), i**0.3),
        (PowerDecay(exponent=1, power=2), np.sqrt(2 / (SIGMA @ i**-2)) / i),
        (Source(r=0.7), np.sqrt(SIGMA**0.4 / i)),
        (Coefficients(values=[0, -2, 3]), np.pad([0, -2, 3], (0, 2997))),
        (Coefficients(values=np.cos(i), scale="function"), np.cos(i) / np.sqrt(SIGMA)),
    ],
    ids=lambda value: getattr(value, "kind", ""),
)
def test_each_signal_is_its_formula(signal, beta):
    bias = ridgesim.predict(PowerLaw(alpha=1.5, d=3000), signal, 200).bias_theory
    close(bias, dense_theory(SIGMA, beta, 200, 0)[2], 1e-10)


def test_a_coefficient_carries_its_whole_level():
    spectrum = Eigenvalues(values=[0.1, 1], multiplicities=[30, 4])
    beta = np.pad([2.0], (0, 33)) + 3 * (np.arange(34) == 9)
    expected = dense_theory(np.repeat([1, 0.1], [4, 30]), beta, 10, 0)[2]
    close(ridgesim.predict(spectrum, Coefficients(values=[3, 2]), 10).bias_theory, expected)


@pytest.mark.parametrize(
    ("spectrum", "signal", "message"),
    [
        (PowerLaw(alpha=2), PowerDecay(exponent=-0.5), "infinite βᵀΣβ"),
        (LogPower(alpha=2), PowerDecay(exponent=-0.01), "infinite βᵀΣβ"),
        (PowerLaw(alpha=2), Source(r=0), "infinite βᵀΣβ"),
        (PowerLaw(alpha=2), PowerDecay(exponent=0.5, norm=1), "infinite ‖β‖₂"),
        (ridgesim.Exponential(rate=1), Source(r=0.5, norm=1), "infinite ‖β‖₂"),
        (PowerLaw(alpha=2), Coefficients(values=[0], norm=1), "is zero"),
        (PowerLaw(alpha=2, d=5), TopK(k=6), "at most d = 5"),
        (PowerLaw(alpha=2, d=2), Coefficients(values=[1, 2, 3]), "too many"),
        (PowerLaw(alpha=2), "fitted", "needs a data or kernel spectrum"),
    ],
)
def test_impossible_signals_are_refused(spectrum, signal, message):
    with pytest.raises(ValueError, match=message):
        ridgesim.predict(spectrum, signal, 10)


def test_a_users_signal_with_no_parameter_and_infinite_power_is_refused():
    class FlatFunction(ridgesim.Signal):
        def shape(self, spectrum):
            return Series(spectrum, power=0)

    with pytest.raises(ridgesim.InputError, match="infinite βᵀΣβ"):
        ridgesim.predict(ridgesim.PowerLaw(2), FlatFunction(), 10)
