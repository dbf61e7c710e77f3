"""Reading a study from a config.

A config has one grid, or a list of `cases` that each override its keys. All the grids are first
counted, which is quick. Only then are their values made, which may mean reading large files.

`Sweep` (sweeps/sweep.py) takes the study from here. Its `Grid` (runner/grid.py) computes the theory
and plans the jobs, the runner executes them, and tables/build.py joins the two into tables.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

from ridgesim import quantities
from ridgesim.common.columns import COUNTS
from ridgesim.common.values import LARGEST_SIZE, dimension, number, text, whole
from ridgesim.config import axes, parameters
from ridgesim.config.arrays import READING_KEYS
from ridgesim.config.case import Case, Scalar, Study
from ridgesim.config.combinations import require_supported
from ridgesim.config.document import NO, YES, Node
from ridgesim.engines import choice
from ridgesim.errors import InputError
from ridgesim.estimators import Estimator
from ridgesim.estimators.own import tell_apart
from ridgesim.estimators.regressor import Regressor
from ridgesim.model import Design, Signal, Spectrum
from ridgesim.model.feature_kernel import FeatureKernel
from ridgesim.model.kind import Kind
from ridgesim.proof.diagnostics import GROUPS, Diagnostics
from ridgesim.quantities.base import Quantity
from ridgesim.rules import Rule
from ridgesim.rules.tuned import Validated
from ridgesim.system import machine

REQUIRED = ("spectrum", "signal", "n")
OPTIONAL = (
    "design",
    "tau",
    "noise",
    "precision",
    "test_spectrum",
    "random_features",
    "observed",
    "ensemble",
    "parameters",
)
"""The keys that may be left out, and have no fixed default."""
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
    *("x", "rows", "columns", "color", "xscale", "yscale", "xlim", "ylim", "spread"),
    *("statistic", "extend", "size", "title", "xlabel", "ylabel"),
)
AXIS_READERS: dict[str, Callable[[Node], axes.Axis]] = {
    "spectrum": partial(axes.kinds, base=Spectrum),
    "test_spectrum": partial(axes.kinds, base=Spectrum),
    "signal": partial(axes.kinds, base=Signal),
    "design": partial(axes.kinds, base=Design),
    "estimator": partial(axes.kinds, base=Estimator),
    "lambda": axes.penalties,
    "n": partial(axes.values, rounded=True),
    **dict.fromkeys(COUNTS, partial(axes.values, rounded=True)),
    "tau": axes.values,
}
"""The keys that are axes of the grid, and how each is read."""
MODEL_KEYS = ("spectrum", "signal", "design", "test_spectrum", *COUNTS)
"""The axes whose every combination is planned on its own, which is the slow part."""
ENSEMBLE_KEYS = ("members", "subsample")

MOST_MODELS = 10**5
MOST_POINTS = 10**7
MOST_ROWS = 10**9
LARGEST_EXACT_INTEGER = 2**53
"""Past this, a float cannot tell whole numbers apart."""


class _Outline(NamedTuple):
    """A case whose axes have been counted, but not yet made."""

    name: str
    entries: dict[str, Node]
    parameters: dict[str, axes.Axis]
    axes: dict[str, axes.Axis]
    size: dict[str, int]
    """Its numbers of models, points and rows."""


def read_study(root: Node) -> Study:
    """Check a whole config, and return its study."""
    if not root.is_mapping and not root.place:
        raise root.error(f"a config is a mapping or the path of a YAML file, got {root.shown}")
    case_keys = (*REQUIRED, *DEFAULTS, *quantities.optional(), "lam", *OPTIONAL)
    given = _entries(root, (*case_keys, "cases", "plot"))
    plot = given.pop("plot", None)
    cases = given.pop("cases", None)
    if plot:
        plot.entries(PLOT_KEYS)  # Refuse an unknown key now, and not after the run.

    defaults = {key: root.child(value, key) for key, value in DEFAULTS.items()}
    shared = defaults | given
    if cases and cases.is_list and cases.length > MOST_MODELS:
        raise cases.error(f"there are {cases.length:,}, and the limit is {MOST_MODELS:,}")

    outlines: dict[str, _Outline] = {}
    total_size: Counter[str] = Counter()
    case_nodes = cases.items() if cases else [root]
    for node in case_nodes:
        own = _entries(node, (*case_keys, "name")) if cases else {}
        entries = _overridden(shared, own, node)
        name = _case_name(own, node, taken=outlines)
        outlines[name] = _outline(name, entries)
        total_size.update(outlines[name].size)
        _check_size(total_size, node)

    study = Study([_case(outline) for outline in outlines.values()], plot)
    parameters.check_names(study.cases)
    return study


def _entries(node: Node, valid: tuple[str, ...]) -> dict[str, Node]:
    """Return the checked entries of a config or of one case, with `lam` renamed `lambda`."""
    of_kinds = {"kind", *ENSEMBLE_KEYS, *READING_KEYS}
    for cls in Kind.kinds().values():
        of_kinds.update(cls.model_fields)
    for key, entry in node.entries().items():
        if key in of_kinds and key not in valid:
            move = "indent it under" if node.place else "put it inside"
            raise entry.error(f"{key} is not a key here: {move} the entry that it is part of")

    entries = node.entries(valid)
    if "lam" in entries and "lambda" in entries:
        raise entries["lam"].error("give lambda or lam, not both")
    if "trials" in entries and "precision" in entries:
        raise entries["precision"].error("give trials or precision, not both")
    return {"lambda" if key == "lam" else key: value for key, value in entries.items()}


def _overridden(shared: dict[str, Node], own: dict[str, Node], node: Node) -> dict[str, Node]:
    """Return all the entries of a case: its own, and the shared ones that it does not replace."""
    entries = shared | own
    if "trials" in own:  # A precision wins wherever there is one, so the shared one must go.
        entries.pop("precision", None)
    for key in REQUIRED:
        if key not in entries:
            raise node.error(f"the required key {key} is missing")
    return entries


def _case_name(own: dict[str, Node], node: Node, taken: Collection[str]) -> str:
    """Return the name of the case that comes after those whose names are `taken`."""
    name = text(own["name"].plain) if "name" in own else f"case {len(taken) + 1}"
    if name in taken:
        raise own.get("name", node).error(f"two cases are named {name!r}")
    return name


def _outline(name: str, entries: dict[str, Node]) -> _Outline:
    """Read the axes of a case, and count its grid."""
    entries = entries | _ensemble_entries(entries.get("ensemble"))
    own_axes = parameters.read_axes(entries.get("parameters"))
    readers = AXIS_READERS | {"lambda": partial(axes.penalties, names=own_axes)}
    grid = {key: read(entries[key]) for key, read in readers.items() if key in entries}

    combinations = math.prod(axis.size for axis in own_axes.values())
    models = combinations * math.prod(grid[key].size for key in MODEL_KEYS if key in grid)
    points = combinations * math.prod(axis.size for axis in grid.values())
    size = {"models": models, "points": points, "rows": points * _trials(entries)}
    return _Outline(name, entries, own_axes, grid, size)


def _ensemble_entries(node: Node | None) -> dict[str, Node]:
    """Return the two axes of `ensemble`. Its members each have all n rows by default."""
    if node is None:
        return {}
    if not node.is_mapping or "members" not in node.entries(ENSEMBLE_KEYS):
        example = "such as {members: 10, subsample: n/2}, where either may be a list"
        raise node.error(f"ensemble needs its members, {example}, got {node.shown}")
    return {"subsample": node.child("n", "subsample")} | node.entries(ENSEMBLE_KEYS)


def _check_size(total_size: Mapping[str, int], node: Node) -> None:
    """Refuse cases that are too large together. The `node` is the last one's."""
    limits = [
        (total_size["models"], MOST_MODELS, "combinations of spectrum, signal and design"),
        (total_size["points"], MOST_POINTS, "points"),
        (total_size["rows"], MOST_ROWS, "rows (points × trials)"),
    ]
    for total, most, noun in limits:
        if total > most:
            raise node.error(f"the grid has {total:,} {noun}, and the limit is {most:,}")


def _case(outline: _Outline) -> Case:
    """Make every value of a case, and check that its features go together."""
    entries = outline.entries
    origins: dict[Any, Node] = dict(entries)
    kinds = partial(_distinct_kinds, outline, origins)

    trials = _trials(entries)
    rules = kinds("lambda")
    estimators = kinds("estimator")
    precision = None
    if "precision" in entries:
        precision = axes.scalar(entries["precision"], _between(1e-12, 0.5))

    # The theory takes any n, but a training set has a whole number of rows.
    read_size = whole if trials or precision else _between(1, LARGEST_SIZE)
    sizes: list[Any] = [axes.sample_size(node, read_size) for node in outline.axes["n"].make()]

    case = Case(
        outline.name,
        n=list(dict.fromkeys(sizes)),
        tau=_distinct_scalars(outline, "tau", deviation),
        features=_distinct_scalars(outline, "random_features", whole),
        observed=_distinct_scalars(outline, "observed", whole),
        members=_distinct_scalars(outline, "members", dimension),
        subsamples=_distinct_scalars(outline, "subsample", whole),
        trials=trials,
        precision=precision,
        seed=_seed(entries["seed"]),
        tail=entries["tail"].word(["auto", "drawn"]),
        noise=_noise_kind(entries.get("noise"), rules, estimators),
        engine=entries["engine"].word(choice.NAMES),
        estimators=estimators,
        quantities=_quantities(entries),
        diagnostics=_diagnostics(entries),
        penalties=rules,
        given_designs=kinds("design"),
        signals=kinds("signal"),
        spectra=kinds("spectrum"),
        test_spectra=kinds("test_spectrum"),
        origins=origins,
        parameters=parameters.values_of(outline.parameters),
    )
    # With no `design` key, the signal chose the design, so an error in it points at the signal.
    if not case.given_designs:
        origins |= dict.fromkeys(["design", *case.designs], origins["signal"])
    if not case.unbound:  # Otherwise it is checked once its names have values.
        with origins["lambda"].blamed():
            require_supported(case)
    return case


def _distinct_kinds(outline: _Outline, origins: dict[Any, Node], key: str) -> list[Any]:
    """Make the kinds on one axis without repeats, and note in `origins` where each was given."""
    if key not in outline.axes:
        return []
    by_label: dict[str, Kind] = {}
    made = outline.axes[key].make()
    tell_apart([kind for kind, _ in made])
    for kind, node in made:
        with node.blamed():
            _require_room_for_kernel(kind)  # Its label may already take every distance.
            label = kind.label
        first_with_label = by_label.setdefault(label, kind)
        if first_with_label != kind:
            raise node.error(f"two entries share the label {kind.label}: give each a name")
        origins.setdefault(kind, node)
    return list(by_label.values())


def _require_room_for_kernel(kind: Kind) -> None:
    """Refuse a kernel of features whose matrix could not be decomposed in memory."""
    if isinstance(kind, FeatureKernel):
        held, at_peak = kind.memory
        cause = f"a kernel on {kind.size:,} rows"
        machine.require_memory(at_peak - held, cause, advice="Give fewer rows, or drop kernel.")


def _distinct_scalars(outline: _Outline, key: str, read: Callable[[Any], float]) -> list[Scalar]:
    """Make the numbers and formulas on one axis, without repeats."""
    if key not in outline.axes:
        return []
    scalars = [axes.scalar_or_formula(node, read) for node in outline.axes[key].make()]
    return list(dict.fromkeys(scalars))


def _between(low: float, high: float, integer: bool = False) -> Callable[[Any], float]:
    """Return a reader of one number from `low` to `high`."""
    noun = "whole number" if integer else "number"

    def read(value: Any) -> float:
        result = number(value)
        if not low <= result <= high or (integer and not result.is_integer()):
            raise InputError(f"must be a {noun} from {low:g} to {high:g}")
        return result

    return read


def deviation(value: Any) -> float:
    """Read a standard deviation, whose square must fit in float64."""
    result = number(value)
    if result != 0 and not 1e-150 <= result <= 1e150:
        raise InputError("must be 0, or from 1e-150 to 1e150")
    return result


def _trials(entries: dict[str, Node]) -> int:
    """Read the number of trials. Return 0 if a precision is to choose it for each point."""
    if "precision" in entries:
        return 0
    return int(axes.scalar(entries["trials"], _between(0, MOST_ROWS, integer=True)))


def _seed(node: Node) -> int:
    """Read a seed. Digits are read exactly, because a float would merge large seeds."""
    if str(node.value).isdecimal():
        return int(node.value)
    return int(axes.scalar(node, _between(0, LARGEST_EXACT_INTEGER, integer=True)))


def _noise_kind(node: Node | None, rules: list[Rule], estimators: list[Estimator]) -> str:
    """Read `noise`. By default it is sampled only if a rule or a regressor must see y."""
    if node is None:
        needs_responses = any(isinstance(rule, Validated) for rule in rules)
        needs_responses |= any(isinstance(estimator, Regressor) for estimator in estimators)
        return "sampled" if needs_responses else "averaged"
    looks_like_numbers = re.fullmatch(r"[\[\d.].*", node.shown)
    if looks_like_numbers:
        raise node.error(f"noise is averaged or sampled, got {node.shown}: its size is tau")
    return node.word(["averaged", "sampled"])


def _diagnostics(entries: dict[str, Node]) -> Diagnostics:
    """Read the groups of the paper's other quantities. A word for yes asks for all of them."""
    words = {item.word([*GROUPS, *YES, *NO]) for item in entries["diagnostics"].items()}
    wants_all = not words.isdisjoint(YES)
    groups = tuple(group for group in GROUPS if wants_all or group in words)

    eta = axes.scalar(entries["eta"], _between(1e-9, 0.5))
    order = axes.scalar(entries["order"], whole)
    return Diagnostics(groups, eta, order)


def _quantities(entries: dict[str, Node]) -> list[Quantity]:
    """List the quantities that every case has, and the optional ones that this one asks for."""
    return [
        quantity
        for name, quantity in quantities.every().items()
        if not quantity.optional or (name in entries and entries[name].truth())
    ]
