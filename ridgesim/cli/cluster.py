"""`submit`, `status` and `merge`."""

from pathlib import Path

import click

from ridgesim.cli import options
from ridgesim.errors import RunError


@click.command()
@options.config
@options.out
@click.option(
    "--shards", type=click.IntRange(1, options.MOST_SHARDS), required=True, help="Array tasks."
)
@click.option("--partition", help="Slurm partition.")
@click.option("--account", help="Slurm account.")
@click.option("--time", metavar="H:MM:SS", help="Time limit of a task, which then requeues itself.")
@click.option("--memory", "--mem", "mem", metavar="SIZE", help="Memory of a task, such as 4G.")
@click.option("--cpus", type=click.IntRange(1), help="CPUs of a task.")
@click.option("--throttle", type=click.IntRange(1), help="The most tasks that run at once.")
@click.option("--sbatch", "extra", metavar="--NAME=VALUE", multiple=True, help="Any other option.")
@click.option("--dry-run", is_flag=True, help="Print the job scripts, and submit nothing.")
def submit(
    config: Path,
    out: Path | None,
    shards: int,
    cpus: int | None,
    throttle: int | None,
    extra: tuple[str, ...],
    dry_run: bool,
    **named: str | None,
) -> None:
    """Run the missing shards as a Slurm job array, then merge.

    Example: ridgesim submit mine.yaml --shards 20 --time 2:00:00 --memory 4G --sbatch=--qos=long
    """
    from ridgesim.cli import report
    from ridgesim.model.kind import digest
    from ridgesim.runner import slurm
    from ridgesim.store import record
    from ridgesim.sweeps import Sweep

    sweep = Sweep.open(config, out)
    folder, wanted = sweep.folder, [k for k, units in enumerate(sweep.missing(shards)) if units]
    given = [*sorted(named.items()), ("cpus-per-task", str(cpus or ""))]
    chosen = [(name, value) for name, value in given if value] + list(
        map(slurm.parse_option, extra)
    )
    root, described = folder.root.resolve(), record.describe(sweep.study, shards)
    name = f"ridgesim-{digest(described['rows_id'], str(root), shards)[:12]}"
    snapshot = folder.snapshot(name)
    submission = slurm.Submission(
        name, snapshot.resolve(), root, folder.logs.resolve(), shards, chosen, throttle
    )
    scripts = [submission.array_script(wanted)] * bool(wanted) + [submission.merge_script([])]
    if dry_run:
        click.echo("\n".join(scripts), nl=False)
        return

    queued = submission.queued()
    record.save(record.begin(sweep.study, shards, folder), folder, snapshot)
    folder.logs.mkdir(exist_ok=True)
    arrays = sorted(set(queued.values()))
    if queued:
        click.echo(f"Shards {slurm.spans(sorted(queued))} are already in the queue.")
    if wanted := [k for k in wanted if k not in queued]:
        arrays.append(slurm.sbatch(submission.array_script(wanted)))
        click.echo(f"Submitted shards {slurm.spans(wanted)} as job {arrays[-1]}.")
    elif not queued:
        click.echo("Every shard is done.")
    click.echo(f"Submitted the merge as job {slurm.sbatch(submission.merge_script(arrays))}.")
    click.echo(f"Logs: {folder.logs}\nProgress: {report.command('status', sweep)}")


@click.command()
@options.folder
def status(folder: Path) -> None:
    """Say what is done and what is missing.

    Example: ridgesim status results/mine
    """
    from ridgesim.cli import report
    from ridgesim.store.folder import Folder
    from ridgesim.sweeps import Sweep

    sweep, shards = Sweep.started_in(Folder(folder))
    missing = sweep.missing(shards)
    click.echo(report.standing(sweep, missing, shards))
    if not any(missing):
        built = sweep.folder.summary.exists() and sweep.folder.trials.exists()
        click.echo("The tables are built." if built else f"Next: {report.command('merge', sweep)}")


@click.command()
@options.folder
def merge(folder: Path) -> None:
    """Build the tables and figures from finished shards.

    Example: ridgesim merge results/mine
    """
    from ridgesim.cli import report
    from ridgesim.store import record
    from ridgesim.store.folder import Folder
    from ridgesim.sweeps import Sweep

    sweep, shards = Sweep.started_in(Folder(folder))
    if any(missing := sweep.missing(shards)):
        raise RunError(f"the sweep is incomplete. {report.standing(sweep, missing, shards)}")
    summary = sweep.finish(record.begin(sweep.study, shards, sweep.folder))
    click.echo(report.finished(summary, sweep.folder))
