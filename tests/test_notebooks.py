"""The example notebooks run in a real kernel, and find what their text says they find."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
SIZE = re.compile(r"AUC ([\d.]+) as reported, ([\d.]+) ")


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", 4)


def run(name, folder):
    """What each code cell shows, as text, leaving out those that show nothing."""
    client = NotebookClient(read(name), timeout=300, resources={"metadata": {"path": folder}})
    return shown(client.execute())


def shown(notebook):
    texts = (
        "".join(output.get("text") or output.data["text/plain"] for output in cell.outputs)
        for cell in notebook.cells
        if cell.cell_type == "code"
    )
    return [text for text in texts if text]


def rules(text):
    return set(re.findall(r"(?:error|warning|note)\[([\w-]+)\]", text))


def score(text):
    return float(re.match(r"AUC ([\d.]+)\n", text)[1])


def test_the_tour(tmp_path):
    leaky, panel, mended, report = run("tour", tmp_path)
    assert rules(leaky) == rules(panel) == {"group-overlap", "label-informed-fit"}
    assert "column patient_id" in leaky
    assert len(SIZE.findall(leaky)) == 2
    honest = float(re.search(r"([\d.]+) with every leak mended", panel)[1])
    assert score(leaky) > honest + 0.15
    assert score(mended) == pytest.approx(honest, abs=0.07)
    assert rules(mended) == set()
    assert report.startswith("leaklint: no findings")


def test_the_clinical_study(tmp_path):
    frames, exams, patients, _, claimed, panel, sites, *_ = run("clinical", tmp_path)
    for text in (frames, exams):
        assert "error[group-overlap] 2" in text
        assert "test patients are also in training" in text
    assert "group-overlap" not in rules(patients)
    assert "8 of 8 test sites" in claimed
    assert SIZE.search(panel)
    assert "clustered-test" in rules(sites) <= {"clustered-test", "weighting-mismatch"}
    assert score(frames) > score(exams) > score(patients) > score(sites) + 0.05
    assert "new-sites" in (tmp_path / "audit.md").read_text("utf-8")


@pytest.mark.parametrize("name", ["tour", "clinical"])
def test_it_is_saved_with_outputs_and_nothing_of_the_machine(name):
    notebook, text = read(name), (FOLDER / f"{name}.ipynb").read_text("utf-8")
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert any(SIZE.search(each) for each in shown(notebook))
    assert not [
        each for each in outputs if each.output_type == "error" or each.get("name") == "stderr"
    ]
    assert "measuring…" not in text
    assert "widgets" not in notebook.metadata
    assert "application/vnd.jupyter.widget" not in text
    assert not re.search(r"[\s\"'](/(home|Users|tmp|usr|opt|work)/|[A-Z]:\\\\)", text)
