"""How the model's output lines up with the labels: scores, classes, the positive class and the decision."""

from dataclasses import dataclass, field
from functools import cached_property

from recallwatch.errors import InputError, listing
from recallwatch.files.names import column_key
from recallwatch.files.words import NO_VALUE
from recallwatch.onboarding.binary import BinaryLineup, is_of_the_chosen_class, refuse_lone_confidence
from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.columns import Column, says
from recallwatch.onboarding.draft import Draft
from recallwatch.onboarding.evidence import agreement_evidence, lean, mean_by_value, separation
from recallwatch.onboarding.free_text import set_aliases, under_aliases
from recallwatch.onboarding.non_answers import answerable, only_answers, set_abstain, set_ignore
from recallwatch.onboarding.outputs import Output, says_decision, stems
from recallwatch.onboarding.pairing import ANY_ROW, Pairing
from recallwatch.tallies.classes import (
    MAX_CLASSES,
    PLACEHOLDERS,
    class_names,
    is_free_text,
    spelling,
    without,
    written_names,
)

_UNDECIDED = " ".join([*PLACEHOLDERS, "open"])  # also as one word of a label, as in "pending review"


@dataclass
class Lineup:
    draft: Draft
    table: Candidate
    output: Output
    pairing: Pairing
    chooser: Chooser
    _aliases: dict[str, str] = field(default_factory=dict)

    def settle(self) -> list[str]:
        """Write the settings, and return the prediction columns that they use."""
        if self.pairing.outcomes:
            self.draft.set("labels", "outcomes", self.pairing.outcomes, "a column for each class, 1 for the true one")
        output, decision = self.output, self._decision()
        is_confidence = output.kind == "score" and decision is not None and self._is_confidence(decision)
        abstaining = []
        if decision and len(self._real_classes()) > 1:
            self._aliases = set_aliases(self.draft, self._labels, self._decided(decision.name))
        if decision:
            column, counts = self.table.columns[decision.name], self._decided(decision.name)
            scores_decide = output.kind != "decision" and not is_confidence
            abstaining = set_abstain(self.draft, column, counts, self._true_classes, scores_decide=scores_decide)
        if output.kind == "scores" and (len(output.columns) > 2 or self.pairing.outcomes):
            self._set_scores()
        elif (is_confidence or output.kind == "decision") and len(self._real_classes()) > 2:
            assert decision
            self._set_classes(decision, abstaining)
        else:
            self._set_binary(decision, is_confidence=is_confidence)
        if is_confidence:
            self.draft.set("predictions", "confidence", output.name, "the probability of the decision, whichever it is")
        if decision:
            self.draft.set("predictions", "decision", decision.name, "what the model decided")
        if self._labels:
            set_ignore(self.draft, under_aliases(self._labels, self._aliases), self._real_classes())
        used = [*output.columns, *([decision.name] if decision else [])]
        for key, default in (("score", "score"), ("decision", "prediction")):
            is_set = self.draft.value(f"predictions.{key}") is not None
            is_ignored = key == "score" and (output.kind == "scores" or is_confidence)
            if not (is_set or is_ignored) and default in map(column_key, self.table.columns):
                self.draft.set("predictions", key, "", f"column {default} is not the {key}")
        return used

    @cached_property
    def written(self) -> dict[str, str]:
        """Each class in all of the labels, commonest first, with its commonest spelling."""
        pairing = self.pairing
        if pairing.outcomes or pairing.label == ANY_ROW:
            return {spelling(name): name for name in pairing.outcomes}
        return _written(pairing.table, pairing.label)

    @cached_property
    def _labels(self) -> dict[str, int]:
        """Empty unless one column holds them."""
        table, label = self.pairing.table, self.pairing.label
        return table.class_values(label) if label in table.columns else {}

    def _decided(self, column: str) -> dict[str, int]:
        return under_aliases(self.table.class_values(column), self._aliases)

    def _real_classes(self) -> list[str]:
        if set(self.written) == {"1", "-1"}:
            return list(self.written)
        decided = [word for word in self.written if word not in PLACEHOLDERS and not says(word, _UNDECIDED)]
        return decided or list(self.written)

    @cached_property
    def _true_classes(self) -> set[str]:
        """What no decision can abstain with: the labels, and the classes that have a score."""
        scored = stems(self.output.columns) if self.output.kind == "scores" else []
        return {*self.written, *map(spelling, scored)}

    def _decision(self) -> Column | None:
        """The column of decisions, with its answers alone."""
        column = self._decision_column()
        return column and only_answers(column, self._true_classes)

    def _decision_column(self) -> Column | None:
        table, output = self.table, self.output
        if output.kind == "decision":
            return table.columns[output.name]
        if named := self.chooser.named("decision", list(table.columns)):
            return table.columns[named]
        strengths = {}
        for column in (only_answers(each, self._true_classes) for each in table.having(lambda each: each.is_category)):
            if self.pairing.ids is None and column.name in (self.pairing.label, *self.pairing.outcomes.values()):
                continue
            as_labels = len(column.classes & set(self.written)) >= min(2, len(column.classes))
            is_two_way = len(column.classes) == 2 and len(output.columns) < 3
            follows = (is_two_way or as_labels) and output.determines(table.sample, column.sample)
            is_named = says_decision(column) and (as_labels or (is_two_way and self._leans(column)))
            # A model that flags nothing has a decision too.
            is_named |= column.is_flag and says_decision(column) and column.says("pred prediction predicted")
            # One score cannot choose among several classes, so a column that holds them does, whatever its name.
            is_needed = output.kind == "score" and (
                self._is_among_several(column) or (is_two_way and self._is_confidence(column) and self._agrees(column))
            )
            if follows or is_named or is_needed:
                strengths[column.name] = (
                    2 * is_named + 1.5 * follows + 1.5 * as_labels + 3 * (column.name == "prediction")
                )
        question = "Which column holds the model's decision?"
        return table.columns[self.chooser.choose("decision", question, strengths)] if strengths else None

    def _leans(self, column: Column) -> bool:
        """Whether a column goes with the score at all. A `vip_flag` does not."""
        gap, error = separation(self.table.sample[self.output.columns[0]], column.sample)
        return gap > 0.6 or error > 0.25

    def _agrees(self, column: Column) -> bool:
        """Whether a column goes with the labels, as a model's answers do."""
        return agreement_evidence(self.pairing.rows[column.name], self.pairing.labels) > 1

    def _is_confidence(self, decision: Column) -> bool:
        score = self.table.columns[self.output.name]
        is_among_several = score.within(0, 1) and self._is_among_several(decision)
        return is_among_several or is_of_the_chosen_class(score, decision, self.pairing)

    def _is_among_several(self, decision: Column) -> bool:
        return len(decision.classes & set(self._real_classes())) > 2

    def _set_classes(self, decision: Column, abstaining: list[str]) -> None:
        pairing, decided = self.pairing, without(self._decided(decision.name), abstaining)
        is_listed = pairing.outcomes or pairing.label == ANY_ROW
        labels = dict.fromkeys(pairing.outcomes, 1) if is_listed else under_aliases(self._labels, self._aliases)
        if is_free_text(labels, self._decided(decision.name)):
            decided = {value: n for value, n in decided.items() if spelling(value) in self.written}
        known = {*self._real_classes(), *map(spelling, decided)} - set(NO_VALUE)
        order = [name for name in class_names(labels, decided) if spelling(name) in known]
        order = answerable(order, labels, decided)
        self.draft.set("monitor", "classes", order, "any other label is a class that the model always misses")

    def _set_scores(self) -> None:
        columns = self.output.columns
        names = [
            self.written.get(word or "", stem) for word, stem in zip(self._classes_named(), stems(columns), strict=True)
        ]
        reason = "a score for each class"
        if 2 * len(set(names) & set(self.written.values())) <= len(columns) and not self.pairing.outcomes:
            if not self.written:
                raise InputError(
                    f"Column {self.pairing.label!r} holds no labels, so nothing shows which class each of "
                    f"{listing(columns)} scores. Name another with --label, or run init again once some have come."
                )
            names = [self._class_scored(column) for column in columns]
            reason += ", matched to the label it is highest for"
            if len(set(names)) < len(names):
                raise InputError(
                    f"Cannot tell which of the labels {listing(self.written.values())} each of {listing(columns)} "
                    "scores. Name each column for its class, as in score_cat, in the source or in a view."
                )
        self.draft.set("predictions", "scores", dict(zip(names, columns, strict=True)), reason)

    def _classes_named(self) -> list[str | None]:
        """The label that each score column is named for. `p_not_spam` has both spam and not_spam: the longer counts."""
        found: list[str | None] = []
        for column, stem in zip(self.output.columns, stems(self.output.columns), strict=True):
            name = f"_{column_key(column)}_ _{column_key(stem)}_".replace(".", "_")
            found.append(max((word for word in self.written if f"_{column_key(word)}_" in name), key=len, default=None))
        return found

    def _class_scored(self, column: str) -> str:
        means = mean_by_value(self.pairing.rows[column], self.pairing.labels)
        return self.written[max(self._real_classes(), key=lambda word: means.get(word, 0))]

    def _set_binary(self, decision: Column | None, *, is_confidence: bool) -> None:
        table, output, rows = self.table, self.output, self.pairing.rows
        binary = BinaryLineup(self.draft, table, self.pairing, self.chooser, self.written, self._real_classes())
        score = output.name if output.kind == "score" and not is_confidence else None
        if score and not decision:
            refuse_lone_confidence(table.columns[score], self.pairing, self.chooser)
        positive = binary.set_positive(score)
        if output.kind == "scores":
            by_name = dict(zip(self._classes_named(), output.columns, strict=True))
            gap, _ = lean(rows[output.columns[0]], binary.is_positive(positive))
            score = by_name.get(positive) or output.columns[0 if gap > 0 else 1]
        if score:
            binary.set_score(table.columns[score], decision, positive)
        if decision:
            answers = only_answers(Column(decision.name, rows[decision.name]), self._true_classes).sample
            binary.set_flag(decision, answers, score, positive)


def _written(table: Candidate, column: str) -> dict[str, str]:
    """Each class in a column, commonest first, with its commonest spelling."""
    names = {word: name for word, name in written_names(table.class_values(column)).items() if word not in NO_VALUE}
    if len(names) > MAX_CLASSES:
        raise InputError(f"Column {column!r} holds over {MAX_CLASSES:,} classes, which is the limit. Name another one.")
    return names
