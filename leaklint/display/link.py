"""The widget that links live panels in the page to the kernel.

Its synced state is two small traits, so a notebook that saves widget state saves next to nothing.
Panels ask for what they show, and get it as messages: with no panel on screen, a change costs one
counter. js/src/messages.ts has the other end of each message.
"""

from __future__ import annotations

import json
import uuid
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from leaklint.display import markup
from leaklint.display.charts import charts
from leaklint.display.controller import Controller
from leaklint.display.focus import focus_on
from leaklint.display.forms import CONFIG
from leaklint.errors import InputError, fault_in_words
from leaklint.results import Report

STATIC = Path(__file__).with_name("static")


class Link(anywidget.AnyWidget):
    _esm = (STATIC / "loader.js").read_text(encoding="utf-8")

    token = traitlets.Unicode().tag(sync=True)  # names this link in its panels' HTML
    revision = traitlets.Int().tag(sync=True)  # counts changes to the report

    def __init__(self, controller: Controller) -> None:
        super().__init__(token=uuid.uuid4().hex)
        self.controller = controller
        self.on_msg(lambda _, request, __: self._answer(request))
        self._unsubscribe = controller.subscribe(self._changed)

    def close(self) -> None:
        if self.comm is not None:
            self._unsubscribe()
            self.layout.close()
        super().close()

    def _changed(self) -> None:
        self.revision += 1

    def _answer(self, request: dict[str, Any]) -> None:
        if request["type"] == "runtime":
            self.send({"type": "runtime"}, [(STATIC / "runtime.js").read_bytes()])
            return
        try:
            reply = self._act(request)
        except InputError as error:
            reply = {"error": str(error)}
        except Exception as error:
            reply = {"error": fault_in_words(error)}
        self.send({"type": "reply", "id": request["id"], **reply})

    def _act(self, request: dict[str, Any]) -> dict[str, Any]:
        match request["type"]:
            case "view":
                return {"view": view(self.controller.report(), **request["choice"])}
            case "fix":
                return {"code": self.controller.fix(request["number"])}
            case "declare":
                self.controller.declare(**request["keywords"])
            case "measure":
                self.controller.measure()
        return {}


def view(report: Report, **choice: int | None) -> dict[str, Any]:
    """The live panel's HTML, and a Vega-Lite spec for each chart that it has a place for."""
    focus = focus_on(report, **choice)
    sections = charts(focus)
    patient = next((unit for unit in report.units if unit.role == "patient"), None)
    line = _declaration(claim=report.claim, **({"patient": patient.column} if patient else {}))
    values = {"choice": choice, "patient": patient, "line": line}
    return {
        "html": markup.render("panel.html", focus=focus, charts=sections, **values),
        "specs": {chart.name: chart.spec for section in sections.values() for chart in section},
        "config": CONFIG,
    }


def _declaration(**keywords: str) -> str:
    """The line of code that says what the panel's settings say."""
    written = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in keywords.items())
    return f"leaklint.declare({', '.join(written)})"
