"""Loading, unloading, the magic, and what only a real kernel can show."""

import builtins
import os
import re
import subprocess
import sys
import threading

import pytest
from jupyter_client.manager import start_new_kernel

from leaklint import InputError

DATA = """
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler
X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 2
"""
LEAK = "scores = cross_val_score(LogisticRegression(), StandardScaler().fit_transform(X), y, cv=2)"


def test_loading_imports_no_data_library():
    script = (
        "import sys, IPython\n"
        "shell = IPython.InteractiveShell.instance()\n"
        "for cell in ['%load_ext leaklint', 'n = sum([i for i in range(3)])']:\n"
        "    shell.run_cell(cell).raise_error()\n"
        "print(*sys.modules)"
    )
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "leaklint.trace.tracer" in modules
    assert not modules & {"numpy", "pandas", "sklearn", "altair", "scipy"}


SWEEP = """
from sklearn.metrics import accuracy_score, f1_score
accuracy, f1 = {}, {}
for C in range(1, 13):
    predicted = LogisticRegression(C=C).fit(X[:40], y[:40]).predict(X[40:])
    accuracy[C] = accuracy_score(y[40:], predicted)
    f1[C] = f1_score(y[40:], predicted)
"""


def test_a_warning_that_a_later_cell_takes_over_is_not_called_gone(notebook):
    notebook.run(DATA, SWEEP)
    assert "[test-reuse]" in notebook.shown
    notebook.run("best = max(accuracy, key=accuracy.get)")
    assert notebook.shown.count("[test-reuse]") == 1
    assert "no longer" not in notebook.shown


def traces(shell):
    return (
        set(vars(builtins)) - {"_"},
        {event: list(callbacks) for event, callbacks in shell.events.callbacks.items()},
        list(shell.ast_transformers),
        {kind: set(magics) for kind, magics in shell.magics_manager.magics.items()},
        [type(each) for each in shell.configurables if "leaklint" in type(each).__module__],
    )


def test_unloading_leaves_nothing_behind(bare, monkeypatch):
    started = []

    class Watched(subprocess.Popen):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            started.append(self)

    bare.run(DATA)
    monkeypatch.setattr(subprocess, "Popen", Watched)
    before, threads = traces(bare.shell), set(threading.enumerate())
    bare.run("%load_ext leaklint", "def f(n): return [i + n for i in range(2)]\ng = f(1)", LEAK)
    assert bare.report(measure=True).findings[0].size
    bare.run("%unload_ext leaklint\nfor i in range(2): g = f(i)", "h = f(2)")
    assert (bare["g"], bare["h"]) == ([1, 2], [2, 3])
    assert traces(bare.shell) == before
    for thread in set(threading.enumerate()) - threads:
        thread.join(10)
        assert not thread.is_alive()
    assert started
    assert all(process.poll() is not None for process in started)


@pytest.mark.parametrize("again", ["%reload_ext leaklint", "%leaklint reset"])
def test_starting_again_forgets_and_the_cell_goes_on(notebook, again):
    notebook.run("%config LeakLint.measure = False", DATA, LEAK)
    notebook.run(f"for i in range(2):\n    {again}\n    n = abs(X.shape[0] + i)")
    assert notebook["n"] == 61
    assert notebook.rules() == set()
    notebook.run(LEAK)
    assert notebook.rules() == {"full-data-fit"}
    notebook.run("%unload_ext leaklint")
    assert not hasattr(builtins, "__leaklint__")


def test_code_in_the_loading_cell_is_inspected(bare):
    bare.run(
        "%load_ext leaklint\nimport pandas as pd\n"
        "df = pd.DataFrame({'patient_id': [n % 30 for n in range(90)], 'x': range(90)})\n"
        "train, test = df[:60], df[60:]"
    )
    assert "group-overlap" in bare.rules()


SCALE = "def scale(X):\n    return StandardScaler().fit_transform(X)"


@pytest.mark.parametrize(
    "cells",
    [
        [SCALE, "%load_ext leaklint"],
        ["%load_ext leaklint\n" + SCALE],
        ["%load_ext leaklint", "%leaklint pause", SCALE, "%leaklint resume"],
    ],
)
def test_a_function_defined_unwatched_is_followed(bare, cells):
    bare.run(*cells, "%config LeakLint.measure = False", DATA)
    bare.run("scores = cross_val_score(LogisticRegression(), scale(X), y, cv=2)")
    (finding,) = bare.report().findings
    assert finding.locations[0].code == "return StandardScaler().fit_transform(X)"


def test_pause_and_resume(notebook):
    notebook.run("%config LeakLint.measure = False", DATA, "%leaklint pause", LEAK)
    assert notebook.rules() == set()
    assert any("paused" in gap.reason for gap in notebook.report().not_checked)
    notebook.run("%leaklint resume", LEAK)
    assert notebook.rules() == {"full-data-fit"}


def test_a_statement_that_is_not_followed_is_reported(notebook):
    notebook.run(DATA, "import asyncio\nZ = await asyncio.sleep(0, X - X.mean())")
    (gap,) = notebook.report().not_checked
    assert gap.location.line == 2


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("measrue", "choose from measure, explain RULE"),
        ("explain", "write %leaklint explain RULE"),
        ("explain nothing", "full-data-fit"),
        ("fix one", "number"),
        ("fix 7", "no finding 7"),
        ("pause now", "write %leaklint pause"),
    ],
)
def test_a_bad_argument_gets_one_line(notebook, line, said):
    error = notebook.run(f"%leaklint {line}", fails=True).error_in_exec
    assert isinstance(error, InputError)
    (shown,) = error._render_traceback_()
    assert said in shown
    assert "\n" not in shown


def test_help_and_settings(notebook, capsys):
    notebook.run("%leaklint?", "%config LeakLint", "%leaklint  Explain  full-data-fit  # why?")
    shown = capsys.readouterr().out
    assert "%leaklint fix N" in shown
    assert "LeakLint.memory_budget" in shown


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernel")
    environment = os.environ | {"IPYTHONDIR": str(folder)}
    manager, client = start_new_kernel(startup_timeout=120, cwd=folder, env=environment)

    def run(cell, answers=(), interrupt=False):
        """All the text that the cell shows. It is interrupted when it first prints."""
        texts, answers = [], list(answers)

        def heard(message):
            content = message["content"]
            if interrupt and "text" in content and not texts:
                manager.interrupt_kernel()
            texts.extend([content["text"]] if "text" in content else content.get("traceback", []))

        client.execute_interactive(
            cell,
            allow_stdin=True,
            stop_on_error=False,
            timeout=180,
            output_hook=heard,
            stdin_hook=lambda _: client.input(answers.pop(0)),
        )
        return re.sub(r"\x1b\[[\d;]*m", "", "".join(texts))

    run("%load_ext leaklint")
    run("%config LeakLint.measure = False\nimport leaklint" + DATA)
    yield run
    client.stop_channels()
    manager.shutdown_kernel()


def test_an_interrupted_loop_leaves_the_next_cell_watched(kernel):
    loop = "n = 0\nwhile True:\n    n += X.size\n    if n == X.size: print('started', flush=True)"
    assert "KeyboardInterrupt" in kernel(loop, interrupt=True)
    kernel(LEAK)
    assert "full-data-fit" in kernel("print([f.rule for f in leaklint.report().findings])")


def test_the_debugger_stays_in_the_users_code(kernel):
    define = "import pdb\ndef f(a):\n    pdb.set_trace()\n    b = a + 20\n    return b\nf(1)"
    shown = kernel(define, answers=["n", "n", "p b * 2", "c"])
    assert "42" in shown
    assert "leaklint" not in shown
    shown = kernel("def g(a):\n    for i in range(a):\n        1 / (i - 2)\ng(37)")
    shown += kernel("%debug", answers=["p a * i", "q"])
    assert "74" in shown
    assert "leaklint" not in shown


def test_workers_run_notebook_functions(kernel):
    cell = """
import asyncio, joblib
def double(n): return [2 * i for i in range(n)]
await asyncio.sleep(0)
print(double(2), joblib.Parallel(n_jobs=2)(joblib.delayed(double)(n) for n in (1, 2)))
"""
    assert kernel(cell).strip() == "[0, 2] [[0], [0, 2]]"


def test_a_cell_with_many_scores_has_them_all_checked_in_full(notebook):
    notebook.run(
        "import pandas as pd\n"
        "from sklearn.model_selection import train_test_split\n"
        "from sklearn.tree import DecisionTreeClassifier as Tree\n"
        "df = pd.read_csv('patients.csv').assign(treated=lambda d: 2 * d.stroke)\n"
        "df.to_csv('treated.csv')\n"
        "a, b = train_test_split(pd.read_csv('treated.csv'), random_state=0)",
        "\n".join(
            f"Tree(max_depth={depth}).fit(a[[{c!r}]], a.stroke).score(b[[{c!r}]], b.stroke)"
            for depth, c in enumerate(["age"] * 8 + ["treated"], 1)
        ),
    )
    assert "target-proxy" in notebook.rules()
    assert "target-proxy" in notebook.shown
    checks = (check for each in notebook.report().evaluations for check in each.checks)
    assert "not selected" not in {check.reason for check in checks}
