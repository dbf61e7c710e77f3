from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgesim.errors import InputError
from ridgesim.model import Design, Signal, Spectrum
from ridgesim.model.rows import Rows
from ridgesim.model.targets import Labels, labelled
from ridgesim.model.terms import Terms
from ridgesim.quantities.base import Quantity
from ridgesim.sampler.observations import TestRows
from ridgesim.solver.fit import Fit
from ridgesim.solver.regression import Regression


class ErrorRate(Quantity):
    """The share of test rows that are classified wrongly. It needs real class labels."""

    name = "error_rate"
    title = "Error rate"
    place = 3.5
    needs_predictions = True
    is_bounded = True

    def require(self, spectrum: Spectrum, signal: Signal, design: Design) -> None:
        if not isinstance(signal, Labels):
            raise InputError(f"error_rate needs signal: labels, as {signal.label} has no classes")
        if not isinstance(design, Rows):
            raise InputError(
                f"error_rate needs design: held_out or rows, as {design.label} draws no classes"
            )
        labelled(spectrum, signal).require_classes()

    def measure(self, fit: Fit) -> Terms:
        return fit.from_predictions(lambda rows, predictions: rows.error_rate(predictions))

    def of_regression(self, regression: Regression) -> float:
        test = regression.seen.test
        assert isinstance(test, TestRows)
        return float(test.labelled.error_rate(regression.test_predictions.T[:, None])[0])

    def has_moment(self, order: int, point: Mapping[str, Any]) -> NDArray[np.bool_]:
        return np.full(np.shape(point["lam"]), True)
