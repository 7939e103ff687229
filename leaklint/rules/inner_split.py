"""The folds inside a search, a calibration or the like ignore patients or time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from leaklint.rules.group_overlap import groups, kept_apart, unseen
from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.boundaries import overlap_of, overtaken, rows_used
from leaklint.study.evaluation import InnerSplit
from leaklint.study.remedies import Regroup, SplitForward, SplitInside
from leaklint.study.timeline import Timeline, Unordered, timeline_of
from leaklint.study.units import PLURALS

# Unshuffled folds cut through one patient at each seam, which is too little to mislead a model.
_NEGLIGIBLE_SHARE = 0.05
_STILL_VALID = "the outer score stays valid, but the model is misled"


def check(case: Case) -> Iterator[Hit | Skipped]:
    evaluation = case.evaluation
    if not evaluation.inner_splits:
        is_seen = evaluation.statistics is not None or evaluation.kind == "split"
        if is_seen:
            yield Skipped("the model makes no folds of its own", "not applicable")
        else:
            yield Skipped("the model's fit was not seen")
        return
    if not evaluation.folds or case.found.get("group-overlap") or case.found.get("temporal-order"):
        yield Skipped("the outer split has to be sound first")
        return
    timeline = timeline_of(evaluation, case.declaration, case.units)
    if isinstance(timeline, Unordered):
        yield from unseen(case.declaration, case.units)
        if timeline.needed:
            yield Skipped(timeline.reason)
    for inner in evaluation.inner_splits:
        if not inner.folds:
            yield Skipped(f"the folds inside {inner.name} were not seen")
            continue
        held_out = rows_used(inner.folds, len(evaluation.cohort), training=False)
        rows = int(np.count_nonzero(held_out))
        if hit := _ignores_patients(case, inner, rows) or _ignores_time(timeline, inner, rows):
            yield hit


def _ignores_patients(case: Case, inner: InnerSplit, held_out: int) -> Hit | None:
    levels = kept_apart(case.declaration, case.units)
    levels.pop("site", None)  # few studies have enough sites to hold some out twice over
    for role, unit in levels.items():
        overlap = overlap_of(inner.folds, unit.codes)
        if len(overlap.rows) > _NEGLIGIBLE_SHARE * held_out:
            return Hit(
                "warning",
                f"the folds inside {inner.name} put {overlap.shared:,} of {overlap.held_out:,} "
                f"{PLURALS[role]} on both sides ({unit.source}); {_STILL_VALID}",
                f"give {inner.name} folds or validation rows of whole {PLURALS[role]}, from "
                f"GroupKFold with {groups(unit)}",
                inner.locations,
                {"shared_groups": overlap.shared, "rows_affected": len(overlap.rows)},
                SplitInside(Regroup(unit.codes, PLURALS[role])),
                overlap.rows,
                subject=inner.name,
            )
    return None


def _ignores_time(timeline: Timeline | Unordered, inner: InnerSplit, held_out: int) -> Hit | None:
    if isinstance(timeline, Unordered):
        return None
    rows = overtaken(inner.folds, timeline.times, timeline.groups)
    if len(rows) <= _NEGLIGIBLE_SHARE * held_out:
        return None
    return Hit(
        "warning",
        f"the folds inside {inner.name} validate {len(rows):,} of {held_out:,} rows with a model "
        f"that saw later ones ({timeline.source}); {_STILL_VALID}",
        f"sort the rows by time, and give {inner.name} forward folds such as TimeSeriesSplit",
        inner.locations,
        {"rows_affected": len(rows)},
        SplitInside(SplitForward(timeline.times, timeline.groups)),
        rows,
        subject=inner.name,
    )


_STUDY = """\
import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.neighbors import KNeighborsClassifier

rng = np.random.default_rng(0)
patient = np.repeat(np.arange(120), 5)
labs = rng.normal(size=(120, 6))[patient] + rng.normal(0, 0.3, (600, 6))
df = pd.DataFrame(labs).add_prefix("lab")
df = df.assign(patient_id=patient, outcome=rng.integers(0, 2, 120)[patient])
train, test = df[df["patient_id"] < 90], df[df["patient_id"] >= 90]
search = GridSearchCV(KNeighborsClassifier(), {{"n_neighbors": [1, 15, 45]}}, cv={folds})
search.fit(train.filter(like="lab"), train["outcome"]{groups})
search.score(test.filter(like="lab"), test["outcome"])
"""

RULE = Rule(
    name="inner-split",
    summary="A search, calibration, stacking or early-stopping split ignores patients or time.",
    what=(
        "The outer split is sound, but the model divides its training rows again, and those folds "
        "share patients or train on later rows than they validate. It is reported when more than "
        "one in twenty of the validated rows is affected."
    ),
    why=(
        "The outer score stays valid: it is the true score of the model that was built. But that "
        "model was tuned, calibrated or stopped on a leaky signal, which rewards memorising. Sound "
        "inner folds may give a better one."
    ),
    bad=_STUDY.format(folds="KFold(3, shuffle=True, random_state=0)", groups=""),
    good=_STUDY.format(folds="GroupKFold(3)", groups=', groups=train["patient_id"]'),
    check=check,
    leakage_type="L3.2",
    after=("group-overlap", "temporal-order"),
)
