"""Numbers as the printed tables and the verdict write them."""

import pytest

from ridgesim.tables.digits import significant


@pytest.mark.parametrize(
    ("value", "digits", "text"),
    [
        (143.2, 2, "140"),
        (99.7, 2, "100"),
        (-54782.0, 4, "-54780"),
        (1.5, 4, "1.500"),
        (2.34e7, 2, "2.3e+07"),
        (2.34e-7, 2, "2.3e-07"),
    ],
)
def test_only_an_extreme_number_gets_an_exponent(value, digits, text):
    assert significant(value, digits) == text
