"""Run jobs in worker processes, here or wherever joblib is told to send them."""

from __future__ import annotations

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

IDLE = 120.0  # seconds after which an unused worker gives its memory back


@dataclass(frozen=True)
class Answer:
    result: Any = None
    failure: str | None = None
    seconds: float = 0.0  # of CPU time


class Worker:
    """One low-priority process. If it dies, that costs one job, and the next starts another."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-B", "-P", "-m", "leaklint.measure.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "MPLBACKEND": "agg"},
            start_new_session=True,  # so that interrupting the kernel does not reach it
        )
        self.reason = "the worker crashed or ran out of memory"
        self.timer: threading.Timer | None = None

    def run(self, job: bytes, limit: float | None) -> Answer:
        assert self.process.stdin and self.process.stdout
        self.stop_after(limit, f"it did not finish within {limit or 0:.0f} s")
        try:
            path = [os.path.abspath(entry) for entry in sys.path]
            pickle.dump(pickle.dumps((path, job), 5), self.process.stdin, 5)
            self.process.stdin.flush()
            result, error, seconds = pickle.load(self.process.stdout)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.stop(self.reason)
            return Answer(failure=self.reason)
        self.stop_after(IDLE, self.reason)
        return Answer(result, error and f"the worker failed with {error}", seconds)

    def stop_after(self, seconds: float | None, reason: str) -> None:
        if self.timer:
            self.timer.cancel()
        self.timer = threading.Timer(seconds, self.stop, [reason]) if seconds else None
        if self.timer:
            self.timer.daemon = True
            self.timer.start()

    def stop(self, reason: str) -> None:
        self.reason = reason
        self.stop_after(None, reason)
        self.process.kill()
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout):
            with contextlib.suppress(OSError):
                assert pipe is not None
                pipe.close()


_idle: list[Worker] = []
_busy: set[Worker] = set()
_lock = threading.Lock()


def run_here(job: bytes, limit: float | None) -> Answer:
    with _lock:
        _idle[:] = [worker for worker in _idle if worker.process.poll() is None]
        worker = _idle.pop() if _idle else Worker()
        _busy.add(worker)
    try:
        return worker.run(job, limit)
    finally:
        with _lock:
            _busy.discard(worker)
            _idle.append(worker)


def stop_all(reason: str) -> None:
    with _lock:
        workers = [*_idle, *_busy]
    for worker in workers:
        worker.stop(reason)


def pack(function: Callable[..., Any], *arguments: Any) -> bytes:
    import cloudpickle

    packed: bytes = cloudpickle.dumps((function, arguments), 5)
    return packed


def configured_cluster() -> Any:
    """The Dask backend, if the user has set joblib to one. It is known only to their thread."""
    parallel = sys.modules.get("joblib.parallel")
    backend = parallel.get_active_backend()[0] if parallel else None
    return backend if type(backend).__name__ == "DaskDistributedBackend" else None


def dispatch(
    jobs: Sequence[tuple[bytes, float | None]], at_once: int, cluster: Any
) -> Iterator[Answer]:
    """The answers to packed jobs with their time limits, in order."""
    from joblib import Parallel, delayed

    if cluster is None:
        parallel = Parallel(min(at_once, len(jobs)), backend="threading", batch_size=1)
    else:
        parallel = Parallel(-1, backend=type(cluster)(client=cluster.client), batch_size=1)
    yield from parallel(delayed(run_here)(*job) for job in jobs)
