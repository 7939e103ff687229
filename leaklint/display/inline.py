"""The warnings under a cell.

The HTML has no script and only literal inline styles, which is what Jupyter's sanitiser keeps. Text
takes the theme's own colour, and tints are translucent, so that it reads in light and dark alike.
"""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

from leaklint.display import text
from leaklint.display.figures import written
from leaklint.results import Finding, Size

RGB = {"error": "213,94,0", "warning": "230,159,0", "note": "128,128,128"}
HONEST, LEAK, REST = "#1b7fc0", "#d55e00", "rgba(128,128,128,0.25)"
BAR = 120  # pixels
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
    live = {found.rule for found in findings}
    if rules := dict.fromkeys(found.rule for found in retired if found.rule not in live):
        asides.append(f"leaklint: no longer reported here: {', '.join(rules)}")
    markup = [*map(finding, findings), *map(_aside, asides)]
    return {
        "text/plain": "\n".join(filter(None, [text.findings(findings), *asides])),
        "text/html": "".join(markup) or NOTHING,
    }


def finding(found: Finding) -> str:
    rgb = RGB[found.severity]
    badge = f"background-color:rgba({rgb},0.22);border-radius:4px;padding:1px 6px;margin-right:2px"
    lines = [f'<b style="{badge}">{html(text.label(found))}</b> {html(text.fact(found))}']
    if found.severity == "note":
        place = f"{found.locations[0]} · " if found.locations else ""
        lines.append(muted(place + text.brief(found)))
    else:
        lines += [
            f"{muted(str(place))} {_code(text.code(place))}"
            for place in text.shown_locations(found)
        ]
        if found.size:
            lines.append(_size(found.size))
        elif state := text.measurement(found):
            lines.append(muted(state))
        command = text.fix_command(found)
        lines.append(f"fix: {html(found.fix)}" + (f" ({_code(command)})" if command else ""))
    style = (
        f"border-left:4px solid rgb({rgb});background-color:rgba({rgb},0.07);"
        "padding:6px 12px;margin:4px 0;line-height:1.75;border-radius:4px"
    )
    body = "".join(f"<div>{line}</div>" for line in lines)
    return f'<div class="leaklint-finding" style="{style}">{body}</div>'


def _code(code: str) -> str:
    return f'<code style="background-color:transparent;padding:0 2px">{html(code)}</code>'


def _size(size: Size) -> str:
    """The sentence with its leak in bold, after a bar of how much of the score that is."""
    before, leak, after = text.size(size).partition(f"leak {written(size).leak}")
    words = f"{html(before)}<b>{html(leak)}</b>{html(after)}"
    if not (size.real and size.leak > 0 and 0 <= size.honest < size.reported <= 1):
        return words
    parts = {HONEST: size.honest, LEAK: size.leak, REST: 1 - size.reported}
    bar = "".join(
        f'<span style="display:inline-block;height:9px;width:{round(share * BAR)}px;'
        f'background-color:{colour}"></span>'
        for colour, share in parts.items()
    )
    title = "honest score in blue, leak in orange, on a scale from 0 to 1"
    return f'<span title="{title}" style="white-space:nowrap;margin-right:8px">{bar}</span>{words}'


def _aside(line: str) -> str:
    return f"<div>{muted(line)}</div>"


def muted(words: str) -> str:
    return f'<span style="opacity:0.75">{html(words)}</span>'


def html(words: str) -> str:
    """Text as HTML. Dollar signs are set apart, or MathJax would typeset what lies between two."""
    return escape(words).replace("$", "<span>$</span>")
