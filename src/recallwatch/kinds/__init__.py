"""One object for each kind of model, which owns its columns, its fold and its metrics.

A new kind is a file here, a row of KINDS, and its name in `catalog.KindName` and `Monitor.kind`.
"""

from typing import overload

from recallwatch.catalog import KindName
from recallwatch.config import Monitor
from recallwatch.kinds.binary import Binary
from recallwatch.kinds.detector import Detector
from recallwatch.kinds.kind import Classifier, Kind
from recallwatch.kinds.multiclass import Multiclass
from recallwatch.kinds.multilabel import Multilabel
from recallwatch.tallies.classes import Classes

__all__ = ["BINARY", "KINDS", "Classifier", "Kind", "kind_of", "stored_kind"]

BINARY, MULTICLASS, MULTILABEL, DETECTOR = Binary(), Multiclass(), Multilabel(), Detector()
KINDS: dict[KindName, Kind] = {kind.name: kind for kind in (BINARY, MULTICLASS, MULTILABEL, DETECTOR)}


@overload
def kind_of(model: Classes) -> Classifier: ...
@overload
def kind_of(model: Monitor) -> Kind: ...
def kind_of(model: Classes | Monitor) -> Kind:
    """A monitor's settings say its kind. A file's rows have no such settings, so their classes do."""
    if isinstance(model, Classes):
        return BINARY if model.binary else MULTILABEL if model.multilabel else MULTICLASS
    return KINDS[model.kind]


def stored_kind(monitor: Monitor, *, has_classes: bool) -> Kind:
    """The kind of what a store holds, which may be from before the monitor's classes were declared or removed."""
    if (kind := kind_of(monitor)) in (BINARY, MULTICLASS):
        return MULTICLASS if has_classes else BINARY
    return kind
