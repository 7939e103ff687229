"""`%leaklint`: a caption and a picture, which come alive while there is a kernel.

A displayed widget leaves "model not found" behind in a reopened notebook, and a blank in exported
HTML. So the outputs are plain HTML and a PNG, which every reader shows. The caption is wrapped in
a `<leaklint-panel>` element, and an undisplayed widget teaches the page to draw that element live.
"""

from __future__ import annotations

import sys
from base64 import b64encode
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from IPython.core.getipython import get_ipython
from IPython.display import display

from leaklint.display import text
from leaklint.display.caption import MOST_LISTED, caption
from leaklint.display.controller import Controller
from leaklint.display.focus import focus_on

if TYPE_CHECKING:
    from leaklint.display.link import Link

MOST_PICTURED = 6  # lines in a chart: drawing takes time in proportion to the labels

_link: Link | None = None  # every panel shares it, so rerunning piles nothing up


def show(controller: Controller) -> None:
    """Display the panel under the running cell."""
    report = controller.report()
    if not _in_notebook():
        print(text.report(report))
        return
    from leaklint.display.charts import charts, descriptions  # Altair takes a second to import
    from leaklint.display.pictures import picture

    focus = replace(focus_on(report), most=MOST_PICTURED)
    # Colab saves widget state in a form that makes GitHub refuse the notebook.
    token = "" if "google.colab" in sys.modules else _linked(controller).token
    drawn = [chart for section in charts(focus).values() for chart in section]
    described = descriptions(drawn)
    element = f'<leaklint-panel link="{token}"{" pictured" * bool(drawn)}>'
    markup = f"{element}{caption(focus, described)}</leaklint-panel>"
    _publish({"text/html": markup, "text/plain": text.report(report, MOST_LISTED)})
    if drawn:
        image, alt = picture(drawn), " ".join(described)
        data = {"image/png": b64encode(image.png).decode(), "text/plain": alt}
        _publish(data, {"image/png": {"width": image.width, "alt": alt}})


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
