"""The live panel's own behaviour, on reports built by hand."""

import pytest

SET_UP = """from sample_reports import *
from leaklint.display import panel
controller = FakeController({})"""


@pytest.fixture
def open_panel(open_notebook, expect):
    def opened(report="study()", front_end="lab", show="panel.show(controller)"):
        notebook = open_notebook([SET_UP.format(report), show, "pass"], front_end)
        notebook.run(0, 1)
        panel = notebook.page.locator("leaklint-panel[live]")
        expect(panel.locator("[data-chart] svg").first).to_be_visible()
        return notebook, panel

    return opened


def test_the_panel_filters_by_mouse_and_by_keyboard(open_panel, expect):
    notebook, panel = open_panel()
    expect(notebook.cell(1).locator("img")).to_be_hidden()
    rows, leaks = panel.locator("[data-chart=rows]"), panel.locator("[data-chart=leaks]")

    rows.locator(".mark-rect path").nth(2).click(position={"x": 5, "y": 5})
    expect(panel.locator("#fold")).to_have_value("2")
    expect(rows).not_to_contain_text("fold 1")
    panel.locator("#fold").press("ArrowDown")
    expect(rows).to_contain_text("fold 3")
    expect(panel.locator("#fold")).to_be_focused()

    panel.get_by_label("Focus on finding 2").press("Enter")
    expect(leaks).not_to_contain_text("group-overlap")
    expect(leaks).to_contain_text("label-informed-fit")
    panel.get_by_role("button", name="Show all").click()
    expect(leaks).to_contain_text("group-overlap")

    panel.locator("#evaluation").select_option("2")
    expect(panel.locator(".tiles")).to_contain_text("0.62")
    expect(panel.locator(".finding")).to_have_count(0)
    assert notebook.refused == []


def test_the_controls_act_and_changes_arrive_from_any_thread(open_panel, expect):
    notebook, panel = open_panel()
    panel.locator("#claim").select_option("future")
    expect(panel.locator("#line")).to_contain_text('claim="future"')
    panel.locator("#patient").select_option("subject")
    expect(panel.get_by_role("status")).to_have_text("no table has a column 'subject'")
    expect(panel.locator("#patient")).to_have_value("patient_id")
    panel.get_by_role("button", name="Measure").click()
    expect(panel.locator("#finding-4")).to_contain_text("measuring…")

    notebook.edit(
        2, "import threading; threading.Timer(1, lambda: controller.change(findings=())).start()"
    )
    notebook.run(2)
    expect(panel.locator(".finding")).to_have_count(0)


def test_the_panel_outlives_a_reload_and_rests_when_the_kernel_restarts(open_panel, expect):
    notebook, panel = open_panel()
    notebook.save()
    notebook.page.reload()
    expect(panel.locator("[data-chart] svg").first).to_be_visible()
    notebook.evaluate("await panel.sessionContext.restartKernel()")
    expect(panel).to_have_count(0)
    expect(notebook.cell(1).locator("img")).to_be_visible()
    notebook.run(0, 1)
    expect(panel.locator("[data-chart] svg").first).to_be_visible()
    notebook.edit(2, "panel.close_all()")
    notebook.run(2)
    expect(panel).to_have_count(0)


def test_a_placeholder_takes_no_room_until_it_is_updated(open_notebook, expect):
    show = "handle = display(bundle([]), raw=True, display_id=True)"
    update = "handle.update(bundle(study().findings), raw=True)"
    imports = "from sample_reports import study; from leaklint.display.inline import bundle"
    notebook = open_notebook([imports, show, update])
    notebook.run(0, 1)
    expect(notebook.cell(1).locator(".leaklint-nothing")).to_be_attached()
    assert notebook.cell(1).bounding_box()["height"] == notebook.cell(2).bounding_box()["height"]
    notebook.run(2)
    expect(notebook.cell(1).locator(".leaklint-finding").first).to_be_visible()


def test_the_ordinary_widget_draws_and_inserts_a_fix(open_panel, expect, front_end):
    notebook, panel = open_panel(front_end=front_end, show="panel.widget(controller)")
    panel.get_by_label("Insert fix for finding 2").click()
    expect(notebook.cell(2)).to_contain_text("mended = 2")
    assert [cell["execution_count"] for cell in notebook.cells()] == [1, 2, None, None]


@pytest.mark.parametrize("report", ["hostile()", "huge()"])
def test_nothing_spills_out_of_a_narrow_pane(open_panel, report):
    notebook, panel = open_panel(report, "notebook")
    notebook.page.set_viewport_size({"width": 440, "height": 900})
    notebook.page.wait_for_function(
        """(panel) => {
            const { left, right } = panel.getBoundingClientRect();
            const parts = panel.shadowRoot.querySelectorAll("p, code, select, button, svg text");
            return right < 440 && [...parts].map((part) => part.getBoundingClientRect())
                .every((box) => !box.width || (box.left >= left && box.right <= right));
        }""",
        arg=panel.element_handle(),
    )
    assert panel.locator(".leaklint img").count() == 0
    assert notebook.alerts == []
