"""A search's winner is reported on rows that the search saw."""

from collections.abc import Iterator

from leaklint.rules import fitting
from leaklint.rules.rule import Case, Hit, Rule, Skipped
from leaklint.study.remedies import Refit


def check(case: Case) -> Iterator[Hit | Skipped]:
    if skipped := fitting.unseen(case):
        yield skipped
    for event in case.evaluation.tunings:
        spare = event.counts["spare"]  # rows were held out, and their score may be about to follow
        if case.evaluation.kind == "search":
            message = (
                f"the best score of {event.name} is the only figure{' so far' if spare else ''}"
            )
        else:
            message = f"the winner of {event.name} is scored on rows that the search saw"
        yield Hit(
            "note" if spare else "warning",
            message,
            "score the held-out rows"
            if spare
            else "cross-validate the search itself, or hold rows out",
            event.locations,
            {"rows_seen": event.counts["rows_seen"]},
            Refit(frozenset({event.key})),
        )


RULE = Rule(
    name="tuned-score",
    summary="A search's winner is reported on rows that the search saw.",
    what=(
        "The best score of a search stands as the only figure, or the winning settings are "
        "scored on rows that took part in the search. The finding retires when a proper held- "
        "out score follows."
    ),
    why=("The best of many scores is in part luck, and that luck does not carry over to new rows."),
    bad="""\
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

X, y = load_breast_cancer(return_X_y=True)
search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 5, 15]}, cv=3)
search.fit(X, y).best_score_
""",
    good="""\
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

X, y = load_breast_cancer(return_X_y=True)
search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 5, 15]}, cv=3)
cross_val_score(search, X, y).mean()
""",
    leakage_type="L1.1",
    check=check,
)
