import numpy as np
import pandas as pd
import pytest
from rules.scenarios import hits, holdout, verdict, visits
from sklearn.datasets import make_blobs

RULE = "hidden-groups"


@pytest.mark.parametrize("seed", range(8))
def test_visits_without_their_id_are_suspected(seed):
    table = visits(seed)
    [hit] = hits(RULE, holdout(table.drop(columns="patient_id")))
    assert hit.basis == "suspected"
    assert "patient ID" in hit.fix
    clusters = table.patient_id.groupby(hit.remedy.groups).nunique().drop(-1, errors="ignore")
    assert (clusters == 1).mean() > 0.7
    assert (hit.remedy.groups >= 0).mean() > 0.8


@pytest.mark.parametrize(("patients", "rows"), [(300, 2), (40, 10), (30, 60)])
def test_few_or_many_rows_a_patient(patients, rows):
    rng = np.random.default_rng(0)
    assert hits(RULE, holdout(rng.normal(rng.normal(size=(patients, 14)).repeat(rows, 0), 0.35)))


def test_a_split_by_the_lost_id_is_sound():
    table = visits()
    test = np.flatnonzero(table.pop("patient_id") % 4 == 0)
    assert verdict(RULE, holdout(table, test))[1].outcome == "clean"


def test_a_known_id_or_a_claim_that_allows_it_settles_the_question():
    assert verdict(RULE, holdout(visits()))[1].outcome == "not applicable"
    anonymous = holdout(visits().drop(columns="patient_id"))
    assert verdict(RULE, anonymous, claim="new-frames")[1].outcome == "not applicable"


def test_many_small_classes_are_no_patients():
    X, y = make_blobs(300, 8, centers=30, cluster_std=2, random_state=0)
    assert hits(RULE, holdout(X))
    assert not hits(RULE, holdout(pd.DataFrame(X).assign(y=y), label="y"))


def test_a_column_named_like_a_label_is_no_patient_and_explains_the_clusters():
    X, y = make_blobs(1000, 10, centers=20, random_state=0)
    evaluation = holdout(pd.DataFrame(X).assign(y=y))
    assert not hits(RULE, evaluation)
    assert not hits("group-overlap", evaluation)
