"""The shapes of the charts, in Altair.

A form holds no data, so it is built and validated once, and users' text reaches it only as values
to print. Ink is `currentColor`, which follows the page's theme.
Blue and vermillion stay apart in every common form of colour blindness.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import altair as alt

from leaklint.display.inline import HONEST, LEAK

Spec = dict[str, Any]
Palette = tuple[tuple[str, str], ...]  # (part, colour)

GREY, SLATE, BLUE, VERMILLION = "#b3bfcc", "#76879a", HONEST, LEAK
INK = "currentColor"
FONT = "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif"
CONFIG: Spec = {
    "font": FONT,
    "background": "transparent",
    "padding": 2,
    "view": {"stroke": None},
    "text": {"color": INK, "fontSize": 12},
    "title": {"color": INK, "anchor": "start", "frame": "bounds", "fontSize": 13, "offset": 8},
    "axis": {
        "domain": False,
        "ticks": False,
        "gridColor": INK,
        "gridOpacity": 0.1,
        "labelColor": INK,
        "labelOpacity": 0.75,
        "labelFontSize": 11,
        "labelPadding": 6,
        "labelFlush": True,
        "labelLimit": 0,  # under a limit, each label is measured three times over
        "labelSeparation": 6,
        "titleColor": INK,
        "titleOpacity": 0.75,
        "titleFontWeight": "normal",
    },
    "legend": {
        "orient": "top",
        "offset": 6,
        "title": None,
        "labelColor": INK,
        "labelFontSize": 11,
        "symbolStrokeWidth": 0,
        "symbolSize": 80,
        "labelLimit": 0,
        "columnPadding": 8,
    },
}

_ROWS = alt.Chart(alt.NamedData("rows"))
_TIP = alt.Tooltip("tip:N")
_LINE = alt.Y("line:O", axis=None)


@cache
def lanes(palette: Palette, title: str | None, *, paired: bool = False) -> Spec:
    """A lane of spans for each fold: lane, start, end, part, tip, and a mark printed on it.

    Paired lanes are divided by `side`. With no title there is no axis, and the marks must do.
    """
    base = _ROWS.encode(
        y=alt.Y("lane:N", sort=None, title=None).scale(paddingInner=0.2), tooltip=_TIP
    )
    if paired:
        base = base.encode(yOffset=alt.YOffset("side:N", sort=None).scale(paddingInner=0.08))
    x = _x("start", title, ",d") if title else alt.X("start:Q", axis=None)
    spans = base.mark_bar(cursor="pointer").encode(
        x=x.scale(nice=False), x2="end:Q", color=_colour(palette)
    )
    marks = (
        base.transform_filter("datum.mark")
        .transform_calculate(middle="(datum.start + datum.end) / 2")
        .mark_text(fontSize=10 if paired else 11, dy=0.5, cursor="pointer")
        .encode(x="middle:Q", text="mark:N", color=alt.Color("ink:N", scale=None))
    )
    chart = alt.layer(spans, marks).resolve_scale(color="independent")
    return _spec(chart, alt.Step(13 if paired else 24))


@cache
def bars(palette: Palette, title: str) -> Spec:
    """Bars under their labels: line, label, start, end, part, tip."""
    spans = _ROWS.mark_bar(size=12, yOffset=7).encode(
        x=_x("start", title, ",d", nice=False),
        x2="end:Q",
        y=_LINE,
        color=_colour(palette),
        tooltip=_TIP,
    )
    return _spec(alt.layer(spans, _labels()), alt.Step(38))


@cache
def dumbbells(palette: Palette) -> Spec:
    """Two scores joined by their gap: line, label, value, other, part, tip.

    The axis also spans start to end, the error bar, so that a trifling gap does not fill it.
    """
    base = _ROWS.encode(x=_x("value", "score", zero=False, padding=14), y=_LINE, tooltip=_TIP)
    gaps = base.mark_rule(color=INK, opacity=0.2, strokeWidth=3, yOffset=8, y2Offset=8)
    parts = [part for part, _ in palette]
    ends = base.mark_point(filled=True, opacity=1, yOffset=8).encode(
        color=_colour(palette, "diamond"),
        shape=alt.Shape("part:N").scale(domain=parts, range=["diamond", "circle"]),
        # The first is the larger, so that both show where they coincide.
        size=alt.when(part=parts[0]).then(alt.value(280)).otherwise(alt.value(120)),
    )
    reach = _ROWS.transform_filter("isValid(datum.start)").mark_rule(opacity=0, aria=False)
    unseen = reach.encode(x="start:Q", x2="end:Q", y=_LINE)
    return _spec(alt.layer(gaps.encode(x2="other:Q"), ends, unseen, _labels()), alt.Step(46))


@cache
def intervals(palette: Palette, title: str, *, zero: bool) -> Spec:
    """Estimates: line, label, value, start, end, part, tip. A row with no start is one fold's."""
    base = _ROWS.encode(y=_LINE, color=_colour(palette, "circle"), tooltip=_TIP)
    x = _x("value", title, zero=zero, padding=14)
    whole = base.transform_filter("isValid(datum.start)")
    layers = [
        whole.mark_bar(size=12, cornerRadius=3, opacity=0.4, yOffset=8).encode(
            x="start:Q", x2="end:Q"
        ),
        base.transform_filter("!isValid(datum.start)")
        .mark_circle(size=28, opacity=0.9, yOffset=8)
        .encode(x=x),
        whole.mark_circle(size=110, opacity=1, yOffset=8).encode(x=x),
        _labels(),
    ]
    if zero:
        origin = _ROWS.transform_filter("datum.label").mark_tick(
            color=INK, opacity=0.7, size=18, thickness=1, yOffset=8, aria=False
        )
        layers.insert(2, origin.transform_calculate(value="0").encode(x=x, y=_LINE))
    return _spec(alt.layer(*layers), alt.Step(46))


@cache
def histogram(x_title: str, y_title: str) -> Spec:
    """Counts in named bins: bin, value, tip."""
    columns = _ROWS.mark_bar(color=BLUE, cornerRadiusEnd=2, width=alt.RelativeBandSize(0.9)).encode(
        x=alt.X("bin:N", sort=None, title=x_title).axis(labelAngle=0, labelOverlap=True),
        y=alt.Y("value:Q", title=y_title).axis(tickCount=4, format=",d", tickMinStep=1),
        tooltip=_TIP,
    )
    return _spec(alt.layer(columns), 120)


def _x(field: str, title: str, number_format: str = ",~g", **scale: Any) -> alt.X:
    least = 1 if number_format == ",d" else alt.Undefined
    axis = alt.Axis(tickCount=4, format=number_format, tickMinStep=least, labelOverlap="greedy")
    return alt.X(f"{field}:Q", title=title, axis=axis, scale=alt.Scale(**scale))


def _colour(palette: Palette, symbol: str = "square") -> alt.Color:
    parts, colours = zip(*palette, strict=True)
    legend = alt.Legend(symbolType=symbol, symbolOpacity=1) if len(palette) > 1 else None
    return alt.Color("part:N", legend=legend).scale(domain=parts, range=colours)


def _labels() -> alt.Chart:
    """Whoever draws the chart knows its width, and limits the style "caption" to it."""
    labelled = _ROWS.transform_filter("datum.label").mark_text(
        align="left", dy=-10, style="caption"
    )
    chart: alt.Chart = labelled.encode(x=alt.value(0), y=_LINE, text="label:N", tooltip=_TIP)
    return chart


def _spec(chart: Any, height: alt.Step | int) -> Spec:
    """Only the form's own keys, so that the user's Altair theme has no say."""
    spec = chart.properties(height=height).to_dict(context={"top_level": False})
    return {key: spec[key] for key in ("layer", "resolve", "height") if key in spec}
