"""Where the labels are, and how they join the predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product

import polars as pl

from recallwatch.errors import InputError, listing
from recallwatch.files.names import column_key
from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.columns import Column, as_classes, as_numbers, named_for, says, share, words
from recallwatch.onboarding.evidence import sum_to_one
from recallwatch.onboarding.outputs import Output, says_decision, stems
from recallwatch.sql import identifier

# Stands for the label of a table that lists only the positives, such as chargebacks.
ANY_ROW = "(any row)"
_LABEL = "label target actual truth true gold y outcome groundtruth gt observed verdict"
_MAYBE_LABEL = "is was did has class result status fraud churn churned default defaulted converted clicked spam final"
_LABEL_TABLE = "label outcome truth actual feedback review annotation result target verdict resolution"
_EVENT_TABLE = "chargeback click conversion dispute fraud churn default purchase claim cancellation refund"
_MOST_TABLES, _MOST_JOINS, _MOST_LABELS, _MOST_JOINED_ROWS = 12, 4, 30, 300_000
_SURE_ENOUGH, _NAMED_LABEL = 2.75, 3
_MOST_FLAG_RATE, _NEARLY_ALL = 0.35, 0.99
_WHICH_TABLE = "Which table holds the labels?"
SPARE_TABLE = "backup bak old tmp temp copy test train training stg staging"


@dataclass(frozen=True)
class Pairing:
    """One way to find a label for each prediction. With no ids, it is in the prediction's own row."""

    table: Candidate
    ids: tuple[str, str] | None
    label: str
    strength: float
    # A sample of predictions, and the label of each.
    rows: pl.DataFrame
    labels: pl.Series
    outcomes: dict[str, str] = field(default_factory=dict)
    reviews: "Pairing | None" = None  # a second table, of verdicts on flagged rows alone

    @property
    def lists_positives(self) -> bool:
        return self.label == ANY_ROW or as_classes(self.labels).drop_nulls().n_unique() == 1


def choose_pairing(
    predictions: Candidate, outputs: list[Output], tables: Sequence[Candidate], chooser: Chooser
) -> Pairing:
    named = chooser.named("labels", [table.name for table in tables])
    likeliest = sorted(tables, key=lambda table: -label_table_strength(table, predictions))
    tried = [table for table in likeliest if named in (None, table.name)][:_MOST_TABLES]
    wanted = chooser.given.get("label")
    if wanted is not None and wanted != ANY_ROW:
        chooser.named("label", list(dict.fromkeys(name for table in tried for name in table.columns)))
    found = [pairing for table in tried for pairing in _pairings(predictions, outputs, table, chooser)]
    if not found:
        shown = "; ".join(f"{table.name} has {listing(table.columns)}" for table in tried[:4])
        raise InputError(
            f"Found no labels for the predictions in {predictions.name}: no column of classes beside them, or in a "
            f"table that shares their ids. {shown}. Add the labels' file to the command, or name the columns with "
            "--label, --id and --label-id. If there are none yet, `recallwatch sample` picks the rows to label first."
        )

    def narrow(option: str, question: str, names: list[str], least: float = 0) -> list[Pairing]:
        strengths: dict[str, float] = {}
        for name, pairing in zip(names, found, strict=True):
            strengths[name] = max(strengths.get(name, 0), pairing.strength)
        chosen = chooser.choose(option, question, strengths, least)
        return [pairing for name, pairing in zip(names, found, strict=True) if name == chosen]

    rivals, reviews = _rivals(found, outputs[0]), None
    listings = [pairing for pairing in rivals if pairing.lists_positives]
    if len(rivals) == 2 and len(listings) == 1:
        [other] = [pairing for pairing in rivals if pairing is not listings[0]]
        if _covers_only_flagged(other, outputs[0]):
            rivals, reviews = listings, other
    if reviews or len(rivals) > 1:  # a table's name is then no reason to prefer it
        chosen = chooser.choose("labels", _WHICH_TABLE, {pairing.table.name: 0 for pairing in rivals})
        found = [pairing for pairing in found if pairing.table.name == chosen]
    found = narrow("labels", _WHICH_TABLE, [pairing.table.name for pairing in found])
    name = found[0].table.name
    if found[0].ids:
        ids = [pairing.ids or ("", "") for pairing in found]
        found = narrow("label-id", f"Which column of {name} names the prediction?", [theirs for _, theirs in ids])
        ids = [pairing.ids or ("", "") for pairing in found]
        found = narrow("id", f"Which column of {predictions.name} is its id?", [ours for ours, _ in ids])
    labels = [pairing.label for pairing in found]
    elsewhere = "" if found[0].ids else " (If the labels are in another file, add that to the command.)"
    best = narrow("label", f"Which column of {name} is the true outcome?{elsewhere}", labels, _SURE_ENOUGH)[0]
    return replace(best, reviews=reviews)


def joined_by_id(predictions: Candidate, table: Candidate, label: str, chooser: Chooser) -> Pairing:
    """For labels that are known to be in this table. Its `labels` say only which predictions have one."""
    if table is predictions:
        return Pairing(table, None, label, 0, table.sample, pl.repeat(True, len(table.sample), eager=True))
    found: dict[str, Pairing] = {}
    for ours, theirs, affinity in _joins(predictions, table, chooser):
        rows, labels = _joined(predictions, table, ours, theirs, [])
        if joined := share(labels[ANY_ROW]):
            pairing = Pairing(table, (ours.name, theirs.name), label, affinity + joined, rows, labels[ANY_ROW])
            found.setdefault(theirs.name, pairing)
    if not found:
        raise InputError(f"No column of {table.name} holds the ids of {predictions.name}. Name both: --id, --label-id.")
    question = f"Which column of {table.name} names the prediction?"
    return found[chooser.choose("label-id", question, {name: pairing.strength for name, pairing in found.items()})]


def _rivals(found: Sequence[Pairing], output: Output) -> list[Pairing]:
    """The best pairing of each other table that is plainly one of labels."""
    best: dict[str, Pairing] = {}
    for pairing in sorted(found, key=lambda pairing: pairing.strength):
        name, column = pairing.table.name, pairing.table.columns.get(pairing.label)
        if not pairing.ids or pairing.strength < _SURE_ENOUGH or says(name, SPARE_TABLE):
            continue
        is_telling = pairing.lists_positives or output.evidence(pairing.rows, pairing.labels) > 1
        is_named = column is not None and _name_strength(column) >= _NAMED_LABEL
        if is_named or (is_telling and says(name, f"{_LABEL_TABLE} {_EVENT_TABLE}")):
            best[name] = pairing
    return sorted(best.values(), key=lambda pairing: -pairing.strength)


def _covers_only_flagged(pairing: Pairing, output: Output) -> bool:
    """As far as can be told before the decision is known: its rows have the top scores, or one decision."""
    values, is_labelled = pairing.rows[output.columns[-1]], pairing.labels.is_not_null()
    if output.kind == "decision":
        return values.filter(is_labelled).n_unique() == 1
    rank = as_numbers(values).rank() / len(values)
    return share(rank.filter(is_labelled) > 1 - _MOST_FLAG_RATE) > _NEARLY_ALL


def label_table_strength(table: Candidate, predictions: Candidate) -> float:
    shares_id = any(
        column_key(c.name) in map(column_key, predictions.columns) for c in table.having(lambda c: c.says_id)
    )
    named = max((_name_strength(column) for column in table.having(lambda column: column.is_category)), default=0)
    return 9 if table is predictions else named + shares_id + 2 * says(table.name, f"{_LABEL_TABLE} {_EVENT_TABLE}")


def _name_strength(column: Column) -> float:
    if column.name.lower() == "label":
        return 4.5
    if column.says(_LABEL) and not column.says("source by type id"):
        return _NAMED_LABEL
    return 1 if column.says(_MAYBE_LABEL) else 0


def _pairings(predictions: Candidate, outputs: list[Output], table: Candidate, chooser: Chooser) -> Iterator[Pairing]:
    wanted = chooser.given.get("label")
    if wanted is None:
        columns = table.having(lambda column: column.is_category and not says_decision(column))
        columns += [] if table is predictions else table.having(says_decision)
        columns = sorted(columns, key=lambda column: -_name_strength(column))[:_MOST_LABELS]
    else:
        columns = table.having(lambda column: column_key(column.name) == column_key(wanted))
    if table is predictions:
        yield from _labels(table, None, table.sample, table.sample, columns, outputs, 0, wanted)
        return
    for ours, theirs, affinity in _joins(predictions, table, chooser):
        others = [column for column in columns if column is not theirs]
        rows, labels = _joined(predictions, table, ours, theirs, others)
        joined = rows[ours.name].filter(labels[ANY_ROW]).n_unique()
        # Of the sampled predictions, as many should join as the smaller table allows, give or take retention.
        possible = ours.n_distinct * min(1, table.n_rows / predictions.n_rows)
        if joined and joined >= 0.05 * possible:
            strength = affinity + 2 * says(table.name, _LABEL_TABLE) + min(joined / possible, 1)
            yield from _labels(table, (ours.name, theirs.name), rows, labels, others, outputs, strength, wanted)


def _labels(
    table: Candidate,
    ids: tuple[str, str] | None,
    rows: pl.DataFrame,
    labels: pl.DataFrame,
    columns: list[Column],
    outputs: list[Output],
    strength: float,
    wanted: str | None,
) -> Iterator[Pairing]:
    def evidence(values: pl.Series) -> float:
        return max(output.evidence(rows, values) for output in outputs)

    outcomes = {} if wanted else _outcomes(outputs, columns)
    if outcomes:
        flags = Output("scores", tuple(outcomes.values()), 0)
        yield Pairing(table, ids, flags.name, strength + 9, rows, flags.decisions(labels), outcomes)
        return
    is_sparse = ids is not None and share(labels[ANY_ROW]) < 0.5
    is_binary = all(output.kind == "score" for output in outputs)
    has_classes = False
    for column in columns:
        values, named = labels[column.name], _name_strength(column)
        if column.n_distinct == 1 and not (named or wanted):
            continue
        # What follows from the score alone is a decision, however well it is "predicted".
        if not (wanted or named >= _NAMED_LABEL) and any(output.determines(rows, values) for output in outputs):
            continue
        shown = evidence(labels[ANY_ROW] if is_sparse and column.n_distinct == 1 else values)
        too_many = 1.5 * (is_binary and len(column.classes) > 4 and named < _NAMED_LABEL)
        # Features beside the score are often what it was made from, so there the data alone is never sure.
        shown *= 1 if ids or named else 0.6
        has_classes |= named >= _NAMED_LABEL or shown > 1 or column.n_distinct == 1
        yield Pairing(table, ids, column.name, strength + named + shown - too_many, rows, values)
    if is_sparse and (wanted == ANY_ROW or not (wanted or has_classes)):
        listed = labels[ANY_ROW]
        yield Pairing(table, ids, ANY_ROW, strength + says(table.name, _EVENT_TABLE) + evidence(listed), rows, listed)


def _outcomes(outputs: list[Output], columns: list[Column]) -> dict[str, str]:
    """Each class's own column of 0 and 1, where there is one for every column of scores."""
    flags = [column for column in columns if column.numbers is not None and column.is_flag]
    for output in outputs:
        if output.kind != "scores":
            continue
        found = {}
        for score, stem in zip(output.columns, stems(output.columns), strict=True):
            if flag := named_for(score, flags) or named_for(stem, flags):
                found[stem] = flag
        if len({flag.name for flag in found.values()}) == len(output.columns) and sum_to_one(
            [flag.sample for flag in found.values()]
        ):
            return {stem: flag.name for stem, flag in found.items()}
    return {}


def _joins(predictions: Candidate, table: Candidate, chooser: Chooser) -> list[tuple[Column, Column, float]]:
    """The likeliest pairs of id columns, each with the strength that its names give it."""

    def candidates(side: Candidate, option: str) -> list[Column]:
        if option in chooser.given:
            return side.having(lambda column: column_key(column.name) == column_key(chooser.given[option]))
        return side.having(lambda column: column.could_be_id)

    chooser.named("id", list(predictions.columns))
    joins = []
    for ours, theirs in product(candidates(predictions, "id"), candidates(table, "label-id")):
        if (ours.numbers is None) != (theirs.numbers is None):
            continue
        is_bare = words(theirs.name) == {"id"}  # most often the table's own counter
        alike = bool(words(ours.name) & words(theirs.name) - {"id"}) or any(
            says(predictions.name, word) for word in words(theirs.name) - {"id"}
        )
        named = (0.5 if is_bare else 1.5) if words(ours.name) == words(theirs.name) else alike
        # A customer's id may be in both tables too, but the prediction's own repeats least.
        unique = ours.n_distinct > 0.9 * len(ours.filled)
        joins.append((ours, theirs, named + 1.5 * unique - 1.5 + 0.25 * (ours.says_id + theirs.says_id)))
    return sorted(joins, key=lambda join: -join[2])[:_MOST_JOINS]


def same_id(ours: Column, theirs: Column) -> str:
    """SQL that is true where `p` and `l` have the same id."""
    left, right = f"p.{identifier(ours.name)}", f"l.{identifier(theirs.name)}"
    if ours.is_uuid or theirs.is_uuid:
        return f"try_cast({left} AS UUID) = try_cast({right} AS UUID)"
    if ours.sample.dtype.is_numeric() and theirs.sample.dtype.is_numeric():
        return f"{left} = {right}"
    if ours.numbers is not None and theirs.numbers is not None:  # one side may have become 7.0
        return " = ".join(f"regexp_replace({side}::VARCHAR, '[.,]0$', '')" for side in (left, right))
    return f"{left}::VARCHAR = {right}::VARCHAR"


def _joined(
    predictions: Candidate, table: Candidate, ours: Column, theirs: Column, columns: list[Column]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    connection = table.workspace.connection
    connection.register("sampled_ids", pl.DataFrame([ours.sample]).with_row_index("sampled row"))
    picked = "".join(f", l.{identifier(column.name)}::VARCHAR AS {identifier(column.name)}" for column in columns)
    matches = connection.sql(
        f"""SELECT p."sampled row", true AS {identifier(ANY_ROW)}{picked}
            FROM sampled_ids p JOIN {table.relation} l ON {same_id(ours, theirs)} LIMIT {_MOST_JOINED_ROWS}"""
    ).pl()
    everything = pl.DataFrame({"sampled row": pl.arange(len(ours.sample), dtype=pl.UInt32, eager=True)})
    labels = everything.join(matches, on="sampled row", how="left").with_columns(pl.col(ANY_ROW).fill_null(False))
    return predictions.sample[labels["sampled row"]], labels
