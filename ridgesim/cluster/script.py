"""The two job scripts: an array that runs the shards, and a job that merges them."""

import math
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from ridgesim.cluster.options import MEMORY, Options, directive, spans
from ridgesim.errors import InputError
from ridgesim.store.folder import Folder

WARNING_SECONDS = 30
FUTILE_RESTARTS = 3
SAVED = "RIDGESIM_SAVED"
"""The variable that names a file for a shard to touch whenever it saves work."""

# The shell answers the warning, as Python sees no signal until a LAPACK call has returned. A task
# that never finishes anything in its time must not come back for ever. The bare job id would
# requeue every task, and SLURM_ARRAY_TASK_COUNT counts only the shards that this array holds.
TASK = """\
task=${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID
export {variable}={logs}/".$task.saved"
rm -f "${variable}"
requeue() {{
  if [ "${{SLURM_RESTART_COUNT:-0}}" -lt {restarts} ] || [ -e "${variable}" ]; then
    echo "The time limit is near: requeueing."
    scontrol requeue "$task"
  fi
}}
trap '' USR1
{run} --shard "$SLURM_ARRAY_TASK_ID/{shards}" &
shard=$!
trap requeue USR1
while wait $shard; status=$?; kill -0 $shard 2>/dev/null; do :; done
exit $status"""


@dataclass(frozen=True)
class Script:
    options: Options
    body: str

    @property
    def text(self) -> str:
        directives = [directive(*option) for option in self.options.items()]
        return "\n".join(["#!/bin/sh", *directives, self.body, ""])


@dataclass(frozen=True)
class Scripts:
    """The scripts that run the snapshot called `name`, in `shards` shares, into `folder`."""

    name: str
    folder: Folder
    shards: int
    options: Options
    throttle: int | None = None

    def array(self, indices: list[int]) -> Script:
        own = self._options(self.name, "%A_%a") | {
            "array": spans(indices) + (f"%{self.throttle}" if self.throttle else ""),
            "signal": f"B:USR1@{WARNING_SECONDS}",
        }
        body = TASK.format(
            run=_command("run", self.folder.snapshot(self.name), "--out", self.folder.root),
            logs=shlex.quote(str(self.folder.logs)),
            shards=self.shards,
            variable=SAVED,
            restarts=FUTILE_RESTARTS,
        )
        return Script(own | self.options, body)

    def merge(self, after: list[str], memory: float | None) -> Script:
        """It waits for the jobs `after`, and asks for `memory` bytes in place of the shards'."""
        options = self._options(f"{self.name}-merge", "%j_merge") | self.options
        if after:
            options["dependency"] = ":".join(["afterany", *after])
        if memory:
            options = {name: value for name, value in options.items() if name not in MEMORY}
            options["mem"] = f"{math.ceil(memory / 2**20)}M"
        return Script(options, f"exec {_command('merge', self.folder.root)}")

    def _options(self, name: str, log: str) -> Options:
        logs = str(self.folder.logs)
        if "\\" in logs:
            raise InputError(f"Slurm cannot write logs to a path with a backslash: {logs}")
        output = f"{logs.replace('%', '%%')}/{log}.log"
        return {"job-name": name, "output": output, "requeue": None, "open-mode": "append"}


def _command(*words: str | Path) -> str:
    return shlex.join([sys.executable, "-m", "ridgesim", *map(str, words)])
