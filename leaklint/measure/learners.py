"""How a statistic stands to the labels, which decides what refitting it has to do."""

from __future__ import annotations

from leaklint.lineage import actions
from leaklint.lineage.marks import NONE, origins
from leaklint.lineage.mends import Consult, Extend
from leaklint.lineage.values import Step, Value
from leaklint.measure.refits import Learner
from leaklint.measure.replay import Unmeasurable
from leaklint.measure.widening import steps_since, tables_in
from leaklint.study.leaks import Learning
from leaklint.study.taped import Taped

_PICKS_COLUMNS = frozenset(["getitem", "drop", "delitem", "filter", "reindex", "delete", "select"])


def learner_of(taped: Taped, learning: Learning) -> Learner:
    """Whether a row's own label decides what this statistic does to it."""
    part, step = taped.parts[0], learning.step
    group = _picking_a_group(step)
    if not learning.uses_labels:
        return Learner(group=group)

    def is_one_class(value: Value) -> bool:
        return value.rows is not None and any(each <= value.rows.chosen_by for each in part.labels)

    def is_of_labels(value: Value) -> bool:
        is_column = len(value.columns.own) <= 1
        return is_column and any(each <= origins(value.marks) for each in part.labels)

    # An earlier fill by class leaves the label's mark on a column, so `reads` cannot tell this.
    by_key = any(labels <= mark.keys for labels in part.labels for mark in learning.marks)
    by_class = learning.by_class or by_key or any(map(is_one_class, tables_in(step)))
    entries = [entry for entry in learning.entries if not _picks_columns(entry)]
    tested = origins(NONE.union(*(model.features.marks for model in part.models)))
    reads_own = bool(entries) and any(labels <= tested for labels in part.labels)
    if isinstance(step.mend, Extend) and step.mend.groups is not None:
        reads_own &= not any(isinstance(each, actions.Callback) for each in step.args)
        if by_class:
            return Learner(True, True)
    if isinstance(step.mend, Consult):
        given = origins(tables_in(step)[0].marks)
        return Learner(True, by_class and any(labels <= given for labels in part.labels))
    beside = [value for entry in entries for value in tables_in(entry)]
    applied = reads_own or any(is_one_class(value) or is_of_labels(value) for value in beside)
    if by_class and applied and not isinstance(step.action, actions.Block):
        since = () if by_key else steps_since(tables_in(step), is_one_class)
        return Learner(True, True, frozenset(since))
    if reads_own and not taped.base.label_is_derived and taped.base.label_columns:
        raise Unmeasurable("each held-out row's input is computed from its own label")
    return Learner(True, group=group)


def _picking_a_group(step: Step) -> frozenset[int]:
    """The steps since the last choice of its rows by their values."""
    given = tables_in(step)
    by = given[0].known_rows.chosen_by if given and step.mend is None else NONE
    return frozenset(
        steps_since(given, lambda value: bool(by) and value.known_rows.chosen_by >= by)
    )


def _picks_columns(step: Step) -> bool:
    first = step.args[0] if step.args else None
    if isinstance(step.action, actions.Block):
        return True
    if type(first) is not Value or first.rows is None:
        return False
    return step.name in _PICKS_COLUMNS and not any(source.parent for source in first.rows.of)
