import json
from collections import Counter
from dataclasses import replace

import altair as alt
import pytest
from bs4 import BeautifulSoup
from display.sample_reports import HOSTILE, OVERLAP, hostile, huge, study

from leaklint.display import forms
from leaklint.display.charts import charts
from leaklint.display.focus import focus_on
from leaklint.display.pictures import svg
from leaklint.results import Clustering, FoldSummary, PatientBand, Report, Side


def by_name(report, **choice):
    sections = charts(focus_on(report, **choice)).values()
    return {chart.name: chart for section in sections for chart in section}


def changed(**fields):
    report = study()
    return replace(report, evaluations=(replace(report.evaluations[0], **fields),))


def totals(chart, fold):
    amounts = Counter()
    for row in chart.rows:
        amounts[row["part"]] += (row["end"] - row["start"]) * (row["fold"] == fold)
    return +amounts


def words(chart):
    return [node.text for node in BeautifulSoup(svg(chart), "html.parser").find_all("text")]


def test_every_chart_is_valid_and_draws():
    drawn = by_name(study())
    assert len(drawn) == 12
    for chart in drawn.values():
        alt.LayerChart.validate(chart.spec)
        assert chart.alt
        assert words(chart)
    assert "1. group-overlap: +0.24 (0.19 to 0.29)" in words(drawn["leaks"])
    assert "417 independent rows would tell as much" in words(drawn["effective"])


def test_shared_patients_are_counted_once():
    drawn = by_name(study())
    assert totals(drawn["patients"], 2) == {"training": 40, "on both sides": 160}
    assert totals(drawn["map"], 2) == {"training": 40, "on both sides": 160}
    assert totals(by_name(study(), evaluation=2)["map"], 2) == {"training": 160, "held out": 40}


def test_the_map_merges_bands_and_keeps_the_counts():
    bands = tuple(PatientBand(6, ((1, 2, 3),) * 5) for _ in range(5000))
    chart = by_name(changed(patient_map=bands))["map"]
    assert len(chart.rows) <= 5 * 40 * 3
    assert totals(chart, 5) == {"training": 5000, "held out": 10_000, "on both sides": 15_000}


def test_a_long_tail_of_repeats_is_binned():
    repeats = tuple((rows, 2) for rows in range(1, 3001))
    chart = by_name(changed(clustering=Clustering(9_003_000, 6000, repeats)))["repeats"]
    assert len(chart.rows) == 20
    assert sum(row["value"] for row in chart.rows) == 6000


def test_many_classes_still_add_up():
    side = Side(200, classes=(10,) * 20)
    chart = by_name(changed(folds=(FoldSummary(side, side),)))["classes"]
    assert totals(chart, 1)["others"] == pytest.approx(2 * 0.75)


def test_a_huge_study_gives_small_specs():
    assert len(json.dumps([chart.spec for chart in by_name(huge()).values()])) < 150_000


def test_undefined_figures_still_draw():
    size = replace(OVERLAP, low=float("nan"), high=float("inf"), folds=(float("nan"), 0.1))
    chart = by_name(changed(sizes={1: size}))["leaks"]
    json.dumps(chart.spec, allow_nan=False)
    assert "1. group-overlap: +0.24 (undefined to undefined)" in words(chart)


def test_the_users_text_stays_text():
    assert any(label.startswith(HOSTILE[:50]) for label in words(by_name(hostile())["path"]))


def test_nothing_is_drawn_without_figures():
    assert by_name(Report()) == {}
    assert (
        by_name(changed(folds=(), patient_map=(), clustering=None, steps=(), sizes={}, size=None))
        == {}
    )


def test_the_users_altair_theme_changes_nothing():
    with alt.theme.enable("dark"):
        themed = forms.histogram.__wrapped__("x", "y")
    assert themed == forms.histogram("x", "y")
