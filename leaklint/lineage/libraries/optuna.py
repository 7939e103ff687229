"""Optuna. The objective runs as a traced twin, so each trial's scores are on the tape already."""

from __future__ import annotations

import math

from leaklint.lineage import scores
from leaklint.lineage.call import ANY, Call, handles
from leaklint.lineage.events import Choice, Score
from leaklint.trace.sites import Place


@handles("optuna", ANY)
def anything(call: Call) -> None:
    """Suggested settings are plain numbers, and a study's winner is judged among its trials."""


@handles("optuna", "optimize")
def optimize(call: Call) -> None:
    seen = [event for event in call.tape.events[call.events_before :] if isinstance(event, Score)]
    if seen:
        trials = call.args[0].get_trials(deepcopy=False)
        values = {_level(value) for trial in trials for value in trial.values or ()}
        call.tape.events.append(Choice(call.place, _objective(seen, values)))
    elif call.tables:
        call.tape.gap(call.place, "no score was seen inside these Optuna trials")


def _objective(seen: list[Score], values: set[float]) -> list[Score]:
    """The scores that the trials went by. An objective may note others, which decide nothing."""
    lines: dict[Place, list[Score]] = {}
    for score in seen:
        lines.setdefault(score.place, []).append(score)
    returned = (same for same in lines.values() if all(_is_among(s, values) for s in same))
    return next(returned, seen)


def _is_among(score: Score, values: set[float]) -> bool:
    """Whether a trial returned it: as it is, negated, as an error rate, or as its root."""
    forms = score.reported, 1 - score.reported, math.sqrt(abs(score.reported))
    return not values.isdisjoint(map(_level, forms))


def _level(value: float) -> float:
    return round(abs(value), 9)


@handles("optuna", "tell")
def tell(call: Call) -> None:
    if told := scores.scores_in(call.inputs):
        call.tape.events.append(Choice(call.place, told))
