"""What the audit sheet says, apart from any format."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from leaklint.display import text
from leaklint.display.figures import count, number
from leaklint.display.methods import methods
from leaklint.records import comparable
from leaklint.results import Check, Finding, Report, Verdict
from leaklint.rules import all_rules

CLAIMS = {
    "new-frames": "other frames of examinations already seen",
    "new-patients": "people the model has not met",
    "known-patients": "later observations of known people",
    "new-sites": "another institution",
    "future": "use after a cutoff",
}
# Kapoor and Narayanan, "Leakage and the reproducibility crisis in machine-learning-based science".
LEAKAGE_TYPES = {
    "L1.1": "no test set",
    "L1.2": "preprocessing on training and test rows",
    "L1.3": "feature selection on training and test rows",
    "L1.4": "duplicates",
    "L2": "illegitimate features",
    "L3.1": "temporal leakage",
    "L3.2": "dependence between training and test rows",
    "L3.3": "sampling bias in the test rows",
}
QUESTIONS = {
    "Label provenance": (
        "Who or what made the labels, and did they see the inputs or any model's output?"
    ),
    "The moment of prediction": (
        "When would the model be used, and is every input recorded before that moment?"
    ),
    "Annotation cues": (
        "Do the inputs carry marks of the diagnosis, such as rulers, calipers or a test that is "
        "only ordered on suspicion?"
    ),
    "A frozen pipeline": (
        "Was everything fixed before the held-out rows were first scored, counting earlier runs "
        "and other notebooks?"
    ),
    "The population": "Do the held-out rows come from the people and places that the claim names?",
}


@comparable
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = str | list[str] | Table  # a paragraph, a list or a table


@comparable
class Section:
    title: str
    blocks: Sequence[Block]
    about: Verdict | Sequence[Finding] | None = None  # what a format that can draw adds


def sections(report: Report) -> list[Section]:
    listed = [
        Section("The claim", list(_claim(report))),
        Section("Findings", [_findings(report.findings)], report.findings),
        Section("Waived", [[text.waived(found) for found in report.waived]]),
        Section("Not checked", [text.gaps(report.not_checked)]),
        *(
            Section(f"Evaluation {v.number}: {text.title(v)}", list(_evaluation(v)), v)
            for v in report.evaluations
        ),
        Section("Leakage types, after Kapoor and Narayanan", [leakage_types(report)]),
        Section(
            "Questions that only a person can answer",
            [[f"{topic}. {question}" for topic, question in QUESTIONS.items()]],
        ),
        Section("Methods, a draft to check and edit", [methods(report)]),
    ]
    return [section for section in listed if any(map(_filled, section.blocks))]


def _filled(block: Block) -> bool:
    return bool(block.rows if isinstance(block, Table) else block)


def _claim(report: Report) -> Iterator[Block]:
    yield (
        f"The scores are judged as evidence about {CLAIMS[report.claim]} ({report.claim}, "
        f"{'declared' if report.claim_declared else 'assumed'})."
        + " Adapting to unlabelled test inputs is allowed."
        * report.transductive
    )
    rows = [
        [u.role, u.column, "guessed" if u.guessed else "declared", _n(u.count), _n(u.shared)]
        for u in report.units
    ]
    columns = ["Role", "Column", "Source", "Count", "Most on both sides of a fold"]
    yield Table(columns, rows) if rows else "No patient, site or time column is known."


def _findings(findings: Iterable[Finding]) -> Table:
    rows = [
        [
            f"{found.number}. {text.label(found)}",
            text.fact(found),
            ", ".join(dict.fromkeys(map(str, found.locations))),
            text.measurement(found),
            found.fix,
        ]
        for found in findings
    ]
    return Table(["Finding", "What", "Where", "Size", "Fix"], rows)


def _evaluation(verdict: Verdict) -> Iterator[Block]:
    facts = [text.scores_of(verdict), verdict.supports]
    if verdict.folds:
        facts.append(f"Split: {text.split(verdict)}.")
    if verdict.kind not in ("training", "split"):
        facts.append(f"Looks at these held-out rows: {count(verdict.looks, 'candidate')} scored.")
    if verdict.clustering:
        facts.append(f"Clustering: {text.clustering(verdict.clustering)}")
    yield facts
    if verdict.steps:
        yield Table(
            ["Fitted step", "Where", "Rows seen", "Held-out rows seen", "Used labels"],
            [
                [
                    *(step.name, str(step.location or "")),
                    *(_n(step.rows_seen), _n(step.held_out_rows_seen)),
                    "yes" if step.used_labels else "no",
                ]
                for step in verdict.steps
            ],
        )
    if verdict.checks:
        yield _checks(verdict.checks)


def _checks(checks: Iterable[Check]) -> Table:
    order = ["found", "waived", "not checked", "clean", "not applicable"]
    alike: dict[tuple[str, str], list[str]] = {}
    for check in sorted(checks, key=lambda check: order.index(check.outcome)):
        alike.setdefault((check.outcome, check.reason or ""), []).append(check.rule)
    rows = [[outcome, ", ".join(rules), reason] for (outcome, reason), rules in alike.items()]
    return Table(["Outcome", "Checks", "Reason"], rows)


def leakage_types(report: Report) -> Table:
    checks = [check for verdict in report.evaluations for check in verdict.checks]
    rows = []
    for code, name in LEAKAGE_TYPES.items():
        rules = [rule.name for rule in all_rules().values() if rule.leakage_type == code]
        outcomes = {check.outcome for check in checks if check.rule in rules}
        if found := [str(f.number) for f in report.findings if f.rule in rules]:
            outcome = f"found: finding{'s' * (len(found) > 1)} {', '.join(found)}"
        elif any(f.rule in rules for f in report.waived):
            outcome = "waived"
        elif not outcomes or "not checked" in outcomes:
            outcome = "partly checked" if "clean" in outcomes else "not checked"
        else:
            outcome = "clean" if "clean" in outcomes else "not applicable"
        rows.append([code, name, ", ".join(rules) or "none", outcome])
    return Table(["Type", "Kind of leak", "Rules", "Outcome"], rows)


def _n(amount: int | None) -> str:
    return "" if amount is None else number(amount, 0)
