"""`%leaklint`: a caption and a picture, which come alive while there is a kernel.

A displayed widget leaves "model not found" behind in a reopened notebook, and a blank in exported
HTML. So the outputs are plain HTML and a PNG, which every reader shows. The caption is wrapped in
a `<leaklint-panel>` element, and an undisplayed widget teaches the page to draw that element live.
"""

from __future__ import annotations

import sys
from base64 import b64encode
from typing import TYPE_CHECKING, Any

from IPython.core.getipython import get_ipython
from IPython.display import display

from leaklint.display import text
from leaklint.display.caption import MOST_LISTED, caption
from leaklint.display.controller import Controller
from leaklint.display.focus import Focus, focus_on

if TYPE_CHECKING:
    from leaklint.display.link import Link

_link: Link | None = None  # every panel shares it, so rerunning piles nothing up


def show(controller: Controller) -> None:
    """Display the panel under the running cell."""
    report = controller.report()
    if not _in_notebook():
        print(text.report(report))
        return
    focus = focus_on(report)
    # Colab saves widget state in a form that makes GitHub refuse the notebook.
    token = "" if "google.colab" in sys.modules else _linked(controller).token
    pictured = _picture(focus)
    element = f'<leaklint-panel link="{token}"{" pictured" * bool(pictured)}>'
    words = {
        "text/html": f"{element}{caption(focus)}</leaklint-panel>",
        "text/plain": text.report(report, MOST_LISTED),
    }
    _publish(words)
    if pictured:
        _publish(*pictured)


def widget(controller: Controller) -> None:
    """Display the live panel as an ordinary widget, for front ends that isolate outputs."""
    if not _in_notebook():
        show(controller)
        return
    data, metadata = _linked(controller)._repr_mimebundle_() or ({}, {})
    plain = text.report(controller.report(), MOST_LISTED)
    _publish({**data, "text/plain": plain}, metadata)


def close_all() -> None:
    """Close the widget. Live panels go back to their caption and picture."""
    global _link
    if _link is not None:
        _link.close()
    _link = None


def _publish(data: dict[str, Any], metadata: dict[str, Any] | None = None) -> None:
    display(data, raw=True, metadata=metadata)  # type: ignore[no-untyped-call]


def _in_notebook() -> bool:
    return hasattr(get_ipython(), "kernel")


def _linked(controller: Controller) -> Link:
    from leaklint.display.link import Link

    global _link
    if _link is None or _link.comm is None or _link.controller is not controller:
        close_all()
        _link = Link(controller)
    return _link


def _picture(focus: Focus) -> tuple[dict[str, Any], dict[str, Any]] | None:
    from leaklint.display.charts import charts
    from leaklint.display.pictures import picture

    drawn = [chart for section in charts(focus).values() for chart in section]
    if not drawn:
        return None
    image = picture(drawn)
    data = {"image/png": b64encode(image.png).decode(), "text/plain": image.alt}
    return data, {"image/png": {"width": image.width, "alt": image.alt}}
