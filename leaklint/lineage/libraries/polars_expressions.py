"""polars expressions: which columns they read, and what they take from other rows.

An expression is read as a tree, through its `meta` methods and its text. It is never run again
if it holds a function of the user's or draws at random.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import field, replace
from types import GeneratorType
from typing import Any, Literal

import numpy as np

from leaklint.lineage import general
from leaklint.lineage.call import Call, statistics_in
from leaklint.lineage.freezing import Freezer
from leaklint.lineage.marks import NONE, Marks, Windowed, entered, origins, vague
from leaklint.lineage.mends import Extend
from leaklint.lineage.rows import Origin, Rows
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Step, Value, values_in
from leaklint.records import comparable, mutable, record
from leaklint.trace.sites import TAKE_GENERATORS, Echo

Effect = Literal["reduces", "rescales", "back", "ahead", "moves"]
_REDUCES = general.REDUCERS | general.words("product nan_max nan_min pearson_correlation")
_RESCALES = general.RESCALERS | general.words("bin_quantiles bin_ranks")
_SHIFTS = general.words("shift shift_and_fill diff pct_change")
_MOVES = general.words(
    "sort sort_by shuffle sample reverse filter gather gather_every slice head tail unique explode "
    "drop_nulls drop_nans top_k bottom_k value_counts first last"
)
_COUNTS = general.words("len count n_unique sum")


def effect_of(name: str, settings: str) -> Effect | None:
    """What a method takes from other rows. `settings` is its options, written out in any way."""
    settings = settings.lower()
    if name in _REDUCES:
        return "reduces"
    if name in _RESCALES:
        return "rescales"
    if name in _SHIFTS:
        return "ahead" if re.search(r"-\d", settings) else "back"
    if name.startswith(("rolling_", "ewm_", "cum_")):
        return "ahead" if re.search(r"(center|reverse)\W+true", settings) else "back"
    if name.startswith(("fill_null", "forward_fill", "backward_fill", "interpolate")):
        strategy = re.search(rf"strategy\W+({'|'.join(_FILLS)})", settings)
        way = strategy[1] if strategy else name.partition("_")[0]
        return _FILLS.get(way)
    return "moves" if name in _MOVES else None


_FILLS: dict[str, Effect] = {
    "mean": "rescales",
    "min": "rescales",
    "max": "rescales",
    "forward": "back",
    "backward": "ahead",
    "interpolate": "ahead",
}


def is_expression(thing: Any) -> bool:
    return isinstance(thing, sys.modules["polars"].Expr)


def calls_back(thing: Any) -> bool:
    return is_expression(thing) and "python_udf" in str(thing)


def is_repeatable(thing: Any) -> bool:
    """Whether an argument can be used again with no trace, and to the same effect."""
    if is_expression(thing):
        return not re.search(r"python_udf|\.(shuffle|sample)\w*\(", str(thing))
    return not isinstance(thing, Iterator)


@record
class Node:
    """One operation of an expression. Its receiver is the first of its operands."""

    expression: Any
    name: str = ""
    effect: Effect | None = None
    operands: tuple[Node, ...] = ()
    columns: tuple[str, ...] = ()  # for a leaf; a selector stands for several

    def walk(self) -> Iterator[Node]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @property
    def is_statistic(self) -> bool:
        """Whether it gives one value for all rows."""
        if self.effect == "reduces" or self.name in _COUNTS | {"first", "last"}:
            return True
        by_row = self.columns or self.name == "over"
        return not by_row and all(operand.is_statistic for operand in self.operands)

    @property
    def moves(self) -> bool:
        """Whether its values leave their rows."""
        if self.is_statistic or self.name == "over":
            return self.name == "over" and self.operands[0].moves
        return self.effect == "moves" or any(operand.moves for operand in self.operands)


def parse(expression: Any, frame: Any) -> Node:
    polars = sys.modules["polars"]
    if expression.meta.is_column():
        return Node(expression, columns=(expression.meta.output_name(),))
    text, operands = str(expression), expression.meta.pop()[::-1]
    if not operands:
        if text == "len()" or expression.meta.is_literal() or not text.startswith(("cs.", "[")):
            return Node(expression, "len" if text == "len()" else "")
        names = polars.LazyFrame(schema=frame.collect_schema()).select(expression).collect_schema()
        return Node(expression, columns=tuple(names))
    rest = text.removeprefix(str(operands[0]))
    name = match[1] if (match := re.match(r"\.([\w.]+)\(", rest)) else ""
    if name.startswith(("rolling_", "cum_", "fill_null_with")) and "python_udf" not in text:
        # The text leaves these options out. They come last, after those of the operands.
        rest += expression.meta.serialize(format="json").rpartition('"function":')[2]
    nodes = tuple(parse(operand, frame) for operand in operands)
    return Node(expression, name, effect_of(name, rest), nodes)


@comparable
class Given:
    """One argument of `select` and its like: live, frozen, and the name that it is given."""

    live: Any
    frozen: Any
    alias: str | None = None


def arguments(call: Call, named: bool = True) -> list[Given]:
    """The arguments after the receiver, with lists spread out."""
    found = []
    for live, frozen in zip(call.args[1:], call.step.args[1:], strict=True):
        if not isinstance(live, list | tuple):
            found.append(Given(live, frozen))
        elif isinstance(frozen, list | tuple):
            found += map(Given, live, frozen)
        else:
            found += [Given(item, call.tape.registry.get(item) or frozen) for item in live]
    keywords = call.kwargs.items() if named else ()
    return found + [Given(live, call.step.kwargs[name], name) for name, live in keywords]


def outputs(given: Given, frame: Any) -> tuple[Node, list[str]]:
    """An argument's tree, and the names of the columns that it makes."""
    polars, live = sys.modules["polars"], given.live
    if not isinstance(live, str) and not is_expression(live):
        name = getattr(live, "name", "literal")
        return Node(None), [name if given.alias is None else given.alias]
    expression = polars.col(live) if isinstance(live, str) else live
    node = parse(expression, frame)
    if given.alias is not None:
        return node, [given.alias]
    if not expression.meta.has_multiple_outputs() or calls_back(expression):
        # To work out a schema, polars may try the user's function.
        if (name := expression.meta.output_name(raise_if_undetermined=False)) is not None:
            return node, [name]
        if calls_back(expression):
            return node, list(next((n.columns for n in node.walk() if n.columns), ()))
    empty = polars.LazyFrame(schema=frame.collect_schema())
    return node, empty.select(expression).collect_schema().names()


def read_generators(call: Call) -> None:
    """Put lists in the place of generators. Statistics that were taken inside one are not seen."""
    hidden = any(isinstance(live, GeneratorType) for live in call.args[1:])
    if echoes := [live for live in call.args if isinstance(live, Echo)]:
        freeze = Freezer(call.tape)
        call.args = [list(live) if isinstance(live, Echo) else live for live in call.args]
        call.step.args = (call.step.args[0], *map(freeze, call.args[1:]))
        call.step.obstacle = freeze.obstacle
        text = " ".join(str(each.live) for each in arguments(call) if is_expression(each.live))
        named = _REDUCES.intersection(name for echo in echoes for name in echo.names)
        hidden = any(f".{name}(" not in text for name in named)
    if hidden and call.name in TAKE_GENERATORS:
        call.tape.gap(call.place, "statistics inside a generator are not seen; use a list")


def group_codes(keys: Any) -> Positions:
    """A code for each row of a frame of keys."""
    return np.unique(keys.hash_rows().to_numpy(), return_inverse=True)[1]


@record
class Scope:
    """The rows that an operation looks at: all of them, or under `over` those of a group."""

    rows: Rows
    groups: Positions | None = None
    keys: frozenset[Origin] = NONE
    order: Positions | None = None


@mutable
class Lesson:
    """The columns that one call learned within one scope. They are refitted as one step."""

    step: Step
    scope: Scope
    sources: dict[str, str | None] = field(default_factory=dict)  # the one column each comes from
    counts: bool = True


class Reader:
    """Works out the marks of the columns that expressions make from a table."""

    def __init__(self, call: Call, table: Value, frame: Any, scope: Scope, apart: bool) -> None:
        self.call = call
        self.table = table
        self.frame = frame
        self.scope = scope
        self.apart = apart  # whether what is learned gets steps of its own
        self.lessons: dict[Scope, Lesson] = {}
        self._scopes: dict[str, Scope] = {}
        self._output = "", 0, 1

    def marks(self, given: Given, node: Node, names: Sequence[str]) -> dict[str, Marks]:
        values = list(values_in(given.frozen))
        outside = statistics_in(value for value in values if value.rows is None)
        brought = entered(outside, self.call.step).union(*(v.marks for v in values if v.rows))
        found = {}
        for position, name in enumerate(names):
            self._output = name, position, len(names)
            taught = {scope: len(lesson.sources) for scope, lesson in self.lessons.items()}
            found[name] = self._marks(node, self.scope) | brought
            new = [e for s, e in self.lessons.items() if len(e.sources) > taught.get(s, 0)]
            read = self._by_row(node)
            for lesson in new:
                is_mapping = len(new) == 1 and len(read) <= 1
                lesson.sources[name] = next(iter(read), "") if is_mapping else None
        return found

    def _leaf(self, node: Node) -> Sequence[str]:
        _, position, count = self._output
        return [node.columns[position]] if len(node.columns) == count else node.columns

    def _by_row(self, node: Node) -> set[str]:
        """The columns whose value in a row bears on the result in that row."""
        if node.is_statistic:
            return set()
        operands = node.operands[:1] if node.name == "over" else node.operands
        return set(self._leaf(node)).union(*map(self._by_row, operands))

    def _marks(self, node: Node, scope: Scope) -> Marks:
        if node.name == "over":
            return self._marks(node.operands[0], self._over(node))
        marks = self.table.columns.named(self._leaf(node))
        marks = marks.union(*(self._marks(operand, scope) for operand in node.operands))
        counted = node.name in _COUNTS and scope.groups is not None
        if node.effect in ("reduces", "rescales") or counted:
            reads = NONE if node.name in ("len", "count") else origins(marks)
            kept = marks if node.effect == "rescales" else vague(marks)
            return kept | self._learned(node, reads, scope)
        if node.effect == "back" or node.effect == "ahead":
            fills = node.name.startswith(("fill_null", "interpolate"))
            window = self._window(window_name(node.name, node.effect), node.effect, scope)
            return (marks if fills else vague(marks)) | {window}
        return vague(marks) if node.effect == "moves" else marks

    def _learned(self, node: Node, reads: frozenset[Origin], scope: Scope) -> Marks:
        call = self.call
        if scope not in self.lessons:
            step = Step(call.place, call.name, None) if self.apart else call.step
            self.lessons[scope] = Lesson(step, scope)
        lesson = self.lessons[scope]
        lesson.sources[self._output[0]] = None
        lesson.counts &= node.name in _COUNTS
        learned = general.learned_from(call, reads, scope.rows, scope.groups, scope.keys)
        name = node.name.removesuffix("_with_strategy")
        learned = replace(learned, step=lesson.step, name=f"{name}()")
        if not self.apart:
            return frozenset({learned})
        marks = entered([learned], lesson.step)
        if scope.groups is None:
            return marks
        return marks | {self._window("a summary of the whole group", "whole", scope)}

    def _window(
        self, name: str, reach: Literal["back", "ahead", "whole"], scope: Scope
    ) -> Windowed:
        rows, groups = scope.rows, scope.groups
        if scope.order is not None and groups is not None:
            rows, groups = rows.take(scope.order), groups[scope.order]
        return Windowed(self.call.step, name, reach, rows, groups)

    def _over(self, node: Node) -> Scope:
        text = str(node.expression).removeprefix(str(node.operands[0].expression))
        keys = [operand.expression for operand in node.operands[1:]]
        if not all(map(is_repeatable, keys)):
            return self.scope
        if text not in self._scopes:
            order = None
            if "order_by:" in text:
                order = self.frame.select(keys.pop().arg_sort()).to_series().to_numpy()
            named = [key.alias(str(position)) for position, key in enumerate(keys)]
            read = [name for key in keys for name in key.meta.root_names()]
            self._scopes[text] = Scope(
                self.scope.rows,
                group_codes(self.frame.select(named)) if read else None,
                origins(self.table.columns.named(read)),
                None if order is None else order.astype(np.intp),
            )
        return self._scopes[text]

    def set_apart(self, result: Any) -> None:
        """Make the learned columns in steps of their own, which can be refitted on fewer rows."""
        call, step, parts = self.call, self.call.step, []
        whole = Part(step.name, None)
        for lesson in self.lessons.values():
            names = [name for name in lesson.sources if name in result.columns]
            sources = {name: lesson.sources[name] for name in names}
            inputs = Step(call.place, "select", _inputs, (self.table, sources))
            own = lesson.step
            own.action = replace(whole, names=tuple(names))
            own.args, own.kwargs = (Value(inputs, self.table.rows), *step.args), step.kwargs
            own.trusted, own.obstacle, own.seconds = step.trusted, step.obstacle, step.seconds
            own.mend = Extend(lesson.scope.groups, lesson.counts)
            if None in sources.values() or not all(result[n].dtype.is_numeric() for n in names):
                own.recorded = call.tape.snapshots.of(result.select(names))
                own.obstacle = "this expression cannot be applied to new rows"
            parts.append(Value(own, self.table.rows))
        if parts:
            step.action, step.args = whole, (parts, *step.args)


def window_name(method: str, effect: Effect) -> str:
    if effect == "ahead" and method.startswith("rolling"):
        return "a centred window"
    return f"{method.removesuffix('_with_strategy')}()"


def _inputs(frame: Any, sources: dict[str, str | None]) -> Any:
    """For each learned column, under its name, the one that it is a mapping of."""
    import polars as pl

    numbers = pl.repeat(0.0, pl.len())
    return frame.select(**{name: source or numbers for name, source in sources.items()})


@comparable
class Part:
    """Some columns of a method's result; or without names, the result with such parts put in."""

    method: str
    names: tuple[str, ...] | None

    def __call__(self, parts: Any, frame: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = getattr(frame, self.method)(*args, **kwargs)
        if self.names is not None:
            return result.select(self.names)
        return result.with_columns(column for part in parts for column in part.get_columns())
