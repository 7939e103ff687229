"""What the names of variables and columns tell."""

from __future__ import annotations

import re
from collections.abc import Collection
from typing import TYPE_CHECKING

from leaklint.lineage import tables
from leaklint.lineage.events import Event, Split

if TYPE_CHECKING:
    from leaklint.lineage.rows import Rows
    from leaklint.lineage.tape import Tape
    from leaklint.trace.sites import Script

_HELD_OUT = re.compile(
    r"(?:^|_)[xy]?(test(?:ing)?|te|val(?:id|idation)?|hold_?out|held_?out|external)(?:set|[xy])?(?=_|\d|$)"
)
_TRAINING = ("train", "training", "tr", "dev", "development", "derivation", "internal")


def _words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def is_held_out(name: str) -> bool:
    return bool(_HELD_OUT.search(_words(name))) and "train" not in name.lower()


def partner(name: str, names: Collection[str]) -> str | None:
    """The training variable that goes with a held-out one: `X_train` for `X_test`."""
    words = _words(name)
    if not is_held_out(name) or not (match := _HELD_OUT.search(words)):
        return None
    wanted = {words[: match.start(1)] + word + words[match.end(1) :] for word in _TRAINING}
    return next((other for other in names if _words(other) in wanted), None)


def named_splits(tape: Tape) -> list[Event]:
    """Splits that were written by hand, going by the variables that this cell has bound."""
    bound, tape.bound = tape.bound, {}
    if not any("tr" in name.lower() or is_held_out(name) for name in bound):
        return []
    scope = tape.namespace
    names = [n for n, thing in scope.items() if tables.is_data(thing) or tape.portions.get(thing)]
    splits: list[Split] = []
    cell = next(iter(bound.values())).run
    known = [event for event in tape.events if isinstance(event, Split)]
    known += [split for split in tape.splits if not split.place.is_replaced(cell)]
    for name in names:
        other = partner(name, names)
        if other is None or (name not in bound and other not in bound):
            continue
        things = scope[other], scope[name]
        if any(tables.is_data(thing) and tables.is_vector(thing) for thing in things):
            continue
        tape.place = place = bound.get(name) or bound[other]
        values = (tape.portions.get(t) or tape.value_of(t) or tape.adopt(t) for t in things)
        train, test = (value.rows for value in values)
        if not (train and test and train.size and test.size):
            continue
        # A table may yet lose its held-out rows before it is fitted, and that fit will be seen.
        is_final = all(map(tape.portions.get, things)) and not _is_spent(train, test, known, cell)
        in_both = int(test.among(train).sum()) if is_final else 0
        earlier = [split.test for split in (*known, *splits)] + ([] if in_both else [train])
        if not any(rows.same(test) for rows in earlier):
            splits.append(Split(place, train, test, in_both=in_both))
    tape.splits = [*known, *splits][-20:]
    return list(splits)


def _is_spent(train: Rows, test: Rows, known: list[Split], cell: Script) -> bool:
    """Whether the training side was divided further, or is left over from another cell's split."""
    others = (split for split in known if split.place.run is not cell)
    return train in test.history() or any(split.train.same(train) for split in others)


def note_declared(tape: Tape, names: Collection[str]) -> bool:
    """Keep newly declared columns of the frames that are alive. Returns whether there were any."""
    found = False
    for frame, value in tape.registry.alive():
        if value.rows is not None and tables.is_data(frame) and not tables.is_vector(frame):
            sources = value.rows.of
            new = [
                name
                for name in names
                if name in value.columns.positions
                and not any(
                    name in s.added or (s.labels is not None and name in s.labels) for s in sources
                )
            ]
            tape.note_columns(frame, value.rows, new)
            found |= bool(new)
    return found
