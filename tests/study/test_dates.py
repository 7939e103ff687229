import numpy as np
import pandas as pd
import pytest

from leaklint.study.dates import Times, are_dates

pytestmark = pytest.mark.filterwarnings("error")
DATES = pd.Series(pd.date_range("2020-01-28", periods=20))
DAYS = 18289.0 + np.arange(20)
FORMATS = "%Y-%m-%d|%Y/%m/%d|%d/%m/%Y|%m/%d/%Y|%d.%m.%y|%d %b %Y|%B %d, %Y|%d-%b-%y|%d%b%Y"
FORMATS += "| %Y-%m-%dT%H:%M:%SZ |%d/%m/%Y %H:%M|%m/%d/%Y %I:%M %p|%a, %d %b %Y"


@pytest.mark.parametrize("spelling", FORMATS.split("|"))
def test_spellings_give_the_same_days(spelling):
    column = DATES.dt.strftime(spelling)
    assert are_dates(column)
    assert Times("d", False, column).values.tolist() == DAYS.tolist()


@pytest.mark.parametrize(
    "column",
    [
        DATES.dt.date,
        DATES.dt.to_period("D"),
        DATES.dt.strftime("%Y%m%d").astype(int),
        DATES.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        DATES.astype(str).astype("category"),
        DATES.astype("datetime64[s]"),
        pd.concat([DATES[:9].astype(object), DATES[9:].dt.strftime("%d %B %Y")]),
    ],
)
def test_types_give_the_same_days(column):
    assert Times("d", False, column).values.tolist() == DAYS.tolist()


def test_zones_are_compared_as_instants():
    column = pd.Series(["2020-01-01 23:00-05:00", "2020-01-02 04:00+00:00", None, "soon"])
    days = Times("d", False, column).values
    assert days[0] == days[1] and np.isnan(days[2:]).all()


def test_an_ambiguous_day_and_month_is_not_guessed():
    column = pd.Series(["1/2/2008", "2/1/2008"])
    unsaid = Times("Date", False, column)
    assert "ambiguous day and month" in unsaid.problem and np.isnan(unsaid.values).all()
    assert np.diff(Times("Date", False, column, dayfirst=True).values) == -30
    assert np.diff(Times("Date", False, column, dayfirst=False).values) == 30


def test_dates_that_contradict_the_declared_order_are_unknown():
    days = Times("d", False, pd.Series(["01/02/2020", "01/13/2020"]), dayfirst=True).values
    assert np.isnan(days).tolist() == [False, True]


def test_unreadable_columns_say_why():
    assert "in others" in Times("d", False, pd.Series(["13/1/2020", "1/13/2020"])).problem
    assert "nothing that reads" in Times("d", False, pd.Series(["early", "late"])).problem


@pytest.mark.parametrize("values", [["1.2.3"], ["P-2020"], ["12"], ["may"], ["120/80"], [None]])
def test_other_text_is_no_date(values):
    assert not are_dates(pd.Series(values))
