"""Charts drawn in the kernel, for readers who have no kernel."""

from __future__ import annotations

import io
import json
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from textwrap import shorten

import vl_convert
from PIL import Image

from leaklint.display.charts import Chart
from leaklint.display.forms import CONFIG, Spec
from leaklint.records import comparable

WIDTH = 410  # of one chart
GUTTER = 24
SCALE = 1.5
MOST_BYTES = 110_000  # base64 adds a third, and the caption needs room within 200 KB


@comparable
class Picture:
    png: bytes
    width: int


def svg(chart: Chart) -> str:
    return vl_convert.vegalite_to_svg(_sized(chart))


def picture(charts: Sequence[Chart]) -> Picture:
    """All the charts in two columns, on white so that they read in any theme."""
    specs = (
        _sized(chart) | {"title": shorten(chart.title, 55), "background": "white"}
        for chart in charts
    )
    images = [Image.open(io.BytesIO(_png(json.dumps(spec)))) for spec in specs]
    rows = [images[first : first + 2] for first in range(0, len(images), 2)]
    gutter, pitch = round(GUTTER * SCALE), round((WIDTH + GUTTER) * SCALE)
    tops = list(accumulate((max(i.height for i in row) + gutter for row in rows), initial=gutter))
    sheet = Image.new("RGB", (gutter + pitch * len(rows[0]), tops[-1]), "white")
    for top, row in zip(tops, rows, strict=False):
        for column, image in enumerate(row):
            sheet.paste(image, (gutter + column * pitch, top))
    width = round(sheet.width / SCALE)
    while len(png := _packed(sheet)) > MOST_BYTES:
        sheet = sheet.resize((sheet.width * 3 // 4, sheet.height * 3 // 4))
    return Picture(png, width)


def _sized(chart: Chart) -> Spec:
    config = {**CONFIG, "style": {"caption": {"limit": WIDTH - 8}}}
    autosize = {"type": "fit-x", "contains": "padding"}
    return {**chart.spec, "width": WIDTH, "autosize": autosize, "config": config}


@lru_cache(64)
def _png(spec: str) -> bytes:
    """Drawing is nearly all of the panel's time, and most charts outlast a change of report."""
    return vl_convert.vegalite_to_png(spec, scale=SCALE)


def _packed(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.quantize(128, Image.Quantize.FASTOCTREE).save(file, "png")
    return file.getvalue()
