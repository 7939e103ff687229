"""All evaluations of the notebook as it stands, and what they mean for each other."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import field, replace

import numpy as np

from leaklint.lineage import tables
from leaklint.lineage.events import Choice, Gap, Score, Split, StandardError
from leaklint.lineage.events import Event as TapeEvent
from leaklint.records import mutable
from leaklint.study.choices import Side, evaluations_of, has_spare, winners
from leaklint.study.evaluation import Event
from leaklint.study.fold_loops import with_fold_loops
from leaklint.study.locations import located
from leaklint.study.pools import Pools
from leaklint.study.taped import Taped, from_score, from_splits
from leaklint.trace.sites import Place, Script

MOST_LOOKS = 1000  # remembered for one held-out set from cells that were since edited


@mutable
class Page:
    """What one run of a cell added."""

    script: Script
    events: Sequence[TapeEvent]
    taped: list[Taped] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    splits: list[Split] = field(default_factory=list)  # made once, rather than in a loop


class Ledger:
    def __init__(self, fault: Callable[[Exception, Place], None]) -> None:
        self.pages: dict[str, Page] = {}
        self.current: list[Taped] = []
        self._fault = fault
        self.pools = Pools()
        self._past: dict[Hashable, dict[Hashable, Taped]] = {}

    @property
    def gaps(self) -> list[Gap]:
        of_pages = [e for page in self.pages.values() for e in page.events if isinstance(e, Gap)]
        return list(dict.fromkeys(of_pages + [gap for t in self.current for gap in t.gaps]))

    def record(self, script: Script, events: Sequence[TapeEvent]) -> bool:
        """Put a cell's run in the place of its last one. Returns whether anything changed."""
        old = self.pages.pop(script.cell_id, None)
        for taped in old.taped if old else ():
            if _is_held_out(taped):
                taped.rivals = []
                looks = self._past.setdefault(taped.held_out, {})
                if len(looks) < MOST_LOOKS:
                    looks[taped.candidate] = taped
        if events:
            self.pages[script.cell_id] = self._page(script, list(events))
        if old or events:
            self._relate()
        return bool(old or events)

    def rebuild(self, among: Collection[Taped] | None = None) -> None:
        """Read the pages of these evaluations again, since their lines or columns have changed."""
        for key, page in self.pages.items():
            if among is None or any(taped in among for taped in page.taped):
                self.pages[key] = self._page(page.script, page.events)
        self._relate()

    def drop(self, stale: Collection[Taped], reason: str) -> None:
        for page in self.pages.values():
            gone = [taped for taped in page.taped if taped in stale]
            places = {taped.place for taped in gone}
            page.taped = [taped for taped in page.taped if taped not in gone]
            kept = [event for event in page.events if event.place not in places]
            page.events = [*kept, *(Gap(place, reason) for place in places)]
        self._relate()

    # Reading a page

    def _page(self, script: Script, events: Sequence[TapeEvent]) -> Page:
        choices: dict[Place, Choice] = {}
        splits: dict[Hashable, list[Split]] = {}
        for event in events:
            if isinstance(event, Choice):
                choices.setdefault(event.place, replace(event, scores=[])).scores += event.scores
            elif isinstance(event, Split):
                key = event.place, event.train.size + event.test.size
                splits.setdefault(key, []).append(event)
        page = Page(script, events, choices=list(choices.values()))
        page.splits = [same[0] for same in splits.values() if len(same) == 1]
        for score in with_fold_loops([e for e in dict.fromkeys(events) if isinstance(e, Score)]):
            self._add(page, from_score, score, score.place)
        tests = (test for taped in page.taped for _, test in taped.sides)
        scored_at = {place for test in tests for rows in test.history() for place in rows.at}
        for same in splits.values():
            if same[0].place not in scored_at and _divides_cases(same[0]):
                self._add(page, from_splits, same, same[0].place)
        return page

    def _add(self, page: Page, build: Callable[..., Taped], what: object, place: Place) -> None:
        try:
            taped = build(what, self.pools)
        except Exception as error:
            self._fault(error, place)
        else:
            taped.script = page.script
            page.taped.append(taped)

    # Relating the pages

    def _relate(self) -> None:
        """Work out what depends on the other evaluations: choices, and what retires them."""
        pages = self.pages.values()
        every = [taped for page in pages for taped in page.taped]
        scored = list(filter(_is_held_out, every))
        looks = self._looks(every, scored)
        picks = winners(scored, (choice for page in pages for choice in page.choices), looks)
        chosen_on = {t.held_out: t for t in scored if t in picks or t.base.choices}
        fair = {t.held_out: t for t in scored if t.held_out not in chosen_on and not t.base.tunings}
        proper = [side for taped in fair.values() for side in taped.sides[:100]]
        unscored = self._unscored([taped.sides[0] for taped in chosen_on.values()])
        nested = any(t.is_nested_search for t in fair.values())
        errors = self._standard_errors(every)
        self.current = []
        for taped in every:
            base = taped.base
            if base.kind == "split":
                self.current += [taped] if base.statistics or taped.held_out not in looks else []
                continue
            tested = (base.kind == "search" or bool(base.tunings)) and has_spare(taped, proper)
            if base.kind == "search" and (tested or nested):
                continue
            choices = (*base.choices, picks[taped]) if taped in picks else base.choices
            tunings = () if tested else base.tunings
            spare = bool(choices or tunings) and has_spare(taped, proper + unscored)
            taped.revise(
                choices=() if spare else choices,
                tunings=tuple(replace(e, counts={**e.counts, "spare": spare}) for e in tunings),
                looks=len(looks[taped.held_out]) if taped in picks else taped.looks or 1,
                alone=base.kind == "training" and not scored,
                standard_errors=errors.get(taped, ()),
            )
            self.current.append(taped)

    def _looks(
        self, every: Sequence[Taped], scored: Sequence[Taped]
    ) -> dict[Hashable, dict[Hashable, Taped]]:
        """The candidates scored on each held-out set, in this and in earlier runs of the cells."""
        alive = {taped.held_out for taped in every}
        self._past = {rows: past for rows, past in self._past.items() if rows in alive}
        looks: dict[Hashable, dict[Hashable, Taped]] = {}
        for taped in scored:
            if taped.held_out not in looks:
                looks[taped.held_out] = dict(self._past.get(taped.held_out, {}))
            looks[taped.held_out][taped.candidate] = taped
            taped.looks = taped.looks or len(looks[taped.held_out])
        return looks

    def _unscored(self, spent: Sequence[Side]) -> list[Side]:
        """Rows that a split set aside, whose score may be yet to come."""
        return [
            (split.train, split.test)
            for page in self.pages.values()
            for split in page.splits
            if not split.test.of.keys().isdisjoint(split.train.of)
            and not any(test.same(split.test) for _, test in spent)
        ]

    def _standard_errors(self, every: Sequence[Taped]) -> dict[Taped, tuple[Event, ...]]:
        by_score = {taped.score: taped for taped in every}
        events = (event for page in self.pages.values() for event in page.events)
        return {
            taped: (_standard_error(event.place, taped.score),)
            for event in events
            if isinstance(event, StandardError)
            for taped in evaluations_of(event.scores, by_score)
            if taped.score and len(taped.score.comparisons) > 2
        }


def _is_held_out(taped: Taped) -> bool:
    return taped.base.kind not in ("split", "training")


def _divides_cases(split: Split) -> bool:
    """A split of a bare list of IDs or positions has nothing to check. One of file names has."""
    for source in split.test.of:
        data = source.snapshot.data
        first = None if data is None or not source.size else tables.take(data, np.zeros(1, np.intp))
        if source.width > 1 or (first is not None and _is_file_name(np.ravel(first)[0])):
            return True
    return False


def _is_file_name(value: object) -> bool:
    return hasattr(value, "suffix") or (isinstance(value, str) and "." in value)


def _standard_error(place: Place, score: Score) -> Event:
    values = np.array([comparison.reported for comparison in score.comparisons])
    counts = {"folds": len(values), "mean": values.mean(), "deviation": values.std(ddof=1)}
    return Event(0, "a standard error", located([place], "cause"), counts)
