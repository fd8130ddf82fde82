"""Every metric column, and which way is better. Imports nothing heavy, so that configuration can check names."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Metric:
    title: str
    higher_is_better: bool | None  # None where neither is
    needs_negatives: bool = True


METRICS = {
    "n": Metric("Predictions", None, needs_negatives=False),
    "n_labeled": Metric("Labelled", None, needs_negatives=False),
    "tp": Metric("True positives", True, needs_negatives=False),
    "fp": Metric("False positives", False),
    "fn": Metric("False negatives", False, needs_negatives=False),
    "tn": Metric("True negatives", True),
    "prevalence": Metric("Prevalence", None),
    "accuracy": Metric("Accuracy", True),
    "majority_accuracy": Metric("Always-the-majority accuracy", None),
    "balanced_accuracy": Metric("Balanced accuracy", True),
    "precision": Metric("Precision", True),
    "recall": Metric("Recall", True, needs_negatives=False),
    "specificity": Metric("Specificity", True),
    "fpr": Metric("False positive rate", False),
    "f1": Metric("F1", True),
    "f_beta": Metric("F-beta", True),
    "mcc": Metric("MCC", True),
    "cost": Metric("Cost per labelled prediction", False),
    "roc_auc": Metric("ROC AUC", True),
    "average_precision": Metric("Average precision", True),
    "log_loss": Metric("Log loss", False),
    "brier": Metric("Brier score", False),
    "ece": Metric("Expected calibration error", False),
    "mean_score": Metric("Mean score", None, needs_negatives=False),
    "flag_rate": Metric("Share flagged", None, needs_negatives=False),
    "recall_lower": Metric("Recall, lower bound", True, needs_negatives=False),
    "recall_upper": Metric("Recall, upper bound", True, needs_negatives=False),
    "precision_lower": Metric("Precision, lower bound", True),
    "precision_upper": Metric("Precision, upper bound", True),
    "micro_f1": Metric("Micro F1", True),
    "weighted_precision": Metric("Weighted precision", True),
    "weighted_recall": Metric("Weighted recall", True),
    "weighted_f1": Metric("Weighted F1", True),
}
DETECTION_METRICS = {"map": Metric("mAP, IoU 0.5 to 0.95", True), "map_50": Metric("mAP at IoU 0.5", True)}
EVERY_METRIC = METRICS | DETECTION_METRICS
