"""`plot` and `rates`, which read a finished folder and simulate nothing."""

from functools import partial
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
    from ridgesim.results import study_if_known
    from ridgesim.store import tables
    from ridgesim.store.folder import Folder
    from ridgesim.store.outputs import publishing
    from ridgesim.store.record import require_current, study_of

    home = Folder(folder)
    summary, record = tables.read(home, home.summary)
    key = record["config"].get("plot")
    study = study_if_known(lambda: study_of(record, home))
    with publishing(home, record["rows_id"], partial(require_current, record, home)) as outputs:
        names = draw_sweep(outputs, summary, key and Node(key, "plot", str(home.record)), study)
    click.echo(report.pictures(home, *names))


@click.command()
@options.folder
def rates(folder: Path) -> None:
    """Fit how fast the error, and the risk, fall with n.

    Example: ridgesim rates results/rates
    """
    import pyarrow as pa

    from ridgesim.cli import report
    from ridgesim.plots.rates import draw_rates
    from ridgesim.store import tables
    from ridgesim.store.folder import LOCAL_RATES, RATES, Folder
    from ridgesim.store.outputs import claim, publishing
    from ridgesim.store.record import require_current
    from ridgesim.tables.rates import fit_rates, needed_columns

    home = Folder(folder)
    summary, record = tables.read(home, home.summary)
    trials, _ = tables.read(home, home.trials, needed_columns)
    fitted, local = (fit_rates(trials, summary, local) for local in (False, True))
    claim(home, *home.rates)
    with publishing(home, record["rows_id"], partial(require_current, record, home)) as outputs:
        for name, table in ((RATES, fitted), (LOCAL_RATES, local)):
            tables.write(outputs, home.table(name), [pa.Table.from_pandas(table)], record)
        draw_rates(outputs, summary, fitted)
    files = f"Tables:  {home.table(RATES)}, {home.table(LOCAL_RATES).name}"
    click.echo(f"{report.slopes(fitted, local)}\n\n{files}\n{report.pictures(home, RATES)}")
