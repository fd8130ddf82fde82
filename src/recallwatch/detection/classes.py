"""A detector's classes: those declared, or else every one that occurs."""

from collections import defaultdict
from dataclasses import dataclass

from recallwatch.detection.sources import BoxSources
from recallwatch.errors import InputError, listing
from recallwatch.sources.values import class_values
from recallwatch.tallies.classes import MAX_CLASSES, Classes, spelling

BACKGROUND = "(background)"  # in `confusion_counts`, the other side of a missed box or a wrong detection


@dataclass(frozen=True)
class BoxClasses:
    names: tuple[str, ...]
    codes: dict[str, int]  # by each value in the data; negative if it is no class
    # The names that old tallies depend on. A class that is new in the data, with one spelling, changes none.
    chosen: tuple[str, ...]


def find_box_classes(sources: BoxSources) -> BoxClasses:
    true, predicted = (
        sorted(class_values(sources, query, "class", side.class_name, f"{side.table.side}.class to the classes"))
        for query, side in ((sources.labels, sources.true_boxes), (sources.detections, sources.predicted_boxes))
    )
    spellings: dict[str, list[str]] = defaultdict(list)
    for value in dict.fromkeys([*true, *predicted]):
        spellings[spelling(value)].append(value)
    if declared := sources.monitor.classes:
        names = chosen = declared
    else:
        found = {word: word if word.isdigit() else values[0].strip() for word, values in spellings.items() if word}
        names = tuple(sorted(found.values()))
        chosen = tuple(sorted(name for word, name in found.items() if len(spellings[word]) > 1 and name != word))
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
    return BoxClasses(names, codes, chosen)
