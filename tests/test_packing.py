"""Packed arrays come back as they were, from a fraction of the memory."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leaklint.packing import FEW, Outcome, pack

SIZE = 4 * FEW
RNG = np.random.default_rng(0)
# Each with the bytes that an item may take.
ARRAYS = {
    "a run": (np.arange(7, SIZE), 0),
    "a fold": (np.flatnonzero(np.arange(SIZE) % 10), 0.15),
    "a mask": (RNG.random(SIZE + 3) < 0.5, 0.15),
    "two classes": (RNG.integers(0, 2, SIZE), 0.15),
    "three classes": (RNG.integers(-1, 2, SIZE), 1),
    "a shuffle": (RNG.permutation(SIZE), 2),
    "a run with repeats": (np.arange(SIZE) // 2, 2),
    "a run from -1": (np.arange(-1, SIZE), 2),
    "far apart": (np.arange(SIZE) * 1000, 3),
    "further apart": (np.arange(SIZE) * 10_000, 4),
    "extremes": (np.resize([-(2**63), 2**63 - 1], SIZE), 8),
    "unsigned": (np.arange(SIZE, dtype=np.uint64), 2),
    "gaps": (np.resize([np.nan, -0.0, 1.5], SIZE), 8),
    "text": (np.resize(np.array(["a", None], object), SIZE), 8),
    "probabilities": (RNG.random((SIZE, 2)), 16),
}


def assert_same(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize("name", ARRAYS)
def test_an_array_comes_back_from_little(name):
    array, allowed = ARRAYS[name]
    sent = pickle.dumps(pack(array))
    assert_same(pickle.loads(sent).unpack(), array)
    assert len(sent) < allowed * len(array) + 350


@pytest.mark.parametrize("name", ARRAYS)
def test_equal_arrays_share_a_copy_that_changes_do_not_reach(name):
    array = ARRAYS[name][0].copy()
    first = pack(array)
    assert pack(array.copy()) is first
    array.flat[1] = not array.flat[1]
    assert_same(pack(array).unpack(), array)
    assert_same(first.unpack(), ARRAYS[name][0])


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from(["int8", "uint8", "int32", "int64", "uint64"]),
    st.integers(-70_000, 300),
    st.lists(st.integers(0, 300), min_size=1, max_size=4),
    st.booleans(),
)
def test_any_whole_numbers_come_back(dtype, start, steps, is_shuffled):
    array = (start + np.resize(steps, SIZE).cumsum()).astype(dtype)
    array = np.random.default_rng(0).permutation(array) if is_shuffled else array
    assert_same(pack(array).unpack(), array)


def test_folds_keep_their_labels_whatever_other_folds_are_given():
    outcome, y = Outcome(SIZE), RNG.normal(size=SIZE)
    first, second = np.arange(2 * FEW), np.arange(FEW, SIZE)
    twice = np.r_[first, first, -1, -1]
    given = [
        (first, y[first]),
        (second, y[second]),
        (second, y[second] + 1),
        (first, y[first].astype(np.float32)),
        (twice, RNG.normal(size=len(twice))),
        (first, y[first] + 2),
    ]
    kept = [outcome.pack(labels, pack(rows)) for rows, labels in given]
    for packed, (_, labels) in zip(kept, given, strict=True):
        assert_same(packed.unpack(), labels)
    assert len(pickle.dumps(kept[:2])) < 8.5 * SIZE
