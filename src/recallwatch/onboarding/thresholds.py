"""The threshold to write for a model that logs its decisions, checked against every day of them."""

from datetime import date

import polars as pl

from recallwatch.config.sources import Predictions
from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.columns import as_numbers
from recallwatch.onboarding.cuts import SINGLE_PRECISION, nearest_threshold, thresholds_in_turn
from recallwatch.onboarding.draft import Draft
from recallwatch.sources.binding import score_role
from recallwatch.sources.score_forms import turned_sql
from recallwatch.sql import identifier, literal
from recallwatch.tallies.classes import spelling

_FEW = 0.001  # so small a share of decisions may be strays


def set_logged_threshold(draft: Draft, table: Candidate, time: str | None, chooser: Chooser) -> None:
    score, decision, flag = draft.value("predictions.score"), draft.value("predictions.decision"), draft.flag
    if not (score and decision and flag):
        return
    keys = {key: draft.value(f"predictions.{key}") for key in ("score_type", "low_is_positive")}
    given = Predictions.model_validate({key: value for key, value in keys.items() if value})
    rows = _answers(draft, table, time, given)
    days = table.workspace.connection.sql(
        f"SELECT day, max(score) FILTER (NOT flagged), min(score) FILTER (flagged) FROM ({rows}) GROUP BY day"
    ).fetchall()
    if all(lowest is None for *_, lowest in days) or all(highest is None for _, highest, _ in days):
        return
    sample = table.workspace.frame(f"FROM ({rows}) USING SAMPLE 100000 ROWS (reservoir, 1)")
    if (asked := chooser.given.get("threshold")) is not None:
        cut = given.turned(float(asked))
        reaches_it = pl.col("score") >= cut - SINGLE_PRECISION * abs(cut)
        astray = sample.select((reaches_it != pl.col("flagged")).mean()).item()
        if astray > _FEW:
            draft.findings.append(
                f"Threshold: {astray:.1%} of the decisions in {decision} do not follow --threshold {asked}. The logged "
                'decisions count. To count that threshold\'s instead, set predictions.decision = "".'
            )
    elif in_turn := thresholds_in_turn(days):
        _set_in_turn(draft, decision, {day: given.turned(cut) for day, cut in in_turn.items()})
    elif nearest := nearest_threshold(as_numbers(sample["score"]), sample["flagged"]):
        draft.set(
            "monitor", "threshold", given.turned(nearest[0]), f"nearest to {decision}; logged decisions come first"
        )
        draft.findings.append(
            f"Threshold: no threshold on {score} gives the decisions in {decision}. {given.turned(nearest[0]):g} comes "
            f"nearest, and leaves {nearest[1]:.1%} unexplained. The logged decisions count."
        )


def _answers(draft: Draft, table: Candidate, time: str | None, given: Predictions) -> str:
    """A query for the `day`, `score` and `flagged` of each row that has all three. A higher score is more positive."""
    score, decision = draft.value("predictions.score"), draft.value("predictions.decision")
    source = table.source
    number = source.number(score, "--score", score_role(given.score_type))
    if given.low_is_positive:
        number = turned_sql(number, given.score_type, single_precision=source.types[score] == "FLOAT")
    skipped = set(map(spelling, draft.value("predictions.abstain") or ()))
    values = [
        value for value in table.class_values(decision) if spelling(value) in table.columns[decision].classes - skipped
    ]
    cases = " ".join(f"WHEN {literal(value)} THEN {spelling(value) == draft.flag}" for value in values)
    flagged = f"CASE {identifier(decision)}::VARCHAR {cases} END"
    day = table.time(time) if time else "'2000-01-01'"
    rows = f"SELECT {day}::DATE AS day, {number}::DOUBLE AS score, {flagged} AS flagged FROM {table.relation}"
    return f"FROM ({rows}) WHERE isfinite(day) AND isfinite(score) AND flagged IS NOT NULL"


def _set_in_turn(draft: Draft, decision: str, thresholds: dict[date, float]) -> None:
    (_, first), *later = thresholds.items()
    if not later:
        draft.set("monitor", "threshold", first, f"where {decision} changes; logged decisions come first")
        return
    dated = [{"value": first}, *({"from": day, "value": value} for day, value in later)]
    draft.set("monitor", "threshold", dated, f"where {decision} changes; a move that is declared is no drift")
    moves = ", ".join(f"{value:g} from {day}" for day, value in later)
    draft.findings.append(f"Threshold: it has moved. The decisions follow {first:g} at first, then {moves}.")
