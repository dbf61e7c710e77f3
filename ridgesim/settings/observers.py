"""Showing a setting's draws to a regressor, in the columns that the user knows.

Ridge cannot tell rotated or mirrored columns apart, so the samplers draw whichever are quickest. A
lasso can tell. An observer undoes those changes, on the very trial that ridge is fitted to.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.components import eigenvectors
from ridgesim.model.empirical import Eigenvalues
from ridgesim.model.problem import Problem
from ridgesim.model.shift import MatrixShift
from ridgesim.model.spectrum import Spectrum
from ridgesim.model.targets import labelled
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler import seeds
from ridgesim.sampler.base import needs_whole_rows
from ridgesim.sampler.labelled_rows import LabelledRows
from ridgesim.sampler.observations import Observations, Subsample, TestMoments, TestRows
from ridgesim.sampler.pool_features import Features, TableColumns
from ridgesim.settings.base import Draws, Setting, TrainingSetDraws
from ridgesim.settings.ensemble import Ensemble, EnsembleDraws
from ridgesim.settings.gaussian_labels import GaussianLabels
from ridgesim.settings.independent import IndependentRows
from ridgesim.settings.observed import DroppedColumnDraws, Observed, ObservedEigenvectors
from ridgesim.settings.projected_draws import WholeWeightDraws
from ridgesim.settings.random_features import MemberFeatures, RandomFeatures
from ridgesim.settings.random_signal import ComponentDraws, RandomSigns
from ridgesim.settings.table_rows import TableDraws, TableRows

FirstRows = Callable[[int], Observations]
"""What gives one trial's first n rows, for rising n."""


class Observer(ABC):
    """The `draws` of one setting, which must have been planned with real rows and columns."""

    tests_any_fit = False
    """Whether a fit is tested on real rows, and so need not be linear."""

    def __init__(self, setting: Setting, draws: TrainingSetDraws) -> None:
        self.problem = setting.problem
        self.draws = draws

    @property
    def columns(self) -> int:
        """How many columns the regressor sees."""
        return int(self.problem.spectrum.column_count)

    @abstractmethod
    def trial(self, stream: str, trial: int) -> FirstRows:
        """Draw one trial, in the user's columns."""

    def as_drawn(self, stream: str, trial: int) -> FirstRows:
        """Draw the same trial in the sampler's columns, which random features are made from."""
        first = self.draws.training_sets(stream, trial)
        return lambda n: Observations.of(first(n))

    def require_known_risk(self) -> None:
        """Refuse a model in which the risk of some coefficients is not defined."""
        return


class OfIndependentRows(Observer):
    """Rows x = Σ^(1/2)z, which the sampler draws along Σ's eigenvectors where it can."""

    def require_known_risk(self) -> None:
        test = self.problem.test
        if test.root is None and test.null_trace:
            raise InputError(
                "it may put coefficients where Σ is zero, and a diagonal test_spectrum does not "
                "say what those cost: give the test_spectrum as a covariance"
            )

    def trial(self, stream: str, trial: int) -> FirstRows:
        first = self.as_drawn(stream, trial)
        signs = self._signs(stream, trial)
        return lambda n: self._with_whole_shift(self._in_users_columns(first(n), signs))

    def _signs(self, stream: str, trial: int) -> Array:
        """Return β's signs along the eigenvectors, which are drawn if the signal is random."""
        if not self.problem.random_signal:
            return self._fixed_signs
        rank = int(self.problem.spectrum.rank)
        return seeds.generator(f"{stream}/signs", trial).choice([-1.0, 1.0], size=rank)

    @cached_property
    def _fixed_signs(self) -> Array:
        i = np.arange(self.problem.spectrum.rank) + 1
        return np.where(self.problem.signal.roots(i) < 0, -1.0, 1.0)

    def as_drawn(self, stream: str, trial: int) -> FirstRows:
        first = super().as_drawn(stream, trial)
        return lambda n: with_test_mean(first(n), self.problem)

    def _in_users_columns(self, drawn: Observations, signs: Array) -> Observations:
        problem = self.problem
        if problem.design.mixes(problem.spectrum):
            return drawn
        if not needs_whole_rows(problem):  # The sampler has then left out β's signs.
            drawn = drawn.with_signs(signs)
        return from_eigenvectors(drawn, problem.spectrum)

    def _with_whole_shift(self, seen: Observations) -> Observations:
        """Test on Σ's null space too, where ridge never has coefficients and a lasso may."""
        root = self.problem.test.root
        return seen if root is None else replace(seen, test=replace(seen.test, x=root))


class OfComponents(OfIndependentRows):
    """Independent rows that were given β with its signs, so that no column needs mirroring."""

    def _in_users_columns(self, drawn: Observations, signs: Array) -> Observations:
        return super()._in_users_columns(drawn, np.ones_like(signs))


class OfGaussianLabels(Observer):
    """Gaussian rows and labels that have the second moments of a table's."""

    def __init__(self, setting: Setting, draws: TrainingSetDraws) -> None:
        super().__init__(setting, draws)
        b, _ = labelled(self.problem.spectrum, setting.signal).least_squares
        self.signs = np.copysign(1, b[:, 0])  # The draws leave these out.

    def trial(self, stream: str, trial: int) -> FirstRows:
        first = self.as_drawn(stream, trial)
        return lambda n: from_eigenvectors(first(n).with_signs(self.signs), self.problem.spectrum)


class OfTableRows(Observer):
    """Real labels come with the rows as the user gave them. A linear signal's rows are centred."""

    tests_any_fit = True
    draws: TableDraws

    def __init__(self, setting: Setting, draws: TrainingSetDraws) -> None:
        super().__init__(setting, draws)
        self.has_real_labels = setting.has_real_labels
        self.table = self.draws.pool.population

    def trial(self, stream: str, trial: int) -> FirstRows:
        given = self.table.parameters["features"]
        origin = 0.0 if self.has_real_labels else given.mean(axis=0, dtype=float)
        return self._split(lambda rows: given[rows].astype(float) - origin, stream, trial)

    def as_drawn(self, stream: str, trial: int) -> FirstRows:
        features: Features = self.draws.pool.features
        if isinstance(features, TableColumns):
            return self.trial(stream, trial)
        return self._split(features.at, stream, trial)

    def _split(self, features: Callable[[Indices], Array], stream: str, trial: int) -> FirstRows:
        """Draw the training rows, and leave the others to test. `features` gives any rows' X."""
        chosen = self.draws.choose(stream, trial)
        labels = self._labels(stream, trial)
        noise = self.draws.noise(stream, trial)
        assert noise is not None

        def first(n: int) -> Observations:
            trained = chosen[:n]
            untested = self.draws.pool.design.untested(trained)
            tested = np.delete(np.arange(self.table.size), untested)
            x = features(trained)
            test_x = features(tested)
            if self.table.parameters.get("standardize"):
                x, test_x = _standardized(x, test_x)
            test = TestRows(test_x, labels(tested), LabelledRows(self.table, tested))
            return Observations(x, labels(trained), noise[:, :n].T, test, has_intercept=True)

        return first

    def _labels(self, stream: str, trial: int) -> Callable[[Indices], Array]:
        """Return what gives the targets of some rows, (rows, outputs)."""
        if not self.has_real_labels:
            return lambda rows: self.draws.pool.labels(rows).T
        target = self.table.parameters["target"]
        return lambda rows: target[rows].reshape(len(rows), -1).astype(float)


class OfTableComponents(OfTableRows):
    """A table's rows, with the targets that each trial's own β gives them."""

    def __init__(self, setting: Setting, draws: ComponentDraws) -> None:
        super().__init__(setting, draws.inner)
        self.components = draws

    def _labels(self, stream: str, trial: int) -> Callable[[Indices], Array]:
        beta = self.components.coefficients(stream, trial)
        return lambda rows: self.draws.pool.features.at(rows) @ beta.T


class OfFirstColumns(Observer):
    """The first columns of rows that are drawn whole."""

    draws: DroppedColumnDraws

    def __init__(self, setting: Observed, draws: DroppedColumnDraws) -> None:
        super().__init__(setting, draws)
        self.population = setting.population
        self.whole = observer_of(setting.source, draws.whole)
        self.tests_any_fit = self.whole.tests_any_fit

    @property
    def columns(self) -> int:
        return self.draws.columns

    def trial(self, stream: str, trial: int) -> FirstRows:
        first = self.whole.trial(stream, trial)
        return lambda n: first(n).first_columns(self.columns)

    def as_drawn(self, stream: str, trial: int) -> FirstRows:
        if self.tests_any_fit:  # A table's first columns are drawn as they are.
            return self.trial(stream, trial)
        first = super().as_drawn(stream, trial)
        return lambda n: with_test_mean(first(n), self.population)


class OfRandomFeatures(Observer):
    """The regressor sees X·W itself, and not the rotation of it that ridge is fitted to."""

    draws: WholeWeightDraws

    def __init__(self, setting: Setting, draws: TrainingSetDraws) -> None:
        super().__init__(setting, draws)
        assert isinstance(setting, RandomFeatures)
        self.inner = observer_of(setting.inner, self.draws.inner)
        self.tests_any_fit = self.inner.tests_any_fit

    @property
    def columns(self) -> int:
        return self.draws.features

    def trial(self, stream: str, trial: int) -> FirstRows:
        first = self.before_weights(stream, trial)
        weights = self.draws.weights(stream, trial, self.draws.inner.columns)
        return lambda n: first(n).through(weights)

    def before_weights(self, stream: str, trial: int) -> FirstRows:
        """Draw the rows that the features are made from."""
        first = self.inner.as_drawn(stream, trial)
        null_share = self.draws.null_trace / self.draws.features
        return lambda n: replace(first(n), null_share=null_share)


class OfEnsemble(Observer):
    """Each member has the subsample, and any random features, that ridge's member has."""

    draws: EnsembleDraws

    def __init__(self, setting: Setting, draws: TrainingSetDraws) -> None:
        super().__init__(setting, draws)
        assert isinstance(setting, Ensemble)
        self.inner = observer_of(setting.inner, self.draws.inner)
        self.tests_any_fit = self.inner.tests_any_fit

    @property
    def columns(self) -> int:
        return self.inner.columns

    def require_known_risk(self) -> None:
        self.inner.require_known_risk()

    def trial(self, stream: str, trial: int) -> FirstRows:
        """Draw the shared rows, and any features' weights for each member."""
        weights: list[Array | None] = [None] * self.draws.count
        if isinstance(self.inner, OfRandomFeatures):
            first = self.inner.before_weights(stream, trial)
            features = self.inner.draws
            weights = [
                features.weights(f"{stream}/member {k}", trial, features.inner.columns)
                for k in range(self.draws.count)
            ]
        else:
            first = self.inner.trial(stream, trial)

        def with_members(n: int) -> Observations:
            members = map(Subsample, self.draws.subsamples(stream, trial, n), weights)
            return replace(first(n), members=tuple(members))

        return with_members


OBSERVERS: dict[type[Setting], type[Observer]] = {
    IndependentRows: OfIndependentRows,
    GaussianLabels: OfGaussianLabels,
    TableRows: OfTableRows,
    ObservedEigenvectors: OfIndependentRows,
    RandomFeatures: OfRandomFeatures,
    MemberFeatures: OfRandomFeatures,
    Ensemble: OfEnsemble,
}
"""The observer of each setting, unless its draws have dropped columns or a β of their own."""


def observer_of(setting: Setting, draws: Draws) -> Observer:
    """Return what shows these draws to a regressor, and refuse a setting that has no columns."""
    if isinstance(setting, Observed) and isinstance(draws, DroppedColumnDraws):
        return OfFirstColumns(setting, draws)
    if isinstance(draws, ComponentDraws):
        source = setting.inner if isinstance(setting, RandomSigns) else setting
        if type(source) is IndependentRows:
            return OfComponents(source, draws)
        if type(source) is TableRows:
            return OfTableComponents(source, draws)
    elif type(setting) in OBSERVERS and isinstance(draws, TrainingSetDraws):
        return OBSERVERS[type(setting)](setting, draws)

    raise InputError(
        f"it is fitted on the columns of X, and {setting.population.spectrum.label} gives it none. "
        "Use a built-in estimator such as ridge, or a spectrum that is not a kernel"
    )


def with_test_mean(drawn: Observations, problem: Problem) -> Observations:
    """Let an intercept meet the mean of a table of test rows, which is its root's last row."""
    shift = problem.test
    if not (isinstance(shift, MatrixShift) and shift.ends_with_mean):
        return drawn
    assert isinstance(drawn.test, TestMoments)
    constant = np.zeros(len(shift.root))
    constant[-1] = 1
    return replace(drawn, test=replace(drawn.test, constant=constant))


def from_eigenvectors(drawn: Observations, spectrum: Spectrum) -> Observations:
    """Turn a trial whose columns lie along Σ's eigenvectors into one in the user's columns."""
    if spectrum.basis is not None:
        return drawn.through(eigenvectors(spectrum).T)
    if not isinstance(spectrum, Eigenvalues):
        return drawn

    # Each typed eigenvalue's copies stand where it was typed, and a zero gives columns of zeros.
    places = spectrum.columns
    x = np.zeros((len(drawn.x), int(spectrum.column_count)))
    x[:, places] = drawn.x

    test = drawn.test
    if test.x.ndim == 2:
        test_x = np.zeros((len(test.x), x.shape[1]))
        test_x[:, places] = test.x
        return replace(drawn, x=x, test=replace(test, x=test_x))
    diagonal = np.zeros(x.shape[1])
    diagonal[places] = test.x
    test_y = np.zeros((x.shape[1], test.y.shape[1]))
    test_y[places] = test.y
    return replace(drawn, x=x, test=replace(test, x=diagonal, y=test_y))


def _standardized(x: Array, test_x: Array) -> tuple[Array, Array]:
    """Centre and scale both by the training rows `x`. A column that is constant is not scaled."""
    origin = x[0]  # Subtracting a row first leaves a constant column exactly 0.
    means = (x - origin).mean(axis=0)
    centred = x - origin - means
    deviations = centred.std(axis=0)
    scales = np.where(deviations > 0, deviations, 1)
    return centred / scales, (test_x - origin - means) / scales
