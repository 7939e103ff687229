"""Tables that are stored with a row for each feature, as gene expression is, and then transposed.

A transposed table keeps its rows while it is only a step in some arithmetic. Once it is used as
a table in its own right, its former columns are the cases.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from leaklint.lineage import tables
from leaklint.lineage.marks import origins
from leaklint.lineage.rows import Rows
from leaklint.lineage.values import Value, ancestry
from leaklint.records import comparable

if TYPE_CHECKING:
    from leaklint.lineage.tape import Tape

_ONLY_ARRANGE = frozenset(
    "data T transpose values to_numpy array asarray getitem set_index drop rename astype copy "
    "abs log log1p log2 log10".split()
)


@comparable
class Turned:
    """The detail of such a table, by which transposing it back undoes this."""

    before: Value


def upright(tape: Tape, table: Any, value: Value) -> Value:
    """The value of a table whose first axis is about to be taken for cases."""
    if not value.transposed:
        return value
    step = tape.recording(table)
    source = tape.source(table, step)
    if not _is_as_loaded(value):
        source.lost_at = tape.place
    turned = Value(step, Rows.whole(source), tape.columns_of(source))
    turned.detail = Turned(value)
    tape.remember(table, turned)
    return turned


def has_features_for_rows(table: Any, value: Value) -> bool:
    """Whether a transposed table that is given a name was, as far as can be told, never cases."""
    rows = value.known_rows
    is_split = any(each.held_out for each in rows.history())
    return not is_split and 1 < tables.shape_of(table)[0] < rows.size


def _is_as_loaded(value: Value) -> bool:
    """Anything else may have learned across the columns, where no statistic was looked for."""
    steps = {step.name for step in ancestry([value])}
    is_whole = value.known_rows.parent is None
    return is_whole and steps <= _ONLY_ARRANGE and value.marks == origins(value.marks)
