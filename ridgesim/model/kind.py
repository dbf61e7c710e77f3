"""What spectra, signals, designs, estimators and rules share: parameters, a label, an identity."""

import hashlib
import inspect
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self, dataclass_transform

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from ridgesim.common.values import (
    dimension,
    matrix,
    number,
    show,
    text,
    vector,
    vector_or_matrix,
    whole,
)
from ridgesim.errors import InputError, unknown
from ridgesim.model.formulas import (
    BoundNumber,
    Expression,
    as_count,
    has_names,
    is_formula,
    number_or_formula,
)

_serials = itertools.count()

# The types of parameters. Each reads what a user may type, and refuses the rest.
Number = Annotated[float, BeforeValidator(number)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Whole = Annotated[float, BeforeValidator(whole)]
Dimension = Annotated[float, BeforeValidator(dimension)]
Vector = Annotated[Any, BeforeValidator(vector)]
Matrix = Annotated[Any, BeforeValidator(matrix)]
Target = Annotated[Any, BeforeValidator(vector_or_matrix)]
InIndex = Annotated[Any, BeforeValidator(lambda value: Expression(value, ("i", "n")))]
Name = Annotated[str, BeforeValidator(text)]
Headings = tuple[Name, ...]


def digest(*parts: object) -> str:
    """Return a short name that changes whenever one of `parts` does."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).data)
            part = (part.dtype.str, part.shape)
        state.update(repr(part).encode() + b"\0")
    return state.hexdigest()[:20]


def _is_pending(value: object) -> bool:
    """Say whether a parameter is a formula in n or in unbound names, or a list with one in it."""
    if isinstance(value, tuple):
        return any(map(_is_pending, value))
    return isinstance(value, Expression) and ("n" in value.names or bool(value.unbound))


def _is_off(value: object) -> bool:
    return value is None or value is False


def _reads_as_formula(entry: object) -> bool:
    return is_formula(entry) or has_names(entry)


def _cause(error: Any) -> str:
    """Return what one of pydantic's errors says of a value, such as "must be a number"."""
    return str(error["msg"]).removeprefix("Value error, ").replace("Input should", "must")


def written(value: object) -> str:
    """Write a parameter as a label shows it."""
    if isinstance(value, tuple | np.ndarray):
        return f"[{', '.join(map(written, value))}]"
    return value.template if isinstance(value, Expression | BoundNumber) else show(value)


def _signature(cls: type[BaseModel]) -> inspect.Signature:
    """Return the signature of a kind, whose fields may be given in order unless keyword-only."""
    Parameter = inspect.Parameter
    parameters = []
    for name, field in cls.model_fields.items():
        style = Parameter.KEYWORD_ONLY if field.kw_only else Parameter.POSITIONAL_OR_KEYWORD
        default = Parameter.empty if field.is_required() else field.default
        parameters.append(Parameter(name, style, default=default))
    parameters.sort(key=lambda given: given.name == "name")
    parameters.sort(key=lambda given: (given.kind, given.default is not Parameter.empty))
    return inspect.Signature(parameters)


@dataclass_transform(frozen_default=True, field_specifiers=(Field,))
class Kind(BaseModel, frozen=True):
    """An immutable set of parameters. Subclasses set `kind`, the name that configs use."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    kind: ClassVar[str]
    arrays: ClassVar[tuple[str, ...]] = ()
    """The parameters that hold data, not axes. A config's `file` fills the first."""
    counts: ClassVar[tuple[str, ...]] = ("d", "k")
    """The parameters whose ranges are rounded."""
    serial: ClassVar[int]
    """Counts the classes as they are defined. Of two with one name, the later is meant."""

    name: Name | None = Field(default=None, kw_only=True)
    """What legends and printed tables call it. It decides no value."""

    def __init__(self, *values: Any, **parameters: Any) -> None:
        """Take the parameters by position or by name, and check them."""
        fields = type(self).model_fields
        if not hasattr(self, "kind"):
            names = ", ".join(cls.__name__ for cls in self.kinds().values())
            raise InputError(f"{type(self).__name__} is only a base class: use one of {names}")
        for key in parameters:
            if key not in fields:
                raise InputError(unknown(f"{self.kind} parameter", key, fields), key)

        if values:
            signature = inspect.signature(type(self))
            try:
                parameters = signature.bind_partial(*values, **parameters).arguments
            except TypeError as error:
                raise InputError(f"{type(self).__name__}{signature}: {error}") from None
        try:
            super().__init__(**self._matched_by_labels(parameters))
        except ValidationError as failure:
            raise self._explain(failure.errors()[0]) from None
        if not self._given_formulas:
            self.check()

    @field_validator("*", mode="wrap")
    @classmethod
    def _or_formula(cls, value: Any, validate: Any, info: ValidationInfo) -> Any:
        """Let a formula stand for any number. Its values are checked once its names are known."""
        name = str(info.field_name)
        takes_number = "float" in str(cls.model_fields[name].annotation)
        is_list = name in cls.arrays and name != "target" and isinstance(value, list | tuple)
        if takes_number and is_formula(value):
            value = number_or_formula(value)
        elif takes_number and has_names(value):
            try:
                return validate(value)  # It may be a word that the parameter takes.
            except ValidationError as failure:
                value = Expression(value)
                value.rule_for_words = _cause(failure.errors()[0])
        elif is_list and any(map(_reads_as_formula, value)):
            value = tuple(
                number_or_formula(entry) if _reads_as_formula(entry) else number(entry)
                for entry in value
            )
        else:
            return validate(value)
        return value if _is_pending(value) else validate(value)

    @cached_property
    def _given_formulas(self) -> dict[str, Any]:
        return {key: value for key, value in self.parameters.items() if _is_pending(value)}

    def expressions(self) -> Iterator[tuple[str, Expression]]:
        """Yield each formula in n or in unbound names, after the key of its parameter."""
        for key, value in self._given_formulas.items():
            entries = value if isinstance(value, tuple) else (value,)
            yield from ((key, entry) for entry in entries if isinstance(entry, Expression))

    @cached_property
    def unbound(self) -> frozenset[str]:
        """Return the names in its formulas that stand for d or for a parameter of the user's."""
        return frozenset(name for _, formula in self.expressions() for name in formula.unbound)

    def require_names(self, known: Iterable[str] = ()) -> None:
        """Refuse an unbound name that is not among the `known`."""
        for key, formula in self.expressions():
            formula.require_names(known, key)

    @cached_property
    def template(self) -> "Kind | None":
        """Return the kind as it was typed, if this one was made from that by `bound`."""
        return None

    def bound(self, values: Mapping[str, float]) -> Self:
        """Return this kind with numbers in place of some unbound names. It keeps its label."""

        def with_values(value: Any, key: str) -> Any:
            if isinstance(value, tuple):
                return [with_values(entry, key) for entry in value]
            if not isinstance(value, Expression):
                return value
            formula = value.bound(values)
            if formula.names or key not in self.counts:
                return formula
            count = float(formula.evaluate())
            return float(round(count)) if key in self.arrays else as_count(count)

        changes = {key: with_values(value, key) for key, value in self._given_formulas.items()}
        kind = type(self)(**self.parameters | changes, name=self.name)
        vars(kind).update(template=self.template or self, label=self.label)
        return kind

    @property
    def formulas(self) -> dict[str, Any]:
        """Return the parameters that depend on n. A count between 0 and 1 is raised to 1."""
        formulas = dict(self._given_formulas)
        for key, formula in formulas.items():
            if key in self.counts and key not in self.arrays:
                formulas[key] = Expression(f"max({formula}, min(1, ceil({formula})))")
        return formulas

    def sized(self, n: float) -> Self:
        """Return this kind at the sample size n, with its formulas worked out."""
        formulas = self.formulas
        if not formulas:
            return self
        self.require_names()

        def at_n(value: Any, key: str) -> Any:
            if isinstance(value, tuple):
                return [at_n(entry, key) for entry in value]
            if isinstance(value, Expression):
                value = value.given(n)
            if key in self.counts and value is not None:
                return float(round(value))
            return value

        try:
            worked_out = {key: at_n(value, key) for key, value in formulas.items()}
            return type(self)(**self.parameters | worked_out, name=self.name)
        except InputError as error:
            raise InputError(f"{self.label} at n = {show(n)}: {error}", error.key) from None

    def _matched_by_labels(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Use the labels of pandas objects: to line a target up with its rows, and as headings."""
        data: Any = parameters.get(self.arrays[0]) if self.arrays else None
        if not hasattr(data, "loc"):
            return parameters

        target: Any = parameters.get("target")
        has_same_rows = hasattr(target, "loc") and set(data.index) == set(target.index)
        if has_same_rows and target.index.is_unique:
            parameters = parameters | {"target": target.loc[data.index]}

        if "headings" in type(self).model_fields:
            is_vector = self.arrays[0] == "values" and data.shape[1:] in ((), (1,))
            names = list(data.index if is_vector else data.columns)
            if all(isinstance(name, str) for name in names) and len(set(names)) == len(names):
                return {"headings": names} | parameters
        return parameters

    def _explain(self, error: Any) -> InputError:
        """Turn one of pydantic's errors into ours, which names the parameter and its value."""
        key = str(error["loc"][0])
        if error["type"] == "missing":
            return InputError(f"{self.kind} needs {key}")
        cause = _cause(error)
        if "\n" in cause:  # It points at the place in a formula.
            return InputError(cause, key)
        if key in self.arrays:
            return InputError(f"{key} {cause}", key)

        given = error["input"]
        message = f"{key} {cause}, got {show(given)}"
        if isinstance(given, list | tuple | range | np.ndarray):
            form = f'{{"kind": "{self.kind}", "{key}": {show(given)}}}'
            message += f": for an axis, give a list of {type(self).__name__} objects, or {form}"
        return InputError(message, key)

    def check(self) -> None:
        """Refuse parameters that are valid alone but not together."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Set up a new class. A user's that sets no `kind` goes by its name, not its parent's."""
        cls.serial = next(_serials)
        cls.__signature__ = _signature(cls)
        if "kind" not in vars(cls) and not cls.built_in():
            cls.kind = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    def __pydantic_on_complete__(cls) -> None:
        """Restore the signature, which pydantic replaces when the class is first used."""
        cls.__signature__ = _signature(cls)

    @classmethod
    def built_in(cls) -> bool:
        """Say whether this class is ridgesim's, and not a user's."""
        return cls.__module__.startswith("ridgesim.")

    @classmethod
    def kinds(cls) -> dict[str, Any]:
        """Return every kind below this class, by name. Defining a class is enough to add one."""
        found = {cls.kind: cls} if "kind" in vars(cls) else {}
        for child in cls.__subclasses__():
            for name, kind in child.kinds().items():
                if name not in found or kind.serial > found[name].serial:
                    found[name] = kind
        return found

    @classmethod
    def copies(cls, shape: tuple[int, ...]) -> tuple[float, float]:
        """Return the memory that a run holds, and its peak, in measured multiples of `arrays`."""
        return 3, 9

    @property
    def memory(self) -> tuple[float, float]:
        """Return the bytes that a run holds for this kind's arrays, and their peak."""
        arrays = [self.parameters[name] for name in self.arrays if name in self.parameters]
        size = 8.0 * sum(map(np.size, arrays))
        usual_copies, peak_copies = self.copies(np.shape(arrays[0]))
        return size * usual_copies, size * peak_copies

    @property
    def parameters(self) -> dict[str, Any]:
        """Return the parameters from which it can be made again, but for the name.

        One that is None or False is left out, unless it has another default.
        """
        return self._parameters

    @cached_property
    def _parameters(self) -> dict[str, Any]:
        given = {}
        for key, field in type(self).model_fields.items():
            value = getattr(self, key)
            is_unset = _is_off(value) and value is field.default
            if key != "name" and not is_unset:
                given[key] = value
        return given

    @property
    def numbers(self) -> dict[str, float]:
        """Return the finite numeric parameters, which become table columns."""
        return {
            key: float(value)
            for key, value in self.parameters.items()
            if isinstance(value, int | float) and not isinstance(value, bool) and value < math.inf
        }

    @property
    def title(self) -> str:
        """Return what a kind's data go by: their name, their formulas, or else their digest."""
        return self.default_title if self.name is None else self.name

    @property
    def default_title(self) -> str:
        """Return the title of a kind that has no name."""
        if set(self.arrays) & set(self.formulas):
            given = [self.parameters[key] for key in self.arrays if key in self.parameters]
            return " × ".join(map(written, given))
        return self.identity[:6]

    @cached_property
    def label(self) -> str:
        """Return the name that tables and messages use, such as `power_law(alpha=2)`."""
        words = {key: value for key, value in self.parameters.items() if isinstance(value, str)}
        shown = self.numbers | words
        formulas_first = sorted(shown, key=lambda key: not isinstance(shown[key], Expression))

        parts = [self.title] if self.arrays else []
        parts += [f"{key}={written(shown[key])}" for key in formulas_first]
        parts += [key for key, value in self.parameters.items() if value is True]
        parts += [f"{key}={value}" for key, value in self.parameters.items() if _is_off(value)]
        return f"{self.kind}({', '.join(parts)})" if parts else self.kind

    @cached_property
    def identity(self) -> str:
        """Return a digest of all that decides values, which leaves out the name."""
        parts: list[object] = [self.kind]
        for key in type(self).model_fields:
            if key in self.parameters:
                parts += [key, self.parameters[key]]
        return digest(*parts)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Kind):
            return False
        return type(other) is type(self) and self.identity == other.identity

    def __hash__(self) -> int:
        return hash(self.identity)
