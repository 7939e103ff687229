"""Pick up the trail of a frame that came out of code that was not seen.

A frame that kept the index of one that is being followed, and agrees with it there, has its rows.
So has a file that is loaded a second time, or that the notebook itself has written.
"""

from __future__ import annotations

import sys
from numbers import Number
from typing import TYPE_CHECKING, Any

import numpy as np

from leaklint.lineage import actions, general, tables
from leaklint.lineage.marks import NONE, Columns, lifted
from leaklint.lineage.rows import Rows, Source, repeats
from leaklint.lineage.values import Step, Value
from leaklint.packing import pack

if TYPE_CHECKING:
    from leaklint.lineage.tape import Tape

MOST_ALIVE = 200  # of the oldest objects, and as many of the newest
MOST_TRIED = 8
MOST_COMPARED = 64  # columns
MOST_SAVED = 4


def recognise(tape: Tape, frame: Any) -> Value | None:
    if not _is_frame(frame) or frame.shape[1] < 2:
        return None
    if known := _loaded_back(tape, frame):
        return known
    if _counts_from_zero(frame.index):
        return _loaded_again(tape, frame)
    assert tape.place is not None
    alive = [
        (other, value)
        for other, value in tape.registry.alive(MOST_ALIVE)
        if value.step.place.site is not tape.place.site  # as with files that one line reads
        and _is_frame(other)
        and value.rows
        and not value.transposed
        and value.shape == other.shape
        and len(other) >= len(frame)
    ]
    names = set(frame.columns.tolist())
    alive.sort(key=lambda pair: -len(names.intersection(pair[0].columns.tolist())))
    return next(filter(None, (_as_part(tape, frame, *pair) for pair in alive[:MOST_TRIED])), None)


def note_loaded(tape: Tape, frame: Any, source: Source) -> None:
    source.was_loaded = True
    if frame.ndim == 2 and _counts_from_zero(frame.index):
        tape.frames[_outline(frame)] = source


def _outline(frame: Any) -> tuple[Any, ...]:
    """Equal for equal frames, and seldom for others. It finds one among thousands."""
    size, width = frame.shape
    places = [(0, 0), (size // 2, width // 2), (-1, width // 3), (-1, -1)] if size * width else []
    cells = (frame.iat[place] for place in places)
    return size, width, hash(tuple(str(c) for c in cells if isinstance(c, str | Number)))


def note_saved(tape: Tape, frame: Any) -> None:
    """Keep a frame that is being saved, if its file would hide how it was prepared.

    One that was assembled from arrays or from copies is a new data set, and is judged as one.
    """
    value = tape.registry.get(frame)
    if not value or not value.rows or value.transposed or not _is_frame(frame):
        return
    rows = value.rows
    was_loaded = all(source.was_loaded for source in rows.of)
    has_copies = rows.resamplings or any(repeats(rows.positions(source)) for source in rows.of)
    if value.shape == frame.shape and was_loaded and not has_copies and lifted(value.marks):
        tape.saved = [(tape.snapshots.of(frame), value), *tape.saved][:MOST_SAVED]


def _loaded_back(tape: Tape, frame: Any) -> Value | None:
    assert tape.place is not None
    for snapshot, value in tape.saved:
        if snapshot.data is not None and _holds(frame, snapshot.data):
            extra = frame.shape[1] - snapshot.data.shape[1]  # the index may have become a column
            front = Value(tape.recording(frame.iloc[:, :extra]))
            old = value.columns
            own = [NONE] * extra + list(old.own or [NONE] * snapshot.data.shape[1])
            step = Step(tape.place, "loading", _behind, (front, value))
            return Value(step, value.rows, Columns(own, frame.columns, old.common, old.chosen))
    return None


def _holds(frame: Any, saved: Any) -> bool:
    """Whether a frame ends in these columns, with the same numbers but for their last digits."""
    last = frame.iloc[:, -saved.shape[1] :]
    if last.shape != saved.shape or list(map(str, last)) != list(map(str, saved)):
        return False
    pairs = ((last.iloc[:, i], saved.iloc[:, i]) for i in range(min(last.shape[1], MOST_COMPARED)))
    numbers = [
        [side.to_numpy(float, na_value=np.nan) for side in pair]
        for pair in pairs
        if all(side.dtype.kind in "biuf" for side in pair)
    ]
    return bool(numbers) and all(np.allclose(a, b, 1e-6, 0, equal_nan=True) for a, b in numbers)


def _behind(front: Any, saved: Any) -> Any:
    return sys.modules["pandas"].concat([front, saved.set_axis(front.index)], axis=1)


def _loaded_again(tape: Tape, frame: Any) -> Value | None:
    assert tape.place is not None
    source = tape.frames.get(_outline(frame))
    if source is None or (copy := source.snapshot.data) is None:
        return None
    if copy.index.names != frame.index.names or not frame.equals(copy):
        return None
    again = Step(tape.place, "data", None)
    again.recorded = source.snapshot
    return Value(again, Rows.whole(source), tape.columns_of(source))


def _is_frame(thing: Any) -> bool:
    return tables.kind_of(thing) == "pandas" and thing.ndim == 2 and thing.columns.is_unique


def _counts_from_zero(index: Any) -> bool:
    """Any file that is loaded has such an index, so it says nothing."""
    return not len(index) or (
        type(index).__name__ == "RangeIndex" and (index.start, index.step) == (0, 1)
    )


def _as_part(tape: Tape, frame: Any, whole: Any, value: Value) -> Value | None:
    assert value.rows is not None and tape.place is not None
    shared = frame.columns.intersection(whole.columns)
    positions = general.by_index(whole.index, frame.index) if len(shared) > 1 else None
    if positions is None or positions.min() < 0:
        return None
    compared = shared[:MOST_COMPARED]
    changed = [name for name in compared if not whole[name].iloc[positions].equals(frame[name])]
    if 2 * len(changed) > len(compared):
        return None
    rows = value.rows.take(positions, tape.place)
    columns = value.columns.shaped(frame.shape[1], frame.columns)
    if not changed and len(shared) == frame.shape[1] <= MOST_COMPARED:
        taken = Value(Step(tape.place, "take", actions.take, (value, pack(positions))), rows)
        step = Step(tape.place, "getitem", actions.GetItem(), (taken, list(frame.columns)))
        return Value(step, rows, columns)
    step = tape.recording(frame)
    step.args, step.obstacle = (value,), "a table on the way was made by code that was not seen"
    tape.gap(tape.place, "a table used here was changed by code that was not seen")
    own = zip(columns.spread(frame.shape[1]), frame.columns, strict=True)
    return Value(
        step, rows, Columns([NONE if name in changed else m for m, name in own], frame.columns)
    )


def changed_unseen(tape: Tape, table: Any, old: Value) -> Value | None:
    """A table's shape is not what it was. Keep what still holds, from a recording of it."""
    tape.registry.forget(table)
    if old.rows is None or tape.place is None:
        return None
    rows: Rows | None = old.rows
    size, width = tables.shape_of(table)
    if size != old.rows.size:
        index = tables.index_of(table)
        found = None if index is None else general.by_index(old.index, index)
        rows = None if found is None else old.rows.take(found, tape.place)
    if rows is None:
        return None
    step = tape.recording(table)
    step.args, step.obstacle = (old,), "a table on the way was changed by code that was not seen"
    value = Value(step, rows, old.columns.shaped(width, tables.labels_of(table)))
    tape.remember(table, value)
    if old.columns.positions and not tables.is_vector(table):
        tape.note_columns(table, rows, [n for n in table.columns if n not in old.columns.positions])
    return value
