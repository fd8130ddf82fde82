"""From sources to a draft configuration, step by step."""

import re
import shlex
from collections.abc import Sequence
from math import inf
from pathlib import Path

from recallwatch.config.base import as_list
from recallwatch.config.command_line import SETTING_OF_OPTION, option
from recallwatch.config.files import FileFormat
from recallwatch.config.load import DEFAULT_MEMORY
from recallwatch.config.places import spelled
from recallwatch.errors import InputError, listing
from recallwatch.files.folders import is_pattern
from recallwatch.files.names import column_key
from recallwatch.onboarding import censoring, dating, identity
from recallwatch.onboarding.candidates import Candidate, relative_to_cwd
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.columns import Column, says
from recallwatch.onboarding.discovery import find_paths, find_tables
from recallwatch.onboarding.draft import Draft, Section
from recallwatch.onboarding.given import honour_options, refuse_empty_columns
from recallwatch.onboarding.inputs import set_inputs
from recallwatch.onboarding.label_weights import set_label_weight
from recallwatch.onboarding.lineup import Lineup
from recallwatch.onboarding.outputs import LIKELY, SURE, Output, find_outputs
from recallwatch.onboarding.pairing import ANY_ROW, SPARE_TABLE, Pairing, choose_pairing
from recallwatch.onboarding.reviewing import set_reviewer
from recallwatch.onboarding.segments import set_segments
from recallwatch.onboarding.tagging import find_tagging, set_tags
from recallwatch.onboarding.thresholds import set_logged_threshold
from recallwatch.onboarding.trial import try_draft
from recallwatch.onboarding.two_tables import with_reviews
from recallwatch.sources.workspace import open_workspace

_PREDICTIONS = "prediction pred score scored scoring inference model output forecast decision"
_MONEY = "amount amt revenue price mrr arr balance eur usd gbp"
_GENERIC = f"{_PREDICTIONS} log logs data main warehouse export fct fact stg raw tbl"
_GENERIC += " csv tsv json jsonl ndjson xlsx parquet snappy part gz duckdb db"
# The settings that say how to score a file once, when it has no dates to monitor by.
_EVALUATED = [
    *("label", "outcomes", "positive", "negative", "score", "scores", "confidence", "decision", "score_type"),
    *("task", "decisions", "aliases"),
    *FileFormat.model_fields,
    *("flag", "threshold", "abstain", "ignore", "label_weight"),
]


def propose(
    sources: Sequence[Path],
    folder: Path,
    chooser: Chooser,
    format: FileFormat,
    timezone: str,
    segments: Sequence[str],
    connection_env: str | None = None,
) -> Draft:
    """A configuration, to be kept in `folder`, for the model whose predictions are in `sources`."""
    database, files = find_paths(sources)
    if database and connection_env:
        raise InputError(f"{database} and --connection-env are both databases, and a monitor reads one. Name one.")
    with open_workspace(database, DEFAULT_MEMORY, timezone, connection_env=connection_env, folder=folder) as workspace:
        workspace.leave_no_room_for_batches()
        return _draft(
            find_tables(workspace, format, files, sources, folder, chooser), database, folder, chooser, segments
        )


def _draft(
    tables: list[Candidate], database: Path | None, folder: Path, chooser: Chooser, segments: Sequence[str]
) -> Draft:
    tagging = find_tagging(tables, chooser)
    table, outputs = (tagging.table, []) if tagging else _choose_predictions(tables, chooser)
    refuse_empty_columns(table, chooser.given)
    output, holdouts = None, []
    if tagging:
        pairing = tagging.pairing(chooser)
    else:
        holdouts = censoring.named_holdouts(table, chooser)
        table.set_aside([column for column in holdouts if column_key(column.name) not in map(column_key, segments)])
        pairing = choose_pairing(table, outputs, tables, chooser)
        output = _choose_output(outputs, pairing, chooser)
        if held := [name for name in output.columns if name not in table.columns]:
            raise InputError(f"Column {held[0]!r} cannot be both output and holdout. Name each: --score and --holdout.")
    time = dating.choose_time(table, chooser)

    draft = Draft(folder, chooser.given.get("monitor") or _name(table, database))
    if not (table.file and pairing.table.file):
        draft.set_database(table.workspace)
    if "store" in chooser.given:
        draft.store = draft.plain(Path(chooser.given["store"]).absolute())
    elif database == folder / draft.store:
        draft.store = "recallwatch.duckdb"
    draft.set("monitor", "timezone", table.workspace.timezone, "where a day begins and ends")
    _set_place(draft, "predictions", table)
    _set_place(draft, "labels", pairing.table)
    used = set_tags(draft, tagging, pairing, chooser) if tagging else []
    if output:
        _set_label(draft, pairing)
        used = Lineup(draft, table, output, pairing, chooser).settle()
    censoring.undo_logged_action(draft, table, holdouts)
    set_label_weight(draft, table, pairing, chooser)
    used += filter(None, [draft.value("labels.weight")])
    set_logged_threshold(draft, table, time, chooser)
    if time is None:
        raise _undated(draft, table, pairing)
    draft.set("predictions", "time", time, dating.day_span(table, time))
    used += [time] if pairing.ids else [time, pairing.label, *pairing.outcomes.values()]
    version = identity.set_version(draft, table, used, chooser)
    ids = identity.set_ids(draft, table, pairing, time, version, chooser)
    if (reviewer := set_reviewer(draft, pairing, [theirs for _, theirs in ids], chooser)) and not pairing.ids:
        used.append(reviewer)
    dating.set_label_time(draft, table, pairing, ids, time, chooser)
    used += [version or time, *(ours for ours, _ in ids)]
    set_segments(draft, table, output, time, used, segments)
    set_inputs(draft, table, [*used, *(column.name for column in holdouts)])
    _suggest_extras(draft, table, used)
    _name_whole_lists(draft, table, pairing.table)
    draft = _settle_labelling(draft, table, output, pairing, holdouts, chooser)
    honour_options(draft, chooser.given)
    return draft


def _suggest_extras(draft: Draft, table: Candidate, used: Sequence[str]) -> None:
    if weights := table.having(lambda c: c.says("weight") and c.numbers is not None and c.name not in used):
        draft.suggest("predictions", "weight", weights[0].name, "if rows should count by it")
    if amounts := table.having(lambda c: c.says(_MONEY) and c.within(0, inf)):
        draft.suggest("predictions", "amount", amounts[0].name, "adds recall by amount, and the amount that is missed")
    draft.suggest("monitor", "lag_days", 1, "2 if yesterday's rows are loaded after the daily run")


def _name_whole_lists(draft: Draft, predictions: Candidate, labels: Candidate) -> None:
    """As `label[0]`, a later row's second label would go unseen."""
    for setting in draft.chosen():
        table = {"predictions.decision": predictions, "labels.label": labels}.get(setting.path)
        if (
            table
            and (name := setting.value.removesuffix("[0]")) in table.source.columns
            and name != setting.value
            and not table.source.holds_several(name)
        ):
            draft.set(setting.section, setting.key, name, setting.reason)


def _settle_labelling(
    draft: Draft, table: Candidate, output: Output | None, pairing: Pairing, holdouts: list[Column], chooser: Chooser
) -> Draft:
    """Tries the draft as a run would, and adds what that shows of how rows come by their labels."""
    workspace = table.workspace
    could_block = draft.value("labels.weight") is None and draft.is_binary
    trial = try_draft(draft, workspace, censoring.possible_holdouts(table, draft, holdouts) if could_block else ())
    if could_block and len(trial.counts) and censoring.set_censoring(draft, trial.counts, holdouts, pairing, chooser):
        trial = try_draft(draft, workspace)
    if output and pairing.reviews and not trial.trouble:
        try:
            both = with_reviews(draft, table, output, pairing, pairing.reviews)
            if (of_both := try_draft(both, workspace)).trouble:
                raise InputError(of_both.trouble)
            draft, trial = both, of_both
        except InputError as error:
            draft.findings.append(
                f"{pairing.reviews.table.name} holds reviews of flagged rows alone, and is left out. To use them too, "
                f"set labels.query to a UNION ALL of both tables' id, label and time. Init could not: {error}"
            )
    draft.findings += trial.findings.sentences
    draft.trouble = trial.trouble
    return draft


def _choose_predictions(tables: list[Candidate], chooser: Chooser) -> tuple[Candidate, list[Output]]:
    named = chooser.named("predictions", [table.name for table in tables])
    worded = [column for table in tables for column in table.having(lambda column: column.numbers is None)]
    classes = {column_key(value) for column in worded for value in column.classes}
    found = {table.name: (table, _outputs(table, classes, chooser)) for table in tables if named in (None, table.name)}
    strengths = {
        name: min(outputs[0].strength, 4)
        + 1.5 * says(name, _PREDICTIONS)
        + 3 * bool(table.having(lambda column: column.is_time))
        - 2 * says(name, SPARE_TABLE)
        for name, (table, outputs) in found.items()
        if outputs
    }
    if not strengths:
        shown = "; ".join(f"{name} has {listing(table.columns)}" for name, (table, _) in list(found.items())[:6])
        given = [f"--{key} {chooser.given[key]!r}" for key in ("score", "decision") if key in chooser.given]
        raise InputError(
            f"Found no {' or '.join(given) or 'column of scores or decisions'}. {shown}. "
            "Name the model's output with --score or --decision."
        )
    return found[chooser.choose("predictions", "Which table holds the predictions?", strengths)]


def _outputs(table: Candidate, classes: set[str], chooser: Chooser) -> list[Output]:
    names = {column_key(name): name for name in table.columns}
    score, decision = (chooser.given.get(key) for key in ("score", "decision"))
    if score is not None:
        inside = [
            name
            for name in table.columns
            if column_key(name).startswith((f"{column_key(score)}[", f"{column_key(score)}."))
        ]
        if inside and column_key(score) not in names:
            return [Output("scores" if len(inside) > 1 else "score", tuple(inside), SURE)]
        listed = [score] if column_key(score) in names else score.split(",")
        keys = dict.fromkeys(map(column_key, listed))
        columns = tuple(names[key] for key in keys if key in names)
        return [Output("scores" if len(keys) > 1 else "score", columns, SURE)] if len(columns) == len(keys) else []
    outputs = find_outputs(table, classes)
    if decision is None:
        return outputs
    if column_key(decision) not in names:
        return []
    scores = [output for output in outputs if output.kind != "decision" and output.strength >= LIKELY]
    return scores or [Output("decision", (names[column_key(decision)],), SURE)]


def _choose_output(outputs: list[Output], pairing: Pairing, chooser: Chooser) -> Output:
    by_name = {output.name: output for output in outputs if pairing.ids or output.name != pairing.label}
    if not by_name:
        raise InputError(f"Column {pairing.label!r} cannot be both output and label. Name each: --score and --label.")
    if len(by_name) == 1:
        return next(iter(by_name.values()))
    strengths = {
        name: output.strength + output.evidence(pairing.rows, pairing.labels) for name, output in by_name.items()
    }
    key = "decision" if by_name[max(strengths, key=lambda name: strengths[name])].kind == "decision" else "score"
    return by_name[chooser.choose(key, f"Which column is the model's {key}?", strengths)]


def _name(table: Candidate, database: Path | None) -> str:
    """`fraud` for a table fraud_scores, or for predictions.csv in a folder called fraud."""
    place = table.file or database or Path()
    folders = [folder.name for folder in place.parents if not is_pattern(folder.name)]
    for text in (Path(table.name).name, place.name, *folders[:1]):
        kept = [word for word in re.findall(r"[a-z][a-z\d]+", text.lower()) if not says(word, _GENERIC)]
        if kept:
            return "_".join(kept)
    return "model"


def _set_place(draft: Draft, section: Section, table: Candidate) -> None:
    draft.set(section, "file" if table.file else "table", table.file or table.name, f"{table.n_rows:,} rows")
    for key, value in table.source.format.model_dump(exclude_defaults=True).items():
        draft.set(section, key, value)


def _set_label(draft: Draft, pairing: Pairing) -> None:
    if pairing.label == ANY_ROW:
        draft.set("labels", "label", "", "there is no such column: each row is a positive")
    elif not pairing.outcomes:
        values = sorted(pairing.table.columns[pairing.label].classes)
        draft.set("labels", "label", pairing.label, f"holds {listing(values, 5)}" if values else "")


def _undated(draft: Draft, table: Candidate, pairing: Pairing) -> InputError:
    message = f"{table.name} has no column of dates, and a monitor follows a model from day to day."
    if table.file is None or pairing.ids:
        return InputError(f"{message} It has {listing(table.columns)}. If one is a time, name it with --time.")
    command = ["recallwatch", "evaluate", spelled(relative_to_cwd(table.file))]
    chosen = {setting.path: setting.value for setting in draft.chosen()}
    for key in _EVALUATED:
        given = chosen.get(SETTING_OF_OPTION[key], "")
        name = "--thresholds" if key == "threshold" and isinstance(given, dict) else option(key)
        values = (f"{one}={other}" for one, other in given.items()) if isinstance(given, dict) else as_list(given)
        for value in map(str, values):
            command += [name, value] if value else []
    if chosen.get("predictions.low_is_positive"):
        command.append("--low-is-positive")
    return InputError(
        f"{message} Name the column with --time if there is one. To score the file once:\n\n  {shlex.join(command)}"
    )
