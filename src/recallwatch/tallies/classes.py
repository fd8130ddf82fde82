"""Which class a label or a decision in the data stands for."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from recallwatch.config.aliases import spelling as spelling
from recallwatch.config.aliases import undecorated
from recallwatch.errors import InputError, listing, suggestion
from recallwatch.tallies.schema import ABSTAINED, BAD, NEGATIVE, POSITIVE, UNKNOWN

MAX_CLASSES = 1_000

_BOOLEAN_PAIRS = [("0", "1"), ("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y")]
_TRUTH = {word: side for pair in _BOOLEAN_PAIRS for side, word in enumerate(pair)}
BOOLEANS = tuple(_TRUTH)
_BLANK = {"", "nan", "-nan"}
_STRAY_SHARE = 0.1
# Labels that say that the outcome is not known.
PLACEHOLDERS = (
    *("-1", "pending", "unknown", "unlabeled", "unlabelled", "unreviewed"),
    *("tbd", "unsure", "unclear", "inconclusive", "skipped"),
)
MOST_WORDS_OF_A_NAME = 3  # a decision that is longer than this, and than any class, is a sentence
FREE_TEXT = "(answers in free text)"  # stands for decisions that are too many to tell apart, and are no class
UNCLEAR = "(unclear)"  # the label of a row whose columns of outcomes name no one class


def is_boolean(value: str) -> bool:
    return spelling(value) in _TRUTH


def _is_decorated(value: str) -> bool:
    return undecorated(value) != value.strip()


def is_sentence(value: str, classes: Collection[str]) -> bool:
    n_words = len(value.split())
    return n_words > MOST_WORDS_OF_A_NAME and all(n_words > len(name.split()) for name in classes)


def is_free_text(labels: Collection[str], decisions: Collection[str]) -> bool:
    """Whether a model words its answers as it likes. One that is no label is then no class either."""
    others = set(decisions) - set(labels)
    return bool(labels) and any(
        _is_decorated(value) or value == FREE_TEXT or is_sentence(value, labels) for value in others
    )


def written_names(values: Mapping[str, int]) -> dict[str, str]:
    """For each `spelling` among these counted values, the commonest first, how it is most often written."""
    names: dict[str, str] = {}
    bare = {spelling(value) for value in values if not _is_decorated(value)}
    for value in sorted(values, key=lambda value: (-values[value], value)):
        if (word := spelling(value)) not in _BLANK and not (word in bare and _is_decorated(value)):
            # One missing value turns whole numbers into floats, so 2.0 is written 2.
            names.setdefault(word, word if word.lstrip("-").isdigit() else value.strip())
    return names


def spelling_counts(values: Mapping[str, int]) -> Counter[str]:
    """How often each `spelling` but a blank occurs among these counted values."""
    counts = Counter(dict.fromkeys(written_names(values), 0))
    for value, n in values.items():
        if (word := spelling(value)) in counts:
            counts[word] += n
    return counts


def without(values: Mapping[str, int], named: Collection[str]) -> dict[str, int]:
    """The counted values that are none of those named, in any `spelling`."""
    words = set(map(spelling, named))
    return {value: n for value, n in values.items() if spelling(value) not in words}


def class_names(
    labels: Mapping[str, int],
    decisions: Mapping[str, int],
    placeholders: Collection[str] = PLACEHOLDERS,
    *,
    may_be_free_text: bool = True,
) -> list[str]:
    """The classes of a model that declares none: what its labels and decisions hold, with numbers in their order.
    Decisions in free text add none.

    What is otherwise no class of its own is one if both columns hold it: a placeholder, as among the classes -1, 0
    and 1, or a single letter in its other case, as for a model that reads handwriting.
    """
    true, decided = written_names(labels), written_names(decisions)
    if may_be_free_text and is_free_text(labels, decisions):
        decided = {word: name for word, name in decided.items() if word in true}
    names = {name for word, name in (decided | true).items() if word not in placeholders}
    names |= {true[word] for word in placeholders if word in true and word in decided}
    letters = {value for value in labels if len(value) == 1 and value.isalpha() and value in decisions}
    names |= {letter for letter in letters if letter.swapcase() in letters}
    return sorted(names, key=lambda name: (0, int(name), name) if name.isdecimal() else (1, 0, name))


@dataclass(frozen=True)
class Classes:
    """The names of a model's classes, by code. A binary model's are (negative, positive)."""

    names: tuple[str, ...]
    binary: bool
    negative_is_known: bool = True
    n_new: int = 0  # the last so many occur as labels, but the model cannot answer them
    multilabel: bool = False  # the classes are tags, of which a row has any number
    other_tags: tuple[str, ...] = ()  # in the labels, but not among the model's, and so not measured

    @property
    def answerable(self) -> tuple[str, ...]:
        return self.names[: len(self.names) - self.n_new]

    @property
    def new(self) -> tuple[str, ...]:
        return self.names[len(self.answerable) :]

    def all_answerable(self) -> "Classes":
        """As they are for a person or a rule, who may answer any of them."""
        return replace(self, n_new=0)

    def with_new(self, names: Collection[str]) -> "Classes":
        return replace(self, names=(*self.names, *sorted(names)), n_new=self.n_new + len(names))

    @cached_property
    def _codes(self) -> dict[str, int]:
        """By name and by `spelling`. Classes that are declared as `a` and `A` thus stay apart."""
        numbered = list(enumerate(self.names))
        return {spelling(name): code for code, name in reversed(numbered)} | {name: code for code, name in numbered}

    def code(self, value: str) -> int:
        """The class's position, UNKNOWN for a blank, or BAD."""
        word = spelling(value)
        if (code := self._codes.get(value, self._codes.get(word))) is not None:
            return code
        if word in _BLANK:
            return UNKNOWN
        if self.binary and word in _TRUTH and (positive := spelling(self.names[POSITIVE])) in _TRUTH:
            return POSITIVE if _TRUTH[word] == _TRUTH[positive] else NEGATIVE
        return BAD


def declared_classes(names: Sequence[str], labels: Mapping[str, int], column: str) -> Classes:
    """The classes of a multiclass model. `labels` counts each value in the label column."""
    if not 2 <= len(names) <= MAX_CLASSES:
        raise InputError(f"Column {column!r} has {len(names):,} classes. Declare from 2 to {MAX_CLASSES:,}.")
    classes = Classes(tuple(names), binary=False)
    if {classes.code(value) for value in labels} - {UNKNOWN} == {BAD}:
        raise InputError(
            f"Column {column!r} holds {listing(sorted(labels))}, and none is one of the classes {listing(names)}. "
            "Name the classes as the labels spell them."
        )
    return classes


def new_classes(declared: Classes, labels: Collection[str], ignore: Collection[str] | None) -> dict[str, list[str]]:
    """The labels that are neither a declared class nor ignored, by their `spelling`. None ignores the placeholders."""
    ignored = {UNCLEAR, *map(spelling, PLACEHOLDERS if ignore is None else ignore)}
    found: dict[str, list[str]] = {}
    for value in labels:
        if declared.code(value) == BAD and (word := spelling(value)) not in ignored:
            found.setdefault(word, []).append(value)
    return found


def label_codes(classes: Classes, labels: Mapping[str, int], ignore: Collection[str]) -> dict[str, int]:
    """The code of each value of a label column."""
    _refuse_classes_among(classes, ignore, "labels to ignore")
    return {value: classes.code(value) for value in labels}


def _refuse_classes_among(classes: Classes, values: Collection[str], what: str) -> None:
    if both := [value for value in values if classes.code(value) >= 0]:
        raise InputError(f"{both[0]!r} is one of the model's classes, and also among the {what}. Remove it from one.")


def binary_classes(
    labels: Mapping[str, int], column: str, positive: str | None, negative: str | None, *, learn: bool = True
) -> Classes:
    """The classes of a binary model. With `learn`, the only other value that occurs is the negative one."""
    written, counts = written_names(labels), spelling_counts(labels)
    if positive is None:
        pair = _boolean_pair(counts, column, negative)
        return Classes(pair[::-1] if negative and _TRUTH.get(spelling(negative)) else pair, binary=True)
    others = [word for word in counts if word != spelling(positive)]
    if negative is None and is_boolean(positive) and (any(word in _TRUTH for word in others) or not (others and learn)):
        pair = next(pair for pair in _BOOLEAN_PAIRS if spelling(positive) in pair)
        negative = pair[1 - _TRUTH[spelling(positive)]]
    elif negative is None and learn and len(others) == 1:
        negative = written[others[0]]
    classes = Classes((negative or f"not {positive}", positive), binary=True, negative_is_known=negative is not None)
    codes = [classes.code(word) for word in counts]
    if POSITIVE not in codes and BAD in codes and NEGATIVE not in codes:
        raise InputError(
            f"The positive class is set to {positive!r}, but column {column!r} holds {listing(written.values())}."
            f"{suggestion(positive, written.values())} Set positive to one of these."
        )
    if negative is None and learn and others:
        raise InputError(
            f"Besides {positive!r}, column {column!r} holds {listing(written[word] for word in others)}. "
            "Set negative to the one that is the other class; the rest are then counted as bad labels."
        )
    return classes


def _boolean_pair(counts: Counter[str], column: str, negative: str | None) -> tuple[str, str]:
    sides = {_TRUTH[word] for word in counts if word in _TRUTH}
    strays = sum(n for word, n in counts.items() if word not in _TRUTH and word != spelling(negative or ""))
    if len(sides) < 2 and strays > _STRAY_SHARE * counts.total():
        raise InputError(
            f"Column {column!r} holds {listing(counts)}, not 0/1, true/false or yes/no. Set positive to the class "
            "that the model looks for, or declare the classes of a multiclass model."
        )
    no, yes = max(_BOOLEAN_PAIRS, key=lambda pair: sum(counts[word] for word in pair))
    return (negative if negative and not is_boolean(negative) else no), yes


def decision_codes(
    classes: Classes,
    decisions: Mapping[str, int],
    column: str,
    flag: str | None,
    setting: str,
    abstain: Collection[str] = (),
) -> dict[str, int]:
    """The code of each value of a decision column. `flag` is the value that flags, if it is not the class's name,
    and `setting` is where the user would name it."""
    answerable = replace(classes, names=classes.answerable, n_new=0)
    _refuse_classes_among(answerable, abstain, "decisions that abstain")
    answers = _answer_codes(answerable, without(decisions, abstain), column, flag, setting)
    return dict.fromkeys(decisions, ABSTAINED) | answers


def _answer_codes(
    classes: Classes, decisions: Mapping[str, int], column: str, flag: str | None, setting: str
) -> dict[str, int]:
    codes = {value: classes.code(value) for value in decisions}
    unread = [value for value, code in codes.items() if code == BAD]
    if classes.binary and flag is not None:
        flags = Classes((f"not {flag}", flag), binary=True)
        return {
            value: UNKNOWN if code == UNKNOWN else int(flags.code(value) == POSITIVE) for value, code in codes.items()
        }
    if classes.binary:
        codes |= {value: _TRUTH[spelling(value)] for value in unread if is_boolean(value)}
        unread = [value for value in unread if not is_boolean(value)]
        if unread and not classes.negative_is_known:  # the usual other decision is the negative one
            usual = spelling(max(sorted(unread), key=decisions.__getitem__))
            codes |= {value: NEGATIVE for value in unread if spelling(value) == usual}
            unread = [value for value in unread if spelling(value) != usual]
        sides = {_TRUTH[spelling(value)]: code for value, code in codes.items() if is_boolean(value)}
        if len(sides) > len(set(sides.values())):  # as with decisions 0 and 1 beside labels 1 and 2
            unread, codes = list(codes), dict.fromkeys(codes, BAD)
    n_read = sum(decisions[value] for value, code in codes.items() if code >= 0)
    # Where every class is spelled as it should be, the rest are refusals, however many.
    lacks_a_class = len({code for code in codes.values() if code >= 0}) < len(classes.names)
    if lacks_a_class and sum(decisions[value] for value in unread) > n_read:
        cure = f"Set {setting} to the value that flags a row" if classes.binary else "Spell them alike"
        raise InputError(
            f"Column {column!r} holds {listing(sorted(decisions))}, but the classes are {listing(classes.names)}. "
            f"{cure}, list those that are no answer in abstain, or name another column as the decision."
        )
    return codes
