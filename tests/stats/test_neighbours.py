import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from leaklint.stats.neighbours import nearest


def test_a_small_table_is_searched_exactly():
    points = np.random.default_rng(0).standard_normal((500, 9), np.float32)
    distances, rows = NearestNeighbors(n_neighbors=24).fit(points).kneighbors()
    found = nearest(points)
    assert found.distances == pytest.approx(distances / 3, rel=1e-3)
    assert (found.rows[:, 0] == rows[:, 0]).all()


@pytest.mark.parametrize("count", [2, 13, 3001, 16_385])
def test_every_neighbour_is_another_row_at_the_stated_distance(count):
    points = np.random.default_rng(0).standard_normal((count, 4), np.float32)
    found = nearest(points)
    assert (found.rows != np.arange(count)[:, None]).all()
    distances = np.linalg.norm(points[found.rows] - points[:, None], axis=2) / 2
    np.testing.assert_allclose(found.distances, distances, atol=2e-3)
