"""Outcomes as SARIF 2.1.0, which code-scanning services read."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from leaklint.cli import sources
from leaklint.cli.formats import details
from leaklint.cli.options import version
from leaklint.cli.outcome import INCOMPLETE, Outcome
from leaklint.display import text
from leaklint.results import Finding, Location, plain

Json = dict[str, Any]


def as_sarif(outcomes: Sequence[Outcome]) -> str:
    results = [result for outcome in outcomes for result in _results(outcome)]
    exit_code = max(outcome.exit_code for outcome in outcomes)
    invocation = {
        "executionSuccessful": exit_code != INCOMPLETE,
        "exitCode": exit_code,
        "toolExecutionNotifications": [each for o in outcomes for each in _notifications(o)],
    }
    rules = [_rule(name) for name in sorted({result["ruleId"] for result in results})]
    run = {
        "tool": {"driver": {"name": "leaklint", "version": version(), "rules": rules}},
        "invocations": [invocation],
        "results": results,
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _rule(name: str) -> Json:
    from leaklint.rules import named  # the rules take a second to import

    rule = named(name)
    return {
        "id": name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": " ".join(rule.what.split())},
        "help": {"text": text.explanation(rule), "markdown": text.explanation_markdown(rule)},
    }


def _results(outcome: Outcome) -> Iterator[Json]:
    findings = (*outcome.report.findings, *outcome.report.waived)
    in_cells = any(place.cell for found in findings for place in found.locations)
    lines = sources.lines_in_file(outcome.path) if in_cells else {}
    for found in findings:
        places = [_location(place, lines) for place in found.locations]
        result = {
            "ruleId": found.rule,
            "level": found.severity,
            "message": {"text": _message(found)},
            "locations": places[:1] or [_whole_file(outcome.path)],
            "relatedLocations": [place | {"id": n} for n, place in enumerate(places[1:], 1)],
            "properties": plain({"size": found.size, "evidence": found.evidence}),
        }
        if found.waiver is not None:
            result["suppressions"] = [{"kind": "inSource", "justification": found.waiver}]
        yield result


def _message(found: Finding) -> str:
    cause = next(iter(found.locations), None)
    cell = f"Cell {cause.cell}, line {cause.line}: " if cause and cause.cell else ""
    return _literal("\n".join([cell + text.fact(found), *details(found)]))


def _literal(words: str) -> str:
    """In a SARIF message, brackets make a link and braces a placeholder."""
    escapes = {"[": r"\[", "]": r"\]", "{": "{{", "}": "}}"}
    return words.translate(str.maketrans(escapes))


def _notifications(outcome: Outcome) -> Iterator[Json]:
    levels = {
        "error": [*outcome.errors, *outcome.problems],
        "note": [f"not checked: {gap}" for gap in text.gaps(outcome.report.not_checked)],
    }
    for level, lines in levels.items():
        for line in lines:
            message = {"text": _literal(line)}
            yield {"level": level, "message": message, "locations": [_whole_file(outcome.path)]}


def _location(place: Location, lines: dict[tuple[int, int], int]) -> Json:
    """A notebook's region is the line of its JSON, since that is what a pull request shows."""
    location = _whole_file(Path(place.file or ""))
    line = lines.get((place.cell, place.line), 1) if place.cell else place.line
    location["physicalLocation"]["region"] = {"startLine": line}
    cell = f"cell {place.cell}, line {place.line}: " if place.cell else ""
    return location | {"message": {"text": _literal(f"{place.role}: {cell}{text.code(place)}")}}


def _whole_file(path: Path) -> Json:
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    uri = path.as_uri() if path.is_absolute() else quote(path.as_posix())
    return {"physicalLocation": {"artifactLocation": {"uri": uri}}}
