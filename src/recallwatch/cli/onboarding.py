"""`init`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from recallwatch.cli.options import DEFAULT_CONFIG, AsJson, ConfigPath, StorePath
from recallwatch.errors import InputError, RecallwatchError

commands = typer.Typer()


def _answer(help: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="Answers, for when the data leaves a choice open")


def _saved(help: str, metavar: str) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="How text files were saved")


@commands.command()
def init(
    sources: Annotated[
        list[Path] | None,
        typer.Argument(metavar="SOURCE", help="A DuckDB file, data files, globs, folders, or Delta or Iceberg tables."),
    ] = None,
    connection_env: Annotated[
        str | None, typer.Option(metavar="NAME", help="The variable that holds a database's address.")
    ] = None,
    config: ConfigPath = DEFAULT_CONFIG,
    store: StorePath = None,
    monitor: Annotated[str | None, typer.Option(metavar="NAME", help="The name of the new monitor.")] = None,
    timezone: Annotated[str, typer.Option(metavar="ZONE", help="Where a day begins and ends.")] = "UTC",
    as_json: AsJson = False,
    predictions: Annotated[str | None, _answer("The table or file of predictions.", "NAME")] = None,
    labels: Annotated[str | None, _answer("The table or file of labels.", "NAME")] = None,
    id: Annotated[str | None, _answer("The predictions' id.")] = None,
    time: Annotated[str | None, _answer("When a prediction was made.")] = None,
    score: Annotated[str | None, _answer("The score, or one for each class with commas between.")] = None,
    decision: Annotated[str | None, _answer("The logged decision.")] = None,
    version: Annotated[str | None, _answer("The model's version.")] = None,
    segment: Annotated[list[str] | None, _answer("A column to slice by. Repeatable.")] = None,
    label: Annotated[str | None, _answer("The true outcome.")] = None,
    label_id: Annotated[str | None, _answer("The prediction that a label belongs to.")] = None,
    label_time: Annotated[str | None, _answer("When a label became known.")] = None,
    reviewer: Annotated[str | None, _answer("Who gave a label, where several people vote.")] = None,
    label_weight: Annotated[str | None, _answer("How many rows a label stands for.")] = None,
    holdout: Annotated[str | None, _answer("What marks the flagged rows that were let through.")] = None,
    positive: Annotated[str | None, _answer("The class that the model looks for.", "VALUE")] = None,
    negative: Annotated[str | None, _answer("The other class.", "VALUE")] = None,
    live_version: Annotated[str | None, _answer("The version whose decisions are used.", "VALUE")] = None,
    threshold: Annotated[float | None, _answer("The lowest score that is flagged.", "T")] = None,
    match: Annotated[str | None, _answer("Where ids recur: preceding or within.", "HOW")] = None,
    wait_days: Annotated[int | None, _answer("The days until labels are complete.", "DAYS")] = None,
    encoding: Annotated[str, _saved("Such as cp1252 or utf-16.", "NAME")] = "utf-8",
    delimiter: Annotated[str | None, _saved("The character between fields, or 'tab'.", "CHAR")] = None,
    decimal: Annotated[str | None, _saved("The decimal mark: '.' or ','.", "CHAR")] = None,
    date_format: Annotated[str | None, _saved("dmy, mdy, ymd or a strptime pattern.", "FORMAT")] = None,
    sheet: Annotated[str | None, _saved("Of a workbook that has several.", "NAME")] = None,
) -> None:
    """Look at your predictions and labels, and write a commented configuration."""
    config = config.absolute()
    _refuse_existing(config)
    if not (sources or connection_env):
        raise InputError("Name a SOURCE, or a database with --connection-env. See --help.")

    from pydantic import TypeAdapter, ValidationError

    from recallwatch.cli.output import print_json, print_table, print_text
    from recallwatch.config.base import Zone
    from recallwatch.config.files import FileFormat
    from recallwatch.config.load import describe
    from recallwatch.config.secrets import VariableName
    from recallwatch.onboarding.chooser import Chooser
    from recallwatch.onboarding.draft import toml_value
    from recallwatch.onboarding.proposal import propose

    try:
        saved = {"encoding": encoding, "delimiter": delimiter, "decimal": decimal, "date_format": date_format}
        format = FileFormat.model_validate(saved | {"sheet": sheet})
        TypeAdapter(VariableName | None).validate_python(connection_env)
        TypeAdapter(Zone).validate_python(timezone)
    except ValidationError as error:
        raise InputError(describe(error)) from None
    answers = {
        "monitor": monitor, "store": store, "predictions": predictions, "labels": labels, "id": id, "time": time,
        "score": score, "decision": decision, "version": version, "label": label, "label-id": label_id,
        "label-time": label_time, "positive": positive, "negative": negative, "live-version": live_version,
        "threshold": threshold, "wait-days": wait_days, "match": match,
        "label-weight": label_weight, "holdout": holdout, "reviewer": reviewer,
    }  # fmt: skip
    given = {option: str(answer) for option, answer in answers.items() if answer is not None}
    chooser = Chooser(given, _ask if sys.stdin and sys.stdin.isatty() else None)
    draft = propose(sources or (), config.parent, chooser, format, timezone, segment or (), connection_env)
    _write(config, draft.toml())

    flag = "" if config == DEFAULT_CONFIG.absolute() else f" --config {shlex.quote(str(config))}"
    steps = [f"recallwatch {command}{flag}" for command in ("backfill", "report")]
    if as_json:
        settings = {setting.path: setting.value for setting in draft.chosen()}
        print_json(
            {"config": config, "monitor": draft.name, "settings": settings, "findings": draft.findings, "next": steps}
        )
    else:
        rows = [(setting.path, toml_value(setting.value), setting.reason) for setting in draft.chosen()]
        print_table(f"Monitor {draft.name}", ["Setting", "Chosen", "Note"], rows)
        for finding in draft.findings:
            print_text(finding)
        print_text(f"\nWrote {config}.")
    if draft.trouble:
        raise InputError(f"{config.name} needs an edit before it will run. {draft.trouble}")
    if not as_json:
        print_text("Check the time zone, then run:\n" if timezone == "UTC" else "Next, run:\n")
        print_text("\n".join(f"  {step}" for step in steps), "bold")


def _ask(question: str, prompt: str) -> str:
    from recallwatch.cli.output import print_text

    print_text(question, stderr=True)
    return str(typer.prompt(prompt, err=True))


def _refuse_existing(config: Path) -> None:
    if config.exists() or config.is_symlink():
        raise InputError(
            f"{config} already exists, and init never overwrites. Pass --config with another path, or move it."
        ) from None


def _write(config: Path, text: str) -> None:
    try:
        config.parent.mkdir(parents=True, exist_ok=True)
        with config.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError as error:
        _refuse_existing(config)
        raise InputError(f"{error.filename} is not a folder. Pass --config with another path.") from None
    except OSError as error:
        raise RecallwatchError(f"Cannot write {config}: {error.strerror}. Pass --config with another path.") from None
