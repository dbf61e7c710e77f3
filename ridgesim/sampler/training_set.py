"""One trial written out in full: its training rows, and the metric that tests a fit on them."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array
from ridgesim.sampler.labelled_rows import LabelledRows


@dataclass(frozen=True)
class Metric:
    """The second moments under which risk is measured.

    A fit whose coefficients are off by e = β − β̂, and whose intercept is off by c, has the risk

        ‖root·e + offset + c·constant‖² + floor

    The vector in the norm is called the test residual. It has one entry for each test row, or for
    each row of anything else that has the same second moments.

    Attributes
    ----------
    root
        (tests, columns), such that rootᵀ·root is the test covariance. A diagonal one is (columns,).
    offset
        (outputs, tests), the test residual that is left even when β̂ = β.
    constant
        (tests,), the column of ones. It is None for a fit that has no intercept.
    floor
        Risk that no fit can change.
    rows
        The real test rows, if a fit's predictions at them were asked for.
    """

    root: Array
    offset: Array | None = None
    constant: Array | None = None
    floor: float = 0.0
    rows: LabelledRows | None = None

    def residuals(self, errors: Array) -> Array:
        """Multiply each vector along the last axis by the root: (…, columns) → (…, tests)."""
        if self.root.ndim == 1:
            return errors * self.root
        return errors @ self.root.T


class RoundOff(NamedTuple):
    """An entry of X may be off by this `share` of its column's standard deviation.

    That holds even where the entry should be 0, so a far smaller column is only round-off.
    """

    share: float
    deviations: Array


@dataclass(frozen=True)
class TrainingSet:
    """Rows with the targets y = Xβ + unexplained + τε.

    If the fit has an intercept, X and `unexplained` are centred on these rows, and ε is not.

    Attributes
    ----------
    x
        (rows, columns).
    beta
        (outputs, columns).
    round_off
        How exact X is, unless its entries are exactly as they were drawn or given.
    noise
        ε, (outputs, rows), if it is sampled. Otherwise every result is a mean over it.
    unexplained
        (outputs, rows), the part of y that is neither linear in x nor noise.
    column_gram
        XᵀX, if it is known already.
    root_eigenvalues
        √σ for each column, if the columns lie along Σ's eigenvectors.
    column_scales
        What each column has been divided by, if it was standardized.
    uncentred
        X before it was centred, if a far value in a mean may have cost the other rows their digits.
    """

    x: Array
    beta: Array
    metric: Metric
    round_off: RoundOff | None = None
    noise: Array | None = None
    unexplained: Array | None = None
    column_gram: Array | None = None
    root_eigenvalues: Array | None = None
    column_scales: Array | None = None
    uncentred: Array | None = None

    @property
    def intercepts(self) -> int:
        """1 if the fit has an intercept, and otherwise 0."""
        return 0 if self.metric.constant is None else 1

    def first(self, rows: int) -> Self:
        """Return the first rows, which are a sample of their own."""
        return self._on_rows(slice(rows))

    def subsample(self, rows: np.ndarray) -> Self:
        """Return some of the rows, centred on their own means if the fit has an intercept."""
        some = self._on_rows(rows)
        metric = self.metric
        if metric.constant is None:
            return some
        if metric.rows and some.unexplained is not None:
            # The mean label of the whole set becomes that of these rows.
            shift = self.beta @ some.x.mean(axis=0) + some.unexplained.mean(axis=1)
            test_rows = replace(metric.rows, mean_label=metric.rows.mean_label + shift)
            some = replace(some, metric=replace(metric, rows=test_rows))
        return some.centred(metric.constant)

    def leaving_out(self, row: int) -> Self:
        """Return the other rows, with this one as the only test row."""
        x = self.x if self.uncentred is None else self.uncentred
        others = replace(self, x=x)._on_rows(np.arange(len(x)) != row)
        offset = None if self.unexplained is None else self.unexplained[:, [row]]
        others = replace(others, metric=Metric(x[[row]], offset))
        if not self.intercepts:
            return others
        if self.uncentred is None or not self.round_off:
            return others.centred(constant=np.ones(1))

        # As differences from one of them, a column that is constant in the others is exactly 0.
        origin = others.x[0]
        others = replace(others, x=others.x - origin, metric=Metric(x[[row]] - origin, offset))
        others = others.centred(constant=np.ones(1))
        deviations = linalg.column_norms(others.x) / len(others.x) ** 0.5
        return replace(others, round_off=RoundOff(self.round_off.share, deviations))

    def centred(
        self, constant: Array, means: Array | None = None, gram: Array | None = None
    ) -> Self:
        """Give the fit an intercept, by subtracting the training means from every row.

        `constant` is the test rows' column of ones. The columns' `means` and their centred `gram`
        are given if they are known already.
        """
        if means is None:
            means = self.x.mean(axis=0)
        root = self.metric.root - np.outer(constant, means)
        unexplained = self.unexplained
        offset = self.metric.offset
        if unexplained is not None and offset is not None:
            mean_unexplained = unexplained.mean(axis=1, keepdims=True)
            unexplained = unexplained - mean_unexplained
            offset = offset - mean_unexplained * constant
        metric = replace(self.metric, root=root, offset=offset, constant=constant)
        return replace(
            self, x=self.x - means, metric=metric, unexplained=unexplained, column_gram=gram
        )

    def noiseless_targets(self, beta: Array) -> Array:
        """Return Xβ + unexplained, (outputs, rows), for the whole `beta` or a part of it."""
        y = beta @ self.x.T
        return y if self.unexplained is None else y + self.unexplained

    def unexplained_with(self, missed: Array) -> tuple[Array, Array]:
        """Return `unexplained` and the metric's `offset`, once they take over a part of β.

        `missed` is that part, (outputs, columns), which the fitted columns cannot express.
        """
        offset = self.metric.residuals(missed)
        if self.metric.offset is not None:
            offset += self.metric.offset
        return self.noiseless_targets(missed), offset

    def standardized(self, if_constant: Array) -> Self:
        """Divide each column, in the test rows too, by its deviation in these centred rows.

        One that is constant here is divided by its entry of `if_constant`, (columns,). That matters
        to random features, which carry its values in the test rows into every prediction.
        """
        assert self.round_off
        deviations = self.round_off.deviations
        scales = np.where(deviations > 0, deviations, if_constant)
        gram = self.column_gram
        return replace(
            self,
            x=self.x / scales,
            beta=self.beta * scales,
            column_scales=scales,
            uncentred=None if self.uncentred is None else self.uncentred / scales,
            metric=replace(self.metric, root=self.metric.root / scales),
            round_off=RoundOff(self.round_off.share, deviations / scales),
            column_gram=None if gram is None else gram / scales / scales[:, None],
        )

    def _on_rows(self, rows: slice | np.ndarray) -> Self:
        return replace(
            self,
            x=self.x[rows],
            noise=None if self.noise is None else self.noise[:, rows],
            unexplained=None if self.unexplained is None else self.unexplained[:, rows],
            column_gram=None,
            uncentred=None if self.uncentred is None else self.uncentred[rows],
        )
