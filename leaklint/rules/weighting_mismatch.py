"""The score for a typical row is not the score for a typical patient."""

from __future__ import annotations

from collections.abc import Iterator

from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.certainty import clustering, unmeasurable

_MATERIAL_POINTS = 0.03
_MATERIAL_SHARE = 0.1  # of a loss, whose unit is the user's own


def check(case: Case) -> Iterator[Hit | Skipped]:
    evaluation, metric = case.evaluation, case.evaluation.metric
    if why := unmeasurable(evaluation, case.units):
        yield Skipped(why[0], "not checked" if why[1] else "not applicable")
        return
    found = clustering(evaluation, case.units)
    if not (found and metric) or found.row_weighted is None or found.group_weighted is None:
        yield Skipped("this metric cannot be weighted by patient")
        return
    by_row, by_patient = found.row_weighted, found.group_weighted
    material = _MATERIAL_SHARE * abs(by_row) if metric.is_loss else _MATERIAL_POINTS
    if abs(by_row - by_patient) <= material:
        return
    evidence = {"row_weighted": by_row, "group_weighted": by_patient}
    if found.covariance is not None:
        evidence["covariance"] = found.covariance
    better = (by_row > by_patient) == metric.greater_is_better
    yield Hit(
        "note",
        f"{metric.label} is {by_row:.3g} over rows and {by_patient:.3g} over patients: "
        f"the model does {'better' if better else 'worse'} on patients with many rows",
        "say which is meant; for patients, weight each row by 1 / its patient's number of rows",
        evaluation.split_at,
        evidence,
        "this is no leak: the two scores answer different questions",
    )


_STUDY = """\
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score

rng = np.random.default_rng(0)
ill = np.arange(200) % 2 == 0
patient = np.repeat(np.arange(200), np.where(ill, 9, 1))  # the ill come back more often
visits = pd.DataFrame({"patient_id": patient, "ill": ill[patient]})
visits["marker"] = visits.ill + rng.normal(size=len(visits))
"""
_SCORE = """\
train, test = visits[visits.patient_id < 100], visits[visits.patient_id >= 100]
model = LogisticRegression().fit(train[["marker"]], train.ill)
accuracy_score(test.ill, model.predict(test[["marker"]]))
"""

RULE = Rule(
    "weighting-mismatch",
    "The row-weighted and the patient-weighted scores differ materially.",
    what="Scores the held-out predictions twice: with every row weighing the same, and with "
    "every patient weighing the same.",
    why="A mean over rows speaks for the patients who come most often. For a mean of losses the "
    "two scores differ by the covariance of a patient's number of rows with their mean loss, "
    "over the mean number of rows. Neither is wrong, but a claim about patients needs the second.",
    bad=_STUDY + _SCORE,
    good=_STUDY + 'visits = visits.drop_duplicates("patient_id")\n' + _SCORE,
    check=check,
    section="certainty",
    inline=False,
)
