"""An input is the label, defines it, or determines it alone."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np

from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.stats import proxies
from leaklint.stats.chance import sample
from leaklint.stats.columns import is_number, values
from leaklint.study.columns import find_column
from leaklint.study.labelled import Labelled
from leaklint.study.remedies import DropInputs

_MOST_SUSPECTS = 200  # so many columns that nearly determine the label are the signal itself
_WITH_OWN_ROW = ("rolling", "expanding", "ewm")


def check(case: Case) -> Iterator[Hit | Skipped]:
    evaluation = case.evaluation
    if gap := unseen_inputs(case):
        yield gap
        return
    if proven := evaluation.label_columns & (evaluation.inputs or frozenset()):
        how = "is computed from" if evaluation.label_is_derived else "is"
        fix = f"leave {listed(proven)} out of the inputs, with all that is computed from it"
        if any(window.name.startswith(_WITH_OWN_ROW) for window in evaluation.windows):
            fix += "; a window over it includes the row itself, unless shift(1) comes first"
        yield Hit(
            "error" if proven == evaluation.label_columns else "warning",
            f"the label {how} {listed(proven)}, which the model gets as an input",
            fix,
            evaluation.score_at,
            {"columns": ", ".join(sorted(proven))},
            DropInputs(proven),
            subject=f"label from {listed(proven)}",
            in_data=True,
            floor="warning",
        )
    elif not (data := case.labelled):
        yield Skipped("there are too few labels to compare the inputs with")
    elif suspects := dict(_suspects(case, data)):
        name, how = next(iter(suspects.items()))
        more = f"; likewise {listed(suspects.keys() - {name})}" if len(suspects) > 1 else ""
        yield Hit(
            "warning",
            f"{listed([name])} alone determines the label ({how}){more}",
            "if it is recorded after the outcome or defines it, leave it out; if it is a fair "
            f"input, say so: leaklint.declare(cues={{{name!r}: 'intended'}})",
            evaluation.score_at,
            {"columns": ", ".join(suspects)},
            DropInputs(frozenset(suspects)),
            basis="suspected",
            subject=listed(suspects),
            in_data=True,
        )


def unseen_inputs(case: Case) -> Skipped | None:
    """Why a rule about the model's inputs cannot run, if so."""
    if case.evaluation.kind == "split":
        return Skipped("no model was scored", "not applicable")
    if case.evaluation.inputs is None:
        return Skipped("the model's inputs were not seen")
    return None


def declared_cues(case: Case) -> dict[str, str]:
    """The kind of each declared cue, by its column's name in the data."""
    cohort, cues = case.evaluation.cohort, case.declaration.cues
    return {name: cues[given] for given in cues if (name := find_column(cohort, given))}


def listed(names: Collection[str]) -> str:
    """Columns, for a message."""
    shown = sorted(names)[:3]
    more = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
    return f"column{'s' * (len(names) > 1)} {', '.join(shown)}{more}"


def _suspects(case: Case, data: Labelled) -> Iterator[tuple[str, str]]:
    glimpse, names = data.glimpse, data.inputs
    likely = np.flatnonzero(
        proxies.might_determine(glimpse, data.label[data.glance], data.is_class)
    )
    excused = declared_cues(case).keys() | case.units.identifiers
    for index in likely if len(likely) <= _MOST_SUSPECTS else ():
        series = data.cohort.column(names[index])
        column = values(series, data.rows)
        known = np.isfinite(column)
        if names[index] in excused or known.mean() < 0.5:
            continue
        column, label = column[known], data.label[known]
        how = None
        if not data.is_class:
            if is_number(series) and len(names) > 1 and proxies.restates(column, label):
                how = "it ranks the rows as the label does"
        elif proxies.recodes(column, label):
            how = "each of its values has one class, also in rows set aside to check that"
        elif is_number(series) and proxies.is_cut_from(column, label):
            how = "the classes are exact ranges of it"
        elif is_number(series):
            others = glimpse[np.setdiff1d(sample(len(names), 50), index)]
            if proxies.is_blurred_label(glimpse[index], data.label[data.glance], others):
                how = "it is the class plus a little noise"
        if how:
            yield names[index], how


_DATA = """\
import numpy as np
import pandas as pd
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

rng = np.random.default_rng(0)
people = pd.DataFrame({"age": rng.normal(60, 10, 400), "sbp": rng.normal(135, 15, 400)})
hypertensive = people.sbp > 140
"""

RULE = Rule(
    "target-proxy",
    "An input is the label, defines it, or determines it alone.",
    what="It is proof when the code makes the label from a column that also reaches the model. "
    "It is a suspicion when one input gives the label as a rule would: its values map to the "
    "classes, the classes are exact ranges of it, or it is the label in other units.",
    why="The model learns the label's definition, or reads something that was written down after "
    "the outcome, and neither helps when the label is unknown. A strong real feature is no "
    "leak: its classes overlap or thin out towards each other, and it is left alone.",
    bad=_DATA + 'cross_val_score(DecisionTreeClassifier(), people[["age", "sbp"]], hypertensive)\n',
    good=_DATA + 'cross_val_score(DecisionTreeClassifier(), people[["age"]], hypertensive)\n',
    check=check,
    section="prediction time",
    leakage_type="L2",
)
