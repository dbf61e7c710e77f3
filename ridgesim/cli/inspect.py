"""`show`, `plot` and `rates`, which read a finished folder and simulate nothing."""

from functools import partial
from pathlib import Path

import click

from ridgesim.cli import options
from ridgesim.cli.text import say


@click.command()
@options.folder
@click.option(
    "--quantity",
    default="risk",
    show_default=True,
    metavar="NAME",
    help="The variance, the bias, or any other quantity that the config asked for.",
)
@click.option("--csv", is_flag=True, help="Print only the table, in full precision, as CSV.")
@options.latex
def show(root: Path, quantity: str, csv: bool, latex: bool) -> None:
    """Print a finished sweep's table and its verdict.

    Example: ridgesim show results/mine --quantity bias
    """
    from ridgesim.store import tables
    from ridgesim.store.folder import Folder
    from ridgesim.tables.csv_text import to_csv
    from ridgesim.tables.display import Display
    from ridgesim.tables.short import labelled_table

    options.require_one_format(csv, latex)
    folder = Folder(root)
    summary, _ = tables.read(folder, folder.summary)
    if csv:
        click.echo(to_csv(labelled_table(summary, quantity)), nl=False)
        return
    display = Display(summary, quantity)
    click.echo(display.latex() if latex else display.text())


@click.command()
@options.folder
def plot(root: Path) -> None:
    """Redraw a finished sweep's figures.

    Example: ridgesim plot results/mine
    """
    from ridgesim.api.plot_keys import study_if_known
    from ridgesim.cli import report
    from ridgesim.config.document import Node
    from ridgesim.plots.figures import draw_sweep
    from ridgesim.store import tables
    from ridgesim.store.folder import Folder
    from ridgesim.store.outputs import publishing
    from ridgesim.store.record import require_current, study_of

    folder = Folder(root)
    summary, record = tables.read(folder, folder.summary)
    study = study_if_known(lambda: study_of(record, folder))
    plot_keys = record["config"].get("plot")
    layout = Node(plot_keys, "plot", str(folder.record)) if plot_keys else None

    check_folder = partial(require_current, record, folder)
    with publishing(folder, record["rows_id"], check_folder) as outputs:
        names = draw_sweep(outputs, summary, layout, study)
    say(report.pictures(folder, *names))


@click.command()
@options.folder
def rates(root: Path) -> None:
    """Fit how fast the risk and its gap to theory fall with n.

    Example: ridgesim rates results/rates
    """
    from ridgesim.cli import report
    from ridgesim.cli.slopes import slopes_table
    from ridgesim.store.folder import LOCAL_RATES, RATES, Folder
    from ridgesim.sweeps.rates import write_rates

    folder = Folder(root)
    say(f"{slopes_table(write_rates(folder))}\n")
    say(report.files("Tables", folder.table(RATES), folder.table(LOCAL_RATES)))
    say(report.pictures(folder, RATES))
