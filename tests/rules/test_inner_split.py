from functools import partial

import numpy as np
import pytest
import studies
from sklearn.model_selection import KFold, TimeSeriesSplit
from studies import CAUSE, daily, evaluation_of, holding_out, visits

from leaklint.study.evaluation import Fold, InnerSplit

run = partial(studies.run, "inner-split", also=["group-overlap", "temporal-order"])
SHUFFLED = KFold(3, shuffle=True, random_state=0)


def searched(table, held_out, splitter, **fields):
    outer = holding_out(held_out)
    folds = tuple(Fold(outer.train[a], outer.train[b]) for a, b in splitter.split(outer.train))
    inner = InnerSplit("GridSearchCV", (CAUSE,), folds)
    return evaluation_of(table, outer, inner_splits=(inner,), **fields)


def test_inner_folds_that_ignore_patients():
    [hit], _ = run(searched(visits(), np.arange(240) < 40, SHUFFLED))
    assert "the outer score stays valid" in hit.message
    assert hit.locations == (CAUSE,) and len(hit.remedy.way.groups) == 240


def test_a_patient_at_the_seam_of_unshuffled_folds_is_no_finding():
    assert run(searched(visits(), np.arange(240) < 40, KFold(3)))[1].outcome == "clean"


def test_it_never_vouches_for_a_leaky_outer_split():
    hits, check = run(searched(visits(), np.arange(240) % 4 == 0, SHUFFLED))
    assert not hits and check.outcome == "not checked"


@pytest.mark.parametrize(
    ("splitter", "outcome"), [(KFold(3), "found"), (TimeSeriesSplit(3), "clean")]
)
def test_inner_folds_in_a_series(splitter, outcome):
    assert (
        run(searched(daily(), np.arange(300) > 240, splitter, label="price"))[1].outcome == outcome
    )


def test_unknown_patients_are_not_checked():
    table = visits().drop(columns="patient_id")
    assert run(searched(table, np.arange(240) < 40, SHUFFLED))[1].outcome == "not checked"
