"""A methods paragraph. Each sentence states something that was observed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from leaklint.display import text
from leaklint.display.figures import count, number, written
from leaklint.results import Report, Verdict


def methods(report: Report) -> str:
    """The paragraph for the latest held-out score, which is likeliest to be the one published."""
    scored = [v for v in report.evaluations if v.reported is not None and v.kind != "training"]
    if not scored:
        return "No held-out score was observed, so there is no validation to describe."
    verdict = max(scored, key=lambda verdict: verdict.number)
    sentences = [
        *_design(verdict),
        *_fitting(verdict),
        *_result(verdict),
        *_checks(report, verdict),
    ]
    if len(scored) > 1:
        others = count(len(scored) - 1, "other held-out score")
        sentences.append(
            f"[This describes evaluation {verdict.number}; the notebook has {others}.]"
        )
    return " ".join(sentences)


def _design(verdict: Verdict) -> Iterator[str]:
    how = {"holdout": "on held-out rows", "search": "within a hyperparameter search"}
    model = f"The model ({verdict.model})" if verdict.model else "The model"
    split = f" ({text.split(verdict)})" if verdict.folds else ""
    yield f"{model} was evaluated {how.get(verdict.kind, 'by cross-validation')}{split}."
    shared = [fold.shared_patients for fold in verdict.folds if fold.shared_patients is not None]
    if not shared:
        yield "Separation by patient was not verified."
    elif any(shared):
        most = "up to " * (len(shared) > 1) + count(max(shared), "patient")
        yield f"Training and held-out rows had {most} in common."
    else:
        yield "No patient had rows on both sides of a split."


def _fitting(verdict: Verdict) -> Iterator[str]:
    if sound := [step.name for step in verdict.steps if not step.held_out_rows_seen]:
        yield f"{_names(sound)} learned from training rows only."
    if leaky := [step.name for step in verdict.steps if step.held_out_rows_seen]:
        yield f"{_names(leaky)} learned from data that included held-out rows."
    if verdict.looks > 1:
        yield f"In all, {verdict.looks:,} candidates were scored on the same held-out rows."


def _result(verdict: Verdict) -> Iterator[str]:
    if size := verdict.size:
        figures = written(size)
        yield (
            f"The {size.metric} was {figures.reported} as first computed and {figures.honest} "
            f"{size.method}, a leak of {figures.leak} (about {figures.interval})."
        )
    elif verdict.reported is not None:
        yield f"The {verdict.metric} was {number(verdict.reported)}."
    found = verdict.clustering
    if found and found.patient_interval and found.rows > found.patients:
        yield (
            f"The {found.rows:,} held-out rows came from {count(found.patients, 'patient')}; "
            f"allowing for that, the 95% interval of the {'uncorrected ' * bool(size)}score was "
            f"{text.interval(*found.patient_interval)}."
        )
    yield verdict.supports


def _checks(report: Report, verdict: Verdict) -> Iterator[str]:
    found = [f.rule for f in report.findings if f.number in verdict.findings]
    yield (
        f"The analysis was checked with leaklint against the claim {report.claim}, "
        + (f"which reported {_names(found)}." if found else "with no findings.")
    )
    for outcome, words in (("waived", "Waived"), ("not checked", "Not checked")):
        if rules := [check.rule for check in verdict.checks if check.outcome == outcome]:
            yield f"{words}: {_names(rules)}."


def _names(names: Iterable[str]) -> str:
    *most, last = dict.fromkeys(names)
    return f"{', '.join(most)} and {last}" if most else last
