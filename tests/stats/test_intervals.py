import numpy as np
import pytest

from leaklint.stats.intervals import corrected_fold_interval, paired_interval, unpaired_interval
from leaklint.stats.metrics import Metric
from leaklint.stats.selection import corrected_winner
from leaklint.study.evaluation import Scored

ACCURACY, AUC = Metric.named("accuracy_score"), Metric.named("roc_auc_score")


def folds(right, rows=None, count=1):
    rows = np.arange(len(right)) if rows is None else rows
    return [
        Scored(part, np.ones(len(part), bool), right[part]) for part in np.array_split(rows, count)
    ]


@pytest.mark.parametrize("changed", [0, 1, 5])
def test_a_few_changed_predictions_prove_nothing(changed):
    low, high = paired_interval(ACCURACY, folds(np.ones(99, bool)), folds(np.arange(99) >= changed))
    assert low <= 0 <= changed / 99 <= high


def test_paired_interval_covers_a_gap_that_patients_share():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(60), 5)
    covered = {"patients": 0, "rows": 0}
    for _ in range(60):
        leaky, honest = (folds((rng.random(60) < p)[groups], count=3) for p in (0.8, 0.6))
        for unit, by in ("patients", groups), ("rows", None):
            low, high = paired_interval(ACCURACY, leaky, honest, by)
            covered[unit] += low <= 0.2 <= high
    assert covered["patients"] >= 54 > 45 > covered["rows"]


def test_leave_one_out_is_as_uncertain_as_one_fold():
    leaky, honest = np.random.default_rng(0).random((2, 80)) < 0.7
    apart = paired_interval(ACCURACY, folds(leaky, count=80), folds(honest, count=80))
    assert apart == pytest.approx(paired_interval(ACCURACY, folds(leaky), folds(honest)))


@pytest.mark.parametrize("leak", [0, 0.2])
def test_unpaired_interval_covers_the_leak(leak):
    rng, covered = np.random.default_rng(0), 0
    for _ in range(60):
        ease = rng.random(400)
        leaky = folds(ease < 0.6 + leak, rng.permutation(400)[:100])
        repeats = [folds(ease < 0.6, rng.permutation(400)[:100]) for _ in range(5)]
        low, high = unpaired_interval(ACCURACY, leaky, repeats)
        covered += low <= leak <= high
        assert high - low < 0.4
    assert covered >= 56


def test_corrected_fold_interval_has_its_closed_form():
    margin = 2.7764451 * np.sqrt(0.00625 * (1 / 5 + 1 / 4))
    interval = corrected_fold_interval([0.7, 0.75, 0.8, 0.85, 0.9], 80, 20)
    assert interval == pytest.approx((0.8 - margin, 0.8 + margin))


def test_the_best_of_fifty_random_scorers_is_corrected_to_chance():
    rng, rows = np.random.default_rng(0), np.arange(100)
    results = [
        corrected_winner(AUC, [[Scored(rows, rows % 2, risk)] for risk in rng.random((50, 100))])
        for _ in range(25)
    ]
    assert np.mean([honest for honest, _ in results]) == pytest.approx(0.5, abs=0.02)
    assert np.mean([low < 0.13 < high for _, (low, high) in results]) >= 0.9


def test_a_clear_winner_keeps_its_loss():
    rows, metric = np.arange(50), Metric.named("mean_absolute_error")
    candidates = [[Scored(rows, rows, rows + error)] for error in (3, 1, 2)]
    assert corrected_winner(metric, candidates) == (1, (0, 0))
