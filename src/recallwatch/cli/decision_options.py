"""The options that say what a decision tool works on: one file, or a monitor's window."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from datetime import date
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from recallwatch.cli.options import DEFAULT_CONFIG, day_option
from recallwatch.errors import InputError

_COLUMNS, _FORMAT, _WINDOW = "Columns of a file", "How a text file was saved", "A monitor's window"
_BY_CLASS = (
    "--scores",
    "--outcomes",
    "--decisions",
    "--aliases",
    "--thresholds",
    "--costs",
    "--against-scores",
    "--against-thresholds",
)
_WINDOW_OPTIONS = {
    "config": "--config",
    "store": "--store",
    "monitor": "--monitor",
    "first": "--from",
    "last": "--to",
    "days": "--days",
}


def _in(panel: str | None, name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel=panel, show_default=False)


def _day(name: str, help: str) -> Any:
    option = day_option(name, help)
    option.rich_help_panel = _WINDOW
    return option


Text = str | None
Texts = list[str] | None


@dataclass(frozen=True)
class Given:
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE", help="Data files, or a Delta or Iceberg table. Leave it out to work on a monitor."
        ),
    ] = None
    threshold: Annotated[float | None, _in(None, "--threshold", "T", "Flag a row at this score or above.")] = None
    thresholds: Annotated[Texts, _in(None, "--thresholds", "CLASS=T", "Or one for each class or tag.")] = None
    beta: Annotated[float | None, _in(None, "--beta", "B", "For F-beta: the monitor's, or 2.")] = None
    cost_fp: Annotated[float | None, _in(None, "--cost-fp", "COST", "What a false positive costs.")] = None
    cost_fn: Annotated[float | None, _in(None, "--cost-fn", "COST", "What a false negative costs.")] = None
    costs: Annotated[Texts, _in(None, "--costs", "CLASS=FP,FN", "The two costs of one class or tag.")] = None
    segments: Annotated[Texts, _in(None, "--segment", "COL", "Also each slice of this column. Repeatable.")] = None

    label: Annotated[Text, _in(_COLUMNS, "--label", "COL", "The true class.")] = None
    outcomes: Annotated[Texts, _in(_COLUMNS, "--outcomes", "CLASS=COL", "Or a 0/1 column for each class.")] = None
    task: Annotated[Text, _in(_COLUMNS, "--task", "TASK", "multilabel, if the rows do not show it.")] = None
    score: Annotated[Text, _in(_COLUMNS, "--score", "COL", "A binary model's score.")] = None
    scores: Annotated[Texts, _in(_COLUMNS, "--scores", "CLASS=COL", "Or a score for each class, or one COL.")] = None
    low_is_positive: Annotated[bool | None, _in(_COLUMNS, "--low-is-positive", "", "Low scores flag a row.")] = None
    decision: Annotated[Text, _in(_COLUMNS, "--decision", "COL", "The decision that was made.")] = None
    decisions: Annotated[Texts, _in(_COLUMNS, "--decisions", "TAG=COL", "Or a 0/1 column for each tag.")] = None
    confidence: Annotated[Text, _in(_COLUMNS, "--confidence", "COL", "The probability of that decision.")] = None
    positive: Annotated[Text, _in(_COLUMNS, "--positive", "VALUE", "The class that the model looks for.")] = None
    negative: Annotated[Text, _in(_COLUMNS, "--negative", "VALUE", "The other class.")] = None
    flag: Annotated[Text, _in(_COLUMNS, "--flag", "VALUE", "The decision that flags a row, such as block.")] = None
    abstain: Annotated[Texts, _in(_COLUMNS, "--abstain", "VALUE", "A decision that is no answer. Repeatable.")] = None
    ignore: Annotated[Texts, _in(_COLUMNS, "--ignore", "VALUE", "A label that is no class. Repeatable.")] = None
    reviewer: Annotated[Text, _in(_COLUMNS, "--reviewer", "COL", "Who gave the label. Needs --id.")] = None
    classes: Annotated[Texts, _in(_COLUMNS, "--classes", "CLASS", "A class that the model can answer. Repeatable.")] = (
        None
    )
    aliases: Annotated[Texts, _in(_COLUMNS, "--aliases", "VALUE=CLASS", "Other ways to write a class.")] = None
    score_type: Annotated[Text, _in(_COLUMNS, "--score-type", "TYPE", "probability (default), logit or rank.")] = None
    amount: Annotated[Text, _in(_COLUMNS, "--amount", "COL", "What a miss loses, for recall by amount.")] = None
    top_k: Annotated[int | None, _in(_COLUMNS, "--top-k", "K", "For top-k accuracy. Needs --scores.")] = None
    weight: Annotated[Text, _in(_COLUMNS, "--weight", "COL", "Sample weights.")] = None
    label_weight: Annotated[Text, _in(_COLUMNS, "--label-weight", "COL", "One over the chance of a label.")] = None
    sampling: Annotated[Text, _in(_COLUMNS, "--sampling", "HOW", "auto (default), or random for a fair sample.")] = None
    id: Annotated[Texts, _in(_COLUMNS, "--id", "COL", "The id: repeats then count once. Repeatable.")] = None
    time: Annotated[Text, _in(_COLUMNS, "--time", "COL", "When the prediction was made.")] = None
    label_time: Annotated[Text, _in(_COLUMNS, "--label-time", "COL", "When the label came.")] = None
    version: Annotated[Text, _in(_COLUMNS, "--version", "COL", "The model's version.")] = None
    live_version: Annotated[Texts, _in(_COLUMNS, "--live-version", "NAME", "The one that counts. Repeatable.")] = None
    timezone: Annotated[Text, _in(_COLUMNS, "--timezone", "ZONE", "Where a day begins. Default: UTC.")] = None

    encoding: Annotated[Text, _in(_FORMAT, "--encoding", "NAME", "Such as cp1252 or utf-16.")] = None
    delimiter: Annotated[Text, _in(_FORMAT, "--delimiter", "CHAR", "The character between fields, or tab.")] = None
    decimal: Annotated[Text, _in(_FORMAT, "--decimal", "CHAR", "The decimal mark.")] = None
    date_format: Annotated[Text, _in(_FORMAT, "--date-format", "FORMAT", "dmy, mdy, ymd or a pattern.")] = None
    sheet: Annotated[Text, _in(_FORMAT, "--sheet", "NAME", "Of a workbook that has several.")] = None

    config: Annotated[Path | None, _in(_WINDOW, "--config", "PATH", f"Default: {DEFAULT_CONFIG}.")] = None
    store: Annotated[Path | None, _in(_WINDOW, "--store", "PATH", "Use this store instead.")] = None
    monitor: Annotated[Texts, _in(_WINDOW, "--monitor", "NAME", "Needed when there are several.")] = None
    first: Annotated[date | None, _day("--from", "The first day.")] = None
    last: Annotated[date | None, _day("--to", "The last day. Default: the latest whose labels are complete.")] = None
    days: Annotated[int | None, _in(_WINDOW, "--days", "N", "How many days. Default: 28.")] = None

    def data(self, *, to_label: bool = False) -> Any:
        """The file's path, or the monitor's window."""
        if self.file:
            for key, name in _WINDOW_OPTIONS.items():
                if getattr(self, key) is not None:
                    raise InputError(f"{name} is for a monitor's window, but a file is named. Leave one of them out.")
            return self.file
        from recallwatch.analysis.window import window

        if self.config is None and not DEFAULT_CONFIG.exists():
            raise InputError(f"Name a file, or pass --config: there is no {DEFAULT_CONFIG} here. See --help.")
        if len(set(self.monitor or ())) > 1:
            raise InputError("This works on one monitor at a time. Give --monitor once.")
        chosen = self.monitor[0] if self.monitor else None
        config = self.config or DEFAULT_CONFIG
        return window(
            config, chosen, first=self.first, last=self.last, days=self.days, store=self.store, to_label=to_label
        )

    def keywords(self) -> dict[str, Any]:
        if (self.cost_fp is None) != (self.cost_fn is None):
            raise InputError("--cost-fp and --cost-fn go together. Give both.")
        costs: dict[str, object] = {} if self.cost_fp is None else {"fp": self.cost_fp, "fn": self.cost_fn}
        for name, both in _pairs(self.costs, "--costs", "CLASS=FP,FN").items():
            costs[name] = dict(zip(("fp", "fn"), both.split(",", 1), strict=False))
        skipped = {"file", "thresholds", "cost_fp", "cost_fn", *_WINDOW_OPTIONS}
        scores = self.scores or []
        is_one_column = len(scores) == 1 and "=" not in scores[0]
        return {field.name: getattr(self, field.name) for field in fields(self) if field.name not in skipped} | {
            "scores": scores[0] if is_one_column else by_class(scores, "--scores"),
            "outcomes": by_class(self.outcomes, "--outcomes"),
            "aliases": _pairs(self.aliases, "--aliases", "VALUE=CLASS") or None,
            "decisions": by_class(self.decisions, "--decisions"),
            "threshold": one_or_each(self.threshold, self.thresholds, "--threshold"),
            "costs": costs or None,
        }


def one_or_each(one: float | None, pairs: Texts, name: str) -> Any:
    if one is not None and pairs:
        raise InputError(f"{name} and {name}s are given together. Keep one of them.")
    return _pairs(pairs, f"{name}s", "CLASS=T") or one


def _pairs(pairs: Texts, name: str, form: str) -> dict[str, str]:
    # A class may hold the sign, as in "<=50K", more plausibly than a column does.
    split = [pair.rpartition("=")[::2] for pair in pairs or ()]
    for pair, (class_name, given) in zip(pairs or (), split, strict=True):
        if not class_name or not given:
            raise InputError(f"{name} {pair!r} lacks one of its two parts. Write it as {name} {form}.")
    return dict(split)


def by_class(pairs: Texts, name: str) -> dict[str, str] | None:
    if not pairs:
        return None
    columns = _pairs(pairs, name, "CLASS=COLUMN")
    if len(columns) < max(len(pairs), 2):
        raise InputError(f"{name} needs two or more classes, each named once. Write CLASS=COLUMN for each.")
    return columns


class SeveralValues(typer.core.TyperCommand):
    """Lets `--scores a=x b=y` stand for `--scores a=x --scores b=y`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        for argument in args:
            follows_a_pair = len(spread) > 1 and spread[-2] in _BY_CLASS
            if follows_a_pair and "=" in argument and not argument.startswith("--") and not Path(argument).exists():
                spread.append(spread[-2])
            spread.append(argument)
        return super().parse_args(ctx, spread)


def takes_input(*without: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the options of `Given`, less those named, gathered into its first parameter."""
    shared = [p.replace(kind=Parameter.KEYWORD_ONLY) for p in signature(Given).parameters.values()]
    shared = [parameter for parameter in shared if parameter.name not in without]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def gathered(**values: Any) -> None:
            command(Given(**{parameter.name: values.pop(parameter.name) for parameter in shared}), **values)

        own = [p.replace(kind=Parameter.KEYWORD_ONLY) for p in list(signature(command).parameters.values())[1:]]
        gathered.__signature__ = signature(command).replace(parameters=[*own, *shared])  # type: ignore[attr-defined]
        gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared)}
        return gathered

    return decorate
