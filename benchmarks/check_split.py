"""`check_split` for duplicates and shared IDs, beside the same checks written in pandas."""

import time
from collections.abc import Callable

import numpy as np
import pandas as pd

from leaklint.splits import check_split

ROWS = 1_000_000
COPIES = 500
RULES = ["group-overlap", "duplicate-rows"]
# What is compared: whether the IDs are text, and how many decimals the measurements have.
TABLES = {
    "integer IDs": (False, 15),
    "integer IDs, with measurements of two decimals": (False, 2),
    "text IDs": (True, 15),
}


def make_split(
    text_ids: bool, decimals: int, rows: int = ROWS
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """30 columns of mixed types, with some shared patients and some copies under new IDs."""
    rng = np.random.default_rng(0)
    patient = np.sort(rng.integers(0, rows // 5, rows))
    table = pd.DataFrame(rng.normal(size=(rows, 16)).round(decimals)).add_prefix("lab")
    for index in range(6):
        table[f"count{index}"] = rng.integers(0, 100, rows)
    for index in range(5):
        words = np.array([f"word {n}" for n in range(10 * 3**index)], dtype=object)
        table[f"text{index}"] = rng.choice(words, rows)
    table["smoker"] = rng.random(rows) < 0.2
    table["seen"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, rows), "D")
    cut = rows * 4 // 5
    table = table.take(np.r_[: rows - COPIES, :COPIES]).reset_index(drop=True)
    patient[cut : cut + COPIES] = patient[COPIES : 2 * COPIES]
    table.insert(0, "patient_id", [f"P{n:07d}" for n in patient] if text_ids else patient)
    return table[:cut].sample(frac=1, random_state=0), table[cut:].sample(frac=1, random_state=0)


def by_hand(train: pd.DataFrame, test: pd.DataFrame) -> tuple[int, int]:
    trained, tested = (
        pd.util.hash_pandas_object(side.drop(columns="patient_id"), index=False)
        for side in (train, test)
    )
    return tested.isin(trained).sum(), test["patient_id"].isin(train["patient_id"]).sum()


def by_leaklint(train: pd.DataFrame, test: pd.DataFrame) -> tuple[int, int]:
    report = check_split(train, test, patient="patient_id", select=RULES)
    rows = {finding.rule: finding.evidence["test_rows_affected"] for finding in report.findings}
    return rows["duplicate-rows"], rows["group-overlap"]


def cpu_seconds(check: Callable, split: tuple[pd.DataFrame, pd.DataFrame]) -> tuple[float, tuple]:
    start = time.process_time()
    counts = check(*split)
    return time.process_time() - start, counts


def run() -> list[tuple[str, str]]:
    results = []
    for name, table in TABLES.items():
        split = make_split(*table)
        rounds = [(cpu_seconds(by_leaklint, split), cpu_seconds(by_hand, split)) for _ in range(3)]
        (ours, our_counts), (theirs, their_counts) = map(min, zip(*rounds, strict=True))
        if our_counts != their_counts:
            raise AssertionError(f"leaklint counted {our_counts}, and pandas {their_counts}")
        results.append(
            (
                f"check_split, duplicates and shared {name}, {ROWS:,} × 30 of mixed types",
                f"{ours / theirs:.2f} times hash_pandas_object with isin "
                f"({ours:.2f} s against {theirs:.2f} s of CPU)",
            )
        )
    return results


if __name__ == "__main__":
    for what, figure in run():
        print(f"{what}: {figure}")
