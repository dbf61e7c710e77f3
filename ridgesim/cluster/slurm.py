"""Sending a folder's jobs to Slurm, and finding them in its queue."""

import json
import os
import subprocess
from typing import NamedTuple

from ridgesim.cluster.options import arguments
from ridgesim.cluster.script import Script
from ridgesim.errors import RunError
from ridgesim.model.kind import digest
from ridgesim.store.folder import Folder, write

NOT_INHERITED = (
    # These would filter the queue, or change what kind of job is made.
    *("SQUEUE_", "SBATCH_ARRAY_INX", "SBATCH_WAIT"),
    # These describe the allocation that we may be in, and a new job would take them for its own.
    *("SLURM_MEM_PER_", "SLURM_CPUS_", "SLURM_ARRAY_", "SLURM_RESTART_COUNT"),
)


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
    """Submit, and note the job in the folder."""
    # SBATCH_* variables beat a script's own lines, and only the command line beats them.
    reply = _call("sbatch", "--parsable", *arguments(script.options), script=script.text)
    job, _, cluster = reply.strip().rpartition("\n")[2].partition(";")
    if not job.isdecimal():
        raise RunError(f"sbatch gave no job id, so nothing was submitted. It said: {reply!r}")
    sent = Sent(job, cluster, script.options["job-name"] or "", snapshot)
    write(folder.jobs / f"{digest(sent)}.json", json.dumps(sent._asdict()).encode())
    return sent


def queue(folder: Folder) -> list[Queued]:
    """The folder's tasks that are waiting, running, or on their way back into the queue."""
    jobs = [Sent(**json.loads(path.read_bytes())) for path in sorted(folder.jobs.glob("*.json"))]
    found = []
    for cluster in {sent.cluster for sent in jobs}:
        # Slurm uses its ids again in time, so the name must match too.
        ours = {(sent.job, sent.name.strip()): sent for sent in jobs if sent.cluster == cluster}
        where = [f"--clusters={cluster}"] if cluster else []
        words = ("--me", "--all", "--array", "--noheader", "--format=%F|%K|%T|%j", *where)
        for line in _call("squeue", *words).splitlines():
            job, index, state, name, *_ = [*line.split("|", 3), "", "", ""]
            if sent := ours.get((job, name.strip())):
                found.append(Queued(sent, int(index) if index.isdecimal() else None, state))
    return found


def _call(*command: str, script: str = "") -> str:
    variables = {k: v for k, v in os.environ.items() if not k.startswith(NOT_INHERITED)}
    try:
        done = subprocess.run(
            command, input=os.fsencode(script), capture_output=True, env=variables, check=False
        )
    except FileNotFoundError:
        raise RunError(f"{command[0]} was not found: submit from a Slurm login node") from None
    if done.returncode:
        raise RunError(f"{command[0]} failed: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)
