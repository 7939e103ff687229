"""Files and arguments, good and bad. None of this starts a kernel."""

import json
import os

import nbformat
import pytest
from command import leaklint, write

from leaklint.cli import sources

CODE = "name = 'Zoë'\nprint(name)"


def saved(cell=None, **metadata):
    cell = cell or {"cell_type": "code", "source": CODE.splitlines(True), "metadata": {}}
    return {"nbformat": 4, "nbformat_minor": 0, "metadata": metadata, "cells": [cell]}


def encoded(notebook, encoding="utf-8", newline="\n"):
    text = json.dumps(notebook, indent=1, ensure_ascii=False)
    return text.replace("\n", newline).encode(encoding)


VERSION_3 = {
    "nbformat": 3,
    "nbformat_minor": 0,
    "metadata": {"name": ""},
    "worksheets": [{"cells": [{"cell_type": "code", "input": CODE, "outputs": []}]}],
}
COLAB = {
    "cell_type": "code",
    "source": CODE,
    "metadata": {"id": "x_1", "colab": {}, "collapsed": None},
    "outputs": [{"output_type": "stream", "text": "old", "metadata": {}}],
}
WINDOWS = {"cell_type": "code", "id": "a b", "source": CODE.replace("\n", "\r\n"), "metadata": {}}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("old.ipynb", encoded(VERSION_3)),
        ("colab.ipynb", encoded(saved(COLAB, kernelspec={"name": "python3"}, widgets={"a": 1}))),
        ("code.ipynb", encoded(saved(language_info={"name": "python"}, orig_nbformat=4))),
        ("WINDOWS.IPYNB", encoded(saved(WINDOWS), "utf-8-sig", "\r\n")),
        ("powershell.ipynb", encoded(saved(), "utf-16")),
        ("windows.py", CODE.replace("\n", "\r\n").encode("utf-8-sig")),
    ],
)
def test_files_as_editors_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    notebook = sources.read(tmp_path / name)
    nbformat.validate(notebook)
    assert [(cell.source, cell.outputs) for cell in notebook.cells] == [(CODE, [])]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ipynb", None, "cannot read it: No such file"),
        ("a.ipynb", b"", "the file is empty"),
        ("a.ipynb", encoded(saved())[:-9], "invalid JSON at line"),
        ("a.ipynb", b'{\n<<<<<<< HEAD\n"a": 1', "merge conflict"),
        ("a.ipynb", b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        ("a.ipynb", b"\x89PNG\xff\xfe\xfd", "not UTF-8"),
        ("a.ipynb", b"[1, 2]", "has no nbformat"),
        ("a.ipynb", encoded(saved() | {"nbformat": 9}), "notebook format"),
        ("a.ipynb", encoded(saved() | {"cells": 3}), "malformed"),
        ("a.ipynb", encoded(saved({"cell_type": "code", "source": 7})), "malformed"),
        ("a.ipynb", encoded(saved(kernelspec={"name": "ir"})), "written in R"),
        ("a.ipynb", encoded(saved(language_info={"name": "julia"})), "written in julia"),
        ("a.py", CODE.encode("latin-1"), "save it as UTF-8"),
        ("a.csv", b"id,y", "only notebooks"),
    ],
)
def test_a_bad_file_gets_one_line(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    line = leaklint(tmp_path, "check", name).refusal
    assert line.startswith(f"leaklint: {name}: ") and cause in line


def test_a_folder_without_notebooks_does_not_pass(tmp_path):
    assert "has no notebook" in leaklint(tmp_path, "check", ".").refusal


def test_a_bad_file_does_not_stop_the_others_or_spoil_the_json(tmp_path):
    write(tmp_path / "prose.ipynb", ["## Notes"])
    result = leaklint(tmp_path, "check", "gone.ipynb", "prose.ipynb", "--format=json")
    assert [file["status"] for file in result.files.values()] == ["incomplete", "nothing checked"]
    assert result.code == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--fail-on", "fatal"], "choose from note, warning, error"),
        (["--max-leak", "big"], "--max-leak: invalid float"),
        (["--max-leak", "nan"], "max-leak takes a size"),
        (["--max-leak", "0.1", "--no-measure"], "--max-leak needs sizes"),
        (["--select", "overlap"], "unknown rule 'overlap'"),
        (["--select", "fit-on-test", "--ignore", "Fit_On_Test"], "leave no rule"),
        (["--jobs", "0"], "jobs takes a whole number"),
        (["--timeout", "-1"], "timeout takes a number of seconds"),
        (["--format", "xml"], "choose from text, json, sarif"),
        (["--claim", "people"], "unknown claim 'people'"),
        (["--available", "crp"], "write COLUMN=VALUE"),
        (["--cues", "drain=odd"], "unknown cue 'odd'"),
        (["--output", "a.pdf"], "unknown kind of output '.pdf'"),
        (["--output", "./a.ipynb"], "would overwrite an input"),
        (["--output", "link.ipynb"], "would overwrite an input"),
        (["b.ipynb", "--output", "x.html"], "--output needs {name}"),
        (["--what"], "unrecognized arguments"),
    ],
)
def test_a_bad_option_gets_one_line_and_nothing_runs(tmp_path, options, cause):
    os.link(write(tmp_path / "a.ipynb", ["open('ran', 'w')"]), tmp_path / "link.ipynb")
    assert cause in leaklint(tmp_path, "check", "a.ipynb", *options).refusal
    assert not (tmp_path / "ran").exists()


def test_lines_are_found_in_the_json_whatever_the_outputs_hold(tmp_path):
    chart = {"output_type": "display_data", "data": {"application/json": {"source": ["a\n"]}}}
    notebook = saved({"cell_type": "code", "outputs": [chart], "source": ["one\n", "two"]})
    notebook["cells"].append({"cell_type": "code", "source": "three\nfour"})
    (tmp_path / "a.ipynb").write_bytes(encoded(notebook))
    text = (tmp_path / "a.ipynb").read_text().splitlines()
    lines = sources.lines_in_file(tmp_path / "a.ipynb")
    for place, word in {(1, 1): "one", (1, 2): "two", (2, 1): "three", (2, 2): "four"}.items():
        assert word in text[lines[place] - 1]
