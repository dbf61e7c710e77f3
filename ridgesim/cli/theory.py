"""`predict` and `path`, whose model is given as options."""

from pathlib import Path
from typing import Any

import click

from ridgesim.cli import options
from ridgesim.cli.text import say

PATH_ROWS = 5
"""So many steps of a path are printed."""
PATH_NOTES = """\
trace is Tr Σ(nλI + μΣ + XᵀX)⁻¹, for the first i rows of X. The term μΣ stands
in for the rows that are still to come, so μ falls as each is added. The theory
says that mu follows mu_line, and that trace stays near trace_theory.
"""

spectrum = click.option(
    "--spectrum",
    required=True,
    help="The eigenvalues of the features' covariance, such as 'power_law(alpha=2, d=1e6)'.",
)


class _WithQuantities(click.Command):
    """A command with a flag for each predicted quantity, looked up only if the command is used."""

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        from ridgesim import quantities

        *own, help_option = super().get_params(ctx)
        flags = []
        for name, quantity in quantities.optional().items():
            if quantity.predicted:
                spellings = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
                first_line = (quantity.__doc__ or "").partition("\n")[0]
                flags.append(click.Option([*spellings, name], is_flag=True, help=first_line))
        return [*own, *flags, help_option]


@click.command(cls=_WithQuantities)
@spectrum
@click.option("--signal", required=True, help="The true coefficients, such as 'top_k(k=100)'.")
@click.option("-n", "--n", "n", required=True, help="The sample sizes, such as 500 or 100,200,400.")
@click.option(
    "--lam",
    "--lambda",
    "lam",
    default="0",
    show_default=True,
    help="The λ of the penalty nλ‖b‖², such as 1e-3,1/n,optimal.",
)
@click.option("--tau", help="The noise's standard deviation.  [default: 1]")
@click.option(
    "--design",
    help="The distribution of the features.  [default: gaussian, held_out or true_features]",
)
@click.option("--estimator", help="Such as 'gradient_flow(time=100)'.  [default: ridge]")
@click.option(
    "--test-spectrum", "--test_spectrum", help="The test inputs' covariance, if it differs."
)
@click.option(
    "--random-features", "--random_features", help="The number of random features to fit."
)
@click.option("--observed", help="The number of leading columns that the fit sees.")
@click.option("--ensemble", help="Average several fits, such as 'members=10, subsample=n/2'.")
@click.option(
    "--parameters", help="Names for formulas to use, and their values, such as 'a=2, g=[1,2,4]'."
)
@click.option("--noise", help="averaged or sampled, for the spreads.  [default: averaged]")
@click.option(
    "--diagnostics", is_flag=True, help="Add the paper's bounds and its other quantities."
)
@click.option(
    "--eta", help="For --diagnostics: the η of equation (24) in the paper.  [default: 0.25]"
)
@click.option("--order", help="For --diagnostics: the k of its Theorem 1.  [default: 10]")
@click.option("--csv", is_flag=True, help="Print every column, in full precision, as CSV.")
@options.latex
@options.imports
def predict(csv: bool, latex: bool, imports: options.Imports, **keys: str | bool | None) -> None:
    """Print the theory's risk, and simulate nothing.

    Each option also takes what the config's key does, in YAML.

    \b
    Example: ridgesim predict --spectrum 'power_law(alpha=2)' \\
                 --signal 'top_k(k=100)' -n 500,1000
    """
    from ridgesim.cli.option_values import read_option
    from ridgesim.cli.predictions import caveats, predictions_latex, predictions_text
    from ridgesim.sweeps.sweep import Sweep
    from ridgesim.tables import build
    from ridgesim.tables.csv_text import to_csv

    options.require_one_format(csv, latex)
    given: dict[str, Any] = {}
    for key, value in keys.items():
        if value is not None:
            given[key] = read_option(key, value) if isinstance(value, str) else value
    sweep = Sweep.of_keywords(**given, trials=0)
    for line in sweep.what_was_read():
        say(line, err=csv or latex)

    table = build.predictions(sweep.grid)
    if csv:
        click.echo(to_csv(table), nl=False)
    elif latex:
        click.echo(predictions_latex(table))
        for line in caveats(table):
            say(line, err=True)
    else:
        say(predictions_text(table))
    sweep.mention_advice()


@click.command()
@spectrum
@click.option("-n", "--n", "n", required=True, help="The number of rows.")
@click.option(
    "--lam", "--lambda", "lam", required=True, help="The penalty λ, which must be positive."
)
@click.option("--mu", default="0", show_default=True, help="The μ at which the path should end.")
@click.option(
    "--design", default="gaussian", show_default=True, help="The distribution of the features."
)
@click.option("--seed", default="0", show_default=True, help="The same seed gives the same rows.")
@click.option(
    "--out",
    default="results/path",
    show_default=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The results folder.",
)
@options.imports
def path(out: Path, imports: options.Imports, **texts: str) -> None:
    """Follow the proof's path, which adds one row at a time.

    \b
    Example: ridgesim path --spectrum 'power_law(alpha=2, d=400)' \\
                 -n 200 --lam 1e-3
    """
    import pyarrow as pa

    from ridgesim.api.paper import interpolating_path
    from ridgesim.cli import report
    from ridgesim.cli.option_values import read_option
    from ridgesim.model.kind import digest
    from ridgesim.plots.path import draw_path
    from ridgesim.store import record, tables
    from ridgesim.store.folder import PATH, Folder
    from ridgesim.store.outputs import claim, publishing
    from ridgesim.tables.aligned import aligned, evenly_spaced
    from ridgesim.tables.digits import brief

    folder = Folder(out)
    given = {key: read_option(key, text) for key, text in texts.items()}
    claim(folder, folder.table(PATH), *folder.pictures(PATH))
    table = interpolating_path(**given)
    with publishing(folder, digest(sorted(given.items()))) as outputs:
        stamp = record.stamp(given, outputs.owner)
        tables.write(outputs, folder.table(PATH), [pa.Table.from_pandas(table)], stamp)
        draw_path(outputs, table)

    steps = evenly_spaced(table, PATH_ROWS)
    say(f"The path after i rows, at {len(steps)} of its {len(table):,} steps:")
    say(aligned(steps[["i"]], steps.drop(columns="i").map(brief)))
    say(PATH_NOTES)
    say(report.files("Table", folder.table(PATH)))
    say(report.pictures(folder, PATH))
