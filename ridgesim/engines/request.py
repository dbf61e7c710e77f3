"""What an engine is asked to simulate."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ridgesim.estimators.regressor import Regressor
from ridgesim.estimators.ridge import Ridge
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array, Indices, objects
from ridgesim.quantities.base import Quantity
from ridgesim.settings.base import Setting
from ridgesim.solver.filters import Filters
from ridgesim.theory.risk import Prediction


@dataclass(frozen=True)
class Fits:
    """A table with a row for each different fit that a model needs. Its columns are these arrays.

    Attributes
    ----------
    lam
        The penalty. Where each trial chooses its own, this is the theory's, or NaN if it has none.
    estimators
        An `Estimator` whose parameters are all numbers.
    is_ridge
        Whether that estimator is only ridge at that λ.
    tunings
        The `Tuning` by which each trial chooses its λ, or None.
    tau
        The τ that decides the fit or its predictions, or 0 where one fit serves every τ.
    """

    n: Array
    lam: Array
    estimators: NDArray[Any]
    is_ridge: NDArray[np.bool_]
    tunings: NDArray[Any]
    tau: Array

    @classmethod
    def stacked(cls, tables: list[Self]) -> Self:
        names = [column.name for column in fields(cls)]
        return cls(*(np.concatenate([getattr(table, name) for table in tables]) for name in names))

    def __getstate__(self) -> dict[str, Any]:
        """Send objects to workers in lists. Inside an array, joblib cannot send a user's code."""
        columns = vars(self).items()
        return {name: list(each) if each.dtype == object else each for name, each in columns}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, column in state.items():
            vars(self)[name] = objects(column) if isinstance(column, list) else column

    def __len__(self) -> int:
        return len(self.n)

    def __getitem__(self, rows: Indices | slice) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    @property
    def is_tuned(self) -> NDArray[np.bool_]:
        return self.tunings.astype(bool)

    @property
    def is_regressor(self) -> NDArray[np.bool_]:
        """Mark the fits that the user's own code makes. They have no theory."""
        marks = np.full(len(self), False)
        others = self.estimators[~self.is_ridge]
        marks[~self.is_ridge] = [isinstance(estimator, Regressor) for estimator in others]
        return marks

    @property
    def lacks_best_penalty(self) -> NDArray[np.bool_]:
        """Mark the fits whose trials choose a λ that the theory could not find."""
        marks = np.isnan(self.lam)
        marks[marks] = self[np.flatnonzero(marks)].is_tuned  # Asking at every fit is slow.
        return marks

    @property
    def is_unpredicted(self) -> NDArray[np.bool_]:
        """Mark the fits that cannot be put to the theory."""
        return self.is_regressor | self.lacks_best_penalty

    def with_stand_ins(self, lam: float) -> Self:
        """Return fits that the theory can take, with ridge at `lam` for each that it cannot."""
        replaced = self.is_unpredicted
        estimators = np.where(replaced, objects([Ridge()]), self.estimators)
        lams = np.where(replaced, lam, self.lam)
        return replace(self, lam=lams, estimators=estimators, is_ridge=self.is_ridge | replaced)

    @property
    def is_given_ridge(self) -> NDArray[np.bool_]:
        """Mark the fits that are ridge at a λ ≥ 0 which no trial chooses for itself."""
        return self.is_ridge & (self.lam >= 0) & ~self.is_tuned

    def plain_ridge(self, setting: Setting) -> NDArray[np.bool_]:
        """Mark the fits that the paper studies: ridge at a given λ ≥ 0, on its own model."""
        return setting.has_fused_routes & self.is_given_ridge

    def filters(self, lam: Array) -> Filters:
        """Return these fits, which share one n, with the λ that a trial has chosen for each."""
        return Filters(int(self.n[0]), lam, self.estimators, self.is_ridge, self.tau)


@dataclass(frozen=True)
class Request:
    """The `quantities` of each of the `fits`, whose predictions are in `theory`.

    `ridge` is the theory of the plain ridge that is nearest to each fit, and `spreads` has its
    predicted spreads, (3, fits). An engine's approximations must leave all of those as they are.

    `every_column` forbids a matched tail. `needs_variance` says that τ is not always 0.
    """

    setting: Setting
    quantities: list[Quantity]
    fits: Fits
    theory: Prediction
    ridge: Prediction
    spreads: Array
    seed: int
    every_column: bool
    needs_variance: bool

    def __getitem__(self, rows: Indices) -> Self:
        return replace(
            self,
            fits=self.fits[rows],
            theory=self.theory[rows],
            ridge=self.ridge[rows],
            spreads=self.spreads[:, rows],
        )

    @property
    def problem(self) -> Problem:
        return self.setting.problem

    @property
    def is_plain_ridge(self) -> NDArray[np.bool_]:
        return self.fits.plain_ridge(self.setting)

    @property
    def measured(self) -> list[Quantity]:
        """The quantities, and any criteria by which λ is chosen."""
        criteria = (tuning.criterion for tuning in self.fits.tunings[self.fits.is_tuned])
        return [*self.quantities, *dict.fromkeys(criteria)]

    @property
    def needs_real_rows(self) -> bool:
        """Whether some quantity needs more of the rows than their Gram matrix.

        Sampled noise, real labels and omitted columns have a part in each row, which the residuals
        show.
        """
        if self.fits.is_regressor.any():
            return True
        has_residuals = self.problem.sampled_noise or self.setting.has_real_labels
        has_residuals |= self.problem.sampling.unexplained > 0
        return any(
            quantity.needs_rows or (has_residuals and quantity.optional)
            for quantity in self.measured
        )

    @property
    def needs_predictions(self) -> bool:
        """Whether some quantity needs the prediction at each real test row."""
        return any(quantity.needs_predictions for quantity in self.quantities)

    def predicted(self, theory: Prediction) -> Array:
        """Return λ⋆ and every term of every quantity, as rows: what an approximation must keep."""
        rows = [theory.lam_star]
        for quantity in self.quantities:
            rows += [term for _, term in quantity.predict(theory).items()]
        return np.array(rows)
