"""One trial as a user would hold it, for code of their own to be fitted to and tested on."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.labelled_rows import LabelledRows
from ridgesim.sampler.training_set import TrainingSet


@dataclass(frozen=True)
class TestMoments:
    """Coefficients b and an intercept c have the risk ‖y − x·b − constant·c‖² + floor.

    These rows have only the second moments of real ones, so they can test only a linear fit.

    Attributes
    ----------
    x
        (tests, columns), or (columns,) if it is diagonal.
    y
        (tests, outputs).
    constant
        (tests,), the column of ones. It is None if x and y have mean 0, so that c adds just c².
    """

    x: Array
    y: Array
    constant: Array | None = None
    floor: float = 0.0

    def risk(self, coefficients: Array, intercept: Array) -> float:
        """Return the risk of `coefficients`, (columns, outputs), and an `intercept`, (outputs,)."""
        residuals = self.y - self.through(coefficients).x
        rest = self.floor
        if self.constant is None:
            rest += np.square(intercept).sum()
        else:
            residuals -= np.outer(self.constant, intercept)
        return float(np.square(residuals).sum() + rest)

    def through(self, weights: Array) -> Self:
        """Return the same test for the features x·weights."""
        return replace(self, x=self.x[:, None] * weights if self.x.ndim == 1 else self.x @ weights)

    def first_columns(self, count: int) -> Self:
        """Return the same test for a fit on so many of the columns."""
        if self.x.ndim == 2:
            return replace(self, x=self.x[:, :count])
        floor = self.floor + float(np.square(self.y[count:]).sum())
        return replace(self, x=self.x[:count], y=self.y[:count], floor=floor)


@dataclass(frozen=True)
class TestRows:
    """Real rows, (tests, columns), and their targets, (tests, outputs). They can test any fit.

    `labelled` says which of the user's rows they are.
    """

    x: Array
    y: Array
    labelled: LabelledRows

    def through(self, weights: Array) -> Self:
        """Return the same test for the features x·weights."""
        return replace(self, x=self.x @ weights)

    def first_columns(self, count: int) -> Self:
        """Return the same test for a fit on so many of the columns."""
        return replace(self, x=self.x[:, :count])


class Subsample(NamedTuple):
    """The rows that one member of an ensemble is fitted to, and its own W if it has features."""

    rows: Indices | slice
    weights: Array | None = None


@dataclass(frozen=True)
class Observations:
    """The rows `x`, (n, columns), with the responses `signal` + τ·`noise`, each (n, outputs).

    `has_intercept` says whether ridge fits an intercept to them. With `members`, the fit is the
    mean of one fit to each. Where random features meet Σ's null space, the risk also has
    `null_share` times the squared norm of their coefficients.
    """

    x: Array
    signal: Array
    noise: Array
    test: TestMoments | TestRows
    has_intercept: bool = False
    members: tuple[Subsample, ...] = ()
    null_share: float = 0.0

    @classmethod
    def of(cls, data: TrainingSet) -> Self:
        """Write out a training set that has real rows, sampled noise and no intercept."""
        assert data.noise is not None and not data.intercepts
        signal = data.noiseless_targets(data.beta).T
        metric = data.metric
        tested = metric.residuals(data.beta)
        if metric.offset is not None:
            tested = tested + metric.offset
        test = TestMoments(metric.root, tested.T, floor=metric.floor)
        return cls(data.x, signal, data.noise.T, test)

    def responses(self, tau: float) -> Array:
        """Return y, (n, outputs)."""
        return self.signal + tau * self.noise

    def through(self, weights: Array) -> Self:
        """Return the same trial with the features x·weights in place of x."""
        return replace(self, x=self.x @ weights, test=self.test.through(weights))

    def first_columns(self, count: int) -> Self:
        """Return the same trial without its later columns, which stay a part of y."""
        return replace(self, x=self.x[:, :count], test=self.test.first_columns(count))

    def with_signs(self, signs: Array) -> Self:
        """Return the same trial with each column multiplied by its sign."""
        return replace(self, x=self.x * signs, test=replace(self.test, x=self.test.x * signs))
