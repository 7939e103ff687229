import ast
import json
import sys
from types import ModuleType

import pytest
from bs4 import BeautifulSoup
from display.sample_reports import HOSTILE, FakeController, hostile, huge, study

from leaklint.display import link, panel
from leaklint.results import Report


@pytest.fixture
def outputs(monkeypatch):
    published = []
    monkeypatch.setattr(panel, "_in_notebook", lambda: True)
    monkeypatch.setattr(panel, "display", lambda data, **_: published.append(data))
    yield published
    panel.close_all()


@pytest.fixture
def ask():
    """Sends a request as the page would, and returns the reply."""
    widget = link.Link(FakeController(study()))
    replies = []
    widget.send = lambda content, buffers=None: replies.append(content)

    def asked(**request):
        widget._handle_custom_msg({"id": "1", **request}, [])
        return replies.pop()

    asked.widget = widget
    yield asked
    widget.close()


def test_a_terminal_gets_plain_text(capsys):
    panel.show(FakeController(study()))
    assert capsys.readouterr().out == f"{study()!r}\n"


@pytest.mark.parametrize("report", [study, huge, hostile])
def test_a_panel_is_a_caption_and_a_picture_within_200_kb(outputs, report):
    panel.show(FakeController(report()))
    caption, picture = outputs
    assert set(caption) == {"text/html", "text/plain"}
    assert set(picture) == {"image/png", "text/plain"}
    assert not BeautifulSoup(caption["text/html"], "html.parser").find(["img", "script", "style"])
    assert len(json.dumps([outputs, panel._link.get_state()])) < 200_000


def test_an_empty_report_has_no_picture(outputs):
    panel.show(FakeController(Report()))
    [caption] = outputs
    assert "nothing was checked" in caption["text/html"]
    assert "pictured" not in caption["text/html"]


def test_rerunning_piles_nothing_up_and_closing_unsubscribes(outputs):
    controller = FakeController(Report())
    panel.show(controller)
    panel.show(controller)
    panel.widget(controller)
    assert len(controller.callbacks) == 1
    assert len(json.dumps(panel._link.get_state())) < 2000
    assert "application/vnd.jupyter.widget-view+json" in outputs[-1]
    panel.close_all()
    assert controller.callbacks == []


def test_colab_gets_no_widget_unasked(outputs, monkeypatch):
    monkeypatch.setitem(sys.modules, "google.colab", ModuleType("google.colab"))
    panel.show(FakeController(Report()))
    assert outputs
    assert panel._link is None


def test_a_change_only_counts_until_a_panel_asks(ask):
    ask.widget.controller.report = None
    ask.widget.controller.change(claim="future")
    assert ask.widget.revision == 1


def test_requests_reach_the_controller(ask):
    assert ask(type="fix", number=2)["code"] == "mended = 2"
    assert "Measure what is waiting" in ask(type="view", choice={})["view"]["html"]
    ask(type="measure")
    ask(type="declare", keywords={"claim": "future"})
    page = BeautifulSoup(ask(type="view", choice={})["view"]["html"], "html.parser")
    assert "measuring…" in page.text
    assert not page.find(id="measure")
    assert page.find(id="line").text == 'leaklint.declare(claim="future", patient="patient_id")'


def test_bad_input_is_explained_and_a_fault_quotes_no_data(ask):
    assert ask(type="declare", keywords={"patient": "x"})["error"] == "no table has a column 'x'"
    ask.widget.controller.fix = lambda number: {}["MRN-0042"]
    assert ask(type="fix", number=1)["error"] == "a fault in leaklint (KeyError)"


def test_the_users_text_stays_text_in_the_page_and_in_the_declaration():
    view = link.view(hostile(), finding=1)
    page = BeautifulSoup(view["html"], "html.parser")
    assert not page.find("img")
    assert page.select_one("#patient option[selected]")["value"] == HOSTILE
    call = ast.parse(page.find(id="line").text, mode="eval").body
    assert call.keywords[1].value.value == HOSTILE
    assert {place["data-chart"] for place in page.select("[data-chart]")} == set(view["specs"])
