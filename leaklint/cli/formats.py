"""Outcomes as text in the manner of a linter, and as JSON."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence

from leaklint.cli.options import version
from leaklint.cli.outcome import Outcome
from leaklint.display import text
from leaklint.display.figures import count
from leaklint.results import SCHEMA, Finding


def as_text(outcome: Outcome) -> str:
    """One file's findings, then what was waived and what was not checked."""
    report = outcome.report
    lines = [f"{outcome.path}: {summary(outcome)}"]
    lines += [f"  {text.claim(report)}"] if report.evaluations else []
    lines += [
        f"  waived: {_place(outcome, found)}: {text.waived(found)}" for found in report.waived
    ]
    lines += [f"  not checked: {gap}" for gap in text.gaps(report.not_checked)]
    return "\n\n".join([*(_finding(outcome, found) for found in report.findings), "\n".join(lines)])


def summary(outcome: Outcome) -> str:
    report, is_partial = outcome.report, outcome.problems or outcome.errors
    if not report.evaluations and not report.findings:
        line = "no split or score was seen, so nothing was checked"
    else:
        line = text.summary(report)
    return f"INCOMPLETE; in what ran, {line}" if is_partial else line


def details(found: Finding) -> list[str]:
    """The size and the fix."""
    return list(filter(None, [text.measurement(found), f"fix: {found.fix}"]))


def closing_line(outcomes: Sequence[Outcome]) -> str:
    statuses = Counter(outcome.status for outcome in outcomes)
    names = {"nothing checked": "with nothing checked", "incomplete": "not checked in full"}
    parts = [f"{n:,} {names.get(status, status)}" for status, n in sorted(statuses.items())]
    return f"{count(len(outcomes), 'file')}: {', '.join(parts)}"


def as_json(outcomes: Sequence[Outcome]) -> str:
    files = []
    for outcome in outcomes:
        report = outcome.report.to_dict()
        for found, data in zip(outcome.report.findings, report["findings"], strict=True):
            data["fails"] = outcome.fails(found)
        problems = [*outcome.errors, *outcome.problems]
        head = {"path": outcome.path.as_posix(), "status": outcome.status, "problems": problems}
        files.append(head | report)
    return json.dumps({"schema": SCHEMA, "version": version(), "files": files}, indent=2)


def _finding(outcome: Outcome, found: Finding) -> str:
    places = text.shown_locations(found)
    lines = [f"{_place(outcome, found)}: {text.label(found)} {text.fact(found)}"]
    lines += [f"| {text.code(place)}" for place in places[:1]]
    lines += [f"| {text.code(place)}   ({place})" for place in places[1:]]
    return "\n  ".join([*lines, *details(found)])


def _place(outcome: Outcome, found: Finding) -> str:
    return str(found.locations[0] if found.locations else outcome.path)
