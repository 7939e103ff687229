"""Private copies of estimators and other objects, made without running the user's code."""

from __future__ import annotations

import copy
import gc
import sys
from numbers import Number
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

from leaklint.lineage import tables
from leaklint.trace.twins import is_local

# What copying, sending or dropping an object would call.
_HOOKS = (
    "__deepcopy__", "__reduce__", "__reduce_ex__", "__getstate__", "__setstate__", "__new__",
    "__getnewargs__", "__getnewargs_ex__", "__getattr__", "__getattribute__", "__del__",
    "__hash__", "__setitem__", "__sklearn_clone__",
)  # fmt: skip
_LEAVES = (type, ModuleType, FunctionType, BuiltinFunctionType, CodeType, str, Number)
MOST_PARTS = 200_000


class UncopyableError(Exception):
    pass


def private_copy(thing: Any, most_data: float = float("inf")) -> Any:
    """A deep copy, unless that would run the user's code or copy more bytes of tables than this."""
    seen, waiting, harmless = set(), [thing], set()
    while waiting:
        part = waiting.pop()
        kind = type(part)
        if issubclass(kind, _LEAVES) or id(part) in seen:
            continue
        seen.add(id(part))
        if len(seen) > MOST_PARTS or (kind not in harmless and _has_hooks(kind)):
            raise UncopyableError
        harmless.add(kind)
        if not tables.is_data(part):
            waiting += gc.get_referents(part)
        elif (most_data := most_data - tables.size_of(part)) < 0:
            raise UncopyableError
    try:
        return copy.deepcopy(thing)
    except Exception as error:
        raise UncopyableError from error


def is_users(kind: type) -> bool:
    """Whether a class was written in the notebook or in a local module."""
    module = sys.modules.get(kind.__module__)
    file = vars(module).get("__file__") if module else None
    return kind.__module__ == "__main__" or (file is not None and is_local(file))


def _has_hooks(kind: type) -> bool:
    methods = (vars(base).get(name) for base in kind.__mro__ if is_users(base) for name in _HOOKS)
    functions = (getattr(method, "__func__", method) for method in methods)
    return any(type(f) is FunctionType and is_local(f.__code__.co_filename) for f in functions)
