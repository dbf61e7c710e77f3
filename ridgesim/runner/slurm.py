"""Slurm job arrays, through plain `sbatch`. Completion is judged by the files, never by Slurm."""

import math
import os
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from ridgesim.errors import InputError, RunError
from ridgesim.model.kind import digest

WARNING_SECONDS = 30
FUTILE_RESTARTS = 3
OURS = ("array", "dependency", "signal", "wrap")


@dataclass(frozen=True)
class Submission:
    """The scripts that run `snapshot` in `shards` shares into `out`, and then merge them."""

    name: str
    snapshot: Path
    out: Path
    logs: Path
    shards: int
    options: list[tuple[str, str | None]]
    throttle: int | None = None

    def array_script(self, indices: list[int]) -> str:
        array = spans(indices) + (f"%{self.throttle}" if self.throttle else "")
        own = [
            ("job-name", self.name),
            ("array", array),
            ("output", self._log("%A_%a")),
            ("signal", f"B:USR1@{WARNING_SECONDS}"),
        ]
        command = _command("run", self.snapshot, "--out", self.out)
        # Not SLURM_ARRAY_TASK_COUNT, which counts only the shards that this array holds.
        return self._script(own, f'{command} --shard "$SLURM_ARRAY_TASK_ID/{self.shards}"')

    def merge_script(self, after: list[str]) -> str:
        own = [("job-name", f"{self.name}-merge"), ("output", self._log("%j_merge"))]
        if after:
            own.append(("dependency", ":".join(["afterany", *after])))
        return self._script(own, _command("merge", self.out))

    def _log(self, pattern: str) -> str:
        if "\\" in str(self.logs):
            raise InputError(f"Slurm cannot write logs to a path with a backslash: {self.logs}")
        return f"{str(self.logs).replace('%', '%%')}/{pattern}.log"

    def _script(self, own: list[tuple[str, str]], command: str) -> str:
        options = [*own, ("requeue", None), ("open-mode", "append"), *self.options]
        directives = [f"#SBATCH {_directive(*option)}" for option in options]
        ignore = "trap '' USR1  # Until Python is ready for the warning of the time limit."
        return "\n".join(["#!/bin/sh", *directives, ignore, f"exec {command}", ""])


def job_name(out: Path, *config: object) -> str:
    """A name that starts alike for all of a folder's jobs. Without `config`, it is that start."""
    return f"ridgesim-{digest(str(out.resolve()))[:6]}-" + (digest(*config)[:8] if config else "")


class Queued(NamedTuple):
    """A job that is waiting or running. `shard` is None for a merge."""

    name: str
    job: str
    shard: int | None


def queue(out: Path) -> list[Queued]:
    """The jobs for this folder that Slurm has not finished with."""
    states = "--states=PENDING,RUNNING,SUSPENDED,CONFIGURING"
    listing = _call("squeue", "--me", "--noheader", "--array", states, "--format=%F %K %j")
    lines = (line.split(maxsplit=2) for line in listing.splitlines())
    return [
        Queued(name, job, int(index) if index.isdecimal() else None)
        for job, index, name in lines
        if name.startswith(job_name(out))
    ]


def megabytes(text: str) -> float:
    """Read a size as sbatch's --mem does, where 0 is all of the node's memory."""
    match = re.fullmatch(r"(\d+)(?:([KMGT])B?)?", text.strip().upper())
    if not match:
        raise InputError(f"memory is a whole number and a unit, such as 4G, got {text!r}")
    return int(match[1]) * 1024.0 ** ("KMGT".index(match[2] or "M") - 1) or math.inf


def parse_option(text: str) -> tuple[str, str | None]:
    """Read `--name=value`, `--name value` or `--name`."""
    match = re.fullmatch(r"(?:--)?([a-z][a-z-]+)(?:[= ](.*))?", text.strip(), re.DOTALL)
    if not match:
        raise InputError(f"an sbatch option is written --name=value, got {text!r}")
    if match[1] in OURS:
        raise InputError(f"ridgesim sets sbatch's --{match[1]} itself")
    return match[1], match[2]


def _directive(name: str, value: str | None) -> str:
    if value is None:
        return f"--{name}"
    if not value.isprintable():
        raise InputError(
            f"sbatch's --{name} cannot hold a line break or control character: {value!r}"
        )
    escaped = re.sub(r'(["\\])', r"\\\1", value)
    return f"--{name}={value}" if re.fullmatch(r"[\w%@:,./-]+", value) else f'--{name}="{escaped}"'


def _command(*words: object) -> str:
    return shlex.join([sys.executable, "-m", "ridgesim", *map(str, words)])


def spans(indices: list[int]) -> str:
    """Such as 0-3,7."""
    runs = ([i for _, i in run] for _, run in groupby(enumerate(indices), lambda p: p[1] - p[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _call(*command: str, script: str | None = None) -> str:
    try:
        done = subprocess.run(command, input=script, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise RunError(f"{command[0]} was not found: submit from a Slurm login node") from None
    if done.returncode:
        raise RunError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def sbatch(script: str) -> str:
    """Submit, and return the job id."""
    return _call("sbatch", "--parsable", script=script).split()[-1].split(";")[0]


class _TimeLimit(BaseException):
    pass


@contextmanager
def requeueing(progressed: Callable[[], bool]) -> Iterator[None]:
    """In an array task, answer Slurm's warning of the time limit by going back into the queue."""
    array, index = (os.environ.get(f"SLURM_ARRAY_{name}_ID") for name in ("JOB", "TASK"))
    if array is None:
        yield
        return

    def stop(*_: object) -> None:
        # A task that never finishes anything in its time would otherwise come back for ever.
        if int(os.environ.get("SLURM_RESTART_COUNT", 0)) < FUTILE_RESTARTS or progressed():
            raise _TimeLimit

    signal.signal(signal.SIGUSR1, stop)
    try:
        yield
    except _TimeLimit:
        print("The time limit is near: requeueing.", flush=True)
        _call("scontrol", "requeue", f"{array}_{index}")  # The bare id would requeue every task.
        raise SystemExit(1) from None
    finally:
        signal.signal(signal.SIGUSR1, signal.SIG_IGN)
