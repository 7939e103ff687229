"""Evaluations from the tape's scores and splits."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from copy import copy
from dataclasses import field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from leaklint.lineage.events import Gap, Score, Split
from leaklint.lineage.marks import NONE, Entered, Marks, Predicted, Windowed, only, origins
from leaklint.lineage.rows import Resampling, Rows
from leaklint.lineage.values import ancestry
from leaklint.packing import Packed, pack
from leaklint.records import mutable
from leaklint.study import candidates
from leaklint.study.evaluation import (
    Evaluation,
    Event,
    Fold,
    InnerSplit,
    Scored,
    Statistic,
    Window,
)  # fmt: skip
from leaklint.study.leaks import Learning, Part, learnings, parts_of
from leaklint.study.locations import located, parting
from leaklint.study.pools import Pool, Pools
from leaklint.study.remedies import DropInputs
from leaklint.trace.sites import Place, Script


@mutable
class Taped:
    """An evaluation, with the part of the tape that it came from."""

    base: Evaluation  # without what later cells can change
    pool: Pool
    place: Place
    sides: list[tuple[Rows, Rows]]
    score: Score | None = None
    parts: list[Part] = field(default_factory=list)
    learnings: list[Learning] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    rivals: list[Taped] = field(default_factory=list)  # that it was picked from, itself included
    script: Script | None = None  # the run of a cell that it belongs to
    looks: int = 0  # at its held-out rows, up to and including its own
    evaluation: Evaluation = field(init=False)

    def __post_init__(self) -> None:
        self.evaluation = self.base

    @cached_property
    def held_out(self) -> tuple[Any, ...]:
        """Equal for the same held-out rows, also after their file was loaded again."""
        mask = np.zeros(len(self.pool.cohort) + 1, bool)
        for _, test in self.sides:
            mask[self.pool.positions(test)] = True
        return self.pool.fingerprint, len(self.sides) > 1, hash(mask.tobytes())

    @cached_property
    def candidate(self) -> Hashable:
        assert self.score is not None
        return candidates.candidate(self.score)

    @property
    def is_nested_search(self) -> bool:
        return self.base.kind != "search" and self.parts[0].models[0].fitted.searches

    def is_dropped(self, marks: Marks, remedy: DropInputs) -> bool:
        """Whether an input with these marks is one of those to leave out."""
        windows = {mark.step.key for mark in only(marks, Windowed)}
        return bool(self.pool.names(origins(marks)) & remedy.columns or windows & remedy.windows)

    def revise(self, **changes: Any) -> None:
        """Set what later cells decide. An evaluation that is unchanged stays the same object."""
        if any(getattr(self.evaluation, name) != value for name, value in changes.items()):
            self.evaluation = copy(self.evaluation)  # `replace` would unpack its labels
            vars(self.evaluation).update(changes)


def from_splits(splits: Sequence[Split], pools: Pools) -> Taped:
    sides = [(split.train, split.test) for split in splits]
    pool, first = pools.of(_distinct(sides)), splits[0]
    common = [r for r in first.test.resamplings if r in first.train.resamplings and r.by is None]
    evaluation = Evaluation(
        "split",
        pool.cohort,
        tuple(_fold(pool, *side) for side in sides),
        located(parting(first.train, first.test) or [first.place], "split"),
        basis="inferred" if first.inferred else "observed",
        statistics=tuple(
            Statistic(
                m.step.key, m.name, located([m.place], "cause"), m.rows.size, first.test.size, False
            )
            for m in first.statistics
        )
        or None,
        in_both=first.in_both,
        resamplings=_resamplings(pool, common, sides),
    )
    return Taped(evaluation, pool, first.place, sides, gaps=_gaps(pool, first.place, sides))


def from_score(score: Score, pools: Pools) -> Taped:
    parts = [part for comparison in score.comparisons for part in parts_of(comparison)]
    training = score.kind == "holdout" and all(part.is_training for part in parts)
    sides = [(part.train, part.test) for part in parts]
    pool, first = pools.of(_distinct(sides)), parts[0]
    found = [] if training else learnings(parts)
    fitted = first.models[0].fitted
    kind = (
        "training"
        if training
        else "cross-validation"
        if len(parts) > 1 and score.kind == "holdout"
        else score.kind
    )
    evaluation = Evaluation(
        kind,
        pool.cohort,
        () if training else tuple(_fold(pool, p.train, p.test, _scored(pool, p)) for p in parts),
        located(parting(first.train, first.test) or [score.place], "split"),
        located([score.place], "score"),
        "observed",
        fitted.learned.name,
        score.metric,
        score.reported,
        _labels(pool, parts),
        statistics=(*_statistics(found, parts), *_model_steps(parts, training)),
        trail_is_whole=not any(source.lost_at for rows in sides[0] for source in rows.of),
        windows=_windows(pool, first, found),
        inner_splits=() if score.kind == "search" else _inner_splits(pool, first),
        resamplings=() if training else _resamplings(pool, first.resamplings, sides),
        choices=_events(found, "choice"),
        tunings=_events(found, "search"),
        circular=_circular(first),
        **_columns(pool, first, found),
    )
    return Taped(
        evaluation, pool, score.place, sides, score, parts, found, _gaps(pool, score.place, sides)
    )


def _distinct(sides: Sequence[tuple[Rows, Rows]]) -> list[Rows]:
    """Enough of the folds to hold every row. Later ones often repeat the first's."""
    parent = sides[0][1].parent
    if (
        len(sides) > 2
        and parent
        and all(
            a.parent is b.parent is parent and b.of.keys() <= parent.of.keys() for a, b in sides
        )
    ):
        return [parent]
    return [rows for side in sides for rows in side]


def _fold(pool: Pool, train: Rows, test: Rows, scored: Scored | None = None) -> Fold:
    sides = np.zeros((2, len(pool.cohort) + 1), bool)
    sides[0, pool.positions(train)] = True
    sides[1, pool.positions(test)] = True
    trained, tested = sides[0, :-1] & ~sides[1, :-1], sides[1, :-1]
    return Fold(np.flatnonzero(trained), np.flatnonzero(tested), scored)


def _scored(pool: Pool, part: Part) -> Scored | None:
    comparison, within = part.comparison, slice(None) if part.within is None else part.within
    if comparison.predicted_values is None:
        return None
    truth: Any = part.test.labelled(comparison.truth_values[within])
    return Scored(pool.positions(part.test), truth, comparison.predicted_values[within])


def _labels(pool: Pool, parts: Sequence[Part]) -> Any:
    """Packed as the pieces that the tape keeps anyway."""
    fitted = parts[0].models[0].fitted
    of_parts = ((part.comparison.rows, part.comparison.truth_values) for part in parts)
    pieces = [
        (pack(pool.positions(rows)), rows.labelled(values))
        for rows, values in chain([(fitted.learned.rows, fitted.label_values)], of_parts)
        if values is not None and values.shape == (rows.size,)
    ]
    return Packed(_assembled, len(pool.cohort), pieces) if pieces else None


def _assembled(size: int, pieces: Sequence[tuple[Packed, Packed]]) -> pd.Series:
    numeric = all(values.unpack().dtype.kind in "biuf" for _, values in pieces)
    labels = np.full(size + 1, np.nan, float if numeric else object)
    for rows, values in pieces:
        labels[rows.unpack()] = values.unpack()
    return pd.Series(labels[:-1], copy=False)


def _columns(pool: Pool, part: Part, found: Sequence[Learning]) -> dict[str, Any]:
    """Which of the cohort's columns are inputs, and which the label."""
    label = part.label_origins
    tested = [model.features.columns for model in part.models]
    inputs = NONE.union(*(model.fitted.read.origins for model in part.models))
    informed = {
        mark for each in found if each.uses_labels and each.held_out_seen for mark in each.marks
    }
    entries = (entry for columns in tested for entry in only(columns.history, Entered))
    explained = any(entry.learned in informed for entry in entries)
    if explained or not any(label & columns.origins for columns in tested):
        inputs -= label
    names = pool.names(label)
    given = part.comparison.truth.columns.labels
    derived = len(names) > 1 or (
        given is not None
        and len(given) == 1
        and given[0] is not None
        and str(given[0]) not in names
    )
    # In a simulation the label is meant to be a function of the inputs.
    simulated = any(origin.source.generated for origin in label)
    label_names = frozenset() if simulated and (derived or given is None) else names
    input_names = pool.names(inputs) - (names if not inputs & label else frozenset())
    return {"inputs": input_names, "label_columns": label_names, "label_is_derived": derived}


def _statistics(found: Sequence[Learning], parts: Sequence[Part]) -> list[Statistic]:
    held_out = sum(part.test.size for part in parts)
    return [
        Statistic(
            each.step.key,
            each.name,
            each.locations,
            each.rows_seen,
            min(each.held_out_seen, each.rows_seen, held_out),
            each.uses_labels,
            "shared" if each.in_training or _saw_training(each, parts[0]) else "test only",
        )
        for each in found
        if each.kind == "statistic" or not each.held_out_seen
    ]


def _saw_training(learning: Learning, part: Part) -> bool:
    return any(part.train.within(rows).any() for rows in {mark.rows for mark in learning.marks})


def _model_steps(parts: Sequence[Part], training: bool) -> list[Statistic]:
    first = parts[0]
    fitted = first.models[0].fitted
    learned = fitted.learned
    seen = 0 if training or first.resamplings else sum(int(part.trained_on.sum()) for part in parts)
    at = located([learned.place], "cause" if seen else "fit")
    inside = [
        Statistic(0, name, at, learned.rows.size, 0, labels)
        for name, labels in fitted.parts
        if not seen
    ]
    return [
        *inside,
        Statistic(learned.step.key, learned.name, at, learned.rows.size, seen, True, "model"),
    ]


def _events(found: Sequence[Learning], kind: str) -> tuple[Event, ...]:
    return tuple(
        Event(each.step.key, each.name, each.locations, {"rows_seen": each.rows_seen})
        for each in found
        if each.kind == kind and each.held_out_seen
    )


def _windows(pool: Pool, part: Part, found: Sequence[Learning]) -> tuple[Window, ...]:
    leaking = {each.step.key for each in found if each.held_out_seen}
    windows = []
    for mark in sorted(only(part.marks, Windowed), key=lambda mark: mark.step.key):
        order = pool.positions(mark.rows)
        known = order >= 0
        if known.any() and mark.step.key not in leaking:
            groups = None if mark.groups is None else mark.groups[known]
            at = located([mark.step.place], "cause")
            windows.append(Window(mark.step.key, mark.name, at, mark.reach, order[known], groups))
    return tuple(windows)


def _inner_splits(pool: Pool, part: Part) -> tuple[InnerSplit, ...]:
    fitted = part.models[0].fitted
    rows, at = fitted.learned.rows, located([fitted.learned.place], "cause")
    return tuple(
        InnerSplit(
            inner.name, at, tuple(_fold(pool, rows.take(a), rows.take(b)) for a, b in inner.make())
        )
        for inner in fitted.inner
    )


def _resamplings(
    pool: Pool, common: Sequence[Resampling], sides: Sequence[tuple[Rows, Rows]]
) -> tuple[Event, ...]:
    if not common:
        return ()
    invented = sum(int(test.invented().sum()) for _, test in sides)
    crossing = sum(
        int((np.isin(pool.positions(test), pool.positions(train)) | test.invented()).sum())
        for train, test in sides
    )
    stackings = sides[0][1].history()[-1].at
    counts = {
        "test_rows": sum(test.size for _, test in sides),
        "synthetic": invented,
        "crossing": crossing,
    }
    return tuple(
        Event(
            r.step.key,
            r.name,
            located([r.step.place], "cause") + located(stackings, "entry"),
            counts | {"before": r.before, "after": r.after},
        )
        for r in common
        if r.thins or crossing
    )


def _circular(part: Part) -> tuple[Event, ...]:
    """Where this model's predictions first met the labels on the way to the reference."""
    fits = {model.fitted for model in part.models}
    truth = part.comparison.truth

    def mixed(marks: Any) -> bool:
        return any(mark.fitted in fits for mark in only(marks, Predicted)) and bool(origins(marks))

    if not mixed(truth.marks):
        return ()
    values = [truth, *(value for step in ancestry([truth]) for value in step.inputs)]
    step = min((value.step for value in values if mixed(value.marks)), key=lambda step: step.key)
    return (Event(step.key, step.name, located([step.place], "cause")),)


def _gaps(pool: Pool, place: Place, sides: Sequence[tuple[Rows, Rows]]) -> list[Gap]:
    gaps = []
    for rows in sides[0]:
        lost = "rows could not be followed through this line, so steps before it were not checked"
        gaps += [Gap(source.lost_at, lost) for source in rows.of if source.lost_at]
        if rows.assumed:
            gaps.append(
                Gap(
                    rows.assumed,
                    "this call was not seen into; its rows are taken to keep their order",
                )
            )
    if pool.incomplete:
        gaps.append(
            Gap(
                place,
                "the data is past the memory budget, so only its ID and time columns were checked",
            )
        )
    return gaps
