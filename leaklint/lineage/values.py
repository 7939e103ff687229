"""The tape: values, and the steps that made them.

There is no list of steps. A value holds its step, and a step its inputs, so whatever no variable
or score descends from is freed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import field
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any

from leaklint.lineage.marks import NONE, Columns, Learned, Marks, lifted
from leaklint.packing import packs
from leaklint.records import mutable

if TYPE_CHECKING:
    from leaklint.lineage.events import Score
    from leaklint.lineage.rows import Rows
    from leaklint.lineage.snapshots import Snapshot
    from leaklint.lineage.tables import Positions
    from leaklint.trace.sites import Place

Stop = Callable[["Step"], bool] | None
_keys = count(1)


class Step:
    """A call that can be made again: `action(*args, **kwargs)`, with values in place of data."""

    # What a worker needs. The rest stays in the kernel.
    _SENT = (
        "key", "name", "action", "args", "kwargs", "changes", "random", "recorded", "trusted",
        "seconds", "mend", "obstacle",
    )  # fmt: skip
    __slots__ = (*_SENT, "_inputs", "place", "signature")

    def __init__(
        self,
        place: Place,
        name: str,
        action: Callable[..., Any] | None,
        args: Iterable[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> None:
        self.key = next(_keys)
        self.place = place
        self.name = name
        self.action = action
        self.args = tuple(args)
        self.kwargs = kwargs or {}
        self.changes = False  # whether its result is its first argument, changed in place
        self.random: Any = None  # NumPy's global random state, if the step drew from it
        self.recorded: Snapshot | None = None  # its result, where that is safer than calling again
        self.trusted = True  # whether it runs nothing but known numerical libraries
        self.seconds = 0.0
        self.mend: Any = None  # what `measure` must know to refit it, beyond its arguments
        self.obstacle: str | None = None  # why it cannot be made again
        self.signature: int | None = None
        self._inputs: tuple[Any, Any, list[Value]] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        state = {name: getattr(self, name) for name in self._SENT}
        return object.__new__, (Step,), (None, state | {"_inputs": None})

    @property
    def inputs(self) -> list[Value]:
        """The values among its arguments, which may be replaced but never changed in place."""
        known = self._inputs
        if known is None or known[0] is not self.args or known[1] is not self.kwargs:
            known = self._inputs = self.args, self.kwargs, [*values_in((self.args, self.kwargs))]
        return known[2]


class Value:
    """What is known of an object: a table if it has rows, and otherwise a statistic."""

    __slots__ = (
        "columns", "detail", "fitted", "handle", "index", "path", "rows", "shape", "step",
        "transposed",
    )  # fmt: skip

    def __init__(
        self,
        step: Step,
        rows: Rows | None = None,
        columns: Columns | None = None,
        path: tuple[Any, ...] = (),
    ) -> None:
        self.step = step
        self.path = path  # where it lies within the step's result
        self.rows = rows
        self.columns = columns or Columns()
        self.index: Any = None  # pandas' row labels
        self.shape: tuple[int, int] | None = None  # to notice a change that was not seen
        self.transposed = False
        self.handle = False  # a view such as `groupby(...)` or `.str`, which stands for its table
        self.fitted: Fitted | None = None
        self.detail: Any = None  # for the handlers of the library that made it

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"transposed": self.transposed, "handle": self.handle}
        return Value, (self.step, self.rows, None, self.path), (None, state)

    @property
    def marks(self) -> Marks:
        return self.columns.marks

    @property
    def known_rows(self) -> Rows:
        """The rows of a value that is known to be a table."""
        assert self.rows is not None
        return self.rows


@mutable
class InnerFolds:
    """How an estimator divides its own training rows."""

    name: str
    make: Callable[[], list[tuple[Positions, Positions]]]


@mutable
class Search:
    """What it takes to judge a search's best score, should that be read."""

    tuning: Learned
    candidates: int
    groups: Any
    random: Any  # a private generator, in the state that the search began with
    score: Score | None = None


@packs("label_values")
@mutable
class Fitted:
    """What an estimator was fitted on."""

    learned: Learned
    features: Value
    labels: Value | None
    estimator: Any = None  # as it was before the fit
    label_values: Any = None
    used: Columns | None = None  # the features' columns, less those that it drops unread
    extra: Marks = NONE  # statistics that set its parameters, or that stopped it early
    parts: tuple[tuple[str, bool], ...] = ()  # its own steps that learn, and whether from labels
    inner: tuple[InnerFolds, ...] = ()
    searches: bool = False  # whether it is, or holds, a search over settings
    search: Search | None = None
    marks: dict[Any, Learned] = field(default_factory=dict)  # that its transforms have given out

    @property
    def read(self) -> Columns:
        return self.used or self.features.columns

    @cached_property
    def statistics(self) -> Marks:
        """The statistics upstream of it."""
        return lifted(self.read.history | self.extra)


class Holder:
    """An argument that holds other arguments, such as a function and the variables it reads."""

    held: dict[str, Any]

    def build(self, held: dict[str, Any]) -> Any:
        raise NotImplementedError


def values_in(argument: Any) -> Iterator[Value]:
    kind = type(argument)
    if kind is Value:
        yield argument
    elif kind is tuple or kind is list:
        for item in argument:
            yield from values_in(item)
    elif kind is dict:
        for item in argument.values():
            yield from values_in(item)
    elif kind is slice:
        yield from values_in((argument.start, argument.stop, argument.step))
    elif isinstance(argument, Holder):
        yield from values_in(argument.held)


def upstream(values: Iterable[Value], stop: Stop = None) -> dict[int, Step]:
    """The steps behind some values, by their keys. It looks no further than those to `stop` at."""
    found: dict[int, Step] = {}
    waiting = [value.step for value in values]
    while waiting:
        step = waiting.pop()
        if step.key not in found:
            found[step.key] = step
            if not (stop and stop(step)):
                waiting += [value.step for value in step.inputs]
    return found


def ancestry(values: Iterable[Value], stop: Stop = None) -> list[Step]:
    """The same steps, each after its inputs."""
    found = upstream(values, stop)
    ordered: dict[int, Step] = {}
    for first in sorted(found):
        path = [found[first]]
        while path:
            keys = (value.step.key for value in path[-1].inputs)
            if (key := next((k for k in keys if k in found and k not in ordered), None)) is None:
                step = path.pop()
                ordered[step.key] = step
            else:
                path.append(found[key])
    return list(ordered.values())
