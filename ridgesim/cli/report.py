"""What the commands print."""

import shlex

import pandas as pd
import pyarrow as pa

from ridgesim.columns import CURVE, QUANTITIES, of
from ridgesim.runner import tasks
from ridgesim.runner.estimate import wall_seconds
from ridgesim.runner.resources import Allocation, in_bytes
from ridgesim.runner.slurm import spans
from ridgesim.runner.tasks import Unit
from ridgesim.store.folder import FIGURE, RATIO, Folder, is_ours
from ridgesim.sweeps import Sweep

SHOWN = 20


def text(table: pd.DataFrame, most: int | None = None, digits: int = 4) -> str:
    """Aligned columns, of at `most` evenly spaced rows."""
    columns, count = [], min(most or len(table), len(table))
    chosen = table.iloc[[k * (len(table) - 1) // max(count - 1, 1) for k in range(count)]]
    for name, values in chosen.items():
        cells = [str(name), *(_cell(value, digits) for value in values)]
        align = str.rjust if values.dtype.kind in "fi" else str.ljust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    return "\n".join(lines + [f"({count} of {len(table):,} rows)"] * (count < len(table)))


def _cell(value: object, digits: int) -> str:
    if not isinstance(value, float):
        return str(value)
    if value != value:
        return "-"
    return f"{value:.0f}" if value.is_integer() and abs(value) < 1e9 else f"{value:.{digits}g}"


def telling(table: pd.DataFrame) -> list[str]:
    """The keys that tell the table's curves apart."""
    keys: list[str] = []
    for key in (*CURVE[1:], CURVE[0]):
        if len(table[[*keys, key]].drop_duplicates()) > max(
            len(table[keys].drop_duplicates()) * bool(keys), 1
        ):
            keys.append(key)
    return keys


def command(name: str, sweep: Sweep) -> str:
    return shlex.join(["ridgesim", name, str(sweep.folder.root)])


def size(sweep: Sweep, units: list[Unit], shard: tuple[int, int] | None) -> str:
    points = sum(len(block.points) for block in sweep.grid.blocks)
    every = tasks.count(tasks.everything(sweep.jobs))
    whose = f" in shard {shard[0]}/{shard[1]}" if shard else ""
    left = f", {tasks.count(units):,} of {every:,} draws to do{whose}" if every else ""
    return f"{points:,} grid points, {sweep.grid.rows:,} rows{left}."


def forecast(sweep: Sweep, units: list[Unit], allocation: Allocation) -> str:
    drawn = sorted({job.experiment.sampler.reduction.columns for job in sweep.jobs.values()}) or [0]
    ends = " to ".join(f"{count:,}" for count in sorted({drawn[0], drawn[-1]}))
    return (
        f"Columns drawn: {ends}\n"
        f"Workers: {allocation.workers}, with {allocation.threads} BLAS thread(s) each\n"
        f"Estimated time: {wall_seconds(sweep.jobs, units, allocation):,.0f} s\n"
        f"Estimated peak memory: {in_bytes(allocation.peak)}"
    )


def finished(summary: pa.Table, folder: Folder) -> str:
    """Each curve's last point, and where the files are."""
    table = summary.to_pandas()
    simulated = table["trials"].any()
    table = table[table["trials"] > 0] if simulated else table
    last = table.loc[table.groupby(list(CURVE), sort=False)["n"].idxmax()]
    where, keys = "at the largest n", telling(last)
    if len(last) > SHOWN and last["lam_rule"].nunique() > 3:
        others = [key for key in CURVE if key != "lam_rule"]
        last = last.loc[last.groupby(others, sort=False)[of("risk", "theory")].idxmin()]
        where += " and the best λ"
        keys = [*(key for key in keys if key != "lam_rule"), "lam"]
    names = {of(q, "ratio" if simulated else "theory"): q for q in QUANTITIES}
    shown = last[[*keys, "n", *names]].rename(columns=names | {"lam_rule": "lambda"})
    if simulated:
        shown[list(QUANTITIES)] = shown[list(QUANTITIES)].map(
            lambda x: f"{x:8.3f}".replace("nan", "  -")
        )
        shown = shown.rename(columns=lambda name: name.rjust(8) if name in QUANTITIES else name)
    what = "Simulated mean over theory" if simulated else "Theory"
    tables = f"Tables:  {folder.trials}, {folder.summary.name}"
    lines = [
        "",
        f"{what}, {where}:",
        text(shown, SHOWN),
        "",
        tables,
        pictures(folder, FIGURE, RATIO),
    ]
    return "\n".join(lines)


def pictures(folder: Folder, *names: str) -> str:
    first, *others = [path for name in names for path in folder.pictures(name) if is_ours(path)]
    return f"Figures: {', '.join([str(first), *(path.name for path in others)])}"


def standing(sweep: Sweep, missing: list[list[Unit]], shards: int | None) -> str:
    every, left = tasks.count(tasks.everything(sweep.jobs)), sum(map(tasks.count, missing))
    lines = [
        f"{every - left:,} of {every:,} draws are done"
        + f", and {left:,} missing" * bool(left)
        + "."
    ]
    if left and shards:
        numbers = [k for k, units in enumerate(missing) if units]
        listed = ", ".join(map(str, numbers)) if len(numbers) <= SHOWN else spans(numbers)
        lines.append(f"Missing shards: {listed} (of {shards}).")
    return "\n".join(lines + ["Run or submit the config again to finish it."] * bool(left))


def slopes(fitted: pd.DataFrame) -> str:
    shown = fitted[[*telling(fitted), "quantity"]].rename(columns={"lam_rule": "lambda"})
    for name, heading in (("error_slope", "RMS relative error"), ("mean_slope", "mean")):
        ends = fitted[[name, f"{name}_low", f"{name}_high"]].itertuples(index=False)
        cells = ["{:+.2f} [{:+.2f}, {:+.2f}]".format(*row) for row in ends]
        shown[heading] = [cell.replace(" [+nan, +nan]", "").replace("+nan", "-") for cell in cells]
    return f"Slopes on log n, with 95% intervals:\n{text(shown, 15 * SHOWN)}"
