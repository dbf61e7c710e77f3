"""`plot` and `rates`, which read a finished folder and simulate nothing."""

from functools import partial
from pathlib import Path

import click

from ridgesim.cli import options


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
    click.echo(report.pictures(folder, *names))


@click.command()
@options.folder
def rates(root: Path) -> None:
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

    folder = Folder(root)
    summary, record = tables.read(folder, folder.summary)
    trials, _ = tables.read(folder, folder.trials, needed_columns)
    overall = fit_rates(trials, summary, local=False)
    local = fit_rates(trials, summary, local=True)

    claim(folder, *folder.rates)
    check_folder = partial(require_current, record, folder)
    with publishing(folder, record["rows_id"], check_folder) as outputs:
        tables.write(outputs, folder.table(RATES), [pa.Table.from_pandas(overall)], record)
        tables.write(outputs, folder.table(LOCAL_RATES), [pa.Table.from_pandas(local)], record)
        draw_rates(outputs, summary, overall)

    click.echo(f"{report.slopes(overall, local)}\n")
    click.echo(f"Tables:  {folder.table(RATES)}, {folder.table(LOCAL_RATES).name}")
    click.echo(report.pictures(folder, RATES))
