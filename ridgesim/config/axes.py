"""Reading an axis of the grid: one value, a list or a range, of numbers or of kinds.

A kind is a named choice with parameters, such as `{kind: power_law, alpha: 2}`. Each numeric
parameter may itself be a list or a range, and the entry then stands for every combination.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import Any, get_args

import numpy as np

from ridgesim.common.values import number, show, whole
from ridgesim.config.arrays import READING_KEYS, array_parameters
from ridgesim.config.document import Node
from ridgesim.errors import InputError, unknown
from ridgesim.estimators import Estimator, own
from ridgesim.model.empirical import Eigenvalues
from ridgesim.model.formulas import Expression, has_names, is_formula, number_or_formula
from ridgesim.model.kind import Kind
from ridgesim.model.signals import Coefficients, Signal
from ridgesim.model.spectrum import Spectrum
from ridgesim.rules import Rule
from ridgesim.rules.given import Decaying, Fixed, Scaled
from ridgesim.rules.predicted import Edge, Optimal

LONGEST = 100_000
"""The most values on one axis."""
NEEDED_BY_RANGE = ("from", "to", "count")
RANGE = (*NEEDED_BY_RANGE, "spacing")
RULE_KEYS = ("nu", "edge", "scale", "decay")
"""The keys that make a mapping under `lambda` a rule, and not a range."""
TEXT_PARAMETERS = ("name", "headings")
RANGE_DIGITS = 12
"""So many digits give tidy labels, and the same values on every machine."""
ROUND_OFF = 1e-14
"""A value of a linear range that is below this share of its width was meant to be zero."""
BARE_ARRAYS: dict[type[Kind], type[Kind]] = {Spectrum: Eigenvalues, Signal: Coefficients}
"""The kind that plain numbers stand for."""


@dataclass(frozen=True)
class Axis:
    """Values that are counted before they are made, so that a huge grid is refused at once."""

    size: int
    make: Callable[[], list[Any]]

    @classmethod
    def of_one(cls, value: Any) -> "Axis":
        """Return the axis that holds only `value`."""
        return cls(1, lambda: [value])


def scalar(node: Node, read: Callable[[Any], float] = number) -> float:
    """Read one number, which `read` checks."""
    value = _number_or_formula(node, read, is_formula(node.value))
    if isinstance(value, Expression):
        raise node.error(f"{node.key} cannot depend on {min(value.names)}, got {node.shown}")
    return value


def scalar_or_formula(node: Node, read: Callable[[Any], float]) -> Expression | float:
    """Read a formula with names in it, or else one number, which `read` checks."""
    return _number_or_formula(node, read, is_formula(node.value) or has_names(node.value))


def sample_size(node: Node, read: Callable[[Any], float]) -> Expression | float:
    """Read one n, which is a number or a formula in anything but n."""
    size = scalar_or_formula(node, read)
    if not isinstance(size, Expression):
        return size
    if "n" in size.names:
        raise node.error(f"{node.key} cannot depend on n, got {node.shown}")
    return Expression(size, variables=())


def _number_or_formula(
    node: Node, read: Callable[[Any], float], as_formula: bool
) -> Expression | float:
    """Return the node's formula, if it may be one and is, and otherwise its checked number."""
    value = node.value
    if as_formula:
        with node.blamed():
            value = number_or_formula(value)
    if isinstance(value, Expression):
        return value
    try:
        return read(value)
    except InputError as error:
        raise node.error(f"{node.key} {error}, got {node.shown}") from None


def values(node: Node, rounded: bool = False) -> Axis:
    """Read an axis of Nodes. Each range is written out, and `rounded` to whole numbers or not."""

    def read(item: Node) -> Axis:
        return _range(item, rounded) if item.is_mapping else Axis.of_one(item)

    return _joined(node, read)


def _joined(node: Node, read: Callable[[Node], Axis]) -> Axis:
    """Read each entry of a list in turn as a part of one axis. Stop as soon as it is too long."""
    if node.is_list:
        _require_short(node.length, node)
    parts = []
    size = 0
    for item in node.items():
        parts.append(read(item))
        size += parts[-1].size
        _require_short(size, node)
    return Axis(size, lambda: [value for part in parts for value in part.make()])


def _require_short(size: int, node: Node) -> None:
    if size > LONGEST:
        raise node.error(f"an axis holds at most {LONGEST:,} values, but this reaches {size:,}")


def _range(node: Node, rounded: bool) -> Axis:
    """Read `{from, to, count, spacing}` as an axis of Nodes."""
    entries = node.entries(RANGE)
    for key in NEEDED_BY_RANGE:
        if key not in entries:
            raise node.error(f"a range needs from, to and count, but {node.shown} has no {key}")

    start = scalar(entries["from"])
    stop = scalar(entries["to"])
    count = int(scalar(entries["count"], whole))
    is_log = "spacing" in entries and entries["spacing"].word(["linear", "log"]) == "log"
    if is_log and min(start, stop) <= 0:
        raise node.error(f"log spacing needs positive ends, got {show(min(start, stop))}")
    if count == 1 and start != stop:
        raise entries["count"].error(f"count 1 cannot reach from {show(start)} to {show(stop)}")

    def make() -> list[Node]:
        spaced = _spaced(start, stop, count, is_log)
        if rounded:
            spaced = [float(round(value)) for value in spaced]
        return [node.child(value, node.key) for value in spaced]

    return Axis(count, make)


def _spaced(start: float, stop: float, count: int, is_log: bool) -> list[float]:
    """Return evenly spaced values. The ends are exact, and those between them are tidied."""
    if count == 1:
        return [start]
    if is_log:
        exact = np.geomspace(start, stop, count)
    else:
        exact = np.linspace(start, stop, count)
        exact[np.abs(exact) < ROUND_OFF * abs(stop - start)] = 0
    between = [float(f"{value:.{RANGE_DIGITS}g}") for value in exact[1:-1].tolist()]
    return [start, *between, stop]


def kinds(node: Node, base: type[Kind]) -> Axis:
    """Read an axis of pairs: a kind below `base`, and the Node that it came from."""
    if base in BARE_ARRAYS and _is_bare_array(node):
        return _family(BARE_ARRAYS[base], {"values": node}, node)
    return _joined(node, lambda item: _entry(item, base))


def _is_bare_array(node: Node) -> bool:
    """Say whether a value from Python is an array, or a list of numbers."""
    if hasattr(node.value, "ndim"):
        return True
    return node.is_list and isinstance(next(iter(node.value), None), Real)


def _entry(node: Node, base: type[Kind]) -> Axis:
    """Read one entry of an axis of kinds: an object, a kind's name, or a mapping."""
    if isinstance(node.value, base):
        return Axis.of_one((node.value, node))

    _refuse_other_objects(node, base)
    if base is Estimator and own.is_own_estimator(node.value):
        with node.blamed():
            return Axis.of_one((own.OwnEstimator(node.value), node))

    known = base.kinds()
    entries = node.entries() if node.is_mapping else {"kind": node}
    if own.STORED_AS in entries:
        label = entries[own.STORED_AS].plain
        raise node.error(f"{label} was given as a Python object: run the script that gave it again")
    if "kind" not in entries:
        raise node.error(f"{node.shown} needs a kind, one of {', '.join(known)}")
    name = _kind_name(entries.pop("kind"), known)
    return _family(known[name], entries, node)


def _kind_name(node: Node, known: dict[str, Any]) -> str:
    """Read the name of a kind. In a file, an unknown one may be the user's own."""
    try:
        return node.word(known)
    except InputError as error:
        if not node.place:
            raise
        advice = "A kind of your own needs --import FILE"
        raise InputError(f"{error}. {advice}", located=True) from None


def _refuse_other_objects(node: Node, base: type[Kind]) -> None:
    """Explain two slips in Python: a class that was not called, and arguments out of order."""
    value = node.value
    if isinstance(value, type) and issubclass(value, base):
        name = value.__name__
        raise node.error(f"{name} is a class: call it with its parameters, as in {name}(…)")
    if isinstance(value, Kind):
        raise node.error(
            f"{node.key} cannot be {value.label}, which is no {base.__name__}: "
            "check the order of the arguments"
        )


def _family(cls: type[Kind], entries: dict[str, Node], node: Node) -> Axis:
    """Return an axis with one `cls` for each combination of its numeric parameters."""
    _check_parameters(cls, entries)
    never_axes = (*cls.arrays, *READING_KEYS, *TEXT_PARAMETERS)
    axes = {
        key: values(entry, rounded=key in cls.counts)
        for key, entry in entries.items()
        if key not in never_axes
    }

    def make() -> list[tuple[Kind, Node]]:
        arrays, array_nodes = array_parameters(cls, entries, node)
        if "name" in entries:
            arrays["name"] = str(entries["name"].plain)
        family = []
        for combination in product(*(axis.make() for axis in axes.values())):
            chosen = dict(zip(axes, combination, strict=True))
            numbers = {key: entry.plain for key, entry in chosen.items()}
            origin = Node(array_nodes | chosen, node.key, node.place, node.folder)
            with origin.blamed():
                family.append((cls(**arrays, **numbers), origin))
        return family

    return Axis(math.prod(axis.size for axis in axes.values()), make)


def _check_parameters(cls: type[Kind], entries: dict[str, Node]) -> None:
    """Refuse a parameter that `cls` does not have, or that has no value."""
    valid = list(cls.model_fields)
    if cls.arrays:
        valid += READING_KEYS
    for key, entry in entries.items():
        if key not in valid:
            raise entry.error(unknown(f"{cls.kind} parameter", key, valid))
        if entry.value is None and not _may_be_null(cls, key):
            raise entry.error(f"{entry.key} needs a value")


def _may_be_null(cls: type[Kind], key: str) -> bool:
    """Say whether null is a choice for a parameter, and other than leaving it out."""
    field = cls.model_fields.get(key)
    if field is None or field.default is None:
        return False
    return type(None) in get_args(field.annotation)


def penalties(node: Node, names: Collection[str] = ()) -> Axis:
    """Read an axis of pairs: a rule for λ, and its Node. A word among `names` is a formula."""
    return _joined(node, lambda item: _penalty(item, names))


def _penalty(node: Node, names: Collection[str]) -> Axis:
    """Read one entry under `lambda`: an object, a rule, a number, a formula or a range."""
    if isinstance(node.value, Rule):
        return Axis.of_one((node.value, node))
    if node.is_list:
        raise node.error(f"a list cannot hold a list, got {node.shown}")

    entries = node.entries([*RANGE, *RULE_KEYS, "name"]) if node.is_mapping else {}
    if "nu" in entries:
        return _family(Scaled, entries, node)
    if "edge" in entries:
        return _family(Edge, entries, node)
    if "scale" in entries or "decay" in entries:
        return _family(Decaying, entries, node)

    is_word = isinstance(node.value, str) and node.value.isidentifier()
    if is_word and node.value not in ("n", "d", *names):
        return Axis.of_one((_named_rule(node, names), node))

    def fixed() -> Axis:
        return _family(Fixed, {"lam": node}, node)

    # One value counts as 1 without being read, so a long list of them is counted quickly.
    return fixed() if node.is_mapping else Axis(1, lambda: fixed().make())


def _named_rule(node: Node, names: Collection[str]) -> Kind:
    """Read a rule that is one word, such as `optimal`."""
    known = Optimal.kinds()
    word = node.value.lower()
    if word not in known:
        forms = ["a number", "a formula in n", *names, *known, "{nu: ν}", "{edge: c}"]
        raise node.error(unknown("rule", node.value, forms))
    return known[word]()
