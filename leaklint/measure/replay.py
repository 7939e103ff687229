"""Run steps again. This happens in a worker, on its own copy of everything."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sized
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from leaklint.lineage import actions, tables
from leaklint.lineage.freezing import parts_of, thaw
from leaklint.lineage.mends import Stitch
from leaklint.lineage.values import Step, Value, ancestry
from leaklint.measure import guard, memo

Override = Callable[["Replay", Step], Any]
Resolve = Callable[[Value], Any]
PAST_BUDGET = "its data is past the memory budget (LeakLint.memory_budget)"


class Unmeasurable(Exception):
    """The reason that a size cannot be given, in words that are safe to show."""


def is_recorded(step: Step) -> bool:
    """Whether its whole result is on record, so that it need not run again."""
    if step.recorded is None or step.recorded.data is None:
        return False
    return not isinstance(step.mend, Stitch)  # the record lacks the fitted transformer


def obstacle_of(step: Step) -> str | None:
    """Why a step cannot be run, if it cannot."""
    if step.action is None and not step.obstacle:
        return PAST_BUDGET if step.recorded else "a step on the way cannot be repeated"
    return step.obstacle


def address(value: Value) -> tuple[int, tuple[Any, ...]]:
    return value.step.key, value.path


class Replay:
    """The results of steps, as they were or with some steps and values replaced.

    A changed replay runs only what lies downstream of its changes, and asks `base` for the rest.
    """

    def __init__(
        self,
        base: Replay | None = None,
        steps: Mapping[int, Override] | None = None,
        values: Mapping[Value, Any] | None = None,
    ) -> None:
        self.base = base
        self.results: dict[int, Any] = {}
        self._steps = steps or {}
        self._values = {address(value): given for value, given in (values or {}).items()}
        self._changed: dict[int, bool] = {}
        # The global random state before each fit, so that a leaky fit and its honest one share it.
        self._states: dict[int, Any] = base._states if base else {}

    def __call__(self, value: Value) -> Any:
        if address(value) in self._values:
            return self._values[address(value)]
        return part_at(self.result(value.step), value.path)

    def result(self, step: Step) -> Any:
        if self.base and not self.is_changed(step):
            return self.base.result(step)
        waiting = [step]  # a stack rather than recursion, since chains can be long
        while waiting:
            if waiting[-1].key in self.results:
                waiting.pop()
            elif missing := self._missing(waiting[-1]):
                waiting += reversed(missing)
            else:
                ready = waiting.pop()
                self.results[ready.key] = self._make(ready)
        if hasattr(self.results[step.key], "__next__"):  # an iterator is good for one use
            return self.results.pop(step.key)
        return self.results[step.key]

    def unmended(self, step: Step) -> Any:
        """What a step would give in this replay if it were not itself replaced."""
        if self.base and not any(map(self._differs, step.inputs)):
            return self.base.result(step)
        return self.run(step)

    def run(self, step: Step, resolve: Resolve | None = None) -> Any:
        """One step, on inputs that `resolve` may have altered."""
        if (obstacle := obstacle_of(step)) or step.action is None:
            raise Unmeasurable(obstacle)
        refusals = len(guard.refused)
        try:
            args, kwargs = thaw((step.args, step.kwargs), resolve or self)
            if step.action is actions.nth:
                self._check_turns(step.args[0], args[0])
            self._restore_random(step)
            return memo.result(step, args, kwargs, partial(_call, step, step.action, args, kwargs))
        finally:
            # The user's code may catch the refusal, and carry on with something made up.
            if not step.trusted and len(guard.refused) > refusals:
                raise Unmeasurable(guard.REASON)

    def is_changed(self, step: Step) -> bool:
        if step.key not in self._changed:
            for each in ancestry([Value(step)], stop=lambda each: each.key in self._changed):
                if each.key not in self._changed:
                    replaced = each.key in self._steps
                    self._changed[each.key] = replaced or any(map(self._differs, each.inputs))
        return self._changed[step.key]

    def _differs(self, value: Value) -> bool:
        return address(value) in self._values or self.is_changed(value.step)

    def _missing(self, step: Step) -> list[Step]:
        if self.base is None and is_recorded(step):
            return []
        inputs = (value.step for value in step.inputs if address(value) not in self._values)
        ours = (each for each in inputs if self.base is None or self.is_changed(each))
        return [each for each in ours if each.key not in self.results]

    def _make(self, step: Step) -> Any:
        if step.key in self._steps:
            return self._steps[step.key](self, step)
        if self.base is None and step.recorded and is_recorded(step):
            return step.recorded.data
        return self.run(step)

    def _restore_random(self, step: Step) -> None:
        if (state := step.random or self._states.get(step.key)) is not None:
            np.random.set_state(state)
        elif step.name == "fit" and self.base is None:  # it goes on from the fold before
            self._states[step.key] = np.random.get_state()
        elif step.name == "fit":
            np.random.seed(step.key)

    def _check_turns(self, iterated: Value, items: Any) -> None:
        """The tape holds a loop turn by turn, so it cannot make more turns or fewer."""
        if self.base and isinstance(items, Sized) and len(items) != len(self.base(iterated)):
            raise Unmeasurable("a loop on the way would make another number of turns")


def part_at(result: Any, path: tuple[Any, ...]) -> Any:
    for key in path:
        result = result[key]
    return result


def _call(step: Step, action: Callable[..., Any], args: tuple[Any, ...], kwargs: Any) -> Any:
    if not step.trusted or step.name.endswith("transform"):  # these may write into their inputs
        args = tuple(tables.copy_of(each) if tables.is_data(each) else each for each in args)
    for part in parts_of(args[0]) if step.name == "fit" else ():
        if tables.library_of(part) == "catboost":  # it keeps a log in a folder of its own
            part.set_params(allow_writing_files=False)
    if not step.changes:
        return action(*args, **kwargs)
    first = tables.copy_of(args[0]) if tables.is_data(args[0]) else deepcopy(args[0])
    action(first, *args[1:], **kwargs)
    return first
