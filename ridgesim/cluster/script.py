"""The two job scripts: an array that runs the shards, and a job that merges them."""

import math
import sys
from dataclasses import dataclass
from pathlib import Path

from ridgesim.cluster.options import MEMORY, Options, directive, spans
from ridgesim.common.lines import shell_command
from ridgesim.errors import InputError
from ridgesim.store.folder import Folder
from ridgesim.system.machine import MEBIBYTE

WARNING_SECONDS = 30
"""Slurm warns a task so long before its time limit."""
FUTILE_RESTARTS = 3
"""After so many restarts, a task requeues itself only if it has saved some work in its turn."""
SAVED = "RIDGESIM_SAVED"
"""The variable that names a file for a shard to touch whenever it saves work."""

# The shell answers the warning, as Python sees no signal until a LAPACK call has returned. A task
# that never finishes anything in its time must not come back for ever. The bare job id would
# requeue every task, and SLURM_ARRAY_TASK_COUNT counts only the shards that this array holds.
TASK = """\
task=${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID
logs=\\
{logs}
export {variable}="$logs/.$task.saved"
rm -f "${variable}"
requeue() {{
  if [ "${{SLURM_RESTART_COUNT:-0}}" -lt {restarts} ] || [ -e "${variable}" ]; then
    echo "The time limit is near: requeueing."
    scontrol requeue "$task"
  fi
}}
trap '' USR1
{run} &
shard=$!
trap requeue USR1
while wait $shard; status=$?; kill -0 $shard 2>/dev/null; do :; done
exit $status"""


@dataclass(frozen=True)
class Script:
    """A job script: its sbatch options, and the shell commands that follow them."""

    options: Options
    body: str

    @property
    def text(self) -> str:
        """Return the script as it is given to sbatch."""
        directives = [directive(*option) for option in self.options.items()]
        return "\n".join(["#!/bin/sh", *directives, self.body, ""])


@dataclass(frozen=True)
class Scripts:
    """The scripts that run the snapshot called `name`, in `shards` shares, into `folder`.

    Every job first runs the files in `imports`, which define the user's own kinds.
    """

    name: str
    folder: Folder
    shards: int
    options: Options
    throttle: int | None = None
    imports: tuple[Path, ...] = ()

    def array(self, indices: list[int]) -> Script:
        """Return the script of a job array that runs the shards with these `indices`."""
        options = self._default_options(self.name, log_name="%A_%a")
        at_once = f"%{self.throttle}" if self.throttle else ""
        options["array"] = spans(indices) + at_once
        options["signal"] = f"B:USR1@{WARNING_SECONDS}"

        run = ("run", self.folder.snapshot(self.name), "--out", self.folder.root)
        own_shard = f'--shard "$SLURM_ARRAY_TASK_ID/{self.shards}"'
        body = TASK.format(
            run=shell_command(*_ridgesim(), *run, *self._import_options, verbatim=own_shard),
            logs=shell_command(self.folder.logs),
            variable=SAVED,
            restarts=FUTILE_RESTARTS,
        )
        return Script(options | self.options, body)

    def merge(self, after: list[str], memory: float | None) -> Script:
        """Return the script of a merge that waits for the jobs `after`.

        It asks for `memory` bytes if they are given, and otherwise for as much as a shard.
        """
        options = self._default_options(f"{self.name}-merge", log_name="%j_merge")
        options |= self.options
        if after:
            options["dependency"] = ":".join(["afterany", *after])
        if memory:
            options = {name: value for name, value in options.items() if name not in MEMORY}
            options["mem"] = f"{math.ceil(memory / MEBIBYTE)}M"
        merge = ("merge", self.folder.root, *self._import_options)
        return Script(options, shell_command("exec", *_ridgesim(), *merge))

    @property
    def _import_options(self) -> list[object]:
        return [word for path in self.imports for word in ("--import", path)]

    def _default_options(self, name: str, log_name: str) -> Options:
        """Return the options that the user's own may replace. Slurm fills in `log_name`'s codes."""
        logs = str(self.folder.logs)
        if "\\" in logs:
            raise InputError(f"Slurm cannot write logs to a path with a backslash: {logs}")
        output = f"{logs.replace('%', '%%')}/{log_name}.log"
        return {"job-name": name, "output": output, "requeue": None, "open-mode": "append"}


def _ridgesim() -> list[str]:
    """Return the words that run ridgesim with the Python that is running now."""
    return [sys.executable, "-m", "ridgesim"]
