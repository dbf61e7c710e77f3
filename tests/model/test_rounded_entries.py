"""Kernels, covariances and tables that were kept in few digits."""

import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

import ridgesim
from ridgesim import Covariance, Data, Kernel
from tests.helpers import close


def splits(kernel, n, lam):
    """Yield the test errors of two trials, each with its training rows and its test rows."""
    stand_in = Kernel(np.eye(kernel.size), kernel.target)  # A split depends only on the size.
    for seed in range(2):
        found = ridgesim.simulate(kernel, "labels", n, lam, design="held_out", trials=1, seed=seed)
        rows = ridgesim.draw(stand_in, "labels", n, design="held_out", seed=seed).rows
        yield found.bias.item(), rows, np.delete(np.arange(kernel.size), rows)


def with_years(size, spread=1.0, years=(2018, 2019, 2020), seed=0):
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.choice(years, size), spread * rng.standard_normal((size, 2))])
    return x, x[:, 1] + 0.1 * rng.standard_normal(size)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("size", "spread", "years", "n", "lam"),
    [
        (200, 1, (2018, 2019, 2020), 50, 0.3),
        (200, 1, (2018, 2019, 2020), 120, 0.1),
        (200, 3, (2018, 2019, 2020), 20, 0.3),
        (80, 0.7, (2018, 2019, 2020), 40, 1),
        (200, 0.5, (1900, 2000), 50, 0.3),
    ],
)
def test_distinct_rows_of_a_float32_kernel_stay_distinct(size, spread, years, n, lam, seed):
    x, y = with_years(size, spread, years, seed)
    stored = (x @ x.T).astype(np.float32)
    gram = stored.astype(float)
    kernel = Kernel(stored, y)
    assert kernel.rank == 3
    for error, rows, tested in splits(kernel, n, lam):
        model = KernelRidge(n * lam, kernel="precomputed").fit(gram[np.ix_(rows, rows)], y[rows])
        close(error, np.mean((model.predict(gram[np.ix_(tested, rows)]) - y[tested]) ** 2), 1e-6)


def test_distinct_rows_are_not_merged_at_the_limit_of_float64():
    x, y = with_years(100, years=[2e7])
    assert len(set(Kernel(x @ x.T, y).repeats)) > 90


def test_repeated_rows_that_float32_set_apart_are_not_interpolated():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((60, 6))[np.r_[0:60, 0:30]]
    y = rng.standard_normal(90)
    gram = rbf_kernel(x, gamma=0.3)
    noise = 5e-8 * rng.standard_normal((90, 90))
    kernel = Kernel(np.float32(gram * (1 + noise + noise.T)), y)
    for error, rows, tested in splits(kernel, 50, 0):
        dual = np.linalg.pinv(gram[np.ix_(rows, rows)], 1e-11, hermitian=True) @ y[rows]
        close(error, np.mean((gram[np.ix_(tested, rows)] @ dual - y[tested]) ** 2), 1e-4)


@pytest.mark.parametrize("kind", [Kernel, Covariance])
@pytest.mark.parametrize("form", ["%.3f", "%.4f", "%.6f", "%.4g"])
@pytest.mark.parametrize(("columns", "rank"), [(300, 39), (5, 5)])
def test_a_printed_gram_matrix_keeps_its_rank(kind, form, columns, rank):
    for seed in range(6):  # Rounding moves a zero eigenvalue up in some, and down in others.
        x = np.random.default_rng(seed).standard_normal((40, columns))
        x -= x.mean(axis=0)
        assert kind(np.char.mod(form, x @ x.T / columns).astype(float)).rank == rank


@pytest.mark.parametrize("kind", [Kernel, Covariance])
def test_printing_excuses_no_more_than_its_rounding(kind):
    x = np.random.default_rng(0).standard_normal((40, 300))
    x -= x.mean(axis=0)
    gram = x @ x.T / 300
    with pytest.raises(ValueError, match="not positive semi-definite"):
        kind((gram - 0.003 * np.eye(40)).round(4))
    assert kind((gram + 0.001 * np.eye(40)).round(4)).rank == 40
    assert kind([[1, 0.9999], [0.9999, 1]]).rank == 2


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        (np.float16, [2018, 2019, 2020]),
        (np.float16, [100.125, 100.25, 100.5]),
        (np.float32, [20200102, 20200104, 20200110]),
    ],
)
def test_a_column_that_varies_in_its_last_digits_is_kept(dtype, values):
    x, _ = with_years(30, years=values)
    stored = x.astype(dtype)
    close(Data(stored).levels.values, Data(stored.astype(float)).levels.values)
