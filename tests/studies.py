"""Small generated studies, and a short way to run one rule on them."""

import numpy as np
import pandas as pd

from leaklint.declaration import Declaration
from leaklint.results import Location
from leaklint.rules.judge import judge
from leaklint.study.evaluation import Cohort, Evaluation, Fold, Window

SPLIT = Location(2, 1, "train, test = split(df)", "split")
SCORE = Location(3, 2, "model.score(X_test, y_test)", "score")
CAUSE = Location(1, 4, "df['x'] = feature(df)")


def visits(patients=60, each=4, seed=0):
    """Each patient's rows resemble each other, and stand together in the order of time."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), each)
    labs = rng.normal(size=(patients, 6))[patient] + rng.normal(0, 0.3, (len(patient), 6))
    days = rng.integers(0, 400, patients)[patient] + 30 * np.tile(np.arange(each), patients)
    return (
        pd.DataFrame(labs)
        .add_prefix("lab")
        .assign(
            patient_id=[f"P{70400 + 13 * p}" for p in patient],
            hospital=np.array(["north", "south", "east", "west"])[patient % 4],
            seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
            outcome=rng.integers(0, 2, patients)[patient],
        )
    )


def daily(days=300, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "date": pd.date_range("2022-01-01", periods=days),
            "noise": rng.normal(size=days),
            "price": 100 + rng.normal(size=days).cumsum(),
        }
    )


def holding_out(mask):
    mask = np.asarray(mask)
    return Fold(np.flatnonzero(~mask), np.flatnonzero(mask))


def shuffled(table, count=1):
    """The first `count` of four random folds."""
    fold = np.random.default_rng(1).permutation(len(table)) % 4
    return [holding_out(fold == index) for index in range(count)]


def window(table, name, reach, by=None):
    groups = None if by is None else pd.factorize(table[by])[0]
    return Window(7, name, (CAUSE,), reach, np.arange(len(table)), groups)


def evaluation_of(table, *folds, label=None, **fields):
    cohort = table if isinstance(table, Cohort) else Cohort(table.reset_index(drop=True))
    if label:
        fields |= {"labels": cohort.table[label], "label_columns": frozenset([label])}
    fields = {"split_at": (SPLIT,), "score_at": (SCORE,), "statistics": ()} | fields
    return Evaluation(fields.pop("kind", "holdout"), cohort, folds, **fields)


def run(rule, evaluation, also=(), **declared):
    """The rule's hits, and its check."""
    judgement = judge(evaluation, Declaration(**declared), [rule, *also])
    [check] = (check for check in judgement.checks if check.rule == rule)
    assert "a fault in leaklint" not in (check.reason or "")
    return judgement.hits[rule], check
