"""A monitor's `aliases`, applied as its columns are bound, so that everything after sees only the final names.

The days that a new alias touches thus get other fingerprints, and only those are read again.
"""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from recallwatch.config import Monitor
from recallwatch.sources.tables import Table
from recallwatch.sources.values import values_spelled
from recallwatch.sql import literal
from recallwatch.tallies.rows import SUM_TOLERANCE

Item = TypeVar("Item")


def aliased(table: Table, value: str, monitor: Monitor, *, is_list: bool = False) -> str:
    """SQL for a label or a decision, or a list of them, with each alias replaced by its class."""
    if not monitor.aliases:
        return value
    query = f"SELECT {f'unnest({value})' if is_list else value} AS value FROM {table.relation}"
    found = values_spelled(table.workspace, query, "value", monitor.aliases)
    cases = " ".join(f"WHEN {literal(text)} THEN {literal(monitor.class_named(text))}" for text in sorted(found))
    if not cases:
        return value
    if is_list:
        return f"list_transform({value}, lambda name: CASE name {cases} ELSE name END)"
    return f"CASE ({value})::VARCHAR {cases} ELSE ({value})::VARCHAR END"


def by_merged_class(items: Mapping[str, Item], monitor: Monitor) -> dict[str, list[Item]]:
    """What is given for each named class, gathered under the class that it is merged into."""
    gathered: dict[str, list[Item]] = {}
    for name, item in items.items():
        gathered.setdefault(monitor.class_named(name), []).append(item)
    return gathered


def merged_score(scores: Sequence[str], monitor: Monitor) -> str:
    """SQL for the score of a class that several have become. One that has been retired may be null."""
    if len(scores) == 1:
        return scores[0]
    highest, score_type = f"greatest({', '.join(scores)})", monitor.predictions.score_type
    if monitor.kind == "multilabel" or score_type == "rank":
        return highest
    if score_type == "logit":
        return f"{highest} + ln(list_sum([{', '.join(f'exp({score} - {highest})' for score in scores)}]))"
    total = f"list_sum([{', '.join(scores)}])"
    return f"if({total} BETWEEN 1 AND {1 + SUM_TOLERANCE}, 1, {total})"
