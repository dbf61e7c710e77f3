"""Reading a study from a config."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from ridgesim import quantities
from ridgesim.common.values import LARGEST_SIZE, number, text, whole
from ridgesim.config import axes
from ridgesim.config.arrays import READING_KEYS
from ridgesim.config.case import Case, Scalar, Study
from ridgesim.config.combinations import require_supported
from ridgesim.config.document import NO, YES, Node
from ridgesim.engines import choice
from ridgesim.errors import InputError
from ridgesim.estimators import Estimator
from ridgesim.model import Design, Penalty, Signal, Spectrum
from ridgesim.model.kind import Kind
from ridgesim.model.penalties import Tuned
from ridgesim.proof.diagnostics import GROUPS, Diagnostics
from ridgesim.quantities.base import Quantity

REQUIRED = ("spectrum", "signal", "n")
OPTIONAL = ("design", "tau", "noise", "precision", "test_spectrum", "random_features")
MODEL_KEYS = ("spectrum", "signal", "design", "test_spectrum", "random_features")
DEFAULTS = {
    "lambda": 0,
    "trials": 20,
    "seed": 0,
    "tail": "auto",
    "estimator": "ridge",
    "engine": "auto",
    "diagnostics": False,
    "eta": Diagnostics.eta,
    "order": Diagnostics.order,
}
PLOT_KEYS = (
    *("x", "rows", "columns", "color", "xscale", "yscale", "spread"),
    *("statistic", "extend", "size", "title", "xlabel", "ylabel"),
)
MOST_MODELS, MOST_POINTS, MOST_ROWS = 10**5, 10**7, 10**9


def read_study(root: Node) -> Study:
    keys = (*REQUIRED, *DEFAULTS, *quantities.optional(), "lam", *OPTIONAL)
    top = _entries(root, (*keys, "cases", "plot"))
    plot, listed = top.pop("plot", None), top.pop("cases", None)
    if plot:
        plot.entries(PLOT_KEYS)
    totals = [0, 0, 0]
    pending: list[tuple[str, dict[str, Node], dict[str, axes.Axis]]] = []
    for position, node in enumerate(listed.items() if listed else [root], 1):
        own = _entries(node, (*keys, "name")) if listed else {}
        entries = {key: root.child(value, key) for key, value in DEFAULTS.items()} | top | own
        if "trials" in own:  # Either of the two replaces the other, too.
            entries.pop("precision", None)
        for key in REQUIRED:
            if key not in entries:
                raise node.error(f"the required key {key} is missing")
        name = text(own["name"].plain) if "name" in own else f"case {position}"
        if name in (earlier for earlier, _, _ in pending):
            raise own.get("name", node).error(f"two cases are named {name!r}")
        found = _axes(entries)
        models = math.prod(found[key].size for key in MODEL_KEYS if key in found)
        points = math.prod(axis.size for axis in found.values())
        totals = [
            a + b for a, b in zip(totals, (models, points, points * _trials(entries)), strict=True)
        ]
        _check_size(totals, node)
        pending.append((name, entries, found))
    return Study([_case(*arguments) for arguments in pending], plot)


def _entries(node: Node, valid: tuple[str, ...]) -> dict[str, Node]:
    parameters = {"kind", *READING_KEYS}.union(
        *(cls.model_fields for cls in Kind.kinds().values())
    ) - set(valid)
    for key, entry in node.entries().items():
        if key in parameters:
            raise entry.error(
                f"{key} is not a key here: indent it under the entry that it is part of"
            )
    entries = node.entries(valid)
    if "lam" in entries and "lambda" in entries:
        raise entries["lam"].error("give lambda or lam, not both")
    if "trials" in entries and "precision" in entries:
        raise entries["precision"].error("give trials or precision, not both")
    return {"lambda" if key == "lam" else key: value for key, value in entries.items()}


def _axes(entries: dict[str, Node]) -> dict[str, axes.Axis]:
    readers: dict[str, Callable[[Node], axes.Axis]] = {
        **dict.fromkeys(("spectrum", "test_spectrum"), partial(axes.kinds, base=Spectrum)),
        "signal": partial(axes.kinds, base=Signal),
        "design": partial(axes.kinds, base=Design),
        "estimator": partial(axes.kinds, base=Estimator),
        "lambda": axes.penalties,
        **dict.fromkeys(("n", "random_features"), partial(axes.values, rounded=True)),
        "tau": axes.values,
    }
    return {key: read(entries[key]) for key, read in readers.items() if key in entries}


def _check_size(totals: list[int], node: Node) -> None:
    names = ("combinations of spectrum, signal and design", "points", "rows (points × trials)")
    for total, most, name in zip(totals, (MOST_MODELS, MOST_POINTS, MOST_ROWS), names, strict=True):
        if total > most:
            raise node.error(f"the grid has {total:,} {name}, and the limit is {most:,}")


def _between(low: float, high: float, integer: bool = False) -> Callable[[Any], float]:
    def read(value: Any) -> float:
        result = number(value)
        if not low <= result <= high or (integer and not result.is_integer()):
            raise InputError(f"must be a {'whole ' * integer}number from {low:g} to {high:g}")
        return result

    return read


def _trials(entries: dict[str, Node]) -> int:
    if "precision" in entries:
        return 0
    return int(axes.scalar(entries["trials"], _between(0, MOST_ROWS, integer=True)))


def deviation(value: Any) -> float:
    if number(value) and not 1e-150 <= number(value) <= 1e150:
        raise InputError("must be 0, or from 1e-150 to 1e150")
    return number(value)


def _noise_kind(node: Node | None, rules: list[Penalty]) -> str:
    if node is None:
        validated = any(isinstance(rule, Tuned) and rule.needs_responses for rule in rules)
        return "sampled" if validated else "averaged"
    if re.fullmatch(r"[\[\d.].*", node.shown):
        raise node.error(f"noise is averaged or sampled, got {node.shown}: its size is tau")
    return node.word(["averaged", "sampled"])


def _seed(node: Node) -> int:
    if str(node.value).isdecimal():  # Read exactly: a float would merge large seeds.
        return int(node.value)
    return int(axes.scalar(node, _between(0, 2**53, integer=True)))


def _diagnostics(entries: dict[str, Node]) -> Diagnostics:
    words = [item.word([*GROUPS, *YES, *NO]) for item in entries["diagnostics"].items()]
    groups = tuple(group for group in GROUPS if group in words or set(words) & set(YES))
    eta = axes.scalar(entries["eta"], _between(1e-9, 0.5))
    return Diagnostics(groups, eta, axes.scalar(entries["order"], whole))


def _quantities(entries: dict[str, Node]) -> list[Quantity]:
    return [
        quantity
        for name, quantity in quantities.every().items()
        if not quantity.optional or (name in entries and entries[name].truth())
    ]


def _case(name: str, entries: dict[str, Node], found: dict[str, axes.Axis]) -> Case:
    origins: dict[Any, Node] = dict(entries)

    def distinct(key: str) -> list[Any]:
        by_label: dict[str, Kind] = {}
        for kind, node in found[key].make() if key in found else []:
            if by_label.setdefault(kind.label, kind) != kind:
                raise node.error(f"two entries share the label {kind.label}: give each a name")
            origins.setdefault(kind, node)
        return list(by_label.values())

    def scalars(key: str, read: Callable[[Any], float]) -> list[Scalar]:
        nodes = found[key].make() if key in found else []
        return list(dict.fromkeys(axes.scalar_or_formula(node, read) for node in nodes))

    trials, precision, rules = _trials(entries), None, distinct("lambda")
    if "precision" in entries:
        precision = axes.scalar(entries["precision"], _between(1e-12, 0.5))
    size = whole if trials or precision else _between(1, LARGEST_SIZE)
    case = Case(
        name,
        n=list(dict.fromkeys(axes.scalar(node, size) for node in found["n"].make())),
        tau=scalars("tau", deviation),
        features=scalars("random_features", whole),
        trials=trials,
        precision=precision,
        seed=_seed(entries["seed"]),
        tail=entries["tail"].word(["auto", "drawn"]),
        noise=_noise_kind(entries.get("noise"), rules),
        engine=entries["engine"].word(choice.NAMES),
        estimators=distinct("estimator"),
        quantities=_quantities(entries),
        diagnostics=_diagnostics(entries),
        penalties=rules,
        given_designs=distinct("design"),
        signals=distinct("signal"),
        spectra=distinct("spectrum"),
        test_spectra=distinct("test_spectrum"),
        origins=origins,
    )
    if not case.given_designs:  # A fault of the usual design is then the signal's.
        origins |= dict.fromkeys(["design", *case.designs], origins["signal"])
    with origins["lambda"].blamed():
        require_supported(case)
    return case
