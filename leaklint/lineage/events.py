"""What the tape passes on to the study: splits, scores, choices, and gaps in what it saw."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from leaklint.packing import packs
from leaklint.records import comparable, mutable

if TYPE_CHECKING:
    from leaklint.lineage.marks import Learned, Predicted
    from leaklint.lineage.rows import Rows
    from leaklint.lineage.values import Value
    from leaklint.results import Kind
    from leaklint.stats.metrics import Metric
    from leaklint.trace.sites import Place


@mutable
class Split:
    """Rows that were divided, whether or not a model follows."""

    place: Place
    train: Rows
    test: Rows
    inferred: bool = False
    statistics: tuple[Learned, ...] = ()  # that inspection suggests were fitted on both sides
    in_both: int = 0  # held-out items of a data set that the training one has too


@packs("truth_values", "predicted_values")
@mutable
class Comparison:
    """Predictions set against the truth. Out-of-fold predictions come from several models."""

    truth: Value
    predicted: Value
    models: list[Predicted]
    rows: Rows
    reported: float
    truth_values: Any = None
    predicted_values: Any = None  # unknown where a library kept them to itself
    obstacle: str | None = None  # why it cannot be replayed

    def __post_init__(self) -> None:
        # A new object: the registry keeps the user's number for as long as anything else does.
        self.reported = self.reported + 0.0


@mutable
class Score:
    """A reported number: one comparison, or the mean of one for each fold."""

    place: Place
    metric: Metric | None
    comparisons: list[Comparison]
    kind: Kind = "holdout"
    implied: bool = False  # read off a table of results, such as a confusion matrix
    merged_into: Score | None = None  # the fold loop that it turned out to belong to
    overall: float | None = None  # the mean over all folds, if only the first were followed
    cut_turns: tuple[tuple[int, int], ...] = ()  # its turn in each loop that was cut short

    @property
    def reported(self) -> float:
        if self.overall is not None:
            return self.overall
        return sum(part.reported for part in self.comparisons) / len(self.comparisons)


@mutable
class Choice:
    """Code picked the best of some scores."""

    place: Place
    scores: list[Score]
    fewest: int = 2  # the number of candidates from which this is taken for a choice


@mutable
class StandardError:
    """The folds' scores were treated as independent."""

    place: Place
    scores: list[Score]


@comparable
class Gap:
    """Something that could not be followed."""

    place: Place
    reason: str


Event = Split | Score | Choice | StandardError | Gap
