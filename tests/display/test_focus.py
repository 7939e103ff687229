from dataclasses import replace

from display.sample_reports import huge, study

from leaklint.display.focus import focus_on
from leaklint.results import Finding


def test_the_most_affected_evaluation_comes_first_and_otherwise_the_latest():
    assert focus_on(study()).verdict.number == 1
    sound = study().evaluations[1]
    training = replace(sound, number=4, kind="training")
    clean = replace(study(), findings=(), evaluations=(sound, replace(sound, number=3), training))
    assert focus_on(clean).verdict.number == 3


def test_each_choice_filters_the_rest():
    assert focus_on(study(), evaluation=2).findings == []
    by_finding = focus_on(study(), evaluation=2, finding=2)
    assert [verdict.number for verdict in by_finding.evaluations] == [1]
    assert [name for name, _ in by_finding.sizes] == ["2. label-informed-fit"]
    assert list(focus_on(study(), fold=3).folds) == [3]


def test_choices_that_are_gone_are_dropped():
    assert focus_on(study(), evaluation=9, finding=9, fold=9) == focus_on(study())


def test_of_many_folds_and_steps_the_worst_are_kept():
    report = huge()
    verdict = report.evaluations[0]
    folds = list(verdict.folds)
    folds[616] = replace(folds[616], shared_patients=40_001)
    focus = focus_on(replace(report, evaluations=(replace(verdict, folds=tuple(folds)),)))
    assert len(focus.folds) == 10
    assert {1, 617, 1000} <= set(focus.folds)
    assert [bool(step.held_out_rows_seen) for step in focus.steps] == [True] * 9 + [False]
    assert "10 of 1,000 folds" in focus.sampling


def test_no_honest_score_is_shown_that_was_not_measured():
    report = study()
    unmeasured = replace(report.evaluations[0], honest=None, size=None)
    tiles = focus_on(replace(report, evaluations=(unmeasured,))).tiles
    assert [tile.value for tile in tiles] == ["0.89", "not measured"]


def test_a_finding_about_certainty_is_no_leak():
    report = study()
    note = Finding("clustered-test", "note", "rows repeat patients", "resample patients", number=1)
    verdict = replace(report.evaluations[1], findings=(1,))
    focus = focus_on(replace(report, findings=(note,), evaluations=(verdict,)))
    assert focus.tiles[1].value == "none found"
    assert focus.reaching == []
