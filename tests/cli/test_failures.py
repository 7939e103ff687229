"""`leaklint check` when a cell or the kernel fails."""

import json
import sys
import time

import nbformat
import pytest
from command import DATA, LEAKY, PATIENT, SCORE, SPLIT, leaklint, rules, write
from nbclient import NotebookClient

QUOTES_DATA = "x = 1\ndf[df.patient_id[20]]"
BREAKS_LEAKLINT = """import leaklint
leaklint.report()
leaklint.extension.desk.Desk.end_cell = None"""


def test_a_failed_cell_keeps_the_findings_and_hides_its_message(tmp_path):
    write(tmp_path / "a.ipynb", [*LEAKY, QUOTES_DATA, "open('later', 'w').close()"])
    result = leaklint(tmp_path, "check", "a.ipynb", "--no-measure", "-o", "copy.ipynb")
    assert result.refusal == (
        "leaklint: a.ipynb: cell 7 raised KeyError at line 2, and the rest was not checked"
    )
    assert "error[group-overlap]" in result.out and "INCOMPLETE" in result.out
    assert PATIENT not in result.out + result.err
    assert PATIENT in nbformat.read(tmp_path / "copy.ipynb", 4).cells[6].outputs[0].evalue
    assert not (tmp_path / "later").exists()


def test_allow_errors_carries_on_but_is_never_clean(tmp_path):
    write(tmp_path / "leaky.ipynb", [DATA, QUOTES_DATA, SPLIT, SCORE])
    write(tmp_path / "quiet.ipynb", ["import not_installed", "x = ("])
    options = ["--allow-errors", "--no-measure", "--format=json"]
    files = leaklint(tmp_path, "check", ".", *options).files
    assert files["leaky.ipynb"]["status"] == "failed"
    assert files["quiet.ipynb"]["status"] == "incomplete"
    assert files["quiet.ipynb"]["problems"] == [
        "cell 1 raised ModuleNotFoundError (not_installed) at line 1",
        "cell 2 raised SyntaxError at line 1",
    ]


def test_a_cell_may_be_tagged_as_meant_to_fail(tmp_path):
    notebook = nbformat.read(write(tmp_path / "a.ipynb", ["1 / 0", "open('later', 'w')"]), 4)
    notebook.cells[0].metadata.tags = ["raises-exception"]
    nbformat.write(notebook, tmp_path / "a.ipynb")
    result = leaklint(tmp_path, "check", "a.ipynb")
    assert result.code == 0 and "nothing was checked" in result.out
    assert (tmp_path / "later").exists()


def test_a_dead_kernel_keeps_the_findings(tmp_path):
    write(tmp_path / "a.ipynb", [*LEAKY, "import os\nos._exit(1)"])
    result = leaklint(tmp_path, "check", "a.ipynb", "--no-measure", "--format=json")
    assert "the kernel died in cell 7" in result.refusal
    assert rules(result.files["a.ipynb"]) == {"group-overlap"}


def test_a_time_out_names_the_cell(tmp_path):
    write(tmp_path / "a.ipynb", ["## Waits", "import time\ntime.sleep(600)"])
    result = leaklint(tmp_path, "check", "a.ipynb", "--timeout", 1)
    assert result.refusal == "leaklint: a.ipynb: cell 2 timed out after 1 s"


@pytest.mark.parametrize(
    ("name", "code", "cause"),
    [
        ("a.py", "import sys\nsys.exit(3)", "the script raised SystemExit at line 2"),
        ("a.ipynb", "%unload_ext leaklint", "it unloads leaklint"),
        ("a.ipynb", BREAKS_LEAKLINT, "a fault in leaklint left a cell unchecked"),
    ],
)
def test_code_that_ends_the_check_early(tmp_path, name, code, cause):
    path = tmp_path / name
    path.write_text(code) if name.endswith(".py") else write(path, [code])
    assert cause in leaklint(tmp_path, "check", name).refusal


@pytest.fixture
def install_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    write(tmp_path / "a.ipynb", ["x = 1"])

    def install(*argv, language="python"):
        (tmp_path / "kernels/other").mkdir(parents=True)
        spec = {"argv": [*argv, "-f", "{connection_file}"], "language": language}
        (tmp_path / "kernels/other/kernel.json").write_text(json.dumps(spec))

    return install


HIDES = "import sys; sys.modules['leaklint'] = None; import ipykernel.kernelapp as k; k.main()"


@pytest.mark.parametrize(
    ("argv", "language", "cause"),
    [
        ([sys.executable, "-c", HIDES], "python", "the kernel 'other' has no leaklint"),
        ([sys.executable, "-c", "pass"], "python", "the kernel 'other' did not start"),
        (["a-python-that-was-deleted"], "python", "the kernel 'other' did not start"),
        (["R"], "R", "the kernel 'other' runs R"),
    ],
)
def test_a_kernel_that_cannot_check(tmp_path, install_kernel, argv, language, cause):
    install_kernel(*argv, language=language)
    assert cause in leaklint(tmp_path, "check", "a.ipynb", "--kernel", "other").refusal


def test_a_missing_kernel_is_refused_only_if_it_was_asked_for(tmp_path):
    write(tmp_path / "a.ipynb", ["x = 1"], kernelspec={"name": "conda-x", "display_name": "X"})
    asked = leaklint(tmp_path, "check", "a.ipynb", "--kernel", "conda-x")
    assert "unknown kernel 'conda-x'; choose from" in asked.refusal
    saved = leaklint(tmp_path, "check", "a.ipynb")
    assert saved.code == 0
    assert "its kernel 'conda-x' is not installed, so python3 ran it" in saved.err


def test_a_reply_that_overtakes_an_output_widget_is_not_lost(tmp_path, monkeypatch):
    process = NotebookClient.process_message

    def slowly(*arguments):
        time.sleep(0.1)
        return process(*arguments)

    monkeypatch.setattr(NotebookClient, "process_message", slowly)
    write(tmp_path / "a.ipynb", ["import ipywidgets", *["with ipywidgets.Output(): print(1)"] * 3])
    assert leaklint(tmp_path, "check", "a.ipynb").err == ""  # a lost one is awaited for ever
