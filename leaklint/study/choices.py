"""Which evaluations won a choice, and whether untouched rows remain to report on."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from leaklint.lineage.events import Choice, Score
from leaklint.lineage.rows import Rows
from leaklint.study.evaluation import Event
from leaklint.study.locations import located
from leaklint.study.taped import Taped
from leaklint.trace.sites import Place

SWEEP = 10  # settings of one kind of model on the same rows, from which picking one is suspected
LEDGER_CHOICE = -1  # the key of a choice among scores, as against one made by a step
MOST_FOLDS = 10  # of an evaluation, that are compared with other rows

Looks = Mapping[Hashable, Mapping[Hashable, Taped]]  # by held-out rows, then by candidate
Side = tuple[Rows, Rows]


def evaluations_of(scores: Iterable[Score], known: Mapping[Score | None, Taped]) -> list[Taped]:
    found = (known.get(score.merged_into or score) for score in scores)
    return [taped for taped in dict.fromkeys(found) if taped]


def winners(scored: Sequence[Taped], choices: Iterable[Choice], looks: Looks) -> dict[Taped, Event]:
    """The winners of choices made in code, and of long sweeps. Each is told its rivals."""
    found: dict[Taped, Event] = {}
    live, by_score = set(scored), {taped.score: taped for taped in scored}
    for choice in choices:
        among = evaluations_of(choice.scores, by_score)
        # One pick is one cause, even where it cannot be told which metric it went by.
        for rivals in {each[0].held_out: each for each in _rivalries(among)[::-1]}.values():
            if len(rivals) >= choice.fewest:
                _crown(found, rivals, live, choice.place)
        if len(among) == 1 and _picks_a_split(choice, among[0]):
            at = among[0].base.score_at + located([choice.place], "entry")
            counts = {"candidates": len(among[0].sides)}
            found[among[0]] = Event(LEDGER_CHOICE, "the best split", at, counts)
    chosen = {taped.held_out for taped in found}
    for rows, seen in looks.items():
        if rows not in chosen and len(seen) >= SWEEP:
            every = [*seen.values(), *(taped for taped in scored if taped.held_out == rows)]
            settings = (taped for taped in every if not _cross_validates_a_search(taped))
            rivals = next(iter(_rivalries(settings, alike=True)), [])
            if len(rivals) >= SWEEP and live.intersection(rivals):
                _crown(found, rivals, live, None)
    return found


def _cross_validates_a_search(taped: Taped) -> bool:
    """Repeating that on other folds tries no new setting."""
    return taped.base.kind == "search" or (len(taped.sides) > 1 and taped.is_nested_search)


def _rivalries(among: Iterable[Taped], alike: bool = False) -> list[list[Taped]]:
    """Distinct candidates that share their held-out rows and their metric, the most first.

    `alike` asks for one model and one training size too: a learning curve picks nothing.
    """
    groups: dict[Hashable, dict[Hashable, Taped]] = {}
    for taped in among:
        base = taped.base
        family = (base.model, len(base.folds[0].train)) if alike else None
        key = taped.held_out, base.metric and base.metric.label, family
        groups.setdefault(key, {})[taped.candidate] = taped
    return sorted((list(group.values()) for group in groups.values()), key=len, reverse=True)


def _crown(
    found: dict[Taped, Event], rivals: list[Taped], live: set[Taped], place: Place | None
) -> None:
    winner = max((taped for taped in rivals if taped in live), key=_merit)
    if winner not in found or len(rivals) > len(winner.rivals):
        winner.rivals = rivals
        first, *callers = winner.base.score_at
        at = (replace(first, role="cause"), *callers, *located([place] if place else [], "entry"))
        name = "a choice" if place else "a sweep"
        found[winner] = Event(LEDGER_CHOICE, name, at, {"candidates": len(rivals)})


def _merit(taped: Taped) -> float:
    metric, score = taped.base.metric, taped.base.reported
    if score is None or math.isnan(score):
        return -math.inf
    return -score if metric and not metric.greater_is_better else score


def _picks_a_split(choice: Choice, taped: Taped) -> bool:
    """The best of repeated splits is a choice of seed. The best fold of a partition is not."""
    if choice.fewest > 2 or len(set(choice.scores)) < 3:
        return False
    tests = np.concatenate([fold.test for fold in taped.base.folds])
    return len(np.unique(tests)) < len(tests)


def has_spare(taped: Taped, sides: Iterable[Side]) -> bool:
    """Whether other held-out rows exist, which this evaluation neither learned from nor scored."""
    trained = taped.sides[0][0]
    tuned = [mark.rows for each in taped.learnings for mark in each.marks if mark.kind == "choice"]
    used = [trained, *(test for _, test in taped.sides[:MOST_FOLDS]), *set(tuned)]
    return any(
        not any(test.among(rows).any() for rows in used) and trained.within(train).any()
        for train, test in sides
    )
