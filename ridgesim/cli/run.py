"""`run` and `example`."""

import os
import re
from contextlib import nullcontext
from pathlib import Path

import click

from ridgesim.cli import options
from ridgesim.cli.text import say
from ridgesim.common.lines import wrapped
from ridgesim.errors import InputError, unknown


def _read_shard(_context: object, _option: object, text: str | None) -> tuple[int, int] | None:
    """Return the shard's index and the number of shards, from the text I/N."""
    if text is None:
        return None
    if match := re.fullmatch(r"(\d+)/(\d+)", text):
        index, shards = map(int, match.groups())
        if index < shards <= options.MOST_SHARDS:
            return index, shards
    raise click.BadParameter(f"expected I/N with 0 ≤ I < N ≤ {options.MOST_SHARDS}, got {text}")


@click.command()
@options.config
@options.out
@options.imports
@click.option("--jobs", type=click.IntRange(1), help="Cores to use.  [default: all]")
@click.option(
    "--shard",
    metavar="I/N",
    callback=_read_shard,
    help="Do only share I of N. They are counted from 0.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--dry-run", is_flag=True, help="Print the size, time and memory, and stop.")
def run(
    config: Path,
    out: Path | None,
    imports: options.Imports,
    jobs: int | None,
    shard: tuple[int, int] | None,
    scheduler: str | None,
    dry_run: bool,
) -> None:
    """Run or resume a config, and write its tables and figures.

    Example: ridgesim run mine.yaml --out results/first
    """
    from ridgesim.cli import report
    from ridgesim.runner import backends, resources
    from ridgesim.runner.table_memory import NO_TABLES, WRITTEN_TABLES
    from ridgesim.store.folder import Folder
    from ridgesim.sweeps.sweep import Sweep

    click.get_current_context().with_resource(resources.using_cores(jobs))
    table_sizes = NO_TABLES if shard else WRITTEN_TABLES
    sweep = Sweep.open(config, out, table_sizes.require_room)
    index, shards = shard or (0, None)
    units = sweep.missing(shards)[index]

    local_units = [] if scheduler else units
    table_bytes = table_sizes.bytes_for(sweep.study.points, sweep.grid.rows)
    here = sweep.place(local_units, jobs, table_bytes)
    say(report.size(sweep, units, shard))
    if dry_run:
        say(report.forecast(sweep, units, here))
        here.checked()
        return
    here.checked()

    is_submitted = Folder.is_snapshot(config)
    with backends.connect(scheduler) if scheduler else nullcontext(here) as where:
        # `submit` made its config the current one. A late job must not undo a newer one.
        if not is_submitted:
            sweep.begin(shards)
        sweep.compute(units, where, after_saving=_tell_job_script)

    if not shard:
        summary = sweep.finish(sweep.saved_results())
        say(report.finished(sweep, summary))
        return
    say(f"Shard {index}/{shards} is done.")
    if not is_submitted:  # Otherwise its merge is already in the queue.
        again = [word for file in imports for word in ("--import", file.path)]
        say(report.command("After all the shards", "merge", sweep.folder, *again))


def _tell_job_script() -> None:
    """Let a Slurm task's script know that work was saved, so that a requeue is worth while."""
    from ridgesim.cluster.script import SAVED

    if SAVED in os.environ:
        Path(os.environ[SAVED]).touch()


@click.command()
@click.argument("name", required=False)
def example(name: str | None) -> None:
    """List the shipped configs, or print one.

    Example: ridgesim example figure3 > mine.yaml
    """
    configs = _shipped_configs()
    if name is None:
        width = max(map(len, configs))
        for stem, content in configs.items():
            title = content.decode().splitlines()[0].lstrip("# ")
            say(wrapped(f"{stem:{width}}  {title}", indent=" " * (width + 2)))
        return

    stem = name.removesuffix(".yaml")
    if stem not in configs:
        raise InputError(unknown("example", name, configs))
    click.echo(configs[stem], nl=False)


def _shipped_configs() -> dict[str, bytes]:
    """Return each shipped config's contents, by its name."""
    package = Path(__file__).parents[1]
    folder = package / "examples"  # A wheel carries the repository's configs/ here.
    if not folder.is_dir():
        folder = package.parent / "configs"
    return {path.stem: path.read_bytes() for path in sorted(folder.glob("*.yaml"))}
