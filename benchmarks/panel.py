"""How long `%leaklint` takes on a million rows once the sizes are ready, and what it saves."""

import json
from collections.abc import Callable
from time import process_time

from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

ROWS, PATIENTS = 1_000_000, 50_000
STUDY = f"""
import numpy as np, pandas as pd
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

rng = np.random.default_rng(0)
df = pd.DataFrame(rng.normal(size=({ROWS}, 4))).add_prefix("lab")
df["patient_id"] = rng.integers(0, {PATIENTS}, len(df))
df["outcome"] = df.lab0 + rng.normal(size=len(df)) > 0
X = StandardScaler().fit_transform(df.filter(like="lab"))
folds = KFold(5, shuffle=True, random_state=0)
"""
SCORE = "scores = cross_val_score(GaussianNB(), X, df.outcome, cv=folds)"


class Outputs(DisplayPublisher):
    """Counts the bytes that a notebook would save."""

    saved = 0

    def publish(self, data: dict[str, str], *_: object, **__: object) -> None:
        self.saved += len(json.dumps(data))


def seconds(action: Callable[[], object]) -> float:
    start = process_time()
    action()
    return process_time() - start


def run() -> list[tuple[str, str]]:
    InteractiveShell.clear_instance()
    config = Config(HistoryManager={"enabled": False})
    shell = InteractiveShell.instance(config=config, display_pub_class=Outputs)
    shell.kernel = None  # as in a notebook, which gets pictures

    def cell(source: str) -> float:
        return seconds(lambda: shell.run_cell(source, store_history=True).raise_error())

    try:
        cell("%load_ext leaklint")
        cell(STUDY)
        scoring = cell(SCORE)
        cell("import leaklint; assert leaklint.report(measure=True).evaluations[0].sizes")
        shell.display_pub.saved = 0
        first = cell("%leaklint")
        saved = shell.display_pub.saved
        again = max(cell("%leaklint") for _ in range(3))
    finally:
        shell.extension_manager.unload_extension("leaklint")
        InteractiveShell.clear_instance()
    study = f"{ROWS:,} rows of {PATIENTS:,} patients in 5 folds"
    return [
        (f"First %leaklint, with its imports, on {study}", f"{first:.2f} CPU s"),
        (
            "Later calls, the slowest of 3",
            f"{again:.2f} CPU s, {again / scoring:.2f}× the cell that cross-validates",
        ),
        ("What the panel adds to the notebook's file", f"{saved / 1000:.0f} KB"),
    ]


if __name__ == "__main__":
    for what, figure in run():
        print(f"{what}: {figure}")
