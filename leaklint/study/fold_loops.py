"""Scores of one line and one model, on different rows, are the folds of one evaluation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence

from leaklint.lineage.events import Score
from leaklint.study import candidates


def with_fold_loops(scores: Sequence[Score]) -> list[Score]:
    times = Counter(score.place for score in scores)
    groups: list[list[Score]] = []
    latest: dict[Hashable, tuple[list[Score], set[Hashable]]] = {}
    for score in scores:
        if score.kind != "holdout" or times[score.place] == 1 or _is_training(score):
            groups.append([score])
            continue
        key = score.place, score.metric and score.metric.label, candidates.settings(score)
        fold = _fold_of(score)
        if key not in latest or fold & latest[key][1]:
            latest[key] = [], set()
            groups.append(latest[key][0])
        latest[key][0].append(score)
        latest[key][1].update(fold)
    return [group[0] if len(group) == 1 else _merged(group) for group in groups]


def _is_training(score: Score) -> bool:
    first = score.comparisons[0]
    trained = first.models[0].fitted.learned.rows
    return not first.rows.held_out and bool(first.rows.among(trained).all())


def _fold_of(score: Score) -> set[Hashable]:
    """Its rows and its fit. Another fold of the same loop shares neither."""
    first = score.comparisons[0]
    source, positions = next(iter(first.rows.of.items()))
    return {(source, hash(positions.unpack().tobytes())), first.models[0].fitted}


def _merged(folds: Sequence[Score]) -> Score:
    first, comparisons = folds[0], [fold.comparisons[0] for fold in folds]
    score = Score(first.place, first.metric, comparisons, "cross-validation", first.implied)
    if first.cut_turns != folds[-1].cut_turns:
        comparisons[0].obstacle = "only the first folds were followed, and this is their score"
    for fold in folds:
        fold.merged_into = score
    return score
