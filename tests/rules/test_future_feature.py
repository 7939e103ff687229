from functools import partial

import numpy as np
import pandas as pd
import pytest
import studies
from studies import CAUSE, daily, evaluation_of, holding_out, shuffled, visits, window

run = partial(studies.run, "future-feature")
DAILY, VISITS = daily(), visits()
RESULTS = DAILY.assign(
    reported=DAILY.date + pd.to_timedelta(np.where(np.arange(300) % 4, 0, 3), "D")
)


def using(table, *inputs, windows=(), fold=None):
    folds = [fold] if fold else shuffled(table)
    return evaluation_of(table, *folds, inputs=frozenset(inputs), windows=windows)


def test_a_result_that_arrives_late():
    declared = {"time": "date", "available": {"noise": "reported"}}
    [hit], _ = run(using(RESULTS, "noise"), **declared)
    assert (hit.evidence["rows_affected"], hit.remedy.columns) == (75, {"noise"})
    assert run(using(RESULTS, "price"), **declared)[1].outcome == "clean"
    blanked = RESULTS.assign(noise=RESULTS.noise.mask(RESULTS.reported > RESULTS.date))
    assert run(using(blanked, "noise"), **declared)[1].outcome == "clean"


@pytest.mark.parametrize(("delay", "outcome"), [("2 hours", "found"), (0, "clean"), (-1, "clean")])
def test_a_delay(delay, outcome):
    assert run(using(DAILY, "noise"), available={"noise": delay})[1].outcome == outcome


@pytest.mark.parametrize("available", [{"noise": "absent"}, {"absent": 1}, {"noise": "price"}])
def test_what_cannot_be_placed_in_time_is_not_checked(available):
    assert run(using(DAILY, "noise"), available=available)[1].outcome == "not checked"


@pytest.mark.parametrize(
    ("name", "reach", "oldest_first", "newest_first"),
    [
        ("shift(-1)", "ahead", "found", "clean"),
        ("shift(1)", "back", "clean", "found"),
        ("a centred window", "ahead", "found", "found"),
    ],
)
def test_windows_are_read_by_the_dates(name, reach, oldest_first, newest_first):
    for table, outcome in ((DAILY, oldest_first), (DAILY[::-1], newest_first)):
        hits, check = run(using(table, windows=(window(table, name, reach),)))
        assert check.outcome == outcome
        assert all(hit.locations == (CAUSE,) and hit.remedy.windows == {7} for hit in hits)


def test_a_backfill_needs_time_ordered_data():
    filled = (window(DAILY, "bfill", "ahead"),)
    forward = holding_out(np.arange(300) > 200)
    assert run(using(DAILY, windows=filled, fold=forward))[1].outcome == "found"
    assert run(using(DAILY.drop(columns="date"), windows=filled))[1].outcome == "clean"


def test_a_patients_whole_history_is_fine_unless_time_matters():
    evaluation = using(VISITS, windows=(window(VISITS, "a group mean", "whole", by="patient_id"),))
    assert run(evaluation)[1].outcome == "clean"
    [hit], _ = run(evaluation, claim="known-patients")
    assert hit.evidence["rows_affected"] == 180
