"""Answers in free text, as a language model gives them."""

import re
from collections import Counter
from collections.abc import Mapping
from difflib import get_close_matches

import polars as pl

from recallwatch.errors import listing
from recallwatch.onboarding.draft import Draft
from recallwatch.tallies.classes import FREE_TEXT, MOST_WORDS_OF_A_NAME, is_free_text, spelling, written_names

_FEW_VALUES = 100  # a column with no more is a category whatever they say
_LIKENESS = 0.85
_MOST_ALIASES = 50


def with_sentences_as_one(values: pl.Series) -> pl.Series:
    """Refusals that are each worded anew would keep a column of answers from looking like one of classes."""
    if values.dtype != pl.String or values.n_unique() <= _FEW_VALUES:
        return values
    is_rare_sentence = (values.str.count_matches(r"\S+") > MOST_WORDS_OF_A_NAME) & ~values.is_duplicated()
    if not 0 < is_rare_sentence.sum() < len(values) / 2:
        return values
    return values.set(is_rare_sentence.fill_null(False), FREE_TEXT)


def set_aliases(draft: Draft, labels: Mapping[str, int], decisions: Mapping[str, int]) -> dict[str, str]:
    """For the values that plainly mean one of the labels. Returns them by their spelling."""
    by_key: dict[str, str] = {}
    written = written_names(labels)
    for name in written.values():
        by_key.setdefault(_key(name), name)
    aliases: dict[str, str] = {}
    has_free_text = is_free_text(labels, decisions)
    for word, value in (written_names(decisions) | written).items():
        # As in "Intent: billing". A sentence that only mentions a class may well be a refusal.
        key = _key(value.rpartition(":")[2] if has_free_text and word not in written else value)
        if has_free_text and word not in written and key not in by_key and len(value.split()) <= MOST_WORDS_OF_A_NAME:
            near = get_close_matches(key, by_key, cutoff=_LIKENESS)
            key = near[0] if len(near) == 1 else key
        if key in by_key and spelling(by_key[key]) != word and len(aliases) < _MOST_ALIASES:
            aliases[value] = by_key[key]
    if aliases:
        draft.set("monitor", "aliases", aliases, "other ways to write a class")
        draft.findings.append(
            f"Aliases: {listing(aliases, 4)} are taken to mean a class. Remove any that your own code would not accept."
        )
    return {spelling(value): name for value, name in aliases.items()}


def under_aliases(counts: Mapping[str, int], aliases: Mapping[str, str]) -> dict[str, int]:
    merged: Counter[str] = Counter()
    for value, n in counts.items():
        merged[aliases.get(spelling(value), value)] += n
    return dict(merged)


def _key(name: str) -> str:
    """Spaces, hyphens and underscores between words make no other class. Signs, as in C++ or -1, do."""
    return re.sub(r"(?<=[^\W\d])[\s_-]+(?=[^\W\d])", "", spelling(name))
