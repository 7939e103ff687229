"""The panel's words as they are saved in the notebook: bounded, and safe from the sanitiser."""

from __future__ import annotations

from collections.abc import Sequence

from leaklint.display import inline, text
from leaklint.display.focus import Focus
from leaklint.display.inline import html, muted
from leaklint.results import Verdict

MOST_LISTED = 10


def caption(focus: Focus, described: Sequence[str]) -> str:
    """`described` is the picture in words: JupyterLab gives an output's image no alt text."""
    report, verdict = focus.report, focus.verdict
    parts = [
        f'<div style="font-size:1.15em"><b>leaklint</b>: {html(text.summary(report))}</div>',
        f"<div>{muted(text.claim(report))}</div>",
    ]
    if verdict:
        parts.append(_verdict(verdict, focus))
    parts += map(inline.finding, report.findings[:MOST_LISTED])
    if left_out := report.findings[MOST_LISTED:]:
        parts.append(f"<div>{muted(text.more(len(left_out)))}</div>")
    others = [other for other in reversed(report.evaluations) if other is not verdict]
    parts += [
        _list("Not checked", text.gaps(report.not_checked)),
        _list("Waived", [text.waived(found) for found in report.waived]),
        _list("Other evaluations", [text.evaluation(other) for other in others]),
    ]
    if described:
        items = "".join(f"<li>{html(line)}</li>" for line in described)
        parts.append(f"<details><summary>The charts in words</summary><ul>{items}</ul></details>")
    return f'<div style="line-height:1.6;max-width:68em">{"".join(parts)}</div>'


def _verdict(verdict: Verdict, focus: Focus) -> str:
    tiles = "".join(
        '<div style="display:inline-block;vertical-align:top;margin:4px 36px 4px 0">'
        f'<div>{muted(name)}</div><div style="font-size:1.9em;line-height:1.2">'
        f"<b>{html(value)}</b></div><div>{muted(detail)}</div></div>"
        for name, value, detail, _ in focus.tiles
    )
    return (
        f'<div style="margin:12px 0"><div><b>{html(text.title(verdict))}</b></div>{tiles}'
        f"<div>{html(verdict.supports)}</div><div>{muted(focus.sampling)}</div></div>"
    )


def _list(heading: str, lines: list[str]) -> str:
    items = "".join(f"<li>{html(line)}</li>" for line in text.at_most(lines, MOST_LISTED))
    return f'<div style="margin-top:8px"><b>{heading}</b></div><ul>{items}</ul>' if items else ""
