import subprocess
import sys
from dataclasses import replace

import pytest
from display.sample_reports import OVERLAP, SPLIT, study

from leaklint.display import text
from leaklint.results import Check, NotChecked, Report, Size
from leaklint.rules import all_rules

ERROR, _, WAITING, NOTE = study().findings


def test_a_finding_gives_the_fact_the_line_the_size_and_the_fix():
    assert text.finding(ERROR).splitlines() == [
        "error[group-overlap] 160 of 160 test patients are also in training (column patient_id)",
        "  In [4]:1   scores = cross_val_score(model, X, y, cv=folds)",
        "  accuracy 0.89 as reported, 0.65 on new patients: leak +0.24 (about 0.19 to 0.29)",
        "  fix: split by patient, with GroupKFold and groups=df['patient_id'] (%leaklint fix 1)",
    ]


def test_a_finding_with_no_lines_offers_no_cell():
    assert "%leaklint" not in text.finding(replace(ERROR, locations=()))


def test_a_note_takes_two_lines():
    assert text.finding(NOTE).splitlines() == [
        "note[full-data-fit] StandardScaler learned from held-out rows",
        "  In [3]:1   accuracy leak +0.001, within its error bar; "
        "fix: put StandardScaler in a Pipeline with the model (%leaklint fix 3)",
    ]


def test_a_finding_without_a_size_says_why():
    assert "not measured: it would take about 3 minutes" in text.finding(WAITING)
    assert "(suspected, not proven)" in text.finding(WAITING)
    running = text.finding(replace(WAITING, measurement="running", basis="inferred"))
    assert "measuring…" in running
    assert "inferred" in running
    assert "not measured" not in running


@pytest.mark.parametrize(
    ("figures", "expected"),
    [
        (
            (0.9, 0.93, -0.03, -0.05, -0.01),
            "0.900 as reported, 0.930 on new patients: leak -0.030 (about -0.050 to -0.010), "
            "so the reported score is the worse one",
        ),
        (
            (0.0012, 0.0015, 0.0003, 0.0001, 0.0005),
            "0.00120 as reported, 0.00150 on new patients: leak +0.00030 "
            "(about 0.00010 to 0.00050)",
        ),
        (
            (45012.3, 47000, 1987.7, 100, 3000),
            "45,012 as reported, 47,000 on new patients: leak +1,988 (about 100 to 3,000)",
        ),
        (
            (0.9, 0.9, -1e-17, 0, 0),
            "0.90 as reported, 0.90 on new patients: leak 0.00 (about 0.00 to 0.00), "
            "within its error bar",
        ),
    ],
)
def test_sizes_keep_their_sign_and_enough_digits(figures, expected):
    assert text.size(Size("score", *figures, OVERLAP.method)) == f"score {expected}"


def test_a_report_has_three_outcomes():
    written = text.report(study())
    assert written.startswith("leaklint: 2 errors, 1 warning, 1 note in 2 evaluations")
    assert "checked and clean:\n  duplicate-rows\n" in written
    assert written.endswith(
        "not checked:\n  temporal-order: the dates could not be read (In [4]:1)"
    )


def test_what_was_not_seen_is_never_called_clean():
    assert "nothing was checked" in text.report(Report())
    first, second = study().evaluations
    unseen = replace(second, checks=(Check("duplicate-rows", "not checked", "too wide"),))
    assert text.clean_rules(Report(evaluations=(first, unseen))) == []


def test_a_reason_is_given_once():
    gaps = [NotChecked("no dates", "a", replace(SPLIT, cell=cell)) for cell in range(1, 6)]
    assert text.gaps([*gaps, NotChecked("no dates", "b")]) == [
        "a, b: no dates (In [1]:1, In [2]:1, In [3]:1 and 2 more)"
    ]


@pytest.mark.parametrize("rule", all_rules().values(), ids=all_rules())
def test_an_explanation_has_the_same_words_as_the_docs(rule):
    for written in (text.explanation(rule), text.explanation_markdown(rule)):
        for part in (rule.summary, rule.what, rule.why, rule.bad, rule.good):
            assert " ".join(part.split()) in " ".join(written.split())


def test_a_warning_needs_no_heavy_import():
    code = "import sys, leaklint.display.inline; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"altair", "pandas", "numpy", "jinja2", "anywidget"} & set(imported)
