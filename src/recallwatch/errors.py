"""Errors that are shown to the user as one message, with no traceback."""

from collections.abc import Iterable
from datetime import date
from difflib import get_close_matches


class RecallwatchError(Exception):
    """The work failed. The message names the cause and the cure."""

    exit_status = 1


class InputError(RecallwatchError):
    """The command line, the configuration or the input's shape is wrong, so a retry cannot help."""

    exit_status = 2


class DayRefused(InputError):
    """The day on the command line is out of range. Nothing is wrong with the monitoring, so nobody is paged."""


class NeedsMoreMemory(RecallwatchError):
    """A monitor that had only a share of `memory` is tried again with all of it."""


class SourcesChanged(RecallwatchError):
    """Two readings of a source may have seen different rows. Reading it again from the start can help."""

    def __init__(self, source: object) -> None:
        super().__init__(source)
        self.source = source

    def __str__(self) -> str:
        return f"{self.source} changed while it was being read. Try again once it has been written."


def refuse_reversed(first: date | None, last: date | None) -> None:
    if first and last and first > last:
        raise InputError(f"--from {first} is after --to {last}. Swap them.")


def listing(values: Iterable[object], most: int = 12) -> str:
    shown = [repr(value) for value in values]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more or "none"


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence offering the nearest known name, with a leading space, or nothing."""
    nearest = get_close_matches(name, list(known), n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
