"""What spectra, signals, designs and penalties share: checked parameters, a label, an identity."""

import hashlib
import inspect
import itertools
import math
import re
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

from ridgesim.errors import InputError, unknown
from ridgesim.formulas import Expression, is_formula, number_or_formula
from ridgesim.model.concise import Concise
from ridgesim.values import dimension, matrix, number, show, text, vector, vector_or_matrix, whole

_serials = itertools.count()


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
    """A short name that changes whenever one of `parts` does."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).data)
            part = (part.dtype.str, part.shape)
        state.update(repr(part).encode() + b"\0")
    return state.hexdigest()[:20]


def _has_n(value: object) -> bool:
    if isinstance(value, tuple):
        return any(map(_has_n, value))
    return isinstance(value, Expression) and "n" in value.names


def written(value: object) -> str:
    if isinstance(value, tuple | np.ndarray):
        return f"[{', '.join(map(written, value))}]"
    return str(value) if isinstance(value, Expression) else show(value)


@dataclass_transform(frozen_default=True, field_specifiers=(Field,))
class Kind(BaseModel, metaclass=Concise):
    """An immutable set of parameters. Subclasses set `kind`, the name that configs use."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    kind: ClassVar[str]
    arrays: ClassVar[tuple[str, ...]] = ()
    """The parameters that hold data, not axes. A config's `file` fills the first."""
    counts: ClassVar[tuple[str, ...]] = ("d", "k")
    """The parameters whose ranges are rounded."""
    serial: ClassVar[int]
    """Counts the classes as they are defined. Of two with one name, the later is meant."""

    def __init__(self, *values: Any, **parameters: Any) -> None:
        fields = type(self).model_fields
        if not hasattr(self, "kind"):
            names = ", ".join(cls.__name__ for cls in self.kinds().values())
            raise InputError(f"{type(self).__name__} is only a base class: use one of {names}")
        if key := next((key for key in parameters if key not in fields), None):
            raise InputError(unknown(f"{self.kind} parameter", key, fields), key)
        if values:
            signature = inspect.signature(type(self))
            try:
                parameters = signature.bind_partial(*values, **parameters).arguments
            except TypeError as error:
                raise InputError(f"{type(self).__name__}{signature}: {error}") from None
        try:
            super().__init__(**self._with_labels_heeded(parameters))
        except ValidationError as failure:
            raise self._explain(failure.errors()[0]) from None
        if not self._given_formulas:
            self.check()

    @field_validator("*", mode="wrap")
    @classmethod
    def _or_formula(cls, value: Any, validate: Any, info: ValidationInfo) -> Any:
        """A formula in n may stand for any number. Its values are checked once n is known."""
        name = str(info.field_name)
        annotation = cls.model_fields[name].annotation
        if is_formula(value) and "float" in str(annotation):
            value = number_or_formula(value)
            return value if isinstance(value, Expression) else validate(value)
        if name in cls.arrays and isinstance(value, list | tuple) and any(map(is_formula, value)):
            value = tuple(number_or_formula(v) if is_formula(v) else number(v) for v in value)
            return value if _has_n(value) else validate(value)
        return validate(value)

    @cached_property
    def _given_formulas(self) -> dict[str, Any]:
        return {key: value for key, value in self.parameters.items() if _has_n(value)}

    @property
    def formulas(self) -> dict[str, Any]:
        """Return the parameters that depend on n. A count between 0 and 1 is raised to 1."""
        formulas = dict(self._given_formulas)
        for key, formula in formulas.items():
            if key in self.counts and key not in self.arrays:
                formulas[key] = Expression(f"max({formula}, min(1, ceil({formula})))")
        return formulas

    def sized(self, n: float) -> Self:
        """This kind at sample size n."""
        if not (formulas := self.formulas):
            return self

        def given(value: Any, key: str) -> Any:
            if isinstance(value, tuple):
                return [given(entry, key) for entry in value]
            value = value.given(n) if isinstance(value, Expression) else value
            return float(round(value)) if key in self.counts and value is not None else value

        try:
            return type(self)(**self.parameters | {k: given(v, k) for k, v in formulas.items()})
        except InputError as error:
            raise InputError(f"{self.label} at n = {show(n)}: {error}", error.key) from None

    def _with_labels_heeded(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Arrays that carry labels, as pandas' do, are paired by them and not by position."""
        if not self.arrays:
            return parameters
        main, target = parameters.get(self.arrays[0], ()), parameters.get("target", ())
        if hasattr(main, "loc") and hasattr(target, "loc") and set(main.index) == set(target.index):
            parameters = parameters | {
                "target": target.loc[main.index] if target.index.is_unique else target
            }
        if hasattr(main, "loc") and "headings" in type(self).model_fields:
            is_vector = self.arrays[0] == "values" and main.shape[1:] in ((), (1,))
            names = list(main.index if is_vector else main.columns)
            if all(isinstance(name, str) for name in names) and len(set(names)) == len(names):
                return {"headings": names} | parameters
        return parameters

    def _explain(self, error: Any) -> InputError:
        key = str(error["loc"][0])
        if error["type"] == "missing":
            return InputError(f"{self.kind} needs {key}")
        cause = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
        if "\n" in cause:  # It points at the place in a formula.
            return InputError(cause, key)
        got = "" if key in self.arrays else f", got {show(error['input'])}"
        if key not in self.arrays and isinstance(error["input"], list | tuple | range | np.ndarray):
            form = f'{{"kind": "{self.kind}", "{key}": {show(error["input"])}}}'
            got += f": for an axis, give a list of {type(self).__name__} objects, or {form}"
        return InputError(f"{key} {cause}{got}", key)

    def check(self) -> None:
        """Refuse parameters that are valid alone but not together."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """A user's class that sets no `kind` goes by its own name, never by its parent's."""
        cls.serial = next(_serials)
        if "kind" not in vars(cls) and not cls.built_in():
            cls.kind = re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    def built_in(cls) -> bool:
        return cls.__module__.startswith("ridgesim.")

    @classmethod
    def kinds(cls) -> dict[str, Any]:
        """Every kind below this class, by name. Defining a class is all it takes to add one."""
        found = {cls.kind: cls} if "kind" in vars(cls) else {}
        for child in cls.__subclasses__():
            for name, kind in child.kinds().items():
                found[name] = max(kind, found.get(name, kind), key=lambda kind: kind.serial)
        return found

    @classmethod
    def copies(cls, shape: tuple[int, ...]) -> tuple[float, float]:
        """Memory in multiples of the `arrays`, as measured: in a run, and at the most."""
        return 3, 9

    @property
    def memory(self) -> tuple[float, float]:
        """The same in bytes."""
        arrays = [self.parameters[name] for name in self.arrays if name in self.parameters]
        held, most = self.copies(np.shape(arrays[0]))
        return (size := 8.0 * sum(map(np.size, arrays))) * held, size * most

    @property
    def parameters(self) -> dict[str, Any]:
        return self._parameters

    @cached_property
    def _parameters(self) -> dict[str, Any]:
        values = {key: getattr(self, key) for key in type(self).model_fields}
        return {
            key: value for key, value in values.items() if value is not None and value is not False
        }

    @property
    def numbers(self) -> dict[str, float]:
        """The numeric parameters, which become table columns."""
        numeric = (
            item
            for item in self.parameters.items()
            if isinstance(item[1], int | float) and item[1] is not True
        )
        return {key: float(value) for key, value in numeric if value < math.inf}

    @property
    def title(self) -> str:
        """What a kind's data go by: their name, their formulas, or else their digest."""
        if "name" not in self.parameters and set(self.arrays) & set(self.formulas):
            return " × ".join(
                written(self.parameters[key]) for key in self.arrays if key in self.parameters
            )
        return self.parameters.get("name", self.identity[:6])

    @cached_property
    def label(self) -> str:
        """Such as `power_law(alpha=2)`."""
        words = {key: value for key, value in self.parameters.items() if isinstance(value, str)}
        shown = self.numbers | {key: value for key, value in words.items() if key != "name"}
        formulas_first = sorted(shown, key=lambda key: not isinstance(shown[key], Expression))
        parts = [f"{key}={written(shown[key])}" for key in formulas_first]
        parts += [key for key, value in self.parameters.items() if value is True]
        if self.arrays:
            parts.insert(0, self.title)
        return f"{self.kind}({', '.join(parts)})" if parts else self.kind

    @cached_property
    def identity(self) -> str:
        """A digest of all that decides values, which leaves out the name."""
        items = [
            (key, self.parameters[key])
            for key in type(self).model_fields
            if key in self.parameters and key != "name"
        ]
        return digest(self.kind, *(part for item in items for part in item))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Kind)
            and type(other) is type(self)
            and self.identity == other.identity
        )

    def __hash__(self) -> int:
        return hash(self.identity)
