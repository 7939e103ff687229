import json
from dataclasses import replace

import pytest
from studies import CAUSE, SCORE, SPLIT, evaluation_of, shuffled, visits

from leaklint.declaration import Declaration
from leaklint.results import Check, Location, NotChecked, Size
from leaklint.rules.judge import judge
from leaklint.rules.reporting import (
    Entry,
    Unmeasured,
    cause_of,
    compile_report,
    findings_of,
    severity_of,
)
from leaklint.rules.rule import Hit
from leaklint.study.evaluation import Statistic

TABLE, NOTHING = visits(), Declaration()


def size(leak, margin=0.002):
    return Size("accuracy", 0.7 + leak, 0.7, leak, leak - margin, leak + margin, "replay")


def entry(number=1, measured=None, table=TABLE, **fields):
    evaluation = evaluation_of(table, *shuffled(table), **({"reported": 0.9} | fields))
    judgement = judge(evaluation, NOTHING, ["group-overlap"])
    sizes = dict.fromkeys(judgement.hits["group-overlap"], measured) if measured else {}
    return Entry(number, evaluation, judgement, sizes)


def at(cell):
    return (replace(SPLIT, cell=cell),)


@pytest.mark.parametrize(
    ("before", "floor", "measured", "after"),
    [
        ("error", "note", Unmeasured("not yet"), "error"),
        ("error", "note", size(0.03, margin=0.05), "note"),
        ("error", "warning", size(0.03, margin=0.05), "warning"),
        ("error", "note", size(-0.2), "note"),
        ("error", "note", size(0.02), "error"),
        ("note", "note", size(0.003), "note"),
        ("note", "note", size(0.02), "warning"),
        ("note", "note", size(0.2), "error"),
    ],
)
def test_severity_follows_harm(before, floor, measured, after):
    assert severity_of(Hit(before, "", "", (), floor=floor), measured) == after


def test_a_large_size_does_not_prove_a_suspicion():
    assert severity_of(Hit("note", "", "", (), basis="suspected"), size(0.3)) == "warning"


def test_one_cause_is_one_finding_with_the_worst_size():
    other = replace(SCORE, cell=9)
    report = compile_report([entry(1, size(0.1)), entry(2, size(0.2), score_at=(other,))], NOTHING)
    [finding] = report.findings
    assert (finding.size, finding.evaluations, finding.measurement) == (size(0.2), (1, 2), "done")
    assert finding.locations == (SPLIT, other, SCORE)
    assert [verdict.sizes for verdict in report.evaluations] == [{1: size(0.1)}, {1: size(0.2)}]
    assert report.evaluations[0].honest == 0.7
    assert len(finding.rows()) == finding.evidence["test_rows_affected"]


def test_locations_are_bounded():
    entries = [entry(n, score_at=(replace(SCORE, cell=n),)) for n in range(30)]
    [finding], _ = findings_of(entries, NOTHING)
    assert len(finding.locations) == 12 and len(finding.evaluations) == 30


def test_an_unscored_split_does_not_outvote_a_measurement():
    harmless = entry(2, size(0, margin=0.05))
    [finding], _ = findings_of([entry(1, kind="split", reported=None), harmless], NOTHING)
    assert finding.severity == "warning"
    [finding], _ = findings_of([entry(1, Unmeasured("soon", "running")), harmless], NOTHING)
    assert (finding.severity, finding.measurement) == ("error", "running")


def test_a_missing_size_says_why():
    [finding], _ = findings_of([entry()], NOTHING)
    assert (finding.not_measured, finding.measurement) == ("no code was seen to replay", "none")
    [finding], _ = findings_of([entry(1, Unmeasured("too slow", "waiting"))], NOTHING)
    assert (finding.not_measured, finding.measurement) == ("too slow", "waiting")


def test_findings_are_ranked_by_harm_and_keep_their_numbers():
    numbers = {}
    slight, grave = entry(1, size(0.1), split_at=at(1)), entry(2, size(0.3), split_at=at(2))
    findings_of([slight], NOTHING, numbers=numbers)
    findings, _ = findings_of([slight, grave], NOTHING, numbers=numbers)
    assert [finding.number for finding in findings] == [2, 1]
    assert numbers[cause_of("group-overlap", *grave.sizes)] == 2


def test_a_waiver_stays_in_the_report():
    report = compile_report([entry()], NOTHING, waivers=lambda rule, lines: "P70400 is a phantom")
    assert not report.findings and report.waived[0].waiver == "… is a phantom"
    assert Check("group-overlap", "waived", "… is a phantom") in report.evaluations[0].checks


def test_no_id_typed_into_the_code_is_reported():
    typed = Location(1, 1, 'df[df.patient_id != "P70400"]')
    steps = (
        Statistic(1, "SVC", (typed,), 9, 0, True, "model"),
        Statistic(2, "mean", (CAUSE,), 9, 2, False),
    )
    one = entry(split_at=(typed,), score_at=(typed,), statistics=steps)
    report = compile_report([one], NOTHING, [NotChecked("lost", None, typed)])
    assert "70400" not in json.dumps(report.to_dict())
    assert [step.name for step in report.evaluations[0].steps] == ["mean", "SVC"]


def test_a_gap_is_reported_once():
    table = TABLE.drop(columns="patient_id")
    entries = [entry(n, table=table, score_at=at(n)) for n in range(3)]
    report = compile_report(entries, NOTHING, [NotChecked("lost")] * 2)
    assert [gap.rule for gap in report.not_checked] == [None, "group-overlap"]


def test_summaries_are_kept_until_the_entry_is_judged_again():
    one = entry()
    first, second = (compile_report([one], NOTHING).evaluations[0] for _ in range(2))
    assert first.folds is second.folds
    frames = Declaration(claim="new-frames")
    one.judgement = judge(one.evaluation, frames, ["group-overlap"])
    assert not compile_report([one], frames).findings


@pytest.mark.parametrize(("together", "severity"), [(0.3, "warning"), (0.1, "note")])
def test_a_leak_that_another_hides_is_not_called_harmless(together, severity):
    found = entry(measured=size(0.1))
    hidden = Hit("error", "selected on all rows", "use a Pipeline", (CAUSE,))
    hits = {**found.judgement.hits, "label-informed-fit": (hidden,)}
    found.judgement = replace(found.judgement, hits=hits)
    found.sizes, found.mended = {**found.sizes, hidden: size(0.0)}, size(together)
    findings, _ = findings_of([found], NOTHING)
    assert {f.rule: f.severity for f in findings}["label-informed-fit"] == severity
