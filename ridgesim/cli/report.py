"""What the commands print."""

import shlex
from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from ridgesim.cli import closing
from ridgesim.cli.text import SHOWN, aligned
from ridgesim.cluster import slurm
from ridgesim.cluster.options import spans
from ridgesim.common.values import counted
from ridgesim.errors import RunError
from ridgesim.runner import tasks
from ridgesim.runner.estimate import forecast_time
from ridgesim.runner.resources import Allocation
from ridgesim.runner.tasks import Unit
from ridgesim.store.folder import FIGURE, RATIO, Folder, is_marked
from ridgesim.store.status import Status
from ridgesim.sweeps.sweep import Sweep
from ridgesim.system.machine import in_bytes
from ridgesim.tables.keys import curve_columns, curve_keys
from ridgesim.tables.verdict import verdict


def command(name: str, folder: Folder) -> str:
    return shlex.join(["ridgesim", name, str(folder.root)])


def size(sweep: Sweep, units: list[Unit], shard: tuple[int, int] | None) -> str:
    """What was read, and how much there is to do."""
    words = [counted(sweep.study.points, "grid point")]
    if every := tasks.count(tasks.everything(sweep.jobs)):
        whose = f" in shard {shard[0]}/{shard[1]}" if shard else ""
        left = f"{tasks.count(units):,} of {counted(every, 'draw')} to do{whose}"
        words += [counted(sweep.grid.rows, "row"), left]
    return "\n".join([*sweep.what_was_read(), ", ".join(words) + "."])


def forecast(sweep: Sweep, units: list[Unit], allocation: Allocation) -> str:
    engines = [job.engine for job in sweep.jobs.values()]
    drawn = [int(count) for engine in engines for count in engine.columns["columns_drawn"]] or [0]
    points: Counter[str] = Counter()
    for block in (block for block in sweep.grid.blocks if block.trials):
        points[block.columns["engine"]] += len(block.points)
    used = [f"{name} for {counted(count, 'point')}" for name, count in points.items()]
    ends = " to ".join(f"{count:,}" for count in sorted({min(drawn), max(drawn)}))
    time = forecast_time(sweep.jobs, units, allocation)
    bound = "at least " if time.is_lower_bound else ""
    return (
        f"{_trial_counts(sweep)}Engines: {', '.join(used) or 'none'}\n"
        f"Columns drawn: {ends}\n"
        f"Workers: {allocation.workers}, with {counted(allocation.threads, 'BLAS thread')} each\n"
        f"Estimated time: {bound}{time.seconds:,.0f} s\n"
        f"Estimated peak memory: {in_bytes(sweep.peak_memory(allocation.memory))}"
    )


def _trial_counts(sweep: Sweep) -> str:
    """Under `precision`, how many trials the points at each n get."""
    if not any(case.precision for case in sweep.study.cases):
        return ""
    rows = [(n, block.trials) for block in sweep.grid.blocks for n in set(block.columns["n"])]
    counts = pd.DataFrame(rows, columns=["n", "trials"]).groupby("n")["trials"].agg(["min", "max"])
    cells = [" to ".join(f"{count:,}" for count in sorted(set(ends))) for ends in counts.to_numpy()]
    return aligned(pd.DataFrame({"n": counts.index, "trials": cells}), SHOWN) + "\n"


def finished(summary: pa.Table, folder: Folder) -> str:
    """A point of each curve, where the files are, and the verdict."""
    table = summary.to_pandas()
    files = f"Tables:  {folder.trials}, {folder.summary.name}\n{pictures(folder, FIGURE, RATIO)}"
    if not table["trials"].any():
        return f"\n{closing.theory(table)}\n\n{files}"
    return f"\n{closing.ratios(table[table['trials'] > 0])}\n\n{files}\n\n{verdict(table)}"


def pictures(folder: Folder, *names: str) -> str:
    present = [path for name in names for path in folder.pictures(name) if is_marked(path)]
    if not present:
        return f"Figures: another run has just moved them to {folder.earlier}"
    first, *others = present
    return f"Figures: {', '.join([str(first), *(path.name for path in others)])}"


def draws_done(status: Status) -> str:
    left = sum(map(tasks.count, status.missing))
    done = f"{status.draws - left:,} of {status.draws:,} draws are done"
    if not left:
        return f"{done}."
    if not status.shards:
        return f"{done}, and {left:,} missing."
    numbers = [k for k, units in enumerate(status.missing) if units]
    listed = ", ".join(map(str, numbers)) if len(numbers) <= SHOWN else spans(numbers)
    return f"{done}, and {left:,} missing.\nMissing shards: {listed} (of {status.shards})."


def next_step(folder: Folder, status: Status) -> str:
    unfinished = any(status.missing)
    with suppress(RunError):  # Slurm may be out of reach from here, and the files tell enough.
        if queue := slurm.queue(folder):
            return f"Slurm has {counted(len(queue), 'job')} waiting or running for this folder."
        if unfinished and folder.jobs.is_dir():
            return f"Nothing is queued. See the logs in {folder.logs}, and submit the config again."
    if unfinished:
        return "Unless it is still running, run the config again to finish it."
    return "The tables are built." if status.built else f"Next: {command('merge', folder)}"


def slopes(fitted: pd.DataFrame, local: pd.DataFrame) -> str:
    shown = fitted[[*curve_keys(fitted), "quantity"]]
    for name, heading in (("error_slope", "RMS relative error"), ("mean_slope", "mean")):
        ends = fitted[[name, f"{name}_low", f"{name}_high"]].itertuples(index=False)
        if fitted[name].notna().any():
            shown = shown.assign(**{heading: [_interval(*row) for row in ends]})
    steps = local.groupby([*curve_columns(local), "quantity"], sort=False)["theory_slope"].agg(
        ["first", "last"]
    )
    theory = {
        "theory": fitted["theory_slope"],
        "at first": steps["first"],
        "at last": steps["last"],
    }
    shown = shown.assign(
        **{name: [_interval(v, np.nan, np.nan) for v in values] for name, values in theory.items()}
    )
    heading = "Slopes on log n, with 95% intervals, and the theory's local ones:"
    return f"{heading}\n{aligned(shown, 15 * SHOWN)}"


def _interval(slope: float, low: float, high: float) -> str:
    if pd.isna(slope):
        return "-"
    return f"{slope:+.2f}" if pd.isna(low) else f"{slope:+.2f} [{low:+.2f}, {high:+.2f}]"
