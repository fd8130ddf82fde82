"""Which columns hold a classifier's scores, decisions and labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from recallwatch.config import VERSION_SEGMENT, Monitor
from recallwatch.sources.aliasing import aliased, by_merged_class, merged_score
from recallwatch.sources.binding import (
    Binding,
    bind_clock,
    bind_segments,
    existing_labels,
    label_exists,
    score_role,
)
from recallwatch.sources.classifier_columns import DEFAULT_ID, Names, find_names, refuse_incomplete
from recallwatch.sources.clock import Clock, Horizon
from recallwatch.sources.ids import NO_IDS, bind_ids
from recallwatch.sources.input_columns import bind_input, find_inputs
from recallwatch.sources.opening import open_source
from recallwatch.sources.score_forms import turned_sql, with_class_scores
from recallwatch.sources.several_tags import refuse_lists, refuse_several_outcomes
from recallwatch.sources.tables import Table, Wanted, select_sql
from recallwatch.sources.tag_columns import TagColumn, bind_flags, bind_lists, holds_lists, truth_as_number
from recallwatch.sources.workspace import Workspace
from recallwatch.sql import identifier, literal, statement
from recallwatch.tallies.batch import segment_columns
from recallwatch.tallies.classes import UNCLEAR
from recallwatch.tallies.label_weights import LABEL_WEIGHT, SAMPLING_WEIGHT
from recallwatch.tallies.votes import REVIEWER


@dataclass(frozen=True, kw_only=True)
class ClassifierBinding(Binding):
    """`predictions` also selects `score_<i>`, `decision`, `weight` and `amount`, where the monitor has them."""

    # For messages, as the source spells them.
    score_names: list[str]
    decision_name: str | None
    label_name: str
    # The column for each further one that was asked for: `extra_<i>`, or `label_extra_<i>` if only the labels have it.
    extra: dict[str, str]
    tags: dict[str, TagColumn]  # of a multi-label model: `label`, and `decision` if that is logged
    inputs: dict[str, str]  # `input_<i>` for each of the monitor's. Batches leave them out: see drawn_inputs.py

    @property
    def draw(self) -> str:
        """SQL for a hash that tells predictions apart. With an id, it spares the fold from reading their inputs."""
        identity = [*self.ids.columns, self.clock.column, *filter(None, [self.version])]
        identity += [name for name in ("score_0",) if name in self.prediction_columns]  # for rows whose id is NULL
        return f"hash(hash({', '.join(identity if self.ids.names else self.prediction_columns)}))"

    def joined(self, predictions: str = "true", labels: str = "true") -> str:
        left = f"(FROM ({self.predictions}) WHERE {predictions})"
        if self.paired_by_row and not self.label_clock:
            return left
        if self.paired_by_row:
            exists = label_exists(self.label_clock, self.horizon)
            hidden = ", ".join(f"CASE WHEN {exists} THEN {name} END AS {name}" for name in ("label", "label_at"))
            return f"(SELECT * REPLACE ({hidden}) FROM {left})"
        right = f"(FROM ({self.labels}) WHERE {labels})"
        if self.monitor.labels.match == "id" or not self.label_clock:
            return f"{left} LEFT JOIN {right} USING ({self.ids.listed})"
        return self._joined_by_time(left, right, self.label_clock)

    def _joined_by_time(self, left: str, right: str, label_clock: Clock) -> str:
        alike = self.clock.zoned == label_clock.zoned
        made, known = (clock.column if alike else clock.local for clock in (self.clock, label_clock))
        if self.monitor.labels.match == "within":
            if label_clock.type == "DATE":  # then whole days count, from the prediction's own
                made = f"({made})::DATE"
            same_ids = " AND ".join(f"p.{name} = l.{name}" for name in self.ids.columns)
            parts = {
                "same_ids": same_ids,
                "made": made,
                "known": known,
                "hours": 24 * (self.monitor.labels.wait_days or 0),
            }
            return statement("within", left=left, right=right, ids=self.ids.listed, **parts)
        if label_clock.type == "DATE":  # a label with only a date follows every prediction of that date
            known = f"{known} + INTERVAL 1 DAY - INTERVAL 1 MICROSECOND"
        sides = {"left": left, "right": right, "all": self.predictions}
        return statement("preceding", **sides, ids=self.ids.listed, day=self.clock.local, made=made, known=known)


def bind_classifier(
    workspace: Workspace, monitor: Monitor, horizon: Horizon, extra: Mapping[str, Wanted] | None = None
) -> ClassifierBinding:
    """A monitor's two sources. `extra` names more columns to carry along with each prediction."""
    given, labelled = monitor.predictions, monitor.labels
    left, right = open_source(workspace, given, "predictions"), open_source(workspace, labelled, "labels")
    monitor = with_class_scores(left, monitor)
    is_one_place = left.place == right.place
    if is_one_place:  # a text file is then typed once, for both
        right.roles = left.roles
    # With no id, a label can only belong to the prediction in its own row.
    has_ids = given.is_set("id") or labelled.is_set("id") or left.has(DEFAULT_ID[0])
    names = find_names(left, right, monitor, has_ids=has_ids or not is_one_place)
    refuse_incomplete(left, right, monitor, names)
    return _bind(left, right, monitor, horizon, names, extra or {}, paired_by_row=not names.ids)


def bind_labelled_rows(table: Table, monitor: Monitor, extra: Mapping[str, Wanted]) -> ClassifierBinding:
    """One table in which each row has its own label, as a decision tool is given it."""
    monitor = with_class_scores(table, monitor)
    names = find_names(table, table, monitor, has_ids=monitor.predictions.is_set("id"))
    return _bind(table, table, monitor, Horizon.unlimited(), names, extra, paired_by_row=True)


def _bind(
    left: Table,
    right: Table,
    monitor: Monitor,
    horizon: Horizon,
    names: Names,
    extra: Mapping[str, Wanted],
    *,
    paired_by_row: bool,
) -> ClassifierBinding:
    holders = {name: right if right.has(name) and not left.has(name) else left for name in extra}
    as_scores = score_role(monitor.predictions.score_type)  # another model's scores are of the same type as ours
    extra_names = {
        name: holders[name].require(name, wanted.setting, as_scores if wanted.role == "probability" else wanted.role)
        for name, wanted in extra.items()
    }
    weigher, weight_name = right, monitor.labels.weight
    if weight_name:  # whoever picks rows for labelling may log the weight with the prediction
        weigher = left if left.has(weight_name) and not right.has(weight_name) else right
        weight_name = weigher.require(weight_name, "labels.weight", "number")
    taken: dict[str, Sequence[str | None]] = {
        "the id": names.ids,
        "the time of the prediction": [names.time],
        "the model's output": [*names.scores, names.decision, *names.decisions.values()],
        "the label": [names.label, *names.outcomes.values()] if left.place == right.place else [],
    }
    input_names = find_inputs(left, monitor, taken)
    for table in dict.fromkeys([left, right]):
        table.load()

    # A day's fingerprint is of these columns in this order, so a new one goes last.
    ids, predicted, labelled = bind_ids(left, names.ids, right, names.label_ids) if names.ids else (NO_IDS, {}, {})
    clock = Clock('"at"', "DATE", monitor.timezone)
    if names.time:
        clock, time = bind_clock(left, names.time, "predictions.time", clock.column)
        predicted |= time
    score_names = _score_names_by_class(names.scores, monitor)
    scores = [merged_score([left.number(name, "a score") for name in group], monitor) for group in score_names]
    predicted |= {f"score_{i}": score for i, score in enumerate(scores)}
    single_precision = any(left.types[name] == "FLOAT" for name in names.scores)
    if names.scores and monitor.predictions.low_is_positive:
        score_type = monitor.predictions.score_type
        predicted["score_0"] = turned_sql(predicted["score_0"], score_type, single_precision=single_precision)
    predicted |= bind_segments(left, names.segments)
    tags = _bind_tags(left, right, monitor, names) if monitor.kind == "multilabel" else {}
    if "task" not in monitor.model_fields_set:
        _refuse_tags(left, right, monitor, names, scores)
    if "decision" in tags:
        predicted["decision"] = tags["decision"].sql
    elif names.decision:
        predicted["decision"] = aliased(left, left.value(names.decision, "predictions.decision"), monitor)
    if names.weight:
        predicted["weight"] = left.number(names.weight, "predictions.weight")
    labelled["label"] = tags["label"].sql if tags else aliased(right, _label_sql(right, names, monitor), monitor)
    extra_columns = {}
    for position, (name, wanted) in enumerate(extra.items()):
        side, column = (
            (predicted, f"extra_{position}") if holders[name] is left else (labelled, f"label_extra_{position}")
        )
        extra_columns[name], side[column] = column, holders[name].as_wanted(extra_names[name], wanted)
    label_clock = None
    if names.label_time:
        label_clock, label_time = bind_clock(right, names.label_time, "labels.time", "label_at")
        labelled |= label_time
    if names.reviewer:
        labelled[REVIEWER] = f"{right.value(names.reviewer, 'labels.reviewer')}::VARCHAR"
    if names.holdout:
        predicted["holdout"] = _holdout_sql(left, names.holdout, monitor.predictions.holdout_value)
    if weight_name:
        side, column = (labelled, LABEL_WEIGHT) if weigher is right else (predicted, SAMPLING_WEIGHT)
        side[column] = weigher.number(weight_name, "labels.weight")
    if names.amount:
        predicted["amount"] = f"{left.number(names.amount, 'predictions.amount')}::DOUBLE"
    inputs = {name: f"input_{position}" for position, name in enumerate(input_names)}
    bound_inputs = {name: bind_input(left, column) for name, column in input_names.items()}
    predicted |= {inputs[name]: each.sql for name, each in bound_inputs.items()}

    return ClassifierBinding(
        workspace=left.workspace,
        monitor=monitor,
        horizon=horizon,
        prediction_table=left,
        label_table=right,
        predictions=select_sql(predicted | labelled if paired_by_row else predicted, left.relation),
        labels=existing_labels(right, select_sql(labelled, right.relation), label_clock, horizon),
        prediction_columns=list(predicted),
        label_columns=list(labelled),
        ids=ids,
        time_name=names.time,
        clock=clock,
        label_clock=label_clock,
        segment_names=names.segments,
        version=segment_columns(names.segments).get(VERSION_SEGMENT),
        single_precision=single_precision,
        paired_by_row=paired_by_row,
        score_names=[", ".join(group) for group in score_names],
        decision_name=names.decision or ", ".join(names.decisions.values()) or None,
        label_name=names.label or ", ".join(names.outcomes.values()),
        extra=extra_columns,
        tags=tags,
        inputs=inputs,
        own_input_sql={name: each.own_sql for name, each in bound_inputs.items()},
    )


def _score_names_by_class(columns: list[str], monitor: Monitor) -> list[list[str]]:
    """A class has several columns where `aliases` merge classes that are each scored."""
    if not (named := monitor.predictions.scores):
        return [[column] for column in columns]
    return list(by_merged_class(dict(zip(named, columns, strict=True)), monitor).values())


def _bind_tags(left: Table, right: Table, monitor: Monitor, names: Names) -> dict[str, TagColumn]:
    tags, no_tag = monitor.declared_classes, monitor.labels.negative
    bound = {"label": TagColumn("NULL::VARCHAR", tags)}
    if names.outcomes:
        bound["label"] = bind_flags(right, by_merged_class(names.outcomes, monitor), "labels.outcomes")
    elif names.label:
        bound["label"] = bind_lists(right, names.label, tags, no_tag, names.label_time)
    if names.decisions:
        bound["decision"] = bind_flags(left, by_merged_class(names.decisions, monitor), "predictions.decisions")
    elif names.decision:
        bound["decision"] = replace(bind_lists(left, names.decision, tags, no_tag), adds_up=False)
    if monitor.labels.match == "within":  # each event adds its tags
        bound["label"] = replace(bound["label"], adds_up=True)
    tables = {"label": right, "decision": left}
    return {
        side: column if column.marked else replace(column, sql=aliased(tables[side], column.sql, monitor, is_list=True))
        for side, column in bound.items()
    }


def _refuse_tags(left: Table, right: Table, monitor: Monitor, names: Names, scores: list[str]) -> None:
    if names.outcomes:
        outcomes = [right.value(column, "labels.outcomes") for column in names.outcomes.values()]
        are_probabilities = monitor.predictions.scores and monitor.predictions.score_type == "probability"
        refuse_several_outcomes(right, outcomes, left, scores if are_probabilities else [])
    elif names.label and len(scores) != 1 and holds_lists(right, names.label):
        refuse_lists(right, names.label)


def _holdout_sql(table: Table, column: str, value: str | None) -> str:
    if value is None:
        return table.flag(column, "predictions.holdout")
    text = f"{table.value(column, 'predictions.holdout')}::VARCHAR"
    return f"coalesce(lower(trim({text})) = lower(trim({literal(value)})), false)"


def _label_sql(table: Table, names: Names, monitor: Monitor) -> str:
    if names.label:
        return table.value(names.label, "labels.label")
    if names.outcomes:
        return _outcome_sql(names.outcomes)
    # With no column, the table either lists the positives, as chargebacks do, or labels nothing.
    given = monitor.labels
    return literal(given.positive or "1") if given.missing == "negative" else "NULL::VARCHAR"


def _outcome_sql(columns: Mapping[str, str]) -> str:
    """SQL for the class whose column is true, when each class has a column of its own."""
    flags = {  # 0 or 1, and 2 for a value that is neither
        name: f"coalesce({truth_as_number(identifier(column))}, if({identifier(column)} IS NULL, 0, 2))"
        for name, column in columns.items()
    }
    n_set = " + ".join(f"({flag} <> 0)::INT" for flag in flags.values())
    cases = " ".join(f"WHEN {flag} = 1 THEN {literal(name)}" for name, flag in flags.items())
    return f"CASE WHEN {n_set} = 0 THEN NULL WHEN {n_set} > 1 THEN '{UNCLEAR}' {cases} ELSE '{UNCLEAR}' END"
