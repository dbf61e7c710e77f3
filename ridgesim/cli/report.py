"""What the commands print."""

import shlex
from contextlib import suppress

import pandas as pd
import pyarrow as pa

from ridgesim import quantities
from ridgesim.cli.text import aligned, counted
from ridgesim.cluster import slurm
from ridgesim.cluster.options import spans
from ridgesim.columns import CURVE, of
from ridgesim.errors import RunError
from ridgesim.machine import in_bytes
from ridgesim.model.empirical import Data, Eigenvalues
from ridgesim.runner import tasks
from ridgesim.runner.estimate import wall_seconds
from ridgesim.runner.resources import Allocation
from ridgesim.runner.tasks import Unit
from ridgesim.store.folder import FIGURE, RATIO, Folder, is_marked
from ridgesim.store.standing import Standing
from ridgesim.sweeps import Sweep
from ridgesim.tables.keys import distinguishing

SHOWN = 20


def curve_keys(table: pd.DataFrame) -> list[str]:
    """The keys that tell the table's curves apart. The case is used last."""
    return distinguishing(table, sorted(CURVE, key="case".__eq__))


def command(name: str, folder: Folder) -> str:
    return shlex.join(["ridgesim", name, str(folder.root)])


def size(sweep: Sweep, units: list[Unit], shard: tuple[int, int] | None) -> str:
    """What was read, and how much there is to do."""
    spectra = dict.fromkeys(spectrum for case in sweep.study.cases for spectrum in case.spectra)
    lines = [
        f"{spectrum.label}: {counted(len(spectrum.features), 'row')} of "
        f"{counted(int(spectrum.dimension), 'feature')}, with rank {spectrum.rank:.0f}."
        for spectrum in spectra
        if isinstance(spectrum, Data)
    ]
    lines += [
        f"{spectrum.label}: {counted(dropped, 'value')} of round-off taken as zero."
        for spectrum in spectra
        if isinstance(spectrum, Eigenvalues) and (dropped := spectrum.round_off_count)
    ]
    words = [counted(sweep.study.points, "grid point")]
    if every := tasks.count(tasks.everything(sweep.jobs)):
        whose = f" in shard {shard[0]}/{shard[1]}" if shard else ""
        left = f"{tasks.count(units):,} of {counted(every, 'draw')} to do{whose}"
        words += [counted(sweep.grid.rows, "row"), left]
    return "\n".join([*lines, ", ".join(words) + "."])


def forecast(sweep: Sweep, units: list[Unit], allocation: Allocation) -> str:
    engines = [job.engine for job in sweep.jobs.values()]
    drawn = [int(count) for engine in engines for count in engine.columns["columns_drawn"]] or [0]
    ends = " to ".join(f"{count:,}" for count in sorted({min(drawn), max(drawn)}))
    return (
        f"Columns drawn: {ends}\n"
        f"Workers: {allocation.workers}, with {counted(allocation.threads, 'BLAS thread')} each\n"
        f"Estimated time: {wall_seconds(sweep.jobs, units, allocation):,.0f} s\n"
        f"Estimated peak memory: {in_bytes(sweep.peak_memory(allocation.memory))}"
    )


def finished(summary: pa.Table, folder: Folder) -> str:
    """Each curve's last point, and where the files are."""
    table = summary.to_pandas()
    simulated = table["trials"].any()
    if simulated:
        table = table[table["trials"] > 0]
    last = table.loc[table.groupby(list(CURVE), sort=False)["n"].idxmax()]
    where, keys = "at the largest n", curve_keys(last)
    if len(last) > SHOWN and last["lam_rule"].nunique() > 3:
        others = [key for key in CURVE if key != "lam_rule"]
        last = last.loc[last.groupby(others, sort=False)[of("risk", "theory")].idxmin()]
        where += " and the best λ"
        keys = [*(key for key in keys if key != "lam_rule"), "lam"]
    shown = last[[*keys, "n"]]
    for q in quantities.predicted_in(table):
        ratios = last[[of(q, "ratio"), of(q, "ratio_se")]].itertuples(index=False)
        cells = [_numbers("{:.3f}", " ± {:.1g}", *pair) for pair in ratios]
        shown = shown.assign(**{q: cells if simulated else last[of(q, "theory")]})
    what = "Simulated mean over theory ± standard error" if simulated else "Theory"
    tables = f"Tables:  {folder.trials}, {folder.summary.name}"
    figures = pictures(folder, FIGURE, RATIO)
    return "\n".join(["", f"{what}, {where}:", aligned(shown, SHOWN), "", tables, figures])


def _numbers(form: str, spread_form: str, value: float, *spread: float) -> str:
    """A value and its spread, either of which may be null."""
    if pd.isna(value):
        return "-"
    return form.format(value) + ("" if pd.isna(spread[0]) else spread_form.format(*spread))


def pictures(folder: Folder, *names: str) -> str:
    first, *others = [path for name in names for path in folder.pictures(name) if is_marked(path)]
    return f"Figures: {', '.join([str(first), *(path.name for path in others)])}"


def draws_done(standing: Standing) -> str:
    left = sum(map(tasks.count, standing.missing))
    done = f"{standing.draws - left:,} of {standing.draws:,} draws are done"
    if not left:
        return f"{done}."
    if not standing.shards:
        return f"{done}, and {left:,} missing."
    numbers = [k for k, units in enumerate(standing.missing) if units]
    listed = ", ".join(map(str, numbers)) if len(numbers) <= SHOWN else spans(numbers)
    return f"{done}, and {left:,} missing.\nMissing shards: {listed} (of {standing.shards})."


def next_step(folder: Folder, standing: Standing) -> str:
    unfinished = any(standing.missing)
    with suppress(RunError):  # Slurm may be out of reach from here, and the files tell enough.
        if queue := slurm.queue(folder):
            return f"Slurm has {counted(len(queue), 'job')} waiting or running for this folder."
        if unfinished and folder.jobs.is_dir():
            return f"Nothing is queued. See the logs in {folder.logs}, and submit the config again."
    if unfinished:
        return "Unless it is still running, run the config again to finish it."
    return "The tables are built." if standing.built else f"Next: {command('merge', folder)}"


def slopes(fitted: pd.DataFrame) -> str:
    shown = fitted[[*curve_keys(fitted), "quantity"]]
    for name, heading in (("error_slope", "RMS relative error"), ("mean_slope", "mean")):
        ends = fitted[[name, f"{name}_low", f"{name}_high"]].itertuples(index=False)
        cells = [_numbers("{:+.2f}", " [{:+.2f}, {:+.2f}]", *row) for row in ends]
        shown = shown.assign(**{heading: cells})
    return f"Slopes on log n, with 95% intervals:\n{aligned(shown, 15 * SHOWN)}"
