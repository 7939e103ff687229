"""Decides which sizes to measure now, and which wait to be asked for."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from leaklint.extension.background import Background, Budget, Job, Shards, too_costly
from leaklint.measure import sizes
from leaklint.measure.changes import change_of
from leaklint.measure.costs import Cost, cost_of
from leaklint.measure.replay import Unmeasurable
from leaklint.measure.trials import Trial, trial_of
from leaklint.measure.workers import Answer
from leaklint.results import Size
from leaklint.rules.reporting import Entry, Unmeasured
from leaklint.rules.rule import Hit
from leaklint.study.evaluation import Positions
from leaklint.study.remedies import Remedy
from leaklint.study.taped import Taped

__all__ = ["Budget", "Tracked", "size_up"]

ASK = "run %leaklint measure"
RUNNING = Unmeasured("it is being measured", "running")
PREDICTIONS = "predictions"
WORTH_SHARING = 4.0  # seconds, from which a job repays starting more workers


@dataclass(eq=False)
class Tracked:
    """An evaluation as the session follows it."""

    taped: Taped
    entry: Entry
    final: bool = True  # False while slow checks are still out
    alive: bool = True
    # By the causes that were mended. It outlasts judgements, so nothing is measured twice.
    known: dict[Hashable, Size | Unmeasured] = field(default_factory=dict)

    def hits(self) -> list[tuple[str, Hit]]:
        return [(rule, hit) for rule, hits in self.entry.judgement.hits.items() for hit in hits]

    def hold(self) -> None:
        """Sizes wait for the slow checks, whose findings bear on the score with all mended."""
        self.entry.sizes = dict.fromkeys(self.causes(), RUNNING)

    @property
    def patients(self) -> Positions | None:
        patient = self.entry.judgement.units.patient
        return patient.codes if patient and patient.repeats else None

    def causes(self) -> dict[Hit, Hashable]:
        """The hits that have a remedy, each with a name that is the same in the next judgement."""
        patients = None if self.patients is None else hash(self.patients.tobytes())
        return {
            hit: (rule, hit.locations[:1], hit.message, patients)
            for rule, hit in self.hits()
            if not isinstance(hit.remedy, str)
        }

    def publish(self) -> None:
        causes = self.causes()
        self.entry.sizes = {
            hit: self.known.get(frozenset([cause]), RUNNING) for hit, cause in causes.items()
        }
        mended = self.known.get(frozenset(causes.values()))
        self.entry.mended = mended if isinstance(mended, Size) else None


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
    if _lacks_predictions(tracked):
        order.place(PREDICTIONS, [])
    tracked.publish()


def _failed(size: Size | Unmeasured) -> bool:
    return isinstance(size, Unmeasured) and size.state == "none"


def _lacks_predictions(tracked: Tracked) -> bool:
    """The checks on certainty need them where patients repeat."""
    evaluation = tracked.entry.evaluation
    scored = evaluation.kind in ("holdout", "cross-validation")
    return scored and tracked.patients is not None and evaluation.folds[0].scored is None


@dataclass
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
        except Exception as error:  # its text may quote the data, so only its type is passed on
            self.tracked.known[key] = Unmeasured(f"a fault in leaklint ({type(error).__name__})")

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
            wanted=lambda: tracked.alive and (change is not None or _lacks_predictions(tracked)),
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
        if outcome and outcome.leaky and tracked.alive and _lacks_predictions(tracked):
            pairs = zip(tracked.taped.evaluation.folds, outcome.leaky, strict=True)
            tracked.taped.revise(folds=tuple(replace(fold, scored=s) for fold, s in pairs))
            self.predicted(tracked)
