"""Estimators that are fitted by the user's own code, and so have no filter and no theory."""

import copy
import random
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ridgesim.errors import InputError
from ridgesim.estimators.base import Estimator
from ridgesim.model import user_code
from ridgesim.model.abilities import OF_PLAIN_RIDGE, Ability, Declaration
from ridgesim.numerics.floats import Array

LINEAR_WITHIN = 1e-4
"""`predict` must match `coef_` to this share of its size, which allows for float32."""
PROBE_ROWS = 40
"""A regressor is tried on so many rows, which is enough for it to cross-validate."""
GLOBAL_GENERATORS = threading.RLock()
"""Whoever holds this may seed the generators that all of a process's threads share."""

REGRESSOR = Declaration(
    "a regressor or a function as the `estimator`",
    needs=(Ability.DRAWN_RESPONSES,),
    lacks=(Ability.FILTER, *OF_PLAIN_RIDGE),
)


class SingleOutputError(InputError):
    """The user's code fails on a target with several columns, and works on the first alone."""


class Predictor(NamedTuple):
    """A fit. `predict` maps (rows, columns) to (rows, outputs).

    A linear one also has `coefficients`, (columns, outputs), and an `intercept`, (outputs,).
    """

    predict: Callable[[Array], Array]
    coefficients: Array | None = None
    intercept: Array | None = None

    @classmethod
    def linear(cls, coefficients: Array, intercept: Array) -> "Predictor":
        return cls(lambda x: x @ coefficients + intercept, coefficients, intercept)

    @classmethod
    def mean_of(cls, fits: list["Predictor"]) -> "Predictor":
        """Average some fits on the same columns. The mean is linear if they all are."""
        coefficients = [fit.coefficients for fit in fits if fit.coefficients is not None]
        intercepts = [fit.intercept for fit in fits if fit.intercept is not None]
        if len(coefficients) == len(fits):
            return cls.linear(np.mean(coefficients, axis=0), np.mean(intercepts, axis=0))
        return cls(lambda x: np.mean([fit.predict(x) for fit in fits], axis=0))

    def after(self, weights: Array) -> "Predictor":
        """Turn a fit on the features x·weights into a function of x."""
        coefficients = None if self.coefficients is None else weights @ self.coefficients
        return Predictor(lambda x: self.predict(x @ weights), coefficients, self.intercept)


class Regressor(Estimator):
    """A kind that stands for a regressor or a function, so that a config can name it.

    Subclass this, declare its parameters, and define `build`.

    Examples
    --------
    >>> class Correlations(Regressor):
    ...     scale: float
    ...
    ...     def build(self):
    ...         return lambda X, y: self.scale * X.T @ y / len(y)
    >>> trials = simulate(Isotropic(d=9), TopK(4), n=20, estimator=Correlations(0), trials=2)
    >>> trials.risk.tolist()
    [4.0, 4.0]
    """

    def build(self) -> Any:
        """Return what is to be fitted, made from this object's parameters.

        That is an unfitted regressor with `fit` and `coef_`, as scikit-learn's linear ones have.
        On a table's real rows, `predict` will do in place of `coef_`. Or it is a function that
        takes X, (n, d), and y, (n,), and returns d coefficients. With k target columns, y is
        (n, k) and the coefficients are (d, k).
        """
        raise InputError(f"{type(self).__name__} must define build, to return what is fitted")

    @property
    def declaration(self) -> Declaration:
        return REGRESSOR

    @property
    def has_optimal_parameter(self) -> bool:
        return False

    def equivalent_penalty(self, lam: float) -> float:
        """Return NaN, as nothing is known of how strongly it shrinks."""
        return np.nan

    def fit(self, x: Array, y: Array, seed: int, centre: bool = False) -> Predictor:
        """Fit a fresh copy to x, (rows, columns), and y, (rows, outputs).

        Any random numbers that it has no seed for come from `seed`. A function cannot return an
        intercept, so with `centre` it is given centred data, which fits one for it.
        """
        try:
            return self._fit_copy(x, y, seed, centre)
        except Exception as error:
            outputs = y.shape[1]
            if outputs == 1 or not self._can_fit(x, y[:, :1], seed, centre):
                raise
            raise SingleOutputError(
                f"{self.label} fits only one target column, but this target has {outputs} (classes "
                "take a column each). Wrap it in scikit-learn's MultiOutputRegressor, or fit each "
                f"column of y in turn. It failed with {type(error).__name__}: {error}",
                "estimator",
            ) from error

    def require_outputs(self, columns: int, outputs: int) -> None:
        """Refuse, before any trial, a regressor that cannot fit so many target columns at once."""
        if outputs > 1 and hasattr(self.build(), "fit"):
            self._probe(columns, outputs)

    def require_linear(self, columns: int, outputs: int, reason: str) -> None:
        """Refuse, before any trial, a regressor that will have no coefficients.

        Only a fit can tell, so one whose code never names `coef_` is tried on some random numbers.
        """
        model = self.build()
        names = (method.__code__.co_names for method in user_code.methods(type(model)))
        if not hasattr(model, "fit") or any("coef_" in used for used in names):
            return
        fitted = self._probe(columns, outputs)
        if fitted is not None:
            self.coefficients_of(fitted, reason)

    def coefficients_of(self, fitted: Predictor, reason: str) -> tuple[Array, Array]:
        """Return a fit's coefficients and intercept, which are needed for the given `reason`."""
        if fitted.coefficients is None or fitted.intercept is None:
            message = f"{self.label} has no coef_ that gives its predictions, but {reason}"
            raise InputError(message, "estimator")
        return fitted.coefficients, fitted.intercept

    def _probe(self, columns: int, outputs: int) -> Predictor | None:
        """Fit some random numbers, and return None if that fails for no known cause."""
        rng = np.random.default_rng(0)
        x = rng.random((PROBE_ROWS, columns))
        y = rng.random((PROBE_ROWS, outputs))
        try:
            with warnings.catch_warnings(action="ignore"):  # They are not about the user's data.
                return self.fit(x, y, seed=0)
        except SingleOutputError:
            raise
        except Exception:  # It may need real data. If not, its first trial will fail in this way.
            return None

    def _can_fit(self, x: Array, y: Array, seed: int, centre: bool) -> bool:
        try:
            self._fit_copy(x, y, seed, centre)
        except Exception:
            return False
        return True

    def _fit_copy(self, x: Array, y: Array, seed: int, centre: bool) -> Predictor:
        with _seeded_globally(seed):
            model = unfitted_copy(self.build())
            if not hasattr(model, "fit"):
                return self._fit_function(model, x, y, centre)
            _seed_parameters(model, seed)
            model.fit(x.copy(), _as_given(y))
            return self._predictor(model, x, y)

    def _fit_function(self, function: Any, x: Array, y: Array, centre: bool) -> Predictor:
        x_mean = x.mean(axis=0) if centre else np.zeros(x.shape[1])
        y_mean = y.mean(axis=0) if centre else np.zeros(y.shape[1])
        returned = function(x - x_mean, _as_given(y - y_mean))
        coefficients = self._checked(returned, (x.shape[1], y.shape[1]), "coefficients")
        return Predictor.linear(coefficients, y_mean - x_mean @ coefficients)

    def _predictor(self, model: Any, x: Array, y: Array) -> Predictor:
        """Read a fitted regressor. It is linear if its `coef_` accounts for what it predicts."""
        outputs = y.shape[1]

        def predict(*blocks: Array) -> Array:
            rows = np.vstack(blocks)  # This is a copy, which the user's code may overwrite.
            return self._checked(model.predict(rows), (len(rows), outputs), "predictions")

        has_one_for_each_column = np.size(getattr(model, "coef_", ())) == x.shape[1] * outputs
        if hasattr(model, "predict") and not has_one_for_each_column:
            return Predictor(predict)
        if not hasattr(model, "coef_"):
            raise InputError(f"{self.label} has neither coef_ nor predict once it is fitted")

        coefficients = self._checked(np.transpose(model.coef_), (x.shape[1], outputs), "coef_")
        if not hasattr(model, "predict"):
            intercept = np.ravel(getattr(model, "intercept_", 0.0))
            return Predictor.linear(coefficients, np.broadcast_to(intercept, outputs))

        # `intercept_` is not always the prediction at 0: partial least squares centres X first.
        # One call gives both, as scikit-learn takes longer to check its input than to predict.
        predicted = predict(np.zeros_like(x[:1]), x)
        intercept = predicted[0]
        if _are_linear(predicted[1:], x, coefficients, intercept):
            return Predictor(predict, coefficients, intercept)
        return Predictor(predict)

    def _checked(self, values: Any, shape: tuple[int, int], what: str) -> Array:
        """Return the user's result as (entries, outputs), if it is so many finite numbers."""
        wanted = shape[:1] if shape[1] == 1 else shape
        try:
            array = np.asarray(values)
        except ValueError:  # Such as the tuple that `lstsq` returns.
            array = np.asarray(None)
        if array.dtype.kind not in "biuf":
            found = type(values).__name__
            raise InputError(
                f"{self.label} must give {what} as an array of real numbers: got {found}"
            )
        if array.squeeze().shape != tuple(length for length in shape if length != 1):
            raise InputError(f"{self.label} gave {what} of shape {array.shape}, and not {wanted}")
        if not np.isfinite(array).all():
            raise InputError(f"{self.label} gave {what} with values that are NaN or infinite")
        return array.astype(float).reshape(shape)


def unfitted_copy(model: Any) -> Any:
    """Copy a regressor. One of scikit-learn's keeps its parameters and forgets any earlier fit."""
    if hasattr(model, "__sklearn_clone__"):
        return model.__sklearn_clone__()
    return copy.deepcopy(model)


def _are_linear(predicted: Array, x: Array, coefficients: Array, intercept: Array) -> bool:
    """Say whether the predictions, (rows, outputs), are x·coefficients + intercept."""
    gap = np.abs(predicted - x @ coefficients - intercept).max()
    if gap <= LINEAR_WITHIN * np.abs(predicted).max():
        return True
    # Terms that cancel leave rounding of their own size, and not of their sum's.
    return bool(gap <= LINEAR_WITHIN * (np.abs(x) @ np.abs(coefficients)).max())


def _as_given(y: Array) -> Array:
    """Copy the responses, as a vector if there is one output."""
    return y[:, 0].copy() if y.shape[1] == 1 else y.copy()


def _seed_parameters(model: Any, seed: int) -> None:
    """Give a seed to each part of a regressor whose `random_state` is None."""
    if not (hasattr(model, "get_params") and hasattr(model, "set_params")):
        return
    parameters = model.get_params()
    names = [name for name in parameters if name.rpartition("__")[2] == "random_state"]
    unseeded = [name for name in names if parameters[name] is None]
    if unseeded:
        model.set_params(**{name: seed + k for k, name in enumerate(unseeded)})


@contextmanager
def _seeded_globally(seed: int) -> Iterator[None]:
    """Seed NumPy's and Python's global generators for a while, and then put them back."""
    with GLOBAL_GENERATORS:
        numpy_state = np.random.get_state()  # noqa: NPY002
        python_state = random.getstate()
        np.random.seed(seed)  # noqa: NPY002
        random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)
