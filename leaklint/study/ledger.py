"""All evaluations of the notebook as it stands, and what they mean for each other."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from leaklint.lineage.events import Choice, Gap, Score, Split, StandardError
from leaklint.lineage.events import Event as TapeEvent
from leaklint.lineage.rows import Rows
from leaklint.study import candidates
from leaklint.study.evaluation import Event
from leaklint.study.locations import located
from leaklint.study.pools import Pools
from leaklint.study.taped import Taped, from_score, from_splits
from leaklint.trace.sites import Place, Script

SWEEP = 10  # settings of one kind of model on the same rows, from which picking one is suspected
MOST_LOOKS = 1000  # remembered for one held-out set from cells that were since edited
LEDGER_CHOICE = -1  # the key of a choice among scores, as against one made by a step


@dataclass
class Page:
    """What one run of a cell added."""

    script: Script
    events: Sequence[TapeEvent]
    taped: list[Taped] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    errors: list[StandardError] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    splits: list[Split] = field(default_factory=list)


class Ledger:
    def __init__(self, fault: Callable[[Exception, Place], None]) -> None:
        self.pages: dict[str, Page] = {}
        self.current: list[Taped] = []
        self._fault = fault
        self._pools = Pools()
        self._past: dict[Hashable, dict[Hashable, Taped]] = {}

    @property
    def gaps(self) -> list[Gap]:
        of_pages = [gap for page in self.pages.values() for gap in page.gaps]
        return of_pages + [gap for taped in self.current for gap in taped.gaps]

    def record(self, script: Script, events: Sequence[TapeEvent]) -> bool:
        """Put a cell's run in the place of its last one. Returns whether anything changed."""
        old = self.pages.pop(script.cell_id, None)
        for taped in old.taped if old else ():
            if taped.score and taped.base.kind != "training":
                looks = self._past.setdefault(taped.held_out, {})
                if len(looks) < MOST_LOOKS:
                    looks[_candidate(taped)] = taped
                taped.rivals = []
        if events:
            self.pages[script.cell_id] = self._page(script, events)
        if old or events:
            self.relate()
        return bool(old or events)

    def rebuild(self) -> None:
        """Gather the cohorts again, now that the sources have more columns on record."""
        self.pages = {key: self._page(page.script, page.events) for key, page in self.pages.items()}
        self.relate()

    def drop(self, stale: Iterable[Taped], reason: str) -> None:
        for taped in stale:
            for page in self.pages.values():
                if taped in page.taped:
                    page.taped.remove(taped)
                    page.gaps.append(Gap(taped.place, reason))
        self.relate()

    def _page(self, script: Script, events: Sequence[TapeEvent]) -> Page:
        page = Page(script, events)
        page.gaps = list(dict.fromkeys(event for event in events if isinstance(event, Gap)))
        page.errors = [event for event in events if isinstance(event, StandardError)]
        choices: dict[object, Choice] = {}
        splits: dict[object, list[Split]] = {}
        for event in events:
            if isinstance(event, Choice):
                choices.setdefault(event.place, replace(event, scores=[])).scores.extend(
                    event.scores
                )
            elif isinstance(event, Split):
                splits.setdefault((event.place, event.train.size + event.test.size), []).append(
                    event
                )
        page.choices = list(choices.values())
        scored = [event for event in dict.fromkeys(events) if isinstance(event, Score)]
        places = set()
        for score in _with_fold_loops(scored):
            if taped := self._build(from_score, score, score.place):
                score.cache["taped"] = taped
                page.taped.append(taped)
                places |= {
                    place for _, test in taped.sides for rows in test.history() for place in rows.at
                }
        for same in splits.values():
            if same[0].place not in places and any(
                source.width > 1 or _names_files(source) for source in same[0].test.of
            ):
                page.taped += filter(None, [self._build(from_splits, same, same[0].place)])
        for taped in page.taped:
            taped.script = script
        page.splits = [same[0] for same in splits.values() if len(same) == 1]
        return page

    def _build(self, build: Callable[..., Taped], what: object, place: Place) -> Taped | None:
        try:
            return build(what, self._pools)
        except Exception as error:
            self._fault(error, place)
            return None

    def relate(self) -> None:
        """Work out what depends on the other evaluations: choices, and what retires them."""
        every = [taped for page in self.pages.values() for taped in page.taped]
        scored = [t for t in every if t.score and t.base.kind != "training"]
        looks: dict[Hashable, dict[Hashable, Taped]] = {}
        for taped in scored:
            if taped.held_out not in looks:
                looks[taped.held_out] = dict(self._past.get(taped.held_out, {}))
            looks[taped.held_out][_candidate(taped)] = taped
            taped.score.cache.setdefault("looks", len(looks[taped.held_out]))  # type: ignore[union-attr]
        self._past = {
            key: past
            for key, past in self._past.items()
            if key in looks or any(t.held_out == key for t in every)
        }
        picks = self._picks(scored, looks)
        chosen_on = {t.held_out for t in scored if t in picks or t.base.choices}
        spare = [
            t.sides[0]
            for t in scored
            if t.held_out not in chosen_on and t.base.kind == "holdout" and not t.base.tunings
        ]
        proper = list(spare)
        spare += [
            (s.train, s.test)
            for page in self.pages.values()
            for s in page.splits
            if not s.test.of.keys().isdisjoint(s.train.of)
            and not any(t.held_out in chosen_on and t.sides[0][1].same(s.test) for t in scored)
        ]
        nested = any(
            (not t.base.tunings and "search" in t.parts[0].models[0].fitted.cache)
            or (t.base.inner_splits and t.base.kind == "cross-validation")
            for t in scored
        )
        errors = {
            t: error
            for page in self.pages.values()
            for error in page.errors
            for t in _taped(error.scores)
        }
        self.current = []
        for taped in every:
            base = taped.base
            if base.kind == "split":
                if base.statistics or not any(t.held_out == taped.held_out for t in scored):
                    self.current.append(taped)
                continue
            superseded = bool(base.tunings) and (
                _has_spare(taped, proper) or (nested and base.kind == "search")
            )
            if base.kind == "search" and (superseded or _has_spare(taped, proper)):
                continue
            choices = base.choices + ((picks[taped],) if taped in picks else ())
            waiting = float(bool(base.tunings) and _has_spare(taped, spare))
            taped.revise(
                choices=() if choices and _has_spare(taped, spare) else choices,
                tunings=()
                if superseded
                else tuple(replace(e, counts={**e.counts, "spare": waiting}) for e in base.tunings),
                looks=len(looks[taped.held_out])
                if taped in picks
                else taped.score.cache.get("looks", 1),  # type: ignore[union-attr]
                alone=base.kind == "training" and not scored,
                standard_errors=(_standard_error(errors[taped], taped),)
                if taped in errors and len(base.folds) > 2
                else (),
            )
            self.current.append(taped)

    def _picks(
        self, scored: list[Taped], looks: dict[Hashable, dict[Hashable, Taped]]
    ) -> dict[Taped, Event]:
        """The winners of choices made in code, and of long sweeps."""
        picks: dict[Taped, Event] = {}
        live = set(scored)
        for choice in (choice for page in self.pages.values() for choice in page.choices):
            among = [taped for taped in _taped(choice.scores) if taped in live]
            for rivals in _by_rows(among):
                if len(rivals) >= choice.fewest:
                    _pick(picks, rivals, live, choice.place)
            if (
                choice.fewest == 2
                and len(among) == 1
                and len(set(choice.scores)) > 2
                and _overlapping(among[0])
            ):
                at = among[0].base.score_at + located([choice.place], "entry")
                picks[among[0]] = Event(
                    LEDGER_CHOICE, "the best split", at, {"candidates": len(among[0].sides)}
                )
        chosen = {taped.held_out for taped in picks}
        for key, seen in looks.items():
            if key not in chosen and len(seen) >= SWEEP:
                others = [taped for taped in scored if taped.held_out == key]
                for rivals in _by_rows([*seen.values(), *others], by_model=True)[:1]:
                    if len(rivals) >= SWEEP and live.intersection(rivals):
                        _pick(picks, rivals, live, None)
        return picks


def _names_files(source: object) -> bool:
    data = source.snapshot.data  # type: ignore[attr-defined]
    return (
        data is not None
        and len(data) > 0
        and isinstance(np.asarray(data[:1]).ravel()[0], str)
        and "." in str(np.asarray(data[:1]).ravel()[0])
    )


def _candidate(taped: Taped) -> Hashable:
    assert taped.score is not None
    if "candidate" not in taped.score.cache:
        taped.score.cache["candidate"] = candidates.candidate(taped.score)
    found: Hashable = taped.score.cache["candidate"]
    return found


def _taped(scores: Iterable[Score]) -> list[Taped]:
    found = ((score.merged_into or score).cache.get("taped") for score in scores)
    return [taped for taped in dict.fromkeys(found) if taped]


def _by_rows(among: Iterable[Taped], by_model: bool = False) -> list[list[Taped]]:
    """Distinct candidates that share their held-out rows and their metric, the most first."""
    groups: dict[Hashable, dict[Hashable, Taped]] = {}
    for taped in among:
        metric = taped.base.metric
        key = taped.held_out, metric and metric.label, by_model and taped.base.model
        groups.setdefault(key, {})[_candidate(taped)] = taped
    return sorted((list(group.values()) for group in groups.values()), key=len, reverse=True)


def _pick(
    picks: dict[Taped, Event], rivals: list[Taped], live: set[Taped], place: Place | None
) -> None:
    metric = rivals[0].base.metric
    sign = -1 if metric and not metric.greater_is_better else 1
    winner = max(
        (t for t in rivals if t in live),
        key=lambda t: np.nan_to_num(sign * (t.base.reported or 0), nan=-np.inf),
    )
    if winner not in picks or len(rivals) > len(winner.rivals):
        winner.rivals = rivals
        at = tuple(
            replace(line, role="cause") if line.role == "score" else line
            for line in winner.base.score_at
        )
        at += located([place], "entry") if place else ()
        picks[winner] = Event(
            LEDGER_CHOICE, "a choice" if place else "a sweep", at, {"candidates": len(rivals)}
        )


def _overlapping(taped: Taped) -> bool:
    """Whether its folds are repeated splits, rather than a partition."""
    tests = np.concatenate([fold.test for fold in taped.base.folds])
    return len(np.unique(tests)) < len(tests)


def _has_spare(taped: Taped, sides: Iterable[tuple[Rows, Rows]]) -> bool:
    """Whether other held-out rows exist, which this evaluation neither fitted nor scored."""
    ours = [taped.sides[0][0], *(test for _, test in taped.sides[:10])]
    return any(
        not any(test.among(rows).any() for rows in ours) and ours[0].within(train).any()
        for train, test in sides
    )


def _standard_error(error: StandardError, taped: Taped) -> Event:
    assert taped.score is not None
    values = [comparison.reported for comparison in taped.score.comparisons]
    counts = {
        "folds": len(values),
        "mean": float(np.mean(values)),
        "deviation": float(np.std(values, ddof=1)) if len(values) > 1 else 0.0,
    }
    return Event(0, "a standard error", located([error.place], "cause"), counts)


def _with_fold_loops(scores: Sequence[Score]) -> list[Score]:
    """Scores of one line and one model on different rows are the folds of one evaluation."""
    groups: list[list[Score]] = []
    open_groups: dict[Hashable, tuple[list[Score], set[int]]] = {}
    repeated = (
        {place for place in (s.place for s in scores) if sum(s.place == place for s in scores) > 1}
        if len(scores) < 50
        else {s.place for s in scores}
    )
    for score in scores:
        first = score.comparisons[0]
        if (
            score.kind != "holdout"
            or score.place not in repeated
            or (
                first.rows.among(first.models[0].fitted.learned.rows).all()
                and not first.rows.held_out
            )
        ):
            groups.append([score])
            continue
        key = score.place, score.metric and score.metric.label, candidates.settings(score)
        rows = hash(tuple((id(s), p.tobytes()) for s, p in list(first.rows.of.items())[:1]))
        fit = id(first.models[0].fitted)
        if key not in open_groups or {rows, fit} & open_groups[key][1]:
            open_groups[key] = [], set()
            groups.append(open_groups[key][0])
        open_groups[key][0].append(score)
        open_groups[key][1].update((rows, fit))
    merged = []
    for group in groups:
        score = group[0]
        if len(group) > 1:
            score = Score(
                score.place,
                score.metric,
                [s.comparisons[0] for s in group],
                "cross-validation",
                score.implied,
            )
            for part in group:
                part.merged_into = score
        merged.append(score)
    return merged
