"""Where tasks run: in this process, in joblib's workers, or on a Dask cluster."""

import os
import pickle
import signal
import threading
import time
import warnings
from collections import defaultdict
from collections.abc import Generator
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import partial
from typing import Any

import psutil

from ridgesim.errors import InputError, RunError
from ridgesim.runner.job import Job
from ridgesim.runner.resources import Allocation
from ridgesim.runner.tasks import Outcome, Task, Unit

Outcomes = Generator[Outcome, None, None]
SHARED_BYTES = 2**22
"""A larger array, such as a user's table, is written once for all of this machine's workers."""
DEATHS_BEFORE_SEARCH = 2
"""One worker's death may be an accident. After so many in a row, a task is suspected."""
CONNECT_SECONDS = 10
"""How long a Dask scheduler has to answer."""
WATCH_SECONDS = 0.5
"""How often a worker looks to see that its parent is alive."""


def locally(tasks: list[Task], allocation: Allocation) -> Outcomes:
    """Run the tasks on this machine, and yield their outcomes as they come."""
    if allocation.workers == 1:
        return _in_this_process(tasks, allocation.threads)
    return _in_workers(tasks, allocation)


def _in_this_process(tasks: list[Task], threads: int) -> Outcomes:
    """Run the tasks in turn, but stop at one that runs out of time: more workers may then pay."""
    for task in tasks:
        outcome = task(threads)
        yield outcome
        if outcome.ran_out_of_time:
            return


def _in_workers(tasks: list[Task], allocation: Allocation) -> Outcomes:
    """Run the tasks in worker processes, and go on if a worker dies.

    A death breaks the whole pool, and does not say which task caused it. So if pools keep
    breaking, tasks go one at a time until one of them breaks its own pool.
    """
    pending = {task.units[0]: task for task in tasks}
    deaths = 0  # Since a task last finished.
    while pending:
        batch = list(pending.values())
        is_searching = deaths >= DEATHS_BEFORE_SEARCH
        if is_searching:
            batch = batch[:1]

        try:
            for outcome in _in_one_pool(batch, allocation):
                del pending[outcome.units[0]]
                if not is_searching:
                    deaths = 0
                yield outcome
        except BrokenExecutor:
            deaths += 1
            if is_searching:
                culprit = pending.pop(batch[0].units[0])
                deaths = 0
                yield _lost(culprit, "its worker died, perhaps out of memory")


def _in_one_pool(tasks: list[Task], allocation: Allocation) -> Outcomes:
    """Run the tasks in joblib's workers. It raises `BrokenExecutor` if one of them dies."""
    import joblib

    parallel = joblib.Parallel(
        allocation.workers,
        backend="loky",
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=SHARED_BYTES,
        initializer=_follow,
        initargs=(os.getpid(),),
    )
    with warnings.catch_warnings():
        # joblib warns when a run stops early, but whatever stopped it has its own message.
        warnings.filterwarnings("ignore", r"\d+ tasks", UserWarning, "joblib")
        yield from parallel(joblib.delayed(task)(allocation.threads) for task in tasks)


def _follow(parent_id: int) -> None:
    """Make a worker leave Ctrl-C to its parent, and end when the parent does, even by SIGKILL."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_after, args=(parent_id,), daemon=True).start()


def _exit_after(parent_id: int) -> None:
    """Wait for the parent to end, and then end this process.

    `os.getppid` would not do, as on Windows it goes on naming a parent that is dead.
    """
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_SECONDS)
    os._exit(1)


def _lost(task: Task, cause: str) -> Outcome:
    """Return the outcome of a task that never answered."""
    return Outcome(task.units, failed=dict.fromkeys(task.units, cause))


def connect(address: str) -> Any:
    """Return a client of the Dask scheduler at `address`."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install ridgesim with its dask extra") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{address!r} is not a Dask scheduler's address: {error}") from None
    except OSError as error:
        raise RunError(f"no Dask scheduler answers at {address}: {error}") from None


def on_dask(tasks: list[Task], client: Any) -> Outcomes:
    """Run the tasks on Dask. Workers return their values, so they need no shared file system."""
    from distributed import as_completed

    shared = _send_once(tasks, client)
    pending = {}
    for task in tasks:
        groups = {shared[key].key: shared[key] for key in task.jobs}  # Each of them once.
        # Dask would take a list of tuples for a graph of its own, and look inside.
        call = partial(_run_shared, task.units)
        pending[client.submit(call, *groups.values(), pure=False)] = task

    try:
        for future in as_completed(pending, loop=client.loop):
            task = pending.pop(future)
            try:
                outcome = future.result()
            except Exception as error:  # Such as a task that killed each worker it was given to.
                outcome = _lost(task, f"{type(error).__name__}: {error}")
            future.release()
            yield outcome
    finally:
        if pending and client.status == "running":
            client.cancel(list(pending))


def _send_once(tasks: list[Task], client: Any) -> dict[str, Any]:
    """Return for each job a future that holds it, and all other jobs on the same spectrum.

    They may share a user's table, which then travels once. The scheduler keeps what a future is
    made from, so unlike scattered data it outlives a worker.
    """
    import cloudpickle  # Dask brings it, and it can send a kind that the user defined.

    groups: dict[str, dict[str, Job]] = defaultdict(dict)
    for task in tasks:
        for key, job in task.jobs.items():
            groups[job.spectrum][key] = job

    futures: dict[str, Any] = {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # It advises scattering.
        for group in groups.values():
            future = client.submit(pickle.loads, cloudpickle.dumps(group), pure=False)
            futures |= dict.fromkeys(group, future)
    return futures


def _run_shared(units: list[Unit], *groups: dict[str, Job]) -> Outcome:
    """Run a task on a Dask worker, with its jobs taken from the `groups` that were sent ahead."""
    jobs = {key: job for group in groups for key, job in group.items()}
    return Task(units, jobs)(threads=1)
