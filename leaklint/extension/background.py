"""Slow checks and measurements, which a thread hands to workers while the notebook goes on."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from leaklint.measure import workers
from leaklint.measure.workers import Answer

STOPPED = "measuring was interrupted; run %leaklint measure"


@dataclass(eq=False)
class Job:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    done: Callable[[Answer], None]
    is_check: bool = False  # checks go before sizes
    limit: float | None = None
    asked: bool = False  # so it may take every core
    wanted: Callable[[], bool] = field(default=lambda: True)
    cluster: Any = field(default_factory=workers.configured_cluster)


class Background:
    def __init__(self, lock: threading.RLock, changed: Callable[[], None]) -> None:
        self._turn = threading.Condition(lock)
        self._changed = changed
        self._waiting: list[Job] = []
        self._running: list[Job] = []
        self._thread: threading.Thread | None = None

    def add(self, job: Job) -> None:
        with self._turn:
            self._waiting.append(job)
            self._waiting.sort(key=lambda each: not each.is_check)
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="leaklint", daemon=True)
                self._thread.start()

    def pending(self, sizes: bool) -> int:
        return sum(sizes or job.is_check for job in (*self._waiting, *self._running))

    def wait(self, sizes: bool, progress: Callable[[int, int], None] | None = None) -> None:
        with self._turn:
            total = shown = 0
            while left := self.pending(sizes):
                total = max(total, left)
                if progress and shown != left:
                    progress(total - left, total)
                shown = left
                self._turn.wait(0.2)

    def cancel(self, checks: bool = False) -> None:
        with self._turn:
            for job in [job for job in self._waiting if checks or not job.is_check]:
                self._waiting.remove(job)
                job.done(Answer(failure=STOPPED))
            stop = checks or any(not job.is_check for job in self._running)
        if stop:
            workers.stop_all(STOPPED)

    def _next(self) -> list[Job]:
        with self._turn:
            self._waiting = [job for job in self._waiting if job.wanted()]
            first = self._waiting[0] if self._waiting else None
            many = first is not None and (first.asked or first.cluster is not None)
            alike = [
                job
                for job in self._waiting
                if first
                and (job.asked, job.cluster, job.is_check)
                == (first.asked, first.cluster, first.is_check)
            ]
            self._running = alike[: 2 * _cores() if many else 1]
            self._waiting = [job for job in self._waiting if job not in self._running]
            if not self._running:
                self._thread = None
            self._turn.notify_all()
            return self._running

    def _work(self) -> None:
        while jobs := self._next():
            answers: dict[Job, Answer] = {}
            packed = {}
            for job in jobs:
                try:
                    packed[job] = workers.pack(job.function, *job.arguments), job.limit
                except Exception as error:
                    answers[job] = Answer(
                        failure=f"it could not be sent to a worker ({type(error).__name__})"
                    )
            try:
                if packed:
                    answers |= zip(
                        packed,
                        workers.dispatch(list(packed.values()), _cores(), jobs[0].cluster),
                        strict=True,
                    )
            except Exception as error:
                answers |= dict.fromkeys(
                    packed, Answer(failure=f"no worker took it ({type(error).__name__})")
                )
            with self._turn:
                for job in jobs:
                    job.done(answers[job])
                self._changed()


def _cores() -> int:
    return min(os.cpu_count() or 1, 4)
