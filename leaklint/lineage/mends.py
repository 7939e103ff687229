"""What a step's handler tells `measure` about refitting it on fewer rows.

A step with none of these gives a statistic, and is simply run on the training rows.
"""

from collections.abc import Callable
from typing import Any

from leaklint.lineage.tables import Positions
from leaklint.records import comparable, record


@comparable
class Stitch:
    """A `fit_transform`: fit and transform the training rows, then transform the others."""


@comparable
class Reapply:
    """Its result holds what it learned, which `apply(table, result)` brings to other rows."""

    apply: Callable[[Any, Any], Any]


@comparable
class Consult:
    """It runs a function on every row, and only the tables that the function reads are narrowed."""

    keys: tuple[object, ...]  # the columns by which the function looks rows up


@record
class Extend:
    """It learns and applies at once, like a rank: carry its mapping over to the other rows."""

    groups: Positions | None = None
    counts: bool = False  # a group that training lacks gets zero, rather than the average


@record
class Summarise:
    """It gives one row for each group, and must still do so for groups that training lacks."""

    groups: Positions
    counts: bool = False
    in_order: bool = True  # whether groups come out sorted, or as they first appear
    keys: tuple[object, ...] = ()  # the columns that name the groups
