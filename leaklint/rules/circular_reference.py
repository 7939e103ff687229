"""The reference was built in part from the model's output."""

from collections.abc import Iterator

from leaklint.rules import fitting
from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.remedies import ScoreIndependentRows


def check(case: Case) -> Iterator[Hit | Skipped]:
    if skipped := fitting.unseen(case):
        yield skipped
    for event in case.evaluation.circular:
        yield Hit(
            "error",
            f"the reference is built in part from the predictions of {case.evaluation.model}",
            "score only the rows whose reference was made without the model",
            event.locations,
            remedy=ScoreIndependentRows(event.key),
            floor="warning",
        )


RULE = Rule(
    name="circular-reference",
    summary="The reference was built in part from the model's own output.",
    what=(
        "Predictions were copied into the labels that they are then compared with, for example "
        "where no one reviewed a case."
    ),
    why=(
        "On those rows the model agrees with itself. leaklint sees this only when it happens in "
        "code. Readers who saw the model's output before they labelled have the same effect."
    ),
    bad="""\
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

X_train, X_test, y_train, y_test = train_test_split(*load_breast_cancer(return_X_y=True))
predicted = GaussianNB().fit(X_train, y_train).predict(X_test)
reviewed = np.arange(len(y_test)) % 3 == 0
accuracy_score(np.where(reviewed, y_test, predicted), predicted)
""",
    good="""\
import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import accuracy_score
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB

X_train, X_test, y_train, y_test = train_test_split(*load_breast_cancer(return_X_y=True))
predicted = GaussianNB().fit(X_train, y_train).predict(X_test)
reviewed = np.arange(len(y_test)) % 3 == 0
accuracy_score(y_test[reviewed], predicted[reviewed])
""",
    section="prediction time",
    leakage_type="L2",
    check=check,
)
