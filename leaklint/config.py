"""`[tool.leaklint]` in pyproject.toml: one table for the command and the extension."""

from __future__ import annotations

import json
import math
import os
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from leaklint.declaration import Declaration
from leaklint.errors import InputError, nearest, unknown
from leaklint.results import SEVERITIES, Severity

FORMATS = ("text", "json", "sarif")
KEYWORDS = tuple(each.name for each in fields(Declaration) if each.name != "claim_declared")
# `leaklint check` hands its settings to the kernel in this variable, as JSON.
HANDOVER = "LEAKLINT_CHECK_SETTINGS"


@dataclass(frozen=True)
class Settings:
    """The table, validated. Those from `fail_on` onwards matter only to the command."""

    declaration: Declaration = field(default_factory=Declaration)
    select: tuple[str, ...] | None = None  # None is every rule
    ignore: tuple[str, ...] = ()
    measure: bool = True
    fail_on: Severity = "warning"
    max_leak: float | None = None
    allow_errors: bool = False
    kernel: str | None = None
    timeout: float | None = None
    jobs: int = 1
    format: str = "text"
    table: Mapping[str, Any] = field(default_factory=dict)  # from which the rest was read

    def updated(self, table: Mapping[str, Any]) -> Settings:
        """These settings with more said. Hyphens and underscores in a key are alike."""
        said = {_key(key): value for key, value in table.items()}
        declared = {key: value for key, value in said.items() if key in KEYWORDS}
        declaration = self.declaration.updated(**declared)
        changes = {
            key: _READERS[key](_spelled(key), value)
            for key, value in said.items()
            if key not in declared
        }
        whole = {**self.table, **said}
        for key in declared.keys() & {"available", "cues"}:  # these add to what was said before
            whole[key] = dict(getattr(declaration, key))
        return replace(self, declaration=declaration, table=whole, **changes)


def read(folder: Path) -> Settings:
    """From the nearest pyproject.toml, in this folder or above, that has the table."""
    for file in (parent / "pyproject.toml" for parent in (folder, *folder.parents)):
        try:
            if (table := _table_in(file)) is not None:
                return Settings().updated(table)
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from None
        except (UnicodeError, tomllib.TOMLDecodeError) as error:
            raise InputError(f"{file} is not valid TOML: {error}") from None
        except InputError as error:
            raise InputError(f"[tool.leaklint] in {file}: {error}") from None
    return Settings()


def in_kernel(folder: Path) -> Settings:
    """What `leaklint check` handed over, if it started this kernel, or else the project's table."""
    if handed := os.environ.get(HANDOVER):
        return Settings().updated(json.loads(handed))
    return read(folder)


def _table_in(file: Path) -> Mapping[str, Any] | None:
    content = file.read_text("utf-8-sig") if file.is_file() else ""
    # A mistake in a file that says nothing to leaklint is not ours to report.
    tools = tomllib.loads(content).get("tool") if "leaklint" in content else None
    table = tools.get("leaklint") if isinstance(tools, dict) else None
    if table is not None and not isinstance(table, dict):
        raise InputError("it must be a table of settings")
    return table


def _key(given: str) -> str:
    keys = (*KEYWORDS, *_READERS)
    if (key := given.replace("-", "_")) in keys:
        return key
    if meant := nearest(key, keys):
        raise InputError(f"unknown setting {given!r}; did you mean {_spelled(meant[0])!r}?")
    raise unknown("setting", given, sorted(map(_spelled, keys)))


def _spelled(key: str) -> str:
    return key.replace("_", "-")


def _rules(key: str, value: object) -> tuple[str, ...]:
    """The names are checked where the rules are known."""
    items = value if isinstance(value, list) else [value]
    if all(isinstance(item, str) for item in items):
        names = tuple(" ".join(map(str, items)).replace(",", " ").split())
        if names or key == "ignore":
            return names
    raise InputError(f'{key} takes a list of rules, such as ["group-overlap"], not {value!r}')


def _flag(key: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{key} takes true or false, not {value!r}")
    return value


def _word(key: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{key} takes a name, not {value!r}")
    return value.strip()


def _one_of(choices: Collection[str]) -> Callable[[str, object], str]:
    def choice(key: str, value: object) -> str:
        if (word := str(value).strip().lower()) not in choices:
            raise unknown(key, value, choices)
        return word

    return choice


def _number(wanted: str, fits: Callable[[float], bool]) -> Callable[[str, Any], float]:
    def number(key: str, value: Any) -> float:
        if type(value) not in (int, float) or not math.isfinite(value) or not fits(value):
            raise InputError(f"{key} takes {wanted}, not {value!r}")
        read: float = value
        return read

    return number


_READERS: Mapping[str, Callable[[str, Any], Any]] = {
    "select": _rules,
    "ignore": _rules,
    "measure": _flag,
    "fail_on": _one_of(SEVERITIES),
    "max_leak": _number("a size of 0 or more, such as 0.01", lambda size: size >= 0),
    "allow_errors": _flag,
    "kernel": _word,
    "timeout": _number("a number of seconds above 0", lambda seconds: seconds > 0),
    "jobs": _number("a whole number of 1 or more", lambda jobs: type(jobs) is int and jobs > 0),
    "format": _one_of(FORMATS),
}
