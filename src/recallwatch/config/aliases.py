"""When two values name the same class: by their spelling, or by a monitor's `aliases`."""

import re
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator

from recallwatch.config.base import Value

# What a language model puts around an answer. A lone sign may be part of a name, as in C#, A* or <=50K, and stays.
_DECORATIONS = re.compile(
    r"""
    ```(?:[a-z]*\n)?(?P<fenced>.+)```
    | (?P<mark>\*+|_+|`+|"|')(?P<marked>.+)(?P=mark)
    | [\[\u201c\u2018\u00ab](?P<quoted>[^\[\]]+)[\]\u201d\u2019\u00bb]
    | (?:\#+|[-*>\u2022])\s+(?P<listed>.+)
    | (?P<ended>.*[^.!?,;:\u3002])[.!?,;:\u3002]+
    """,
    re.VERBOSE | re.DOTALL,
)
_INSIDE = ("fenced", "marked", "quoted", "listed", "ended")


def undecorated(value: str) -> str:
    """Without surrounding spaces, quotes, punctuation and Markdown.

    >>> undecorated(' **"Billing."** ')
    'Billing'
    """
    value = value.strip()
    while found := _DECORATIONS.fullmatch(value):
        if not (inside := next(filter(None, found.group(*_INSIDE))).strip()):
            break
        value = inside
    return value


def spelling(value: str) -> str:
    """What is left of an `undecorated` value without letter case and a whole number's decimals."""
    return re.sub(r"^(?:-(?=0[.,]))?(-?\d+)[.,]0*$", r"\1", undecorated(value).casefold())


def _followed(aliases: Mapping[str, str]) -> dict[str, str]:
    """For each alias's spelling, the name at the end of its chain."""
    steps: dict[str, str] = {}
    for value, name in aliases.items():
        if spelling(steps.setdefault(spelling(value), name)) != spelling(name):
            raise ValueError(f"{value!r} stands for both {steps[spelling(value)]!r} and {name!r}. Keep one of them")
    ends = {}
    for word, name in steps.items():
        chain = [word]
        while (following := spelling(name)) in steps and following != chain[-1]:
            if following in chain:
                cycle = " -> ".join(map(repr, [*chain[chain.index(following) :], following]))
                raise ValueError(f"these form a cycle: {cycle}. Point each at the one name that should stay")
            chain.append(following)
            name = steps[following]
        ends[word] = name
    return ends


Aliases = Annotated[dict[Value, Value], AfterValidator(_followed)]
