"""Decides which sizes to measure now, and which wait to be asked for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from leaklint.extension.background import STOPPED, Background, Job
from leaklint.measure.replay import Unmeasurable
from leaklint.measure.sizes import measure
from leaklint.measure.trials import Trial, change_of, trial_of
from leaklint.measure.workers import Answer
from leaklint.results import Size
from leaklint.rules.reporting import Entry, Unmeasured
from leaklint.rules.rule import Hit
from leaklint.study.taped import Taped

ASK = "run %leaklint measure"
PATIENCE = 30.0  # seconds that an unasked job gets beyond several times its estimate


@dataclass(eq=False)
class Tracked:
    """An evaluation as the session follows it."""

    taped: Taped
    entry: Entry
    final: bool = True  # False while slow checks are still out
    alive: bool = True
    known: dict[object, Size | Unmeasured] = field(default_factory=dict)  # across judgements

    def hits(self) -> list[tuple[str, Hit]]:
        return [(rule, hit) for rule, hits in self.entry.judgement.hits.items() for hit in hits]

    def hold(self) -> None:
        """Sizes wait for the slow checks, whose findings bear on the score with all mended."""
        running = Unmeasured("it is being measured", "running")
        self.entry.sizes = {
            hit: running for _, hit in self.hits() if not isinstance(hit.remedy, str)
        }


@dataclass
class Budget:
    seconds: float


def size_up(
    tracked: Tracked, background: Background, budget: Budget | None, predicted: Callable[..., None]
) -> None:
    """Start on the sizes that an evaluation lacks. With no budget, the user has asked."""
    entry = tracked.entry
    sizes = dict(entry.sizes)
    sizable = [(rule, hit) for rule, hit in tracked.hits() if not isinstance(hit.remedy, str)]
    for rule, hit in sizable:
        if hit not in sizes and isinstance(known := tracked.known.get(_key(rule, hit)), Size):
            sizes[hit] = known
    open_ = [(r, h) for r, h in sizable if h not in sizes or (budget is None and _waits(sizes[h]))]
    entry.sizes = sizes
    patient = entry.judgement.units.patient
    clustered = (
        patient is not None
        and patient.repeats
        and entry.evaluation.kind in ("holdout", "cross-validation")
    )
    unpredicted = (
        clustered
        and entry.evaluation.folds[0].scored is None
        and "predictions" not in tracked.known
    )
    if not open_ and not unpredicted:
        if len(sizable) == 1 and isinstance(only := sizes[sizable[0][1]], Size):
            entry.mended = only
        return
    try:
        trial = trial_of(tracked.taped, patient.codes if patient and patient.repeats else None)
    except Unmeasurable as reason:
        entry.sizes = sizes | {hit: Unmeasured(str(reason)) for _, hit in open_}
        return
    taken = []
    for rule, hit in open_:
        try:
            trial.changes.append(change_of(tracked.taped, [hit.remedy]))  # type: ignore[list-item]
            taken.append((rule, hit))
        except Unmeasurable as reason:
            sizes[hit] = Unmeasured(str(reason))
    unsized = any(
        isinstance(sizes.get(hit), Unmeasured) for _, hit in sizable if (_, hit) not in taken
    )
    if taken and len(sizable) > 1 and not unsized:
        trial.changes.append(change_of(tracked.taped, [hit.remedy for _, hit in sizable]))  # type: ignore[misc]
    if not taken and not unpredicted:
        return
    seconds = trial.seconds()
    if budget is not None and (waiting := _why_wait(trial, seconds, budget)):
        sizes |= {hit: Unmeasured(waiting, "waiting") for _, hit in taken}
        return
    if budget is not None:
        budget.seconds -= seconds + 0.02
    tracked.known["predictions"] = Unmeasured("asked for")
    sizes |= {hit: Unmeasured("it is being measured", "running") for _, hit in taken}
    done = partial(_receive, tracked, taken, len(sizable), predicted)
    limit = None if budget is None else PATIENCE + 10 * seconds
    background.add(
        Job(
            measure, (trial,), done, limit=limit, asked=budget is None, wanted=lambda: tracked.alive
        )
    )


def _key(rule: str, hit: Hit) -> object:
    return rule, hit.locations[:1], hit.message


def _waits(size: Size | Unmeasured) -> bool:
    return isinstance(size, Unmeasured) and size.state == "waiting"


def _why_wait(trial: Trial, seconds: float, budget: Budget) -> str | None:
    if not trial.is_trusted():
        return f"measuring would run your own code again; {ASK}"
    if seconds > budget.seconds:
        cost = f"{seconds / 60:.0f} minutes" if seconds > 120 else f"{max(seconds, 1):.0f} s"
        return f"measuring takes about {cost}; {ASK}"
    return None


def _receive(
    tracked: Tracked,
    taken: list[tuple[str, Hit]],
    causes: int,
    predicted: Callable[..., None],
    answer: Answer,
) -> None:
    entry, outcome = tracked.entry, answer.result
    if outcome is None:
        again = answer.failure == STOPPED or "did not finish" in str(answer.failure)
        reason = (
            f"{answer.failure}; {ASK}"
            if again and answer.failure != STOPPED
            else str(answer.failure)
        )
        results = [Unmeasured(reason, "waiting" if again else "none")] * len(taken)
    else:
        results = [size if isinstance(size, Size) else Unmeasured(size) for size in outcome.sizes]
    by_key = {_key(*found): result for found, result in zip(taken, results, strict=False)}
    tracked.known |= by_key
    entry.sizes = dict(entry.sizes) | {
        h: by_key[_key(r, h)] for r, h in tracked.hits() if _key(r, h) in by_key
    }
    if results and (causes == 1 or len(results) > len(taken)) and isinstance(results[-1], Size):
        entry.mended = results[-1]
    folds = tracked.taped.evaluation.folds
    if outcome and outcome.scored and folds[0].scored is None and entry.judgement.units.patient:
        tracked.taped.revise(
            folds=tuple(replace(f, scored=s) for f, s in zip(folds, outcome.scored, strict=True))
        )
        predicted(tracked)
