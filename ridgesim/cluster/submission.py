"""Submitting a sweep: the shards that are neither finished nor queued, and then a merge."""

import shlex
import time
from collections.abc import Iterator, Sequence

from ridgesim.cluster import slurm
from ridgesim.cluster.options import Options, granted_memory, spans
from ridgesim.cluster.script import Script, Scripts
from ridgesim.cluster.slurm import Queued, Sent
from ridgesim.config.case import Study
from ridgesim.model.kind import digest
from ridgesim.runner.resources import IMPORTS
from ridgesim.runner.table_memory import NO_TABLES, THEORY_BYTES
from ridgesim.store import record
from ridgesim.store.folder import Folder, write
from ridgesim.sweeps.sweep import Sweep
from ridgesim.system import machine
from ridgesim.system.user_file import UserFile

USUAL_MEMORY = 1e9
"""The bytes that a job can count on, on most clusters, without asking."""
MERGE_MARGIN = 1.5
"""A merge that is short of memory wastes the wait for every shard, so it asks for more."""
SETTLE_SECONDS = 10
"""How long to wait to see whether a task that is ending will be requeued."""
NAME_LETTERS = 12
"""So many letters of a digest tell one submission's jobs from another's."""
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
    """A sweep's jobs, ready to send. Making one finds all that is wrong, and writes no file."""

    def __init__(
        self,
        sweep: Sweep,
        shards: int,
        options: Options,
        throttle: int | None,
        imports: Sequence[UserFile] = (),
    ) -> None:
        """Prepare so many `shards`, of which at most `throttle` may run at once.

        The jobs run copies of the `imports`, which later edits do not reach.
        """
        self.sweep = sweep
        self.folder = Folder(sweep.folder.root.resolve())
        self.record = sweep.describe(shards)
        identity = digest(str(self.folder.root), self.record["rows_id"], shards)
        self.name = f"ridgesim-{identity[:NAME_LETTERS]}"
        self.copies = [file.copy_in(self.folder.work) for file in imports]
        to_import = tuple(next(iter(copy)) for copy in self.copies)
        self.scripts = Scripts(self.name, self.folder, shards, options, throttle, to_import)

        missing = sweep.missing(shards)
        self.unfinished_shards = [shard for shard, units in enumerate(missing) if units]

        granted = granted_memory(options)
        if granted:
            every_unit = [unit for units in missing for unit in units]
            allocation = sweep.place(every_unit, cores=1, table_bytes=0)
            _require_granted(sweep.peak_memory(allocation.memory), granted)
        for_merge = MERGE_MARGIN * sweep.peak_memory(sweep.table_memory(whole=False))
        self.merge_memory = for_merge if for_merge > (granted or USUAL_MEMORY) else None

        self.text = "\n".join(script.text for script in self._all_scripts())

    def _all_scripts(self) -> Iterator[Script]:
        """Yield the scripts as they would be sent to an empty queue."""
        if self.unfinished_shards:
            yield self.scripts.array(self.unfinished_shards)
        yield self.scripts.merge([], self.merge_memory)

    def send(self) -> Iterator[str]:
        """Submit the jobs, and yield a sentence for the user at each step."""
        queue = self._settled_queue()
        record.begin(self.sweep.study, self.record, self.sweep.folder)
        self.sweep.save_memo()
        record.save(self.record, self.folder.snapshot(self.name))
        for copy in self.copies:
            for path, content in copy.items():
                write(path, content)
        self.folder.logs.mkdir(exist_ok=True)

        older = sorted({task.sent for task in queue if task.sent.snapshot != self.name})
        if older:
            yield f"An earlier config is still queued here. To stop it: {_cancel_command(older)}"
        yield from self._send_missing([task for task in queue if task.sent.snapshot == self.name])

    def _send_missing(self, queued: list[Queued]) -> Iterator[str]:
        """Submit what this config's `queued` tasks leave to do, and yield a sentence on each."""
        job_by_shard = {task.shard: task.sent for task in queued if task.shard is not None}
        merge_is_queued = any(task.shard is None for task in queued)
        arrays = sorted(set(job_by_shard.values()))
        waiting = [shard for shard in self.unfinished_shards if shard in job_by_shard]
        to_send = [shard for shard in self.unfinished_shards if shard not in job_by_shard]

        if waiting:
            yield f"Shards already in the queue: {spans(waiting)}."
        if to_send:
            array = self._send_beside(arrays, self.scripts.array(to_send))
            arrays.append(array)
            yield f"Submitted job {array.job}, for shards: {spans(to_send)}."
        if to_send or not merge_is_queued:
            script = self.scripts.merge([sent.job for sent in arrays], self.merge_memory)
            merge = self._send_beside(arrays, script)
            yield f"Submitted job {merge.job}, to merge."

    def _send_beside(self, earlier: list[Sent], script: Script) -> Sent:
        """Send a script to the cluster of the `earlier` jobs, as a job can wait for no others."""
        if earlier and earlier[0].cluster:
            script = Script(script.options | {"clusters": earlier[0].cluster}, script.body)
        return slurm.send(script, self.folder, self.name)

    def _settled_queue(self) -> list[Queued]:
        """Return the folder's queue, once no task in it is just ending or it is too late."""
        deadline = time.monotonic() + SETTLE_SECONDS
        while True:
            queue = slurm.queue(self.folder)
            is_settled = all(task.state != "COMPLETING" for task in queue)
            if is_settled or time.monotonic() > deadline:
                return queue
            time.sleep(1)


def _cancel_command(jobs: list[Sent]) -> str:
    clusters = sorted({f"--clusters={sent.cluster}" for sent in jobs if sent.cluster})
    return shlex.join(["scancel", *clusters, *(sent.job for sent in jobs)])
