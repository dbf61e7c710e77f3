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
    from ridgesim.runner import slurm
    from ridgesim.store import record
    from ridgesim.sweeps import Sweep

    sweep = Sweep.open(config, out)
    folder, missing = sweep.folder, sweep.missing(shards)
    wanted = [k for k, units in enumerate(missing) if units]
    if named["mem"]:
        every = [unit for units in missing for unit in units]
        sweep.place(every, 1, 0).within(2**20 * slurm.megabytes(named["mem"]))
    given = [*sorted(named.items()), ("cpus-per-task", str(cpus or ""))]
    chosen = [(key, value) for key, value in given if value] + list(map(slurm.parse_option, extra))
    name = slurm.job_name(folder.root, record.describe(sweep.study, shards)["rows_id"], shards)
    snapshot, root, logs = map(Path.resolve, (folder.snapshot(name), folder.root, folder.logs))
    submission = slurm.Submission(name, snapshot, root, logs, shards, chosen, throttle)
    merging = submission.merge_script([])  # Any bad option shows here, before a file is written.
    if dry_run:
        click.echo(f"{submission.array_script(wanted)}\n{merging}" if wanted else merging, nl=False)
        return

    queue = slurm.queue(root)
    record.save(record.begin(sweep.study, shards, folder), folder, snapshot)
    logs.mkdir(exist_ok=True)
    if older := sorted({entry.job for entry in queue if not entry.name.startswith(name)}):
        click.echo(f"An earlier config is still queued here. To stop it: scancel {' '.join(older)}")
    queued = {entry.shard: entry.job for entry in queue if entry.name == name}
    arrays = sorted(set(queued.values()))
    if waiting := [k for k in wanted if k in queued]:
        click.echo(f"Shards already in the queue: {slurm.spans(waiting)}.")
    if wanted := [k for k in wanted if k not in queued]:
        arrays.append(slurm.sbatch(submission.array_script(wanted)))
        click.echo(f"Submitted job {arrays[-1]}, for shards: {slurm.spans(wanted)}.")
    if wanted or not any(entry.shard is None and entry.name.startswith(name) for entry in queue):
        click.echo(f"Submitted job {slurm.sbatch(submission.merge_script(arrays))}, to merge.")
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
    click.echo(report.next_step(sweep, any(missing)))


@click.command()
@options.folder
def merge(folder: Path) -> None:
    """Build the tables and figures from finished shards.

    Example: ridgesim merge results/mine
    """
    from ridgesim.cli import report
    from ridgesim.store.folder import Folder
    from ridgesim.sweeps import Sweep

    sweep, shards = Sweep.started_in(Folder(folder))
    if any(missing := sweep.missing(shards)):
        standing = report.standing(sweep, missing, shards)
        raise RunError(f"the sweep is incomplete. {standing}\nRun or submit what is missing first.")
    click.echo(report.finished(sweep.finish(shards), sweep.folder))
