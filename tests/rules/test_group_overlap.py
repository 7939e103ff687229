from functools import partial

import numpy as np
import pytest
import studies
from studies import SPLIT, evaluation_of, holding_out, shuffled, visits

run = partial(studies.run, "group-overlap")
TABLE = visits()
ROW = np.arange(240)
BY_PATIENT = holding_out(ROW < 80)


def test_shared_patients():
    [fold] = shuffled(TABLE)
    [hit], _ = run(evaluation_of(TABLE, fold))
    trained, tested = TABLE.patient_id[fold.train], TABLE.patient_id[fold.test]
    shared = len({*trained} & {*tested})
    assert hit.message == (
        f"{shared} of {tested.nunique()} test patients are also in training "
        "(column patient_id, guessed)"
    )
    assert hit.evidence["shared_groups"] == shared
    assert hit.rows.tolist() == tested.index[tested.isin(trained)].tolist()
    assert (hit.locations, hit.floor, hit.remedy.unit) == ((SPLIT,), "warning", "patients")
    assert hit.fix.endswith('groups=df["patient_id"]')


def test_repeated_folds_count_each_patient_and_row_once():
    [hit], _ = run(evaluation_of(TABLE, *[holding_out(ROW < 6)] * 3, holding_out(ROW >= 239)))
    assert (hit.evidence["shared_groups"], hit.evidence["test_rows_affected"]) == (2, 3)


@pytest.mark.parametrize(
    ("claim", "at_random", "by_patient"),
    [
        ("new-frames", "not applicable", "not applicable"),
        ("known-patients", "not applicable", "not applicable"),
        ("new-patients", "found", "clean"),
        ("future", "found", "clean"),
        ("new-sites", "found", "found"),
    ],
)
def test_claims(claim, at_random, by_patient):
    assert run(evaluation_of(TABLE, *shuffled(TABLE)), claim=claim)[1].outcome == at_random
    assert run(evaluation_of(TABLE, BY_PATIENT), claim=claim)[1].outcome == by_patient


def test_the_outermost_level_is_reported_once_with_those_within():
    table = TABLE.assign(exam_id=ROW // 2)
    [hit], _ = run(evaluation_of(table, holding_out(ROW % 2 == 0)), claim="new-sites")
    assert hit.message.endswith("with 60 of 60 patients and 120 of 120 examinations")
    assert (hit.evidence["shared_groups"], hit.remedy.unit) == (4, "sites")


def test_keeping_examinations_apart_is_enough_for_known_patients_only():
    evaluation = evaluation_of(TABLE.assign(scan=ROW // 2), holding_out(ROW % 4 > 1))
    assert run(evaluation, exam="scan")[0][0].evidence["shared_examinations"] == 0
    assert run(evaluation, exam="scan", claim="known-patients")[1].outcome == "clean"
    by_frame = evaluation_of(evaluation.cohort, holding_out(ROW % 4 == 3))
    assert run(by_frame, exam="scan", claim="known-patients")[0][0].remedy.unit == "examinations"


def test_a_broken_nesting():
    evaluation = evaluation_of(TABLE.assign(exam_id=np.where(ROW == 9, 0, ROW // 2)), BY_PATIENT)
    [hit], _ = run(evaluation, exam="exam_id")
    assert hit.message.startswith("broken nesting: 1 of 120 examinations")
    assert hit.rows.tolist() == [0, 1, 9]
    hits, check = run(evaluation)
    assert not hits and check.reason.startswith("broken nesting")


def test_what_was_not_seen_is_never_clean():
    nameless = evaluation_of(TABLE.drop(columns="patient_id"), BY_PATIENT)
    assert run(nameless)[1].outcome == "not checked"
    assert run(nameless, patient=False)[1].outcome == "not applicable"
    siteless = evaluation_of(TABLE.drop(columns="hospital"), BY_PATIENT)
    assert run(siteless, claim="new-sites")[1].reason.startswith("no site column")


def test_blank_ids_are_not_one_patient():
    table = TABLE.assign(patient_id=TABLE.patient_id.mask(ROW % 10 == 0, " "))
    hits, check = run(evaluation_of(table, BY_PATIENT))
    assert not hits and check.reason.startswith("24 rows have no patient ID")


def test_it_says_when_a_match_needed_normalising():
    table = TABLE.assign(
        patient_id=TABLE.patient_id.mask(ROW % 2 == 0, TABLE.patient_id.str.lower())
    )
    [hit], _ = run(evaluation_of(table, holding_out(ROW % 2 == 0)))
    assert hit.message.endswith("120 of their test rows match only after normalising the IDs")


def test_recognising_people_needs_them_on_both_sides():
    evaluation = evaluation_of(TABLE, *shuffled(TABLE), label="patient_id")
    assert run(evaluation)[1].outcome == "not applicable"
