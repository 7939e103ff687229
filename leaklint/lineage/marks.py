"""What columns and statistics remember of how they came about."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar

from leaklint.lineage.rows import Origin, Rows, Source
from leaklint.lineage.tables import Positions, are_views, view_of
from leaklint.records import record

if TYPE_CHECKING:
    from leaklint.lineage.events import Score
    from leaklint.lineage.values import Fitted, Step, Value
    from leaklint.trace.sites import Place

Marks = frozenset[Any]
NONE: Marks = frozenset()
Kind = Literal["statistic", "model", "search", "choice"]
T = TypeVar("T")


@record
class Learned:
    """A statistic: what a step learned from some rows."""

    step: Step
    name: str
    rows: Rows
    reads: frozenset[Origin]
    place: Place
    kind: Kind = "statistic"
    groups: Positions | None = None  # if it was learned for each group of rows apart
    keys: frozenset[Origin] = NONE  # what the groups go by


class Entered(NamedTuple):
    """A statistic, and the step at which it came into a table."""

    learned: Learned
    step: Step


@record
class Predicted:
    """A model's output for some rows."""

    fitted: Fitted
    step: Step
    features: Value
    cross_validated: bool = False

    @property
    def rows(self) -> Rows:
        assert self.features.rows is not None
        return self.features.rows


@record
class Windowed:
    """Values brought from other rows, by a lag, a window or a fill."""

    step: Step
    name: str
    reach: Literal["back", "ahead", "whole"]
    rows: Rows
    groups: Positions | None


class Scored(NamedTuple):
    """A number that is, or comes from, a score."""

    score: Score


class Cutoff(NamedTuple):
    """A threshold that predictions were compared with."""

    value: float


def only(marks: Iterable[Any], kind: type[T]) -> list[T]:
    return [mark for mark in marks if type(mark) is kind]


def origins(marks: Iterable[Any]) -> frozenset[Origin]:
    return frozenset(only(marks, Origin))


def vague(marks: Marks) -> Marks:
    """For a column that may or may not come from these: no source column is claimed for it."""
    return marks - origins(marks)


def lifted(marks: Iterable[Any]) -> Marks:
    """The marks that pass from a table to a statistic of it."""
    kept: set[Any] = set()
    for mark in marks:
        if type(mark) is Entered:
            kept.add(mark.learned)
        elif type(mark) is Predicted:
            kept |= lifted(mark.features.columns.history) | mark.fitted.statistics
            kept |= NONE if mark.cross_validated else {mark.fitted.learned}
        elif type(mark) in (Learned, Scored):
            kept.add(mark)
    return frozenset(kept)


def entered(marks: Iterable[Any], step: Step) -> Marks:
    """The marks that pass from a statistic into a table."""
    return frozenset(Entered(mark, step) for mark in lifted(marks) if type(mark) is Learned)


class Untouched(Sequence[Marks]):
    """A source's marks, made on demand: a set for each gene would slow Python's collector."""

    def __init__(self, source: Source) -> None:
        self.source = source

    def __len__(self) -> int:
        return self.source.width

    def __getitem__(self, column: Any) -> Any:
        return frozenset((Origin(self.source, range(self.source.width)[column]),))

    def __iter__(self) -> Iterator[Marks]:
        return map(frozenset, zip(map(Origin, repeat(self.source), range(len(self)))))


class Columns:
    """The marks of each column. Those in `common` are on all of them."""

    def __init__(
        self,
        own: Sequence[Marks] = (),
        labels: Any = None,
        common: Marks = NONE,
        chosen: Marks = NONE,
    ) -> None:
        self.own = own  # empty if the columns are not told apart
        self.labels = view_of(labels)
        self.common = common
        self.chosen = chosen  # the statistics that decided which columns these are

    @cached_property
    def marks(self) -> Marks:
        return self.common.union(self.chosen, chain.from_iterable(self.own))

    @cached_property
    def origins(self) -> frozenset[Origin]:
        return origins(self.marks)

    @cached_property
    def history(self) -> Marks:
        """All but the origins, of which a wide table has far more."""
        return self.marks - self.origins

    @cached_property
    def positions(self) -> dict[Any, int]:
        labels = () if self.labels is None or not self.own else list(self.labels)
        return {label: position for position, label in enumerate(labels)}

    def of(self, position: int) -> Marks:
        return self.common.union(self.chosen, self.own[position] if self.own else NONE)

    def named(self, labels: Iterable[Any]) -> Marks:
        """The marks of the columns so named, or of all if a name is not known."""
        found = [self.positions.get(label) for label in labels]
        return NONE.union(*(vague(self.marks) if p is None else self.of(p) for p in found))

    def pick(self, positions: Iterable[int], labels: Any = None) -> Columns:
        if not self.own:
            return Columns((), labels, vague(self.common), self.chosen)
        return Columns([self.own[p] for p in positions], labels, self.common, self.chosen)

    def plus(self, marks: Marks, chosen: Marks = NONE) -> Columns:
        if not marks and not chosen:
            return self
        return Columns(self.own, self.labels, self.common | marks, self.chosen | chosen)

    def relabelled(self, labels: Any) -> Columns:
        return Columns(self.own, labels, self.common, self.chosen)

    def mapped(self, change: Any) -> Columns:
        """With each set of marks passed through a function."""
        own = [change(marks) for marks in self.own]
        return Columns(own, self.labels, change(self.common), change(self.chosen))

    def spread(self, width: int) -> list[Marks]:
        """Each column's marks in full."""
        shared = self.common | self.chosen
        if len(self.own) != width:
            return [self.marks if width == 1 else vague(self.marks)] * width
        return [marks | shared for marks in self.own] if shared else list(self.own)

    def shaped(self, width: int, labels: Any) -> Columns:
        """These marks on the columns of a result: by name, or else by position, or else on all."""
        if are_views(self.labels, labels) and len(self.own) == width:
            return self
        if labels is not None and self.positions:
            found = [self.positions.get(label) for label in labels]
            if None not in found:
                return self.pick(found, labels)  # type: ignore[arg-type]
            if len(self.own) != width:
                kept = set(found)
                gone = [marks for p, marks in enumerate(self.own) if p not in kept]
                new = gone[0] if len(gone) == 1 else vague(NONE.union(*gone))
                own = [new if position is None else self.own[position] for position in found]
                return Columns(own, labels, self.common, self.chosen)
        if len(self.own) == width:
            return Columns(self.own, labels, self.common, self.chosen)
        return Columns((), labels, self.common.union(*self.own), self.chosen)

    def merged(self, other: Columns) -> Columns:
        """Column by column, with the marks of another set of the same shape."""
        if self.own and other.own and self.own is not other.own:
            own: Sequence[Marks] = [a | b for a, b in zip(self.own, other.own, strict=True)]
        else:
            own = self.own or other.own
        return Columns(own, self.labels, self.common | other.common, self.chosen | other.chosen)
