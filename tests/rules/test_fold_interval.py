import numpy as np
import pytest
from rules.scenarios import cohort_of, hits, verdict
from sklearn.model_selection import RepeatedKFold

from leaklint.stats.intervals import corrected_fold_interval
from leaklint.study.evaluation import Evaluation, Event, Fold

RULE = "fold-interval"


def cross_validation(*events):
    folds = tuple(Fold(*fold) for fold in RepeatedKFold(random_state=0).split(np.arange(100)))
    cohort = cohort_of({"x": np.zeros(100)})
    return Evaluation("cross-validation", cohort, folds, statistics=(), standard_errors=events)


def test_a_naive_standard_error_gets_the_corrected_interval():
    scores = np.random.default_rng(0).normal(0.8, 0.05, 50)
    counts = {"folds": 50, "mean": scores.mean(), "deviation": scores.std(ddof=1)}
    [hit] = hits(RULE, cross_validation(Event(1, "sem", (), counts)))
    interval = hit.evidence["low"], hit.evidence["high"]
    assert interval == pytest.approx(corrected_fold_interval(scores, 80, 20))
    assert hit.message.endswith("3.7 times as wide")


def test_no_standard_error_is_clean():
    assert verdict(RULE, cross_validation())[1].outcome == "clean"
