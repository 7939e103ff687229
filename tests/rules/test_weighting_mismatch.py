import numpy as np
import pytest
from rules.scenarios import hits, scored, verdict

from leaklint.stats.metrics import Metric

RULE = "weighting-mismatch"
PATIENTS = np.repeat(np.arange(20), [9, 1] * 10)


def test_frequent_patients_dominate_the_row_weighted_score():
    evaluation = scored(PATIENTS, np.zeros(100), PATIENTS % 2, Metric.named("accuracy_score"))
    [hit] = hits(RULE, evaluation, patient="patient_id")
    assert hit.evidence == pytest.approx(
        {"row_weighted": 0.9, "group_weighted": 0.5, "covariance": 2}
    )
    assert "does better on patients with many rows" in hit.message


@pytest.mark.parametrize(("base", "outcome"), [(0, "found"), (100, "clean")])
def test_a_loss_is_judged_in_its_own_unit(base, outcome):
    errors = (base + PATIENTS % 2) / 1000
    evaluation = scored(PATIENTS, np.zeros(100), errors, Metric.named("mean_absolute_error"))
    assert verdict(RULE, evaluation, patient="patient_id")[1].outcome == outcome


def test_a_metric_that_cannot_be_weighted_is_not_called_clean():
    evaluation = scored(PATIENTS, np.zeros(100), PATIENTS, Metric.named("max_error"))
    assert verdict(RULE, evaluation, patient="patient_id")[1].outcome == "not checked"
