"""The whole journey, with the real extension: warned, measured, mended, saved and shared."""

import re
import subprocess
import sys

import nbformat
import pytest

DATA = """import numpy as np, pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import KFold, cross_val_score
df = pd.read_csv("cohort.csv")
X, y = df.filter(like="marker"), df["outcome"]
model = RandomForestClassifier(20, random_state=0)"""
LEAKY = "scores = cross_val_score(model, X, y, cv=KFold(4, shuffle=True, random_state=0))"
CELLS = ["%load_ext leaklint", DATA, LEAKY, "%leaklint"]
PLANTED = re.compile(r"ZQXID|ZQXLABEL|zqxscan|1987-03|7654\.32")
SIZE = re.compile(r"as reported, 0\.\d+ .*leak \+0\.\d+")


@pytest.fixture(scope="module", autouse=True)
def cohort(server):
    """Each patient's rows resemble each other, and say nothing of the outcome."""
    import numpy as np
    import pandas as pd

    generator = np.random.default_rng(0)
    patient = np.repeat(np.arange(80), 5)
    markers = generator.normal(size=(80, 6))[patient] + generator.normal(0, 0.1, (400, 6))
    table = pd.DataFrame(markers).add_prefix("marker_")
    table.loc[0, "marker_0"] = 7654.321
    table["patient_id"] = [f"ZQXID{number:04}" for number in patient]
    table["image"] = [f"zqxscan_{row}.png" for row in table.index]
    table["visit_date"] = [f"1987-03-{day:02}" for day in generator.integers(1, 29, 400)]
    table["outcome"] = generator.choice(["ZQXLABEL_A", "ZQXLABEL_B"], 80)[patient]
    table.to_csv(server.folder / "cohort.csv", index=False)


def test_a_leak_is_shown_measured_and_mended(open_notebook, expect, front_end):
    notebook = open_notebook(CELLS, front_end)
    notebook.run(0, 1, 2)
    warning = notebook.cell(2).locator(".leaklint-finding", has_text="group-overlap")
    expect(warning).to_contain_text(SIZE)
    assert notebook.cell(1).locator(".jp-OutputArea").inner_text().strip() == ""

    notebook.run(3)
    panel = notebook.page.locator("leaklint-panel[live]")
    patients = panel.locator("[data-chart=patients]")
    expect(panel.locator("[data-chart=leaks]")).to_contain_text("group-overlap")
    expect(patients).to_contain_text("fold 1")
    panel.locator("#fold").select_option("3")
    expect(patients).not_to_contain_text("fold 1")
    expect(patients).to_contain_text("fold 3")

    finding = panel.locator(".finding", has_text="group-overlap")
    finding.get_by_role("button", name="Insert fix").click()
    expect(notebook.cell(4)).to_contain_text("Group")
    *before, inserted = notebook.cells()
    assert [cell["source"] for cell in before] == CELLS
    assert inserted["execution_count"] is None

    notebook.edit(2, inserted["source"])
    notebook.run(2)
    expect(finding).to_have_count(0)
    expect(panel.locator(".tiles")).to_contain_text("none found")
    expect(warning).to_have_count(0)
    assert notebook.refused == []


def test_the_saved_notebook_reads_anywhere_and_holds_no_patient_data(
    open_notebook, expect, front_end, server, tab
):
    exports = [server.folder / f"audit-{front_end}{suffix}" for suffix in (".md", ".html", ".json")]
    first = open_notebook(
        [*CELLS, *(f"%leaklint export {file.name}" for file in exports)], front_end
    )
    first.run(*range(7))
    expect(first.cell(2)).to_contain_text(SIZE)
    expect(first.page.locator("leaklint-panel[live] [data-chart] svg").first).to_be_visible()
    live = first.page.locator("leaklint-panel").evaluate("(panel) => panel.shadowRoot.innerHTML")
    saved = first.save()
    first.evaluate("await panel.sessionContext.shutdown()")

    def reads(page):
        expect(page.locator(".leaklint-finding").first).to_contain_text(SIZE)
        expect(page.get_by_text("Honest", exact=True)).to_be_visible()
        picture = page.locator(".jp-RenderedImage img")
        expect(picture).to_be_visible()
        assert picture.evaluate("(image) => image.decode().then(() => image.naturalWidth)") > 800
        assert not re.search("Loading widget|model not found", page.inner_text("body"))

    saved.metadata.changed_elsewhere = True  # the signature no longer matches
    copy = first.path.with_stem(f"{first.path.stem}-copy")
    nbformat.write(saved, copy)
    for path, trusted in ((first.path, True), (copy, False)):
        reopened = open_notebook(path, front_end)
        assert reopened.evaluate("return panel.model.cells.get(3).trusted") is trusted
        reads(reopened.page)

    convert = [sys.executable, "-m", "nbconvert", "--to", "html", first.path]
    subprocess.run(convert, check=True, env=server.environment)
    converted = first.path.with_suffix(".html")
    tab.page.goto(converted.as_uri())
    reads(tab.page)

    tab.refused.clear()  # nbconvert's own template asks for MathJax
    tab.page.goto(exports[1].as_uri())
    expect(tab.page.locator("figure.leaks svg")).to_contain_text("group-overlap")
    assert tab.refused == []

    assert len(set(PLANTED.findall((server.folder / "cohort.csv").read_text()))) == 5
    for shared in (live, *(f.read_text("utf-8") for f in (first.path, converted, *exports))):
        assert "group-overlap" in shared
        assert PLANTED.findall(shared) == []
