"""What the three rules about fitted steps share: one cause, however many lines, is one hit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Literal

from leaklint.records import comparable
from leaklint.rules.rule import Case, Skipped
from leaklint.study.evaluation import Locations, Statistic

Fault = Literal["labels", "all rows", "test rows"]


@comparable
class Cause:
    """Statistics that belong together, such as a mean and the deviation beside it."""

    statistics: tuple[Statistic, ...]

    @property
    def fault(self) -> Fault:
        if any(statistic.used_labels for statistic in self.statistics):
            return "labels"
        return "test rows" if all(s.role == "test only" for s in self.statistics) else "all rows"

    @property
    def name(self) -> str:
        return " and ".join(list(dict.fromkeys(s.name for s in self.statistics))[:3])

    @property
    def keys(self) -> frozenset[int]:
        return frozenset(statistic.key for statistic in self.statistics)

    @property
    def locations(self) -> Locations:
        every = dict.fromkeys(at for statistic in self.statistics for at in statistic.locations)
        return tuple(sorted(every, key=lambda at: at.role != "cause"))

    @property
    def evidence(self) -> dict[str, float]:
        return {
            "rows_seen": max(statistic.rows_seen for statistic in self.statistics),
            "held_out_rows_seen": max(s.held_out_rows_seen for s in self.statistics),
        }

    @property
    def seen(self) -> str:
        rows, held_out = self.evidence.values()
        return (
            f"{rows:,} rows, "
            + ("all" if rows == held_out else f"{held_out:,}")
            + " of them held out"
        )


def unseen(case: Case) -> Skipped | None:
    """Why fitted steps cannot be judged, if they cannot."""
    if case.evaluation.kind == "training":
        return Skipped("this is a training score", "not applicable")
    if case.evaluation.statistics is None:
        return Skipped("no model was seen, so the steps before it are unknown")
    return None


def allowed(case: Case) -> Skipped | None:
    """Why a step that ignores labels may learn from held-out rows, if it may."""
    if case.declaration.transductive:
        return Skipped("adapting to unlabelled test inputs was declared", "not applicable")
    return None


def causes(case: Case, fault: Fault) -> Iterator[Cause]:
    """Steps are one cause if they share a line, or do the same thing in the same cell."""
    groups: list[tuple[set[object], list[Statistic]]] = []
    for statistic in case.evaluation.statistics or ():
        if statistic.role == "model" or not statistic.held_out_rows_seen:
            continue
        ties = _ties(statistic)
        joined = [group for group in groups if group[0] & ties]
        groups = [group for group in groups if not group[0] & ties]
        members = [member for _, others in joined for member in others]
        groups.append((ties.union(*(t for t, _ in joined)), [*members, statistic]))
    for _, members in groups:
        if (cause := Cause(tuple(sorted(members, key=lambda s: s.key)))).fault == fault:
            yield cause


def _ties(statistic: Statistic) -> set[object]:
    """Two estimators on a line are two causes. Statistics in one hand-written formula are one."""
    first = statistic.locations[0]
    kind = "by hand" if statistic.name.endswith("()") else statistic.used_labels
    lines = (at for at in statistic.locations if at.role != "caller")
    same_thing = first.cell, first.file, statistic.name, statistic.used_labels, statistic.role
    return {same_thing, *((at.cell, at.file, at.line, kind) for at in lines)}
