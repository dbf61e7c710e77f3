"""Submitting a sweep: the shards that are neither finished nor queued, and then a merge."""

import shlex
import time
from collections.abc import Iterator

from ridgesim import machine
from ridgesim.cluster import slurm
from ridgesim.cluster.options import Options, granted_memory, spans
from ridgesim.cluster.script import Script, Scripts
from ridgesim.cluster.slurm import Queued, Sent
from ridgesim.config.case import Study
from ridgesim.model.kind import digest
from ridgesim.runner.resources import IMPORTS
from ridgesim.runner.table_memory import NO_TABLES, THEORY_BYTES
from ridgesim.store import record
from ridgesim.store.folder import Folder
from ridgesim.sweeps import Sweep

USUAL_MEMORY = 1e9
"""The bytes that a job can count on, on most clusters, without asking."""
MERGE_MARGIN = 1.5
"""A merge that is short of memory wastes the wait for every shard, so it asks for more."""
SETTLE_SECONDS = 10
"""How long to wait to see whether a task that is ending will be requeued."""
TOO_LITTLE_TO_MEAN = 1e8
"""Whoever asks for fewer bytes than this has probably left out the unit."""


def require_room_in_shards(options: Options, study: Study) -> None:
    """Refuse a grid whose theory alone cannot fit, either here or in the memory of a shard."""
    NO_TABLES.require_room(study)
    if granted := granted_memory(options):
        _require_granted(IMPORTS + THEORY_BYTES * study.points, granted)


def _require_granted(needed: float, granted: float) -> None:
    cause = "a shard"
    if granted <= TOO_LITTLE_TO_MEAN:
        cause = "memory without a unit is in MB, and a shard"
    machine.require_memory(needed, cause, granted)


class Submission:
    """All that is wrong with the options is found here, before a file is written."""

    def __init__(self, sweep: Sweep, shards: int, options: Options, throttle: int | None) -> None:
        self.sweep, self.folder = sweep, Folder(sweep.folder.root.resolve())
        self.record, missing = sweep.describe(shards), sweep.missing(shards)
        self.wanted = [shard for shard, units in enumerate(missing) if units]
        self.name = f"ridgesim-{digest(str(self.folder.root), self.record['rows_id'], shards)[:12]}"
        self.scripts = Scripts(self.name, self.folder, shards, options, throttle)

        granted = granted_memory(options)
        if granted:
            trials = sweep.place([unit for units in missing for unit in units], 1, tables=0)
            _require_granted(sweep.peak_memory(trials.memory), granted)
        merging = MERGE_MARGIN * sweep.peak_memory(sweep.table_memory(whole=False))
        self.merge_memory = merging if merging > (granted or USUAL_MEMORY) else None
        self.text = "\n".join(script.text for script in self._all_scripts())

    def _all_scripts(self) -> Iterator[Script]:
        if self.wanted:
            yield self.scripts.array(self.wanted)
        yield self.scripts.merge([], self.merge_memory)

    def send(self) -> Iterator[str]:
        """Submit, and say what is done as it happens."""
        queue = self._settled_queue()
        record.begin(self.sweep.study, self.record, self.sweep.folder)
        record.save(self.record, self.folder.snapshot(self.name))
        self.folder.logs.mkdir(exist_ok=True)
        if older := sorted({task.sent for task in queue if task.sent.snapshot != self.name}):
            yield f"An earlier config is still queued here. To stop it: {_cancel(older)}"

        queued = {task.shard: task.sent for task in queue if task.sent.snapshot == self.name}
        merge_is_queued = queued.pop(None, None) is not None
        arrays = sorted(set(queued.values()))
        if waiting := [shard for shard in self.wanted if shard in queued]:
            yield f"Shards already in the queue: {spans(waiting)}."
        if wanted := [shard for shard in self.wanted if shard not in queued]:
            arrays.append(self._send(self.scripts.array(wanted), arrays))
            yield f"Submitted job {arrays[-1].job}, for shards: {spans(wanted)}."
        if wanted or not merge_is_queued:
            script = self.scripts.merge([sent.job for sent in arrays], self.merge_memory)
            yield f"Submitted job {self._send(script, arrays).job}, to merge."

    def _send(self, script: Script, beside: list[Sent]) -> Sent:
        """A job can wait only for those of its own cluster, so all go where the first went."""
        cluster = {"clusters": beside[0].cluster} if beside and beside[0].cluster else {}
        return slurm.send(Script(script.options | cluster, script.body), self.folder, self.name)

    def _settled_queue(self) -> list[Queued]:
        deadline = time.monotonic() + SETTLE_SECONDS
        while True:
            queue = slurm.queue(self.folder)
            if time.monotonic() > deadline or all(task.state != "COMPLETING" for task in queue):
                return queue
            time.sleep(1)


def _cancel(jobs: list[Sent]) -> str:
    clusters = sorted({f"--clusters={sent.cluster}" for sent in jobs if sent.cluster})
    return shlex.join(["scancel", *clusters, *(sent.job for sent in jobs)])
