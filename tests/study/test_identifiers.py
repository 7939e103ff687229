import numpy as np
import pytest
from studies import visits

from leaklint.declaration import Declaration
from leaklint.study.evaluation import Cohort
from leaklint.study.identifiers import could_identify, redact
from leaklint.study.units import units_of


@pytest.mark.parametrize("name", ["subject", "slide_id", "Site", "visitDate", "group", "path"])
def test_names_worth_recording(name):
    assert could_identify(name)


@pytest.mark.parametrize("name", ["log_ldl", "g1042", "age", "update", "bmi_z", ""])
def test_names_of_measurements(name):
    assert not could_identify(name)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('df[df.patient_id != "P70400"]', 'df[df.patient_id != "…"]'),
        ("df.query(\"patient_id == ' p70413'\")", "df.query(\"patient_id == ' …'\")"),
        ("df[df.mrn.isin([5, 17, 999])]", "df[df.mrn.isin([…, …, 999])]"),
        ("df[df.mrn == 5.0]", "df[df.mrn == …]"),
        ("fit(X)  # without P70426", "fit(X)  # without …"),
        ("held_out(patient=70400)", "held_out(patient=…)"),
        ('df[df.file.str.contains("S007")]', 'df[df.file.str.contains("…")]'),
        ('skip("rec_S007_1.wav")', 'skip("…")'),
        ('cross_val_score(m, df[["lab1"]], y, cv=5, groups=df.mrn, scoring="f1")', None),
        ("KFold(5).split(df[:30], 0.25)", None),
        ('df[df.hospital == "north"]', None),
    ],
)
def test_redacting(code, expected):
    files = [f"rec_S{row // 4:03d}_{row % 4}.wav" for row in range(240)]
    cohort = Cohort(visits().assign(mrn=np.arange(240) // 4, file=files))
    assert redact(code, cohort, units_of(cohort, Declaration())) == (expected or code)
