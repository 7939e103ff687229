"""Choosing and stacking the rows of polars frames.

polars has no index, and leaves the order of many results open. So rows are found by making the
call again with row numbers, checked against the result, and pinned for the replay.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from leaklint.lineage import general, selection, stacking, tables
from leaklint.lineage.call import Call
from leaklint.lineage.libraries import polars_expressions as expressions
from leaklint.lineage.marks import NONE, origins
from leaklint.lineage.rows import Rows
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Value

BY_POSITION = general.words("head tail limit slice gather gather_every reverse sample shuffle")
BY_VALUE = general.words("filter remove sort unique drop_nulls drop_nans top_k bottom_k")
NUMBERS = "<row 0>", "<row 1>"


def choose(call: Call, table: Value, rows: Rows) -> None:
    frame, result = call.args[0], call.result
    if tables.is_vector(frame) and call.name == "unique":
        general.carry(call, NONE)
    elif result is frame and call.kwargs.get("in_place"):
        call.tape.registry.forget(result)
    elif (positions := _row_positions(call, frame, result)) is None:
        stacking.lose(call)
    else:
        taken = selection.chosen_rows(call, table, positions, call.step.args[1:])
        if taken is not rows and call.name in ("filter", "remove"):
            taken.chosen_by |= origins(table.columns.named(_read(call)))
        selection.pin(call, table, result, taken, positions)


def _read(call: Call) -> list[str]:
    """The columns that a call's conditions read."""
    given = expressions.arguments(call)
    conditions = (each.live for each in given if expressions.is_expression(each.live))
    return [*call.kwargs, *(name for each in conditions for name in each.meta.root_names())]


def _row_positions(call: Call, before: Any, after: Any) -> Positions | None:
    old, new = (t.to_frame() if tables.is_vector(t) else t for t in (before, after))
    found = _by_numbers(call, before)
    if found is not None and (among := places_of(old[found], new)) is not None:
        return found[among]
    if (found := places_of(old, new)) is None:
        return None
    unsure = old.hash_rows().is_duplicated().to_numpy()[found]
    if unsure.sum() > len(found) / 2:
        return None
    if unsure.any():
        call.tape.gap(call.place, "equal rows could not be told apart here")
    return found


def _by_numbers(call: Call, before: Any) -> Positions | None:
    """Make the call again on row numbers, unless it draws at random or calls the user's code."""
    polars, args, kwargs = sys.modules["polars"], call.args[1:], call.kwargs
    draws = call.name in ("sample", "shuffle") and kwargs.get("seed") is None
    if draws or not all(expressions.is_repeatable(g.live) for g in expressions.arguments(call)):
        return None
    numbers = polars.Series(NUMBERS[0], np.arange(len(before)))
    if call.name in BY_POSITION or (tables.is_vector(before) and call.name == "filter"):
        probe = numbers if tables.is_vector(before) else numbers.to_frame()
    elif tables.is_vector(before):
        return None
    else:
        probe = before.with_columns(numbers)
        if call.name == "unique" and call.arg(1, "subset") is None:
            args, kwargs = [], kwargs | {"subset": before.columns}
    try:
        moved = getattr(probe, call.name)(*args, **kwargs)
    except polars.exceptions.PolarsError:  # a condition on all columns met the numbers
        return None
    return np.array(moved if tables.is_vector(moved) else moved[NUMBERS[0]], np.intp)


def places_of(before: Any, after: Any) -> Positions | None:
    """Where each row of `after` stands in `before`, going by content."""
    if before.equals(after):
        return np.arange(len(after))
    return tables.match_rows(before.hash_rows().to_numpy(), after.hash_rows().to_numpy())


def partition(call: Call, table: Value, rows: Rows) -> None:
    frame, result = call.args[0], call.result
    options = call.kwargs | {"as_dict": False, "maintain_order": True}
    if not call.kwargs.get("maintain_order", True):
        return
    numbered = frame.with_row_index(NUMBERS[0]).partition_by(*call.args[1:], **options)
    parts = result.items() if isinstance(result, dict) else enumerate(result)
    for (key, part), numbers in zip(parts, numbered, strict=True):
        positions = np.array(numbers[NUMBERS[0]], np.intp)
        call.emit_like(part, rows.take(positions, call.place), table.columns, path=(key,))


def concat(call: Call) -> None:
    live, parts = call.arg(0, "items"), call.tables
    how = call.kwargs.get("how", "vertical")
    if not parts:
        general.derive(call)
    elif not isinstance(live, list | tuple) or len(parts) != len(live):
        general.carry(call)
    elif how.startswith(("vertical", "diagonal")):
        stacking.stack_rows(call, parts)
    elif how.startswith("horizontal") and len(set(map(len, live))) == 1:
        stacking.stack_columns(call, parts, [part.width for part in live])
    else:
        stacking.lose(call)


def stack(call: Call, table: Value, rows: Rows) -> None:
    call.step.changes = call.result is call.args[0]
    stacking.stack_rows(call, call.tables)
