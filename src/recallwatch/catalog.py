"""Every metric column, with all that is known of it but its formula, which is in metrics/formulas.py.

Code that treats some metrics differently asks these properties, and keeps no list of names. This module imports
nothing heavy, so that the configuration can check targets against it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, Flag, auto
from math import inf
from typing import Literal, get_args

KindName = Literal["binary", "multiclass", "multilabel", "detection"]

EVERY_KIND: frozenset[KindName] = frozenset(get_args(KindName))
DETECTORS: frozenset[KindName] = frozenset({"detection"})
CLASSIFIERS = EVERY_KIND - DETECTORS  # a detector has no true negatives
WITH_CLASSES = EVERY_KIND - {"binary"}


class Needs(Flag):
    """What a metric is undefined without."""

    NOTHING = 0
    LABELS = auto()
    NEGATIVES = auto()  # which a young day lacks, where it is the absence of a label that says "negative"
    SCORES = auto()
    PROBABILITIES = auto()
    COSTS = auto()
    AMOUNTS = auto()
    TOP_K = auto()


class Basis(Enum):
    """What a metric is computed from."""

    COUNTS = auto()  # `tp`, `fp`, `fn` and `tn` alone, so it can be worked out for any threshold
    SUMS = auto()  # other sums over rows
    RANKS = auto()  # the order of the scores


class Among(Enum):
    """A metric's denominator: the rows whose number decides how precisely it is known."""

    PREDICTIONS = auto()  # labelled or not
    LABELLED = auto()
    POSITIVES = auto()
    NEGATIVES = auto()
    FLAGGED = auto()  # and labelled
    RARER_SIDE = auto()  # the positives or the negatives, whichever are fewer


class Across(Enum):
    """How the headline of a model with classes gets the metric from its classes."""

    NEVER = auto()  # it is of one class against the rest
    MACRO = auto()  # the mean over the classes for which it is defined
    WEIGHTED = auto()  # that mean, weighted by each class's true rows
    MICRO = auto()  # from the sum of the classes' counts
    FORMULA = auto()  # by a formula of its own, in `formulas.headline_metrics`
    TOP_CLASS = auto()  # as for a binary model that says whether its top class is right
    WHOLE_ROWS = auto()  # of a multi-label model's rows, each flagged if any tag is, and right if every tag is


class Shown(Flag):
    """Where a metric appears unasked. Every metric is in the `metrics` table and in `--json`."""

    NOWHERE = 0
    SUMMARY = auto()  # what `evaluate` prints
    COMPARISON = auto()  # `compare` gives its difference, and can decide by it
    TABLES = auto()  # the report's tables of slices and classes
    TIMELINE = auto()  # the report's charts by day


@dataclass(frozen=True)
class Metric:
    title: str
    higher_is_better: bool | None  # None where neither is
    among: Among
    across: Across
    shown: Shown = Shown.SUMMARY | Shown.COMPARISON
    basis: Basis = Basis.COUNTS
    needs: Needs = Needs.LABELS | Needs.NEGATIVES
    kinds: frozenset[KindName] = EVERY_KIND
    range: tuple[float, float] = (0, 1)  # the widest; see `range_for`
    range_of_one_class: tuple[float, float] | None = None  # where that is narrower
    range_with_probabilities: tuple[float, float] | None = None  # likewise
    average_of: str | None = None  # the classes' metric that `across` averages, if it is not this one
    across_tags: Across | None = None  # where a multi-label headline differs; see `of`
    by_amount_of: str | None = None  # the metric that this is when each row weighs its amount
    is_count: bool = False
    has_interval: bool = False  # Wilson's, as the further metrics `<name>_lower` and `<name>_upper`
    bound_of: str | None = None  # set on those two

    @property
    def needs_labels(self) -> bool:
        return Needs.LABELS in self.needs

    @property
    def needs_negatives(self) -> bool:
        return Needs.NEGATIVES in self.needs

    @property
    def is_compared(self) -> bool:
        return Shown.COMPARISON in self.shown

    @property
    def is_mean_of_classes(self) -> bool:
        """Whether a headline over classes is the macro average of this same metric, and so is titled as one."""
        return self.across is Across.MACRO and self.average_of is None

    @property
    def is_only_of_all_classes(self) -> bool:
        return "binary" not in self.kinds and self.kinds != DETECTORS

    def of(self, kind: KindName) -> "Metric":
        """As it is for one kind of model."""
        if kind != "multilabel" or self.across_tags is None:
            return self
        basis = Basis.SUMS if self.across_tags is Across.WHOLE_ROWS else self.basis
        return replace(self, across=self.across_tags, average_of=None, basis=basis)

    def range_for(self, *, one_class: bool, probabilities: bool) -> tuple[float, float]:
        """The least and the most that it can be, for one class against the rest or else for a multiclass headline."""
        if one_class and self.range_of_one_class:
            return self.range_of_one_class
        if probabilities and self.range_with_probabilities:
            return self.range_with_probabilities
        return self.range


_EVERYWHERE = Shown.SUMMARY | Shown.COMPARISON | Shown.TABLES | Shown.TIMELINE
_CHARTED = Shown.SUMMARY | Shown.TIMELINE
_RANKING = Needs.LABELS | Needs.NEGATIVES | Needs.SCORES
_CALIBRATION = _RANKING | Needs.PROBABILITIES
_OF_AMOUNTS = Needs.LABELS | Needs.AMOUNTS
_NOT_NEGATIVE = (0, inf)


def _count(title: str, higher_is_better: bool | None, among: Among, across: Across, shown: Shown) -> Metric:
    return Metric(title, higher_is_better, among, across, shown, range=_NOT_NEGATIVE, is_count=True)


def _average(title: str, across: Across, of: str) -> Metric:
    return Metric(title, True, Among.LABELLED, across, Shown.NOWHERE, kinds=WITH_CLASSES, average_of=of)


# In the order in which they are printed.
# fmt: off
_METRICS = {
    "n": replace(
        _count("Predictions", None, Among.PREDICTIONS, Across.TOP_CLASS, Shown.TABLES | Shown.TIMELINE),
        basis=Basis.SUMS, needs=Needs.NOTHING,
    ),
    "n_labeled": replace(
        _count("Labelled", None, Among.LABELLED, Across.TOP_CLASS, Shown.TABLES | Shown.TIMELINE),
        basis=Basis.SUMS, needs=Needs.LABELS,
    ),
    "tp": replace(_count("True positives", True, Among.POSITIVES, Across.NEVER, Shown.NOWHERE), needs=Needs.LABELS),
    "fp": _count("False positives", False, Among.NEGATIVES, Across.NEVER, Shown.TABLES),
    "fn": replace(_count("False negatives", False, Among.POSITIVES, Across.NEVER, Shown.TABLES), needs=Needs.LABELS),
    "tn": replace(_count("True negatives", True, Among.NEGATIVES, Across.NEVER, Shown.NOWHERE), kinds=CLASSIFIERS),
    "precision": Metric("Precision", True, Among.FLAGGED, Across.MACRO, _EVERYWHERE, has_interval=True),
    "recall": Metric("Recall", True, Among.POSITIVES, Across.MACRO, _EVERYWHERE, needs=Needs.LABELS, has_interval=True),
    "recall_by_amount": Metric(
        "Recall by amount", True, Among.POSITIVES, Across.FORMULA, _EVERYWHERE, Basis.SUMS, _OF_AMOUNTS, CLASSIFIERS,
        by_amount_of="recall",
    ),
    "missed_amount": replace(
        _count("Missed amount", False, Among.POSITIVES, Across.FORMULA, Shown.SUMMARY | Shown.TABLES),
        basis=Basis.SUMS, needs=_OF_AMOUNTS, kinds=CLASSIFIERS, by_amount_of="fn",
    ),
    "f1": Metric("F1", True, Among.POSITIVES, Across.MACRO, Shown.SUMMARY | Shown.COMPARISON | Shown.TABLES),
    "f_beta": Metric("F-beta", True, Among.POSITIVES, Across.MACRO),
    "accuracy": Metric("Accuracy", True, Among.LABELLED, Across.FORMULA, kinds=CLASSIFIERS),
    "top_k_accuracy": Metric(
        "Top-k accuracy", True, Among.LABELLED, Across.TOP_CLASS, _CHARTED | Shown.COMPARISON, Basis.SUMS,
        _RANKING | Needs.TOP_K, frozenset({"multiclass"}),
    ),
    "hamming_loss": Metric("Hamming loss", False, Among.LABELLED, Across.FORMULA, kinds=frozenset({"multilabel"})),
    "accuracy_answered": Metric(
        "Accuracy when it answers", True, Among.LABELLED, Across.FORMULA, basis=Basis.SUMS, kinds=CLASSIFIERS,
    ),
    "coverage": Metric(
        "Coverage", True, Among.PREDICTIONS, Across.TOP_CLASS, _CHARTED | Shown.COMPARISON, Basis.SUMS, Needs.NOTHING,
        CLASSIFIERS,
    ),
    "majority_accuracy": Metric(
        "Always-the-majority accuracy", None, Among.LABELLED, Across.FORMULA, Shown.NOWHERE, kinds=CLASSIFIERS,
    ),
    "balanced_accuracy": Metric(
        "Balanced accuracy", True, Among.RARER_SIDE, Across.MACRO, kinds=CLASSIFIERS, average_of="recall",
    ),
    "specificity": Metric("Specificity", True, Among.NEGATIVES, Across.NEVER, kinds=CLASSIFIERS),
    "fpr": Metric("False positive rate", False, Among.NEGATIVES, Across.NEVER, Shown.NOWHERE, kinds=CLASSIFIERS),
    "mcc": Metric("MCC", True, Among.LABELLED, Across.FORMULA, kinds=CLASSIFIERS, range=(-1, 1)),
    "prevalence": Metric("Prevalence", None, Among.LABELLED, Across.NEVER, _CHARTED, kinds=CLASSIFIERS),
    "cost": Metric(
        "Cost per labelled prediction", False, Among.LABELLED, Across.FORMULA, _CHARTED | Shown.COMPARISON,
        needs=Needs.LABELS | Needs.NEGATIVES | Needs.COSTS, kinds=CLASSIFIERS, range=_NOT_NEGATIVE,
    ),
    "roc_auc": Metric(
        "ROC AUC", True, Among.RARER_SIDE, Across.MACRO, _CHARTED | Shown.COMPARISON, Basis.RANKS, _RANKING,
        CLASSIFIERS,
    ),
    "average_precision": Metric(
        "Average precision", True, Among.POSITIVES, Across.MACRO, _EVERYWHERE, Basis.RANKS, _RANKING,
    ),
    "map": Metric(
        "mAP, IoU 0.5 to 0.95", True, Among.POSITIVES, Across.MACRO, _CHARTED | Shown.TABLES, Basis.RANKS, _RANKING,
        DETECTORS,
    ),
    "map_50": Metric("mAP at IoU 0.5", True, Among.POSITIVES, Across.MACRO, _CHARTED, Basis.RANKS, _RANKING, DETECTORS),
    "log_loss": Metric(
        "Log loss", False, Among.LABELLED, Across.FORMULA, basis=Basis.SUMS, needs=_CALIBRATION, range=_NOT_NEGATIVE,
    ),
    "brier": Metric(
        "Brier score", False, Among.LABELLED, Across.FORMULA, basis=Basis.SUMS, needs=_CALIBRATION,
        range=(0, 2), range_of_one_class=(0, 1),
    ),
    "ece": Metric(
        "Expected calibration error", False, Among.LABELLED, Across.TOP_CLASS, _CHARTED | Shown.TABLES, Basis.SUMS,
        _CALIBRATION,
    ),
    "mean_score": Metric(
        "Mean score", None, Among.PREDICTIONS, Across.TOP_CLASS, _CHARTED, Basis.SUMS, Needs.SCORES,
        range=(-inf, inf), range_with_probabilities=(0, 1),
    ),
    "flag_rate": Metric(
        "Share flagged", None, Among.PREDICTIONS, Across.NEVER, Shown.TIMELINE, Basis.SUMS, Needs.NOTHING,
    ),
    "micro_f1": _average("Micro F1", Across.MICRO, "f1"),
    "weighted_precision": _average("Weighted precision", Across.WEIGHTED, "precision"),
    "weighted_recall": _average("Weighted recall", Across.WEIGHTED, "recall"),
    "weighted_f1": _average("Weighted F1", Across.WEIGHTED, "f1"),
}
# fmt: on

# Tags do not exclude each other, so there is no top class, and the multiclass formulas give way to means over the tags.
_ACROSS_TAGS = {
    Across.WHOLE_ROWS: ("n", "n_labeled", "accuracy", "accuracy_answered", "coverage", "flag_rate"),
    Across.MACRO: ("balanced_accuracy", "mcc", "log_loss", "brier", "ece", "mean_score"),
    Across.NEVER: ("majority_accuracy",),
}
_METRICS |= {name: replace(_METRICS[name], across_tags=how) for how, names in _ACROSS_TAGS.items() for name in names}


def _bound(name: str, side: str) -> Metric:
    metric = _METRICS[name]
    return replace(
        metric,
        title=f"{metric.title}, {side} bound",
        across=Across.NEVER,
        shown=metric.shown & (Shown.TABLES | Shown.TIMELINE),
        basis=Basis.SUMS,
        has_interval=False,
        bound_of=name,
    )


EVERY_METRIC = _METRICS | {
    f"{name}_{side}": _bound(name, side)
    for name, metric in _METRICS.items()
    if metric.has_interval
    for side in ("lower", "upper")
}
METRICS = {name: metric for name, metric in EVERY_METRIC.items() if metric.kinds != DETECTORS}  # a classifier's columns


def metric_names(wanted: Callable[[Metric], bool]) -> list[str]:
    return [name for name, metric in EVERY_METRIC.items() if wanted(metric)]
