"""Axes: one value, a list, or a range, of numbers or of kinds."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import Any

import numpy as np

from ridgesim.common.values import number, show, whole
from ridgesim.config.arrays import READING_KEYS, array_parameters
from ridgesim.config.document import Node
from ridgesim.errors import InputError, unknown
from ridgesim.model.empirical import Eigenvalues
from ridgesim.model.formulas import Expression, is_formula, number_or_formula
from ridgesim.model.kind import Kind
from ridgesim.model.penalties import Decaying, Edge, Fixed, Optimal, Penalty, Scaled
from ridgesim.model.signals import Coefficients, Signal
from ridgesim.model.spectrum import Spectrum

LONGEST = 100_000
RANGE = ("from", "to", "count", "spacing")
BARE_ARRAYS: dict[type[Kind], type[Kind]] = {Spectrum: Eigenvalues, Signal: Coefficients}


def scalar(node: Node, read: Callable[[Any], float] = number) -> float:
    if isinstance(found := scalar_or_formula(node, read), Expression):
        raise node.error(f"{node.key} cannot depend on n, got {node.shown}")
    return found


def scalar_or_formula(node: Node, read: Callable[[Any], float]) -> Expression | float:
    with node.blamed():
        value = number_or_formula(node.value) if is_formula(node.value) else node.value
    try:
        return value if isinstance(value, Expression) else read(value)
    except InputError as error:
        raise node.error(f"{node.key} {error}, got {node.shown}") from None


@dataclass(frozen=True)
class Axis:
    """Values that are counted before they are made, so that a huge grid is refused at once."""

    size: int
    make: Callable[[], list[Any]]

    @classmethod
    def joined(cls, parts: list["Axis"]) -> "Axis":
        return cls(sum(part.size for part in parts), lambda: [v for p in parts for v in p.make()])


def _single(value: Any) -> Axis:
    return Axis(1, lambda: [value])


def values(node: Node, rounded: bool = False) -> Axis:
    """An axis of Nodes, with each range written out."""
    if node.is_list and len(node.value) > LONGEST:
        raise node.error(f"an axis holds at most {LONGEST:,} values, got {len(node.value):,}")
    axis = Axis.joined([_range(v, rounded) if v.is_mapping else _single(v) for v in node.items()])
    if axis.size > LONGEST:
        raise node.error(f"an axis holds at most {LONGEST:,} values, got {axis.size:,}")
    return axis


def _range(node: Node, rounded: bool) -> Axis:
    entries = node.entries(RANGE)
    for key in RANGE[:3]:
        if key not in entries:
            raise node.error(f"a range needs from, to and count, but {node.shown} has no {key}")
    start, stop = scalar(entries["from"]), scalar(entries["to"])
    count = int(scalar(entries["count"], whole))
    log = "spacing" in entries and entries["spacing"].word(["linear", "log"]) == "log"
    if log and min(start, stop) <= 0:
        raise node.error(f"log spacing needs positive ends, got {show(min(start, stop))}")
    if count == 1 and start != stop:
        raise entries["count"].error(f"count 1 cannot reach from {show(start)} to {show(stop)}")

    def make() -> list[Node]:
        # Twelve digits give tidy labels, and the same values on every machine.
        spaced = (np.geomspace if log else np.linspace)(start, stop, count).tolist()
        tidy = [0.0 if abs(v) < 1e-14 * abs(stop - start) and not log else v for v in spaced]
        found = [start, *(float(f"{v:.12g}") for v in tidy[1:-1]), stop]
        return [node.child(float(round(v)) if rounded else v, node.key) for v in found[:count]]

    return Axis(count, make)


def kinds(node: Node, base: type[Kind]) -> Axis:
    """An axis of (kind, the Node that it came from), for the kinds below `base`."""
    numeric = node.is_list and len(node.value) and isinstance(next(iter(node.value)), Real)
    if base in BARE_ARRAYS and (hasattr(node.value, "ndim") or numeric):
        return _family(BARE_ARRAYS[base], {"values": node}, node)
    return Axis.joined([_entry(item, base) for item in node.items()])


def _entry(node: Node, base: type[Kind]) -> Axis:
    if isinstance(node.value, base):
        return _single((node.value, node))
    entries = node.entries() if node.is_mapping else {"kind": node}
    if "kind" not in entries:
        raise node.error(f"{node.shown} needs a kind, one of {', '.join(base.kinds())}")
    return _family(base.kinds()[entries.pop("kind").word(base.kinds())], entries, node)


def _family(cls: type[Kind], entries: dict[str, Node], node: Node) -> Axis:
    """Every `cls` in the product of its numeric parameters."""
    valid = [*cls.model_fields, *(READING_KEYS if cls.arrays else ())]
    for key, entry in entries.items():
        if key not in valid:
            raise entry.error(unknown(f"{cls.kind} parameter", key, valid))
        if entry.value is None:
            raise entry.error(f"{entry.key} needs a value")
    fixed = (*cls.arrays, *READING_KEYS, "name", "headings")
    axes = {key: values(v, key in cls.counts) for key, v in entries.items() if key not in fixed}

    def make() -> list[tuple[Kind, Node]]:
        data, source = array_parameters(cls, entries, node)
        found = []
        for chosen in product(*(axis.make() for axis in axes.values())):
            nodes = dict(zip(axes, chosen, strict=True))
            origin = Node(source | nodes, node.key, node.place, node.folder)
            with origin.blamed():
                found.append((cls(**data, **{k: v.plain for k, v in nodes.items()}), origin))
        return found

    return Axis(math.prod(axis.size for axis in axes.values()), make)


def penalties(node: Node) -> Axis:
    """An axis of (rule for λ, the Node that it came from)."""
    parts = []
    for item in node.items():
        keys = (
            set(item.entries([*RANGE, "nu", "edge", "scale", "decay"]))
            if item.is_mapping
            else set()
        )
        if isinstance(item.value, Penalty):
            parts.append(_single((item.value, item)))
        elif keys - set(RANGE):
            rule = Scaled if "nu" in keys else Edge if "edge" in keys else Decaying
            parts.append(_family(rule, item.entries(), item))
        elif isinstance(item.value, str) and item.value.isidentifier() and item.value != "n":
            if (word := item.value.lower()) not in Optimal.kinds():
                forms = ["a number", "a formula in n", *Optimal.kinds(), "{nu: ν}", "{edge: c}"]
                raise item.error(unknown("rule", item.value, forms))
            parts.append(_single((Optimal.kinds()[word](), item)))
        elif item.is_list:
            raise item.error(f"a list cannot hold a list, got {item.shown}")
        else:
            parts.append(_family(Fixed, {"lam": item}, item))
    return Axis.joined(parts)
