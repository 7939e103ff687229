"""Charts drawn in the kernel, for readers who have no kernel."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import shorten

import vl_convert
from PIL import Image

from leaklint.display.charts import Chart
from leaklint.display.forms import CONFIG, Spec

WIDTH = 400  # of one chart
GUTTER = 20
SCALE = 1.5
MOST_BYTES = 110_000  # base64 adds a third, and the caption needs room within 200 KB


@dataclass(frozen=True)
class Picture:
    png: bytes
    width: int
    alt: str


def svg(chart: Chart, width: int = WIDTH) -> str:
    return vl_convert.vegalite_to_svg(
        {**chart.spec, "width": width, "autosize": "fit-x", "config": _config(width)}
    )


def picture(charts: Sequence[Chart]) -> Picture:
    """All the charts in two columns, on white so that they read in any theme."""
    views = [
        {**chart.spec, "width": WIDTH - 60, "title": shorten(chart.title, 60, placeholder="…")}
        for chart in charts
    ]
    spec = {
        "concat": views,
        "columns": 2,
        "spacing": {"row": 28, "column": GUTTER},
        "resolve": {"scale": {"color": "independent", "shape": "independent"}},
        "config": {**_config(WIDTH - 60), "background": "white", "padding": 16},
    }
    drawn = Image.open(io.BytesIO(vl_convert.vegalite_to_png(spec, scale=SCALE))).convert("RGB")
    width = round(drawn.width / SCALE)
    while len(png := _packed(drawn)) > MOST_BYTES:
        drawn = drawn.resize((drawn.width * 3 // 4, drawn.height * 3 // 4))
    alts = {chart.alt: f"{chart.title}. {chart.alt}." for chart in charts}
    return Picture(png, width, shorten(" ".join(alts.values()), 4000))


def _config(width: int) -> Spec:
    return {**CONFIG, "text": {**CONFIG["text"], "limit": width}}


def _packed(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.quantize(128, Image.Quantize.FASTOCTREE).save(file, "png")
    return file.getvalue()
