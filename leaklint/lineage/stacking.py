"""Tables made of several: stacked, set side by side, or joined."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from leaklint.lineage import general, tables
from leaklint.lineage.call import Call
from leaklint.lineage.marks import NONE, Columns, Marks, entered, origins, vague
from leaklint.lineage.rows import Resampling, Rows, repeats
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Value

MOST_FILES = 8  # more tables than this, stacked, become one source


def stack_rows(call: Call, parts: Sequence[Value]) -> None:
    """Record tables put one under another."""
    result = call.result
    every = [part.rows for part in parts if part.rows is not None]
    size, width = tables.shape_of(result)
    files = {source for rows in every for source in list(rows.of)[:1]}
    if sum(rows.size for rows in every) != size or len(files) > MOST_FILES:
        lose(call)
        return
    rows = Rows.stack(every)
    rows.resamplings += _resampling(call, every, rows)
    rows.at = rows.at or (call.place,)
    labels = tables.labels_of(result)
    columns = Columns((), labels)
    for part in parts:
        shaped = part.columns.shaped(width, labels)
        if part.columns.positions and labels is not None and width > 1:
            known = part.columns.positions
            own = [part.columns.own[known[label]] if label in known else NONE for label in labels]
            shaped = Columns(own, labels, part.columns.common, part.columns.chosen)
        columns = columns.merged(shaped)
    call.emit(result, rows, columns)


def _resampling(call: Call, parts: Sequence[Rows], stacked: Rows) -> tuple[Resampling, ...]:
    """Stacking resamples if it brings rows in twice, or classes that were thinned unequally."""
    if stacked.resamplings or len(parts) > 64:
        return ()
    seen = parts[0]
    for part in parts[1:]:
        if part.among(seen).any():
            return (Resampling(call.step, "stacking copies of rows", seen.size, stacked.size),)
        seen = Rows.stack([seen, part])
    by = frozenset.intersection(*(part.chosen_by for part in parts))
    if by:
        classes = [[rows for rows in part.history() if rows.chosen_by >= by][-1] for part in parts]
        kept = [part.size / max(whole.size, 1) for part, whole in zip(parts, classes, strict=True)]
        if are_unequal(kept):
            before = sum(whole.size for whole in classes)
            return (Resampling(call.step, "undersampling", before, stacked.size, True, by),)
    return ()


def are_unequal(shares: Any) -> bool:
    """Whether classes were kept at rates that differ by more than rounding."""
    return bool(min(shares) < max(shares) / 1.5)


def stack_columns(call: Call, parts: Sequence[Value], widths: Sequence[int]) -> None:
    """Record tables put side by side, row for row."""
    own = [m for part, width in zip(parts, widths, strict=True) for m in part.columns.spread(width)]
    columns = Columns(own).shaped(tables.shape_of(call.result)[1], tables.labels_of(call.result))
    call.emit(call.result, general.joined_rows(parts), columns)


def lose(call: Call) -> None:
    """The result's rows cannot be traced to its operands', so it starts anew as a source."""
    if not tables.is_data(call.result):
        return
    call.tape.registry.forget(call.result)
    statistics = vague(general.carried(call))
    sources = (source for table in call.tables for source in table.known_rows.of)
    if statistics or any(source.width > 1 and not source.generated for source in sources):
        value = call.tape.adopt(call.result, lost=statistics)
        for source in value.known_rows.of if value.known_rows.parent is None else ():
            source.lost_at = call.place


def build(call: Call, value: Value) -> None:
    """A frame built from bare arrays is a source too: it is where their columns get names."""
    assert value.rows is not None
    sources = value.rows.of
    if any(source.labels is not None for source in sources) or value.marks != origins(value.marks):
        return
    if value.rows.parent is not None or value.rows.resamplings:
        return
    source = call.tape.source(call.result, call.step)
    if (given := call.value(0, "data")) and given.step.action is None and given.step.recorded:
        call.tape.snapshots.share(given.step.recorded, source.snapshot)
    source.built_from = frozenset(origin.source for origin in origins(value.marks))
    source.generated = any(other.generated for other in source.built_from)
    value.rows = Rows.whole(source).beside(value.rows)
    value.columns = call.tape.columns_of(source).merged(value.columns)


def join_rows(
    call: Call, sides: Sequence[Value | None], found: Sequence[Positions], frames: Sequence[Any]
) -> None:
    """Record a join, given where each of its rows stood on either side."""
    has_cases = [
        bool(s and s.rows and not all(source.parent for source in s.rows.of)) for s in sides
    ]
    taken: list[Rows] = []
    by_label: list[dict[Any, Marks]] = []
    for side, positions, frame, cases in zip(sides, found, frames, has_cases, strict=True):
        labels = list(tables.labels_of(frame))
        own = side.columns.spread(len(labels)) if side else [NONE] * len(labels)
        if side and side.rows and (cases or not any(has_cases)):
            same = np.array_equal(positions, np.arange(side.rows.size))
            taken.append(side.rows if same else side.rows.take(positions, call.place))
        else:  # a summary that is joined to cases brings its statistics in
            own = [entered(marks, call.step) for marks in own]
        by_label.append(dict(zip(labels, own, strict=True)))
    if not taken or len(found[0]) != len(call.result):
        lose(call)
        return
    rows = taken[0].beside(*taken)
    if len(taken) == 2 and all(map(repeats, found)):  # no side tells the joined rows apart
        source = call.tape.source(call.result, call.step)
        source.built_from = frozenset(rows.of)
        rows = Rows.whole(source).beside(rows)
    labels = tables.labels_of(call.result)
    call.emit(call.result, rows, Columns([_joined(by_label, label) for label in labels], labels))


def _joined(sides: Sequence[dict[Any, Marks]], label: Any) -> Marks:
    """The marks of a joined column, whose name may have been given a suffix."""
    if side := next((side for side in sides if label in side), None):
        return side[label]
    named = (m for side in sides for name, m in side.items() if str(label).startswith(str(name)))
    return vague(NONE.union(*named))
