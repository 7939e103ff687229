"""What the extension adds to ordinary cells, with default settings and its hooks included.

Two shells in two processes run each cell in turn, one with leaklint loaded. Each run gets new data,
so nothing is known from the run before. The best of several times is compared.
"""

import multiprocessing
import time
from multiprocessing.connection import Connection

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
WORK = [
    ("Split, scale, fit and score, 10,000 × 30", HOLDOUT, 10_000, 9),
    ("Split, scale, fit and score, 100,000 × 30", HOLDOUT, 100_000, 7),
    ("Split, scale, fit and score, 1,000,000 × 30", HOLDOUT, 1_000_000, 3),
    ("Grid search, 20 candidates by 5 folds, 10,000 × 30", SEARCH, 10_000, 5),
]


def serve(pipe: Connection, loaded: bool) -> None:
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    if loaded:
        shell.run_cell("%load_ext leaklint")
    shell.run_cell(IMPORTS).raise_error()
    while work := pipe.recv():
        cell, rows = work
        shell.run_cell(LOAD.format(rows=rows), cell_id="load").raise_error()
        started = time.perf_counter()
        shell.run_cell(cell, store_history=True, cell_id="timed").raise_error()
        seconds = time.perf_counter() - started
        if loaded:  # let the background checks end, so that they slow neither shell's next run
            import leaklint

            assert any(each.reported for each in leaklint.report().evaluations)
        pipe.send(seconds)


def run() -> list[tuple[str, str]]:
    context, pipes, figures = multiprocessing.get_context("spawn"), [], []
    for loaded in (False, True):
        ours, theirs = context.Pipe()
        context.Process(target=serve, args=(theirs, loaded)).start()
        theirs.close()
        pipes.append(ours)
    for what, cell, rows, repeats in WORK:
        times: list[list[float]] = [[], []]
        for _ in range(repeats):
            for pipe, own in zip(pipes, times, strict=True):
                pipe.send((cell, rows))
                own.append(pipe.recv())
        plain, loaded = map(min, times)
        added = f"{1000 * (loaded - plain):+.0f} ms on {1000 * plain:.0f}"
        figures.append((what, f"{loaded / plain:.2f} times the plain cell ({added})"))
    for pipe in pipes:
        pipe.send(None)
    return figures


if __name__ == "__main__":
    for what, figure in run():
        print(f"{what}: {figure}")
