"""What the user has said about the study: the claim, and the roles of columns."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from numbers import Integral, Real
from typing import Any, Literal, TypeVar

from leaklint.errors import InputError, unknown
from leaklint.results import CLAIMS

DEFAULT_CLAIM = "new-patients"
CUES = ("unavailable", "shortcut", "intended")
Role = Literal["site", "patient", "exam", "series"]
ROLES: tuple[Role, ...] = ("site", "patient", "exam", "series")  # each nests in the one before

Key = str | tuple[str, ...] | Literal[False] | None  # False says that there is no such column
V = TypeVar("V")

_DAYS_IN = {
    spelling: days
    for spellings, days in [
        ("s sec second", 1 / 86400),
        ("min minute", 1 / 1440),
        ("h hr hour", 1 / 24),
        ("d day", 1.0),
        ("w week", 7.0),
        ("month", 365.25 / 12),
        ("y year", 365.25),
    ]
    for spelling in spellings.split()
}
_DELAY = re.compile(rf"\s*([+-]?\d+(?:\.\d+)?)\s*({'|'.join(_DAYS_IN)})s?\s*", re.IGNORECASE)


class ByColumn(Mapping[str, V]):
    """A mapping that can be hashed, so that a declaration can be a cache key."""

    def __init__(self, items: Mapping[str, V] | None = None) -> None:
        self._items = dict(items or {})

    def __getitem__(self, column: str) -> V:
        return self._items[column]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __hash__(self) -> int:
        return hash(frozenset(self._items.items()))

    def __repr__(self) -> str:
        return repr(self._items)


@dataclass(frozen=True)
class Declaration:
    """The keywords of `leaklint.declare`, validated. A role left at None is guessed."""

    claim: str = DEFAULT_CLAIM
    patient: Key = None
    site: Key = None
    exam: Key = None
    series: Key = None
    time: str | None = None
    label_time: str | None = None
    # For each feature, the column that says when it became known, or its delay in days.
    available: Mapping[str, str | float] = field(default_factory=ByColumn)
    transductive: bool = False
    dates_shifted: bool = False  # by a different amount for each patient
    dayfirst: bool | None = None
    cues: Mapping[str, str] = field(default_factory=ByColumn)
    claim_declared: bool = False

    def __post_init__(self) -> None:
        for keyword, read in _READERS.items():
            object.__setattr__(self, keyword, read(keyword, getattr(self, keyword)))
        if self.claim != DEFAULT_CLAIM:
            object.__setattr__(self, "claim_declared", True)

    def updated(self, **keywords: Any) -> Declaration:
        """This declaration with more said. None takes back what was said before."""
        changes = {_choice("keyword", word, _READERS): value for word, value in keywords.items()}
        for keyword in ("available", "cues"):
            if changes.get(keyword) is not None:
                changes[keyword] = {**getattr(self, keyword), **_mapping(keyword, changes[keyword])}
        if "claim" in changes:
            changes["claim_declared"] = changes["claim"] is not None
        return replace(self, **changes)

    def key(self, role: str) -> tuple[str, ...]:
        """The columns declared for a role: one, several for a composite key, or none."""
        key = getattr(self, role)
        return (key,) if isinstance(key, str) else key or ()

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column that is mentioned."""
        names = [name for role in (*ROLES, "time", "label_time") for name in self.key(role)]
        times = [when for when in self.available.values() if isinstance(when, str)]
        return tuple(dict.fromkeys([*names, *self.available, *times, *self.cues]))


def folded(word: str) -> str:
    """A word without the case, spaces, hyphens and underscores that people vary."""
    return re.sub(r"[\s_-]+", "", word).casefold()


def _choice(what: str, given: object, choices: Collection[str]) -> str:
    for choice in choices:
        if isinstance(given, str) and folded(given) == folded(choice):
            return choice
    raise unknown(what, _shown(given), choices)


def _shown(value: object) -> str:
    """Anything but a word may be the data itself, passed by mistake, so it is never quoted."""
    return value if isinstance(value, str) else f"<{type(value).__name__}>"


def _claim(keyword: str, value: object) -> str:
    return DEFAULT_CLAIM if value is None else _choice(keyword, value, CLAIMS)


def _name(keyword: str, value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | Integral) or not str(value).strip():
        raise InputError(f"{keyword} takes a column's name, not {_shown(value)!r}")
    return str(value)


def _column(keyword: str, value: object) -> str | None:
    return None if value is None else _name(keyword, value)


def _key(keyword: str, value: object) -> Key:
    if value is False:
        return False
    if isinstance(value, list | tuple) and value:
        names = tuple(dict.fromkeys(_name(keyword, name) for name in value))
        return names if len(names) > 1 else names[0]
    return _column(keyword, value)


def _flag(keyword: str, value: object) -> bool:
    if value is not None and not isinstance(value, bool):
        raise InputError(f"{keyword} takes True or False, not {_shown(value)!r}")
    return bool(value)


def _optional_flag(keyword: str, value: object) -> bool | None:
    return None if value is None else _flag(keyword, value)


def _mapping(keyword: str, value: object) -> dict[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise InputError(f"{keyword} takes a dict by column name, not {_shown(value)!r}")
    return {_name(keyword, column): item for column, item in (value or {}).items()}


def _by_column(read: Callable[[Any], V]) -> Callable[[str, object], ByColumn[V]]:
    def read_all(keyword: str, value: object) -> ByColumn[V]:
        items = _mapping(keyword, value).items()
        return ByColumn({column: read(item) for column, item in items if item is not None})

    return read_all


def _when(value: Any) -> str | float:
    if isinstance(value, str):
        delay = _DELAY.fullmatch(value)
        return float(delay[1]) * _DAYS_IN[delay[2].lower()] if delay else value
    if type(value).__name__ == "timedelta64":
        value = value.astype("timedelta64[us]").item()
    if isinstance(value, timedelta):
        return value.total_seconds() / 86400
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        return float(value)
    raise InputError(
        f"available takes a column of times or a delay such as '2 days', not {_shown(value)!r}"
    )


_READERS: Mapping[str, Callable[[str, Any], Any]] = {
    "claim": _claim,
    "patient": _key,
    "site": _key,
    "exam": _key,
    "series": _key,
    "time": _column,
    "label_time": _column,
    "available": _by_column(_when),
    "transductive": _flag,
    "dates_shifted": _flag,
    "dayfirst": _optional_flag,
    "cues": _by_column(lambda value: _choice("cue", value, CUES)),
}
