"""The worker's main program: read a job, run it, write the answer. It ends when its parent does."""

import os
import pickle
import queue
import sys
import threading
import time
import warnings
from typing import BinaryIO

from leaklint.measure.guard import forbid_side_effects


def listen(stream: BinaryIO, jobs: "queue.Queue[bytes]") -> None:
    try:
        while True:
            jobs.put(pickle.load(stream))
    finally:
        os._exit(0)


def watch(parent: int) -> None:
    """A child of the kernel may hold the pipe open after the kernel has gone."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(0)


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(19)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    jobs: queue.Queue[bytes] = queue.Queue()
    threading.Thread(target=listen, args=(sys.stdin.buffer, jobs), daemon=True).start()
    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()
    sys.stdin = open(os.devnull)  # noqa: SIM115
    warnings.simplefilter("ignore")

    import joblib
    import sklearn.metrics  # noqa: F401

    import leaklint.measure.sizes  # noqa: F401

    joblib.cpu_count(only_physical_cores=True)  # it may start a program to find out
    forbid_side_effects()
    while True:
        path, job = pickle.loads(jobs.get())
        sys.path[:] = path
        started = time.process_time()
        try:
            function, arguments = pickle.loads(job)
            with joblib.parallel_config(backend="sequential"):
                answer = pickle.dumps(
                    (function(*arguments), None, time.process_time() - started), 5
                )
        except Exception as error:
            answer = pickle.dumps((None, type(error).__name__, time.process_time() - started))
        function = arguments = job = None
        answers.write(answer)
        answers.flush()


if __name__ == "__main__":
    main()
