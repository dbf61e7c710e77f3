"""Sending a folder's jobs to Slurm, and finding them in its queue."""

import json
import os
import subprocess
from collections.abc import Iterator
from typing import NamedTuple

from ridgesim.cluster.options import arguments
from ridgesim.cluster.script import Script
from ridgesim.errors import RunError
from ridgesim.model.kind import digest
from ridgesim.store.folder import Folder, write

NOT_INHERITED = (
    # These would filter the queue, or change what kind of job is made.
    "SQUEUE_",
    "SBATCH_ARRAY_INX",
    "SBATCH_WAIT",
    # These describe the allocation that we may be in, and a new job would take them for its own.
    "SLURM_MEM_PER_",
    "SLURM_CPUS_",
    "SLURM_ARRAY_",
    "SLURM_RESTART_COUNT",
)
"""Slurm's commands are not given the environment variables whose names start with these."""
QUEUE_FIELDS = ("%F", "%K", "%T", "%j")
"""squeue's codes for a task's job id, index and state, and last its name, which may hold a bar."""


class Sent(NamedTuple):
    """A job that Slurm accepted, for the config that `snapshot` names."""

    job: str
    cluster: str
    name: str
    snapshot: str


class Queued(NamedTuple):
    """A task that Slurm has not finished with. `shard` is None for a merge."""

    sent: Sent
    shard: int | None
    state: str


def send(script: Script, folder: Folder, snapshot: str) -> Sent:
    """Submit a script, and note its job in the folder."""
    # SBATCH_* variables beat a script's own lines, and only the command line beats them.
    reply = _call("sbatch", "--parsable", *arguments(script.options), script=script.text)
    last_line = reply.strip().split("\n")[-1]
    job, _, cluster = last_line.partition(";")
    if not job.isdecimal():
        raise RunError(f"sbatch gave no job id, so nothing was submitted. It said: {reply!r}")

    sent = Sent(job, cluster, script.options["job-name"] or "", snapshot)
    write(folder.jobs / f"{digest(sent)}.json", json.dumps(sent._asdict()).encode())
    return sent


def queue(folder: Folder) -> list[Queued]:
    """List the folder's tasks that are waiting, running, or on their way back into the queue."""
    notes = sorted(folder.jobs.glob("*.json"))
    jobs = [Sent(**json.loads(note.read_bytes())) for note in notes]
    clusters = {sent.cluster for sent in jobs}
    return [task for cluster in clusters for task in _queued_on(cluster, jobs)]


def _queued_on(cluster: str, jobs: list[Sent]) -> Iterator[Queued]:
    """Yield the tasks of `jobs` in one cluster's queue. The default cluster has an empty name."""
    # Slurm uses its ids again in time, so the name must match too.
    by_id_and_name = {
        (sent.job, sent.name.strip()): sent for sent in jobs if sent.cluster == cluster
    }
    command = ["squeue", "--me", "--all", "--array", "--noheader"]
    command.append("--format=" + "|".join(QUEUE_FIELDS))
    if cluster:
        command.append(f"--clusters={cluster}")

    for line in _call(*command).splitlines():
        fields = line.split("|", maxsplit=len(QUEUE_FIELDS) - 1)
        if len(fields) < len(QUEUE_FIELDS):
            continue  # It is the heading that names the cluster.
        job, index, state, name = fields
        if sent := by_id_and_name.get((job, name.strip())):
            shard = int(index) if index.isdecimal() else None
            yield Queued(sent, shard, state)


def _call(*command: str, script: str = "") -> str:
    """Run one of Slurm's commands with `script` as its input, and return what it prints."""
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)
    }
    try:
        done = subprocess.run(
            command, input=os.fsencode(script), capture_output=True, env=variables, check=False
        )
    except FileNotFoundError:
        raise RunError(f"{command[0]} was not found: submit from a Slurm login node") from None
    if done.returncode:
        raise RunError(f"{command[0]} failed: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)
