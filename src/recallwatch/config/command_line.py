"""The decision tools take a file's settings as options. This says which option stands for which setting."""

SETTING_OF_OPTION = {
    "label": "labels.label",
    "outcomes": "labels.outcomes",
    "positive": "labels.positive",
    "negative": "labels.negative",
    "label_time": "labels.time",
    "label_weight": "labels.weight",
    "sampling": "labels.sampling",
    "reviewer": "labels.reviewer",
    "ignore": "labels.ignore",
    "abstain": "predictions.abstain",
    "score": "predictions.score",
    "scores": "predictions.scores",
    "low_is_positive": "predictions.low_is_positive",
    "confidence": "predictions.confidence",
    "decision": "predictions.decision",
    "flag": "predictions.positive",
    "score_type": "predictions.score_type",
    "weight": "predictions.weight",
    "amount": "predictions.amount",
    "decisions": "predictions.decisions",
    "task": "task",
    "top_k": "top_k",
    "id": "predictions.id",
    "time": "predictions.time",
    "version": "predictions.version",
    "encoding": "predictions.encoding",
    "delimiter": "predictions.delimiter",
    "decimal": "predictions.decimal",
    "date_format": "predictions.date_format",
    "sheet": "predictions.sheet",
    "aliases": "aliases",
    "classes": "classes",
    "live_version": "live_version",
    "segments": "segments",
    "threshold": "threshold",
    "timezone": "timezone",
}


def option(key: str) -> str:
    """A Python keyword as it is typed on the command line."""
    return "--segment" if key == "segments" else "--" + key.replace("_", "-")


OPTION_OF_SETTING = {setting: option(key) for key, setting in SETTING_OF_OPTION.items()}
