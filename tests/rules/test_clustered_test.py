from dataclasses import replace

import numpy as np
import pytest
from rules.scenarios import hits, holdout, scored, verdict, visits

from leaklint.declaration import Declaration
from leaklint.stats.metrics import Metric
from leaklint.study.certainty import clustering
from leaklint.study.units import units_of

RULE, ACCURACY = "clustered-test", Metric.named("accuracy_score")
PATIENTS = np.repeat(np.arange(40), 5)
ALIKE = scored(PATIENTS, np.ones(200), PATIENTS % 4 > 0, ACCURACY)


def test_errors_that_patients_share_widen_the_interval():
    [hit] = hits(RULE, ALIKE, patient="patient_id")
    assert hit.severity == "note"
    assert hit.evidence["design_effect"] == pytest.approx(5)
    assert hit.message.startswith("200 test rows from 40 patients are worth about 40 independent")


def test_independent_errors_are_clean():
    evaluation = scored(
        PATIENTS, np.ones(200), np.random.default_rng(0).random(200) < 0.7, ACCURACY
    )
    assert verdict(RULE, evaluation, patient="patient_id")[1].outcome == "clean"


def test_repeating_the_split_adds_no_rows():
    [hit] = hits(RULE, replace(ALIKE, folds=ALIKE.folds * 3), patient="patient_id")
    assert hit.evidence["effective_rows"] == pytest.approx(40)


def test_an_overlap_comes_first():
    assert verdict(RULE, holdout(visits()))[1].outcome == "not applicable"


def test_rows_are_counted_without_predictions():
    evaluation = holdout({"patient_id": [1, 1, 2, 3, 3, 4]}, np.arange(5))
    found = clustering(evaluation, units_of(evaluation.cohort, Declaration(patient="patient_id")))
    assert (found.rows_per_patient, found.design_effect) == (((1, 1), (2, 2)), None)
    assert verdict(RULE, evaluation, patient="patient_id")[1].outcome == "not checked"
