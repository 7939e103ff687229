"""Numbers as they are written, alike in every view."""

from __future__ import annotations

import math

from leaklint.records import comparable
from leaklint.results import Size

MOST_DECIMALS = 8


def decimals(*scales: float) -> int:
    """Enough decimals for the largest of `scales` to be told from zero, and from its neighbours."""
    scale = max((abs(value) for value in scales if math.isfinite(value)), default=0.0)
    if scale < 10**-MOST_DECIMALS:
        return 2
    places = math.ceil(-math.log10(scale / 5) - 1e-9)
    return min(max(places, 2 if scale < 1 else 0), MOST_DECIMALS)


def number(value: float, places: int | None = None, *, signed: bool = False) -> str:
    """`value` to so many decimals, or by default to about three digits."""
    if not math.isfinite(value):
        return "undefined"
    if places is None:
        places = decimals(value) + (1 <= abs(value) < 100)
    if round(value, places) == 0:
        return f"{0:.{places}f}"
    return f"{value:{'+' if signed else ''},.{places}f}"


def count(amount: int, noun: str) -> str:
    """Such as "1 fold" or "1,000 folds"."""
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


@comparable
class Written:
    """The numbers of a `Size`, all to the same decimals."""

    reported: str
    honest: str
    leak: str
    interval: str


def written(size: Size) -> Written:
    places = max(decimals(size.leak, size.high - size.low), decimals(size.reported))
    return Written(
        number(size.reported, places),
        number(size.honest, places),
        number(size.leak, places, signed=True),
        f"{number(size.low, places)} to {number(size.high, places)}",
    )
