"""`recallwatch.evaluate` against scikit-learn's functions for the same metrics, on the same rows in one process.

python -m benchmarks.evaluate_speed [--rows N] [--prevalence P ...]
"""

import argparse
import time

import numpy as np
import polars as pl
from sklearn import metrics as sk

import recallwatch

LEAST_RATIO = 10


def with_scikit_learn(y, score):
    decided = (score >= 0.5).astype(y.dtype)
    precision, recall, f1, _ = sk.precision_recall_fscore_support(y, decided, average="binary")
    return {
        **dict(zip(("tn", "fp", "fn", "tp"), sk.confusion_matrix(y, decided).ravel(), strict=True)),
        **{"precision": precision, "recall": recall, "f1": f1},
        "f_beta": sk.fbeta_score(y, decided, beta=2),
        "accuracy": sk.accuracy_score(y, decided),
        "balanced_accuracy": sk.balanced_accuracy_score(y, decided),
        "mcc": sk.matthews_corrcoef(y, decided),
        "roc_auc": sk.roc_auc_score(y, score),
        "average_precision": sk.average_precision_score(y, score),
        "log_loss": sk.log_loss(y, score),
        "brier": sk.brier_score_loss(y, score),
    }


def timed(work, *arguments):
    wall, cpu = time.perf_counter(), time.process_time()
    return work(*arguments), time.perf_counter() - wall, time.process_time() - cpu


def measure(n_rows, prevalence):
    rng = np.random.default_rng(0)
    y = (rng.random(n_rows) < prevalence).astype(np.int64)
    score = 1 / (1 + np.exp(2 - np.log(prevalence / (1 - prevalence)) - 4 * y - 2 * rng.normal(size=n_rows)))
    frame = pl.DataFrame({"label": y, "score": score})
    recallwatch.evaluate(frame.head(1000))  # imports are left out on both sides
    ours, our_wall, our_cpu = timed(recallwatch.evaluate, frame)
    theirs, their_wall, their_cpu = timed(with_scikit_learn, y, score)
    error = max(abs(ours[name] - value) for name, value in theirs.items())
    print(
        f"{n_rows:,} rows, {prevalence:.0%} positive: {our_wall:.2f} s against {their_wall:.2f} s, "
        f"{their_wall / our_wall:.1f} times as fast ({their_cpu / our_cpu:.1f} in CPU time); "
        f"largest difference {error:.0e}"
    )
    return their_wall / our_wall >= LEAST_RATIO and error <= 1e-9


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--prevalence", type=float, nargs="+", default=[0.05, 0.5])
    given = parser.parse_args()
    raise SystemExit(not min([measure(given.rows, prevalence) for prevalence in given.prevalence]))
