"""The worker's main program: read a task, run it, write the answer. It ends with its parent."""

import contextlib
import os
import pickle
import queue
import signal
import sys
import threading
import time
import warnings
from typing import Any, BinaryIO

from leaklint.measure.guard import forbid_side_effects


def listen(stream: BinaryIO, tasks: queue.Queue[Any]) -> None:
    try:
        while True:
            tasks.put(pickle.load(stream))
    finally:
        os._exit(0)


def watch(parent: int) -> None:
    """A child of the kernel may hold the pipe open after the kernel has gone."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)


def stand_back() -> None:
    """Be the last to get the CPU, and the first to go when memory runs out."""
    if hasattr(os, "nice"):
        os.nice(19)
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")


def limit_cpu(seconds: float) -> None:
    """Have the system end this process after so much CPU time, whatever code is running."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_PROF, seconds)


def answer(folder: str, path: list[str], call: Any, shared: Any, cpu_limit: float) -> bytes:
    started = time.process_time()
    try:
        os.chdir(folder)
        sys.path[:] = path
        (function, own), arguments = (pickle.loads(p, buffers=b) for p, b in (call, shared))
        started = time.process_time()  # the imports that loading needed are made only once
        limit_cpu(cpu_limit)
        result = function(*arguments, *own)
        return pickle.dumps((result, None, time.process_time() - started), 5)
    except BaseException as error:
        return pickle.dumps((None, type(error).__name__, time.process_time() - started))
    finally:
        limit_cpu(0)


def main() -> None:
    stand_back()
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    tasks: queue.Queue[Any] = queue.Queue()
    threading.Thread(target=listen, args=(sys.stdin.buffer, tasks), daemon=True).start()
    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()
    warnings.simplefilter("ignore")

    import joblib
    import sklearn.metrics  # noqa: F401

    joblib.cpu_count(only_physical_cores=True)  # it may start a program to find out
    with open(os.devnull) as sys.stdin, joblib.parallel_config(backend="sequential"):
        forbid_side_effects()
        while True:
            answers.write(answer(*tasks.get()))
            answers.flush()


if __name__ == "__main__":
    main()
