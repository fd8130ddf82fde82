"""What identifies a prediction: its id, and the version that made it."""

from collections.abc import Collection

from recallwatch.files.names import column_key
from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.columns import Column
from recallwatch.onboarding.dating import PREDICTED
from recallwatch.onboarding.draft import Draft
from recallwatch.onboarding.pairing import Pairing

_PERIODS = "date day snapshot week month asof"


def set_version(draft: Draft, table: Candidate, used: Collection[str], chooser: Chooser) -> str | None:
    version = chooser.named("version", list(table.columns))
    strengths = {
        column.name: 2 * column.says("model") + 1.5 * column.says("version ver")
        for column in table.having(lambda column: column.name not in used and 0 < column.n_distinct <= 500)
        if not column.says("event app os api schema sdk client browser device car phone score prob output year")
    }
    if version is None and any(strengths.values()):
        version = chooser.choose("version", "Which column names the model's version?", strengths)
    if version:
        draft.set("predictions", "version", version, "each version gets a slice of its own")
    return version


def set_ids(
    draft: Draft, table: Candidate, pairing: Pairing, time: str, version: str | None, chooser: Chooser
) -> list[tuple[str, str]]:
    """Each column of the id, on the predictions' side and the labels'. Sets `match` where ids recur."""
    ids = [pairing.ids] if pairing.ids else _own_id(table, chooser)
    if not ids:
        draft.findings.append("No column is plainly the row's own id, so each row counts once. Name one with --id.")
        return []
    reason = "joins predictions and labels" if pairing.ids else "repeats of one id count once"
    if table.sample_ids([ids[0][0]], time, version).recurs:
        theirs = {column_key(name): name for name in pairing.table.columns}
        shared = table.having(lambda c: column_key(c.name) in theirs and c.name != ids[0][0] and not c.is_fractional)
        shared.sort(key=lambda column: (column.name != time, not column.is_time, -column.n_distinct))
        extra = next(
            (c.name for c in shared[:4] if not table.sample_ids([ids[0][0], c.name], time, version).recurs), None
        )
        if extra and (pairing.ids is None or _shares_values(table, pairing.table, extra, theirs[column_key(extra)])):
            ids.append((extra, theirs[column_key(extra)]))
            reason = f"{ids[0][0]} recurs, so it takes both to name a prediction"
        else:
            draft.set("labels", "match", "preceding", "ids recur, so a label goes to its id's latest prediction")
    our_ids, their_ids = [ours for ours, _ in ids], [theirs for _, theirs in ids]
    draft.set("predictions", "id", our_ids if len(ids) > 1 else our_ids[0], reason)
    draft.set("labels", "id", their_ids if len(ids) > 1 else their_ids[0])
    if version:
        _set_live_version(draft, table, our_ids, version, time, chooser)
    return ids


def _own_id(table: Candidate, chooser: Chooser) -> list[tuple[str, str]]:
    """An id only if it is plainly the row's own: with a customer's, two predictions of one day would count as one."""
    own = table.having(
        lambda c: c.could_be_id and c.says_id and (c.name.lower() == "id" or c.says("prediction request inference"))
    )
    own = own or table.having(lambda c: c.could_be_id and c.says("transaction txn order event message case"))
    name = chooser.named("id", list(table.columns)) or next((c.name for c in own if c.says_id and _is_rare(c)), None)
    names = [name] if name else [column for column in table.columns if column_key(column) == "prediction_id"]
    return [(each, each) for each in names]


def _is_rare(column: Column) -> bool:
    return column.n_distinct > 0.3 * len(column.sample)


def _shares_values(table: Candidate, labels: Candidate, ours: str, theirs: str) -> bool:
    """Whether a column means the same on both sides. Each table may have a `created_at` of its own."""
    if table.columns[ours].is_time and not table.columns[ours].says(f"{_PERIODS} {PREDICTED}"):
        return False
    known = set(table.sample[ours].cast(str).unique())
    values = labels.sample[theirs].cast(str)
    return bool(values.is_in(list(known - {None})).sum() > 0.5 * len(values) * table.sample.height / table.n_rows)


def _set_live_version(
    draft: Draft, table: Candidate, ids: list[str], version: str, time: str, chooser: Chooser
) -> None:
    sample = table.sample_ids(ids, time, version)
    if sample.has_shadows:
        named = [use for use in sample.versions if use.version is not None]
        question = "Several versions score the same ids. Which one's decisions are used?"
        live = chooser.choose("live-version", question, {str(use.version): 0 for use in named if use.n_shared})
        # Versions that never ran beside another were live in their time.
        alone = [use.version for use in named if not use.n_shared]
        draft.set(
            "monitor", "live_version", [live, *alone] if alone else live, "the others are shadows, and never page"
        )
