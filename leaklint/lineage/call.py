"""One operation as its handler sees it, and the register of handlers."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from leaklint.lineage import orientation, tables
from leaklint.lineage.marks import NONE, Columns, Marks, lifted
from leaklint.lineage.rows import Rows
from leaklint.lineage.values import Step, Value, values_in

if TYPE_CHECKING:
    from leaklint.lineage.freezing import Freezer
    from leaklint.lineage.tape import Tape
    from leaklint.trace.sites import Place

Handler = Callable[["Call"], None]
ANY = "*"
HANDLERS: dict[tuple[str, str], Handler] = {}


def handles(library: str, *names: str) -> Callable[[Handler], Handler]:
    """Register a handler for a library's functions, methods or operations, by name.

    `ANY` stands for every name, or for every library. A string may hold several names.
    """

    def register(handler: Handler) -> Handler:
        for name in " ".join(names).split():
            HANDLERS[library, name] = handler
        return handler

    return register


class Call:
    """`args` and `kwargs` are the live operands; a method's first is its receiver.

    `step` has the same ones frozen. After a change in place, `result` is the changed object.
    """

    def __init__(
        self, tape: Tape, library: str, function: Any, step: Step, freezer: Freezer
    ) -> None:
        self.tape = tape
        self.library = library
        self.function = function  # None unless it is a plain call
        self.step = step
        self.name = step.name
        self.place: Place = step.place
        self.kind = step.place.site.kind
        self.freezer = freezer
        self.callbacks = freezer.callbacks
        self.args: list[Any] = []
        self.kwargs: dict[str, Any] = {}
        self.result: Any = None
        self.returned: Any = None  # what the call gave back, even if it changed something in place
        self.before: Any = None  # a table as it was before a change in place, where that is needed
        self.random: Any = None  # NumPy's global random state beforehand
        self.started = 0.0
        self.events_before = len(tape.events)
        self.traced = False  # a user's function whose inside was followed

    def arg(self, position: int | None, name: str = "", default: Any = None) -> Any:
        """A live argument, given by position or by name."""
        if position is not None and position < len(self.args):
            return self.args[position]
        return self.kwargs.get(name, default)

    def frozen(self, position: int | None, name: str = "", default: Any = None) -> Any:
        if position is not None and position < len(self.step.args):
            return self.step.args[position]
        return self.step.kwargs.get(name, default)

    def value(self, position: int | None, name: str = "") -> Value | None:
        frozen = self.frozen(position, name)
        return frozen if type(frozen) is Value else None

    def table(self, position: int | None, name: str = "") -> Value | None:
        """An argument that is used as data. A plain list becomes a table by being used so."""
        value, live = self.value(position, name), self.arg(position, name)
        if (
            (value is None or value.rows is None)
            and tables.kind_of(live)
            and tables.shape_of(live)[0]
        ):
            statistics = statistics_in([self.frozen(position, name)])
            value = self.tape.adopt(live, self.place.site.names, lost=statistics)
            self.replace(position, name, value)
        elif value is not None and value.transposed:
            value = orientation.upright(self.tape, live, self.tape.registry.get(live) or value)
            self.replace(position, name, value)
        return value if value is not None and value.rows is not None else None

    def replace(self, position: int | None, name: str, frozen: Any) -> None:
        if position is not None and position < len(self.step.args):
            self.step.args = (*self.step.args[:position], frozen, *self.step.args[position + 1 :])
        else:
            self.step.kwargs = self.step.kwargs | {name: frozen}

    @property
    def inputs(self) -> list[Value]:
        return self.step.inputs

    @property
    def tables(self) -> list[Value]:
        return [value for value in self.inputs if value.rows is not None]

    @property
    def statistics(self) -> Marks:
        """The marks of the operands that are not tables."""
        return statistics_in(value for value in self.inputs if value.rows is None)

    def repeat(self, *args: Any, **kwargs: Any) -> Any:
        """The same operation on other arguments, such as row numbers."""
        assert self.step.action is not None
        return self.step.action(*args, **kwargs)

    def gap(self, reason: str) -> None:
        """Say that something here could not be followed."""
        self.tape.gap(self.place, reason)

    def private_random(self, seed: Any) -> Any:
        """A seed that draws what the call drew, without touching the user's generators."""
        if seed is not None:
            return seed
        generator = np.random.RandomState(0)
        generator.set_state(self.random)
        return generator

    def emit(
        self,
        thing: Any,
        rows: Rows | None,
        columns: Columns,
        path: tuple[Any, ...] = (),
        step: Step | None = None,
    ) -> Value:
        """Record what the result, or a part of it, is."""
        value = Value(step or self.step, rows, columns, path)
        borrowed = self.kind in ("getitem", "attribute") and type(thing) is float
        self.tape.remember(thing, value, shared=borrowed)
        return value

    def emit_like(self, thing: Any, rows: Rows, columns: Columns, **where: Any) -> Value:
        """Record a table whose columns are these, matched by name or by position."""
        shaped = columns.shaped(tables.shape_of(thing)[1], tables.labels_of(thing))
        return self.emit(thing, rows, shaped, **where)


def statistics_in(arguments: Iterable[Any]) -> Marks:
    """The statistics that these frozen arguments are, or were shaped by."""
    marks = NONE
    for value in values_in(list(arguments)):
        marks |= lifted(value.marks)
        if value.fitted is not None:
            marks |= value.fitted.statistics | {value.fitted.learned}
    return marks
