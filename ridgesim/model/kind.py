"""What spectra, signals, designs and penalties share: checked parameters, a label, an identity."""

import hashlib
import itertools
import math
import re
import reprlib
from functools import cached_property
from numbers import Real
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ridgesim.errors import InputError, unknown

LARGEST_SIZE = 1e200
"""The largest n, and the largest finite d."""
_serials = itertools.count()


def number(value: object) -> float:
    """Read a finite number, which may be written as text."""
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, Real | str):
        raise InputError("must be a number")
    try:
        result = float(value)
    except (ValueError, OverflowError):
        raise InputError("must be a number") from None
    if not math.isfinite(result):
        raise InputError("must be a finite number")
    if result == 0 and isinstance(value, str) and float(value.lower().split("e")[0]):
        raise InputError("is too small for float64")
    return result + 0.0  # -0.0 becomes 0.0


def whole(value: object) -> float:
    """Read a whole number of at least 1. It stays a float, as it may be far past int64."""
    result = number(value)
    if not (result.is_integer() and 1 <= result <= LARGEST_SIZE):
        raise InputError(f"must be a whole number from 1 to {LARGEST_SIZE:g}")
    return result


def dimension(value: object) -> float:
    infinite = str(value).lower().lstrip("+.") in ("inf", "infinity", "∞")
    return math.inf if infinite else whole(value)


def numeric_array(value: Any) -> NDArray[np.floating]:
    """Copy finite numbers into a float array. float32 stays, as it says how exact they are."""
    try:
        array = np.asarray(np.ma.filled(value * 1.0, np.nan) if np.ma.isMA(value) else value)
        if array.dtype.kind in "cmM":
            raise TypeError
        array = array.astype(array.dtype if array.dtype in (np.float16, np.float32) else float)
    except (ValueError, TypeError, OverflowError):
        raise InputError("must be real numbers, in rows of equal length") from None
    if array.size == 0:
        raise InputError("must not be empty")
    if not np.isfinite(array).all():
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0] + 1
        where = ", column ".join(map(str, place))
        raise InputError(f"has a missing or infinite value in row {where}")
    return array


def vector(value: object) -> NDArray[np.floating]:
    array = numeric_array(value)
    if array.size != max(array.shape, default=1):
        raise InputError(f"must be one row or one column of numbers, but has shape {array.shape}")
    return array.ravel()


def matrix(value: object) -> NDArray[np.floating]:
    if "Unnamed: 0" in getattr(value, "columns", ()):
        raise InputError("has a saved index in its column 'Unnamed: 0': drop it")
    array = numeric_array(value)
    if array.ndim > 2:
        raise InputError(f"must be a table, but has shape {array.shape}")
    return np.ascontiguousarray(array if array.ndim == 2 else array.reshape(-1, 1))


def text(value: object) -> str:
    """Text that any file can hold. The stray bytes of a file's name become escapes."""
    return str(value).encode(errors="backslashreplace").decode()


Number = Annotated[float, BeforeValidator(number)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Whole = Annotated[float, BeforeValidator(whole)]
Dimension = Annotated[float, BeforeValidator(dimension)]
Vector = Annotated[Any, BeforeValidator(vector)]
Matrix = Annotated[Any, BeforeValidator(matrix)]
Name = Annotated[str, BeforeValidator(text)]


def show(value: object) -> str:
    """Write a value briefly for a label or a message. A number keeps every digit."""
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, str) and re.fullmatch(r"[\w.+-]{1,40}", value):
        return value
    return reprlib.repr(value)


def digest(*parts: object) -> str:
    """A short name that changes whenever one of `parts` does."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(np.ascontiguousarray(part).data)
            part = (part.dtype.str, part.shape)
        state.update(repr(part).encode() + b"\0")
    return state.hexdigest()[:20]


class Kind(BaseModel):
    """An immutable set of parameters. Subclasses set `kind`, the name that configs use."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    kind: ClassVar[str]
    arrays: ClassVar[tuple[str, ...]] = ()
    """The parameters that hold data, not axes. A config's `file` fills the first."""
    counts: ClassVar[tuple[str, ...]] = ("d", "k")
    """The parameters whose ranges are rounded."""
    held_copies: ClassVar[float] = 3
    working_copies: ClassVar[float] = 9
    """Memory in multiples of the `arrays`, as measured: during a run, and while they are read."""
    serial: ClassVar[int]
    """Counts the classes as they are defined. Of two with one name, the later is meant."""

    def __init__(self, **parameters: Any) -> None:
        fields = type(self).model_fields
        if key := next((key for key in parameters if key not in fields), None):
            raise InputError(unknown(f"{self.kind} parameter", key, fields), key)
        try:
            super().__init__(**parameters)
        except ValidationError as failure:
            raise self._explain(failure.errors()[0]) from None
        self.check()

    def _explain(self, error: Any) -> InputError:
        key = str(error["loc"][0])
        if error["type"] == "missing":
            return InputError(f"{self.kind} needs {key}")
        cause = error["msg"].removeprefix("Value error, ").replace("Input should", "must")
        got = "" if key in self.arrays else f", got {show(error['input'])}"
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
    def working_bytes(cls, array_bytes: float) -> float:
        """The memory that reading and preparing arrays of this size takes, beyond what is held."""
        return (cls.working_copies - cls.held_copies) * array_bytes

    @property
    def array_bytes(self) -> float:
        return 8.0 * sum(np.size(self.parameters.get(name, ())) for name in self.arrays)

    @property
    def held_bytes(self) -> float:
        return self.held_copies * self.array_bytes

    @property
    def parameters(self) -> dict[str, Any]:
        values = {key: getattr(self, key) for key in type(self).model_fields}
        return {key: value for key, value in values.items() if value is not None}

    @property
    def numbers(self) -> dict[str, float]:
        """The numeric parameters, which become table columns."""
        items = self.parameters.items()
        return {key: value for key, value in items if isinstance(value, float) and value < math.inf}

    @property
    def title(self) -> str:
        """What a kind's data go by: their name, or else their digest."""
        return self.parameters.get("name", self.identity[:6])

    @cached_property
    def label(self) -> str:
        """Such as `power_law(alpha=2)`."""
        words = {key: value for key, value in self.parameters.items() if isinstance(value, str)}
        shown = {key: value for key, value in (self.numbers | words).items() if key != "name"}
        parts = [f"{key}={show(value)}" for key, value in shown.items()]
        if self.arrays:
            parts.insert(0, self.title)
        return f"{self.kind}({', '.join(parts)})" if parts else self.kind

    @cached_property
    def identity(self) -> str:
        """A digest of all that decides values, which leaves out the name."""
        items = [item for item in self.parameters.items() if item[0] != "name"]
        return digest(self.kind, *(part for item in items for part in item))

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Kind)
            and type(other) is type(self)
            and self.identity == other.identity
        )

    def __hash__(self) -> int:
        return hash(self.identity)
