"""When a size is measured, when it waits, and what is said when there is none."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier

from leaklint.extension import progress, sizing
from leaklint.lineage.values import Step
from leaklint.measure import memo, workers

SETUP = """
import numpy as np, pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
df = pd.read_csv("genes.csv")
X, y = df.iloc[:, :200], df.responder
"""
SELECT = "top = SelectKBest().fit_transform(X, y)"
SCORE = "cross_val_score(GaussianNB(), top, y)"


@pytest.fixture
def study(warm_workers, notebook):
    notebook.run(SETUP)
    return notebook


def unasked(notebook):
    notebook.shell.magics_manager.registry["LeakLint"].hooks.settled().wait(sizes=True)
    return notebook.report().findings[0]


def asked(notebook):
    return notebook.report(measure=True).findings[0]


def test_a_size_fills_in_by_itself(study):
    study.run(SELECT, SCORE)
    assert unasked(study).size.real
    assert "refitted on training rows" in study.shown


@pytest.mark.parametrize(
    ("setting", "reason"),
    [("measure = False", "measuring is off"), ("cpu_budget = 0", "measuring takes about 1 s")],
)
def test_a_size_waits_to_be_asked_for(study, setting, reason):
    study.run(f"%config LeakLint.{setting}", SELECT, SCORE)
    assert unasked(study).not_measured.startswith(reason)
    study.run("%leaklint measure")
    assert study.report().findings[0].size.real
    assert "% done" in study.sent


def test_an_interrupted_size_can_be_asked_for_again(study, monkeypatch):
    def interrupt(done, total):
        if total > 1:
            raise KeyboardInterrupt
        return {"text/plain": ""}

    monkeypatch.setattr(progress, "_bar", interrupt)
    study.run("%config LeakLint.measure = False", SELECT, SCORE)
    study.run("%leaklint measure", fails=True)
    assert "interrupted" in study.report().findings[0].not_measured
    assert asked(study).size.real


@pytest.mark.parametrize(
    "score",
    [
        "cross_val_score({}, {}, y, scoring='roc_auc').mean()",
        "roc_auc_score(y, cross_val_predict({}, {}, y, method='predict_proba')[:, 1])",
    ],
)
def test_folds_that_are_shared_out_give_the_same_size(study, monkeypatch, score):
    monkeypatch.setattr(sizing, "WORTH_SHARING", 0)
    monkeypatch.setattr("leaklint.measure.trials.SLOW", 0)
    study.run("%config LeakLint.measure = False", SELECT, score.format("GaussianNB()", "top"))
    honest = score.format("make_pipeline(SelectKBest(), GaussianNB())", "X")
    assert asked(study).size.honest == pytest.approx(eval(honest, study.shell.user_ns))


def test_a_size_is_measured_once(study, monkeypatch):
    study.run(SELECT, SCORE)
    size = asked(study).size
    monkeypatch.setattr(workers, "dispatch", None)
    study.run("import leaklint; leaklint.declare(claim='new-patients')")
    assert asked(study).size == size


@pytest.mark.parametrize("seed", [0, None])
def test_equal_fits_are_made_once(seed):
    step, made = Step(None, "fit", None), []
    step.seconds = 1

    def fit(X, state):
        np.random.seed(state)
        args = ExtraTreesClassifier(2, random_state=seed), X, [0, 1]
        memo.result(step, args, {}, lambda: made.append(1) or args[0].fit(*args[1:]))
        return np.random.random()

    assert fit(np.eye(2), 0) == fit(np.eye(2), 0)
    assert len(made) == 1
    fit(np.eye(2), 1)
    fit(2 * np.eye(2), 0)
    assert len(made) == (3 if seed is None else 2)


def test_data_past_the_memory_budget_says_so(warm_workers, notebook):
    notebook.run("%config LeakLint.memory_budget = 0.01", SETUP, SELECT, SCORE)
    assert "memory budget" in asked(notebook).not_measured


def test_a_score_that_does_not_come_back_gets_no_size(study):
    study.run(
        "from sklearn.preprocessing import FunctionTransformer",
        "shake = FunctionTransformer(lambda a: a + np.random.default_rng().normal(size=a.shape))",
        SELECT,
        "cross_val_score(make_pipeline(shake, GaussianNB()), top, y, scoring='neg_log_loss')",
    )
    assert "did not give the reported score back" in asked(study).not_measured


LOGGED = """
def logged(value):
    try:
        with open("calls.log", "a") as log:
            log.write("x")
    except OSError:
        return 0.0
    return value
"""


def test_a_callback_before_the_leak_is_not_called_again(study):
    study.run(LOGGED, "X = X.assign(g0=X.g0.map(logged))", SELECT, SCORE)
    assert unasked(study).size.real
    assert Path("calls.log").read_text() == "x" * 100


def test_a_callback_after_the_leak_waits_and_may_not_write(study):
    study.run(LOGGED, SELECT, "top = pd.DataFrame(top).map(logged)", SCORE)
    assert "your own code again" in unasked(study).not_measured
    assert "never repeated" in asked(study).not_measured
    assert Path("calls.log").read_text() == "x" * 1000
