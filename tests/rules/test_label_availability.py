from functools import partial

import numpy as np
import pandas as pd
import studies
from studies import daily, evaluation_of, holding_out, shuffled, visits

from leaklint.study.evaluation import Fold

run = partial(studies.run, "label-availability")
TABLE = daily().assign(known=lambda table: table.date + pd.Timedelta(days=30, hours=12))
FORWARD = holding_out(np.arange(300) >= 200)


def test_labels_known_after_the_cutoff():
    for claim in ("future", None):
        [hit], _ = run(evaluation_of(TABLE, FORWARD), claim=claim, label_time="known")
        assert hit.evidence["rows_affected"] == 30
        assert hit.remedy.rows[0].tolist() == list(range(170, 200))


def test_a_gap_mends_it():
    evaluation = evaluation_of(TABLE, Fold(np.arange(170), FORWARD.test))
    assert run(evaluation, claim="future", label_time="known")[1].outcome == "clean"


def test_known_patients_have_their_own_cutoffs():
    table = visits().assign(known=lambda table: table.seen + pd.Timedelta(days=40))
    evaluation = evaluation_of(table, holding_out(np.arange(240) % 4 == 3))
    [hit], _ = run(evaluation, claim="known-patients", label_time="known")
    assert hit.rows.tolist() == list(range(2, 240, 4))


def test_a_random_split_has_no_cutoff():
    evaluation = evaluation_of(TABLE, *shuffled(TABLE))
    assert run(evaluation, label_time="known")[1].outcome == "not applicable"
    hits, check = run(evaluation, also=["temporal-order"], claim="future", label_time="known")
    assert not hits and check.outcome == "not checked"


def test_undeclared_label_times():
    assert run(evaluation_of(TABLE, FORWARD), claim="future")[1].outcome == "not checked"
    assert run(evaluation_of(TABLE, FORWARD))[1].outcome == "not applicable"
