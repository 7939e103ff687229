"""The global random state is read afresh whenever it may have changed."""

import numpy as np
import pytest

from leaklint.lineage.randomness import global_state, has_moved

DRAWS = {
    "one number": np.random.rand,
    "a whole round of the generator": lambda: np.random.rand(312),
    "a normal number": np.random.randn,
    "a new seed": lambda: np.random.seed(np.random.get_state()[1][5]),
}


@pytest.mark.parametrize("draw", DRAWS)
def test_every_draw_is_seen(draw):
    np.random.seed(0)
    for _ in range(4):  # every second normal number is the spare one of a pair
        before = global_state()
        assert not has_moved(before)
        DRAWS[draw]()
        assert has_moved(before)
        np.testing.assert_equal(global_state(), np.random.get_state())


def test_reading_draws_nothing():
    np.random.seed(0)
    has_moved(global_state())
    assert np.random.rand() == np.random.RandomState(0).rand()
