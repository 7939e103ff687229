"""Reports built by hand, so that views are tested apart from the tracer."""

from dataclasses import replace

from leaklint.errors import InputError
from leaklint.results import (
    Check,
    Clustering,
    Finding,
    FittedStep,
    FoldSummary,
    Location,
    NotChecked,
    PatientBand,
    Report,
    Side,
    Size,
    Unit,
    Verdict,
)

HOSTILE = "<img src=x onerror=alert(1)> \"a\" 'b' {{7*7}} $x$ | \\ </style>"
SPLIT = Location(4, 1, "scores = cross_val_score(model, X, y, cv=folds)")
SELECT = Location(3, 2, "X = SelectKBest(k=10).fit_transform(X, y)")
SCALE = Location(3, 1, "X = StandardScaler().fit_transform(X)")
OVERLAP = Size("accuracy", 0.89, 0.65, 0.24, 0.19, 0.29, "on new patients", (0.2, 0.27, 0.31, 0.17))
SELECTION = Size("accuracy", 0.89, 0.83, 0.06, 0.03, 0.09, "refitted on training rows", (0.04, 0.1))
SCALING = Size("accuracy", 0.89, 0.889, 0.001, -0.004, 0.006, "refitted on training rows")
BOTH = Size("accuracy", 0.89, 0.61, 0.28, 0.22, 0.34, "with every leak mended")


def study(rows=2000, patients=200, folds=5, column="patient_id"):
    """A leaky cross-validation, a sound one after it, and a finding that waits to be measured."""
    shared = patients * 4 // 5
    findings = (
        Finding(
            "group-overlap",
            "error",
            f"{shared:,} of {shared:,} test patients are also in training (column {column})",
            f"split by patient, with GroupKFold and groups=df[{column!r}]",
            (SPLIT,),
            size=OVERLAP,
            number=1,
            measurement="done",
            evaluations=(1,),
        ),
        Finding(
            "label-informed-fit",
            "error",
            "SelectKBest learned from the labels of held-out rows",
            "put SelectKBest in a Pipeline with the model",
            (SELECT, replace(SPLIT, role="score")),
            size=SELECTION,
            number=2,
            measurement="done",
            evaluations=(1,),
        ),
        Finding(
            "target-proxy",
            "warning",
            "column discharge_code determines the label alone",
            "drop it, unless it is known at prediction time",
            (SPLIT,),
            not_measured="it would take about 3 minutes; run %leaklint measure",
            number=4,
            measurement="waiting",
            basis="suspected",
            evaluations=(1,),
        ),
        Finding(
            "full-data-fit",
            "note",
            "StandardScaler learned from held-out rows",
            "put StandardScaler in a Pipeline with the model",
            (SCALE,),
            size=SCALING,
            number=3,
            measurement="done",
            evaluations=(1,),
        ),
    )
    held_out = max(rows // max(min(folds, 5), 4), 1)
    train = rows - held_out

    def side(rows, patients, fold):
        positive = rows * (30 + 7 * fold % 11) // 100
        return Side(rows, patients, 3, (rows - positive, positive), (fold % 5 * 9.0, 720.0))

    each = patients // 5
    leaky = Verdict(
        1,
        "cross-validation" if folds > 1 else "holdout",
        "RandomForestClassifier",
        "accuracy",
        0.89,
        SPLIT,
        "This split speaks for other rows of known patients, not for new patients or hospitals.",
        honest=0.61,
        size=BOTH,
        sizes={1: OVERLAP, 2: SELECTION, 3: SCALING},
        findings=(1, 2, 4, 3),
        folds=tuple(
            FoldSummary(side(train, patients, i), side(held_out, shared, i + 3), shared)
            for i in range(folds)
        ),
        patient_map=tuple(
            PatientBand(
                each, tuple((each, 0, 0) if i % 5 == band else (0, 0, each) for i in range(folds))
            )
            for band in range(5)
        ),
        clustering=Clustering(
            rows,
            patients,
            tuple((rows // patients + i - 3, patients * share // 100) for i, share in _SHARES),
            *(0.42, 4.8, rows / 4.8, (0.876, 0.904), (0.859, 0.921), 0.89, 0.87, 0.2),
        ),
        steps=(
            FittedStep("StandardScaler", SCALE, rows, held_out, False),
            FittedStep("SelectKBest", SELECT, rows, held_out, True),
            FittedStep("RandomForestClassifier", SPLIT, train, 0, True),
        ),
        checks=(
            Check("group-overlap", "found"),
            Check("duplicate-rows", "clean"),
            Check("temporal-order", "not checked", "the dates could not be read"),
        ),
    )
    sound = replace(
        leaky,
        number=2,
        model="Pipeline",
        reported=0.62,
        location=replace(SPLIT, cell=7),
        supports="This split speaks for new patients from this source, not for other hospitals.",
        honest=None,
        size=None,
        sizes={},
        findings=(),
        folds=tuple(
            FoldSummary(side(train, patients - each, i), side(held_out, each, i + 3), 0)
            for i in range(folds)
        ),
        patient_map=tuple(
            PatientBand(
                each, tuple((0, each, 0) if i % 5 == band else (each, 0, 0) for i in range(folds))
            )
            for band in range(5)
        ),
        steps=(FittedStep("Pipeline", None, train, 0, True),),
        checks=(Check("group-overlap", "clean"), Check("duplicate-rows", "clean")),
    )
    return Report(
        findings,
        (leaky, sound),
        (NotChecked("the dates could not be read", "temporal-order", SPLIT),),
        units=(Unit("patient", column, True, patients, shared),),
        patient_columns=(column, "subject"),
    )


_SHARES = list(enumerate((5, 10, 20, 30, 20, 10, 5)))


def hostile():
    """Markup in every text that comes from the user."""
    report = study(column=HOSTILE)
    place = Location(3, 1, HOSTILE)
    size = replace(OVERLAP, metric=HOSTILE)
    verdict = replace(
        report.evaluations[0],
        model=HOSTILE,
        metric=HOSTILE,
        size=size,
        sizes={1: size},
        steps=(FittedStep(HOSTILE, place, 10, 2, True),),
    )
    finding = replace(report.findings[0], locations=(place,), size=size)
    return replace(
        report,
        findings=(finding,),
        evaluations=(verdict,),
        not_checked=(NotChecked(HOSTILE),),
        waived=(replace(finding, number=9, waiver=HOSTILE),),
    )


def huge():
    """A million rows, 50,000 patients, 1,000 folds, 200 evaluations and 200 findings."""
    report = study(1_000_000, 50_000, 1000)
    leaky = report.evaluations[0]
    size = replace(OVERLAP, folds=tuple(0.15 + i * 37 % 1000 / 5000 for i in range(1000)))
    leaky = replace(
        leaky,
        findings=tuple(range(1, 201)),
        sizes=dict.fromkeys(range(1, 201), size),
        steps=leaky.steps * 30,
    )
    return replace(
        report,
        findings=tuple(replace(report.findings[0], number=n) for n in range(1, 201)),
        evaluations=tuple(replace(leaky, number=n) for n in range(1, 201)),
    )


class FakeController:
    def __init__(self, report):
        self.current = report
        self.callbacks = []

    def report(self):
        return self.current

    def change(self, **fields):
        self.current = replace(self.current, **fields)
        for callback in self.callbacks:
            callback()

    def measure(self):
        self.change(
            findings=tuple(
                replace(found, measurement="running") if found.measurement == "waiting" else found
                for found in self.current.findings
            )
        )

    def declare(self, claim=None, patient=None):
        if patient:
            raise InputError(f"no table has a column {patient!r}")
        self.change(claim=claim, claim_declared=True)

    def fix(self, number):
        return f"mended = {number}"

    def subscribe(self, callback):
        self.callbacks.append(callback)
        return lambda: self.callbacks.remove(callback)
