"""The `recallwatch` command. Commands import their libraries when called, so that starting is quick."""

import io
import sys
from typing import Annotated

import typer

from recallwatch.cli import alerting, decisions, demo, onboarding, operations, reporting, responding, running
from recallwatch.cli.process import log_to_stderr, tune_process
from recallwatch.errors import RecallwatchError

app = typer.Typer(
    help="Monitor classification models in production, and page when recall or calibration drifts.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # these would print local variables, which may hold secrets
)
for group in (demo, onboarding, running, alerting, responding, operations, reporting, decisions):
    app.add_typer(group.commands)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"recallwatch {version('recallwatch')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # the process is this command's own
        tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a value that the locale cannot spell is no reason to fail
    log_to_stderr()
    try:
        app(arguments, prog_name="recallwatch")
    except RecallwatchError as error:
        from recallwatch.cli.output import print_text

        print_text(f"Error: {error}", "red", stderr=True)
        sys.exit(error.exit_status)
