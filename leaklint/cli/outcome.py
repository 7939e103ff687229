"""What came of checking one file, with places numbered as they are in that file."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, is_dataclass
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from nbformat import NotebookNode

from leaklint.config import Settings
from leaklint.results import SEVERITIES, Finding, Location, Report

PASSED, FAILED, INCOMPLETE = 0, 1, 2


@dataclass(frozen=True)
class InFile(Location):
    """A line of a file. `cell` counts all the cells of a notebook from 1, Markdown included."""

    def __str__(self) -> str:
        return f"{self.file}{f':cell {self.cell}' if self.cell else ''}:{self.line}"


@dataclass
class Outcome:
    path: Path
    settings: Settings = field(default_factory=Settings)
    notebook: NotebookNode | None = None  # as it was run, if it was
    report: Report = field(default_factory=Report)
    problems: list[str] = field(default_factory=list)  # why it was not checked in full
    errors: list[str] = field(default_factory=list)  # of cells, passed over by --allow-errors
    remarks: list[str] = field(default_factory=list)

    def fails(self, finding: Finding) -> bool:
        if self.settings.max_leak is not None and finding.size:
            return finding.size.leak > self.settings.max_leak
        return SEVERITIES.index(finding.severity) >= SEVERITIES.index(self.settings.fail_on)

    @property
    def exit_code(self) -> int:
        if self.problems:
            return INCOMPLETE
        if any(map(self.fails, self.report.findings)):
            return FAILED
        return INCOMPLETE if self.errors else PASSED

    @property
    def status(self) -> str:
        if self.exit_code == PASSED and not self.report.evaluations:
            return "nothing checked"
        return ("passed", "failed", "incomplete")[self.exit_code]


def restored(kind: Any, data: Any, locate: Callable[[Location], Location]) -> Any:
    """The inverse of `results.plain`, with each location passed through `locate`."""
    if data is None:
        return math.nan if kind is float else None
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return restored(parts[0], data, locate)
    if origin is tuple:
        return tuple(restored(parts[0], item, locate) for item in data)
    if origin is Mapping:
        return {parts[0](key): restored(parts[1], item, locate) for key, item in data.items()}
    if isinstance(kind, type) and is_dataclass(kind):
        known = _fields_of(kind).items()
        value = kind(
            **{key: restored(hint, data[key], locate) for key, hint in known if key in data}
        )
        return locate(value) if isinstance(value, Location) else value
    return data


_fields_of = cache(get_type_hints)
