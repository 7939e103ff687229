"""The charts of one evaluation: a form, the aggregates that fill it, and the same in words."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from textwrap import shorten
from typing import Any

from leaklint.display import forms, text
from leaklint.display.figures import count, decimals, number, written
from leaklint.display.focus import Focus
from leaklint.display.forms import BLUE, GREY, SLATE, VERMILLION, Spec
from leaklint.records import comparable
from leaklint.results import Clustering, FittedStep, FoldSummary, PatientBand, Side, Size, plain

MOST_BANDS = 40
MOST_BINS = 20
MOST_TICKS = 40

SIDES = (("training", GREY), ("held out", BLUE))
PATIENTS = (("training", GREY), ("on both sides", VERMILLION), ("held out", BLUE))
CLASS_COLOURS = ("#d3cbec", "#6f5bb0", "#8fd3c1", "#00785a", "#f0d58a", GREY)
DARK_COLOURS = (BLUE, VERMILLION, "#6f5bb0", "#00785a")

Row = dict[str, Any]
Folds = Mapping[int, FoldSummary]


@comparable
class Chart:
    name: str
    title: str
    alt: str
    form: Spec
    rows: Sequence[Row]

    @property
    def spec(self) -> Spec:
        """Vega-Lite, less the width and the configuration, which belong to where it is drawn."""
        return {**self.form, "data": {"values": plain(self.rows)}, "description": self.title}


def charts(focus: Focus) -> dict[str, list[Chart]]:
    """The charts that the evaluation has the figures for, by section."""
    verdict = focus.verdict
    if verdict is None:
        return {"size": [], "folds": [], "clustering": [], "path": []}
    return {
        "size": list(_leak_sizes(focus.sizes)),
        "folds": [*_composition(focus.folds), *_patient_map(verdict.patient_map, focus.folds)],
        "clustering": list(_clustering(verdict.clustering, verdict.metric or "score")),
        "path": list(_path(focus.steps)),
    }


def descriptions(drawn: Iterable[Chart]) -> list[str]:
    """What the charts show, in words, with nothing said twice."""
    return list(
        {chart.alt: shorten(f"{chart.title}. {chart.alt}.", 600) for chart in drawn}.values()
    )


def _leak_sizes(sizes: Sequence[tuple[str, Size]]) -> Iterator[Chart]:
    if not sizes:
        return
    scores: list[Row] = []
    leaks: list[Row] = []
    for line, (name, size) in enumerate(sizes):
        figures = written(size)
        base = {"line": line, "tip": f"{name}: {text.size(size)}"}
        label = f"{name}: {figures.reported} → {figures.honest}"
        margin = (size.high - size.low) / 2
        reach = {"label": label, "start": size.honest - margin, "end": size.honest + margin}
        scores += [
            {**base, "part": "as reported", "value": size.reported, "other": size.honest},
            {**base, "part": "honest", "value": size.honest, "other": size.honest, **reach},
        ]
        leaks.append(
            {
                **base,
                "label": f"{name}: {figures.leak} ({figures.interval})",
                "part": "leak" if size.real else "within error bar",
                "value": size.leak,
                "start": size.low,
                "end": size.high,
            }
        )
        leaks += [
            {"line": line, "part": "per fold", "value": leak, "tip": number(leak, signed=True)}
            for leak in _quantiles(size.folds)
        ]
    alt = ". ".join(f"{name}: {text.size(size)}" for name, size in sizes)
    ends = forms.dumbbells((("as reported", VERMILLION), ("honest", BLUE)))
    yield Chart("scores", f"Reported against honest {sizes[0][1].metric}", alt, ends, scores)
    palette = _used((("leak", VERMILLION), ("within error bar", BLUE), ("per fold", SLATE)), leaks)
    form = forms.intervals(palette, "leak (positive flatters)", zero=True)
    yield Chart("leaks", "The leak and its interval", alt, form, leaks)


def _quantiles(values: Sequence[float]) -> list[float]:
    """All of `values`, or of too many an even spread that keeps both extremes."""
    ranked = sorted(filter(math.isfinite, values))
    if len(ranked) <= MOST_TICKS:
        return ranked
    return [ranked[i * (len(ranked) - 1) // (MOST_TICKS - 1)] for i in range(MOST_TICKS)]


def _composition(folds: Folds) -> Iterator[Chart]:
    rows = {n: (fold.train.rows, fold.test.rows) for n, fold in folds.items()}
    yield from _by_fold("rows", "Rows", SIDES, rows)
    patients = {
        n: (fold.train.patients - shared, shared, fold.test.patients - shared)
        for n, fold in folds.items()
        if (shared := fold.shared_patients) is not None
        and fold.train.patients is not None
        and fold.test.patients is not None
    }
    yield from _by_fold("patients", "Patients", PATIENTS, patients)
    sides = [
        (n, part, side)
        for n, fold in folds.items()
        for part, side in (("training", fold.train), ("held out", fold.test))
    ]
    yield from _classes([(n, part, side) for n, part, side in sides if sum(side.classes)])
    sites = [(n, part, 0, s.sites, count(s.sites, "site")) for n, part, s in sides if s.sites]
    yield from _by_side("sites", "Sites", "sites", sites)
    days = [(n, part, *s.days, text.days(s)) for n, part, s in sides if s.days]
    yield from _by_side("time", "Time span", "days from the earliest row", days)


def _by_fold(
    name: str, title: str, palette: forms.Palette, amounts: Mapping[int, Sequence[int]]
) -> Iterator[Chart]:
    longest = max(map(sum, amounts.values()), default=0)
    if not longest:
        return
    rows = []
    for fold, parts in amounts.items():
        for row in _stack(zip(palette, parts, strict=True)):
            amount = row["end"] - row["start"]
            mark = f"{amount:,}"
            tip = f"fold {fold}, {row['part']}: {mark} {name}"
            mark *= amount / longest > 0.028 * len(mark) + 0.02  # only where it fits
            rows.append(row | _lane(fold) | {"tip": tip, "mark": mark})
    yield Chart(name, title, _tips(rows), forms.lanes(palette, name), rows)


def _classes(sides: Sequence[tuple[int, str, Side]]) -> Iterator[Chart]:
    if not sides:
        return
    classes = max(len(side.classes) for *_, side in sides)
    named = classes if classes <= len(CLASS_COLOURS) else len(CLASS_COLOURS) - 1
    names = [f"class {i + 1}" for i in range(named)] + ["others"] * (named < classes)
    palette = tuple(zip(names, CLASS_COLOURS, strict=False))
    rows = []
    for fold, part, side in sides:
        amounts = [*side.classes[:named], sum(side.classes[named:])]
        shares = [amount / sum(amounts) for amount in amounts]
        for row in _stack(zip(palette, shares, strict=False)):
            share = row["end"] - row["start"]
            tip = f"fold {fold} {part}: {share:.1%} {row['part']}"
            implied = classes == 2 and row["part"] == names[0]
            mark = f"{share:.0%}" * (share > 0.09 and not implied)
            rows.append(row | _lane(fold) | {"side": part, "tip": tip, "mark": mark})
    title = "Class balance, training above held out"
    yield Chart("classes", title, _tips(rows), forms.lanes(palette, None, paired=True), rows)


def _by_side(
    name: str, title: str, axis: str, spans: Sequence[tuple[int, str, float, float, str]]
) -> Iterator[Chart]:
    # A side that lies within one day would have no width.
    least = max((end for *_, end, _ in spans), default=0) / 200 or 1
    rows = [
        _lane(fold)
        | {"side": part, "part": part, "tip": f"fold {fold} {part}: {tip}"}
        | {"start": start, "end": max(end, start + least)}
        for fold, part, start, end, tip in spans
    ]
    if rows:
        yield Chart(name, title, _tips(rows), forms.lanes(SIDES, axis, paired=True), rows)


def _patient_map(bands: Sequence[PatientBand], folds: Folds) -> Iterator[Chart]:
    """Each patient keeps a place along the axis, so a column shows their side in every fold."""
    if not bands or len(bands[0].folds) < 2:
        return
    width = math.ceil(len(bands) / MOST_BANDS)
    rows: list[Row] = []
    for fold in (n for n in folds if n <= len(bands[0].folds)):
        start = 0
        for first in range(0, len(bands), width):
            merged = bands[first : first + width]
            train, test, both = map(sum, zip(*(b.folds[fold - 1] for b in merged), strict=True))
            for row in _stack(zip(PATIENTS, (train, both, test), strict=True), start):
                last = rows[-1] if rows else {}
                if (last.get("end"), last.get("part")) == (row["start"], row["part"]):
                    row["start"] = rows.pop()["start"]
                tip = f"fold {fold}, {row['part']}: {count(row['end'] - row['start'], 'patient')}"
                rows.append(row | _lane(fold) | {"tip": tip})
            start += sum(band.patients for band in merged)
    crossing = any(row["part"] == "on both sides" for row in rows)
    alt = (
        f"The side that {count(sum(band.patients for band in bands), 'patient')} take in each "
        f"fold: {'some are' if crossing else 'none is'} on both sides of a fold shown"
    )
    form = forms.lanes(PATIENTS, "patients, ordered by how they fall into the folds")
    yield Chart("map", "Patient by fold", alt, form, rows)


def _clustering(found: Clustering | None, metric: str) -> Iterator[Chart]:
    if found is None or found.rows == found.patients:
        return
    if rows := _bins(found.rows_per_patient):
        form = forms.histogram("held-out rows of one patient", "patients")
        yield Chart("repeats", "Rows per patient", _tips(rows), form, rows)
    if found.effective_rows is not None and math.isfinite(found.effective_rows):
        amounts = [
            (found.rows, "nominal", "held-out rows"),
            (round(found.effective_rows), "effective", "independent rows would tell as much"),
            (found.patients, "nominal", "patients"),
        ]
        rows = [
            {"line": line, "start": 0, "end": amount, "part": part}
            | dict.fromkeys(("label", "tip"), f"{amount:,} {words}")
            for line, (amount, part, words) in enumerate(amounts)
        ]
        form = forms.bars((("nominal", GREY), ("effective", BLUE)), "sample size")
        yield Chart("effective", "Effective sample size", _tips(rows), form, rows)
    if found.naive_interval and found.patient_interval:
        palette = (("row-level", SLATE), ("patient-level", BLUE))
        ends = (found.naive_interval, found.patient_interval)
        places = decimals(*ends[0]) + 1
        spans = zip(palette, ends, strict=True)
        rows = [
            {"line": line, "start": span[0], "end": span[1], "value": found.row_weighted}
            | dict.fromkeys(("label", "tip"), f"{part}: {text.interval(*span, places)}")
            | {"part": part}
            for line, ((part, _), span) in enumerate(spans)
        ]
        form = forms.intervals(palette, "score", zero=False)
        yield Chart("intervals", f"Interval for {metric}", _tips(rows), form, rows)


def _bins(repeats: Sequence[tuple[int, int]]) -> list[Row]:
    if not repeats:
        return []
    most = max(rows for rows, _ in repeats)
    width = math.ceil(most / MOST_BINS)
    patients: Counter[int] = Counter()
    for rows, amount in repeats:
        patients[(rows - 1) // width] += amount
    bins = []
    for i in range(max(math.ceil(most / width), 5)):
        name = f"{i + 1}" if width == 1 else f"{i * width + 1:,}–{(i + 1) * width:,}"
        tip = f"{count(patients[i], 'patient')} with {name} row{'s' * (name != '1')}"
        bins.append({"bin": name, "value": patients[i], "tip": tip * bool(patients[i])})
    return bins


def _path(steps: Sequence[FittedStep]) -> Iterator[Chart]:
    palette = (("training rows", GREY), ("held-out rows", VERMILLION))
    rows: list[Row] = []
    for line, step in enumerate(steps):
        held_out = step.held_out_rows_seen
        place = f" ({step.location})" if step.location else ""
        label = f"{step.name}{place}: {text.seen(step)}"
        amounts = (max(step.rows_seen - held_out, 0), held_out)
        spans = list(_stack(zip(palette, amounts, strict=True))) or [{}]
        spans[0]["label"] = label
        rows += [{**span, "line": line, "tip": label} for span in spans]
    if rows:
        form = forms.bars(palette, "rows that the step learned from")
        yield Chart("path", "Fitted steps, in order", _tips(rows), form, rows)


def _lane(fold: int) -> Row:
    return {"fold": fold, "lane": f"fold {fold}"}


def _stack(amounts: Iterable[tuple[tuple[str, str], float]], start: float = 0) -> Iterator[Row]:
    for (part, colour), amount in amounts:
        if amount > 0:
            ink = "white" if colour in DARK_COLOURS else "#1b2430"
            yield {"part": part, "start": start, "end": start + amount, "ink": ink}
            start += amount


def _used(palette: forms.Palette, rows: Sequence[Row]) -> forms.Palette:
    parts = {row["part"] for row in rows}
    return tuple(entry for entry in palette if entry[0] in parts)


def _tips(rows: Sequence[Row]) -> str:
    tips = list(dict.fromkeys(row["tip"] for row in rows if row["tip"]))
    return "; ".join(tips[:12]) + ("; and more" if len(tips) > 12 else "")
