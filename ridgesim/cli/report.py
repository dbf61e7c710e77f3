"""What the commands say about a sweep: its size, its progress and its files."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ridgesim.cli.closing import closing_table
from ridgesim.cli.real_labels import errors_on_labels
from ridgesim.cluster import slurm
from ridgesim.cluster.options import spans
from ridgesim.common.lines import WIDTH, columns_of, listed, shell_command, wrapped
from ridgesim.common.values import counted
from ridgesim.errors import RunError
from ridgesim.runner import tasks
from ridgesim.runner.estimate import estimate_duration
from ridgesim.runner.resources import Allocation
from ridgesim.runner.tasks import Unit
from ridgesim.store.folder import FIGURE, RATIO, Folder, is_marked
from ridgesim.store.status import Status
from ridgesim.sweeps.sweep import Sweep
from ridgesim.system.machine import in_bytes
from ridgesim.tables.aligned import SHOWN, aligned, evenly_spaced
from ridgesim.tables.short import has_real_labels, quantities_in
from ridgesim.tables.verdict import verdict

LABEL_WIDTH = len("Figures: ")
"""The paths and commands that end a run start in one column."""


def command(label: str, name: str, folder: Folder, *options: object) -> str:
    """Write a label, and then a command on the folder that can be pasted into a shell."""
    text = shell_command("ridgesim", name, folder.root, *options)
    line = f"{label + ': ':{LABEL_WIDTH}}{text}"
    return line if columns_of(line) <= WIDTH else f"{label}:\n{text}"


def files(label: str, first: Path, *beside_it: Path) -> str:
    """Write a label, a file's path, and the names of other files in the same folder."""
    names = ", ".join([str(first), *(path.name for path in beside_it)])
    return wrapped(f"{label + ': ':{LABEL_WIDTH}}{names}")


def pictures(folder: Folder, *names: str) -> str:
    """Say where the figures with these `names` are."""
    present = [path for name in names for path in folder.pictures(name) if is_marked(path)]
    if not present:
        return f"Figures: another run has just moved them to {folder.earlier}"
    return files("Figures", *present)


def size(sweep: Sweep, units: list[Unit], shard: tuple[int, int] | None) -> str:
    """Say what was read, and how much there is to do."""
    phrases = [counted(sweep.study.points, "grid point")]
    draws = tasks.count(tasks.everything(sweep.jobs))
    if draws:
        whose = f" in shard {shard[0]}/{shard[1]}" if shard else ""
        phrases.append(counted(sweep.grid.rows, "row"))
        phrases.append(f"{tasks.count(units):,} of {counted(draws, 'draw')} to do{whose}")
    return "\n".join([*sweep.what_was_read(), ", ".join(phrases) + "."])


def forecast(sweep: Sweep, units: list[Unit], allocation: Allocation) -> str:
    """Say how the `units` would be run, and what that would take."""
    points: Counter[str] = Counter()
    for block in sweep.grid.blocks:
        if block.trials:
            points[block.columns["engine"]] += len(block.points)
    engines = [f"{name} for {counted(count, 'point')}" for name, count in points.items()]
    drawn = [count for job in sweep.jobs.values() for count in job.engine.columns["columns_drawn"]]

    time = estimate_duration(sweep.jobs, units, allocation)
    bound = "at least " if time.is_lower_bound else ""
    lines = [
        f"Engines: {', '.join(engines) or 'none'}",
        f"Columns drawn: {_span(drawn or [0])} (the features that are simulated one by one)",
        f"Workers: {allocation.workers}, with {counted(allocation.threads, 'BLAS thread')} each",
        f"Estimated time: {bound}{sweep.planning_seconds + time.seconds:,.0f} s",
        f"Estimated peak memory: {in_bytes(sweep.peak_memory(allocation.memory))}",
    ]
    if any(case.precision for case in sweep.study.cases):
        lines.insert(0, _trial_counts(sweep))
    return "\n".join(lines)


def _span(counts: Iterable[float]) -> str:
    """Write the least and the greatest count, or one count if they are the same."""
    ordered = sorted(map(int, counts))
    if ordered[0] == ordered[-1]:
        return f"{ordered[0]:,}"
    return f"{ordered[0]:,} to {ordered[-1]:,}"


def _trial_counts(sweep: Sweep) -> str:
    """Say how many trials the points at each n get, when a precision decides that."""
    rows = [(n, block.trials) for block in sweep.grid.blocks for n in set(block.columns["n"])]
    by_size = pd.DataFrame(rows, columns=["n", "trials"]).groupby("n")["trials"]
    counts = evenly_spaced(by_size.apply(_span).reset_index())
    table = aligned(counts[["n"]], counts[["trials"]])
    some = f", at {len(counts)} of {len(by_size):,} n" if len(counts) < len(by_size) else ""
    return f"The trials that each point needs for the precision{some}:\n{table}"


def finished(sweep: Sweep, summary: pa.Table) -> str:
    """Write what a run ends with: its table, where the files are, any advice, and the verdict."""
    table = summary.to_pandas()
    folder = sweep.folder
    others = [name for name in quantities_in(table) if name != "risk"]
    has_labels = has_real_labels(table)
    if has_labels.all() and not table["tau"].any():  # The bias is then the risk, with no variance.
        others = [name for name in others if name not in ("bias", "variance")]
    by_quantity = f", and with --quantity the {listed(others, 'or')}" if others else ""
    where = [
        files("Tables", folder.trials, folder.summary),
        pictures(folder, FIGURE, RATIO),
        command("More", "show", folder),
        f"That prints every point{by_quantity}.",
    ]

    paragraphs = []
    if has_labels.any():
        paragraphs.append(errors_on_labels(table[has_labels]))
    if not has_labels.all():
        paragraphs.append(closing_table(table[~has_labels]))
    paragraphs += ["\n".join(where), *sweep.advice()]
    if table["trials"].any():
        paragraphs.append(verdict(table))
    return "\n" + "\n\n".join(paragraphs)


def draws_done(status: Status) -> str:
    """Say how many draws are done, and which shards hold the others."""
    left = sum(map(tasks.count, status.missing))
    done = f"{status.draws - left:,} of {status.draws:,} draws are done"
    if not left:
        return f"{done}."
    if not status.shards:
        return f"{done}, and {left:,} missing."

    numbers = status.missing_shards
    shards = ", ".join(map(str, numbers))
    if len(numbers) > SHOWN:
        shards = spans(numbers).replace(",", ", ")
    return f"{done}, and {left:,} missing.\nMissing shards: {shards} (of {status.shards})."


def next_step(folder: Folder, status: Status) -> str:
    """Say what the user should do, or wait for."""
    unfinished = any(status.missing)
    with suppress(RunError):  # Slurm may be out of reach from here, and the files tell enough.
        queue = slurm.queue(folder)
        if queue:
            return f"Slurm has {counted(len(queue), 'job')} waiting or running for this folder."
        if unfinished and folder.jobs.is_dir():
            return f"Nothing is queued. See the logs in {folder.logs}, and submit the config again."
    if unfinished and status.shards:
        option = f"--shard {status.missing_shards[0]}/{status.shards}"
        return f"Run each missing shard that is not still running, as with {option}."
    if unfinished:
        return "Unless it is still running, run the config again to finish it."
    return "The tables are built." if status.built else command("Next", "merge", folder)
