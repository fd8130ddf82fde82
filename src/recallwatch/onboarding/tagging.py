"""Recognising a multi-label model: an output for each tag, and labels that give a row any number of them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from recallwatch.errors import InputError, listing
from recallwatch.files.names import column_key
from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.columns import Column, as_classes, named_for, says_yes, share, words
from recallwatch.onboarding.draft import Draft
from recallwatch.onboarding.evidence import is_cut_of, sum_to_one
from recallwatch.onboarding.outputs import LOGIT, alike_named, says_decision, stems
from recallwatch.onboarding.pairing import Pairing, joined_by_id
from recallwatch.sources.several_tags import STRAY_SHARE
from recallwatch.sources.tag_columns import NO_TAG, bind_lists, holds_lists
from recallwatch.sql import identifier
from recallwatch.tallies.classes import BOOLEANS, PLACEHOLDERS, class_names, spelling, without, written_names

_YES = list(filter(says_yes, BOOLEANS))
_LOOKS_LISTED = r"^\s*[\[{]|[,;|]"
_LEAST_USES = 5  # of a tag, on average. Sentences split at their commas have fewer
_PREDICTED = "pred preds prediction predicted decision flagged model output"
_NOTHING_APPLIES = ("clean", "ok", "safe", "neutral", "normal", "benign")


@dataclass(frozen=True)
class Tagging:
    table: Candidate
    labels: Candidate
    tags: list[str]
    # The columns, by tag, or else the one column of lists.
    scores: dict[str, str] = field(default_factory=dict)
    decisions: dict[str, str] | str | None = None
    outcomes: dict[str, str] | str = ""

    @property
    def columns(self) -> list[str]:
        """Those of the predictions that it uses."""
        given = [self.scores, self.decisions, self.outcomes if self.labels is self.table else None]
        return [name for each in given if each for name in ([each] if isinstance(each, str) else each.values())]

    def pairing(self, chooser: Chooser) -> Pairing:
        label = self.outcomes if isinstance(self.outcomes, str) else next(iter(self.outcomes.values()))
        return joined_by_id(self.table, self.labels, label, chooser)


def find_tagging(tables: Sequence[Candidate], chooser: Chooser) -> Tagging | None:
    """The one with the most tags. None for any other kind of model."""
    names = [table.name for table in tables]
    sides = [[t for t in tables if chooser.named(side, names) in (None, t.name)] for side in ("predictions", "labels")]
    lists = {table: _lists_in(table) for table in tables}
    found = [
        tagging
        for table in sides[0]
        for labels in sorted(sides[1], key=lambda labels: labels is table)
        for tagging in _taggings(table, labels, lists)
        if _agrees_with(tagging, chooser.given) and not _has_a_plain_model(table, labels, lists[labels])
    ]
    return max(found, key=lambda tagging: (len(tagging.tags), bool(tagging.scores)), default=None)


def _agrees_with(tagging: Tagging, given: Mapping[str, str]) -> bool:
    own = {"score": ",".join(tagging.scores.values()), "decision": tagging.decisions, "label": tagging.outcomes}
    named = ((set(map(column_key, given[key].split(","))), str(own[key])) for key in own if key in given)
    return all(columns == set(map(column_key, ours.split(","))) for columns, ours in named)


def _has_a_plain_model(table: Candidate, labels: Candidate, lists: Mapping[str, object]) -> bool:
    return "score" in table.columns and "label" in labels.columns and "label" not in lists


def _lists_in(table: Candidate) -> dict[str, dict[str, int]]:
    """The columns that hold lists of tags, with each tag's count."""
    texts = table.having(lambda column: column.sample.dtype == pl.String and not column.is_time)
    names = [column.name for column in texts if share(column.filled.str.contains(_LOOKS_LISTED)) > STRAY_SHARE]
    names += [name for name, kind in table.source.types.items() if kind.startswith(("VARCHAR[", "ENUM"))]
    found = {}
    for name in names:
        if name in table.columns or holds_lists(table.source, name):
            try:
                counts = _tags_in(table, name)
            except InputError:  # far too many to be tags
                continue
            if 2 <= len(counts) <= sum(counts.values()) / _LEAST_USES:
                found[name] = counts
    return found


def _tags_in(table: Candidate, name: str) -> dict[str, int]:
    return bind_lists(table.source, name, (), None).counts_in(table.source, name)


def _taggings(
    table: Candidate, labels: Candidate, lists: Mapping[Candidate, Mapping[str, dict[str, int]]]
) -> Iterator[Tagging]:
    said = [name for name in lists[table] if labels is not table or words(name) & words(_PREDICTED)]
    true_lists = {name: tags for name, tags in lists[labels].items() if labels is not table or name not in said}
    scored = table.having(lambda c: c.is_fractional and (c.within(0, 1) or c.says(LOGIT)))
    decided = table.having(lambda column: column.is_flag and says_decision(column))
    groups = [*alike_named(scored), *alike_named(decided)]
    of_one_class = {c.name for group in groups if sum_to_one([column.sample for column in group]) for c in group}
    for group in groups:
        if any(column.name in of_one_class for column in group):
            continue
        by_tag = dict(zip(stems(tuple(column.name for column in group)), group, strict=True))
        for outcomes, tags in _labels_of(by_tag, table, labels, true_lists):
            columns = {tag: by_tag[stem].name for stem, tag in tags.items()}
            if group[0].is_flag:
                yield Tagging(table, labels, list(columns), decisions=columns, outcomes=outcomes)
                continue
            cuts = {tag: named_for(stem, _cuts_of(by_tag[stem], table)) for stem, tag in tags.items()}
            logged = next((name for name in said if _are_of(lists[table][name], columns)), None)
            by_column = {tag: cut.name for tag, cut in cuts.items() if cut}
            decisions = by_column if len(by_column) == len(cuts) else logged
            yield Tagging(table, labels, list(columns), columns, decisions, outcomes)
    for decision in (name for name in said if words(name) & words(_PREDICTED)):
        for name, counts in true_lists.items():
            known = written_names(without(counts, [*NO_TAG, *PLACEHOLDERS, *_NOTHING_APPLIES]))
            if _are_of(lists[table][decision], known):
                yield Tagging(table, labels, class_names(dict.fromkeys(known.values(), 1), {}), {}, decision, name)


def _are_of(counts: Mapping[str, int], tags: Mapping[str, str]) -> bool:
    return 2 * sum(without(counts, tags).values()) < sum(counts.values())


def _labels_of(
    outputs: Mapping[str, Column], table: Candidate, labels: Candidate, lists: Mapping[str, Mapping[str, int]]
) -> Iterator[tuple[dict[str, str] | str, dict[str, str]]]:
    """Each way that a table labels these outputs: its columns, and the tag that each output's stem stands for."""
    flags = labels.having(lambda column: column.is_flag and (labels is not table or not says_decision(column)))
    found = {}
    for stem, output in outputs.items():
        made_from_it = [cut.name for cut in _cuts_of(output, table)] if labels is table else []
        if flag := named_for(stem, [flag for flag in flags if flag.name not in made_from_it]):
            found[stem] = flag
    if len({flag.name for flag in found.values()}) == len(found) > 1 and _are_several(list(found.values())):
        yield {stem: flag.name for stem, flag in found.items()}, {stem: stem for stem in found}
    one_a_row = {c.name: dict.fromkeys(c.classes, 1) for c in labels.having(lambda c: _has_a_row_a_tag(c, labels))}
    for name, counts in {**({} if labels is table else one_a_row), **lists}.items():
        written = {column_key(word): tag for word, tag in written_names(counts).items()}
        named = {stem: written.get(column_key(stem), stem) for stem in outputs}
        if len(known := {stem: tag for stem, tag in named.items() if column_key(stem) in written}) > 1:
            yield name, named if 2 * len(known) > len(named) and not set(named) & set(table.columns) else known


def _cuts_of(score: Column, table: Candidate) -> list[Column]:
    """The flags that were made from a score."""
    flags = table.having(lambda column: column.is_flag and column is not score)
    return [flag for flag in flags if words(flag.name) & words(score.name) and is_cut_of(score.sample, flag.sample)]


def _are_several(flags: Sequence[Column]) -> bool:
    """Whether rows have other numbers of them than one."""
    n_true = pl.DataFrame([as_classes(flag.sample).is_in(_YES).alias(flag.name) for flag in flags])
    n_true = n_true.filter(pl.any_horizontal(pl.all().is_not_null())).select(pl.sum_horizontal(pl.all()))
    return share(n_true.to_series() != 1) > STRAY_SHARE


def _has_a_row_a_tag(column: Column, labels: Candidate) -> bool:
    """Whether ids come again with another value. Corrections and votes would mostly repeat one."""
    if not (column.is_category and column.sample.dtype == pl.String and column.n_distinct > 1):
        return False
    for key in labels.having(lambda other: other.says_id and other is not column):
        ids = identifier(key.name)
        n_rows, n_ids, n_pairs = labels.workspace.row(
            f"SELECT count(*), count(DISTINCT {ids}), count(DISTINCT ({ids}, {identifier(column.name)})) "
            f"FROM {labels.relation} WHERE {labels.some_ids([key.name])}"
        )
        if n_pairs == n_rows > (1 + STRAY_SHARE) * n_ids:
            return True
    return False


def set_tags(draft: Draft, tagging: Tagging, pairing: Pairing, chooser: Chooser) -> list[str]:
    """Writes the settings, and returns the prediction columns that they use."""
    table, tags = tagging.table, tagging.tags
    draft.set("monitor", "task", "multilabel", "a row has any number of tags, and each is measured on its own")
    if tagging.scores:
        draft.set("predictions", "scores", tagging.scores, "a score for each tag")
        is_logit = not table.columns[tagging.scores[tags[0]]].within(0, 1)
        if is_logit:
            draft.set("predictions", "score_type", "logit", "as the columns' names say")
        if not tagging.decisions or "threshold" in chooser.given:
            threshold = float(chooser.given.get("threshold", 0 if is_logit else 0.5))
            draft.set("monitor", "threshold", dict.fromkeys(tags, threshold), "set the ones you use")
    else:
        draft.set("monitor", "classes", tags, "the tags")
    if tagging.decisions:
        key = "decision" if isinstance(tagging.decisions, str) else "decisions"
        draft.set("predictions", key, tagging.decisions, "what the model decided")
    elif "prediction" in map(column_key, table.source.columns):
        draft.set("predictions", "decision", "", "column prediction is not the decision")
    if isinstance(tagging.outcomes, str):
        says_none = _set_lists(draft, tagging.labels, tagging.outcomes, tags)
    else:
        draft.set("labels", "outcomes", tagging.outcomes, "a column for each tag, 1 where it applies")
        flags = pl.DataFrame([as_classes(tagging.labels.sample[name]) for name in tagging.outcomes.values()])
        says_none = bool(flags.select(pl.all_horizontal(~pl.all().is_in(_YES)).any()).item())
    if not says_none and (share(pairing.labels) < 1 - STRAY_SHARE or not isinstance(tagging.outcomes, str)):
        draft.set("labels", "missing", "negative", "only the tags that apply are listed, so no label in time is none")
    draft.findings.append(f"Multi-label: each of the tags {listing(tags)} is measured on its own.")
    return tagging.columns


def _set_lists(draft: Draft, labels: Candidate, name: str, tags: Sequence[str]) -> bool:
    """Returns whether any row says that no tag applies."""
    draft.set("labels", "label", name, "the tags that apply")
    others = written_names(without(_tags_in(labels, name), [*tags, *NO_TAG, *PLACEHOLDERS]))
    if negative := next((others.pop(word) for word in _NOTHING_APPLIES if word in others), None):
        draft.set("labels", "negative", negative, "says that no tag applies")
    if others:
        draft.findings.append(f"The model has no output for the tags {listing(others.values())}, which are left out.")
    lists = bind_lists(labels.source, name, (), negative).sql
    (n_empty,) = labels.workspace.row(f"SELECT count(*) FROM {labels.relation} WHERE len({lists}) = 0")
    return bool(n_empty or negative or set(map(spelling, _tags_in(labels, name))) & set(NO_TAG))
