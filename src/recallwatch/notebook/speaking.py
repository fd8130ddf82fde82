"""The tools as Python functions: with every keyword in the signature, and messages that name keywords."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import Parameter, cleandoc, signature
from typing import Annotated, Any, ParamSpec, TypeVar, get_args, get_origin, get_type_hints

from recallwatch.analysis.options import Keywords
from recallwatch.cli.decision_options import Given
from recallwatch.errors import InputError, suggestion

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

# The options whose keyword is not just their name with underscores.
_KEYWORDS = {
    "--cost-fp and --cost-fn": 'costs={"fp": ..., "fn": ...}',
    "--scores CLASS=COLUMN": "scores={class: column}",
    "--against-scores CLASS=COLUMN": "against_scores={class: column}",
    "--against-score COLUMN": "against_score=",
    "--thresholds CLASS=T": "threshold={class: value}",
    "--versions A B": "versions=(a, b)",
    "--config PATH": "the configuration's path",
    "an --against option": "an against_ keyword",
    "--thresholds": "threshold=",
    "--segment": "segments=",
    "--feature": "features=",
    "--class": "class_=",
    "--capacity": "review_capacity=",
    "--from": "first=",
    "--to": "last=",
    "--json": "the result",
}
# Quoted values are the user's own, and commands in backticks are for the terminal.
_OPTION = re.compile(
    r"""(?<!\w)'[^']*'|`[^`]*`|(?<![\w-])(?:"""
    + "|".join(re.escape(option) + r"(?![\w-])" for option in _KEYWORDS)
    + r"|--(?P<name>[a-z]+(?:-[a-z]+)*)(?: (?P<value>-?\d[\d.e-]*\d|\d|logit|rank|weights|undersample))?)"
)
_ONLY_IN_PYTHON = {
    "threshold": "Flag a row at this score or above. A dict gives one for each class or tag.",
    "costs": 'What each error costs: {"fp": 5, "fn": 200}, or such a dict for each class.',
    "review_capacity": "How many flagged rows can be reviewed in a day.",
    "score_use": "What the scores are for: decision, ranking or probability.",
    "training_period": "The first and last day that the model was trained on.",
    "training_ids": "A file of the ids that the model was trained on.",
}


def in_keywords(message: str) -> str:
    """
    >>> in_keywords("Give --min-recall, or --score-type rank.")
    "Give min_recall=, or score_type='rank'."
    """

    def keyword(found: re.Match[str]) -> str:
        if not found["name"]:
            return _KEYWORDS.get(found[0], found[0])
        value = found["value"] or ""
        return f"{found['name'].replace('-', '_')}={repr(value) if value.isalpha() else value}"

    return _OPTION.sub(keyword, message)


@contextmanager
def errors_in_keywords() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        # The mistake is in the call, so the frames inside the library would only hide it.
        raise InputError(in_keywords(str(error))) from None


def for_python(tool: Callable[Parameters, Any], finish: Callable[[Any], Returned]) -> Callable[Parameters, Returned]:
    """`**options` becomes the keywords that it stands for, and the docstring says what each means."""
    own = signature(tool)
    parameters = [parameter for parameter in own.parameters.values() if parameter.kind is not Parameter.VAR_KEYWORD]
    shared = get_type_hints(Keywords) if len(parameters) < len(own.parameters) else {}
    parameters += [Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=shared[name]) for name in shared]
    names = [parameter.name for parameter in parameters]

    @wraps(tool)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        for name in keywords.keys() - set(names):
            raise InputError(f"{tool.__name__}() has no keyword {name!r}.{suggestion(name, names)}")
        with errors_in_keywords():
            return finish(tool(*arguments, **keywords))

    call.__signature__ = own.replace(parameters=parameters)  # type: ignore[attr-defined]
    call.__module__ = "recallwatch"
    if shared:
        meanings = _meanings()
        listed = "\n".join(f"    {name}: {meanings[name]}" for name in shared)
        call.__doc__ = f"{cleandoc(tool.__doc__ or '')}\n\nKeywords that the tools share:\n{listed}"
    return call


def _meanings() -> dict[str, str]:
    """The help of the command line's options."""
    hints = get_type_hints(Given, include_extras=True)
    helps = {name: get_args(hint)[1].help for name, hint in hints.items() if get_origin(hint) is Annotated}
    return {name: in_keywords(text).replace("Repeatable.", "One or a list.") for name, text in helps.items()} | (
        _ONLY_IN_PYTHON
    )
