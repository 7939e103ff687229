"""Whether a measurement was taken at all gives the label away."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import compress

import numpy as np

from leaklint.results import Severity
from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.rules.target_proxy import declared_cues, listed, unseen_inputs
from leaklint.stats.columns import values
from leaklint.stats.proxies import telling_presence
from leaklint.study.remedies import DropInputs

_DECLARED: dict[str, tuple[Severity, str, str]] = {
    "unavailable": ("error", "unavailable when the decision is made", "leave it out of the inputs"),
    "shortcut": (
        "warning",
        "a shortcut of local practice",
        "report the score without it too, or test at a site that measures otherwise",
    ),
}


def check(case: Case) -> Iterator[Hit | Skipped]:
    evaluation = case.evaluation
    if gap := unseen_inputs(case):
        yield gap
        return
    declared = declared_cues(case)
    for kind, (severity, what, fix) in _DECLARED.items():
        if names := {n for n in declared if declared[n] == kind} & set(evaluation.inputs or ()):
            yield Hit(
                severity,
                f"the model gets {listed(names)}, declared as {what}",
                fix,
                evaluation.score_at,
                {"columns": ", ".join(sorted(names)), "kind": kind},
                DropInputs(frozenset(names)),
                subject=f"{kind} {listed(names)}",
                in_data=True,
                floor="warning" if severity == "error" else "note",
            )
    data = case.labelled
    if not data:
        yield Skipped("there are too few labels to compare the inputs with")
        return
    if not data.is_class:
        yield Skipped("the label is not a class", "not applicable")
        return
    cues = {}
    for name in compress(data.inputs, np.isnan(data.glimpse).sum(1)):
        if name not in declared:
            present = ~np.isnan(values(data.cohort.column(name), data.rows))
            if shares := telling_presence(present, data.label):
                cues[name] = shares
    if cues:
        name = max(cues, key=lambda name: abs(cues[name][0] - cues[name][1]))
        inside, outside = cues[name]
        more = f"; likewise {listed(cues.keys() - {name})}" if len(cues) > 1 else ""
        yield Hit(
            "warning",
            f"{listed([name])} has a value in {inside:.0%} of one class and {outside:.0%} of the "
            f"other rows, so its presence gives the label away{more}",
            "is it unavailable at decision time, a local shortcut, or supplied on purpose? "
            f"Say so: leaklint.declare(cues={{{name!r}: 'unavailable'}}), "
            "'shortcut' or 'intended'",
            evaluation.score_at,
            {"columns": ", ".join(cues), "present_in_class": inside, "present_elsewhere": outside},
            DropInputs(frozenset(cues)),
            basis="suspected",
            subject=listed(cues),
            in_data=True,
        )


_DATA = """\
import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

rng = np.random.default_rng(0)
lesion = rng.random(400) < 0.3
measured = rng.random(400) < np.where(lesion, 0.95, 0.05)  # only once someone has seen it
diameter = np.where(measured, rng.gamma(4, 2, 400), np.nan)
scans = pd.DataFrame({"age": rng.normal(60, 10, 400), "diameter": diameter, "lesion": lesion})
"""

RULE = Rule(
    "acquisition-cue",
    "The mere presence of a measurement gives the label away.",
    what="Compares how often each input has a value in each class. It asks about an input whose "
    "presence differs by 60 points or more, and follows what was declared with `cues`.",
    why="Tests are ordered, and lesions are measured, because someone already suspects the answer. "
    "If that comes after the decision the model is for, the cue is unavailable and a leak. If it "
    "comes before, it is a shortcut that may fail where practice differs, unless the model is "
    "meant to build on it. Only a person can say which.",
    bad=_DATA
    + 'cross_val_score(DecisionTreeClassifier(), scans[["age", "diameter"]], scans.lesion)\n',
    good=_DATA + 'cross_val_score(DecisionTreeClassifier(), scans[["age"]], scans.lesion)\n',
    check=check,
    section="prediction time",
    leakage_type="L2",
)
