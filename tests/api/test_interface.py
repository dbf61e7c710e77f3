"""What `import ridgesim` offers, and what it says of itself."""

import doctest
import inspect
import pydoc
import re
import traceback
import typing

import pytest

import ridgesim
from ridgesim import Coefficients, Design, Estimator, PowerLaw, Signal, Spectrum

EXPORTS = {name: getattr(ridgesim, name) for name in ridgesim.__all__}
KINDS = [
    c
    for base in (Spectrum, Signal, Design, Estimator)
    for c in base.kinds().values()
    if c.built_in()
]
FUNCTIONS = [value for value in EXPORTS.values() if inspect.isfunction(value)]


def test_every_kind_is_exported():
    assert {cls.__name__ for cls in KINDS} < set(EXPORTS)


@pytest.mark.parametrize("public", [*FUNCTIONS, *KINDS], ids=lambda public: public.__name__)
def test_each_docstring_names_its_parameters_and_has_an_example_that_works(public):
    text = inspect.getdoc(public)
    listed = re.split(r"Returns\n|Examples\n", text.partition("Parameters\n")[2])[0]
    names = re.findall(r"\w+", " ".join(re.findall(r"^[*\w].*", listed, re.MULTILINE)))
    shared = {"name"} - set(names) if public in KINDS else set()  # Every kind takes a name.
    assert sorted([*names, *shared]) == sorted(inspect.signature(public).parameters)
    example = doctest.DocTestParser().get_doctest(text, dict(EXPORTS), public.__name__, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_no_argument_is_typed_as_anything(function):
    for parameter in inspect.signature(function).parameters.values():
        assert parameter.annotation not in (typing.Any, parameter.empty)


def test_help_opens_with_the_signature_and_the_parameters():
    PowerLaw(2)  # pydantic finishes a class at its first use, and the signature must survive that.
    text = pydoc.render_doc(PowerLaw, renderer=pydoc.plaintext)
    first_screen = "\n".join(text.splitlines()[:40])
    assert "PowerLaw(alpha, *, d=inf, d_over_n=None, name=None)" in first_screen
    assert "The exponent, from 0." in first_screen


def test_parameters_may_be_given_in_order():
    assert PowerLaw(2, d=9) == PowerLaw(d=9, alpha=2)
    assert Coefficients([1], "function").scale == "function"
    with pytest.raises(ValueError, match="too many positional"):
        PowerLaw(2, 9)
    with pytest.raises(ValueError, match=r'"kind": "power_law", "alpha": \[1.5, 2\]'):
        PowerLaw(alpha=[1.5, 2])


def test_a_traceback_names_input_error():
    with pytest.raises(ridgesim.InputError) as caught:
        ridgesim.predict(PowerLaw(2), [1], n=-1)
    assert traceback.format_exception(caught.value)[-1].startswith("ridgesim.errors.InputError: n")
