"""Loops and comprehensions, where following each operation is not enough.

Three things escape it: turns that ran after the loop cooled, a branch on a statistic that decides
what goes into a list, and a list built from a table item by item. Then the whole loop becomes one
step, from the variables that it reads to those that it changes.
"""

from __future__ import annotations

from dataclasses import replace
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from leaklint.lineage import actions, general, scores, tables
from leaklint.lineage.call import Call, statistics_in
from leaklint.lineage.events import Choice, Score, Split
from leaklint.lineage.freezing import Freezer
from leaklint.lineage.marks import (
    NONE,
    Columns,
    Learned,
    Marks,
    Predicted,
    entered,
    lifted,
    only,
    vague,
)
from leaklint.lineage.rows import Rows
from leaklint.lineage.values import Step, Value, values_in
from leaklint.trace.sites import Loop, Place

if TYPE_CHECKING:
    from leaklint.lineage.tape import Tape


class Watch:
    """Follows one run of a loop."""

    def __init__(self, tape: Tape, loop: Loop) -> None:
        self.tape = tape
        self.place = loop.place
        site, variables = loop.site, loop.variables()
        freeze = Freezer(tape, site.names)
        iterable = freeze(loop.operands[0])
        obstacle = freeze.obstacle
        self.step = Step(loop.place, "a loop", None, (iterable, freeze(variables)))
        self.step.trusted, self.step.obstacle = freeze.trusted, obstacle
        self.iterable = iterable if type(iterable) is Value else None
        self.before = {name: tape.registry.get(variables.get(name)) for name in site.writes}
        self.lengths = {n: len(v) for n, v in variables.items() if type(v) is list}
        self.conditions: Marks = NONE
        self.made: Marks = NONE  # the statistics of the operations inside
        self.fits = False
        self.turns = 0
        self.random = np.random.get_state() if freeze.found_value else None
        self.started = perf_counter()

    def turn(self, item: Any) -> None:
        self.turns += 1
        if self.tape.splitting is not None:
            note_fold(self.tape, item, self.place)
        if (over := self.iterable) is None:
            return
        step = Step(self.place, "an item", actions.nth, (over, self.turns - 1))
        parts = enumerate(item) if type(item) is tuple and len(item) <= 4 else ()
        for path, part in [((), item), *(((i,), part) for i, part in parts)]:
            if over.rows is None:
                if over.marks and self.tape.registry.get(part) is None and not tables.is_data(part):
                    self.tape.remember(
                        part, Value(step, None, Columns(common=over.marks), path), True
                    )
            elif over.handle and tables.kind_of(part) == "pandas":  # a group of a groupby
                if (found := general.by_index(over.index, part.index)) is not None:
                    columns = over.columns.shaped(tables.shape_of(part)[1], tables.labels_of(part))
                    self.tape.remember(
                        part, Value(step, over.rows.take(found, self.place), columns, path)
                    )

    def saw(self, call: Call) -> None:
        self.fits |= call.name.startswith(("fit", "partial_fit", "cross_val"))
        if (value := self.tape.registry.get(call.result)) is not None and len(self.made) < 1000:
            self.made |= frozenset(only(lifted(value.marks), Learned))

    def branch(self, place: Place, test: Value) -> None:
        self.conditions |= lifted(test.marks)
        compared = scores.scores_in([test])
        if len(compared) > 1 and len(test.step.inputs) > 1 and self is self.tape.loops[-1]:
            self.tape.events.append(Choice(place, compared))

    def leave(self, loop: Loop, result: Any) -> None:
        site, step = loop.site, self.step
        unseen = loop.cooled or site.kind == "opaque"
        if loop.cooled and self.fits and any(isinstance(e, Score) for e in self.tape.events[-3:]):
            self.tape.gap(
                self.place, f"only the first {self.turns} turns of this loop were followed"
            )
        if not step.inputs:
            return
        step.seconds, step.random = perf_counter() - self.started, self.random
        step.action = actions.Block(site.text(), site.writes, site.kind != "loop")
        marks = self.conditions | (
            self.made | statistics_in(v for v in step.inputs if v.rows is None) if unseen else NONE
        )
        if site.kind != "loop":
            self._record(result, (), None, marks, unseen, 0)
            return
        variables = loop.variables()
        for name in site.writes:
            if name in variables:
                self._record(
                    variables[name], (name,), name, marks, unseen, self.lengths.get(name, 0)
                )

    def _record(
        self,
        thing: Any,
        path: tuple[Any, ...],
        name: str | None,
        marks: Marks,
        unseen: bool,
        had: int,
    ) -> None:
        now = self.tape.registry.get(thing)
        if now is not None and now.fitted is not None:
            return
        if tables.is_data(thing):
            if now is not None and now.rows is not None and now is not self.before.get(name or ""):
                self._record_table(thing, path, now, unseen, self.before.get(name or ""))
            elif now is not None and now.rows is None and unseen:
                self._emit(thing, None, Columns(common=self._own(marks) | now.marks), path)
            return
        if (
            type(thing) is list
            and not had
            and now is None
            and self._record_rows(thing, path, marks)
        ):
            return
        if not isinstance(thing, list | dict | set | float | np.generic):
            return
        if own := frozenset(only(self._own(marks), Learned)):
            held = (
                statistics_in([Freezer(self.tape)(thing)])
                if isinstance(thing, list | dict) and not _holds_tables(thing)
                else NONE
            )
            self._emit(thing, None, Columns(common=own | self._own(held)), path)

    def _record_rows(self, items: list[Any], path: tuple[Any, ...], marks: Marks) -> bool:
        """A list with an item for each row of the tables that the loop read."""
        read = [v for v in self.step.inputs if v.rows is not None and v.rows.size == len(items)]
        if not read or _holds_tables(items) or self.fits:
            return False
        iterated = [value for value in values_in(self.step.args[0]) if value in read]
        read = iterated or [v for v in read if len(v.columns.own) <= 1] or read
        seen = NONE.union(*(v.marks if len(v.columns.own) <= 1 else vague(v.marks) for v in read))
        statistics = statistics_in(value for value in self.step.inputs if value.rows is None)
        columns = Columns(common=seen | entered(statistics, self.step))
        self._emit(items, general.joined_rows(read), columns, path)
        return True

    def _record_table(
        self, table: Any, path: tuple[Any, ...], now: Value, unseen: bool, before: Value | None
    ) -> None:
        assert now.rows is not None
        size, width = tables.shape_of(table)
        narrowed = before is not None and before.shape is not None and width < before.shape[1]
        decided = entered(self._own(self.conditions), self.step) if narrowed else NONE
        if size == now.rows.size and (unseen or decided):
            columns = now.columns.shaped(width, tables.labels_of(table)).plus(NONE, decided)
            if only(now.marks, Predicted) and self.fits:
                self.step.obstacle = "part of the loop that made these predictions was not followed"
            self._emit(table, now.rows, columns, path)

    def _own(self, marks: Marks) -> Marks:
        """Statistics learned inside the loop now belong to its step, which is what gets refitted."""
        kept, inside = set(), {}
        for mark in marks:
            if type(mark) is Learned and mark.step.key > self.step.key:
                inside.setdefault(mark.place.site, []).append(mark)
            else:
                kept.add(mark)
        for same in inside.values():
            distinct = {id(mark.rows): mark.rows for mark in same}
            rows = same[0].rows if len(distinct) == 1 else _union(list(distinct.values()))
            reads = NONE.union(*(mark.reads | mark.keys for mark in same))
            if rows.size > same[0].rows.size:  # such as a test of one class against the other
                reads = reads.union(*(part.chosen_by for part in distinct.values()))
            kept.add(replace(same[0], step=self.step, rows=rows, reads=reads, groups=None))
        return frozenset(kept)

    def _emit(self, thing: Any, rows: Rows | None, columns: Columns, path: tuple[Any, ...]) -> None:
        self.tape.remember(thing, Value(self.step, rows, columns, path))


def _union(parts: list[Rows]) -> Rows:
    rows = parts[0]
    for part in parts[1:]:
        if not (known := part.among(rows)).all():
            rows = Rows.stack([rows, part.where(~known)])
    return rows


def _holds_tables(items: Any) -> bool:
    first = next(iter(items.values() if isinstance(items, dict) else items), None)
    return tables.is_data(first) or hasattr(type(first), "fit")


def note_fold(tape: Tape, item: Any, place: Place) -> None:
    """A pair of position arrays that follows a call to a splitter is one of its folds."""
    if type(item) is not tuple or len(item) != 2:
        return None
    if not all(type(part) is np.ndarray and part.dtype.kind == "i" for part in item):
        return note_fold(tape, item[1], place)
    tape.place = place
    for positions, held_out in zip(item, (False, True), strict=True):
        value = tape.adopt(positions)
        assert value.rows is not None
        value.rows.at, value.rows.held_out = (place,), held_out
    divided = tape.splitting
    if divided is not None and all(len(part) and part.max() < divided.size for part in item):
        tape.events.append(Split(place, *(divided.take(part, place) for part in item)))
    return None
