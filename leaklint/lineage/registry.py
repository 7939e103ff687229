"""Which value each live object is. It keeps no table, array or estimator alive."""

from __future__ import annotations

import sys
import weakref
from collections.abc import Iterable
from itertools import islice
from typing import Any

from leaklint.lineage.values import Value

_SHARED = (bool, int, str, bytes, type(None))


class Registry:
    def __init__(self) -> None:
        self._weak: dict[int, tuple[weakref.ref[Any], Value]] = {}
        # Numbers and lists of them take no weak reference. They are dropped once only we hold them.
        self._strong: dict[int, tuple[Any, Value]] = {}
        self._prune_at = 1000
        # Python shares small objects, so these are known only in passing, or by their variable.
        self._passing: dict[int, tuple[Any, Value]] = {}
        self._named: dict[str, tuple[Any, Value]] = {}

    def get(self, thing: Any) -> Value | None:
        key = id(thing)
        found = self._weak.get(key) or self._strong.get(key) or self._passing.get(key)
        return found[1] if found else None

    def knows_any(self, things: Iterable[Any]) -> bool:
        keys = set(map(id, things))
        return not all(known.keys().isdisjoint(keys) for known in (self._strong, self._passing))

    def add(self, thing: Any, value: Value, shared: bool = False) -> None:
        key = id(thing)
        if type(thing).__weakrefoffset__:
            self._weak[key] = weakref.ref(thing, lambda _: self._weak.pop(key, None)), value
        elif shared or issubclass(type(thing), _SHARED) or type(thing).__name__.startswith("bool"):
            self._passing[key] = thing, value
        elif _is_light(thing):
            self._strong[key] = thing, value
            if len(self._strong) > self._prune_at:
                self.prune()
        else:
            self._passing[key] = thing, value

    def forget(self, thing: Any) -> None:
        self._weak.pop(id(thing), None)
        self._strong.pop(id(thing), None)

    def name(self, name: str, thing: Any) -> None:
        """Note that a variable was bound."""
        if (passing := self._passing.get(id(thing))) and _is_light(thing):
            self._named[name] = passing
        else:
            self._named.pop(name, None)

    def recall(self, names: tuple[str, ...]) -> None:
        """These variables are about to be read."""
        if self._named:
            for name in names:
                if entry := self._named.get(name):
                    self._passing[id(entry[0])] = entry

    def end_statement(self) -> None:
        self._passing.clear()

    def prune(self) -> None:
        # Two references are ours: the entry and the argument.
        self._strong = {
            key: entry for key, entry in self._strong.items() if sys.getrefcount(entry[0]) > 2
        }
        self._prune_at = 1000 + 2 * len(self._strong)

    def alive(self, at_each_end: int | None = None) -> list[tuple[Any, Value]]:
        entries = list(self._weak.values())
        if at_each_end:
            del entries[at_each_end:-at_each_end]
        found = [(reference(), value) for reference, value in entries]
        return [(thing, value) for thing, value in found if thing is not None]


def _is_light(thing: Any, depth: int = 3) -> bool:
    """Whether holding it keeps no table alive. Long containers are judged by their start."""
    kind = type(thing)
    if kind in (dict, list, tuple):
        items = islice(thing.values() if kind is dict else thing, 32)
        return depth > 0 and all(_is_light(item, depth - 1) for item in items)
    numpy_scalar = kind.__module__ == "numpy" and not kind.__weakrefoffset__
    return numpy_scalar or issubclass(kind, (float, complex, range, *_SHARED))
