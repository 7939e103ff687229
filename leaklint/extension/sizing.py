"""Decides which sizes to measure now, and which wait to be asked for."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property, partial

from leaklint.errors import fault_in_words
from leaklint.extension.background import Background, Budget, Job, Shards, too_costly
from leaklint.extension.tracked import RUNNING, Tracked
from leaklint.measure import sizes
from leaklint.measure.changes import change_of
from leaklint.measure.costs import Cost, cost_of
from leaklint.measure.replay import Unmeasurable
from leaklint.measure.trials import Trial, trial_of
from leaklint.measure.workers import Answer
from leaklint.records import mutable
from leaklint.results import Size
from leaklint.rules.reporting import Unmeasured
from leaklint.study.remedies import Remedy

ASK = "run %leaklint measure"
PREDICTIONS = "predictions"
WORTH_SHARING = 4.0  # seconds, from which a job repays starting more workers


def size_up(
    tracked: Tracked,
    background: Background,
    budget: Budget | None,
    predicted: Callable[[Tracked], None],
) -> None:
    """Start on the sizes that an evaluation lacks. With no budget, the user has asked."""
    order = _Order(tracked, background, budget, predicted)
    causes = tracked.causes()
    remedies = {c: hit.remedy for hit, c in causes.items() if not isinstance(hit.remedy, str)}
    for cause, remedy in remedies.items():
        order.place(frozenset([cause]), [remedy])
    if len(remedies) > 1 and not any(_failed(tracked.known[frozenset([c])]) for c in remedies):
        order.place(frozenset(remedies), list(remedies.values()))
    if tracked.lacks_predictions:
        order.place(PREDICTIONS, [])


def _failed(size: Size | Unmeasured) -> bool:
    return isinstance(size, Unmeasured) and size.state == "none"


@mutable
class _Order:
    """The jobs for one evaluation. Each size is its own, so that a crash costs no other."""

    tracked: Tracked
    background: Background
    budget: Budget | None
    predicted: Callable[[Tracked], None]

    @cached_property
    def trial(self) -> Trial:
        return trial_of(self.tracked.taped, self.tracked.patients)

    def place(self, key: Hashable, remedies: list[Remedy]) -> None:
        known = self.tracked.known.get(key)
        waits = isinstance(known, Unmeasured) and known.state == "waiting"
        if known is not None and not (waits and self.budget is None):
            return
        try:
            self.tracked.known[key] = self._start(key, remedies)
        except Unmeasurable as reason:
            self.tracked.known[key] = Unmeasured(str(reason))
        except Exception as error:
            self.tracked.known[key] = Unmeasured(fault_in_words(error))

    def _start(self, key: Hashable, remedies: list[Remedy]) -> Unmeasured:
        trial, tracked = self.trial, self.tracked
        change = change_of(tracked.taped, trial, remedies) if remedies else None
        cost = cost_of(trial, change)
        if reason := self._why_wait(cost):
            return Unmeasured(f"{reason}; {ASK}", "waiting")
        job = Job(
            sizes.predict,
            (trial,),
            partial(self._receive, key),
            wanted=lambda: tracked.alive and (change is not None or tracked.lacks_predictions),
            budget=self.budget,
            seconds=cost.seconds,
        )
        if change:
            job.function, job.arguments = sizes.measure, (trial, change)
            job.fits = key, frozenset(model.fit.key for model in trial.folds[0].models)
        if self.budget is None and cost.fits and cost.seconds > WORTH_SHARING:
            job.shards = Shards(sizes.fit_shard, sizes.compare, cost.fits + 1)
        self.background.add(job)
        return RUNNING

    def _why_wait(self, cost: Cost) -> str | None:
        if self.budget is None:
            return None
        if self.budget.seconds < 0:
            return "measuring is off (LeakLint.measure)"
        if not cost.trusted:
            return "measuring would run your own code again"
        return too_costly(cost.seconds) if cost.seconds > self.budget.seconds else None

    def _receive(self, key: Hashable, answer: Answer) -> None:
        tracked, outcome = self.tracked, answer.result
        if outcome is not None:
            is_size = isinstance(outcome.size, Size)
            tracked.known[key] = outcome.size if is_size else Unmeasured(outcome.size)
        elif answer.retry:
            tracked.known[key] = Unmeasured(f"{answer.failure}; {ASK}", "waiting")
        else:
            tracked.known[key] = Unmeasured(str(answer.failure))
        if tracked.final:
            tracked.publish()
        if outcome and outcome.leaky and tracked.alive and tracked.lacks_predictions:
            pairs = zip(tracked.taped.evaluation.folds, outcome.leaky, strict=True)
            tracked.taped.revise(folds=tuple(replace(fold, scored=s) for fold, s in pairs))
            self.predicted(tracked)
