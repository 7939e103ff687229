import pickle
import subprocess
import sys
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from leaklint.declaration import Declaration
from leaklint.errors import InputError


def test_the_default_claim_is_told_from_a_declared_one():
    assert (Declaration().claim, Declaration().claim_declared) == ("new-patients", False)
    declared = Declaration().updated(claim=" New_Patients")
    assert (declared.claim, declared.claim_declared) == ("new-patients", True)
    assert declared.updated(time="seen").claim_declared
    assert declared.updated(claim=None) == Declaration()


def test_later_declarations_merge_and_none_clears():
    first = Declaration().updated(patient="mrn", available={"a": "a_at", "b": 1})
    second = first.updated(Label_Time="known", available={"b": None, "c": "12 hours"})
    assert (second.patient, second.available) == ("mrn", {"a": "a_at", "c": 0.5})
    assert set(second.columns) == {"mrn", "known", "a", "a_at", "c"}
    assert second.updated(patient=None, available=None).columns == ("known",)


@pytest.mark.parametrize(
    "delay", [2, "2d", " 48 Hours", timedelta(2), pd.Timedelta("2D"), np.timedelta64(2, "D")]
)
def test_delays_are_days(delay):
    assert Declaration(available={"ldl": delay}).available["ldl"] == pytest.approx(2)


def test_it_is_a_value():
    declared = Declaration().updated(patient=["site", 0], exam=False, cues={"size": "Intended"})
    assert declared.key("patient") == ("site", "0") and declared.key("exam") == ()
    assert {declared: 1}[pickle.loads(pickle.dumps(declared))] == 1


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"claim": "new-people"}, "unknown claim 'new-people'; choose from new-frames, "),
        ({"patients": "id"}, "unknown keyword 'patients'; choose from claim, patient, "),
        ({"cues": {"a": "fine"}}, "choose from unavailable, shortcut, intended"),
        ({"patient": pd.Series(["P123"])}, "patient takes a column's name, not '<Series>'"),
        ({"patient": True}, "patient takes a column's name"),
        ({"patient": []}, "patient takes a column's name"),
        ({"transductive": "no"}, "transductive takes True or False"),
        ({"available": ["a"]}, "available takes a dict"),
        ({"available": {"a": pd.NaT}}, "a column of times or a delay"),
    ],
)
def test_bad_input_gets_one_line(keywords, message):
    with pytest.raises(InputError, match=message) as error:
        Declaration().updated(**keywords)
    assert "\n" not in str(error.value)


def test_it_imports_no_data_library():
    code = "import sys, leaklint.declaration; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
