"""The kernel's extra memory, as `tracemalloc` sees it, over the size of a table of 30 columns.

It is the larger of what leaklint adds to the peak and of what it keeps once its work is done.
The workers' memory is left out.
"""

import gc
import tracemalloc

from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

ROWS = 300_000
SETUP = """
import numpy as np, pandas as pd
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.model_selection import cross_val_predict, cross_val_score, train_test_split
from sklearn.preprocessing import scale
rng = np.random.default_rng(0)
"""
# For each: how X and y are made, and how a loop picks their rows. Classes would take less than y.
SOURCES = {
    "a frame that a reader returned": (
        "df = eval('pd.DataFrame(rng.normal(size=(n, 30))).assign(y=rng.normal(size=n))')\n"
        "X, y = df.drop(columns='y'), df.y",
        ".iloc",
    ),
    "a NumPy array": ("X, y = rng.normal(size=(n, 30)), rng.normal(size=n)", ""),
}
STUDIES = {
    "holdout": "a, b, p, q = train_test_split(X, y)\nscore = Ridge().fit(a, p).score(b, q)",
    "10 folds, with a leak to size": "scores = cross_val_score(Ridge(), scale(X), y, cv=10)",
    "10 folds' predictions": "score = r2_score(y, cross_val_predict(Ridge(), X, y, cv=10))",
    "10 folds in a loop": "for a, b in KFold(10, shuffle=True).split(X, y):\n"
    "    score = r2_score(y{0}[b], Ridge().fit(X{0}[a], y{0}[a]).predict(X{0}[b]))",
    "a search": "score = GridSearchCV(Ridge(), dict(alpha=[1, 9])).fit(X, y).best_score_",
    "10 shuffled splits": "scores = cross_val_score(Ridge(), X, y, cv=ShuffleSplit(10))",
}
WAIT = "import leaklint\nassert leaklint.report(measure=True).evaluations"


def used(shell: InteractiveShell, cells: list[str], loaded: bool, rows: int) -> tuple[int, int]:
    """The bytes that are kept, and the peak."""
    shell.extension_manager.unload_extension("leaklint")
    shell.reset()
    shell.run_cell("%load_ext leaklint\n%config LeakLint.inline = False" * loaded)
    shell.run_cell(f"{SETUP}n = {rows}").raise_error()
    gc.collect()
    tracemalloc.start()
    for cell in [*cells, WAIT * loaded]:
        shell.run_cell(cell, store_history=True).raise_error()
    gc.collect()
    counts = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return counts


def extra(shell: InteractiveShell, cells: list[str]) -> float:
    used(shell, cells, True, 1000)  # for the imports
    pairs = zip(used(shell, cells, True, ROWS), used(shell, cells, False, ROWS), strict=True)
    return max(ours - plain for ours, plain in pairs) / (ROWS * 31 * 8)


def run() -> list[tuple[str, str]]:
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    figures = [
        (
            f"Extra memory, {name} on {kind}",
            f"{extra(shell, [source, study.format(pick)]):.2f} times the data",
        )
        for kind, (source, pick) in SOURCES.items()
        for name, study in STUDIES.items()
    ]
    shell.extension_manager.unload_extension("leaklint")
    return figures


if __name__ == "__main__":
    for what, figure in run():
        print(f"{what}: {figure}")
