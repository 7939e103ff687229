import pytest

from leaklint.measure import workers


@pytest.fixture
def warm_workers(monkeypatch):
    """Starting a worker takes longer than most of these tests, so they share one."""
    monkeypatch.setattr(workers, "stop_all", lambda: None)
