import numpy as np
import pytest
from scipy import stats

import ridgesim
from ridgesim import Gaussian, Laplace, LogConcave, Rademacher, StudentT, Uniform
from tests.helpers import close

LAWS = [
    (Gaussian(), stats.norm()),
    (Uniform(), stats.uniform(-1, 2)),
    (Laplace(), stats.laplace()),
    (LogConcave(), stats.gennorm(4)),
    (LogConcave(shape=1.3), stats.gennorm(1.3)),
    (StudentT(dof=5), stats.t(5)),
]


def draw(design):
    design.fill(np.random.default_rng(0), out := np.empty((400, 500)))
    return out.ravel()


@pytest.mark.validation
@pytest.mark.parametrize(("design", "law"), LAWS, ids=[design.label for design, _ in LAWS])
def test_each_law_is_the_named_one_at_unit_variance(design, law):
    z = draw(design) * law.std()
    assert stats.kstest(z, law.cdf).pvalue > 1e-3
    assert stats.kstest(1.05 * z, law.cdf).pvalue < 1e-6
    if design.kurtosis:
        close(design.kurtosis, 3 + law.stats("k"))


def test_signs_are_fair_and_independent():
    z = draw(Rademacher())
    assert set(z) == {-1, 1}
    assert max(abs(z.mean()), abs(z[1:] @ z[:-1]) / len(z)) < 4 / len(z) ** 0.5


def test_sphere_rows_have_norm_root_d():
    # With one isotropic row, V = 1/‖z‖².
    for d in (7, 10**6):
        close(ridgesim.simulate(ridgesim.Isotropic(d=d), [1], 1, design="sphere").variance, 1 / d)


def test_multivariate_t_makes_the_simulation_disagree_with_the_theory():
    design = {"kind": "multivariate_t", "dof": 5}
    table = ridgesim.simulate(
        ridgesim.PowerLaw(alpha=1.5), ridgesim.TopK(k=10), 200, design=design, trials=200
    )
    # Four standard errors, and an offset of order 1/n.
    assert table.variance_ratio.mean() == pytest.approx(5 / 3, abs=0.04)
    assert table.bias_ratio.mean() == pytest.approx(1, abs=0.05)


class OwnUniform(ridgesim.Design):
    kurtosis = 1.8

    def fill(self, rng, out):
        out[...] = rng.uniform(-np.sqrt(3), np.sqrt(3), out.shape)


def offset_of(design):
    table = ridgesim.predict(ridgesim.PowerLaw(2), ridgesim.TopK(3), 50, design=design)
    return table.risk_offset.item()


def test_a_kurtosis_may_be_a_number_a_property_or_a_parameter():
    class AsProperty(OwnUniform):
        @property
        def kurtosis(self):
            return 1.8

    with pytest.warns(UserWarning, match="shadows an attribute"):

        class AsParameter(OwnUniform):
            kurtosis: float = 1.8

    expected = offset_of(Uniform())
    assert expected != pytest.approx(offset_of(Gaussian()), rel=0.01)
    for design in (OwnUniform(), AsProperty(), AsParameter()):
        close(offset_of(design), expected)


def test_a_kurtosis_that_is_a_method_is_refused_with_the_fix():
    with pytest.raises(ridgesim.InputError, match=r"Forgetful\.kurtosis is a method.*@property"):

        class Forgetful(OwnUniform):
            def kurtosis(self):
                return 1.8
