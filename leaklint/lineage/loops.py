"""Loops and comprehensions, where following each operation is not enough.

Three things escape it: turns that ran after the loop cooled, a branch on a statistic that decides
what goes into a list, and a list built from a table item by item. Then the whole loop becomes one
step, from the variables that it reads to those that it changes.
"""

from __future__ import annotations

import weakref
from dataclasses import replace
from itertools import pairwise
from time import perf_counter
from typing import TYPE_CHECKING, Any

import numpy as np

from leaklint.lineage import actions, general, scores, sliding, tables
from leaklint.lineage.call import Call, statistics_in
from leaklint.lineage.events import Choice, Score, Split
from leaklint.lineage.freezing import Freezer
from leaklint.lineage.marks import (
    NONE,
    Columns,
    Learned,
    Marks,
    Predicted,
    Scored,
    entered,
    lifted,
    only,
    vague,
)
from leaklint.lineage.randomness import global_state
from leaklint.lineage.rows import Rows
from leaklint.lineage.values import Step, Value, values_in
from leaklint.packing import pack
from leaklint.trace.sites import Loop, Place, Site

if TYPE_CHECKING:
    from leaklint.lineage.tape import Tape

FEW_ROWS = 100  # in a fold whose predictions may be copied out one at a time
MOST_MARKS = 1000
MOST_TABLES = 100  # that outlive their turn, and are watched in case they go later
ROW_BYTES = 20  # that the tape may keep for each row that a turn picks from a table


class Watch:
    """Follows one run of a loop."""

    def __init__(self, tape: Tape, loop: Loop) -> None:
        self.tape = tape
        self.place = loop.place
        site, variables = loop.site, loop.variables()
        freeze = Freezer(tape, site.names)
        iterable = freeze(loop.operands[0])
        obstacle = freeze.obstacle
        stale = {name for name in site.temporaries if tables.is_data(variables.get(name))}
        read = {name: thing for name, thing in variables.items() if name not in stale}
        self.step = Step(loop.place, "a loop", None, (iterable, freeze(read)))
        self.step.trusted, self.step.obstacle = freeze.trusted, obstacle
        self.iterable = iterable if type(iterable) is Value else None
        self.before = {name: tape.registry.get(variables.get(name)) for name in site.writes}
        self.lengths = {n: len(v) for n, v in variables.items() if type(v) is list}
        self.conditions: Marks = NONE
        self.made: Marks = NONE  # the statistics of the operations inside
        self.outputs: dict[object, list[tuple[Value, Any]]] = {}  # predictions, by their site
        self.reach = sliding.Reach(self.step.inputs)
        self.tables: list[tuple[weakref.ref[Any], Value]] = []  # that still have their index
        self.fits = False
        self.unseen = False  # whether some of it ran as plain Python
        self.starts: list[int] = []  # for each turn, how many events there were before it
        self.random = global_state() if freeze.found_value else None
        self.started = perf_counter()

    def turn(self, item: Any) -> None:
        self.starts.append(len(self.tape.events))
        self.reach.turn()
        self._drop_indexes()
        if self.tape.splitting is not None:
            note_fold(self.tape, item, self.place)
        if self.iterable is None:
            return
        step = Step(self.place, "an item", actions.nth, (self.iterable, len(self.starts) - 1))
        self._note_item(self.iterable, item, Value(step))
        for position, part in enumerate(item) if type(item) is tuple and len(item) <= 4 else ():
            self._note_item(self.iterable, part, Value(step, path=(position,)))

    def note_table(self, table: Any, value: Value) -> None:
        # A fix is written from the first turn.
        if len(self.starts) > 1 and tables.library_of(table) == "pandas":
            self.tables.append((weakref.ref(table), value))

    def _drop_indexes(self) -> None:
        """The tape outlives each turn's tables, and would keep the row labels of them all."""
        for table, value in self.tables:
            if table() is None and value.index is not None:
                value.index = value.index.take([])
        self.tables = [entry for entry in self.tables if entry[0]() is not None][-MOST_TABLES:]

    def _note_item(self, over: Value, item: Any, value: Value) -> None:
        """An item of a statistic is one too, and a group of a groupby is some of its rows."""
        if over.rows is None:
            if over.marks and self.tape.registry.get(item) is None and not tables.is_data(item):
                value.columns = Columns(common=over.marks)
                self.tape.remember(item, value, shared=True)
            return
        is_group = over.handle and tables.kind_of(item) == "pandas"
        if is_group and (found := general.by_index(over.index, item.index)) is not None:
            value.rows = over.rows.take(found, self.place)
            value.rows.chosen_by |= getattr(over.detail, "keys", NONE)
            value.columns = over.columns.shaped(tables.shape_of(item)[1], tables.labels_of(item))
            self.tape.remember(item, value)

    def saw(self, call: Call) -> None:
        self.fits |= call.name.startswith(("fit", "partial_fit", "cross_val"))
        if (value := self.tape.registry.get(call.result)) is None:
            return
        if self.fits and self is self.tape.loops[-1] and value.rows and _picks(call, value.rows):
            self.tape.looped_rows += value.rows.size
        predicts = self.fits and call.name.startswith(("predict", "decision"))
        if predicts and value.rows and value.rows.size <= FEW_ROWS:
            self.outputs.setdefault(call.place.site, []).append((value, np.array(call.result)))
        elif len(self.made) < MOST_MARKS:
            self.made |= frozenset(only(lifted(value.marks), Learned))

    def branch(self, place: Place, test: Value) -> None:
        self.conditions |= lifted(test.marks)
        compared = scores.scores_in([test])
        if len(compared) > 1 and len(test.step.inputs) > 1 and self is self.tape.loops[-1]:
            self.tape.events.append(Choice(place, compared))

    def leave(self, loop: Loop, result: Any) -> None:
        site, step = loop.site, self.step
        self._drop_indexes()
        self.unseen = loop.cooled or site.kind == "opaque"
        if loop.cooled and self.fits and (self._has_scored() or self.tape.is_full(loop)):
            self._note_cut()
        if not step.inputs:
            return
        step.seconds, step.random = perf_counter() - self.started, self.random
        step.action = actions.Block(site.text(), site.writes, site.kind != "loop")
        if site.kind != "loop":
            self._record(result, "")
            return
        variables = loop.variables()
        for name in site.writes:
            if name in variables:
                self._record(variables[name], name)

    def _note_cut(self) -> None:
        events = self.tape.events
        for turn, (start, end) in enumerate(pairwise([*self.starts, len(events)])):
            for score in only(events[start:end], Score):
                score.cut_turns += ((self.step.key, turn),)
        reason = f"only the first {len(self.starts)} turns of this loop were followed"
        self.tape.gap(self.place, reason)

    def _has_scored(self) -> bool:
        return any(isinstance(event, Score) for event in self.tape.events[-3:])

    def _record(self, thing: Any, name: str) -> None:
        """Say what a variable holds after the loop, where its operations do not tell."""
        now, before, path = (
            self.tape.registry.get(thing),
            self.before.get(name),
            (name,) * bool(name),
        )
        if (now and now.fitted) or self._record_predictions(thing, now):
            return
        if tables.is_data(thing):
            if now and now.rows and now is not before:
                self._record_table(thing, path, now, before)
            elif now and not now.rows and self.unseen:
                self._emit(thing, None, Columns(common=self._marks() | now.marks), path)
        elif isinstance(thing, list | dict):
            is_new = not self.lengths.get(name) and now is None
            if (is_new and self._record_windows(thing, path)) or _holds_tables(thing):
                return
            held = statistics_in([Freezer(self.tape)(thing)])
            if (
                isinstance(thing, list)
                and is_new
                and not self._holds_results(held)
                and self._record_rows(thing, path)
            ):
                return
            if only(marks := self._marks(), Learned):
                self._emit(thing, None, Columns(common=marks | self._own(held)), path)
        elif isinstance(thing, set | float | np.generic) and only(marks := self._marks(), Learned):
            self._emit(thing, None, Columns(common=marks), path)

    def _marks(self) -> Marks:
        """The statistics that had a say in what the loop did."""
        given = self.step.inputs if self.unseen else values_in(self.step.args[0])
        read = statistics_in(value for value in given if value.rows is None)
        is_untold = self.unseen or self.place.site.flattens  # its items do not show their origin
        marks = self.conditions | read | (self.made if is_untold else NONE)
        return frozenset(only(self._own(marks), Learned))

    def _holds_results(self, held: Marks) -> bool:
        """A list of scores or statistics is no table, however long it is."""
        learned_inside = any(mark.step.key > self.step.key for mark in only(held, Learned))
        return self.fits or learned_inside or bool(only(held, Scored))

    def _record_predictions(self, thing: Any, now: Value | None) -> bool:
        """Predictions that were gathered one number at a time are known by their values."""
        if (
            not self.outputs
            or type(thing) not in (list, np.ndarray)
            or (now and scores.predictions_in(now))
        ):
            return False
        for outputs in self.outputs.values():
            if len(thing) != sum(len(array) for _, array in outputs) or np.size(thing[0]) != 1:
                continue
            gathered = np.concatenate([array for _, array in outputs])
            lines = gathered.reshape(len(thing), -1).T
            column = next(
                (c for c, line in enumerate(lines) if np.array_equal(line, np.ravel(thing))), None
            )
            if column is not None:
                values = [value for value, _ in outputs]
                step = Step(self.place, "predictions", _column_of, (values, column))
                rows = Rows.stack([value.rows for value in values if value.rows])
                marks = NONE.union(*(value.marks for value in values))
                self.tape.remember(thing, Value(step, rows, Columns(common=marks)))
                return True
        return False

    def _record_rows(self, items: list[Any], path: tuple[Any, ...]) -> bool:
        """A list with an item for each row of the tables that the loop read."""
        read = [v for v in self.step.inputs if v.rows is not None and v.rows.size == len(items)]
        if not read:
            return False
        iterated = [value for value in values_in(self.step.args[0]) if value in read]
        read = iterated or [v for v in read if len(v.columns.own) <= 1] or read
        seen = NONE.union(*(v.marks if len(v.columns.own) <= 1 else vague(v.marks) for v in read))
        statistics = statistics_in(value for value in self.step.inputs if value.rows is None)
        columns = Columns(common=seen | entered(statistics, self.step))
        rows = general.joined_rows(read)
        if not iterated and self.step.args[0] != range(len(items)):
            rows = rows.alike()
            rows.assumed = self.place
        self._emit(items, rows, columns, path)
        return True

    def _record_windows(self, items: Any, path: tuple[Any, ...]) -> bool:
        """A list with an item for each turn of a loop that slid along a table."""
        turns, read = self.step.args[0], list(self.reach.read)
        if self.fits or type(items) is not list or type(turns) is not range or not read:
            return False
        ends = self.reach.of_all(len(turns))
        if ends is None or len(items) != len(ends) or len(items) == read[0].known_rows.size:
            return False
        is_numeric = all(tables.is_data(item) or isinstance(item, np.number) for item in items)
        if not is_numeric or len({item.shape for item in items}) > 1:
            return False
        marks = NONE.union(*(value.marks for value in read))
        rows = general.joined_rows(read)
        value = sliding.windows(self.tape, np.array(items), self.step, rows, ends, marks)
        self._emit(items, value.rows, value.columns, path)
        return True

    def _record_table(
        self, table: Any, path: tuple[Any, ...], now: Value, before: Value | None
    ) -> None:
        assert now.rows is not None
        size, width = tables.shape_of(table)
        narrowed = before is not None and before.shape is not None and width < before.shape[1]
        decided = entered(self._own(self.conditions), self.step) if narrowed else NONE
        if size == now.rows.size and (self.unseen or decided):
            columns = now.columns.shaped(width, tables.labels_of(table)).plus(NONE, decided)
            if only(now.marks, Predicted) and self.fits:
                self.step.obstacle = "part of the loop that made these predictions was not followed"
            self._emit(table, now.rows, columns, path)

    def _own(self, marks: Marks) -> Marks:
        """Statistics learned inside the loop now belong to its step, which gets refitted."""
        kept = set()
        inside: dict[Site, list[Learned]] = {}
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
            sizes = [part.size for part in distinct.values()]
            by_group = same[0].rows.chosen_by and len(sizes) > 2 and sum(sizes) == rows.size
            groups = np.repeat(np.arange(len(sizes)), sizes) if by_group else None
            kept.add(replace(same[0], step=self.step, rows=rows, reads=reads, groups=groups))
        return frozenset(kept)

    def _emit(self, thing: Any, rows: Rows | None, columns: Columns, path: tuple[Any, ...]) -> None:
        self.tape.remember(thing, Value(self.step, rows, columns, path))


def _picks(call: Call, rows: Rows) -> bool:
    return all(rows.of is not table.known_rows.of for table in call.tables)


def _column_of(outputs: list[Any], column: int) -> Any:
    gathered = np.concatenate(outputs)
    return gathered.reshape(len(gathered), -1)[:, column]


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
        if (snapshot := value.step.recorded) and snapshot.data is not None:
            snapshot.data = pack(snapshot.data)
        value.rows.at, value.rows.held_out = (place,), held_out
    divided = tape.splitting
    if divided is not None and all(len(part) and part.max() < divided.size for part in item):
        train, test = (divided.take(part, place) for part in item)
        tape.events.append(Split(place, train, test))
    return None
