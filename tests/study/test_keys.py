import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leaklint.study.keys import canonical, encode, lone_prefix


@pytest.mark.parametrize(
    ("values", "codes", "normalised"),
    [
        ([7, 7.0, "007", " p007 ", "7.0", 8], [0, 0, 0, 0, 0, 1], True),
        (["P7", "C7", "p-007"], [0, 1, 0], True),
        (["P07", "P7"], [0, 0], True),
        (["a", "", " ", None, "N/A", "a"], [0, -1, -1, -1, -1, 0], False),
        ([3.0, np.nan, -1.0, 3.0], [0, -1, -1, 0], False),
        (["1.1", "1.10", "01a1", "1a01"], [0, 1, 2, 3], False),
        ([2**60, 2**60 + 1], [0, 1], False),
        (pd.array([5, None, 5], "Int64"), [0, -1, 0], False),
        (pd.Categorical(["x1", "X1 ", "x2"]), [0, 0, 1], True),
    ],
)
def test_spellings(values, codes, normalised):
    grouping = encode(pd.Series(values), "id")
    assert grouping.codes.tolist() == codes
    assert grouping.count == max(codes) + 1
    assert (grouping.as_written is not None) == normalised


@settings(derandomize=True, database=None, max_examples=300)
@given(st.lists(st.text("P01 -.", max_size=4), min_size=1, max_size=4))
def test_the_shortcut_for_uniform_ids_changes_nothing(texts):
    expected = pd.factorize(canonical(texts, lone_prefix(texts)))[0]
    assert encode(pd.Series(texts), "id").codes.tolist() == expected.tolist()


def test_many_close_numbers_are_coded_like_any_others():
    numbers = pd.Series(np.random.default_rng(0).integers(-9, 5000, 20_000))
    close, as_floats = encode(numbers, "id"), encode(numbers.astype(float), "id")
    assert close.count == as_floats.count
    assert (pd.factorize(close.codes)[0] == pd.factorize(as_floats.codes)[0]).all()
    assert ((close.codes < 0) == numbers.isin([-1, -9])).all()
