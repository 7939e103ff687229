"""The other commands, the verdict, and the terminal."""

import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from command import DATA, SCORE, SPLIT, leaklint, write

from leaklint.cli.outcome import Outcome, restored
from leaklint.config import Settings
from leaklint.results import Finding, Report, Size
from leaklint.rules import all_rules


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], text=True, capture_output=True, **options)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--version"], f"leaklint {version('jupyter-leaklint')}\n"),
        (["--help"], "explain"),
        (["check", "--help"], "EXECUTES THE CODE"),
    ],
)
def test_help_and_version_import_nothing_heavy(arguments, said):
    result = python("-X", "importtime", "-m", "leaklint.cli", *arguments, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert said in result.stdout and "argparse" in imported
    assert not imported & {"numpy", "IPython", "nbformat", "traitlets", "leaklint.results"}


def test_rules_lists_every_rule(tmp_path):
    listed = leaklint(tmp_path, "rules").out
    assert {line.split()[0] for line in listed.splitlines() if line[:1] == " "} == set(all_rules())


def test_explain(tmp_path):
    assert leaklint(tmp_path, "explain", "Group_Overlap").out.startswith("group-overlap: ")
    assert "unknown rule 'leak'; choose from" in leaklint(tmp_path, "explain", "leak").refusal
    assert "required: command" in leaklint(tmp_path).refusal


@pytest.mark.parametrize(
    ("severity", "leak", "table", "code"),
    [
        ("note", None, {}, 0),
        ("note", None, {"fail-on": "note"}, 1),
        ("warning", None, {}, 1),
        ("warning", 0.03, {"fail-on": "error"}, 0),
        ("error", 0.03, {"max-leak": 0.05}, 0),
        ("note", 0.03, {"max-leak": 0.01}, 1),
        ("error", None, {"max-leak": 0.05}, 1),
    ],
)
def test_what_fails(severity, leak, table, code):
    size = leak and Size("accuracy", 0.9, 0.9 - leak, leak, 0, 0.1, "mended")
    report = Report((Finding("rule", severity, "", "", size=size),))
    assert Outcome(Path(), Settings().updated(table), report=report).exit_code == code


def test_a_report_survives_the_way_from_the_kernel(notebook):
    notebook.run(DATA, SPLIT, SCORE)
    report = notebook.report(measure=True)
    sent = json.loads(json.dumps(report.to_dict()))
    assert report.findings[0].size
    assert restored(Report, sent, lambda place: place) == report


def test_progress_shows_on_a_terminal(tmp_path):
    pexpect = pytest.importorskip("pexpect.pty_spawn")
    write(tmp_path / "a.ipynb", ["## Notes", "x = 1"])
    arguments = ["-m", "leaklint.cli", "check", "a.ipynb"]
    shown = pexpect.spawn(sys.executable, arguments, cwd=tmp_path, timeout=120).read().decode()
    assert "[0/1] a.ipynb: cell 2 of 2" in shown
    assert shown.endswith("1 file: 1 with nothing checked\r\n")


def test_terminal_ipython_shows_plain_text(tmp_path):
    cells = ["%load_ext leaklint", DATA, SPLIT, SCORE, "%leaklint"]
    typed = "".join(f"{line}\n" for cell in cells for line in cell.splitlines())
    options = ["--simple-prompt", "--no-banner", "--no-confirm-exit", f"--ipython-dir={tmp_path}"]
    environment = os.environ | {"PYTHONUTF8": "1"}
    shown = python("-m", "IPython", *options, input=typed, env=environment, check=True).stdout
    warning, panel = shown.split("leaklint: 1 error")
    assert "error[group-overlap]" in warning and "\n  fix: " in warning
    assert "leak +0." in panel
    assert not [sign for sign in ("<div", "<span", "<IPython", "Traceback") if sign in shown]
