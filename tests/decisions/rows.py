import numpy as np


def counted(tp, fp, fn, tn):
    """Labels and decisions with this confusion matrix."""
    return {"label": np.repeat([1, 0, 1, 0], [tp, fp, fn, tn]), "prediction": np.repeat([1, 0], [tp + fp, fn + tn])}
