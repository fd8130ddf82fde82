"""Columns that are used because they have their default name. Once a monitor has used one, it may not just vanish."""

from collections.abc import Collection

from recallwatch.errors import InputError, listing
from recallwatch.sources.binding import Binding

# What every stored day would lose if it were read again without the column.
_WHAT_RESTS_ON = {
    "predictions.score": "AUC and calibration",
    "predictions.decision": "logged decisions",
    "predictions.version": "figures by version",
    "labels.time": "record of when its labels came",
}


def optional_columns_in_use(binding: Binding) -> list[str]:
    """By their settings' names."""
    in_use = {
        "predictions.score": "score_0" in binding.prediction_columns,
        "predictions.decision": "decision" in binding.prediction_columns,
        "predictions.version": binding.version is not None,
        "labels.time": binding.label_clock is not None,
    }
    return [setting for setting, is_used in in_use.items() if is_used]


def refuse_vanished_columns(binding: Binding, used_before: Collection[str]) -> None:
    """A column that the configuration has since switched off, or that is still there, has not vanished."""
    sides = {
        "predictions": (binding.monitor.predictions, binding.prediction_table),
        "labels": (binding.monitor.labels, binding.label_table),
    }
    for setting in sorted(set(used_before) - set(optional_columns_in_use(binding))):
        side, key = setting.split(".")
        source, table = sides[side]
        if not source.is_set(key) and not table.has(name := getattr(source, key)):
            raise InputError(
                f"The column {name!r} is gone from the {side}, which now have {listing(table.columns, 40)}. The stored "
                f"figures are kept, and no new day is taken. If it was renamed, set {setting} to the new name. If it "
                f'is gone for good, set {setting} = "", and history loses its {_WHAT_RESTS_ON[setting]}.'
            )
