from functools import partial

import numpy as np
import pytest
import studies
from studies import daily, evaluation_of, holding_out, shuffled, visits, window

run = partial(studies.run, "temporal-order")
VISITS, DAILY = visits(), daily()
LAST_VISIT = holding_out(np.arange(240) % 4 == 3)
LAST_DAYS = holding_out(np.arange(300) >= 200)


def test_a_claim_about_the_future_needs_one_cutoff():
    [hit], _ = run(evaluation_of(VISITS, LAST_VISIT), claim="future")
    early = VISITS.seen[LAST_VISIT.test] < VISITS.seen[LAST_VISIT.train].max()
    assert (hit.evidence["test_rows_affected"], hit.severity) == (early.sum(), "error")
    cut = holding_out(VISITS.seen > "2020-10")
    assert run(evaluation_of(VISITS, cut), claim="future")[1].outcome == "clean"


def test_known_patients_are_ordered_each_alone():
    assert run(evaluation_of(VISITS, LAST_VISIT), claim="known-patients")[1].outcome == "clean"
    second = holding_out(np.arange(240) % 4 == 1)
    [hit], _ = run(evaluation_of(VISITS, second), claim="known-patients")
    assert hit.message.startswith("60 of 60 test rows") and hit.remedy.groups is not None


def test_shifted_dates_say_nothing_between_patients():
    hits, check = run(evaluation_of(VISITS, LAST_VISIT), claim="future", dates_shifted=True)
    assert not hits and check.outcome == "not checked" and "shifted" in check.reason


def test_a_time_claim_without_readable_times_is_not_checked():
    undated = evaluation_of(VISITS.drop(columns="seen"), LAST_VISIT)
    assert run(undated, claim="future")[1].outcome == "not checked"
    ambiguous = evaluation_of(VISITS.assign(seen="01/02/2020"), LAST_VISIT)
    assert "ambiguous day and month" in run(ambiguous, claim="future")[1].reason


@pytest.mark.parametrize(("table", "label"), [(VISITS, "outcome"), (DAILY, "noise")])
def test_a_mere_date_column_is_no_reason(table, label):
    assert run(evaluation_of(table, *shuffled(table), label=label))[1].outcome == "not applicable"


def test_one_row_a_date_with_an_autocorrelated_label():
    table = DAILY.assign(date=[f"{day.month}/{day.day}/{day.year}" for day in DAILY.date])
    assert run(evaluation_of(table, LAST_DAYS, label="price"))[1].outcome == "clean"
    mixed = evaluation_of(table.sample(frac=1, random_state=0), LAST_DAYS, label="price")
    [hit], _ = run(mixed)
    assert "one row per date in column date" in hit.message and hit.severity == "warning"
    assert run(mixed, claim="new-frames")[1].outcome == "not applicable"


def test_lags_give_the_order_where_there_is_no_date():
    table = DAILY.drop(columns="date")
    lagged = {"windows": (window(table, "shift(1)", "back"),)}
    assert run(evaluation_of(table, *shuffled(table), **lagged))[1].outcome == "found"
    assert run(evaluation_of(table, LAST_DAYS, **lagged))[1].outcome == "clean"
    filled = evaluation_of(table, *shuffled(table), windows=(window(table, "ffill", "back"),))
    assert run(filled)[1].outcome == "not applicable"


def test_lags_within_patients_are_mended_by_a_patient_split():
    lagged = {"windows": (window(VISITS, "shift(1)", "back", by="patient_id"),)}
    by_patient = evaluation_of(VISITS, holding_out(np.arange(240) < 80), **lagged)
    assert run(by_patient)[1].outcome == "clean"
    at_random = evaluation_of(VISITS, *shuffled(VISITS), **lagged)
    assert not run(at_random, also=["group-overlap"])[0]
    assert run(at_random, also=["group-overlap"], patient=False)[0]
