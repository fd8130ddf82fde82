"""An option that was given is never ignored: it is in the configuration, or `init` says why it cannot be."""

from collections.abc import Mapping

from recallwatch.config.base import as_list
from recallwatch.errors import InputError
from recallwatch.files.names import column_key
from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.draft import Draft
from recallwatch.sql import identifier

_TWO_CLASSES = "it is for a model of two classes, and this one has more"
# The settings, of which one shows that the option has had its effect, and why none might.
_EFFECTS = {
    "positive": ((), _TWO_CLASSES),
    "negative": (("labels.negative",), _TWO_CLASSES),
    "threshold": (("threshold",), "it needs a binary model's score for one class"),
    "decision": (("predictions.decision",), "that column holds what was done, and hides the holdout's flags"),
    "holdout": (("predictions.holdout",), "no value of that column marks a part of the flagged rows"),
    "live-version": (("live_version",), "no column of versions was found. Name it with --version"),
    "reviewer": (("labels.reviewer",), "several verdicts on one row need an id. Name it with --id"),
}


def refuse_empty_columns(predictions: Candidate, given: Mapping[str, str]) -> None:
    options = {column_key(given[option]): option for option in ("id", "time", "decision") if option in given}
    for column in predictions.having(lambda column: column_key(column.name) in options and column.filled.is_empty()):
        # The sample of a view is its first rows, and a column may have been filled only since.
        (n_filled,) = predictions.workspace.row(f"SELECT count({identifier(column.name)}) FROM {predictions.relation}")
        if not n_filled:
            raise InputError(
                f"--{options[column_key(column.name)]} cannot be used: column {column.name!r} of {predictions.name} "
                "is empty. Nothing was written."
            )


def honour_options(draft: Draft, given: Mapping[str, str]) -> None:
    if "live-version" in given and draft.value("predictions.version") and not draft.value("live_version"):
        draft.set("monitor", "live_version", given["live-version"], "any other version is a shadow, and never pages")
    for option, (settings, reason) in _EFFECTS.items():
        has_effect = any(draft.value(path) not in (None, "") for path in settings) if settings else draft.is_binary
        if option in given and not has_effect:
            raise InputError(f"--{option} cannot be used: {reason}. Nothing was written.")
    ids = map(column_key, as_list(draft.value("labels.id") or ""))
    if "label-id" in given and column_key(given["label-id"]) not in ids:
        raise InputError("--label-id cannot be used: each label is in its prediction's own row. Nothing was written.")
