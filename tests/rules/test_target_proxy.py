import numpy as np
import pandas as pd
import pytest
from rules.scenarios import hits, holdout, verdict
from sklearn import datasets

RULE = "target-proxy"
rng = np.random.default_rng(0)
ILL = rng.random(600) < 0.2
PEOPLE = pd.DataFrame(rng.normal(size=(600, 4)), columns=[*"abcd"]).assign(ill=ILL)


def test_a_label_computed_from_an_input_is_proof():
    evaluation = holdout(PEOPLE, label="ill", label_columns=frozenset("a"), label_is_derived=True)
    [hit] = hits(RULE, evaluation)
    assert (hit.basis, hit.severity, hit.remedy.columns) == ("observed", "error", {"a"})
    assert hit.message == "the label is computed from column a, which the model gets as an input"


@pytest.mark.parametrize(
    "proxy",
    [
        ILL * 1,
        np.where(ILL, rng.choice(["died", "hospice"], 600), rng.choice(["home", "rehab"], 600)),
        ILL * rng.gamma(2, 20, 600),
        ILL + rng.normal(0, 0.05, 600),
    ],
    ids=["copy", "discharge", "dose", "blurred"],
)
def test_a_column_that_follows_from_the_label_is_suspected(proxy):
    evaluation = holdout(PEOPLE.assign(proxy=proxy), label="ill")
    [hit] = hits(RULE, evaluation)
    assert (hit.basis, hit.remedy.columns) == ("suspected", {"proxy"})
    assert not hits(RULE, evaluation, cues={"Proxy": "intended"})


@pytest.mark.parametrize(
    "label",
    [PEOPLE.a > 1, PEOPLE.a.round(1) > 0.5, pd.cut(PEOPLE.a, [-9, 0, 1, 9]), np.exp(PEOPLE.a)],
    ids=["cut", "rounded", "bands", "restated"],
)
def test_a_label_that_was_made_from_an_input_before_loading_is_suspected(label):
    [hit] = hits(RULE, holdout(PEOPLE.assign(ill=label), label="ill"))
    assert hit.remedy.columns == {"a"}


def strong_features():
    for name in ("iris", "wine", "breast_cancer", "digits", "diabetes"):
        yield getattr(datasets, f"load_{name}")(return_X_y=True)
    X, y = datasets.load_iris(return_X_y=True)
    yield X, y == 0
    yield X[:100], y[:100]
    for seed in range(8):
        yield datasets.make_blobs(200, 2 + seed % 4, centers=2, random_state=seed)
    yield datasets.make_classification(300, class_sep=5, flip_y=0, random_state=0)
    trend = np.arange(900) + rng.normal(size=(3, 900))
    yield trend[:2].T, trend[2]


@pytest.mark.parametrize(("X", "y"), list(strong_features()))
def test_a_strong_real_feature_is_no_leak(X, y):
    assert verdict(RULE, holdout(pd.DataFrame(X).assign(y=y), label="y"))[1].outcome == "clean"


def test_a_proxy_that_the_model_does_not_get_is_no_leak():
    assert not hits(RULE, holdout(PEOPLE.assign(proxy=ILL), label="ill", inputs=frozenset("ab")))


def test_unseen_inputs_are_not_called_clean():
    assert verdict(RULE, holdout(PEOPLE))[1].outcome == "not checked"
