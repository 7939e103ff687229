"""The observer: turns the tracer's reports into values and events."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Mapping
from time import perf_counter
from types import ModuleType
from typing import Any

import numpy as np

from leaklint.lineage import (
    actions,
    general,
    libraries,
    loops,
    naming,
    orientation,
    reading,
    tables,
)
from leaklint.lineage.call import ANY, HANDLERS, Call, Handler
from leaklint.lineage.events import Event, Gap, Split
from leaklint.lineage.folds import FEWEST_FOLDS
from leaklint.lineage.freezing import NUMERICAL, Freezer, is_estimator, unfitted
from leaklint.lineage.marks import NONE, Columns, Marks, Predicted, Untouched
from leaklint.lineage.randomness import global_state, has_moved
from leaklint.lineage.reading import Callee
from leaklint.lineage.recognition import changed_unseen, note_loaded, note_saved, recognise
from leaklint.lineage.registry import Registry
from leaklint.lineage.rows import Added, Rows, Source
from leaklint.lineage.snapshots import Snapshot, Snapshots
from leaklint.lineage.values import Step, Value
from leaklint.packing import FEW
from leaklint.trace.sites import Loop, Operation, Place, Site

libraries.load_common()

_FITS = frozenset("fit fit_transform fit_predict fit_resample".split())
_CLONES = frozenset("cross_val_score cross_validate cross_val_predict clone".split())
_EITHER_WAY = general.words("operator T transpose dot shape") | general.REDUCERS | general.LEARNERS
_PLAIN = (bool, int, float, str, type(None))


class Tape:
    def __init__(
        self,
        namespace: Mapping[str, Any],
        budget: Callable[[], float],
        is_key: Callable[[str], bool],
    ) -> None:
        self.namespace = namespace
        self.is_key = is_key  # whether a column of this name may hold an ID or a time
        self.budget = budget
        self.registry = Registry()
        self.snapshots = Snapshots(budget, is_key)
        self.events: list[Event] = []
        self.bound: dict[str, Place] = {}  # where this cell's tables were given their names
        self.splits: list[Split] = []  # the latest few, so that a name does not report one again
        self.portions = Registry()  # data sets that are some items of another
        self.frames: weakref.WeakValueDictionary[Any, Source] = weakref.WeakValueDictionary()
        self.saved: list[tuple[Snapshot, Value]] = []  # the latest few that were written to a file
        self.loops: list[loops.Watch] = []
        self.generated: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.predictions: list[Predicted] = []  # the latest few, for a trail that breaks after them
        self.splitting: Rows | None = None  # the rows that a splitter was last asked to divide
        self.progress = 0
        self.looped_rows = 0  # that this cell's loops over fits have picked, and the tape keeps
        self.place: Place | None = None
        self._unpacked: dict[str, tuple[Any, Value]] = {}

    # Objects and their values

    def value_of(self, thing: Any) -> Value | None:
        value = self.registry.get(thing)
        if value is None or value.shape is None or value.shape == tables.shape_of(thing):
            return value
        return changed_unseen(self, thing, value)

    def remember(self, thing: Any, value: Value, shared: bool = False) -> None:
        if tables.kind_of(thing) and (value.rows is not None or type(thing) is list):
            value.shape, value.index = tables.shape_of(thing), tables.index_of(thing)
        if self.loops and value.rows is not None and value.rows.size >= FEW:
            self.loops[-1].note_table(thing, value)
        self.registry.add(thing, value, shared)

    def adopt(self, table: Any, names: tuple[str, ...] = (), lost: Marks = NONE) -> Value:
        """Begin to follow a table, as a source of rows. `lost` are statistics that shaped it."""
        name = next((name for name in names if self.namespace.get(name) is table), "")
        if not lost and (known := recognise(self, table)) and known.rows:
            known.rows.held_out |= naming.is_held_out(name)
            self.remember(table, known)
            return known
        step = self.recording(table)
        source = self.source(table, step)
        source.name = name
        if tables.kind_of(table) == "pandas" and not lost:
            note_loaded(self, table, source)
        source.generated = self.generated.get(id(table)) is table
        value = Value(step, Rows.whole(source), self.columns_of(source).plus(lost))
        source.lost_at = self.place if lost else None
        self.remember(table, value)
        return value

    def recording(self, table: Any) -> Step:
        assert self.place is not None
        step = Step(self.place, "data", None)
        step.recorded = self.snapshots.of(table)
        return step

    def source(self, table: Any, step: Step) -> Source:
        snapshot = step.recorded or self.snapshots.of(table)
        return Source(*tables.shape_of(table), snapshot, tables.labels_of(table))

    @staticmethod
    def columns_of(source: Source) -> Columns:
        return Columns(Untouched(source), source.labels)

    def note_columns(self, frame: Any, rows: Rows, names: Any) -> None:
        """Keep new columns that may hold an ID or a time, since they may be dropped later."""
        for name in names:
            column = frame[name] if isinstance(name, str) else None
            if column is None or not tables.is_vector(column):
                continue
            if self.is_key(name) or "date" in str(column.dtype).lower():
                snapshot = self.snapshots.of(column)
                for source in rows.of:
                    earlier = source.added.get(name)
                    if not earlier or rows.size >= earlier.size:
                        source.added[name] = Added(rows.size, rows.of[source], snapshot)

    def gap(self, place: Place, reason: str) -> None:
        self.events.append(Gap(place, reason))

    def finish(self) -> list[Event]:
        """The events of the cell that has ended."""
        events, self.events = self.events, []
        self.loops.clear()
        self.looped_rows = 0
        self.registry.end_statement()
        self.registry.prune()
        self.splitting = None
        return events

    # The tracer's reports

    def before(self, operation: Operation) -> None:
        site, operands = operation.site, operation.operands
        self._recall(site, operands)
        if site.kind not in ("call", "method"):
            if all(type(o) in _PLAIN and not self.registry.get(o) for o in operands):
                return
            if isinstance(operands[0], ModuleType | type) and site.kind != "setitem":
                return
        callee = reading.callee_of(site, operands)
        library, name, _, function = callee
        if reading.only_shows(site, callee, operands[0]):
            if name in reading.SAVES:
                note_saved(self, operands[0])
            return
        if operation.traced and library not in NUMERICAL and not _handler(library, name):
            return
        args, kwargs = reading.arguments(site, operands, function is not None)
        if function is None and not self._worth_following(site, name, args):
            return
        self.place = operation.place
        is_frames_own = library == "pandas" and function is None and name not in _EITHER_WAY
        if is_frames_own and (receiver := self.registry.get(args[0])):
            orientation.upright(self, args[0], receiver)
        freeze = Freezer(self, site.names)
        call = Call(self, library, function, self._step(freeze, callee, args, kwargs), freeze)
        if not freeze.found_value and not general.matters_untracked(call):
            return
        call.step.changes = reading.changes_in_place(site, callee, args, kwargs)
        if call.step.changes and "inplace" in kwargs:
            call.before = general.before_change(args[0], call)
        if site.kind in ("call", "method"):
            call.random = global_state()
        call.traced = operation.traced
        call.started = perf_counter()
        operation.note = call

    def after(self, operation: Operation, result: Any) -> None:
        if (call := operation.note) is None:
            return
        operation.note = None
        step = call.step
        step.seconds = perf_counter() - call.started
        if call.random is not None and has_moved(call.random):
            step.random = call.random
        operands = [o() if type(o) is weakref.ref else o for o in operation.operands]
        if call.function is ...:  # its module has loaded it by now
            call.function = step.action = reading.callee_of(operation.site, operands).action or ...
        call.args, call.kwargs = reading.arguments(
            operation.site, operands, call.function is not None
        )
        call.result, call.returned = call.args[0] if step.changes else result, result
        self.place = call.place
        if step.changes and call.result is None:
            return
        (_handler(call.library, call.name) or general.follow)(call)
        if (not step.trusted or call.callbacks) and tables.is_data(call.result):
            value = self.registry.get(call.result)
            if value is not None and value.step is step and not step.recorded:
                step.recorded = self.snapshots.of(call.result)
        for watch in self.loops:
            watch.saw(call)

    def bind(self, site: Site, value: Any) -> None:
        things = value if site.name == "unpack" else (value,)
        if isinstance(things, tuple | list) and len(things) == len(site.names):
            for name, thing in zip(site.names, things, strict=True):
                self.registry.name(name, thing)
                self._unpacked.pop(name, None)
                if tables.is_data(thing):
                    self._name_table(name, thing, site)
                elif self.portions.get(thing):
                    self.bound[name] = Place(site)
        elif site.name == "unpack":
            self._unpack(site, value)
        self.registry.end_statement()

    def enter(self, loop: Loop) -> None:
        self.place = loop.place
        self.registry.recall(loop.site.names)
        loop.note = loops.Watch(self, loop)
        self.loops.append(loop.note)

    def turn(self, loop: Loop, item: Any) -> None:
        self.registry.end_statement()
        if loop.note is not None:
            loop.note.turn(item)

    def is_full(self, loop: Loop) -> bool:
        is_long = loop.turns >= FEWEST_FOLDS and loop.note is not None and loop.note.fits
        return bool(is_long and self.looped_rows * loops.ROW_BYTES > self.budget())

    def branch(self, loop: Loop, place: Place, test: Any) -> None:
        self.registry.recall(place.site.names)
        if (value := self.registry.get(test)) is not None:
            for watch in self.loops:
                watch.branch(place, value)
        self.registry.end_statement()

    def leave(self, loop: Loop, result: Any) -> None:
        if loop.note in self.loops:
            del self.loops[self.loops.index(loop.note) :]
            self.place = loop.place
            loop.note.leave(loop, result)

    # Reading an operation

    def _worth_following(self, site: Site, name: str, args: list[Any]) -> bool:
        """A plain container is read item by item when it is used, so its own traffic is not."""
        owner = args[0]
        if name == "operator" or tables.is_data(owner) or self.registry.get(owner) is not None:
            return True
        if type(owner) in (list, tuple, dict, set, str):
            keyed = name in ("getitem", "index", "get") and len(args) > 1
            return name == "extend" or (keyed and self.registry.get(args[1]) is not None)
        return site.kind not in ("attribute", "setattr")

    def _step(
        self, freeze: Freezer, callee: Callee, args: list[Any], kwargs: dict[str, Any]
    ) -> Step:
        assert self.place is not None
        library, name, action, function = callee
        frozen = [self._fresh(freeze, name, i, argument) for i, argument in enumerate(args)]
        options = {str(k): self._keyword(freeze, name, k, item) for k, item in kwargs.items()}
        if function is not None and (library not in NUMERICAL or reading.is_bound(function)):
            action, options[actions.CALLEE] = actions.call, freeze(function)
        step = Step(self.place, name, action, frozen, options)
        step.trusted, step.obstacle = freeze.trusted, freeze.obstacle
        return step

    def _fresh(self, freeze: Freezer, name: str, position: int, argument: Any) -> Any:
        """An estimator that is about to be fitted or cloned forgets what it had learned."""
        if position or (name not in _FITS and name not in _CLONES) or not is_estimator(argument):
            return freeze(argument)
        value = self.registry.get(argument)
        if value is not None and (value.marks or getattr(argument, "warm_start", False)):
            return freeze(argument)
        self.registry.forget(argument)
        try:
            return freeze(unfitted(argument))
        finally:
            if value is not None:
                self.registry.add(argument, value)

    def _keyword(self, freeze: Freezer, name: str, key: str, argument: Any) -> Any:
        if isinstance(key, reading.Unpacked) and self.registry.get(key.mapping):
            return actions.Lazy(operator.getitem, (freeze(key.mapping), str(key)), {})
        return self._fresh(freeze, name, 0 if key == "estimator" else 1, argument)

    # Variables

    def _name_table(self, name: str, table: Any, site: Site) -> None:
        self.bound[name] = Place(site)
        value = self.registry.get(table)
        if value and value.transposed and orientation.has_features_for_rows(table, value):
            value = orientation.upright(self, table, value)
        if value is not None and value.rows is not None and value.rows.parent is not None:
            value.rows.held_out |= naming.is_held_out(name)

    def _unpack(self, site: Site, whole: Any) -> None:
        """`low, high = quantiles` makes its numbers out of sight, so they are known by value."""
        value = self.registry.get(whole)
        if value is None or value.rows is not None or not tables.is_data(whole):
            return
        for position, (name, part) in enumerate(zip(site.names, np.asarray(whole), strict=False)):
            step = Step(Place(site), "an item", actions.nth, (value, position))
            self._unpacked[name] = part.copy(), Value(step, None, value.columns)

    def _recall(self, site: Site, operands: list[Any]) -> None:
        self.registry.recall(site.names)
        for name in self._unpacked.keys() & site.names:
            part, value = self._unpacked[name]
            for operand in operands:
                alike = isinstance(operand, float | np.number | np.ndarray)
                if alike and not self.registry.get(operand) and np.array_equal(operand, part):
                    self.registry.add(operand, value)


def _handler(library: str, name: str) -> Handler | None:
    libraries.load(library)
    get = HANDLERS.get
    return get((library, name)) or get((ANY, name)) or get((library, ANY))
