import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from studies import visits

from leaklint.declaration import Declaration
from leaklint.study.evaluation import Cohort
from leaklint.study.frames import stack
from leaklint.study.units import units_of

pytestmark = pytest.mark.filterwarnings("error")
PATIENT = np.repeat(np.arange(60), 4)
TAKE = np.tile(np.arange(4), 60)
LABS = visits().filter(like="lab")
NOISE = visits(240, 1).filter(like="lab")


def units(table, **declared):
    return units_of(table if isinstance(table, Cohort) else Cohort(table), Declaration(**declared))


def are_the_patients(grouping):
    return pd.factorize(grouping.codes)[0].tolist() == PATIENT.tolist()


@pytest.mark.parametrize(
    "name",
    [
        "patient",
        "Subject ID",
        "subject#",
        "PatientID",
        "patient_nbr",
        "MRN",
        "eid",
        "RID",
        "PTID",
        "USUBJID",
        " Participant_Code ",
        "anon_patient_id",
        "id_patient",
        "pat_no",
        "PATIENTID",
        "subj",
    ],
)
def test_common_names_need_no_resemblance(name):
    patient = units(NOISE.assign(**{name: PATIENT})).patient
    assert (patient.column, patient.guessed, patient.repeats) == (name, True, True)
    assert are_the_patients(patient)


@pytest.mark.parametrize(
    "name",
    [
        "admission_type_id",
        "postcode",
        "Ticket",
        "hospital_id",
        "age",
        "patient_age",
        "number_inpatient",
        "zip_code",
        "diagnosis_code",
        "num_patients",
        "school",
    ],
)
def test_categories_are_no_patient_even_if_their_rows_are_alike(name):
    assert units(LABS.assign(**{name: PATIENT})).patient is None


@pytest.mark.parametrize("name", ["id", "key", "who", "speaker", "case_no", "v1"])
@pytest.mark.parametrize("values", [PATIENT + 1, [f"k{n:03d}" for n in PATIENT]])
def test_other_keys_are_patients_if_their_rows_are_alike(name, values):
    order = np.random.default_rng(0).permutation(240)
    assert units(LABS.assign(**{name: values}).take(order)).patient.count == 60
    assert units(NOISE.assign(**{name: values}).take(order)).patient is None


def test_a_measurement_that_drives_the_others_is_no_key():
    table = NOISE.mul(0.5).add(PATIENT, axis=0).assign(dose=PATIENT)
    assert units(table.sample(frac=1, random_state=0)).patient is None


def test_copied_rows_make_no_column_a_key():
    assert units(pd.concat([NOISE.assign(volume=10_000 + 7 * np.arange(240))] * 3)).patient is None


@pytest.mark.parametrize(
    "load", ["load_digits", "load_wine", "load_breast_cancer", "load_diabetes"]
)
def test_bundled_data_sets_have_no_patient(load):
    table = getattr(datasets, load)(as_frame=True).frame
    assert units(table.mul(1 if load == "load_digits" else 10).astype(int)).levels == {}


@pytest.mark.parametrize(
    "values", [["yes", "no"] * 120, [0, 1] * 120, ["maths", "art", "music"] * 80]
)
def test_a_bare_word_with_few_values_is_no_patient(values):
    assert units(NOISE.assign(patient=values, subject=values, pid=values)).patient is None


@pytest.mark.parametrize(
    "template",
    [
        "rec_S{:03d}_{}",
        "phon_R01_S{:02d}_{}",
        "data/sub-{:02d}/ses-{}/x.png",
        "C:\\My Scans\\Patient {}\\{}.dcm",
        "person{}_virus_{}.jpeg",
        "OAS2_{:04d}_MR{}",
        "images/{}_{}.png",
        "scans/a{}/{}.png",
    ],
)
def test_subjects_inside_names(template):
    found = units(LABS.assign(name=list(map(template.format, PATIENT, TAKE))))
    assert are_the_patients(found.patient) and "name" in found.identifiers
    assert found.patient.source == "part of column name, guessed"


def test_a_slice_number_is_no_subject():
    names = [f"scan{row}_s{row % 8}.png" for row in range(240)]
    assert units(NOISE.assign(path=names)).patient is None


def test_subject_and_examination():
    subject = [f"OAS2_{n:04d}" for n in PATIENT]
    scans = [f"{each}_MR{take}" for each, take in zip(subject, TAKE, strict=True)]
    found = units(LABS.assign(**{"MRI ID": scans, "Subject ID": subject, "Visit": TAKE}))
    assert (found.patient.column, found.exam.column) == ("Subject ID", "MRI ID")
    assert found.identifiers == {"Subject ID", "MRI ID"}


def test_patients_numbered_anew_at_each_site():
    table = LABS.assign(site=PATIENT // 20, patient_id=PATIENT % 20)
    assert are_the_patients(units(table).patient)
    assert are_the_patients(units(table, patient=["site", "patient_id"]).patient)
    assert units(table, patient="patient_id").patient.count == 20


def test_patients_who_move_between_sites_stay_themselves():
    assert are_the_patients(units(LABS.assign(site=TAKE // 2, patient_id=PATIENT)).patient)


def test_full_names():
    table = LABS.copy()
    table["FirstName"] = np.array([*"abcdef"])[PATIENT % 6]
    table["surname"] = np.array([*"ghijklmnop"])[PATIENT // 6]
    assert are_the_patients(units(table).patient)


def test_visits_numbered_within_patients():
    exam = units(LABS.assign(patient_id=PATIENT, visit_id=TAKE // 2)).exam
    assert (exam.column, exam.count) == ("patient_id + visit_id", 120)


@pytest.mark.parametrize("name", ["id", "patient_id", "Unnamed: 0"])
@pytest.mark.parametrize("start", [0, 1])
def test_row_counters_of_two_files_are_not_shared_patients(name, start):
    files = [
        part.assign(**{name: start + np.arange(len(part))}) for part in (NOISE[:150], NOISE[150:])
    ]
    found = units(stack(files))
    assert found.patient is None and name in found.identifiers


def test_counters_are_patients_if_the_files_agree_on_them():
    files = [LABS[take == TAKE].assign(patient_id=np.arange(60)) for take in (0, 1)]
    assert units(stack(files)).patient.count == 60


def test_identifiers_leave_out_measurements_and_prose():
    table = NOISE.assign(
        counter=np.arange(240),
        scan=[f"a/{n}.png" for n in range(240)],
        review=[f"it was the {n}th best" for n in range(240)],
        admission_type_id=TAKE,
        reading=[f"{n}.25" for n in range(240)],
        tokens=[[n] for n in range(240)],
    )
    assert units(table).identifiers == {"counter", "scan"}


def test_declaring_overrides_the_guess():
    table = visits().rename(columns={"hospital": "Home Town"})
    patient = units(table, patient="home_town").patient
    assert (patient.column, patient.guessed, patient.count) == ("Home Town", False, 4)
    assert units(table, patient=False).patient is None


def test_a_missing_column_is_reported_and_not_guessed_around():
    found = units(visits(), patient="patient_di")
    assert found.patient is None
    assert found.problems == (
        "the declared column 'patient_di' is not in the data; the nearest names are 'patient_id'",
    )


def test_added_columns_count():
    cohort = Cohort(NOISE, added=pd.DataFrame({"subject": PATIENT}))
    assert are_the_patients(units(cohort).patient)


def test_the_time_is_not_the_date_of_birth():
    table = visits()
    table.insert(0, "date_of_birth", "1950-01-01")
    assert units(table).time.column == "seen"


def test_units_are_cached_and_can_be_pickled():
    cohort = Cohort(visits())
    assert units(cohort) is units(cohort)
    copy = pickle.loads(pickle.dumps(units(cohort)))
    assert are_the_patients(copy.patient) and np.isfinite(copy.time.values).all()


@pytest.mark.parametrize(
    "table", [visits()[:0], visits()[:1], NOISE[[]], visits().map(lambda _: None)]
)
def test_degenerate_tables(table):
    patient = units(table).patient
    assert patient is None or not patient.repeats


def test_spreadsheet_serial_numbers_are_times_if_the_name_says_date():
    time = units(NOISE.assign(VisitDate=44_000 + 2 * np.arange(240))).time
    assert time.column == "VisitDate" and np.ptp(time.values) == 478


def test_one_of_many_count_columns_is_no_key():
    counts = {f"v{step}": PATIENT * step % 60 for step in (1, 7, 11, 13)}
    assert units(LABS.assign(**counts)).patient is None
