"""`%leaklint export FILE`: the audit sheet as Markdown, a self-contained HTML page or JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from leaklint.display import audit, markup, text
from leaklint.display.audit import Block, Table
from leaklint.display.focus import by_harm, focus_on
from leaklint.display.methods import methods
from leaklint.errors import InputError, unknown
from leaklint.results import Report

MOST_DRAWN = 6  # evaluations with charts in one page; every one has its tables
# An underscore inside a word, as in most column names, means nothing in Markdown.
MARKDOWN_SYNTAX = re.compile(r"[\\`*<>|$&~#]|\](?=[(\[])|^\[|(?<![^\W_])_|_(?![^\W_])")


def export(report: Report, path: str | PathLike[str]) -> Path:
    """Write the sheet in the format that the suffix names, and return where it went."""
    file = Path(path).expanduser()
    write = FORMATS.get(file.suffix.lower())
    if write is None:
        raise unknown("export format", file.suffix or file.name, FORMATS)
    if not file.parent.is_dir():
        raise InputError(f"cannot write {file}: there is no folder {file.parent}")
    content = write(report)
    try:
        file.write_text(content, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
    return file


def markdown(report: Report) -> str:
    parts = ["# Leakage audit", _markdown_block(f"leaklint: {text.summary(report)}.")]
    for section in audit.sections(report):
        parts += [f"## {_escaped(section.title)}", *map(_markdown_block, section.blocks)]
    return "\n\n".join(parts) + "\n"


def html_page(report: Report) -> str:
    """One file that needs no script and no network."""
    from leaklint.display.charts import charts
    from leaklint.display.pictures import svg

    # The methods paragraph is about the latest, so that one is drawn too.
    drawn = [*by_harm(report, report.evaluations)[: MOST_DRAWN - 1], *report.evaluations[-1:]]
    focuses = {verdict.number: focus_on(report, verdict.number) for verdict in drawn}
    return markup.render(
        "page.html",
        report=report,
        sections=audit.sections(report),
        focuses=focuses,
        charts=charts,
        svg=svg,
    )


def json_text(report: Report) -> str:
    types = audit.leakage_types(report).rows
    sheet = report.to_dict() | {
        "leakage_types": [{"type": row[0], "name": row[1], "outcome": row[3]} for row in types],
        "questions": audit.QUESTIONS,
        "methods": methods(report),
    }
    return json.dumps(sheet, indent=2, ensure_ascii=False) + "\n"


FORMATS: dict[str, Callable[[Report], str]] = {
    ".md": markdown,
    ".html": html_page,
    ".json": json_text,
}


def _markdown_block(block: Block) -> str:
    if isinstance(block, Table):
        rows = [block.columns, ["---"] * len(block.columns), *block.rows]
        return "\n".join(f"| {' | '.join(map(_escaped, row))} |" for row in rows)
    if isinstance(block, list):
        return "\n".join(f"- {_escaped(item)}" for item in block)
    return _escaped(block)


def _escaped(words: str) -> str:
    return MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(words.split()))
