"""polars joins and groups. A replay gives their rows the order that they had the first time."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import Any

import numpy as np

from leaklint.lineage import general, selection, stacking, tables
from leaklint.lineage.call import Call
from leaklint.lineage.libraries import polars_expressions as expressions
from leaklint.lineage.libraries.polars_expressions import Given, Reader, Scope
from leaklint.lineage.libraries.polars_rows import NUMBERS, places_of
from leaklint.lineage.marks import NONE, Columns, Marks, lifted, origins
from leaklint.lineage.mends import Summarise
from leaklint.lineage.rows import Rows
from leaklint.lineage.values import Value
from leaklint.records import record


@record
class Join:
    """A join, with its rows in the order that they had the first time."""

    method: str
    order: Any = None

    def numbered(self, left: Any, right: Any, /, *args: Any, **kwargs: Any) -> Any:
        sides = (side.with_row_index(n) for side, n in zip((left, right), NUMBERS, strict=True))
        return getattr(type(left), self.method)(*sides, *args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return _in_order(self.numbered(*args, **kwargs), self.order).drop(self.order.columns)


def _in_order(frame: Any, keys: Any) -> Any:
    ordered = keys.join(frame, on=keys.columns, nulls_equal=True, maintain_order="left")
    return ordered.select(frame.columns)


def join(call: Call, table: Value, rows: Rows) -> None:
    result, action = call.result, Join(call.name)
    if len(call.args) < 2 or not all(expressions.is_repeatable(v) for v in call.kwargs.values()):
        stacking.lose(call)
        return
    joined = action.numbered(*call.args, **call.kwargs)
    numbers = joined.select(name for name in NUMBERS if name in joined.columns)
    if (places := places_of(joined.drop(numbers.columns), result)) is None:
        stacking.lose(call)
        return
    order = numbers[places]
    found = [np.array(side.cast(int).fill_null(-1), np.intp) for side in order.get_columns()]
    if len(found) == 1:  # a semi or an anti join only chooses rows
        selection.choose(call, table, found[0])
    else:
        call.step.action = replace(action, order=order)
        stacking.join_rows(call, [table, call.value(1)], found, call.args[:2])


@record
class Grouped:
    """The detail of a `group_by`, before anything is computed from it."""

    table: Value
    keys: Any  # their values in each row


def group(call: Call, table: Value, rows: Rows) -> None:
    named = {name: key for name, key in call.kwargs.items() if name != "maintain_order"}
    if all(expressions.is_repeatable(each.live) for each in expressions.arguments(call)):
        value = call.emit(call.result, rows, table.columns)
        value.handle = True
        value.detail = Grouped(table, call.args[0].select(*call.args[1:], **named))
    else:
        call.tape.gap(call.place, "the groups that these keys make were not seen")


@record
class Aggregate:
    """An aggregation, with its groups in the order that they had the first time."""

    method: str
    order: Any

    def __call__(self, grouped: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _in_order(getattr(grouped, self.method)(*args, **kwargs), self.order)


def aggregate(call: Call, grouped: Grouped) -> None:
    """One row for each group is a new table, and also a statistic of the rows in each."""
    table, result, names = grouped.table, call.result, grouped.keys.columns
    if not tables.is_data(result) or table.rows is None:
        return
    frame, order = call.args[0].df, result.select(names)
    if call.name in ("head", "tail", "map_groups"):
        same = set(result.columns) == set(frame.columns) and not frame.is_duplicated().any()
        if same and (found := places_of(frame, result.select(frame.columns))) is not None:
            call.emit_like(result, table.rows.take(found, call.place), table.columns)
        else:
            stacking.lose(call)
        return
    if (groups := places_of(order, grouped.keys)) is None:
        general.learn(call)
        return
    scope = Scope(table.rows, groups, origins(table.columns.named(names)))
    reader = Reader(call, table, frame, scope, apart=False)
    marks: dict[str, Marks] = {}
    for each in expressions.arguments(call) if call.name == "agg" else _shorthand(call, names):
        marks |= reader.marks(each, *expressions.outputs(each, frame))
    own = [NONE if n in names else lifted(marks.get(n, table.marks)) for n in result.columns]
    source = call.tape.source(result, call.step)
    source.parent = table.rows, groups
    call.emit(result, Rows.whole(source), call.tape.columns_of(source).merged(Columns(own)))
    counts = all(lesson.counts for lesson in reader.lessons.values())
    call.step.action = Aggregate(call.name, order)
    call.step.mend = Summarise(groups, counts, keys=tuple(names))


def _shorthand(call: Call, keys: list[str]) -> list[Given]:
    """The expression that `group_by(...).mean()` and its like stand for."""
    polars = sys.modules["polars"]
    if call.name in ("len", "count"):
        return [Given(polars.len(), None, call.result.columns[-1])]
    if call.name == "all":
        return []
    return [Given(getattr(polars.exclude(keys), call.name)(*call.args[1:], **call.kwargs), None)]
