"""The hooks that rewritten code calls. Each hands its value back, and none lets an error out."""

from __future__ import annotations

import ast
import operator
import sys
import weakref
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from types import FunctionType, GeneratorType, MethodType, SimpleNamespace, WrapperDescriptorType
from typing import Any

from leaklint.trace.compiling import UntraceableError, rewritten
from leaklint.trace.lookup import in_classes, initialiser, static_attribute
from leaklint.trace.quiet import OwnWarnings
from leaklint.trace.rewrite import Rewriter
from leaklint.trace.sites import (
    TAKE_GENERATORS,
    Echo,
    Listener,
    Loop,
    Observer,
    Operation,
    Place,
    Script,
    Site,
    Sites,
)
from leaklint.trace.twins import Twins, calling, is_lambda

# How often one loop or function is traced in a cell, counted from the last fit.
SHORT_LOOP, OPEN_LOOP, LONG_LOOP, CALLS = 256, 64, 8, 64
DEEPEST_CALL = 12


class Tracer:
    """Tracks the operations under way, and reports them to the observer."""

    truth = staticmethod(operator.truth)  # has no frame, so its errors are the user's

    def __init__(self, observer: Observer, listener: Listener) -> None:
        self.observer = observer
        self._listener = listener
        self._sites = Sites()
        self._of_cell: list[int] = []
        self.twins = Twins(self._sites)
        self.slots: dict[int, Any] = {}  # the parts of an unpacking, on their way to their targets
        self.unpark = self.slots.pop
        self._open: list[tuple[int, int, Operation]] = []  # frame, site number, operation
        self._spent: dict[object, tuple[int, int]] = {}  # the progress, and the turns since
        self._resized: set[int] = set()

    def instrument(self, tree: ast.Module, script: Script, offset: int) -> ast.Module:
        """Rewrite a cell, whose tree starts `offset` lines into the script."""
        self.twins.remember(tree, script, offset)
        body = []
        for statement in tree.body:
            rewriter = Rewriter(script, offset, self._sites.adder(self._of_cell))
            try:
                body.append(rewritten(statement, rewriter))
            except UntraceableError as reason:
                body.append(statement)
                place = Place(Site("opaque", "", script, statement.lineno + offset))
                self._listener.skipped(place, f"this statement {reason}, so it was not followed")
        return ast.Module(body, tree.type_ignores)

    @property
    def current(self) -> Operation | None:
        """The innermost operation under way."""
        return self._open[-1][2] if self._open else None

    def finish(self) -> None:
        """Let go of everything from the cell that has ended."""
        self._sites.forget(self._of_cell)
        for held in (self._of_cell, self._open, self._spent, self._resized, self.slots):
            held.clear()

    # Operations

    def tap(self, number: int, index: int, operand: Any) -> Any:
        """An operand has been evaluated. After the last one, the operation is about to run."""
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
            if index == 0 and site.kind in ("call", "method"):
                operand = self._callee(operation, operand)
            elif site.kind == "method" and _is_called_back(operation, index):
                operand = self._twin(operation, operand) or self._relay(operation, operand)
            elif type(operand) is GeneratorType and _takes_generator(operation):
                operation.operands[-1] = echo = Echo(operand)
                operand = echo.given
            if index == len(site.keywords) - 1:
                self._start(operation)
        except Exception as error:
            self._listener.fault(error, operation.place)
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
        frame = sys._getframe(1)
        here, callers = id(frame), set()
        while frame.f_back:
            frame = frame.f_back
            callers.add(id(frame))
        while self._open:
            owner, _, operation = self._open[-1]
            if owner in callers or (owner == here and operation.site.kind == "loop"):
                break
            self._close(None)

    # Loops

    def begin(self, number: int, reader: Any) -> None:
        """A `while` loop or an opaque expression starts."""
        self._enter(id(sys._getframe(1)), number, None, reader)

    def head(self, number: int, iterable: Any, reader: Any) -> Any:
        """The first turns. Built from C iterators, so that no frame of ours calls the user's."""
        loop = self._enter(id(sys._getframe(1)), number, iterable, reader)
        if (iterator := _iterator(iterable)) is None:
            return iterable  # for Python to raise its own error
        loop.iterator = iterator
        loop.length = length = _length(iterable)
        limit = OPEN_LOOP if length is None else SHORT_LOOP if length <= SHORT_LOOP else LONG_LOOP
        if type(iterable) is GeneratorType and iterable.gi_code.co_name == "iterrows":
            limit = LONG_LOOP
        warm = iter(partial(self._warm, loop, limit), False)
        return map(partial(self._turn, loop), warm, iterator)

    def rest(self, number: int) -> Any:
        """The turns that are left, for the plain copy."""
        loop = self._loop(number)
        iterator, loop.iterator = loop.iterator, ()
        if not loop.cooled or loop.length is not None:
            return iterator if loop.cooled else ()
        loop.cooled = False  # until it turns out that there is another turn
        return chain(map(partial(_resume, loop), islice(iterator, 1)), iterator)

    def warm(self, number: int) -> bool:
        """Whether a `while` loop's next turn is traced."""
        return self._warm(self._loop(number), OPEN_LOOP)

    def cooled(self, number: int) -> bool:
        return self._loop(number).cooled

    def branch(self, number: int, test: Any) -> Any:
        loop = next((op for *_, op in reversed(self._open) if isinstance(op, Loop)), None)
        if loop is not None:
            place = Place(self._sites[number], self._callers())
            self._tell(self.observer.branch, place, loop, place, test)
        return test

    def join(self, number: int, head: Any, rest: Any) -> Any:
        """The result of a comprehension from its two halves, or of an opaque expression."""
        result = rest
        if type(head) is list and rest:
            rest[:0] = head
        elif head is not None:
            result = head
            if rest:
                head |= rest
        self._leave(id(sys._getframe(1)), number, result)
        return result

    def leaving(self, number: int) -> _AtExit:
        """The context of a loop, which ends it however it is left."""
        return _AtExit(partial(self._leave, id(sys._getframe(1)), number))

    # Bookkeeping

    def _leave(self, frame: int, number: int, result: Any = None) -> None:
        if self._find(frame, number):
            self._close(result)

    def _callers(self) -> tuple[Site, ...]:
        if not self._open:
            return ()
        top = self._open[-1][2]
        running = top.traced and len(top.operands) == len(top.site.keywords)
        return (top.site, *top.callers) if running else top.callers

    def _find(self, frame: int, number: int) -> Operation | None:
        """The operation under way at this site. Any above it were cut short by an error."""
        for owner, site, operation in reversed(self._open):
            if site == number and owner == frame:
                while self._open[-1][2] is not operation:
                    self._close(None)
                return operation
        return None

    def _loop(self, number: int) -> Loop:
        loop = self._find(id(sys._getframe(2)), number)
        assert isinstance(loop, Loop)
        return loop

    def _start(self, operation: Operation) -> None:
        site, operands = operation.site, operation.operands
        if site.name == "resize" and site.kind == "method" and self._release(operands[0]):
            self._open.pop()
            return
        self._tell(self.observer.before, operation.place, operation)
        # pandas counts references to the object that changes, to warn of chained assignment.
        if site.kind == "setitem":
            index = 0 if site.operator else 1
        elif site.kind == "method" and ("inplace" in site.keywords or site.name == "update"):
            index = 0
        else:
            return
        if type(operands[index]).__weakrefoffset__:
            operands[index] = weakref.ref(operands[index])

    def _release(self, thing: Any) -> bool:
        """NumPy will not resize an array in place while anything refers to it, even weakly."""
        if type(thing).__module__ != "numpy":
            return False
        self._resized.add(id(thing))
        self._listener.release(thing)
        return True

    def _end(self, frame: int, number: int, result: Any) -> Any:
        if (operation := self._find(frame, number)) is None:
            return result
        self._open.pop()
        if operation.instance is not None:
            result = operation.instance
        self._tell(self.observer.after, operation.place, operation, result)
        return result

    def _enter(self, frame: int, number: int, iterable: Any, reader: Any) -> Loop:
        loop = Loop(self._sites[number], self._callers(), reader)
        self._open.append((frame, number, loop))
        loop.operands.append(iterable)
        self._tell(self.observer.enter, loop.place, loop)
        loop.operands.clear()
        return loop

    def _close(self, result: Any) -> None:
        """Drop the innermost operation. The observer hears of the end of every loop."""
        if isinstance(loop := self._open.pop()[2], Loop):
            loop.iterator = ()
            self._tell(self.observer.leave, loop.place, loop, result)
            loop.reader = loop.note = None

    def _turn(self, loop: Loop, _: bool, item: Any) -> Any:
        self._tell(self.observer.turn, loop.place, loop, item)
        return item

    def _warm(self, loop: Loop, limit: int) -> bool:
        loop.cooled = loop.turns != loop.length and (
            not self._allows(loop.site, limit) or self.observer.is_full(loop)
        )
        loop.turns += not loop.cooled
        if loop.cooled and self._resized:
            for thing in loop.variables().values():
                if id(thing) in self._resized:
                    self._release(thing)
        return not loop.cooled

    def _allows(self, what: object, limit: int) -> bool:
        progress = self.observer.progress
        since, spent = self._spent.get(what, (progress, 0))
        spent = spent + 1 if since == progress else 1
        self._spent[what] = progress, spent
        return spent <= limit

    def _tell(self, hook: Callable[..., None], place: Place, *arguments: Any) -> None:
        try:
            with OwnWarnings():
                hook(*arguments)
        except Exception as error:
            self._listener.fault(error, place)

    # Twins

    def _twin(self, operation: Operation, function: Any) -> Any:
        if type(function) is MethodType:
            twin = self._twin(operation, function.__func__)
            return twin and MethodType(twin, function.__self__)
        if type(function) is partial:
            twin = self._twin(operation, function.func)
            return twin and partial(twin, *function.args, **function.keywords)
        if len(operation.callers) >= DEEPEST_CALL or (twin := self.twins.of(function)) is None:
            return None
        if not self._allows(id(function.__code__), CALLS):
            return None
        operation.traced = True
        return twin

    def _relay(self, operation: Operation, function: Any) -> Any:
        """`lambda trial: objective(trial, X)` has no twin, but it can call those of others."""
        if operation.site.name != "optimize" or not is_lambda(function):
            return function
        scope = function.__globals__
        twins = {n: self._twin(operation, scope.get(n)) for n in function.__code__.co_names}
        return calling(function, {name: twin for name, twin in twins.items() if twin})

    def _callee(self, operation: Operation, operand: Any) -> Any:
        """What to call in place of the user's function, or to look the user's method up on."""
        name = operation.site.name
        function = static_attribute(operand, name) if name else operand
        if type(function) in (FunctionType, MethodType, partial):
            twin = self._twin(operation, function)
        elif twin := self._twin(operation, initialiser(function)):
            operation.instance = object.__new__(function)
            twin = MethodType(twin, operation.instance)
        elif not hasattr(type(function), "__get__"):
            twin = self._twin(operation, in_classes(type(function).__mro__, "__call__"))
            twin = twin and MethodType(twin, function)
        if twin is None:
            return operand
        return SimpleNamespace(**{name: twin}) if name else twin


class _AtExit:
    """Lighter than `contextlib`'s, which would also touch the error that passes through."""

    def __init__(self, callback: Callable[[], None]) -> None:
        self._callback = callback

    def __enter__(self) -> None: ...

    def __exit__(self, *_: object) -> None:
        self._callback()


def _resume(loop: Loop, item: Any) -> Any:
    loop.cooled = True
    return item


def _takes_generator(operation: Operation) -> bool:
    site, library = operation.site, type(operation.operands[0]).__module__.partition(".")[0]
    return library == "polars" and site.name in TAKE_GENERATORS and not any(site.keywords)


def _is_called_back(operation: Operation, index: int) -> bool:
    """Whether a library calls this argument at once and in this thread, so a twin will do."""
    site = operation.site
    if site.name not in ("pipe", "assign", "optimize"):
        return False
    library = type(operation.operands[0]).__module__.partition(".")[0]
    if site.name == "optimize":
        threaded = site.keywords.count(None) > 4 or not {"n_jobs", "*", "**"}.isdisjoint(
            site.keywords
        )
        return library == "optuna" and index == 1 and not threaded
    first = index == 1 and site.keywords[1] is None
    return library in ("pandas", "polars") and (first or site.name == "assign")


def _iterator(iterable: Any) -> Iterator[Any] | None:
    """An iterator that can be looped over twice, although `__iter__` runs only once."""
    classes = type(iterable).__mro__
    method = in_classes(classes, "__iter__")
    if method is not None and type(method) is not WrapperDescriptorType:
        return chain(iterable)
    try:
        iterator: Iterator[Any] = iter(iterable)
    except Exception:
        return None
    return iterator


def _length(iterable: Any) -> int | None:
    """The length, where asking for it has no cost and no effect."""
    kind = type(iterable)
    built_in = type(in_classes(kind.__mro__, "__len__")) is WrapperDescriptorType
    if built_in or (kind.__module__.startswith("pandas") and hasattr(kind, "shape")):
        try:
            return len(iterable)
        except (OverflowError, TypeError, ValueError):
            pass
    return None
