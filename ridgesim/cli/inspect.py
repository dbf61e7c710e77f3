"""`plot` and `rates`, which read a finished folder and simulate nothing."""

from pathlib import Path

import click

from ridgesim.cli import options


@click.command()
@options.folder
def plot(folder: Path) -> None:
    """Redraw a finished sweep's figures.

    Example: ridgesim plot results/mine
    """
    from ridgesim.cli import report
    from ridgesim.config.document import Node
    from ridgesim.plots.figures import draw_sweep
    from ridgesim.store import tables
    from ridgesim.store.folder import Folder
    from ridgesim.store.outputs import Outputs

    home = Folder(folder)
    summary, record = tables.read(home, home.summary)
    key = record["config"].get("plot")
    outputs = Outputs(home, record["rows_id"])
    names = draw_sweep(outputs, summary, key and Node(key, "plot", str(home.record)))
    click.echo(report.pictures(home, *names))


@click.command()
@options.folder
def rates(folder: Path) -> None:
    """Fit how fast the error, and the risk, fall with n.

    Example: ridgesim rates results/rates
    """
    import pyarrow as pa

    from ridgesim import api
    from ridgesim.cli import report
    from ridgesim.columns import of
    from ridgesim.plots.figures import draw
    from ridgesim.plots.layout import Layout
    from ridgesim.store import tables
    from ridgesim.store.folder import RATES, Folder
    from ridgesim.store.outputs import Outputs, claim

    home = Folder(folder)
    summary, record = tables.read(home, home.summary)
    fitted = api.rates(folder)
    outputs = Outputs(home, record["rows_id"])
    claim(home, home.table(RATES), *home.pictures(RATES))
    tables.write(outputs, home.table(RATES), [pa.Table.from_pandas(fitted)], record)
    rows = (*(of(quantity, "rms_error") for quantity in fitted["quantity"].unique()), "risk")
    draw(
        outputs,
        RATES,
        summary[summary["trials"] > 0],
        Layout("n", rows, xscale="log", yscale="log"),
    )
    click.echo(
        f"{report.slopes(fitted)}\n\nTable:   {home.table(RATES)}\n{report.pictures(home, RATES)}"
    )
