"""Recall and CPU time of the near-duplicate search, beside a brute-force one."""

from collections.abc import Callable
from functools import partial
from time import process_time
from typing import TypeVar

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors
from threadpoolctl import threadpool_limits

from leaklint.study.copies import crossing, likeness
from leaklint.study.evaluation import Cohort, Fold

T = TypeVar("T")
ROWS, COLUMNS, TWINS = 100_000, 30, 2000


def timed(work: Callable[[], T]) -> tuple[T, float]:
    with threadpool_limits(1):  # idle threads spin, which would count as work
        start = process_time()
        return work(), process_time() - start


def planted(rows: int, jitter: float) -> np.ndarray:
    """The last rows are jittered copies of the first."""
    rng = np.random.default_rng(0)
    table = rng.normal(size=(rows, COLUMNS))
    table[-TWINS:] = rng.normal(table[:TWINS], jitter)
    return table


def search(table: np.ndarray) -> np.ndarray:
    """Of the last fifth of the rows, those that have a twin among the others."""
    twins = likeness(Cohort(pd.DataFrame(table).rename(columns=str)), frozenset()).twins
    fold = Fold(*np.split(np.arange(len(table)), [len(table) * 4 // 5]))
    return np.array([], int) if twins is None else crossing(twins, [fold])


def run() -> list[tuple[str, str]]:
    figures, seconds = [], {}
    for rows, jitter in [(ROWS, 0.01), (ROWS, 0.1), (10 * ROWS, 0.1)]:
        found, seconds[rows] = timed(partial(search, planted(rows, jitter)))
        true = np.count_nonzero(found >= rows - TWINS)
        figures.append(
            (
                f"Recall of twins at a jitter of {jitter} deviations, {rows:,} × {COLUMNS}",
                f"{true / TWINS:.1%}, with {len(found) - true} false",
            )
        )
    train, test = np.split(planted(ROWS, 0.1), [ROWS * 4 // 5])
    _, brute = timed(
        lambda: NearestNeighbors(n_neighbors=1, algorithm="brute").fit(train).kneighbors(test)
    )
    return [
        *figures,
        (
            f"Time against brute-force NearestNeighbors of the held-out fifth, {ROWS:,} rows",
            f"{seconds[ROWS] / brute:.2f} times ({seconds[ROWS]:.2f} s against {brute:.2f} s)",
        ),
        ("Time for ten times the rows", f"{seconds[10 * ROWS] / seconds[ROWS]:.1f} times"),
    ]


if __name__ == "__main__":
    for what, figure in run():
        print(f"{what}: {figure}")
