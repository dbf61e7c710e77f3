"""The theory of the mean of K fits, each on its own m of the n rows and its own random features.

Each member has the effective penalty ν of a fit on m rows. A quantity that is quadratic in β̂ sums
over pairs of members, so it is

    Q = Q_same/K + (1 − 1/K)·Q_cross

Q_same is that of one fit on m rows. Two different members share only the n rows and the target. So
Q_cross is that of one fit on all n rows with no random features, but at the members' ν.
"""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ridgesim.numerics.floats import Array
from ridgesim.theory.equation import Numbers, Root
from ridgesim.theory.model import TheoryModel
from ridgesim.theory.pairs import Pairs, Shares
from ridgesim.theory.quadratic import Quadratic, Risk
from ridgesim.theory.risk import Traces


def quadratic_of(
    model: TheoryModel, traces: Traces, n: Array, root: Root, spectrum: Shares, pairs: Pairs
) -> Quadratic:
    """Do the calculation for one fit, or for an ensemble if the model has one."""
    calculation = EnsembleQuadratic if model.sampling.is_ensemble else Quadratic
    return calculation(model, traces, n, root, spectrum, pairs)


class EnsembleQuadratic(Quadratic):
    """The calculation for an ensemble, as a blend of those for one member and for two.

    Its `root` counts the spare rows among all n. Its `slack` is 0 at the ensemble's peak.
    """

    def __init__(
        self,
        model: TheoryModel,
        traces: Traces,
        n: Array,
        root: Root,
        spectrum: Shares,
        pairs: Pairs,
    ) -> None:
        """`root` is that of one member."""
        self.model = model
        self.n = n
        self.pairs = pairs
        self._members = model.sampling.members
        self._subsample = np.minimum(n, model.sampling.subsample)
        self.root = root._replace(spare_rows=root.spare_rows + (n - self._subsample))

        without_features = replace(model, sampling=replace(model.sampling, features=math.inf))
        self._same = Quadratic(model, traces, self._subsample, root, spectrum, pairs)
        self._cross = Quadratic(without_features, traces, n, self.root, spectrum, pairs)
        self.df2 = self._same.df2
        self.slack = self._cross.slack if self._members == math.inf else self._same.slack

    def _blend(self, same: Numbers, cross: Numbers) -> Numbers:
        """Weigh the two kinds of pair. A kind that never occurs is left out, even if infinite."""
        if self._members == math.inf:
            return cross
        if self._members == 1:
            return same
        return same / self._members + (1 - 1 / self._members) * cross

    @cached_property
    def unshifted(self) -> Risk:
        return Risk(*map(self._blend, self._same.unshifted, self._cross.unshifted))

    @cached_property
    def risk(self) -> Risk:
        return Risk(*map(self._blend, self._same.risk, self._cross.risk))

    @property
    def test_error(self) -> tuple[Numbers, Numbers]:
        signal, noise = map(self._blend, self._same.test_error, self._cross.test_error)
        return signal, noise

    @property
    def squared_norm(self) -> tuple[Numbers, Numbers]:
        signal, noise = map(self._blend, self._same.squared_norm, self._cross.squared_norm)
        return signal, noise

    @property
    def from_subsampling(self) -> tuple[Numbers, Numbers]:
        share = (self.n / self._subsample - 1) / self._members
        signal, noise = (np.where(share == 0, 0, share * table) for table in self._same.test_error)
        return signal, noise
