"""The warnings under a cell.

The HTML has no script and only literal inline styles, which is what Jupyter's sanitiser keeps. Text
takes the theme's own colour, and tints are translucent, so that it reads in light and dark alike.
"""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from leaklint.display import text
from leaklint.results import Finding

RGB = {"error": "213,94,0", "warning": "230,159,0", "note": "128,128,128"}
# Even an empty output takes a line's height. Where the style is stripped, only that gap shows.
NOTHING = (
    "<style>.jp-OutputArea-child:has(.leaklint-nothing),"
    ".jp-Cell-outputWrapper:has(.leaklint-nothing)"
    ":not(:has(.jp-OutputArea-child+.jp-OutputArea-child))"
    "{display:none}</style>"
    '<span class="leaklint-nothing"></span>'
)


def bundle(
    findings: Iterable[Finding], retired: Iterable[Finding] = (), notices: Iterable[str] = ()
) -> dict[str, str]:
    """A MIME bundle. With nothing to say it shows nothing, and can be updated later."""
    findings = list(findings)
    asides = [f"leaklint: {notice}" for notice in notices]
    if rules := dict.fromkeys(found.rule for found in retired):
        asides.append(f"leaklint: no longer reported here: {', '.join(rules)}")
    markup = [*map(finding, findings), *map(_aside, asides)]
    return {
        "text/plain": "\n".join(filter(None, [text.findings(findings), *asides])),
        "text/html": "".join(markup) or NOTHING,
    }


def finding(found: Finding) -> str:
    lines = [f"<b>{html(text.label(found))}</b> {html(text.fact(found))}"]
    if found.severity == "note":
        place = f"{found.locations[0]} · " if found.locations else ""
        lines.append(muted(place + text.brief(found)))
    else:
        lines += [
            f"{muted(str(place))} <code>{html(text.code(place))}</code>"
            for place in text.shown_locations(found)
        ]
        if state := text.measurement(found):
            lines.append(f"<b>{html(state)}</b>" if found.size else muted(state))
        lines.append(html(text.advice(found)))
    rgb = RGB[found.severity]
    style = (
        f"border-left:4px solid rgb({rgb});background-color:rgba({rgb},0.09);"
        "padding:6px 12px;margin:4px 0;line-height:1.6"
    )
    body = "".join(f"<div>{line}</div>" for line in lines)
    return f'<div class="leaklint-finding" style="{style}">{body}</div>'


def _aside(line: str) -> str:
    return f"<div>{muted(line)}</div>"


def muted(words: str) -> str:
    return f'<span style="opacity:0.75">{html(words)}</span>'


def html(words: str) -> str:
    """Text as HTML. Dollar signs are set apart, or MathJax would typeset what lies between two."""
    return escape(words).replace("$", "<span>$</span>")
