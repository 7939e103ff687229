"""An evaluation as the session follows it: its judgement so far, and the sizes that are known."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import field

from leaklint.records import mutable
from leaklint.results import Size
from leaklint.rules.reporting import Entry, Unmeasured
from leaklint.rules.rule import Hit
from leaklint.study.evaluation import Positions
from leaklint.study.taped import Taped

RUNNING = Unmeasured("it is being measured", "running")


@mutable
class Tracked:
    taped: Taped
    entry: Entry
    final: bool = True  # False while slow checks are still out
    settled: bool = False  # those checks are done, and only a new declaration calls for them again
    alive: bool = True
    # By the causes that were mended. It outlasts judgements, so nothing is measured twice.
    known: dict[Hashable, Size | Unmeasured] = field(default_factory=dict)

    def hits(self) -> list[tuple[str, Hit]]:
        return [(rule, hit) for rule, hits in self.entry.judgement.hits.items() for hit in hits]

    def hold(self) -> None:
        """Sizes wait for the slow checks, whose findings bear on the score with all mended."""
        self.entry.sizes = dict.fromkeys(self.causes(), RUNNING)

    @property
    def patients(self) -> Positions | None:
        patient = self.entry.judgement.units.patient
        return patient.codes if patient and patient.repeats else None

    @property
    def lacks_predictions(self) -> bool:
        """The checks on certainty need them where patients repeat."""
        evaluation = self.entry.evaluation
        scored = evaluation.kind in ("holdout", "cross-validation")
        return scored and self.patients is not None and evaluation.folds[0].scored is None

    def causes(self) -> dict[Hit, Hashable]:
        """The hits that have a remedy, each with a name that is the same in the next judgement."""
        hits = [(rule, hit) for rule, hit in self.hits() if not isinstance(hit.remedy, str)]
        if not hits:
            return {}
        patients = None if self.patients is None else hash(self.patients.tobytes())
        return {hit: (rule, hit.locations[:1], hit.message, patients) for rule, hit in hits}

    def publish(self) -> None:
        causes = self.causes()
        self.entry.sizes = {
            hit: self.known.get(frozenset([cause]), RUNNING) for hit, cause in causes.items()
        }
        mended = self.known.get(frozenset(causes.values()))
        self.entry.mended = mended if isinstance(mended, Size) else None
