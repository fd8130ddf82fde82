"""A detector's classes: those declared, or else every one that occurs."""

from collections import Counter
from dataclasses import dataclass

from recallwatch.detection.box_binding import BoxBinding
from recallwatch.errors import InputError, listing
from recallwatch.sources.values import class_values
from recallwatch.tallies.classes import MAX_CLASSES, Classes, class_names, spelling
from recallwatch.tallies.schema import BAD

BACKGROUND = "(background)"  # in `confusion_counts`, the other side of a missed box or a wrong detection


@dataclass(frozen=True)
class BoxClasses:
    names: tuple[str, ...]
    codes: dict[str, int]  # by each value in the data; negative if it is no class
    # The choices that old tallies depend on. A class that is new in the data, with one spelling, changes none.
    chosen: tuple[str, ...]


def find_box_classes(binding: BoxBinding) -> BoxClasses:
    true, predicted = (
        sorted(
            class_values(binding.workspace, query, "class", boxes.class_name, f"Set {boxes.side}.class to the classes")
        )
        for query, boxes in ((binding.labels, binding.true_boxes), (binding.detections, binding.predicted_boxes))
    )
    declared = binding.monitor.classes
    # Counts are left out, so that a class keeps its name while the use of its spellings shifts.
    names = declared or tuple(class_names(dict.fromkeys(true, 1), dict.fromkeys(predicted, 1), may_be_free_text=False))
    if len(names) > MAX_CLASSES:
        raise InputError(f"There are {len(names):,} classes, and the limit is {MAX_CLASSES:,}. Group them in a query.")
    classes = Classes(names, binary=False)
    codes = {value: classes.code(value) for value in [*true, *predicted]}
    for side, values in (("True", true), ("Predicted", predicted)):
        if declared and values and all(codes[value] < 0 for value in values):
            raise InputError(
                f"{side} boxes have the classes {listing(values)}, and none is one of {listing(names)}. "
                "Name the classes as the boxes spell them."
            )
    if not declared and true and predicted and set(map(spelling, true)).isdisjoint(map(spelling, predicted)):
        raise InputError(
            f"True boxes have the classes {listing(true)} and predicted boxes {listing(predicted)}, so none can "
            "match. Spell them alike in a view or query or, if they do differ, list them all in classes."
        )
    n_spellings = Counter(map(spelling, codes))
    respelled = [name for name in names if n_spellings[spelling(name)] > 1 and name != spelling(name)]
    left_out = [value for value, code in codes.items() if code == BAD]
    return BoxClasses(names, codes, declared or (*sorted(respelled), *left_out))
