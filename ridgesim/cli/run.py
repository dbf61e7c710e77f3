"""`run` and `example`."""

import re
from contextlib import ExitStack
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
    from ridgesim.runner import backends, resources, slurm, tasks
    from ridgesim.store import record
    from ridgesim.store.folder import Folder
    from ridgesim.sweeps import ROW_BYTES, Sweep

    sweep, (index, shards) = Sweep.open(config, out), shard or (0, None)
    units = sweep.missing(shards)[index]
    where = sweep.place([] if scheduler else units, jobs, 0 if shard else ROW_BYTES)
    click.echo(report.size(sweep, units, shard))
    if dry_run:
        click.echo(report.forecast(sweep, units, where))
    where.within(resources.memory())
    if dry_run:
        return

    def progressed() -> bool:
        return tasks.count(sweep.missing(shards)[index]) < tasks.count(units)

    with ExitStack() as stack:
        client = scheduler and stack.enter_context(backends.connect(scheduler))
        # `submit` made its config the current one. A late job must not undo a newer one.
        if not Folder.is_snapshot(config):
            record.begin(sweep.study, shards, sweep.folder)
        if shard:
            stack.enter_context(slurm.requeueing(progressed))
        sweep.compute(units, client or where)
    if shard:
        click.echo(f"Shard {index}/{shards} is done. After all: {report.command('merge', sweep)}")
    else:
        click.echo(report.finished(sweep.finish(), sweep.folder))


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
            click.echo(f"{stem:16}{text.decode().splitlines()[0].lstrip('# ')}")
    elif (stem := name.removesuffix(".yaml")) in texts:
        click.echo(texts[stem], nl=False)
    else:
        raise InputError(unknown("example", name, texts))
