"""`run` and `example`."""

import os
import re
from contextlib import nullcontext
from pathlib import Path

import click

from ridgesim.cli import options
from ridgesim.errors import InputError, unknown


def _shard(_: object, __: object, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not int(match[1]) < int(match[2]) <= options.MOST_SHARDS:
        raise click.BadParameter(f"expected I/N with 0 ≤ I < N ≤ {options.MOST_SHARDS}, got {text}")
    return int(match[1]), int(match[2])


@click.command()
@options.config
@options.out
@click.option("--jobs", type=click.IntRange(1), help="Cores to use.  [default: all]")
@click.option("--shard", metavar="I/N", callback=_shard, help="Do only share I of N, from 0.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--dry-run", is_flag=True, help="Print the size, time and memory, and stop.")
def run(
    config: Path,
    out: Path | None,
    jobs: int | None,
    shard: tuple[int, int] | None,
    scheduler: str | None,
    dry_run: bool,
) -> None:
    """Run or resume a sweep, and write its tables and figures.

    Example: ridgesim run mine.yaml --out results/first
    """
    from ridgesim.cli import report
    from ridgesim.cluster.script import SAVED
    from ridgesim.runner import backends, resources
    from ridgesim.runner.table_memory import NO_TABLES, WRITTEN_TABLES
    from ridgesim.store.folder import Folder
    from ridgesim.sweeps import Sweep

    click.get_current_context().with_resource(resources.using_cores(jobs))
    table_sizes = NO_TABLES if shard else WRITTEN_TABLES
    sweep = Sweep.open(config, out, table_sizes.require_room)
    index, shards = shard or (0, None)
    units = sweep.missing(shards)[index]
    tables = 0 if shard else sweep.table_memory(whole=False)
    here = sweep.place([] if scheduler else units, jobs, tables)
    click.echo(report.size(sweep, units, shard))
    if dry_run:
        click.echo(report.forecast(sweep, units, here))
    here.checked()
    if dry_run:
        return

    def saved() -> None:
        if SAVED in os.environ:
            Path(os.environ[SAVED]).touch()

    with backends.connect(scheduler) if scheduler else nullcontext(here) as where:
        # `submit` made its config the current one. A late job must not undo a newer one.
        if not Folder.is_snapshot(config):
            sweep.begin(shards)
        sweep.compute(units, where, saved)
    if shard:
        merge = f" After all: {report.command('merge', sweep.folder)}"
        is_submitted = Folder.is_snapshot(config)  # Its merge is then in the queue.
        click.echo(f"Shard {index}/{shards} is done.{'' if is_submitted else merge}")
    else:
        click.echo(report.finished(sweep.finish(sweep.saved_results()), sweep.folder))


@click.command()
@click.argument("name", required=False)
def example(name: str | None) -> None:
    """List the shipped configs, or print one.

    Example: ridgesim example figure3 > mine.yaml
    """
    package = Path(__file__).parents[1]
    # A wheel carries the repository's configs/ inside the package.
    home = package / "examples" if (package / "examples").is_dir() else package.parent / "configs"
    texts = {path.stem: path.read_bytes() for path in sorted(home.glob("*.yaml"))}
    if name is None:
        for stem, text in texts.items():
            click.echo(
                f"{stem:{2 + max(map(len, texts))}}{text.decode().splitlines()[0].lstrip('# ')}"
            )
    elif (stem := name.removesuffix(".yaml")) in texts:
        click.echo(texts[stem], nl=False)
    else:
        raise InputError(unknown("example", name, texts))
