"""`submit`, `status` and `merge`."""

from functools import partial
from pathlib import Path

import click

from ridgesim.cli import options
from ridgesim.cli.text import say
from ridgesim.errors import RunError


@click.command()
@options.config
@options.out
@options.imports
@click.option(
    "--shards",
    type=click.IntRange(1, options.MOST_SHARDS),
    required=True,
    help="The number of shares to split the work into. Each is one task of the array.",
)
@click.option("--partition", help="Slurm partition.")
@click.option("--account", help="Slurm account.")
@click.option("--time", metavar="H:MM:SS", help="Time limit of a task, which then requeues itself.")
@click.option("--memory", "--mem", "mem", metavar="SIZE", help="Memory of a task, such as 4G.")
@click.option("--cpus", type=click.IntRange(1), help="CPUs of a task.")
@click.option("--throttle", type=click.IntRange(1), help="The most tasks that run at once.")
@click.option(
    "--sbatch", "extra", metavar="--NAME=VALUE", multiple=True, help="Any other option of sbatch."
)
@click.option("--dry-run", is_flag=True, help="Print the job scripts, and submit nothing.")
def submit(
    config: Path,
    out: Path | None,
    imports: options.Imports,
    shards: int,
    cpus: int | None,
    throttle: int | None,
    extra: tuple[str, ...],
    dry_run: bool,
    **named: str | None,
) -> None:
    """Run a sweep on a Slurm cluster, and then merge.

    Example: ridgesim submit mine.yaml --shards 20 --time 2:00:00 --memory 4G
    """
    from ridgesim.cli import report
    from ridgesim.cluster.options import Options, parse
    from ridgesim.cluster.submission import Submission, require_room_in_shards
    from ridgesim.sweeps.sweep import Sweep

    chosen: Options = {name: value for name, value in sorted(named.items()) if value}
    if cpus:
        chosen["cpus-per-task"] = str(cpus)
    chosen |= dict(parse(text) for text in extra)

    sweep = Sweep.open(config, out, partial(require_room_in_shards, chosen))
    submission = Submission(sweep, shards, chosen, throttle, imports)
    if dry_run:
        click.echo(submission.text, nl=False)
        return
    for line in submission.send():
        say(line)
    say(report.files("Logs", sweep.folder.logs))
    say(report.command("Progress", "status", sweep.folder))


@click.command()
@options.folder
def status(root: Path) -> None:
    """Say what is done and what is missing.

    Example: ridgesim status results/mine
    """
    from ridgesim.cli import report
    from ridgesim.store.folder import Folder
    from ridgesim.store.status import Status

    folder = Folder(root)
    state = Status.of(folder)
    say(report.draws_done(state))
    say(report.next_step(folder, state))


@click.command()
@options.folder
@options.imports
def merge(root: Path, imports: options.Imports) -> None:
    """Build the tables and figures from finished shards.

    Example: ridgesim merge results/mine
    """
    from ridgesim.cli import report
    from ridgesim.runner import resources
    from ridgesim.store.folder import Folder
    from ridgesim.store.status import Status
    from ridgesim.sweeps.sweep import Sweep

    click.get_current_context().with_resource(resources.using_cores(None))
    folder = Folder(root)
    state = Status.of(folder)
    if state.mergeable:
        sweep = Sweep.started_in(folder)
        sweep.place([], cores=1, table_bytes=sweep.table_memory(whole=False)).checked()
        summary = sweep.finish(sweep.saved_results(), state.shards)
        say(report.finished(sweep, summary))
    elif state.built:
        say("The tables are already built, and there is no saved work to merge.")
    else:
        done = report.draws_done(state)
        raise RunError(f"the sweep is incomplete. {done}\nRun or submit what is missing first.")
