"""Which setting a config's ingredients ask for."""

from ridgesim.model.problem import Problem
from ridgesim.settings.base import Ingredients, RowSource
from ridgesim.settings.gaussian_labels import GaussianLabels
from ridgesim.settings.independent import IndependentRows
from ridgesim.settings.kernel_rows import KernelRows
from ridgesim.settings.sphere import SpherePoints, Twin
from ridgesim.settings.table_rows import TableRows

ROW_SOURCES: tuple[type[RowSource], ...] = (
    SpherePoints,
    Twin,
    KernelRows,
    TableRows,
    GaussianLabels,
    IndependentRows,
)
"""From the most particular. The first that serves the ingredients is taken."""


def row_source(ingredients: Ingredients) -> type[RowSource]:
    return next(source for source in ROW_SOURCES if source.serves(ingredients))


def setting_of(ingredients: Ingredients, sampled_noise: bool) -> RowSource:
    """Make the setting, for ingredients that no longer depend on n."""
    spectrum, signal, design = ingredients
    series = signal.on(spectrum)
    source = row_source(ingredients)
    problem = Problem(
        spectrum,
        series,
        design,
        source.sampling(ingredients),
        has_null_part=signal.null_part(spectrum) > 0,
        sampled_noise=sampled_noise,
        random_signal=signal if signal.is_random else None,
    )
    return source(problem, signal)
