"""A table as it would be if some choices of rows on the way to it had not been made."""

from __future__ import annotations

from collections.abc import Callable, Set
from copy import copy
from functools import cache
from typing import Any

from leaklint.lineage import actions
from leaklint.lineage.mends import Stitch
from leaklint.lineage.values import Step, Value
from leaklint.measure.replay import Replay, part_at


def tables_in(step: Step) -> list[Value]:
    return [value for value in step.inputs if value.rows is not None]


def steps_since(ends: list[Value], is_narrowed: Callable[[Value], bool]) -> set[int]:
    """The steps behind these tables, for as far back as their rows are narrowed."""
    found: set[int] = set()
    waiting = list(ends)
    while waiting:
        value = waiting.pop()
        if value.step.key not in found and is_narrowed(value):
            found.add(value.step.key)
            waiting += tables_in(value.step)
    return found


def widened(replay: Replay, end: Value, since: Set[int], start: Callable[[Value], Any]) -> Any:
    """Run the steps in `since` with all rows let through. `start` gives the tables before them."""

    @cache
    def resolve(value: Value) -> Any:
        step = value.step
        if value.rows is None:
            return replay(value)
        if step.key not in since:
            return start(value)
        first = tables_in(step)[0]
        if step.name == "fit_resample":
            return resolve(tables_in(step)[value.path[0]])
        if step.action in (actions.take, actions.nth) or step.name == "get_group":
            return ungrouped(resolve(first))
        if isinstance(step.mend, Stitch):
            return replay.result(step)[0].transform(resolve(first))
        if isinstance(step.action, actions.GetItem) and not (
            first.rows and first.rows.same(value.rows)
        ):
            if type(key := step.args[1]) is not tuple:
                return resolve(first)
            step = with_arguments(step, first, (slice(None), *key[1:]))
        return part_at(replay.run(step, resolve), value.path)

    return resolve(end)


def ungrouped(table: Any) -> Any:
    """The table behind a groupby, or the table itself."""
    return table.obj if hasattr(type(table), "ngroup") else table


def with_arguments(step: Step, *args: Any) -> Step:
    changed = copy(step)
    changed.args = args
    return changed
