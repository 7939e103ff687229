"""No held-out score exists."""

from collections.abc import Iterator

from leaklint.rules.rule import Case, Hit, Rule, Skipped


def check(case: Case) -> Iterator[Hit | Skipped]:
    evaluation = case.evaluation
    if evaluation.kind == "split":
        yield Skipped("nothing was scored", "not applicable")
    elif evaluation.alone:
        yield Hit(
            "warning",
            f"{evaluation.model} is scored on its own training rows, and no held-out score exists",
            "score it on held-out rows, for example with cross_val_score",
            (),  # one finding for all such scores
            remedy="there is no held-out score to compare with",
        )


RULE = Rule(
    name="training-score-only",
    summary="Models are scored on their training rows alone.",
    what=(
        "Every score in the notebook was taken on the rows that its model was fitted on. This "
        "is shown in the report only, since a held-out score may be about to follow."
    ),
    why=(
        "A training score shows how well a model recalls, and says little about new cases. "
        "Beside a held-out score it is no finding."
    ),
    bad="""\
from sklearn.datasets import load_breast_cancer
from sklearn.tree import DecisionTreeClassifier

X, y = load_breast_cancer(return_X_y=True)
DecisionTreeClassifier().fit(X, y).score(X, y)
""",
    good="""\
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeClassifier

X, y = load_breast_cancer(return_X_y=True)
cross_val_score(DecisionTreeClassifier(), X, y).mean()
""",
    leakage_type="L1.1",
    inline=False,
    check=check,
)
