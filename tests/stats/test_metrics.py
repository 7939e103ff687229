import pickle

import numpy as np
import pytest
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from leaklint.stats.metrics import Metric, responses

rng = np.random.default_rng(0)
N = 90
BINARY = rng.integers(0, 2, (2, N))
WORDS = np.array(["ill", "well", "unsure"], object)[rng.integers(0, 3, (2, N))]
TWO_WORDS = np.array(["ill", "well"])[BINARY]
RISKS = BINARY[0], rng.uniform(0.1, 0.9, N).round(1)
SHARES = WORDS[0], rng.dirichlet(np.ones(3), N)
NUMBERS = rng.normal(5, 1, (2, N))
VECTORISED = [
    ("accuracy_score", WORDS, {}),
    ("accuracy_score", BINARY, {"sample_weight": rng.random(N)}),
    ("balanced_accuracy_score", WORDS, {}),
    ("matthews_corrcoef", WORDS, {}),
    ("cohen_kappa_score", WORDS, {}),
    ("f1_score", BINARY, {}),
    ("fbeta_score", BINARY, {"beta": 2}),
    ("recall_score", TWO_WORDS, {"pos_label": "ill"}),
    *[
        (name, WORDS, {"average": average})
        for name in ("precision_score", "recall_score", "f1_score")
        for average in ("macro", "micro", "weighted")
    ],
    ("roc_auc_score", RISKS, {}),
    ("roc_auc_score", (TWO_WORDS[0], RISKS[1]), {}),
    ("roc_auc_score", SHARES, {"multi_class": "ovr"}),
    ("roc_auc_score", SHARES, {"multi_class": "ovr", "average": "weighted"}),
    ("average_precision_score", RISKS, {}),
    ("log_loss", RISKS, {}),
    ("log_loss", SHARES, {}),
    ("brier_score_loss", RISKS, {}),
    ("r2_score", NUMBERS, {}),
    ("mean_squared_error", (NUMBERS[0], NUMBERS[1][:, None]), {}),
    ("root_mean_squared_error", NUMBERS, {}),
    ("mean_absolute_error", NUMBERS, {}),
]
PLAIN = [
    ("median_absolute_error", NUMBERS, {}),
    ("roc_auc_score", SHARES, {"multi_class": "ovo"}),
    ("f1_score", WORDS, {"average": "macro", "labels": ["ill", "well"]}),
    ("r2_score", rng.normal(size=(2, N, 2)), {}),
]


def scores(metric, truth, predicted, weights):
    return metric.reweigher(truth, predicted)[0](np.asarray(weights, float))


@pytest.mark.parametrize(("name", "data", "options"), VECTORISED + PLAIN)
def test_weights_equal_repeating_the_rows(name, data, options):
    truth, predicted = data
    metric = pickle.loads(pickle.dumps(Metric.named(name, **options)))
    weights = np.random.default_rng(1).poisson(size=(3, N))
    function = getattr(metrics, name)

    def repeated(counts):
        rows = np.repeat(np.arange(N), counts)
        drawn = {k: v[rows] if k == "sample_weight" else v for k, v in options.items()}
        return function(truth[rows], predicted[rows], **drawn)

    assert metric.score(truth, predicted) == function(truth, predicted, **options)
    assert scores(metric, truth, predicted, weights) == pytest.approx([*map(repeated, weights)])
    assert np.isnan(scores(metric, truth, predicted, np.zeros((1, N)))).all()


@pytest.mark.parametrize(("name", "data", "options"), VECTORISED)
def test_common_metrics_are_vectorised(name, data, options):
    assert Metric.named(name, **options).reweigher(*data)[1]


def test_auc_of_one_class_is_undefined():
    assert np.isnan(scores(Metric.named("roc_auc_score"), [0, 1], [0.2, 0.4], [[2, 0]])).all()


def test_losses_average_to_the_score():
    metric = Metric.of_scorer(metrics.get_scorer("neg_log_loss"))
    assert metric.losses(*RISKS).mean() == pytest.approx(-metrics.log_loss(*RISKS))
    assert Metric.named("roc_auc_score").losses(*RISKS) is None


@pytest.mark.parametrize(
    ("model", "scoring", "label"),
    [
        (LogisticRegression(), None, "accuracy"),
        (make_pipeline(StandardScaler(), KNeighborsClassifier()), None, "accuracy"),
        (Ridge(), None, "R²"),
        (Ridge(), "neg_mean_absolute_error", "negative mean absolute error"),
        (LinearSVC(), "roc_auc", "AUC"),
        (KNeighborsClassifier(), "roc_auc", "AUC"),
        (LogisticRegression(), "neg_brier_score", "negative Brier score"),
        (LogisticRegression(), "f1_macro", "F1"),
        (GridSearchCV(LogisticRegression(), {"C": [1]}, scoring="roc_auc"), None, "AUC"),
    ],
)
def test_a_scorer_is_reproduced(model, scoring, label):
    X, y = make_classification(flip_y=0.3, random_state=0)
    scorer = metrics.check_scoring(model, scoring)
    metric = Metric.of_scorer(scorer)
    model.fit(X, y)
    assert (metric.label, metric.greater_is_better) == (label, True)
    assert metric.score(y, responses(scorer, model, X)) == scorer(model, X, y)


def test_other_scorers_are_not_understood():
    class Own(LogisticRegression):
        def score(self, X, y):
            return 1

    scorers = [metrics.check_scoring(Own()), metrics.check_scoring(KMeans()), lambda *_: 1]
    assert [Metric.of_scorer(scorer) for scorer in scorers] == [None] * 3


def test_a_loss_is_better_when_lower():
    assert not Metric.of(metrics.mean_squared_error).greater_is_better


def test_a_metric_that_was_given_the_predictions_first_is_vectorised_too():
    truth, predicted = BINARY
    metric = Metric(metrics.precision_score, swapped=True)
    reweigh, is_vectorised = metric.reweigher(truth, predicted)
    assert is_vectorised
    assert metric.score(truth, predicted) == metrics.recall_score(truth, predicted)
    assert reweigh(np.ones((1, N))) == pytest.approx([metrics.recall_score(truth, predicted)])
