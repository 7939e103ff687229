"""Which of the statistics behind a score learned from its held-out rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import field
from functools import cached_property
from typing import Any

import numpy as np

from leaklint.lineage.actions import take
from leaklint.lineage.events import Comparison
from leaklint.lineage.marks import (
    NONE,
    Entered,
    Learned,
    Marks,
    Predicted,
    Windowed,
    lifted,
    only,
    origins,
)
from leaklint.lineage.rows import Mask, Origin, Resampling, Rows
from leaklint.lineage.values import Step, ancestry
from leaklint.packing import packs
from leaklint.records import mutable
from leaklint.results import Location
from leaklint.study.evaluation import Locations, Positions
from leaklint.study.locations import located

MOST_LINES = 3  # of each role, that one statistic is shown with


@packs("within")
@mutable
class Part:
    """One fold: the models that were scored on some rows of a comparison."""

    comparison: Comparison
    models: list[Predicted]
    test: Rows
    within: Positions | None = None  # which of the comparison's rows these are, if not all

    @cached_property
    def train(self) -> Rows:
        every = list(
            {id(m.fitted.learned.rows): m.fitted.learned.rows for m in self.models}.values()
        )
        return every[0] if len(every) == 1 else Rows.stack(every)

    @cached_property
    def resamplings(self) -> list[Resampling]:
        """Those that came before the two sides parted."""
        return [
            r
            for r in self.test.resamplings
            if r in self.train.resamplings and (r.by is None or r.by & self.label_origins)
        ]

    @cached_property
    def trained_on(self) -> Any:
        return self.test.among(self.train)

    @cached_property
    def is_training(self) -> bool:
        """Whether the model was scored on its own rows, with no pretence that they are new."""
        if self.test.held_out or not self.trained_on.any():
            return False
        return bool(self.trained_on.all() or self.train.among(self.test).all())

    @cached_property
    def fair_train(self) -> Rows:
        """The training rows that are not also held out."""
        return (
            self.train.where(~self.train.among(self.test)) if self.trained_on.any() else self.train
        )

    @cached_property
    def unseen(self) -> Rows:
        return self.test.apart_from(self.train)

    @cached_property
    def labels(self) -> list[frozenset[Origin]]:
        """The source columns of the truth, and of the labels that each model was fitted to."""
        given = [self.comparison.truth, *(model.fitted.labels for model in self.models)]
        # A label that looks ahead, such as tomorrow's change, is not given away by today's value.
        plain = (value for value in given if value and not _looks_elsewhere(value.marks))
        return [found for value in plain if (found := origins(value.marks))]

    @cached_property
    def label_origins(self) -> frozenset[Origin]:
        return NONE.union(*self.labels)

    @cached_property
    def training_marks(self) -> Marks:
        fits = (model.fitted for model in self.models)
        return NONE.union(*(fit.read.history | fit.extra for fit in fits))

    @cached_property
    def marks(self) -> Marks:
        """All that shaped the inputs on either side, or the predictions afterwards."""
        fits = (model.fitted for model in self.models)
        unread = NONE.union(*(fit.features.columns.history for fit in fits)) - self.training_marks
        tested = NONE.union(*(model.features.columns.history for model in self.models))
        afterwards = frozenset(only(self.comparison.predicted.marks, Entered))
        ignored = lifted(unread) - lifted(self.training_marks)
        kept = (m for m in tested - unread if type(m) is not Entered or m.learned not in ignored)
        return self.training_marks.union(kept, afterwards)

    def reads_labels(self, mark: Learned, keys: bool = True) -> bool:
        reads = mark.reads | mark.keys if keys else mark.reads
        if any(labels <= reads for labels in self.labels):
            return True
        by_class = keys and any(labels <= mark.rows.chosen_by for labels in self.labels)
        return by_class and not self.train.within(mark.rows).all()


def _looks_elsewhere(marks: Marks) -> bool:
    return any("fill" not in window.name for window in only(marks, Windowed))


def _predicted_by(model: Predicted, rows: Rows) -> Mask:
    """Copies of a row look alike, so the fold's own positions are used where they are known."""
    step = model.features.step
    if step.action is take and step.args[0].rows.same(rows):
        return np.isin(np.arange(rows.size), step.args[1].unpack())
    return rows.among(model.rows)


def parts_of(comparison: Comparison) -> list[Part]:
    rows, models = comparison.rows, comparison.models
    if len(models) == 1:
        return [Part(comparison, models, rows)]
    parts: dict[bytes, Part] = {}
    for model in models:
        mask = _predicted_by(model, rows)
        if mask.any():
            test = rows.where(mask).alike()
            test.held_out = model.rows.held_out or rows.held_out
            test.parent, test.at = model.rows.parent, model.rows.at
            within = None if mask.all() else np.flatnonzero(mask)
            parts.setdefault(mask.tobytes(), Part(comparison, [], test, within)).models.append(
                model
            )
    return list(parts.values()) or [Part(comparison, models, rows)]


@mutable
class Learning:
    """One step's statistics, and what they saw over all folds."""

    step: Step
    marks: dict[Learned, None] = field(default_factory=dict)
    entries: dict[Step, None] = field(default_factory=dict)
    held_out_seen: int = 0
    uses_labels: bool = False
    by_class: bool = False  # learned for each class apart
    in_training: bool = False  # whether it shaped the training rows too

    def add(self, part: Part, marks: Sequence[Learned], training: Marks, by_group: Marks) -> None:
        """Take in one fold. A step has a mark for each column, and most of them saw the same."""
        seen: dict[Rows, int] = {}
        judged = set()
        for mark in marks:
            labels, averages_labels = part.reads_labels(mark), part.reads_labels(mark, keys=False)
            if (mark.rows, averages_labels) not in judged:
                judged.add((mark.rows, averages_labels))
                is_own = mark in by_group and not labels and not part.train.within(mark.rows).any()
                count = 0 if is_own else _held_out_seen(part, mark, labels)
                seen[mark.rows] = max(count, seen.get(mark.rows, 0))
            self.marks[mark] = None
            self.uses_labels |= labels
            self.by_class |= labels and not averages_labels
            self.in_training |= mark in training
        self.held_out_seen += min(sum(seen.values()), part.test.size)

    @property
    def kind(self) -> str:
        kinds = {mark.kind for mark in self.marks}
        return (
            "search"
            if "search" in kinds
            else "choice"
            if "choice" in kinds and self.uses_labels
            else "statistic"
        )

    @property
    def name(self) -> str:
        return " and ".join(sorted({mark.name for mark in self.marks})[:3])

    @property
    def rows_seen(self) -> int:
        return max(mark.rows.size for mark in self.marks)

    @cached_property
    def locations(self) -> Locations:
        """Where it was learned, where it entered the features, and the lines in between."""
        entries = sorted(self.entries, key=lambda step: step.key)[:MOST_LINES]
        given = [value for step in entries[:1] for value in step.inputs if value.rows is None]
        upstream = ancestry(given, lambda step: step.key <= self.step.key)
        between = [step for step in upstream if step.key > self.step.key and step.inputs]
        lines: dict[tuple[object, ...], Location] = {}
        for at in (
            *located(dict.fromkeys(mark.place for mark in self.marks), "cause"),
            *located((step.place for step in entries), "entry"),
            *located((step.place for step in between[::-1]), "caller")[:MOST_LINES],
        ):
            lines.setdefault((at.cell, at.file, at.line), at)
        return tuple(lines.values())


def learnings(parts: Sequence[Part]) -> list[Learning]:
    """Every step that learned something on the way to the score, in the order of running."""
    found: dict[tuple[int, bool], Learning] = {}
    for part in parts:
        training = lifted(part.training_marks)
        by_group = _taken_group_by_group(only(training, Learned))
        by_step: dict[tuple[int, bool], list[Learned]] = {}
        for mark in only(lifted(part.marks), Learned):
            by_step.setdefault(_key(mark), []).append(mark)
        for key, marks in by_step.items():
            found.setdefault(key, Learning(marks[0].step)).add(part, marks, training, by_group)
        for entry in only(part.marks, Entered):
            found[_key(entry.learned)].entries[entry.step] = None
    ordered = sorted(found.values(), key=lambda learning: learning.step.key)
    _drop_second_entries(ordered)
    return ordered


def _taken_group_by_group(marks: Sequence[Learned]) -> Marks:
    """Those that one line took of several groups in turn, as a `groupby` written by hand does."""
    by_line: dict[object, list[Learned]] = {}
    for mark in marks:
        if mark.rows.chosen_by and mark.rows.size:
            by_line.setdefault(mark.place.site, []).append(mark)
    return NONE.union(*(same for same in by_line.values() if len(set(map(_start, same))) > 2))


def _start(mark: Learned) -> tuple[int, ...]:
    return tuple(mark.rows.positions(source)[0] for source in mark.rows.of)


def _key(mark: Learned) -> tuple[int, bool]:
    """A search is both a choice of settings and a fit, in one step."""
    return mark.step.key, mark.kind == "search"


def _drop_second_entries(ordered: Sequence[Learning]) -> None:
    """A statistic that shaped a later one's inputs comes in again with it, but is not its like."""
    latest = {entry: learning.step.key for learning in ordered for entry in learning.entries}
    for learning in ordered:
        first = min((entry.key for entry in learning.entries), default=0)
        learning.entries = {
            e: None for e in learning.entries if e.key == first or latest[e] <= first
        }


def _held_out_seen(part: Part, mark: Learned, uses_labels: bool) -> int:
    """How many held-out rows a statistic learned from, in a way that could reach other rows."""
    seen = int(part.unseen.within(mark.rows).sum())
    if not seen or mark.groups is None:
        return seen
    summarised = any(
        s.parent and s.parent[0].size <= mark.rows.size and s.size == mark.groups.max() + 1
        for s in part.test.of
    )
    if uses_labels and not summarised:
        return seen
    # A group that lies wholly on one side learns from its own rows alone, as it would in use.
    held, trained = (mark.groups[mark.rows.within(side)] for side in (part.unseen, part.train))
    return int(np.isin(held[held >= 0], trained).sum())
