"""What identifies a prediction, which version is live, and how long labels take."""

import math
from collections.abc import Collection

from recallwatch.config.sources import MAX_LABEL_AGE
from recallwatch.onboarding.choices import Chooser
from recallwatch.onboarding.columns import Column
from recallwatch.onboarding.draft import Draft
from recallwatch.onboarding.pairing import Pairing, same_id
from recallwatch.onboarding.tables import Table
from recallwatch.sources.files import column_key
from recallwatch.sources.ids import RECURRING_SHARE, SAMPLED_ROWS
from recallwatch.sql import identifier

_LATER = (
    "label labeled labelled outcome resolved resolution confirmed reviewed closed settled annotated observed verified"
)
_BOOKKEEPING = "loaded inserted ingested updated modified synced etl partition"
_NOT_EVENTS = "birth dob signup registered joined expiry expires due trained"
_PREDICTED = "predicted prediction scored score scoring inference inferred forecast served"
_HAPPENED = "event created timestamp ts time at date datetime day logged request"


def choose_time(table: Table, chooser: Chooser) -> str | None:
    if named := chooser.named("time", list(table.columns)):
        return named
    strengths = {
        column.name: _time_strength(column, _PREDICTED) - 4 * column.says(_LATER)
        for column in table.having(lambda column: column.is_time and 2 * len(column.filled) > len(column.sample))
    }
    question = f"Which column of {table.name} says when the prediction was made?"
    return chooser.choose("time", question, strengths) if strengths else None


def choose_label_time(pairing: Pairing, taken: Collection[str], chooser: Chooser) -> str | None:
    table = pairing.table
    if named := chooser.named("label-time", list(table.columns)):
        return named
    columns = table.having(lambda column: column.is_time and column.name not in taken and not column.says(_NOT_EVENTS))
    if pairing.ids is None:
        columns = [column for column in columns if column.says(_LATER)]
    strengths = {column.name: _time_strength(column, _LATER) for column in columns if not column.says(_PREDICTED)}
    question = f"Which column of {table.name} says when the label became known?"
    return chooser.choose("label-time", question, strengths) if strengths else None


def _time_strength(column: Column, vocabulary: str) -> float:
    # Of a timestamp and the day cut from it, the timestamp says more.
    has_clock = column.sample.dtype.is_temporal() and column.sample.dtype.base_type().__name__ == "Datetime"
    has_clock |= column.numbers is None and ":" in str(column.filled.first())
    doubts = 3 * column.says(_BOOKKEEPING) + 5 * column.says(_NOT_EVENTS)
    return max(4 * column.says(vocabulary), column.says(_HAPPENED)) + 1.25 * has_clock - doubts


def set_version(draft: Draft, table: Table, used: Collection[str], chooser: Chooser) -> str | None:
    version = chooser.named("version", list(table.columns))
    strengths = {
        column.name: 2 * column.says("model") + 1.5 * column.says("version ver")
        for column in table.having(lambda column: column.name not in used and 0 < column.n_distinct <= 500)
        if not column.says("app os api schema sdk client browser device car phone score prob output year")
    }
    if version is None and any(strengths.values()):
        version = chooser.choose("version", "Which column names the model's version?", strengths)
    if version:
        draft.set("predictions", "version", version, "each version gets a slice of its own")
    return version


def set_ids(
    draft: Draft, table: Table, pairing: Pairing, time: str, version: str | None, chooser: Chooser
) -> list[tuple[str, str]]:
    """Each column of the id, on the predictions' side and the labels'. Sets `match` where ids recur."""
    ids = [pairing.ids] if pairing.ids else _own_id(table, chooser)
    if not ids:
        if any(column_key(name) == "prediction_id" for name in table.columns):
            ids = [(name, name) for name in table.columns if column_key(name) == "prediction_id"]
        else:
            draft.findings.append("There is no id column, so each label belongs to the prediction in its own row.")
            return []
    reason = "joins predictions and labels" if pairing.ids else "repeats of one id count once"
    if _recurs(table, [ids[0][0]], version, time):
        theirs = {column_key(name): name for name in pairing.table.columns}
        shared = table.having(lambda c: column_key(c.name) in theirs and c.name != ids[0][0] and not c.is_fractional)
        shared.sort(key=lambda column: (column.name != time, not column.is_time, -column.n_distinct))
        extra = next((c.name for c in shared[:4] if not _recurs(table, [ids[0][0], c.name], version, time)), None)
        if extra and (pairing.ids is None or _shares_values(table, pairing.table, extra, theirs[column_key(extra)])):
            ids.append((extra, theirs[column_key(extra)]))
            reason = f"{ids[0][0]} recurs, so it takes both to name a prediction"
        else:
            draft.set("labels", "match", "preceding", "ids recur, so a label goes to its id's latest prediction")
    for section, names in (("predictions", [ours for ours, _ in ids]), ("labels", [theirs for _, theirs in ids])):
        draft.set(section, "id", names if len(names) > 1 else names[0], reason if section == "predictions" else "")  # type: ignore[arg-type]
    if version:
        _set_live_version(draft, table, [ours for ours, _ in ids], version, time, chooser)
    return ids


def _own_id(table: Table, chooser: Chooser) -> list[tuple[str, str]]:
    """An id only if it is plainly the row's own: with a customer's, two predictions of one day would count as one."""
    own = table.having(
        lambda c: c.could_be_id and c.says_id and (c.name.lower() == "id" or c.says("prediction request inference"))
    )
    own = own or table.having(lambda c: c.could_be_id and c.says("transaction txn order event message case"))
    name = chooser.named("id", list(table.columns)) or next((c.name for c in own if c.says_id and _is_rare(c)), None)
    return [(name, name)] if name else []


def _is_rare(column: Column) -> bool:
    return column.n_distinct > 0.3 * len(column.sample)


def _some_ids(table: Table, ids: list[str]) -> str:
    """SQL that keeps all the rows of a sample of ids."""
    return f"hash({', '.join(map(identifier, ids))}) % {max(1, table.n_rows // SAMPLED_ROWS)} = 0"


def _recurs(table: Table, ids: list[str], version: str | None, time: str) -> bool:
    keys = ", ".join(map(identifier, [*ids, *filter(None, [version])]))
    (share,) = table.workspace.row(
        f"""SELECT avg((days > 1)::INT) FROM (
                SELECT count(DISTINCT {table.time(time)}::DATE) AS days FROM {table.relation}
                WHERE {_some_ids(table, ids)} GROUP BY {keys})"""
    )
    return share is None or bool(share > RECURRING_SHARE)


def _shares_values(table: Table, labels: Table, ours: str, theirs: str) -> bool:
    """Whether a column means the same on both sides. Each table may have a `created_at` of its own."""
    if table.columns[ours].is_time and not table.columns[ours].says("date day snapshot week month asof " + _PREDICTED):
        return False
    known = set(table.sample[ours].cast(str).unique())
    values = labels.sample[theirs].cast(str)
    return bool(values.is_in(list(known - {None})).sum() > 0.5 * len(values) * table.sample.height / table.n_rows)


def _set_live_version(draft: Draft, table: Table, ids: list[str], version: str, time: str, chooser: Chooser) -> None:
    keys, name = ", ".join(map(identifier, ids)), identifier(version)
    versions = table.workspace.connection.sql(
        f"""SELECT version::VARCHAR, count(*), count(*) FILTER (is_shared) FROM (
                SELECT version, count(*) OVER (PARTITION BY id, day) > 1 AS is_shared FROM (
                    SELECT DISTINCT row({keys}) AS id, {table.time(time)}::DATE AS day, {name} AS version
                    FROM {table.relation} WHERE {_some_ids(table, ids)} AND {name} IS NOT NULL))
            GROUP BY ALL ORDER BY ALL"""
    ).fetchall()
    n_all, n_shared = (sum(row[column] for row in versions) for column in (1, 2))
    if n_shared > RECURRING_SHARE * n_all or any(shared >= max(10, n / 2) for _, n, shared in versions):
        question = "Several versions score the same ids. Which one's decisions are used?"
        live = chooser.choose("live-version", question, {value: 0 for value, _, shared in versions if shared})
        # Versions that never ran beside another were live in their time.
        alone = [value for value, _, shared in versions if not shared]
        draft.set(
            "monitor", "live_version", [live, *alone] if alone else live, "the others are shadows, and never page"
        )


def label_delay(
    table: Table, pairing: Pairing, ids: list[tuple[str, str]], time: str, label_time: str
) -> tuple[float, int] | None:
    """The days by which half of the labels have come, and the whole days by which 99% have."""
    labels = pairing.table
    made, known = table.time(time), labels.time(label_time)
    if pairing.ids is None:
        pairs = f"SELECT {made} AS made, {known} AS known FROM {table.relation}"
    else:
        ours, theirs = ([pair[side] for pair in ids] for side in (0, 1))
        matches = " AND ".join(same_id(table.columns[left], labels.columns[right]) for left, right in ids)
        # Where ids recur, a label answers the last prediction before it.
        pairs = f"""SELECT max(p."(made)") FILTER (p."(made)"::DATE <= l."(known)"::DATE) AS made, l."(known)" AS known
                    FROM (SELECT *, {made} AS "(made)" FROM {table.relation} WHERE {_some_ids(table, ours)}) p
                    JOIN (SELECT *, {known} AS "(known)" FROM {labels.relation}) l ON {matches}
                    GROUP BY l."(known)", {", ".join(f"l.{identifier(name)}" for name in theirs)}"""
    median, most = table.workspace.row(
        f"""SELECT median(greatest(epoch(known::TIMESTAMP) - epoch(made::TIMESTAMP), 0)) / 86400,
                   quantile_disc(known::DATE - made::DATE, 0.99)
            FROM (FROM ({pairs}) USING SAMPLE {SAMPLED_ROWS} ROWS (reservoir, 1))
            WHERE isfinite(known) AND isfinite(made) AND known::DATE >= made::DATE"""
    )
    return None if median is None else (median, min(math.ceil(most), MAX_LABEL_AGE))
