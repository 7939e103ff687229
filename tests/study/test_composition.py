import numpy as np
import pandas as pd
import pytest
from studies import evaluation_of, holding_out, shuffled, visits

from leaklint.declaration import Declaration
from leaklint.study.composition import patient_map, summarise_folds, supports
from leaklint.study.units import units_of

TABLE = visits()
NUMBER = np.arange(240) // 4


def with_units(table, *folds, **fields):
    evaluation = evaluation_of(table, *folds, **fields)
    return evaluation, units_of(evaluation.cohort, Declaration())


def test_a_fold_is_summarised_as_pandas_would():
    [fold] = shuffled(TABLE)
    [summary] = summarise_folds(*with_units(TABLE, fold, label="outcome"))
    train, test = TABLE.take(fold.train), TABLE.take(fold.test)
    days = (test.seen - TABLE.seen.min()).dt.days
    assert (summary.test.rows, summary.test.patients) == (60, test.patient_id.nunique())
    assert summary.test.classes == tuple(test.outcome.value_counts().sort_index())
    assert (summary.test.sites, summary.test.days) == (4, (days.min(), days.max()))
    assert summary.shared_patients == len({*train.patient_id} & {*test.patient_id})


def test_a_continuous_outcome_has_no_classes():
    [summary] = summarise_folds(*with_units(TABLE, *shuffled(TABLE), label="lab0"))
    assert summary.train.classes == ()


def test_grouped_folds_give_one_band_each():
    bands = patient_map(*with_units(TABLE, *(holding_out(n == NUMBER % 3) for n in range(3))))
    assert [band.patients for band in bands] == [20, 20, 20]
    assert bands[1].folds == ((20, 0, 0), (0, 20, 0), (20, 0, 0))


def test_the_map_is_bounded_and_loses_no_patient():
    table = pd.DataFrame({"patient_id": np.arange(6000) // 2})
    fold = np.random.default_rng(0).integers(0, 400, 6000)
    evaluation, units = with_units(table, *(holding_out(fold == n) for n in range(400)))
    bands = patient_map(evaluation, units)
    assert len(bands) <= 20 and sum(band.patients for band in bands) == 3000
    shared = np.sum([band.folds for band in bands], axis=0)[:, 2]
    assert shared.tolist() == [each.shared_patients for each in summarise_folds(evaluation, units)]


@pytest.mark.parametrize(
    ("table", "held_out", "start"),
    [
        (TABLE, NUMBER < 20, "A patient holdout speaks for new patients from this source, not for"),
        (TABLE, TABLE.hospital == "east", "A site holdout speaks for those held-out sites,"),
        (TABLE, np.arange(240) % 4 == 1, "A split with patients on both sides"),
        (TABLE, np.arange(240) % 4 == 3, "A temporal holdout of known patients"),
        (
            TABLE[["seen"]],
            TABLE.seen > "2020-12",
            "A temporal holdout speaks for that later period",
        ),
        (TABLE[["lab0"]], NUMBER < 20, "This holdout speaks for new rows"),
    ],
)
def test_what_a_design_supports(table, held_out, start):
    evaluation, units = with_units(table, holding_out(held_out))
    sentence = supports(evaluation, Declaration(), units)
    assert sentence.startswith(start) and sentence.count(".") == 1
    assert "prospective silent evaluation" in sentence
