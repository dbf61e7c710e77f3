"""All that `import ridgesim` offers: the functions below, and every kind by its class's name."""

# ruff: noqa: F403, F405, I001
from ridgesim.api import *
from ridgesim.exact import *
from ridgesim.paper import *
from ridgesim.model import *
from ridgesim.errors import InputError as InputError, RunError as RunError
from ridgesim.store.tables import Result as Result

NAMES = (
    *("predict", "simulate", "sweep", "load", "rates", "exact_risk", "resolvent_trace"),
    *("sequence_model", "bounds", "accuracy", "limits", "lambda_zero", "effective_dimension"),
    *("mu_star", "resolvent_equivalent", "interpolating_path"),
    *("Result", "Risk", "InputError", "RunError"),
    *(cls.__name__ for base in (Spectrum, Signal, Design) for cls in base.kinds().values()),
)
