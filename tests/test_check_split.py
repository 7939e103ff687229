import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from studies import daily, visits

from leaklint.errors import InputError, LeakError
from leaklint.splits import check_split

pytestmark = pytest.mark.filterwarnings("error")
TABLE = visits()
TRAIN, TEST = TABLE[:162], TABLE[162:]


def evidence(report):
    return {finding.rule: finding.evidence["test_rows_affected"] for finding in report.findings}


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
def test_each_library_gives_the_same_report(convert):
    report = check_split(convert(TRAIN), convert(TEST), label="outcome")
    assert evidence(report) == {"group-overlap": 2}
    assert report.to_dict() == check_split(TRAIN, TEST, label="outcome").to_dict()
    assert not any(each in json.dumps(report.to_dict()) for each in TABLE.patient_id)


def test_it_raises_for_a_leak_only():
    check_split(TABLE[:160], TABLE[160:], label="outcome").raise_if_leaky()
    with pytest.raises(LeakError, match="1 of 20 test patients is also in training"):
        check_split(TRAIN, TEST).raise_if_leaky()


def test_the_frames_are_left_as_they_were():
    train = TRAIN.set_index("patient_id")
    test = TEST.rename(columns=str.upper)
    before = train.copy(), test.copy()
    assert evidence(check_split(train, test, patient="Patient ID")) == {"group-overlap": 2}
    pd.testing.assert_frame_equal(train, before[0])
    pd.testing.assert_frame_equal(test, before[1])


def test_ids_of_different_types():
    train = TRAIN.assign(patient_id=TRAIN.patient_id.str[1:].astype(float))
    test = TEST.assign(patient_id=TEST.patient_id.str.replace("P", " p00"))
    [finding] = check_split(train, test).findings
    assert "normalising" in finding.message and len(finding.rows()) == 2


def test_copies_under_new_ids():
    people = visits(200, 1)
    report = check_split(people[:150], people[130:].assign(patient_id=np.arange(70)))
    assert evidence(report) == {"duplicate-rows": 20}


def test_a_shuffled_series_is_found_by_its_label():
    table = daily().sample(frac=1, random_state=0).set_index("date")
    assert "temporal-order" in evidence(check_split(table[:200], table[200:], label="price"))


def test_a_declared_late_feature():
    [finding] = check_split(TABLE[:160], TABLE[160:], available={"lab0": "1 day"}).findings
    assert finding.rule == "future-feature"


def test_select_runs_those_rules_alone():
    report = check_split(TRAIN, TEST, claim="future", select=["Temporal_Order"])
    assert list(evidence(report)) == ["temporal-order"]


def test_odd_column_labels_and_cells():
    table = pd.DataFrame(
        [[n // 2, n * 0.37, [n], None] for n in range(40)], columns=[0, "a", "a", ("b", 1)]
    )
    report = check_split(table[::2], table[1::2], patient=0)
    assert evidence(report) == {"group-overlap": 20}
    assert not any("fault" in gap.reason for gap in report.not_checked)


@pytest.mark.parametrize(
    ("train", "test", "keywords", "message"),
    [
        (TRAIN[:0], TEST, {}, "train has no rows"),
        (TRAIN, TEST[[]], {}, "test has no columns"),
        (TRAIN, TEST.to_numpy(), {}, "test must be a pandas, .* not ndarray"),
        ("train.csv", TEST, {}, "train must be .* not str"),
        (TRAIN.lab0, TEST, {}, "not Series"),
        (TRAIN[["lab0"]], TEST[["lab1"]], {}, "no column in common"),
        (TRAIN, TEST, {"select": ["overlap"]}, "unknown rule 'overlap'; choose from"),
        (TRAIN, TEST, {"select": []}, "select takes a list of rules"),
        (TRAIN, TEST, {"select": 3}, "select takes a list of rules"),
        (TRAIN, TEST, {"patient": "patient"}, "not in train; the nearest names are 'patient_id'"),
        (TRAIN, TEST[["lab0"]], {"patient": "patient_id"}, "not in test"),
        (TRAIN, TEST, {"label": "y"}, "'y' is not in train"),
        (TRAIN, TEST, {"label": TRAIN.outcome}, "label takes a column's name"),
        (TRAIN, TEST, {"claim": "any"}, "unknown claim"),
        (TRAIN.assign(seen="1/2/2020"), TEST, {"time": "seen"}, "ambiguous day and month"),
        (pl.from_pandas(TRAIN).lazy(), TEST, {}, "must both be"),
    ],
)
def test_bad_input(train, test, keywords, message):
    with pytest.raises(InputError, match=message):
        check_split(train, test, **keywords)


def test_it_needs_no_ipython():
    code = (
        "import sys, pandas; from leaklint.splits import check_split;"
        "table = pandas.DataFrame({'mrn': [1, 2], 'x': [0.5, 0.7]});"
        "repr(check_split(table, table)); sys.exit('IPython' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
