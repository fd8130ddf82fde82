"""Choosing among candidates, and asking when none is clearly ahead."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from recallwatch.errors import InputError, listing, suggestion
from recallwatch.files.names import column_key

CLEAR_LEAD = 1.25
MOST_SHOWN = 12

# Shows a question, and returns what is typed after the prompt.
Ask = Callable[[str, str], str]


def one_of(known: Sequence[str], answer: str, option: str) -> str:
    """The known name that an option's answer spells."""
    if answer in known:
        return answer
    for name in known:
        if column_key(name) == column_key(answer):
            return name
    raise InputError(f"--{option} is {answer!r}, but there are only {listing(known)}.{suggestion(answer, known)}")


@dataclass
class Chooser:
    """`given` holds the command line's answers by option name. `ask` is None where there is no terminal."""

    given: Mapping[str, str] = field(default_factory=dict)
    ask: Ask | None = None

    def named(self, option: str, known: Sequence[str]) -> str | None:
        """The one of `known` that the option names, if the option was given."""
        answer = self.given.get(option)
        return None if answer is None else one_of(known, answer, option)

    def choose(self, option: str, question: str, strengths: Mapping[str, float], least: float = 0) -> str:
        """The candidate that is given, or is clearly ahead and at least as strong as `least`, or is picked."""
        if (answer := self.named(option, list(strengths))) is not None:
            return answer
        ranked = sorted(strengths, key=lambda name: -strengths[name])
        best = strengths[ranked[0]]
        close = [name for name in ranked if best < least or best - strengths[name] < CLEAR_LEAD]
        if len(close) == 1 and best >= least:
            return close[0]
        if self.ask is None:
            raise InputError(
                f"{question} The candidates are {listing(close, MOST_SHOWN)}. "
                f"Run init again with --{option} and the right one. Nothing was written."
            )
        shown = ranked[:MOST_SHOWN]
        while True:
            lines = [f"  {number}. {name}" for number, name in enumerate(shown, 1)]
            answer = self.ask("\n".join([question, *lines]), "Number or name").strip()
            if answer.isdecimal() and 1 <= int(answer) <= len(shown):
                return shown[int(answer) - 1]
            if answer in strengths:
                return answer

    def number(self, option: str, question: str) -> float:
        """A number that only the user knows."""
        answer = self.given.get(option, "")
        while not re.fullmatch(r"-?\d*\.?\d+(e[-+]?\d+)?", answer):
            if self.ask is None:
                raise InputError(f"{question} Run init again with --{option} and the number. Nothing was written.")
            answer = self.ask(question, "Number").strip()
        return float(answer)
