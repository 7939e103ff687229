"""The observer: turns the tracer's reports into values and events."""

from __future__ import annotations

import operator
import weakref
from collections.abc import Callable, Mapping
from importlib import import_module
from pkgutil import iter_modules
from time import perf_counter
from types import ModuleType
from typing import Any

import numpy as np

from leaklint.lineage import actions, general, libraries, loops, naming, tables
from leaklint.lineage.call import ANY, HANDLERS, Call
from leaklint.lineage.events import Event, Gap, Split
from leaklint.lineage.freezing import NUMERICAL, Freezer, is_estimator, unfitted
from leaklint.lineage.marks import NONE, Columns, Marks, Predicted
from leaklint.lineage.registry import Registry
from leaklint.lineage.rows import Origin, Rows, Source
from leaklint.lineage.snapshots import Snapshots
from leaklint.lineage.values import Step, Value
from leaklint.trace.sites import Loop, Operation, Place, Site
from leaklint.trace.tracer import static_attribute

for _module in iter_modules(libraries.__path__):
    import_module(f"{libraries.__name__}.{_module.name}")

# What only shows, saves or describes data is not followed.
_IGNORED_LIBRARIES = frozenset(
    [
        "matplotlib",
        "seaborn",
        "plotly",
        "altair",
        "bokeh",
        "IPython",
        "ipywidgets",
        "joblib",
        "pickle",
        "_pickle",
        "cloudpickle",
        "json",
        "logging",
        "warnings",
        "weakref",
        "gc",
        "os",
        "pathlib",
        "time",
        "sys",
        "shap",
        "leaklint",
        "missingno",
    ]
)
_IGNORED_NAMES = frozenset(
    [
        "print",
        "display",
        "len",
        "isinstance",
        "type",
        "id",
        "repr",
        "str",
        "hasattr",
        "range",
        "shape",
        "ndim",
        "size",
        "dtype",
        "dtypes",
        "empty",
        "name",
        "names",
        "nbytes",
        "info",
        "plot",
        "hist",
        "boxplot",
        "style",
        "to_csv",
        "to_excel",
        "to_parquet",
        "to_pickle",
        "to_sql",
        "to_json",
        "to_string",
        "to_markdown",
        "write_csv",
        "write_parquet",
        "save",
        "savez",
        "savetxt",
        "tofile",
        "dump",
        "nunique",
        "n_unique",
        "memory_usage",
        "classes_",
        "n_features_in_",
        "get_params",
        "height",
        "width",
    ]
)
_CHANGE_IN_PLACE = frozenset(
    ["insert", "update", "sort", "fill", "shuffle", "extend", "pop", "resize", "set_params"]
)
_FITS = frozenset(["fit", "fit_transform", "fit_predict", "fit_resample"])
_CLONES = frozenset(["cross_val_score", "cross_validate", "cross_val_predict", "clone"])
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
        self.registry = Registry()
        self.snapshots = Snapshots(budget, is_key)
        self.events: list[Event] = []
        self.bound: dict[str, Place] = {}  # where this cell's tables were given their names
        self.splits: list[Split] = []  # the latest few, so that a name does not report one again
        self.loops: list[loops.Watch] = []
        self.generated: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.predictions: list[Predicted] = []  # the latest few, for a trail that breaks after them
        self.splitting: Rows | None = None  # the rows that a splitter was last asked to divide
        self.progress = 0
        self.place: Place | None = None

    # Objects and their values

    def value_of(self, thing: Any) -> Value | None:
        value = self.registry.get(thing)
        if value is None or value.shape is None or value.shape == tables.shape_of(thing):
            return value
        return general.changed_unseen(self, thing, value)

    def remember(self, thing: Any, value: Value, shared: bool = False) -> None:
        if tables.kind_of(thing) and (value.rows is not None or type(thing) is list):
            value.shape, value.index = tables.shape_of(thing), tables.index_of(thing)
        self.registry.add(thing, value, shared)

    def adopt(self, table: Any, names: tuple[str, ...] = (), lost: Marks = NONE) -> Value:
        """Begin to follow a table, as a source of rows. `lost` are statistics that shaped it."""
        step = self.recording(table)
        source = self.source(table, step)
        source.name = next((name for name in names if self.namespace.get(name) is table), "")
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
        own = [frozenset((Origin(source, column),)) for column in range(source.width)]
        return Columns(own, source.labels)

    def note_columns(self, frame: Any, rows: Rows, names: Any) -> None:
        """Keep new columns that may hold an ID or a time, since they may be dropped later."""
        for name in names:
            column = frame[name] if isinstance(name, str) else None
            if column is None or not tables.is_vector(column):
                continue
            if self.is_key(name) or "date" in str(column.dtype).lower():
                snapshot = self.snapshots.of(column)
                for source, positions in rows.of.items():
                    earlier = source.added.get(name)
                    if not earlier or len(positions) >= len(earlier[0]):
                        source.added[name] = positions, snapshot

    def gap(self, place: Place, reason: str) -> None:
        self.events.append(Gap(place, reason))

    def finish(self) -> list[Event]:
        """The events of the cell that has ended."""
        events, self.events = self.events, []
        self.loops.clear()
        self.registry.end_statement()
        self.registry.prune()
        self.splitting = None
        return events

    # The tracer's reports

    def before(self, operation: Operation) -> None:
        site, operands = operation.site, operation.operands
        self.registry.recall(site.names)
        if site.kind not in ("call", "method"):
            if all(type(o) in _PLAIN and not self.registry.get(o) for o in operands):
                return
            if isinstance(operands[0], ModuleType | type) and site.kind != "setitem":
                return
        self.place = operation.place
        library, name, function, action = self._callee(site, operands)
        if library in _IGNORED_LIBRARIES or name in _IGNORED_NAMES:
            return
        if operation.traced and (library, name) not in HANDLERS and (ANY, name) not in HANDLERS:
            if library not in NUMERICAL:
                return
        args, kwargs = _arguments(site, operands, function is not None)
        if site.kind != "call" and function is None and not self._worth_following(name, args):
            return
        freeze = Freezer(self, site.names)
        step = Step(operation.place, name, action)
        frozen = [self._fresh(freeze, name, i, argument) for i, argument in enumerate(args)]
        step.args = tuple(frozen)
        step.kwargs = {str(k): self._keyword(freeze, name, k, item) for k, item in kwargs.items()}
        if function is not None and (library not in NUMERICAL or _is_bound(function)):
            step.action, step.kwargs[actions.CALLEE] = actions.call, freeze(function)
        step.trusted &= freeze.trusted
        step.obstacle = freeze.obstacle
        call = Call(self, library, function, step, freeze)
        if not freeze.found_value and not general.matters_untracked(call):
            return
        step.changes = (
            site.kind in ("setitem", "delitem", "setattr")
            or kwargs.get("inplace") is True
            or (
                name in _CHANGE_IN_PLACE
                and (function is None or (name == "shuffle" and library != "sklearn"))
            )
        )
        if step.changes and "inplace" in kwargs:
            call.before = general.before_change(args[0], call)
        if site.kind in ("call", "method"):
            call.random = np.random.get_state()
        call.traced = operation.traced
        call.started = perf_counter()
        operation.note = call

    def after(self, operation: Operation, result: Any) -> None:
        if (call := operation.note) is None:
            return
        operation.note = None
        step = call.step
        step.seconds = perf_counter() - call.started
        if call.random is not None and _has_moved(call.random):
            step.random = call.random
        operands = [o() if type(o) is weakref.ref else o for o in operation.operands]
        call.args, call.kwargs = _arguments(operation.site, operands, call.function is not None)
        call.result, call.returned = call.args[0] if step.changes else result, result
        self.place = call.place
        if step.changes and call.result is None:
            return
        keys = (call.library, call.name), (ANY, call.name), (call.library, ANY)
        handler = next((HANDLERS[key] for key in keys if key in HANDLERS), general.follow)
        handler(call)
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
                if tables.is_data(thing):
                    self._name_table(name, thing, site)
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

    def _callee(self, site: Site, operands: list[Any]) -> tuple[str, str, Any, Any]:
        """The library, the name, the function if it is a plain call, and how to repeat it."""
        first = operands[0]
        if site.kind == "call" or (site.kind == "method" and isinstance(first, ModuleType | type)):
            function = first if site.kind == "call" else static_attribute(first, site.name)
            if function is None:  # a module that loads its names lazily
                function = (
                    getattr(first, site.name, None) if isinstance(first, ModuleType) else None
                )
            owner = (
                getattr(function, "__self__", None)
                if type(function).__module__ == "builtins"
                else None
            )
            library = tables.library_of(
                function if owner is None or isinstance(owner, ModuleType) else owner
            )
            name = site.name or (getattr(function, "__name__", "") if _has_name(function) else "")
            return library, name, function or Ellipsis, function
        if (site.kind == "setitem" and not site.operator) or site.kind == "setattr":
            first = operands[1]
        elif site.kind in ("operator", "update"):
            first = next((o for o in operands if tables.is_data(o)), first)
        library = _LIBRARIES.get(tables.kind_of(first)) or type(first).__module__.partition(".")[0]
        action: Any
        match site.kind:
            case "method":
                return library, site.name, None, actions.Method(site.name)
            case "attribute":
                return library, site.name, None, operator.attrgetter(site.name)
            case "operator" | "update":
                return library, "operator", None, actions.Operator(site.name)
            case "getitem":
                action = actions.GetItem(site.name)
            case "setitem":
                action = actions.SetItem(site.name, site.operator)
            case _:
                action = operator.delitem if site.kind == "delitem" else setattr
        return library, site.kind, None, action

    def _worth_following(self, name: str, args: list[Any]) -> bool:
        """A plain container is read item by item when it is used, so its own traffic is not."""
        owner = args[0]
        if name == "operator" or tables.is_data(owner) or self.registry.get(owner) is not None:
            return name not in ("append", "add") or tables.is_data(owner)
        if type(owner) in (list, tuple, dict, set, str):
            keyed = name in ("getitem", "index", "get") and len(args) > 1
            return name == "extend" or (keyed and self.registry.get(args[1]) is not None)
        if name == "setattr":
            return False
        return self.place is not None and self.place.site.kind != "attribute"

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
        if isinstance(key, _Unpacked):
            return (
                actions.Lazy(operator.getitem, (freeze(key.mapping), str(key)), {})
                if self.registry.get(key.mapping)
                else freeze(argument)
            )
        if key == "inplace":
            return argument
        return self._fresh(freeze, name, 0 if key == "estimator" else 1, argument)

    def _name_table(self, name: str, table: Any, site: Site) -> None:
        self.bound[name] = Place(site)
        value = self.registry.get(table)
        if value is not None and value.rows is not None and value.rows.parent is not None:
            value.rows.held_out |= naming.is_held_out(name)


class _Unpacked(str):
    """A keyword that came from `**mapping`."""

    mapping: Any


_LIBRARIES = {
    "array": "numpy",
    "sparse": "numpy",
    "pandas": "pandas",
    "labels": "pandas",
    "polars": "polars",
    None: None,
}


def _arguments(site: Site, operands: list[Any], plain: bool) -> tuple[list[Any], dict[str, Any]]:
    """The operands as a function would receive them."""
    if site.kind == "setitem" and not site.operator:
        return [operands[1], operands[2], operands[0]], {}
    if site.kind == "setattr":
        return [operands[1], site.name, operands[0]], {}
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    for keyword, operand in zip(site.keywords[plain:], operands[plain:], strict=True):
        if keyword is None:
            args.append(operand)
        elif keyword == "*":
            args += operand if isinstance(operand, list | tuple) else [operand]
        elif keyword != "**":
            kwargs[keyword] = operand
        elif isinstance(operand, dict):
            for name, item in operand.items():
                key = _Unpacked(name)
                key.mapping = operand
                kwargs[key] = item
    return args, kwargs


def _is_bound(function: Any) -> bool:
    """Whether it is a method of an object that has state, other than NumPy's global generator."""
    owner = getattr(function, "__self__", None)
    stateless = owner is None or isinstance(owner, ModuleType | type)
    return not stateless and owner is not getattr(np.random.rand, "__self__", None)


def _has_name(function: Any) -> bool:
    return (
        isinstance(function, type)
        or type(function).__module__ in ("builtins", "numpy")
        or type(function).__name__.startswith("cython")
    )


def _has_moved(state: Any) -> bool:
    now: Any = np.random.get_state()
    return bool(now[2:] != state[2:] or now[1][0] != state[1][0])
