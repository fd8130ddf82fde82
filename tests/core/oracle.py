"""What scikit-learn says of some rows, in the metrics table's terms."""

import warnings

import numpy as np
import pytest
from scipy.stats import norm
from sklearn import config_context, metrics

RANKING_TOLERANCE = {"roc_auc": 1e-4, "average_precision": 1e-3}


def ece(right, score, weight):
    bins = np.minimum(np.floor(10 * score), 9).astype(int)
    return np.abs(np.bincount(bins, weight * (right - score))).sum() / weight.sum()


def wilson(share, weight):
    z, n = norm.ppf(0.975), weight.sum() ** 2 / (weight**2).sum()
    return sorted(np.roots([1 + z**2 / n, -2 * share - z**2 / n, share**2]).real)


def binary(y, flagged, score, weight):
    both, given = 0 < y.sum() < len(y), {"sample_weight": weight}
    tn, fp, fn, tp = metrics.confusion_matrix(y, flagged, labels=[False, True], **given).ravel()
    counted = [0, 0, 1, 1], [0, 1, 0, 1]
    cells = {"sample_weight": [tn, fp, fn, tp]}
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(*counted, zero_division=np.nan, **cells)
    found = {
        **{"tp": tp, "fp": fp, "fn": fn, "tn": tn, "precision": precision[1], "recall": recall[1], "f1": f1[1]},
        **{"specificity": recall[0], "fpr": 1 - recall[0], "balanced_accuracy": np.nanmean(recall)},
        "prevalence": np.average(y, weights=weight),
        "accuracy": np.average(y == flagged, weights=weight),
        "f_beta": metrics.fbeta_score(*counted, beta=2, zero_division=np.nan, **cells),
        "mcc": metrics.matthews_corrcoef(*counted, **cells) if both and 0 < flagged.sum() < len(y) else None,
        "roc_auc": metrics.roc_auc_score(y, score, **given) if both else None,
        "average_precision": metrics.average_precision_score(y, score, **given) if y.any() else None,
        "log_loss": np.average(-np.log(np.maximum(np.where(y, score, 1 - score), 1e-15)), weights=weight),
        "brier": metrics.brier_score_loss(y, score, labels=[False, True], **given),
        "ece": ece(y, score, weight),
    }
    for name, among in (("recall", y), ("precision", flagged)):
        bounds = wilson(found[name], weight[among]) if among.any() else (None, None)
        found[f"{name}_lower"], found[f"{name}_upper"] = bounds
    return {name: None if value is None or np.isnan(value) else value for name, value in found.items()}


def multiclass(y, decided, scores, weight):
    """Each class's metrics by its position, and the headline's under None."""
    positions, given = range(scores.shape[1]), {"sample_weight": weight}
    found = {k: binary(y == k, decided == k, scores[:, k], weight) for k in positions}
    headline = {
        "accuracy": metrics.accuracy_score(y, decided, **given),
        "micro_f1": metrics.f1_score(y, decided, average="micro", **given),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, decided, **given),
        "mcc": metrics.matthews_corrcoef(y, decided, **given) if min(len(set(y)), len(set(decided))) > 1 else None,
        "log_loss": np.average(-np.log(np.maximum(scores[np.arange(len(y)), y], 1e-15)), weights=weight),
        "brier": sum(found[k]["brier"] for k in positions),
        "ece": ece(scores.argmax(1) == y, scores.max(1), weight),
    }
    for average, prefix in (("macro", ""), ("weighted", "weighted_")):
        shares = metrics.precision_recall_fscore_support(
            y, decided, labels=positions, average=average, zero_division=np.nan, **given
        )
        headline |= {prefix + name: share for name, share in zip(("precision", "recall", "f1"), shares, strict=False)}
    if not set(y) & set(decided):  # no class that was decided has any weight
        headline["weighted_precision"] = None
    for name in ("f_beta", *RANKING_TOLERANCE):
        defined = [found[k][name] for k in positions if found[k][name] is not None]
        headline[name] = np.mean(defined) if defined else None
    return found | {None: headline}


def multilabel(y, flagged, scores, weight):
    """Each tag's metrics by its position, and the headline's under None. The arrays are [row, tag]."""
    positions, given = range(y.shape[1]), {"sample_weight": weight}
    found = {k: binary(y[:, k], flagged[:, k], scores[:, k], weight) for k in positions}
    headline = {
        "accuracy": metrics.accuracy_score(y, flagged, **given),
        "hamming_loss": metrics.hamming_loss(y, flagged, **given),
        "micro_f1": metrics.f1_score(y, flagged, average="micro", zero_division=np.nan, **given),
        "flag_rate": np.average(flagged.any(1), weights=weight),
    }
    for average, prefix in (("macro", ""), ("weighted", "weighted_")):
        shares = metrics.precision_recall_fscore_support(y, flagged, average=average, zero_division=np.nan, **given)
        headline |= {prefix + name: share for name, share in zip(("precision", "recall", "f1"), shares, strict=False)}
    for name in ("f_beta", "balanced_accuracy", "mcc", "log_loss", "brier", "ece", *RANKING_TOLERANCE):
        defined = [found[k][name] for k in positions if found[k][name] is not None]
        headline[name] = np.mean(defined) if defined else None
    return found | {None: headline}


def by_amount(y, flagged, amount):
    """Of one class, or of several as [row, class]."""
    amount = np.broadcast_to(amount, y.T.shape).T.ravel()
    recall = metrics.recall_score(y.ravel(), flagged.ravel(), sample_weight=amount)
    return {"recall_by_amount": recall, "missed_amount": amount[(y & ~flagged).ravel()].sum()}


def answering(y, decided, weight):
    answered = decided >= 0
    accuracy = (
        metrics.accuracy_score(y[answered], decided[answered], sample_weight=weight[answered])
        if answered.any()
        else None
    )
    return {"coverage": np.average(answered, weights=weight), "accuracy_answered": accuracy}


def expected_metrics(y, decided, scores, weight=None):
    """A decision of -1 is an abstention."""
    weight = np.ones(len(y)) if weight is None else weight
    with warnings.catch_warnings(), config_context(skip_parameter_validation=True, assume_finite=True):
        warnings.simplefilter("ignore")
        if scores.ndim == 1:
            return {None: binary(y == 1, decided == 1, scores, weight)}
        if y.ndim == 2:
            return multilabel(y, decided, scores, weight)
        return multiclass(y, decided, scores, weight)


def of_every_row(y, flagged, score, weight, costs):
    """The rest of a binary model's metrics, where all of its rows are labelled."""
    return {
        **{"n": len(y), "n_labeled": len(y)},
        "majority_accuracy": max(
            metrics.accuracy_score(y, np.full(len(y), side), sample_weight=weight) for side in (0, 1)
        ),
        "cost": np.average(costs["fp"] * (flagged > y) + costs["fn"] * (flagged < y), weights=weight),
        "mean_score": np.average(score, weights=weight),
        "flag_rate": np.average(flagged, weights=weight),
        **answering(y, flagged, weight),
    }


def assert_agrees(stored, expected, smallest_class):
    for name, value in expected.items():
        tolerance = RANKING_TOLERANCE.get(name, 1e-9) * (
            10 if name in RANKING_TOLERANCE and smallest_class < 1000 else 1
        )
        wanted = None if value is None else pytest.approx(value, abs=tolerance, rel=1e-12)
        assert stored[name] == wanted, (name, stored)
