"""Windows that are cut from a series, each of which becomes one row.

A window stands for the rows that it is the first to reach, up to the one just after it, which is
what it is there to predict. So history that it shares with the training rows is no leak.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from leaklint.lineage.marks import Marks, vague
from leaklint.lineage.rows import Rows
from leaklint.lineage.tables import Positions
from leaklint.lineage.values import Step, Value

if TYPE_CHECKING:
    from leaklint.lineage.tape import Tape


class Reach:
    """How far down its tables each turn of a loop has read."""

    def __init__(self, tables: list[Value]) -> None:
        self.tables = [value for value in tables if value.rows is not None]
        self.read: dict[Value, None] = {}
        self.ends: list[int] = []

    def turn(self) -> None:
        self.ends.append(-1)

    def note(self, rows: Rows, positions: Any) -> None:
        read = [value for value in self.tables if value.rows is rows]
        if read and self.ends and np.size(positions):
            self.read |= dict.fromkeys(read)
            end = positions if isinstance(positions, int) else positions[-1] + 1
            self.ends[-1] = max(self.ends[-1], int(end))

    def of_all(self, turns: int) -> Positions | None:
        """Where every turn ended, if those that were seen moved on in even steps."""
        sizes = {value.known_rows.size for value in self.read}
        seen = [end for end in self.ends if end >= 0]
        if len(sizes) != 1 or len(seen) < 2 or seen[1] <= seen[0]:
            return None
        ends = seen[0] + (seen[1] - seen[0]) * np.arange(turns)
        return ends if ends[: len(seen)].tolist() == seen and ends[-1] <= min(sizes) else None


def windows(tape: Tape, array: Any, step: Step, of: Rows, ends: Positions, marks: Marks) -> Value:
    """The value of an array whose rows are windows over a table with these rows and marks."""
    source = tape.source(array, step)
    every = np.arange(of.size)
    opens_series = all(of.positions(each)[0] == 0 for each in of.of)
    reached = ((every > 2 * ends[0] - ends[1]) | opens_series) & (every <= ends[-1])
    source.parent = of, np.where(reached, np.searchsorted(ends, every), -1)
    return Value(step, Rows.whole(source), tape.columns_of(source).plus(vague(marks)))
