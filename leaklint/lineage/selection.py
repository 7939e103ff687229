"""Choosing rows and columns, assigning into them, and stacking tables.

Choosing rows is not learning: what chose them passes no mark, and a replay takes the same rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from leaklint.lineage import actions, general, tables
from leaklint.lineage.call import Call, statistics_in
from leaklint.lineage.marks import NONE, Columns, Marks, Predicted, entered, lifted, origins, vague
from leaklint.lineage.rows import Resampling, Rows, repeats
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Step, Value, values_in

EVERYTHING = slice(None)
MOST_FILES = 8  # more tables than this, stacked, become one source
SMALL_LOOKUP = 20


def is_everything(key: Any) -> bool:
    return key is ... or (type(key) is slice and key.start is key.stop is key.step is None)


def positions_of(key: Any, size: int) -> Any:
    """What a positional key picks: an array, or one position."""
    if type(key) is slice:
        return np.arange(*key.indices(size))
    if isinstance(key, int | np.integer):
        return int(key)
    array = np.asarray(key)
    if array.dtype == object and array.ndim == 1:
        array = (
            np.array([item is True or item is np.True_ for item in array])
            if len(array) == size
            else array
        )
    if array.dtype == bool:
        return np.flatnonzero(array) if array.ndim == 1 else None
    return np.arange(size)[array.astype(np.intp).ravel()] if array.ndim else int(array)


def chosen_rows(call: Call, table: Value, positions: Positions, key: Any = None) -> Rows:
    """Some of a table's rows. `key` is the frozen mask or array that picked them."""
    assert table.rows is not None
    size = table.rows.size
    if len(positions) == size and np.array_equal(positions, np.arange(size)):
        return table.rows
    keys = [value for value in values_in(key) if value.rows is not None]
    earlier = next(
        (
            value.rows
            for value in keys
            if value.rows and value.rows.at and value.rows.size == len(positions)
        ),
        None,
    )
    rows = table.rows.take(positions, *(earlier.at if earlier else ()), call.place)
    rows.chosen_by |= origins(NONE.union(*(value.marks for value in keys)))
    if earlier:
        rows.held_out = earlier.held_out
    if repeats(positions):
        rows.resamplings += (
            Resampling(
                call.step,
                f"{call.name}()" if call.kind != "getitem" else "indexing with repeats",
                size,
                len(positions),
            ),
        )
    return rows


def pin(
    call: Call,
    table: Value,
    result: Any,
    rows: Rows,
    positions: Positions,
    path: tuple[Any, ...] = (),
) -> Value:
    """Record a choice of whole rows as a step that takes the same ones again."""
    index = tables.index_of(result)
    step = Step(call.place, call.name, actions.take, (table, positions, index))
    return call.emit(result, rows, table.columns, step=step)


def choose(call: Call, table: Value, positions: Positions, result: Any = None) -> Value:
    result = call.result if result is None else result
    rows = chosen_rows(call, table, positions)
    if is_summary(table):
        return call.emit(result, rows, table.columns)
    return pin(call, table, result, rows, positions)


def is_summary(table: Value | None) -> bool:
    """Its rows are groups. Which of them come first, or pass a bar, a refit may change."""
    return bool(table and table.rows and all(source.parent for source in table.rows.of))


def select(call: Call, table: Value, positions: Any, picked: Any, keys: tuple[Any, Any]) -> None:
    """Record `table[row key, column key]`. None stands for all; an integer for a single one."""
    assert table.rows is not None
    result = call.result
    row_key, column_key = keys
    columns = table.columns
    if picked is not None:
        columns = columns.pick([picked] if isinstance(picked, int) else picked)
        columns = columns.plus(NONE, entered(statistics_in([column_key]), call.step))
    if isinstance(positions, int) or not tables.kind_of(result):
        general.carry(call, statistics_in([row_key]) | _statistics_of(columns.marks))
    elif positions is not None and _is_lookup(table, positions):
        look_up(call, row_key, lifted(columns.marks))
    elif tables.shape_of(result)[0] == (table.rows.size if positions is None else len(positions)):
        rows = table.rows if positions is None else chosen_rows(call, table, positions, row_key)
        width, labels = tables.shape_of(result)[1], tables.labels_of(result)
        columns = Columns(columns.own, None, columns.common, columns.chosen).shaped(width, labels)
        if positions is not None and (ranked := _ranks_a_grid(table, row_key)):
            return general.carry(call, ranked)
        call.emit(result, rows, columns).detail = (
            table.detail if table.detail is general.GAPS else None
        )
        if positions is not None:
            fix_row_key(call)


def _statistics_of(marks: Marks) -> Marks:
    """One cell of a table is no statistic of its rows, unless the table is itself a summary."""
    return frozenset(mark for mark in marks if type(mark).__name__ == "Learned")


def _ranks_a_grid(table: Value, key: Any) -> Marks:
    """`names[order]` with a learned order is a statistic, since `names` holds no cases."""
    unmarked = table.rows is not None and table.rows.parent is None and len(table.columns.own) <= 1
    statistics = [value for value in values_in(key) if value.rows is None]
    return statistics_in(statistics) if unmarked and table.index is None else NONE


def _is_lookup(table: Value, positions: Positions) -> bool:
    """`effects[patient]` spreads a few numbers over the rows. It resamples nothing."""
    assert table.rows is not None
    sources = table.rows.of
    spread = table.rows.size < SMALL_LOOKUP or all(s.generated or s.parent for s in sources)
    return spread and len(positions) > table.rows.size


def look_up(call: Call, key: Any, marks: Marks) -> None:
    """Record a result with a row for each row of the key."""
    if type(key) is Value and key.rows is not None and marks:
        call.emit_like(call.result, key.rows, key.columns.plus(entered(marks, call.step)))
    elif tables.kind_of(call.result) == "array":
        call.tape.generated[id(call.result)] = call.result


def fix_row_key(call: Call) -> None:
    """Keep the row key as it was, so that a replay picks the same rows."""
    frozen, live = call.frozen(1), call.arg(1)
    paired = type(live) is tuple and len(live) > 1
    key = live[0] if paired else live
    if is_summary(call.value(0)):
        return
    if any(values_in(frozen[0] if paired and type(frozen) is tuple else frozen)):
        kept = tables.copy_of(key) if tables.kind_of(key) else key
        call.replace(1, "", (kept, *frozen[1:]) if paired and type(frozen) is tuple else kept)


def assign(
    call: Call, table: Value, picked: Sequence[int], whole: bool, row_key: Any = None
) -> None:
    """Record `table[rows, columns] = value`, where `picked` are positions in the changed table."""
    assert table.rows is not None
    result, given = call.result, call.frozen(2)
    width, labels = tables.shape_of(result)[1], tables.labels_of(result)
    old = table.columns
    own = list(old.own) if old.own else [NONE] * (table.shape or (0, width))[1]
    own += [NONE] * (width - len(own))
    common = old.common
    replaces = whole and not call.place.site.operator
    if replaces and common:
        own, common = [marks | common for marks in own], NONE
    new, rows = [NONE] * len(picked), table.rows
    for value in values_in(given):
        if value.rows is None or (
            value.rows.size != rows.size
            and rows.of.keys().isdisjoint(value.rows.of)
            and not _has_predictions(value)
        ):
            each = [entered(m, call.step) for m in value.columns.spread(len(picked))]
        else:
            each = value.columns.spread(len(picked))
            if whole and value.rows.size == rows.size and _in_step(value, result):
                rows = general.joined_rows([table, value]) if table.rows.size else value.rows
        new = [a | b for a, b in zip(new, each, strict=True)]
    condition = NONE.union(
        *(
            v.marks
            for v in values_in(row_key)
            if v.rows and v.rows.size == rows.size and not v.rows.at
        )
    )
    for position, marks in zip(picked, new, strict=True):
        own[position] = marks | condition | (NONE if replaces else own[position])
    size = tables.shape_of(result)[0]
    if size != rows.size:
        first = next((v.rows for v in values_in(given) if v.rows and v.rows.size == size), None)
        rows = first or rows.take(
            np.r_[np.arange(rows.size), np.full(max(size - rows.size, 0), -1)]
        )
    call.emit(result, rows, Columns(own, labels, common, old.chosen))


def _has_predictions(value: Value) -> bool:
    return any(type(mark) is Predicted for mark in value.marks)


def _in_step(value: Value, result: Any) -> bool:
    index = tables.index_of(result)
    return index is None or value.index is None or bool(index.equals(value.index))


def stack_rows(call: Call, parts: Sequence[Value]) -> None:
    """Record tables put one under another."""
    result = call.result
    every = [part.rows for part in parts if part.rows is not None]
    size, width = tables.shape_of(result)
    files = {source for rows in every for source in list(rows.of)[:1]}
    if sum(rows.size for rows in every) != size or len(files) > MOST_FILES:
        return lose(call)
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
        real = part.alike()
        real.of = {s: p for s, p in part.of.items() if s in seen.of}
        if real.among(seen).any():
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
    if tables.is_data(call.result):
        call.tape.registry.forget(call.result)
        if statistics := vague(general.carried(call)):
            call.tape.adopt(call.result, lost=statistics)


def build(call: Call, value: Value) -> None:
    """A frame built from bare arrays is a source too: it is where their columns get names."""
    assert value.rows is not None
    sources = value.rows.of
    if any(source.labels is not None for source in sources) or value.marks != origins(value.marks):
        return
    if value.rows.parent is not None or value.rows.resamplings:
        return
    source = call.tape.source(call.result, call.step)
    source.built_from = frozenset(origin.source for origin in origins(value.marks))
    source.generated = any(other.generated for other in source.built_from)
    value.rows = Rows.whole(source).beside(value.rows)
    value.columns = call.tape.columns_of(source).merged(value.columns)
