"""The hooks that rewritten code calls. Each hands its value back, and none lets an error out."""

from __future__ import annotations

import ast
import inspect
import sys
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from operator import itemgetter
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from leaklint.trace.rewrite import Rewriter
from leaklint.trace.sites import Loop, Observer, Operation, Place, Script, Site
from leaklint.trace.twins import Twins

# How often one loop or function is traced in a cell, counted from the last fit.
SHORT_LOOP, OPEN_LOOP, LONG_LOOP, CALLS = 256, 64, 8, 64
DEEPEST_CALL = 12
CALLS_BACK = frozenset({"pipe", "assign", "optimize"})  # methods that may be handed a twin


class Tracer:
    """Tracks the operations under way, and reports them to the observer."""

    iter = staticmethod(iter)  # called from the user's frame, so that its errors are the user's

    def __init__(self, observer: Observer, fault: Callable[[Exception, Place], None]) -> None:
        self.observer = observer
        self._fault = fault
        self._sites: dict[int, Site] = {}
        self._numbers = count()
        self._of_cell: list[int] = []
        self._twins = Twins(self._register, self._forget)
        self._open: list[tuple[int, int, Operation]] = []  # frame, site number, operation
        self._spent: Counter[object] = Counter()
        self._progress: dict[object, int] = {}

    def instrument(self, tree: ast.Module, script: Script, offset: int) -> ast.Module:
        """Rewrite a cell, whose tree starts `offset` lines into the script."""

        def register(site: Site) -> int:
            self._of_cell.append(self._register(site))
            return self._of_cell[-1]

        self._twins.remember(tree, script, offset)
        return ast.Module(Rewriter(script, offset, register).block(tree.body), tree.type_ignores)

    @property
    def current(self) -> Operation | None:
        """The innermost operation under way."""
        return self._open[-1][2] if self._open else None

    def finish(self) -> None:
        """Let go of everything from the cell that has ended."""
        self._forget(self._of_cell)
        for held in (self._of_cell, self._open, self._spent, self._progress):
            held.clear()

    # Operations

    def tap(self, number: int, index: int, operand: Any) -> Any:
        frame = id(sys._getframe(1))
        if index == 0:
            operation = Operation(self._sites[number], self._callers())
            self._open.append((frame, number, operation))
        elif (found := self._find(frame, number)) is None:
            return operand
        else:
            operation = found
        site = operation.site
        operation.operands.append(operand)
        try:
            if site.kind in ("call", "method"):
                operand = (
                    self._callee(operation, operand)
                    if index == 0
                    else self._argument(operation, operand)
                )
            if index == len(site.keywords) - 1:
                self.observer.before(operation)
                _loosen(operation)
        except Exception as error:
            self._fault(error, operation.place)
        return operand

    def end(self, number: int, result: Any) -> Any:
        return self._end(id(sys._getframe(1)), number, result)

    def done(self, number: int, result: Any) -> None:
        self._end(id(sys._getframe(1)), number, result)

    def drop(self, value: Any) -> None:
        """Keeps an added statement from being echoed where IPython shows every expression."""

    def bind(self, number: int, value: Any) -> Any:
        site = self._sites[number]
        self._tell(self.observer.bind, Place(site), site, value)
        return value

    def unwind(self) -> None:
        """Drop the operations that an error cut short, and with them their operands."""
        frames, frame = set(), sys._getframe(1)
        here = id(frame)
        while frame := frame.f_back:  # type: ignore[assignment]
            frames.add(id(frame))
        while self._open:
            owner, _, operation = self._open[-1]
            if owner in frames or (owner == here and operation.site.kind == "loop"):
                break
            self._open.pop()

    # Loops

    def over(self, number: int, iterable: Any, reader: Any) -> Any:
        loop = Loop(self._sites[number], self._callers(), reader)
        loop.operands.append(iterable)
        self._open.append((id(sys._getframe(1)), number, loop))
        self._tell(self.observer.enter, loop.place, loop)
        return iterable

    def head(self, number: int, iterator: Iterator[Any]) -> Iterator[Any]:
        """The first turns. Built from C iterators, so no frame of ours calls the user's."""
        loop = self._loop(number)
        iterable = loop.operands.pop()
        sized = type(iterable).__module__.partition(".")[0] in ("builtins", "numpy", "pandas")
        length = (
            len(iterable)
            if sized and hasattr(type(iterable), "__len__") and _fits(iterable)
            else None
        )
        limit = OPEN_LOOP if length is None else SHORT_LOOP if length <= SHORT_LOOP else LONG_LOOP
        loop.iterator = iterator
        allowed = iter(partial(self._warm, loop, limit, length), False)
        return map(
            partial(self._turn, loop), map(itemgetter(1), zip(allowed, iterator, strict=False))
        )

    def warm(self, number: int) -> bool:
        """Whether a `while` loop's next turn is traced."""
        loop = self._loop(number)
        loop.iterator = True
        return self._warm(loop, OPEN_LOOP, None)

    def rest(self, number: int) -> Any:
        loop = self._loop(number)
        return loop.iterator if loop.cooled else ()

    def branch(self, number: int, test: Any) -> Any:
        loop = next((op for *_, op in reversed(self._open) if isinstance(op, Loop)), None)
        if loop is not None:
            place = Place(self._sites[number], self._callers())
            self._tell(self.observer.branch, place, loop, place, test)
        return test

    def join(self, number: int, head: Any, rest: Any) -> Any:
        if isinstance(head, list):
            head += rest
        elif isinstance(head, dict):
            head |= rest
        result = rest if head is None else head
        self._leave(id(sys._getframe(1)), number, result)
        return result

    def leave(self, number: int) -> None:
        self._leave(id(sys._getframe(1)), number, None)

    # Bookkeeping

    def _register(self, site: Site) -> int:
        number = next(self._numbers)
        self._sites[number] = site
        return number

    def _forget(self, numbers: list[int]) -> None:
        for number in numbers:
            self._sites.pop(number, None)

    def _callers(self) -> tuple[Site, ...]:
        if not self._open:
            return ()
        top = self._open[-1][2]
        running = top.traced and len(top.operands) == len(top.site.keywords)
        return (top.site, *top.callers) if running else top.callers

    def _find(self, frame: int, number: int) -> Operation | None:
        """The operation under way at this site. Any above it were cut short by an error."""
        for depth in range(len(self._open) - 1, -1, -1):
            owner, site, operation = self._open[depth]
            if site == number and owner == frame:
                del self._open[depth + 1 :]
                return operation
        return None

    def _loop(self, number: int) -> Loop:
        loop = self._find(id(sys._getframe(2)), number)
        assert isinstance(loop, Loop)
        return loop

    def _end(self, frame: int, number: int, result: Any) -> Any:
        if (operation := self._find(frame, number)) is None:
            return result
        self._open.pop()
        if operation.instance is not None:
            result = operation.instance
        self._tell(self.observer.after, operation.place, operation, result)
        return result

    def _leave(self, frame: int, number: int, result: Any) -> None:
        if isinstance(loop := self._find(frame, number), Loop):
            self._open.pop()
            self._tell(self.observer.leave, loop.place, loop, result)
            loop.iterator = loop.reader = loop.note = None

    def _turn(self, loop: Loop, item: Any) -> Any:
        self._tell(self.observer.turn, loop.place, loop, item)
        return item

    def _warm(self, loop: Loop, limit: int, length: int | None) -> bool:
        loop.cooled = loop.turns != length and not self._allows(loop.site, limit)
        loop.turns += not loop.cooled
        return not loop.cooled

    def _allows(self, what: object, limit: int) -> bool:
        if self._progress.get(what) != self.observer.progress:
            self._progress[what], self._spent[what] = self.observer.progress, 0
        self._spent[what] += 1
        return self._spent[what] <= limit

    def _tell(self, hook: Callable[..., None], place: Place, *arguments: Any) -> None:
        try:
            hook(*arguments)
        except Exception as error:
            self._fault(error, place)

    # Twins

    def _twin(self, operation: Operation, function: Any) -> Any:
        if type(function) is MethodType:
            twin = self._twin(operation, function.__func__)
            return twin and MethodType(twin, function.__self__)
        if len(operation.callers) >= DEEPEST_CALL or (twin := self._twins.of(function)) is None:
            return None
        if not self._allows(id(function.__code__), CALLS):
            return None
        operation.traced = True
        return twin

    def _callee(self, operation: Operation, operand: Any) -> Any:
        """What to call in place of the user's function, or to look the user's method up on."""
        name = operation.site.name
        function = static_attribute(operand, name) if name else operand
        if _plainly_built(function) and (init := self._twin(operation, function.__init__)):
            operation.instance = object.__new__(function)
            twin = MethodType(init, operation.instance)
        elif (twin := self._twin(operation, function)) is None:
            return operand
        return SimpleNamespace(**{name: twin}) if name else twin

    def _argument(self, operation: Operation, operand: Any) -> Any:
        site = operation.site
        library = type(operation.operands[0]).__module__.partition(".")[0]
        if site.name in CALLS_BACK and library in ("pandas", "polars", "optuna"):
            threaded = "n_jobs" in site.keywords or "**" in site.keywords
            return (not threaded and self._twin(operation, operand)) or operand
        return operand


def static_attribute(owner: Any, name: str) -> Any:
    """An attribute, bound if it is a method, found without running a property or `__getattr__`."""
    if isinstance(owner, ModuleType):
        return vars(owner).get(name)
    if type(owner) is super:
        return None
    kind = owner if isinstance(owner, type) else type(owner)
    if kind.__module__.startswith(("builtins", "numpy", "pandas")):
        return getattr(kind, name, None)
    found = inspect.getattr_static(owner, name, None)
    in_class = isinstance(owner, type) or name not in getattr(owner, "__dict__", ())
    if in_class and isinstance(found, FunctionType | staticmethod | classmethod):
        return found.__get__(None if isinstance(owner, type) else owner, kind)
    return found


def _plainly_built(kind: Any) -> bool:
    """Whether calling this class does no more than run `__init__` on a bare object."""
    return (
        isinstance(kind, type)
        and type(kind).__call__ is type.__call__
        and kind.__new__ is object.__new__  # type: ignore[comparison-overlap]
        and not hasattr(kind, "__del__")
        and not inspect.isabstract(kind)
    )


def _fits(iterable: Any) -> bool:
    """`len` overflows on a long enough range."""
    return type(iterable) is not range or not iterable[sys.maxsize - 1 :]


def _loosen(operation: Operation) -> None:
    """Hold a changing object weakly: pandas counts references to warn of chained assignment."""
    site = operation.site
    if site.kind == "setitem":
        index = 0 if site.operator else 1
    elif site.kind == "method" and (
        "inplace" in site.keywords or site.name in ("update", "resize")
    ):
        index = 0
    else:
        return
    if type(operation.operands[index]).__weakrefoffset__:
        operation.operands[index] = weakref.ref(operation.operands[index])
