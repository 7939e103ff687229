"""A unit that the claim keeps apart is on both sides of the split."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np

from leaklint.declaration import Declaration, Role
from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.boundaries import overlap_of, rows_used
from leaklint.study.keys import Grouping
from leaklint.study.remedies import Regroup
from leaklint.study.units import PLURALS, Units

_SINGULARS = {"site": "site", "patient": "patient", "exam": "examination", "series": "series"}


def check(case: Case) -> Iterator[Hit | Skipped]:
    evaluation, units = case.evaluation, case.units
    if not evaluation.folds:
        yield Skipped("no rows are held out", "not applicable")
        return
    if units.patient and _is_the_label(case, units.patient):
        yield Skipped(f"the patient ({units.patient.source}) is the label", "not applicable")
        return
    yield from unseen(case.declaration, units)
    levels = kept_apart(case.declaration, units)
    overlaps = {role: overlap_of(evaluation.folds, unit.codes) for role, unit in levels.items()}
    crossed = [role for role, overlap in overlaps.items() if overlap.shared]
    if crossed:
        role = crossed[0]
        unit, overlap = levels[role], overlaps[role]
        written = unit.as_written
        as_written = overlap if written is None else overlap_of(evaluation.folds, written)
        counts = {role: (each.shared, each.held_out) for role, each in overlaps.items()}
        yield replace(
            hit(unit, counts, len(overlap.rows), len(overlap.rows) - len(as_written.rows)),
            locations=evaluation.split_at,
            remedy=Regroup(unit.codes, PLURALS[role]),
            rows=overlap.rows,
        )
    if units.levels:
        used = rows_used(evaluation.folds, len(evaluation.cohort))
        for role, unit in levels.items():
            if role in ("site", "patient") or "patient" not in levels:
                yield from unlabelled(role, unit, int(np.count_nonzero(used & (unit.codes < 0))))
        yield from _broken_nesting(case, used)


def kept_apart(declaration: Declaration, units: Units) -> dict[Role, Grouping]:
    """The known units that the claim keeps apart, the outermost first."""
    levels = units.levels
    if declaration.claim != "new-sites":
        levels.pop("site", None)
    if declaration.claim == "known-patients":
        # A guessed "examination" may be a hospital stay, whose later hours are fair to predict.
        return {
            role: unit for role, unit in levels.items() if role != "patient" and not unit.guessed
        }
    return {} if declaration.claim == "new-frames" else levels


def unseen(declaration: Declaration, units: Units) -> Iterator[Skipped]:
    """What the claim asks for that no column shows, or else why it asks for nothing."""
    claim = declaration.claim
    needed: list[Role] = ["site"] if claim == "new-sites" else []
    if claim not in ("new-frames", "known-patients") and declaration.patient is not False:
        needed.append("patient")
    for role in needed:
        if role not in units.levels:
            yield Skipped(f'no {role} column is known; name it with leaklint.declare({role}="...")')
    if not needed and not kept_apart(declaration, units):
        allowed = f"the claim {claim} allows a patient on both sides"
        yield Skipped(
            "there are no patients, as declared" if declaration.patient is False else allowed,
            "not applicable",
        )


def unlabelled(role: Role, unit: Grouping, rows: int) -> Iterator[Skipped]:
    """Rows with a blank ID are neither one unit nor known to be apart."""
    if rows:
        have = "row has" if rows == 1 else "rows have"
        yield Skipped(f"{rows:,} {have} no {_SINGULARS[role]} ID ({unit.source})")


def hit(
    unit: Grouping, counts: Mapping[Role, tuple[int, int]], rows: int, respelled: int = 0
) -> Hit:
    """The finding, from each level's shared and held-out units. `unit` is the outermost shared."""
    role, *inner = (role for role, (shared, _) in counts.items() if shared)
    shared, held_out = counts[role]
    verb = "is" if shared == 1 else "are"
    message = f"{shared:,} of {held_out:,} test {PLURALS[role]} {verb} also in training"
    message += f" ({unit.source})"
    if inner:
        shares = (f"{counts[each][0]:,} of {counts[each][1]:,} {PLURALS[each]}" for each in inner)
        message += f", with {' and '.join(shares)}"
    evidence = {"shared_groups": shared, "test_rows_affected": rows, "test_groups": held_out}
    evidence |= {f"shared_{PLURALS[each]}": count for each, (count, _) in counts.items()}
    if respelled:
        message += f"; {respelled:,} of their test rows match only after normalising the IDs"
        evidence["rows_matched_by_normalising"] = respelled
    fix = f"split by {_SINGULARS[role]}, with GroupShuffleSplit or GroupKFold and {groups(unit)}"
    if respelled:
        fix = f"give all IDs one spelling (case, spaces, padding, type), then {fix}"
    return Hit("error", message, fix, (), evidence, floor="warning")


def groups(unit: Grouping) -> str:
    """The `groups` argument that keeps these units together, as the user would write it."""
    names = [json.dumps(name, ensure_ascii=False) for name in unit.columns]
    if unit.part:
        return f"the ID inside df[{names[-1]}] as groups"
    if len(names) > 1:
        return f"groups=df.groupby([{', '.join(names)}]).ngroup()"
    return f"groups=df[{names[0]}]"


def _is_the_label(case: Case, patient: Grouping) -> bool:
    """A model that recognises speakers must have met them."""
    evaluation = case.evaluation
    if not patient.guessed or evaluation.label_is_derived or evaluation.labels is None:
        return False
    return (
        evaluation.label_columns == {*patient.columns}
        and evaluation.labels.nunique() > 0.9 * patient.count
    )


def _broken_nesting(case: Case, used: np.ndarray) -> Iterator[Hit | Skipped]:
    """A patient may move between sites, but an examination cannot move between patients."""
    levels = {role: unit for role, unit in case.units.levels.items() if role != "site"}
    for (outer_role, outer), (role, unit) in pairwise(levels.items()):
        broken = unit.straddling(outer)
        rows = np.flatnonzero(used & np.isin(unit.codes, broken))
        if not len(rows):
            continue
        verb = "lies" if len(broken) == 1 else "lie"
        message = (
            f"broken nesting: {len(broken):,} of {unit.count:,} {PLURALS[role]} ({unit.source}) "
            f"{verb} under more than one {_SINGULARS[outer_role]} ({outer.source})"
        )
        if unit.guessed:
            yield Skipped(message)
        else:
            yield Hit(
                "warning",
                message,
                f"correct the IDs: one {_SINGULARS[outer_role]} may be stored under two",
                case.evaluation.split_at,
                {"broken_units": len(broken), "rows_affected": len(rows)},
                remedy="only corrected IDs can show who is who",
                rows=rows,
                subject=f"nesting of {PLURALS[role]}",
                floor="warning",
            )


_STUDY = """\
import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

rng = np.random.default_rng(0)
patient = np.repeat(np.arange(80), 5)
labs = rng.normal(size=(80, 6))[patient] + rng.normal(0, 0.3, (400, 6))
df = pd.DataFrame(labs).add_prefix("lab")
df = df.assign(patient_id=patient, outcome=rng.integers(0, 2, 80)[patient])
X, y = df.filter(like="lab"), df["outcome"]
"""

RULE = Rule(
    name="group-overlap",
    summary="A patient, or another unit that the claim keeps apart, is on both sides of the split.",
    what=(
        "Held-out rows belong to a patient who is also in training or, under the claim new-sites, "
        "to a site that is. Units nest: site, patient, examination, series. The outermost shared "
        "one is reported, with the overlap at each level within it. The ID is found even if it was "
        "dropped before the split, is spelled in two ways, or is part of a file name."
    ),
    why=(
        "One person's rows resemble each other, so a model can score by recognising the person. "
        "That may or may not inflate the score, but either way it is not a score on new patients. "
        "Keeping examinations or slides apart does not keep their patients apart."
    ),
    bad=_STUDY
    + "cross_val_score(KNeighborsClassifier(), X, y, cv=KFold(5, shuffle=True, random_state=0))\n",
    good=_STUDY
    + 'cross_val_score(KNeighborsClassifier(), X, y, groups=df["patient_id"], cv=GroupKFold(5))\n',
    check=check,
    leakage_type="L3.2",
)
