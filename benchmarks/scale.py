"""How the cost grows with the data: each study at one size and at ten times that.

Every run has a process of its own, with or without leaklint. Sizes are not measured, since their
cost is that of the user's own fits. `python benchmarks/scale.py NAME...` runs only some.
"""

import json
import resource
import subprocess
import sys
import tempfile
import time

SETUP = """
import numpy as np, pandas as pd, scipy.sparse
from PIL import Image
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.model_selection import ShuffleSplit, cross_val_score, train_test_split
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.preprocessing import StandardScaler
rng = np.random.default_rng(0)
def table(rows, width):
    frame = pd.DataFrame(rng.normal(size=(rows, width)), copy=False).add_prefix("x")
    return frame.assign(patient_id=np.arange(rows) // 4, y=rng.integers(0, 2, rows))
def notes(words):
    vocabulary = np.array([f"word{n}" for n in range(5000)], dtype=object)
    texts = [" ".join(rng.choice(vocabulary, words)) for _ in range(5000)]
    return table(5000, 1).assign(note=texts)
def counts(rows):
    return scipy.sparse.random(rows, 50_000, 0.001, "csr", random_state=rng), np.arange(rows) % 2
def scans(count):
    for n in range(count):
        coarse = Image.fromarray(rng.integers(0, 255, (6, 6), dtype=np.uint8))
        coarse.resize((224, 224), Image.BICUBIC).save(f"{n}.jpg")
    return pd.DataFrame({"path": [f"{n}.jpg" for n in range(count)], "y": np.arange(count) % 2})
"""
INPUTS = 'X, y = data.drop(columns=["patient_id", "y"]), data.y\n'
SPLIT = "a, b, p, q = train_test_split(X, y, random_state=0)\n"
SCALED = f"""{INPUTS}{SPLIT}scaler = StandardScaler().fit(a)
score = GaussianNB().fit(scaler.transform(a), p).score(scaler.transform(b), q)"""
COUNTED = f"{SPLIT}score = MultinomialNB().fit(a, p).score(b, q)"
FOLDS = "ShuffleSplit(size, random_state=0)"
# For each: the smaller size, how the data is made, and the cell that is timed.
STUDIES = {
    "rows": (1_000_000, "table(size, 30)", SCALED),
    "columns": (5000, "table(500, size)", SCALED),
    "folds": (
        100,
        "table(5000, 30)",
        f"{INPUTS}s = cross_val_score(GaussianNB(), X, y, cv={FOLDS})",
    ),
    "loops": (
        100,
        "table(5000, 30)",
        f"{INPUTS}s = []\nfor a, b in {FOLDS}.split(X):\n"
        "    s.append(GaussianNB().fit(X.iloc[a], y.iloc[a]).score(X.iloc[b], y.iloc[b]))",
    ),
    "images": (2000, "scans(size)", "train, test = train_test_split(data, random_state=0)"),
    "words": (
        100,
        "notes(size)",
        f"X, y = HashingVectorizer(alternate_sign=False).transform(data.note), data.y\n{COUNTED}",
    ),
    "sparse": (20_000, "counts(size)", f"X, y = data\n{COUNTED}"),
    "frames": (
        500,
        "[table(20, 8) for _ in range(size)]",
        "data = pd.concat([each.assign(x0=each.x0 - each.x1) for each in data])\n" + SCALED,
    ),
}


def once(name: str, size: int, loaded: bool) -> dict[str, float]:
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    config = Config(HistoryManager={"enabled": False}, LeakLint={"measure": False, "inline": False})
    shell = InteractiveShell.instance(config=config)
    _, make, cell = STUDIES[name]
    # The data is made out of the tape's sight, as a file that is read would be.
    for source in ("%load_ext leaklint" * loaded, SETUP, f"size = {size}\ndata = eval({make!r})"):
        shell.run_cell(source).raise_error()
    started = time.perf_counter()
    shell.run_cell(cell, store_history=True).raise_error()
    returned = time.perf_counter()
    if loaded:
        import leaklint

        report = leaklint.report()
        assert report.evaluations and not any("fault" in gap.reason for gap in report.not_checked)
    return {
        "cell": returned - started,
        "checks": time.perf_counter() - returned,
        "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000,
    }


def describe(name: str, size: int) -> str:
    runs = []
    for loaded in (False, True):
        with tempfile.TemporaryDirectory() as folder:
            command = [sys.executable, "-P", __file__, "--once", json.dumps([name, size, loaded])]
            runs.append(json.loads(subprocess.check_output(command, cwd=folder)))
    plain, ours = runs
    return (
        f"{ours['cell']:.2f} s against {plain['cell']:.2f} s plain, checks {ours['checks']:.1f} s, "
        f"{ours['memory']:.0f} MB against {plain['memory']:.0f} MB"
    )


if __name__ == "__main__" and sys.argv[1:2] == ["--once"]:
    print(json.dumps(once(*json.loads(sys.argv[2]))))
elif __name__ == "__main__":
    for name in sys.argv[1:] or STUDIES:
        for size in (STUDIES[name][0], 10 * STUDIES[name][0]):
            print(f"{size:,} {name}: {describe(name, size)}", flush=True)
