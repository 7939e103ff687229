"""Run tasks in worker processes, here or wherever joblib is told to send them."""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from leaklint.records import record

IDLE = 120.0  # seconds after which an unused worker gives its memory back
MOST_WORKERS = 4
STOPPED = "measuring was interrupted"
CRASHED = "the worker crashed or ran out of memory"
OVER_BUDGET = "measuring ran past this cell's budget (LeakLint.cpu_budget)"
# Threads that spin while they wait would use up the budget doing nothing.
_ENVIRONMENT = {"MPLBACKEND": "agg", "OMP_WAIT_POLICY": "passive", "OPENBLAS_THREAD_TIMEOUT": "4"}

Packed = tuple[bytes, list[pickle.PickleBuffer]]


@record
class Task:
    """The call `function(*shared, *own)`."""

    function: Callable[..., Any]
    shared: Packed  # packed once for all the tasks of a job
    own: tuple[Any, ...] = ()
    cpu_limit: float | None = None  # seconds
    time_limit: float | None = None


@record
class Answer:
    result: Any = None
    failure: str | None = None
    seconds: float = 0.0  # of CPU time
    retry: bool = False  # it was cut short, and may succeed when asked for


class Lane:
    """One low-priority process at a time. If it dies, that costs one task."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._idle: threading.Timer | None = None

    def run(self, task: Task, stop: Callable[[], bool]) -> Answer:
        with self._turn:
            if stop():
                return Answer(failure=STOPPED, retry=True)
            if self._idle:
                self._idle.cancel()
            if self._process is None or self._process.poll() is not None:
                self.close()
                self._process = _start()
            answer = _await(self._process, task, stop)
            self._idle = threading.Timer(IDLE, self._retire)
            self._idle.daemon = True
            self._idle.start()
            return answer

    def _retire(self) -> None:
        with self._turn:
            if self._idle is threading.current_thread():  # no task came in between
                self.close()

    def close(self) -> None:
        process, self._process = self._process, None
        if self._idle:
            self._idle.cancel()
        if process:
            process.kill()
            with contextlib.suppress(OSError), process:  # closes its pipes, and waits for it
                pass


def _start() -> subprocess.Popen[bytes]:
    path = os.pathsep.join(filter(None, sys.path))
    return subprocess.Popen(
        [sys.executable, "-B", "-P", "-m", "leaklint.measure.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | _ENVIRONMENT | {"PYTHONPATH": path},
        # Interrupting the kernel does not reach another group. A new session would do that too, but
        # Linux shares the CPU evenly among sessions, whatever their priority.
        process_group=0,
    )


def _await(process: subprocess.Popen[bytes], task: Task, stop: Callable[[], bool]) -> Answer:
    answers: list[Answer] = []
    exchange = threading.Thread(target=_exchange, args=(process, task, answers), daemon=True)
    started, failure = time.monotonic(), None
    exchange.start()
    while exchange.is_alive() and not failure:
        exchange.join(0.1)
        if stop():
            failure = STOPPED
        elif task.time_limit and time.monotonic() - started > task.time_limit:
            failure = f"it did not finish within {task.time_limit:.0f} s"
    if answers:
        return answers[0]
    process.kill()
    if -process.wait() == getattr(signal, "SIGPROF", None):
        return Answer(failure=OVER_BUDGET, seconds=task.cpu_limit or 0, retry=True)
    return Answer(failure=failure or CRASHED, retry=failure is not None)


def _exchange(process: Any, task: Task, answers: list[Answer]) -> None:
    with contextlib.suppress(Exception):  # no answer says that the process has gone
        path = [os.path.abspath(entry) for entry in sys.path]
        call = pack(task.function, task.own)
        pickle.dump((os.getcwd(), path, call, task.shared, task.cpu_limit or 0), process.stdin, 5)
        process.stdin.flush()
        result, error, seconds = pickle.load(process.stdout)
        answers.append(Answer(result, error and f"the worker failed with {error}", seconds))


_lanes: dict[Hashable, Lane] = defaultdict(Lane)


def stop_all() -> None:
    for lane in list(_lanes.values()):
        lane.close()


def pack(*arguments: Any) -> Packed:
    """A pickle, and beside it the arrays' own memory, which goes down the pipe without a copy."""
    import cloudpickle

    buffers: list[pickle.PickleBuffer] = []
    return cloudpickle.dumps(arguments, 5, buffers.append), buffers


def configured_cluster() -> Any:
    """The Dask backend, if the user has set joblib to one. It is known only to their thread."""
    parallel = sys.modules.get("joblib.parallel")
    backend = parallel.get_active_backend()[0] if parallel else None
    return backend if type(backend).__name__ == "DaskDistributedBackend" else None


def capacity(cluster: Any) -> int:
    """How many tasks can run at once."""
    import joblib

    count: int = cluster.effective_n_jobs(-1) if cluster else min(joblib.cpu_count(), MOST_WORKERS)
    return max(count, 1)


def dispatch(tasks: Sequence[Task], cluster: Any, stop: Callable[[], bool]) -> Iterator[Answer]:
    """The answers, in order. A job's n-th task always takes the same lane, which has its fits."""
    from joblib import Parallel, delayed

    if cluster is None:
        lanes = [_lanes[number % capacity(None)] for number in range(len(tasks))]
        calls = [delayed(lane.run)(task, stop) for lane, task in zip(lanes, tasks, strict=True)]
        parallel = Parallel(len(tasks), "threading", return_as="generator", batch_size=1)
    else:
        calls = [delayed(run_remotely)(task) for task in tasks]
        parallel = Parallel(-1, type(cluster)(client=cluster.client), batch_size=1)
    yield from parallel(calls)


def run_remotely(task: Task) -> Answer:
    """The guard cannot be taken off again, so a Dask worker starts a process of ours too."""
    return _lanes["thread", threading.get_ident()].run(task, lambda: False)
