"""Turn live arguments into ones that a step can keep: values, constants and private copies."""

from __future__ import annotations

import copy
import datetime
import sys
from enum import Enum
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from leaklint.lineage import tables
from leaklint.lineage.actions import Callback, Lazy, Missing
from leaklint.lineage.copying import UncopyableError, is_users, private_copy
from leaklint.lineage.values import Value
from leaklint.packing import Packed
from leaklint.trace.lookup import fields_of
from leaklint.trace.sites import captured
from leaklint.trace.twins import is_local

if TYPE_CHECKING:
    from leaklint.lineage.tape import Tape

# Libraries that only compute. Nothing else is run again unless the user asks for it.
NUMERICAL = frozenset({
    "builtins", "operator", "_operator", "math", "statistics", "itertools", "functools",
    "collections", "copy", "datetime", "re", "numpy", "scipy", "pandas", "polars", "sklearn",
    "imblearn", "category_encoders", "feature_engine", "statsmodels", "xgboost", "lightgbm",
    "leaklint",
})  # fmt: skip
_IMPURE = frozenset({"open", "input", "exec", "eval", "__import__", "get_ipython", "globals"})
_ATOMS = (
    type(None), bool, int, float, complex, str, bytes, range, type(...), np.generic, np.dtype,
    datetime.date, datetime.timedelta,
)  # fmt: skip
_SCALARS = frozenset({type(None), bool, int, float, str})
MOST_DATA = 10**6  # bytes of tables within an object that is copied whole
LONGEST_CONTAINER = 2000  # past this, items are taken to be plain data
DEEPEST = 8


class Freezer:
    """Freezes the arguments of one step, and notes what it met on the way."""

    def __init__(self, tape: Tape, names: tuple[str, ...] = ()) -> None:
        self.tape = tape
        self.names = names
        self.trusted = True
        self.obstacle: str | None = None
        self.callbacks: list[FunctionType] = []
        self.found_value = False

    def __call__(self, thing: Any, depth: int = 0) -> Any:
        kind = type(thing)
        value = self.tape.value_of(thing)
        if value is None and tables.is_data(thing):
            value = self.tape.adopt(thing, self.names)
        if value is not None:
            self.found_value = True
            return value
        if issubclass(kind, _ATOMS):
            return thing
        if depth > DEEPEST:
            return self._missing(thing)
        if kind in (list, tuple):
            return self._sequence(thing, depth)
        if kind in (dict, set, frozenset):
            return self._keyed(thing, depth)
        if kind is slice:
            return slice(self(thing.start), self(thing.stop), self(thing.step))
        if kind.__name__ in ("dict_keys", "dict_values", "dict_items"):
            return self(list(thing), depth)
        if kind is FunctionType and is_local(thing.__code__.co_filename):
            return self._callback(thing, depth)
        if kind is partial:
            return Lazy(
                partial, self((thing.func, *thing.args), depth + 1), self(thing.keywords, depth + 1)
            )
        owner = thing.__self__ if kind in (MethodType, BuiltinFunctionType) else None
        if owner is not None and not issubclass(type(owner), ModuleType | type):
            return Lazy(getattr, (self(owner, depth + 1), thing.__name__), {})
        return self._object(thing)

    def _sequence(self, items: Any, depth: int) -> Any:
        kind = type(items)
        if len(items) > LONGEST_CONTAINER and self.tape.value_of(items[0]) is None:
            plain = issubclass(type(items[0]), (*_ATOMS, list, tuple))
            return kind(items) if plain else self._missing(items)
        if len(items) > 8 and self._are_constants(items):
            return kind(items)
        return kind([self(item, depth + 1) for item in items])

    def _keyed(self, items: Any, depth: int) -> Any:
        """Keys are kept as they are, and the user's own objects would be kept alive and hashed."""
        kinds = set(map(type, items)) - _SCALARS
        if any(is_users(kind) and not issubclass(kind, Enum | tuple) for kind in kinds):
            return self._missing(items)
        if type(items) is not dict:
            return type(items)(items)
        if len(items) > LONGEST_CONTAINER and issubclass(type(next(iter(items.values()))), _ATOMS):
            return dict(items)
        return {key: self(item, depth + 1) for key, item in items.items()}

    def _are_constants(self, items: Any) -> bool:
        return _SCALARS.issuperset(map(type, items)) and not self.tape.registry.knows_any(items)

    def _callback(self, function: FunctionType, depth: int) -> Any:
        code = function.__code__
        if function in self.callbacks:
            return Missing("recursive function")
        self.callbacks.append(function)
        self.trusted &= _IMPURE.isdisjoint(code.co_names)
        variables = {n: v for n, v in captured(function).items() if v is not function}
        variables |= {
            "<defaults>": function.__defaults__,
            "<keyword defaults>": function.__kwdefaults__,
        }
        return Callback(code, self(variables, depth + 1))

    def _object(self, thing: Any) -> Any:
        kind = type(thing)
        is_module = issubclass(kind, ModuleType)
        library = thing.__name__.partition(".")[0] if is_module else tables.library_of(thing)
        self.trusted &= library in NUMERICAL
        if is_estimator(thing):
            return self._estimator(thing)
        if is_module or issubclass(kind, type | FunctionType | BuiltinFunctionType | np.ufunc):
            return thing
        if tables.kind_of(thing) == "labels" and library == "pandas" and hasattr(thing, "names"):
            return thing  # an index never changes
        if library not in NUMERICAL or hasattr(kind, "__next__"):
            return self._missing(thing)
        return self._copy(thing, MOST_DATA)

    def _estimator(self, estimator: Any) -> Any:
        """A copy of an estimator whose fit, if any, was not seen."""
        kind = type(estimator)
        if any(tables.library_of(part) not in NUMERICAL for part in parts_of(estimator)):
            self.trusted = False
            if not hasattr(kind, "get_params") and not is_users(kind):
                return self._missing(estimator)
        return self._copy(estimator, float("inf"))

    def _copy(self, thing: Any, most_data: float) -> Any:
        try:
            return private_copy(thing, most_data)
        except UncopyableError:
            return self._missing(thing)

    def _missing(self, thing: Any) -> Missing:
        what = type(thing).__name__
        self.obstacle = self.obstacle or f"it depends on a {what} that cannot be copied"
        return Missing(what)


def is_estimator(thing: Any) -> bool:
    kind = type(thing)
    return hasattr(kind, "fit") or hasattr(kind, "fit_resample")


def parts_of(estimator: Any, depth: int = 0) -> list[Any]:
    """An estimator, and the estimators and functions that it was built from."""
    found = [estimator]
    settings = fields_of(estimator).items() if depth < DEEPEST else ()
    waiting = [
        item
        for name, item in settings
        if type(item) not in _SCALARS and not name.endswith("_") and name[0] != "_"
    ]
    for item in waiting:
        if type(item) in (list, tuple) and len(item) < 100:
            waiting += item
        elif is_estimator(item):
            found += parts_of(item, depth + 1)
        elif type(item) is FunctionType:
            found.append(item)
    return found


def unfitted(estimator: Any) -> Any:
    """A copy to fit again, without what the estimator has learned so far."""
    parts = parts_of(estimator)
    fields = (name for part in parts for name in fields_of(part))
    has_learned = any(name.endswith("_") or name == "_Booster" for name in fields)
    # Cloning builds each part anew, which would run the user's `__init__` a second time.
    if not has_learned or any(is_users(type(part)) for part in parts):
        return estimator
    if isinstance(cv := getattr(estimator, "cv", None), str) and cv == "prefit":
        return estimator  # it needs the fit of the model inside it
    if hasattr(type(estimator), "get_params") and "sklearn.base" in sys.modules:
        return sys.modules["sklearn.base"].clone(estimator)
    return estimator


def thaw(argument: Any, resolve: Any) -> Any:
    """The live argument again, with each value looked up by `resolve`."""
    kind = type(argument)
    if kind is Value:
        return resolve(argument)
    if kind is tuple or kind is list:
        return kind(thaw(item, resolve) for item in argument)
    if kind is dict:
        return {key: thaw(item, resolve) for key, item in argument.items()}
    if kind is Packed:
        return argument.unpack()
    if kind is slice:
        return slice(*thaw((argument.start, argument.stop, argument.step), resolve))
    if kind in (Callback, Lazy):
        return argument.build(thaw(argument.held, resolve))
    if isinstance(argument, (*_ATOMS, ModuleType, np.ndarray, Missing)) or tables.kind_of(argument):
        return argument
    return copy.deepcopy(argument)  # estimators and random generators change when they are used
