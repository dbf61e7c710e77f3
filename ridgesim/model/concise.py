"""What `help` shows of a kind."""

import inspect
from typing import TYPE_CHECKING, cast

from pydantic import (
    BaseModel,
)

if TYPE_CHECKING:
    from pydantic._internal._model_construction import ModelMetaclass
else:
    ModelMetaclass = type(BaseModel)


class Concise(ModelMetaclass):
    """Lets `help` show a kind's parameters and docstring, and not all of pydantic's methods."""

    def __dir__(cls) -> list[str]:
        if hasattr(cls, "kind"):
            return ["kind"]
        return [name for name in vars(cls) if not name.startswith(("_", "model_"))]

    @property
    def __signature__(cls) -> inspect.Signature:
        Parameter, parameters = inspect.Parameter, []
        for name, field in cast(type[BaseModel], cls).model_fields.items():
            style = Parameter.KEYWORD_ONLY if field.kw_only else Parameter.POSITIONAL_OR_KEYWORD
            default = Parameter.empty if field.is_required() else field.default
            parameters.append(Parameter(name, style, default=default))
        parameters.sort(key=lambda given: (given.kind, given.default is not Parameter.empty))
        return inspect.Signature(parameters)

    @__signature__.setter
    def __signature__(cls, _: object) -> None:
        """pydantic would set that of `__init__`."""
