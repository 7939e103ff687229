"""A standard error is computed as if the folds were independent."""

from __future__ import annotations

import math
from collections.abc import Iterator

from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.stats.intervals import around, corrected_interval


def check(case: Case) -> Iterator[Hit | Skipped]:
    evaluation = case.evaluation
    trained = sum(len(fold.train) for fold in evaluation.folds)
    if len(evaluation.folds) < 2 or not trained:
        yield Skipped("there are no folds to average over", "not applicable")
        return
    if evaluation.statistics is None and not evaluation.standard_errors:
        yield Skipped("the code was not seen running")
        return
    test_to_train = sum(len(fold.test) for fold in evaluation.folds) / trained
    for event in evaluation.standard_errors:
        folds, mean = int(event.counts["folds"]), event.counts["mean"]
        variance = event.counts["deviation"] ** 2
        if folds < 2 or not variance > 0:
            continue
        low, high = corrected_interval(mean, variance, folds, test_to_train)
        naive_low, naive_high = around(mean, variance / folds, folds - 1)
        widening = math.sqrt(1 + folds * test_to_train)
        yield Hit(
            "note",
            f"this standard error treats {folds:,} folds as independent, but they share training "
            f"rows: the 95% interval is about {low:.3g} to {high:.3g}, "
            f"{widening:.1f} times as wide",
            f"multiply the deviation by sqrt(1/{folds} + n_test/n_train), which is "
            f"{widening / math.sqrt(folds):.2f} here",
            event.locations,
            {
                "folds": folds,
                "low": low,
                "high": high,
                "naive_low": naive_low,
                "naive_high": naive_high,
            },
            "this is no leak: it widens the interval and leaves the score as it is",
        )


_STUDY = """\
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import RepeatedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB

X, y = load_breast_cancer(return_X_y=True)
scores = cross_val_score(GaussianNB(), X, y, cv=RepeatedKFold(n_repeats=4, random_state=0))
"""

RULE = Rule(
    "fold-interval",
    "A standard error is computed as if folds were independent.",
    what="Finds the deviation of fold scores divided by the root of their number, and gives the "
    "interval of Nadeau and Bengio (2003), whose variance is s²(1/J + n_test/n_train).",
    why="Folds share most of their training rows, and repeats share their test rows too. The "
    "usual standard error shrinks towards zero with more repeats although no data is added. "
    "The corrected interval is approximate.",
    bad=_STUDY + "standard_error = scores.std(ddof=1) / np.sqrt(len(scores))\n",
    good=_STUDY + "standard_error = scores.std(ddof=1) * np.sqrt(1 / len(scores) + 1 / 4)\n",
    check=check,
    section="certainty",
)
