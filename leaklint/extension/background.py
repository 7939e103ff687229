"""Slow checks and measurements, which a thread hands to workers while the notebook goes on."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import field, replace
from functools import partial
from typing import Any

from leaklint.errors import fault_in_words
from leaklint.measure import workers
from leaklint.measure.workers import STOPPED, Answer, Task
from leaklint.records import mutable, record

PATIENCE = 60.0  # seconds that an unasked job gets beyond many times its estimate
GRACE = 2.0  # seconds for which a job may run past its budget, or on after it became stale
HEAD_START = 0.01  # seconds for the cell to end in, before pickling takes the interpreter's lock
SHARDS_PER_WORKER = 3  # more than one, so that progress shows


@mutable
class Budget:
    """The CPU seconds that unasked measuring may take for one cell. Below zero, it is off."""

    seconds: float
    spent: float = 0.0


@record
class Shards:
    """A job's other form: `part(*arguments, number, count)`, then `join(*arguments, parts)`."""

    part: Callable[..., Any]
    join: Callable[..., Any]
    most: int


@mutable
class Job:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    done: Callable[[Answer], None]
    is_check: bool = False  # checks go before sizes
    wanted: Callable[[], bool] = field(default=lambda: True)
    cluster: Any = field(default_factory=workers.configured_cluster)
    budget: Budget | None = None  # none for checks, and for what the user asked for
    seconds: float = 0.0  # the estimate
    fits: Hashable = None  # equal for jobs that need the same fits
    shards: Shards | None = None
    progress: float = 0.0
    is_over: bool = False


def too_costly(seconds: float) -> str:
    cost = f"{seconds / 60:.0f} minutes" if seconds > 120 else f"{max(seconds, 1):.0f} s"
    return f"measuring takes about {cost}"


class Background:
    def __init__(self, lock: threading.RLock, changed: Callable[[], None]) -> None:
        self._turn = threading.Condition(lock)
        self._changed = changed
        self._jobs: list[Job] = []  # waiting or running
        self._fitted: set[Hashable] = set()
        self._thread: threading.Thread | None = None

    def add(self, job: Job) -> None:
        with self._turn:
            self._jobs.append(job)
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="leaklint", daemon=True)
                self._thread.start()

    def pending(self, sizes: bool) -> list[Job]:
        return [job for job in self._jobs if (sizes or job.is_check) and job.wanted()]

    def wait(self, sizes: bool, progress: Callable[[int, int], None] | None = None) -> None:
        """`progress` is told how many percent are done, each job counting by its estimate."""
        with self._turn:
            weights: dict[Job, float] = {}
            shown = None
            while jobs := self.pending(sizes):
                weights |= {job: job.seconds + 0.1 for job in jobs}
                left = sum(weights[job] * (1 - job.progress) for job in jobs)
                percent = int(100 * (1 - left / sum(weights.values())))
                if progress and percent != shown:
                    progress(shown := percent, 100)
                self._turn.wait(0.2)

    def cancel(self, checks: bool = False) -> None:
        with self._turn:
            for job in [job for job in self._jobs if checks or not job.is_check]:
                self._finish(job, Answer(failure=STOPPED, retry=True))
        if checks:
            workers.stop_all()

    def _work(self) -> None:
        time.sleep(HEAD_START)
        while job := self._next():
            try:
                answer = self._run(job)
            except Exception as error:
                answer = Answer(failure=f"no worker could take it ({type(error).__name__})")
            with self._turn:
                self._finish(job, answer)

    def _next(self) -> Job | None:
        with self._turn:
            self._jobs = self.pending(sizes=True)
            if not self._jobs:
                self._thread = None
            return min(self._jobs, key=lambda job: not job.is_check, default=None)

    def _finish(self, job: Job, answer: Answer) -> None:
        if job.is_over:
            return
        job.is_over = True
        self._jobs.remove(job)
        # A thread has no cell to report to: what it raised would be printed under any of them.
        try:
            job.done(answer)
        except Exception as error:
            with contextlib.suppress(Exception):
                job.done(Answer(failure=fault_in_words(error)))
        with contextlib.suppress(Exception):
            self._changed()
        self._turn.notify_all()

    def _run(self, job: Job) -> Answer:
        if job.budget is None:
            return self._answer(job, None, None)
        left = job.budget.seconds - job.budget.spent
        if left <= 0 or (job.seconds > left and job.fits not in self._fitted):
            spent = f"{too_costly(job.seconds)}, and this cell's budget is spent"
            return Answer(failure=spent, retry=True)
        answer = self._answer(job, left + GRACE, PATIENCE + 20 * job.seconds)
        job.budget.spent += answer.seconds
        if answer.result is not None and job.fits is not None:
            self._fitted.add(job.fits)
        return answer

    def _answer(self, job: Job, cpu_limit: float | None, time_limit: float | None) -> Answer:
        task = Task(job.function, workers.pack(*job.arguments), (), cpu_limit, time_limit)
        stop = partial(_is_stale, job, time.monotonic())
        if job.shards is not None:
            count = min(job.shards.most, SHARDS_PER_WORKER * workers.capacity(job.cluster))
            tasks = [replace(task, function=job.shards.part, own=(n, count)) for n in range(count)]
            answers = []
            for answer in workers.dispatch(tasks, job.cluster, stop):
                answers.append(answer)
                job.progress = len(answers) / (count + 1)
            if failed := next((answer for answer in answers if answer.failure), None):
                return failed
            task = replace(task, function=job.shards.join, own=([a.result for a in answers],))
        [answer] = workers.dispatch([task], job.cluster, stop)
        return answer


def _is_stale(job: Job, started: float) -> bool:
    """Stopping costs a new worker, so a quick job that nobody wants any more is left to end."""
    return job.is_over or (not job.wanted() and time.monotonic() - started > GRACE)
