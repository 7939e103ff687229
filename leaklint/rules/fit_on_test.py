"""A step was fitted anew on the test rows."""

from collections.abc import Iterator

from leaklint.rules import fitting
from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.remedies import ReuseTrainingFit


def check(case: Case) -> Iterator[Hit | Skipped]:
    if skipped := fitting.unseen(case) or fitting.allowed(case):
        yield skipped
    else:
        for cause in fitting.causes(case, "test rows"):
            yield Hit(
                "warning",
                f"{cause.name} was fitted anew on {cause.evidence['rows_seen']:,} test rows",
                "apply what was learned from the training rows: transform, not fit_transform",
                cause.locations,
                cause.evidence,
                ReuseTrainingFit(cause.keys),
            )


RULE = Rule(
    name="fit-on-test",
    summary="A step was fitted anew on the test rows.",
    what=(
        "The test rows were scaled, filled or projected with statistics of their own, in place "
        "of those that the model was trained with."
    ),
    why=(
        "Each prediction then depends on the other test cases, which a single new patient does "
        "not bring along. The score can move either way."
    ),
    bad="""\
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

X_train, X_test, y_train, y_test = train_test_split(*load_breast_cancer(return_X_y=True))
scaler = MinMaxScaler()
model = SVC().fit(scaler.fit_transform(X_train), y_train)
model.score(scaler.fit_transform(X_test), y_test)
""",
    good="""\
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

X_train, X_test, y_train, y_test = train_test_split(*load_breast_cancer(return_X_y=True))
scaler = MinMaxScaler()
model = SVC().fit(scaler.fit_transform(X_train), y_train)
model.score(scaler.transform(X_test), y_test)
""",
    leakage_type="L1.2",
    check=check,
    needs_trail=True,
)
