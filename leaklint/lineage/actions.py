"""Python's own operations as functions, so that steps can repeat them in a worker."""

from __future__ import annotations

import builtins
import operator
from copy import deepcopy
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

from leaklint.lineage import tables
from leaklint.lineage.values import Holder
from leaklint.records import comparable
from leaklint.trace.sites import ITERABLE


@comparable
class Method:
    name: str

    def __call__(self, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(owner, self.name)(*args, **kwargs)


@comparable
class Operator:
    name: str

    def __call__(self, *operands: Any) -> Any:
        if self.name in ("in", "not in"):
            return (operands[0] in operands[1]) == (self.name == "in")
        return getattr(operator, f"__{self.name}__")(*operands)


@comparable
class GetItem:
    accessor: str = ""

    def __call__(self, owner: Any, key: Any) -> Any:
        return (getattr(owner, self.accessor) if self.accessor else owner)[key]


@comparable
class SetItem:
    accessor: str = ""
    operator: str = ""

    def __call__(self, owner: Any, key: Any, value: Any) -> None:
        target = getattr(owner, self.accessor) if self.accessor else owner
        target[key] = Operator(self.operator)(target[key], value) if self.operator else value


CALLEE = "<callee>"


def call(*args: Any, **kwargs: Any) -> Any:
    """Call a function that is itself one of the step's arguments, under the name `CALLEE`."""
    return kwargs.pop(CALLEE)(*args, **kwargs)


def take(table: Any, positions: tables.Positions, index: Any = None) -> Any:
    """Rows as they were chosen the first time, however the values have changed since."""
    taken = tables.take(table, positions)
    return taken if index is None else taken.set_axis(index)


def nth(iterable: Any, position: int) -> Any:
    return next(item for turn, item in enumerate(iterable) if turn == position)


class Callback(Holder):
    """A function of the user's, with the variables that it read at the time."""

    def __init__(self, code: CodeType, held: dict[str, Any]) -> None:
        self.code = code
        self.held = held

    def build(self, held: dict[str, Any]) -> FunctionType:
        scope = {"__builtins__": builtins, "__name__": "__main__"} | held
        cells = tuple(
            CellType(held[name]) if name in held else CellType() for name in self.code.co_freevars
        )
        function = FunctionType(self.code, scope, None, held.get("<defaults>"), cells)
        function.__kwdefaults__ = held.get("<keyword defaults>")
        scope.setdefault(self.code.co_name, function)
        return function


class Lazy(Holder):
    """An iterator, made afresh each time since using it uses it up."""

    def __init__(self, function: Any, args: Any, kwargs: Any) -> None:
        self.function = function
        self.held = {"args": args, "kwargs": kwargs}

    def build(self, held: dict[str, Any]) -> Any:
        return self.function(*held["args"], **held["kwargs"])


@comparable
class Block:
    """A loop or a comprehension, run as a whole on copies of the variables that it changes."""

    code: str
    writes: tuple[str, ...]
    is_expression: bool

    def __call__(self, iterable: Any, variables: dict[str, Any]) -> Any:
        scope = variables | {
            n: deepcopy(variables[n])
            for n in self.writes
            if n in variables and not _shared(variables[n])
        }
        scope[ITERABLE] = iterable
        if self.is_expression:
            return eval(self.code, scope)
        exec(self.code, scope)
        return {name: scope[name] for name in self.writes if name in scope}


def _shared(thing: Any) -> bool:
    return isinstance(thing, ModuleType | Missing)


@comparable
class Missing:
    """Stands for an object that could not be kept."""

    what: str
