"""The one test by which every engine accepts a reduced spectrum."""

import numpy as np
import pytest

from ridgesim import PowerLaw
from ridgesim.model.series import Series
from ridgesim.sampler.closeness import (
    CARRIER_KURTOSIS,
    TOLERANCE,
    compare,
    has_gaussian_tail,
    narrowest,
    spread_differs,
)

TRUE = np.ones((2, 3))


def test_the_point_with_the_largest_change_fails_before_any_spread_is_worked_out():
    reduced = TRUE + TOLERANCE * np.array([[0, 2, 0], [0.5, 0, -3]])
    found = compare(reduced, TRUE, lambda: pytest.fail("the spread was not needed"))
    assert found.failing_point == 2 and not found.fails_on_spread
    assert found.errors == pytest.approx(TOLERANCE * np.array([0.5, 2, 3]))


def test_right_means_do_not_excuse_a_wrong_spread():
    spreads = TRUE * [1.005, 1.02, 1]
    found = compare(TRUE, TRUE, lambda: spread_differs(spreads, TRUE))
    assert found.failing_point == 1 and found.fails_on_spread
    assert compare(TRUE, TRUE, lambda: spread_differs(TRUE * 1.005, TRUE)).passes


def test_an_engines_other_error_shares_the_tolerance():
    reduced = TRUE + 0.6 * TOLERANCE
    assert compare(reduced, TRUE, None).passes
    assert not compare(reduced, TRUE, None, other_error=0.6 * TOLERANCE).passes


def test_nan_fails_and_a_true_zero_or_infinity_cannot():
    assert not compare(TRUE * np.nan, TRUE, None).passes
    assert compare(TRUE, TRUE * [0, np.inf, 1], None).passes


@pytest.mark.parametrize(("least", "expected"), [(1, 32), (40, 64), (128, 128), (129, None)])
def test_the_narrowest_width_that_succeeds_is_found(least, expected):
    assert narrowest([32, 64, 128], lambda width: width if width >= least else None) == expected


@pytest.mark.parametrize("beside", [0, 1e-3])
def test_a_tail_is_gaussian_when_its_fourth_powers_are_small(beside):
    energy = np.arange(1.0, 5001) ** -2
    columns = np.array([1, 10, 40, 100, 1000, 4900, 5000])
    expected = [
        np.sum(energy[m:] ** 2) <= CARRIER_KURTOSIS * max(energy[m:].sum(), beside) ** 2
        for m in columns
    ]
    assert any(expected) and not all(expected)
    assert has_gaussian_tail(Series(PowerLaw(2, d=5000)), columns, beside).tolist() == expected
