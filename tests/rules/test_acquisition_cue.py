import numpy as np
import pytest
from rules.scenarios import hits, holdout, verdict

RULE = "acquisition-cue"


def study(in_cases, in_others, value=None):
    rng = np.random.default_rng(0)
    ill = np.arange(800) % 8 == 0
    taken = rng.random(800) < np.where(ill, in_cases, in_others)
    size = np.where(taken, value, " ") if value else np.where(taken, rng.random(800), np.nan)
    table = {"age": rng.normal(size=800), "size": size, "ill": np.where(ill, "yes", "no")}
    return holdout(table, label="ill")


@pytest.mark.parametrize("evaluation", [study(0.95, 0.03), study(0.1, 0.9), study(1, 0, "seen")])
def test_presence_that_gives_the_label_away_is_asked_about(evaluation):
    [hit] = hits(RULE, evaluation)
    assert (hit.basis, hit.remedy.columns) == ("suspected", {"size"})
    assert all(kind in hit.fix for kind in ("unavailable", "shortcut", "intended"))
    assert "yes" not in hit.message
    assert not hits("target-proxy", evaluation)


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.8, 0.5), (1, 1), (0, 0)])
def test_ordinary_gaps_are_clean(shares):
    assert verdict(RULE, study(*shares))[1].outcome == "clean"


@pytest.mark.parametrize(
    ("kind", "severities"),
    [("unavailable", ["error"]), ("shortcut", ["warning"]), ("intended", [])],
)
def test_the_declared_kind_decides(kind, severities):
    found = hits(RULE, study(0.95, 0.03), cues={"size": kind})
    assert [hit.severity for hit in found] == severities
