"""Choosing rows and columns, and assigning into them.

Choosing rows is not learning: what chose them passes no mark, and a replay takes the same rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from leaklint.lineage import actions, general, tables
from leaklint.lineage.call import Call, statistics_in
from leaklint.lineage.marks import (
    NONE,
    Columns,
    Learned,
    Marks,
    Predicted,
    entered,
    lifted,
    only,
    origins,
)
from leaklint.lineage.rows import Resampling, Rows, repeats
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Step, Value, values_in
from leaklint.packing import pack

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
) -> Value:
    """Record a choice of whole rows as a step that takes the same ones again."""
    index = tables.index_of(result)
    renumbered = index if type(index).__name__ == "RangeIndex" else None
    step = Step(call.place, call.name, actions.take, (table, pack(positions), renumbered))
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
    if positions is not None and call.tape.loops:
        call.tape.loops[-1].reach.note(table.rows, positions)
    if picked is not None:
        columns = columns.pick([picked] if isinstance(picked, int) else picked)
        columns = columns.plus(NONE, entered(statistics_in([column_key]), call.step))
    if isinstance(positions, int) or not tables.kind_of(result):
        # One cell of a table is no statistic of its rows, unless the table is itself a summary.
        general.carry(call, statistics_in([row_key]).union(only(columns.marks, Learned)))
    elif positions is not None and _is_lookup(table, positions):
        look_up(call, row_key, lifted(columns.marks))
    elif tables.shape_of(result)[0] == (table.rows.size if positions is None else len(positions)):
        rows = table.rows if positions is None else chosen_rows(call, table, positions, row_key)
        width, labels = tables.shape_of(result)[1], tables.labels_of(result)
        columns = columns.relabelled(None).shaped(width, labels)
        if positions is not None and (ranked := _ranks_a_grid(table, row_key)):
            general.carry(call, ranked)
            return
        call.emit(result, rows, columns).detail = (
            table.detail if table.detail is general.GAPS else None
        )
        if positions is not None:
            fix_row_key(call)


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
        keep = pack if type(key) is np.ndarray else tables.copy_of
        kept = keep(key) if tables.kind_of(key) else key
        call.replace(1, "", (kept, *frozen[1:]) if paired and type(frozen) is tuple else kept)


def assign(
    call: Call, table: Value, picked: Sequence[int], whole: bool, row_key: Any = None
) -> None:
    """Record `table[rows, columns] = value`, where `picked` are positions in the changed table."""
    result, old, given = call.result, table.columns, list(values_in(call.frozen(2)))
    width = tables.shape_of(result)[1]
    own, common = [*old.own, *[NONE] * (width - len(old.own))], old.common
    replaces = whole and not call.place.site.operator
    if replaces and common:
        own, common = [marks | common for marks in own], NONE
    masks = (v for v in values_in(row_key) if v.rows and v.rows.size == table.known_rows.size)
    condition = NONE.union(*(mask.marks for mask in masks))
    for position in picked:
        own[position] = condition | (NONE if replaces else own[position])
    for value in given:
        row_by_row = _is_about_rows(value, table.known_rows)
        for position, marks in zip(picked, value.columns.spread(len(picked)), strict=True):
            own[position] |= marks if row_by_row else entered(marks, call.step)
    rows = _rows_after(table, given if whole else [], result)
    call.emit(result, rows, Columns(own, tables.labels_of(result), common, old.chosen))


def marks_in(call: Call, frozen: Any) -> Marks:
    """The marks of a new column that is given as this argument."""
    each = (v.marks if v.rows else entered(v.marks, call.step) for v in values_in(frozen))
    return NONE.union(*each)


def _is_about_rows(value: Value, rows: Rows) -> bool:
    if value.rows is None:
        return False
    related = value.rows.size == rows.size or not rows.of.keys().isdisjoint(value.rows.of)
    return related or any(type(mark) is Predicted for mark in value.marks)


def _rows_after(table: Value, given: Sequence[Value], result: Any) -> Rows:
    """New columns line up with a table's rows, and an assignment past its end adds some."""
    rows, size, index = table.known_rows, tables.shape_of(result)[0], tables.index_of(result)
    lined = [
        value
        for value in given
        if value.rows and value.rows.size == size
        if index is None or value.index is None or index.equals(value.index)
    ]
    if size == rows.size:
        return general.joined_rows([table, *lined])
    added = np.full(max(size - rows.size, 0), -1)
    return lined[0].known_rows if lined else rows.take(np.r_[np.arange(rows.size), added])
