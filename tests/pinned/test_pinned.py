"""A value, or the plan that draws it, changes only on purpose."""

import json

import pytest

from ridgesim.engines.base import NUMERICS
from tests.helpers import close
from tests.pinned import cases

STORED = json.loads(cases.STORED.read_text())


def test_the_rows_were_stored_by_these_numerics():
    assert STORED["numerics"] == NUMERICS


@pytest.mark.parametrize("name", cases.CASES)
def test_rows_and_plans_are_as_stored(name):
    found = cases.rows(name)
    assert list(found) == list(STORED[name])
    for column, expected in STORED[name].items():
        if column in cases.PLAN:
            assert found[column] == expected
        else:
            close(found[column], expected)
