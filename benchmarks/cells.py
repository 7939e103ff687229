"""What the extension adds to ordinary cells, with default settings and its hooks included.

Shells in separate processes run each cell in turn: a plain one, one with leaklint, a second plain
one that shows the noise, and one each for splitguard and ml-leakproof if those are installed. Each
run gets new data, so nothing is known from the run before. Each wall time is compared with the
plain shell's in the same turn, and the median over the turns counts.
"""

import contextlib
import io
import multiprocessing
import textwrap
import time
from importlib.util import find_spec
from multiprocessing.connection import Connection
from operator import sub, truediv
from statistics import median

IMPORTS = """
import numpy as np, pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import StandardScaler
rng = np.random.default_rng(0)
def table(rows):
    frame = pd.DataFrame(rng.normal(size=(rows, 30))).add_prefix("x")
    return frame.assign(y=(frame.x0 + rng.normal(size=rows) > 0).astype(int))
"""
LOAD = "df = eval('table({rows})')"  # out of the tape's sight, as a file that is read would be
HOLDOUT = """
X_train, X_test, y_train, y_test = train_test_split(df.drop(columns="y"), df.y, random_state=0)
scaler = StandardScaler().fit(X_train)
model = LogisticRegression().fit(scaler.transform(X_train), y_train)
score = model.score(scaler.transform(X_test), y_test)
"""
SEARCH = """
X_train, X_test, y_train, y_test = train_test_split(df.drop(columns="y"), df.y, random_state=0)
search = GridSearchCV(LogisticRegression(), {"C": np.logspace(-3, 3, 20)}).fit(X_train, y_train)
score = search.score(X_test, y_test)
"""
PEERS = {"splitguard": "splitguard.guard()", "ml_leakproof": "ml_leakproof.watch()"}
PEER_REPEATS = 3
PAUSE = 0.3  # seconds, for the threads of the last shell's BLAS to stop spinning
# A virtual machine may hand idle pages back to its host, and fetching them takes eight times as
# long as reusing others. So that no shell's luck decides, each touches what the cell will need.
SPARE_BYTES = 1000  # for each row
PATCHED = "\nfrom sklearn.model_selection import train_test_split"
WORK = [
    ("Split, scale, fit and score, 10,000 × 30", HOLDOUT, 10_000, 25),
    ("Split, scale, fit and score, 100,000 × 30", HOLDOUT, 100_000, 25),
    ("Split, scale, fit and score, 1,000,000 × 30", HOLDOUT, 1_000_000, 11),
    ("Grid search, 20 candidates by 5 folds, 10,000 × 30", SEARCH, 10_000, 25),
]


def serve(pipe: Connection, tool: str) -> None:
    import numpy as np
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    if tool == "leaklint":
        shell.run_cell("%load_ext leaklint")
    shell.run_cell(IMPORTS).raise_error()
    while work := pipe.recv():
        cell, rows = work
        if tool in PEERS:  # they patch scikit-learn, so its names are imported inside their scope
            cell = f"import {tool}\nwith {PEERS[tool]}:" + textwrap.indent(PATCHED + cell, " ")
        shell.run_cell(LOAD.format(rows=rows), cell_id="load").raise_error()
        np.ones(SPARE_BYTES * rows, np.uint8)
        time.sleep(PAUSE)
        started = time.perf_counter()
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            shell.run_cell(cell, store_history=True, cell_id="timed").raise_error()
        seconds = time.perf_counter() - started
        if tool == "leaklint":  # let its background checks end, so that they slow no other run
            import leaklint

            assert any(each.reported for each in leaklint.report().evaluations)
        pipe.send(seconds)


def run() -> list[tuple[str, str]]:
    context, pipes, figures = multiprocessing.get_context("spawn"), {}, []
    for tool in ("plain", "leaklint", "plain again", *filter(find_spec, PEERS)):
        pipes[tool], theirs = context.Pipe()
        context.Process(target=serve, args=(theirs, tool)).start()
        theirs.close()
    for what, cell, rows, repeats in WORK:
        times = {tool: [] for tool in pipes}
        for repeat in range(repeats):
            for tool, pipe in pipes.items():
                if tool not in PEERS or repeat < PEER_REPEATS:
                    pipe.send((cell, rows))
                    times[tool].append(pipe.recv())
        plain = times.pop("plain")
        ratios = ", ".join(f"{t} {median(map(truediv, times[t], plain)):.2f}" for t in times)
        more = median(map(sub, times["leaklint"], plain))
        added = f"leaklint adds {1000 * more:.0f} ms to {1000 * median(plain):.0f}"
        figures.append((what, f"{ratios} times the plain cell ({added})"))
    for pipe in pipes.values():
        pipe.send(None)
    return figures


if __name__ == "__main__":
    for what, figure in run():
        print(f"{what}: {figure}")
