"""Why a day is read again, and how it is to be treated if it then holds less than the store does."""

from enum import StrEnum


class Reason(StrEnum):
    """The values are stored, and those of CAUSES are shown in `restatements`."""

    PREDICTIONS = "predictions changed"
    LABELS = "labels changed"
    SETTINGS = "configuration changed"
    WAIT = "the wait for labels ended"
    BACKFILL = "backfill"
    CROWDED = "ranks need finer cuts"
    # The fingerprints cannot say whether they did, as the hash function is another. Shown only if the counts say so.
    REHASHED = "predictions or labels changed"
    WEIGHTS_DUE = "label weights are due"
    WEIGHTS_CHANGED = "label weights changed"  # of a final day, by what other days showed

    # Rows left the old end of a source.
    PREDICTIONS_ERODED = "old predictions were removed"
    LABELS_ERODED = "old labels were removed"
    PURGE = "more was removed than a clean-up takes"
    PURGE_SETTLED = "the purge was accepted or made good"
    LABELS_EMPTIED = "every label was removed"

    # What is missing from the day is not lost.
    MOVED = "rows moved to other days"
    LABELS_MOVED = "labels moved to other predictions"
    SEAM = "rows moved onto a kept day"
    ACCEPT_LOSS = "loss accepted"
    DISCARD = "rows moved to other days, or before start"

    # The day is stored, and the windows that hold it are out of date.
    MEASURE = "measure"


CAUSES = (
    Reason.PREDICTIONS,
    Reason.LABELS,
    Reason.SETTINGS,
    Reason.WAIT,
    Reason.WEIGHTS_CHANGED,
    Reason.ACCEPT_LOSS,
    Reason.DISCARD,
)
