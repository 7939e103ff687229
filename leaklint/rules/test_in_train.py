"""The model was fitted on held-out rows."""

from collections.abc import Iterator

from leaklint.rules import fitting
from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.remedies import Refit


def check(case: Case) -> Iterator[Hit | Skipped]:
    evaluation = case.evaluation
    if evaluation.in_both:
        held_out = max(evaluation.in_both, len(evaluation.folds[0].test))
        yield Hit(
            "error",
            f"{evaluation.in_both:,} of {held_out:,} held-out items are in the training set too",
            "give the two sets indices with none in common",
            evaluation.split_at,
            {"test_rows_affected": evaluation.in_both},
            "the training of a PyTorch model is not followed",
        )
    elif skipped := fitting.unseen(case):
        yield skipped
    for model in evaluation.statistics or ():
        if model.role == "model" and model.held_out_rows_seen:
            seen = model.held_out_rows_seen
            held_out = max(seen, sum(len(fold.test) for fold in evaluation.folds))
            yield Hit(
                "error",
                f"{model.name} was fitted on {seen:,} of the {held_out:,} rows it is scored on",
                "fit the model on the training rows alone",
                model.locations,
                {"test_rows_affected": seen, "rows_seen": model.rows_seen},
                Refit(frozenset({model.key})),
                evaluation.folds[0].test,
                floor="warning",
            )


RULE = Rule(
    name="test-in-train",
    summary="The model was fitted on rows that a split held out, then scored on them.",
    what=(
        "Rows that a split set aside, or that the code calls test rows, were among those given "
        "to the model's fit, or to the PyTorch data set that it trains on."
    ),
    why=(
        "The score is then in part a training score. A flexible model can recall these rows "
        "outright. A refit on all rows that is not scored does not count."
    ),
    bad="""\
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y)
DecisionTreeClassifier().fit(X, y).score(X_test, y_test)
""",
    good="""\
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y)
DecisionTreeClassifier().fit(X_train, y_train).score(X_test, y_test)
""",
    leakage_type="L1.1",
    check=check,
)
