"""The few numbers through which the theory sees how rows and targets come about."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Sampling:
    """The defaults are the paper's: fresh rows, and one target that the features explain.

    Attributes
    ----------
    features
        p, the number of random features that are fitted in place of x.
    pool
        N, the number of rows from which n are drawn without replacement. The others test the fit.
    intercepts
        1 if the fit has an intercept, which is not penalised, and otherwise 0.
    unexplained
        u, the mean square of the part of the target that no linear function of x can predict.
    outputs
        The number of target columns. The bias and the variance are sums over them.
    members, subsample
        K and m, if the fit is the mean of K fits that each have m of the rows. Either may be ∞.
    """

    features: float = math.inf
    pool: float = math.inf
    intercepts: int = 0
    unexplained: float = 0.0
    outputs: int = 1
    members: float = 1
    subsample: float = math.inf

    @property
    def is_ensemble(self) -> bool:
        return self.members > 1 or self.subsample < math.inf
