"""Where things happen: runs of cells, places in their code, and operations under way."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import count, tee
from types import GeneratorType
from typing import Any, Literal, NamedTuple, Protocol

Kind = Literal[
    "call", "method", "operator", "attribute", "getitem", "setitem", "delitem", "setattr",
    "update", "bind", "loop", "comprehension", "opaque",
]  # fmt: skip


class Script:
    """One run of a cell, or a local module."""

    def __init__(
        self, source: str, cell_id: str = "", count: int | None = None, file: str | None = None
    ) -> None:
        self.lines = re.split(r"\r\n|\r|\n", source.rstrip("\r\n"))  # as Python counts them
        self.cell_id = cell_id
        self.count = count
        self.file = file


class Site:
    """An operation in the code. Its operands are listed in the order that Python evaluates them."""

    __slots__ = (
        "flattens", "keywords", "kind", "line", "name", "names", "operator", "script",
        "temporaries", "text", "writes",
    )  # fmt: skip

    def __init__(self, kind: Kind, name: str, script: Script, line: int) -> None:
        self.kind = kind
        self.name = name  # of the method, attribute, operator or accessor (such as "loc")
        self.script = script
        self.line = line
        self.keywords: tuple[str | None, ...] = ()  # for each operand: None, a name, "*" or "**"
        self.names: tuple[str, ...] = ()  # the variables that it mentions, or binds
        self.operator = ""  # of an augmented assignment
        self.writes: tuple[str, ...] = ()  # the variables that a loop may assign or change
        self.temporaries: frozenset[str] = frozenset()  # that a loop sets before it reads them
        self.flattens = False  # a comprehension that takes apart what each turn computes
        self.text: Callable[[], str] = str  # the code of a loop, which iterates over `ITERABLE`


ITERABLE = "_leaklint_iterable"


# polars methods that read a generator of expressions to its end.
TAKE_GENERATORS = ("with_columns", "select", "agg")


class Echo:
    """Repeats what a generator gave to a call, once that is over. The call gets `given`."""

    def __init__(self, generator: GeneratorType[Any, Any, Any]) -> None:
        self.names = generator.gi_code.co_names
        self.given, self._copy = tee(generator)

    def __iter__(self) -> Echo:
        return self

    def __next__(self) -> Any:
        return next(self._copy)


class Sites(dict[int, Site]):
    """The sites of the code that can still run, by the number that is written into it."""

    _numbers = count()

    def adder(self, added: list[int]) -> Callable[[Site], int]:
        """A function that gives each site its number, and lists that in `added`."""

        def add(site: Site) -> int:
            added.append(number := next(self._numbers))
            self[number] = site
            return number

        return add

    def forget(self, numbers: list[int]) -> None:
        for number in numbers:
            del self[number]


class Place(NamedTuple):
    """A site, and the calls that led there, innermost first."""

    site: Site
    callers: tuple[Site, ...] = ()

    @property
    def sites(self) -> tuple[Site, ...]:
        return (self.site, *self.callers)

    @property
    def run(self) -> Script:
        """The run of the cell that it all began in."""
        return self.sites[-1].script

    def is_replaced(self, by: Script) -> bool:
        """Whether it lies in an earlier run of the same cell."""
        return self.run is not by and self.run.cell_id == by.cell_id


class Operation:
    """An operation under way. It holds its operands only until it ends."""

    __slots__ = ("callers", "instance", "note", "operands", "site", "traced")

    def __init__(self, site: Site, callers: tuple[Site, ...]) -> None:
        self.site = site
        self.callers = callers
        self.operands: list[Any] = []
        self.traced = False  # whether the callee's own operations are being reported
        self.instance: Any = None  # being built by a traced `__init__`
        self.note: Any = None  # the observer's

    @property
    def place(self) -> Place:
        return Place(self.site, self.callers)


class Loop(Operation):
    """A loop or comprehension. After some turns it cools: the rest runs as plain Python."""

    __slots__ = ("cooled", "iterator", "length", "reader", "turns")

    def __init__(self, site: Site, callers: tuple[Site, ...], reader: Any) -> None:
        super().__init__(site, callers)
        self.reader = reader
        self.iterator: Any = ()
        self.length: int | None = None  # of what it runs over, if that is known
        self.turns = 0
        self.cooled = False

    def variables(self) -> dict[str, Any]:
        """What the loop's variables hold now."""
        return captured(self.reader)


def captured(function: Any) -> dict[str, Any]:
    """The variables that a function reads from outside, as far as they are bound."""
    found: dict[str, Any] = {}
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if type(constant) is type(code)]
        found |= {n: function.__globals__[n] for n in code.co_names if n in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            found[name] = cell.cell_contents
        except ValueError:
            found.pop(name, None)
    return found


class Observer(Protocol):
    """What the tracer reports to."""

    progress: int  # goes up with each fit; loops and functions that make progress stay traced

    def before(self, operation: Operation) -> None: ...
    def after(self, operation: Operation, result: Any) -> None: ...
    def bind(self, site: Site, value: Any) -> None: ...
    def enter(self, loop: Loop) -> None: ...
    def turn(self, loop: Loop, item: Any) -> None: ...
    def is_full(self, loop: Loop) -> bool: ...  # it has no room for further turns
    def branch(self, loop: Loop, place: Place, test: Any) -> None: ...
    def leave(self, loop: Loop, result: Any) -> None: ...


class Listener(Protocol):
    """What the tracer tells when it cannot follow the code."""

    def fault(self, error: Exception, place: Place) -> None: ...
    def skipped(self, place: Place, reason: str) -> None: ...
    def release(self, array: Any) -> None: ...
