"""Something was chosen on the rows whose score is reported."""

from collections.abc import Iterator

from leaklint.rules import fitting
from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.evaluation import Event
from leaklint.study.remedies import ChooseElsewhere


def check(case: Case) -> Iterator[Hit | Skipped]:
    if skipped := fitting.unseen(case):
        yield skipped
    for event in case.evaluation.choices:
        yield Hit(
            "warning",
            _message(event),
            "choose on validation rows or by cross-validation, then score untouched rows once",
            event.locations,
            event.counts,
            ChooseElsewhere(event.key),
            case.evaluation.folds[0].test,
            "suspected" if event.name == "a sweep" else "observed",
        )


def _message(event: Event) -> str:
    count = event.counts.get("candidates")
    if count is None:
        return f"{event.name} was tuned on the labels of the rows that are scored"
    if event.name == "a sweep":
        return f"{count} candidates were scored on the same held-out rows, so the best is flattered"
    if event.name == "the best split":
        return f"the best of {count} random splits was picked by its test score"
    return f"the best of {count} candidates was picked on the rows whose score is reported"


RULE = Rule(
    name="test-reuse",
    summary="A model, seed, threshold, epoch or calibration was chosen on the test rows.",
    what=(
        "The code picks the best of several scores on one held-out set, or stops, calibrates or "
        "sets a threshold on it, and no untouched test set remains. Ten or more settings of one "
        "model on the same rows count too, also across edited runs of a cell."
    ),
    why=(
        "The winner is in part the candidate that was luckiest on these rows. A few models "
        "reported side by side, or one model scored by many metrics, are no finding."
    ),
    bad="""\
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier

X_train, X_test, y_train, y_test = train_test_split(*load_breast_cancer(return_X_y=True))
scores = {
    k: KNeighborsClassifier(k).fit(X_train, y_train).score(X_test, y_test) for k in range(1, 20)
}
max(scores.values())
""",
    good="""\
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier

X_train, X_test, y_train, y_test = train_test_split(*load_breast_cancer(return_X_y=True))
search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 20)})
search.fit(X_train, y_train).score(X_test, y_test)
""",
    leakage_type="L1.1",
    check=check,
)
