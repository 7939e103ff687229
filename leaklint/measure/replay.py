"""Run steps again. This happens in a worker, on its own copy of everything."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np

from leaklint.lineage import tables
from leaklint.lineage.freezing import thaw
from leaklint.lineage.values import Step, Value, ancestry

Override = Callable[["Replay", Step], Any]


class Unmeasurable(Exception):
    """The reason that a size cannot be given, in words that are safe to show."""


class Replay:
    """The results of steps, as they were or with some of them changed.

    A changed replay reruns only what lies downstream of its changes, and takes the rest from `base`.
    """

    def __init__(
        self,
        base: Replay | None = None,
        steps: Mapping[int, Override] | None = None,
        values: Mapping[Value, Any] | None = None,
        kept: frozenset[int] = frozenset(),
    ) -> None:
        self.base = base
        self.steps = steps or {}
        self.values = {(v.step.key, v.path): given for v, given in (values or {}).items()}
        self.kept = kept  # steps that stay as they were, although they lie downstream
        self.results: dict[int, Any] = {}
        self.states: dict[int, Any] = {}  # the global random state before each step
        self._changed: dict[int, bool] = {}

    def __call__(self, value: Value) -> Any:
        if (value.step.key, value.path) in self.values:
            return self.values[value.step.key, value.path]
        result = self.result(value.step)
        for key in value.path:
            result = result[key]
        return result

    def result(self, step: Step) -> Any:
        if self.base is not None and not self._is_changed(step):
            return self.base.result(step)
        if step.key not in self.results:
            for earlier in self._needed(step):
                override = self.steps.get(earlier.key)
                self.results[earlier.key] = (
                    override(self, earlier) if override else self.run(earlier)
                )
        if hasattr(self.results[step.key], "__next__"):  # an iterator is good for one use
            return self.results.pop(step.key)
        return self.results[step.key]

    def run(self, step: Step, resolve: Callable[[Value], Any] | None = None) -> Any:
        """One step, on inputs that `resolve` may have altered."""
        if (
            self.base is None
            and step.recorded is not None
            and (step.recorded.data is not None or step.action is None)
        ):
            if step.recorded.data is None:
                raise Unmeasurable("its data is past the memory budget (LeakLint.memory_budget)")
            return step.recorded.data
        if step.obstacle or step.action is None:
            raise Unmeasurable(step.obstacle or "a step on the way cannot be repeated")
        args, kwargs = thaw((step.args, step.kwargs), resolve or self)
        if step.changes:
            first = args[0]
            copied = first.copy() if tables.kind_of(first) == "pandas" else deepcopy(first)
            args = (copied, *args[1:])
        state = self.base.states.get(step.key, step.random) if self.base else step.random
        if state is not None:
            np.random.set_state(state)
        elif step.name.startswith("fit"):
            self.states[step.key] = np.random.get_state()
        result = step.action(*args, **kwargs)
        return args[0] if step.changes else result

    def _needed(self, step: Step) -> list[Step]:
        """The steps to run, in order. A loop rather than recursion, since chains can be long."""

        def settled(each: Step) -> bool:
            return each.key in self.results or (
                self.base is not None and not self._is_changed(each)
            )

        def stops(each: Step) -> bool:
            recorded = (
                self.base is None and each.recorded is not None and each.recorded.data is not None
            )
            return (
                settled(each)
                or recorded
                or (any(key == each.key for key, _ in self.values) and each is not step)
            )

        found = ancestry([Value(step)], stops)
        return [
            s
            for s in found
            if s is step or not (settled(s) or any(k == s.key for k, _ in self.values))
        ]

    def _is_changed(self, step: Step) -> bool:
        if step.key not in self._changed:
            for each in ancestry([Value(step)], lambda each: each.key in self._changed):
                if each.key not in self._changed:
                    inputs = (
                        self._changed[v.step.key] or (v.step.key, v.path) in self.values
                        for v in each.inputs
                    )
                    self._changed[each.key] = each.key not in self.kept and (
                        each.key in self.steps or any(inputs)
                    )
        return self._changed[step.key]
