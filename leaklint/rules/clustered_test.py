"""Held-out rows repeat patients, so the score is less certain than their number suggests."""

from __future__ import annotations

from collections.abc import Iterator

from scipy.special import chdtri

from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.certainty import clustering, unmeasurable

_MATERIAL_EFFECT = 1.5  # from here a row-level 95% interval covers less than 90%


def check(case: Case) -> Iterator[Hit | Skipped]:
    evaluation = case.evaluation
    if case.found.get("group-overlap"):
        yield Skipped("the split shares patients, which comes first", "not applicable")
        return
    if why := unmeasurable(evaluation, case.units):
        yield Skipped(why[0], "not checked" if why[1] else "not applicable")
        return
    found = clustering(evaluation, case.units)
    if not (found and found.design_effect and found.naive_interval and found.patient_interval):
        return
    by_chance = chdtri(found.patients - 1, 0.05) / found.patients
    if found.design_effect < max(_MATERIAL_EFFECT, by_chance):
        return
    naive, proper = (
        f"{low:.3g} to {high:.3g}" for low, high in (found.naive_interval, found.patient_interval)
    )
    evidence = {
        "design_effect": found.design_effect,
        "effective_rows": found.effective_rows,
        "correlation": found.correlation,
        "patients": found.patients,
        "row_weighted": found.row_weighted,
        "group_weighted": found.group_weighted,
    }
    yield Hit(
        "note",
        f"{found.rows:,} test rows from {found.patients:,} patients are worth about "
        f"{found.effective_rows:,.0f} independent ones (design effect {found.design_effect:.1f}): "
        f"the 95% interval is {proper}, not {naive}",
        "report an interval that resamples patients rather than rows",
        evaluation.split_at,
        {key: value for key, value in evidence.items() if value is not None},
        "this is no leak: it widens the interval and leaves the score as it is",
    )


_STUDY = """\
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score

rng = np.random.default_rng(0)
patient = np.repeat(np.arange(120), 8)
level = rng.normal(size=120)
visits = pd.DataFrame({
    "patient_id": patient,
    "marker": level[patient] + rng.normal(0, 0.3, 960),
    "outcome": (level + rng.normal(size=120) > 0)[patient],
})
"""
_SCORE = """\
train, test = visits[visits.patient_id < 60], visits[visits.patient_id >= 60]
model = LogisticRegression().fit(train[["marker"]], train.outcome)
accuracy_score(test.outcome, model.predict(test[["marker"]]))
"""

RULE = Rule(
    "clustered-test",
    "Test rows repeat patients, so a row-level interval is too narrow.",
    what="Measures how alike the errors of one patient's held-out rows are. The design effect is "
    "the score's variance with patients as the unit, over its variance with rows as the unit.",
    why="A model that is wrong about one of a patient's rows tends to be wrong about the others, "
    "so each further row adds little. This does not bias the score. It makes an interval or a "
    "test that counts rows overconfident. Resample patients, or score one row for each.",
    bad=_STUDY + _SCORE,
    good=_STUDY + 'visits = visits.drop_duplicates("patient_id")\n' + _SCORE,
    check=check,
    section="certainty",
    after=("group-overlap",),
)
