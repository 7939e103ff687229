"""The time that a leak size takes, against running the leaky and the honest version by hand."""

import os
import time

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output
from traitlets.config import Config

import leaklint

SETUP = """
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
rng = np.random.default_rng(0)
X, y = rng.normal(size=(3000, 200)), rng.integers(0, 2, 3000)
forest = RandomForestClassifier(400, random_state=0)
"""
LEAKY = "cross_val_score(forest, SelectKBest(k=20).fit_transform(X, y), y).mean()"
HONEST = "cross_val_score(make_pipeline(SelectKBest(k=20), forest), X, y).mean()"


def cpu_time() -> float:
    """Of this process, and the whole life of its workers that have ended, slow checks included."""
    return sum(os.times()[:4])


def run() -> list[tuple[str, str]]:
    scope: dict[str, object] = {}
    exec(SETUP, scope)
    started, used = time.perf_counter(), cpu_time()
    _, honest = eval(LEAKY, scope), eval(HONEST, scope)
    by_hand, by_hand_cpu = time.perf_counter() - started, cpu_time() - used

    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    with capture_output():
        for cell in "%load_ext leaklint", "%config LeakLint.measure = False", SETUP, LEAKY:
            shell.run_cell(cell, store_history=True).raise_error()
        shell.run_cell("import leaklint; leaklint.report()")
        started, used = time.perf_counter(), cpu_time()
        size = leaklint.report(measure=True).findings[0].size
        measured = time.perf_counter() - started
        shell.extension_manager.unload_extension("leaklint")
    if size is None or abs(size.honest - honest) > 1e-9:
        raise RuntimeError("the measured honest score is not the one worked out by hand")
    what = "A leak size on a five-fold cross-validation, against both versions by hand"
    return [
        (f"{what}, wall time", f"{measured / by_hand:.2f} ({measured:.1f} s, {by_hand:.1f} s)"),
        (f"{what}, CPU time", f"{(cpu_time() - used) / by_hand_cpu:.2f} (of {by_hand_cpu:.1f} s)"),
    ]


if __name__ == "__main__":
    for what, figure in run():
        print(f"{what}: {figure}")
