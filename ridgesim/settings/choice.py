"""Which setting a config's ingredients ask for."""

from ridgesim.model.problem import Problem
from ridgesim.settings.base import Ingredients, Setting
from ridgesim.settings.gaussian_labels import GaussianLabels
from ridgesim.settings.independent import IndependentRows
from ridgesim.settings.kernel_rows import KernelRows
from ridgesim.settings.random_features import RandomFeatures
from ridgesim.settings.table_rows import TableRows

SETTINGS: tuple[type[Setting], ...] = (
    RandomFeatures,
    KernelRows,
    TableRows,
    GaussianLabels,
    IndependentRows,
)
"""From the most particular. The first that serves the ingredients is taken."""


def setting_class(ingredients: Ingredients) -> type[Setting]:
    return next(cls for cls in SETTINGS if cls.serves(ingredients))


def setting_of(ingredients: Ingredients, sampled_noise: bool) -> Setting:
    """Make the setting, for ingredients that no longer depend on n."""
    spectrum, signal, design, _ = ingredients
    series = signal.on(spectrum)
    cls = setting_class(ingredients)
    problem = Problem(
        spectrum,
        series,
        design,
        cls.sampling(ingredients),
        has_null_part=signal.null_part(spectrum) > 0,
        sampled_noise=sampled_noise,
    )
    return cls(problem, signal)
