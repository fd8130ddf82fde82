"""How the model's output lines up with the labels: scores, classes, the positive class and the decision."""

import math
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from recallwatch.errors import InputError, listing
from recallwatch.files.relations import column_key
from recallwatch.files.words import NO_VALUE
from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.columns import Column, as_classes, as_numbers, says, share
from recallwatch.onboarding.draft import Draft
from recallwatch.onboarding.evidence import is_cut_of, mean_by_value, scored_highest, separation
from recallwatch.onboarding.non_answers import answerable, only_answers, set_abstain, set_ignore
from recallwatch.onboarding.outputs import LOGIT, Output, says_decision, stems
from recallwatch.onboarding.pairing import ANY_ROW, Pairing
from recallwatch.sql import identifier
from recallwatch.tallies.classes import (
    MAX_CLASSES,
    PLACEHOLDERS,
    binary_classes,
    class_names,
    is_boolean,
    spelling,
    without,
    written_names,
)

_UNDECIDED = " ".join([*PLACEHOLDERS, "open"])  # also as one word of a label, as in "pending review"
_NEGATIVE = "0 false no n f not non negative legit genuine ham normal ok"
_LOOKED_FOR = (
    "fraud fraudulent spam churn churned default defaulted positive pos toxic abuse bad anomaly malignant late"
)
_FLAGGED = "a score at or above it is flagged"


@dataclass
class Lineup:
    draft: Draft
    table: Candidate
    output: Output
    pairing: Pairing
    chooser: Chooser

    def settle(self) -> list[str]:
        """Write the settings, and return the prediction columns that they use."""
        if self.pairing.outcomes:
            self.draft.set("labels", "outcomes", self.pairing.outcomes, "a column for each class, 1 for the true one")
        output, decision = self.output, self._decision()
        is_confidence = output.kind == "score" and decision is not None and self._is_confidence(decision)
        abstaining = []
        if decision:
            column, counts = self.table.columns[decision.name], self.table.class_values(decision.name)
            scores_decide = output.kind != "decision" and not is_confidence
            abstaining = set_abstain(self.draft, column, counts, self._true_classes, scores_decide=scores_decide)
        if output.kind == "scores" and (len(output.columns) > 2 or self.pairing.outcomes):
            self._set_scores()
        elif is_confidence or (output.kind == "decision" and len(self._real_classes()) > 2):
            assert decision
            self._set_classes(decision, abstaining)
            if is_confidence:
                self.draft.set("predictions", "confidence", output.name, "the probability of the decision")
        else:
            self._set_binary(decision)
        if decision:
            self.draft.set("predictions", "decision", decision.name, "what the model decided")
        if self.pairing.label in self.pairing.table.columns:
            set_ignore(self.draft, self.pairing.table.class_values(self.pairing.label), self._real_classes())
        used = [*output.columns, *([decision.name] if decision else [])]
        for key, default in (("score", "score"), ("decision", "prediction")):
            is_set = any(setting.path == f"predictions.{key}" for setting in self.draft.chosen())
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

    def _real_classes(self) -> list[str]:
        return [word for word in self.written if word not in PLACEHOLDERS and not says(word, _UNDECIDED)] or list(
            self.written
        )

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
            is_named |= column.is_flag and column.says("pred prediction predicted")
            # One score cannot choose among several classes, so a column that holds them does, whatever its name.
            is_needed = output.kind == "score" and self._is_among_several(column)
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

    def _is_confidence(self, decision: Column) -> bool:
        score = self.table.columns[self.output.name]
        if not score.within(0, 1) or not decision.classes & set(self.written):
            return False
        is_upper_half = (
            score.within(0.5, 1) and len(decision.classes) > 1 and not is_cut_of(score.sample, decision.sample)
        )
        return self._is_among_several(decision) or is_upper_half

    def _is_among_several(self, decision: Column) -> bool:
        return len(decision.classes & set(self._real_classes())) > 2

    def _set_classes(self, decision: Column, abstaining: list[str]) -> None:
        pairing, decided = self.pairing, without(self.table.class_values(decision.name), abstaining)
        is_listed = pairing.outcomes or pairing.label == ANY_ROW
        labels = dict.fromkeys(pairing.outcomes, 1) if is_listed else pairing.table.class_values(pairing.label)
        known = {*self._real_classes(), *_written(self.table, decision.name)}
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

    def _set_binary(self, decision: Column | None) -> None:
        score = None if self.output.kind == "decision" else self.output.columns[-1]
        positive = self._set_positive(score if self.output.kind == "score" else None)
        if self.output.kind == "scores":
            is_positive = as_classes(self.pairing.labels) == positive
            by_name = dict(zip(self._classes_named(), self.output.columns, strict=True))
            means = mean_by_value(self.pairing.rows[self.output.columns[0]], is_positive)
            score = by_name.get(positive) or self.output.columns[means.get("true", 0) <= means.get("false", 0)]
        if score:
            self.draft.set("predictions", "score", score, "the score of the positive class")
            self._set_scale(self.table.columns[score], decision)
        if decision and not decision.is_flag and not decision.classes <= set(self.written):
            self._set_flag(decision, score, positive)

    def _set_positive(self, score: str | None) -> str:
        real, written, draft = self._real_classes(), self.written, self.draft
        labels = as_classes(self.pairing.labels)
        labelled = self.pairing.labels if self.pairing.label == ANY_ROW else labels.is_not_null()
        only_negatives = len(real) == 1 and says(real[0], _NEGATIVE)
        if len(real) < 2 and not only_negatives and share(labelled) < 0.5:
            draft.set("labels", "missing", "negative", "only positives are listed, so no label in time is a negative")
        flags = [word for word in real if is_boolean(word)]
        real = flags if len(flags) > 1 else real
        usual = binary_classes(dict.fromkeys(flags, 1), "", None, None).names[1] if real == flags else None
        if usual is not None and usual not in real:
            return usual
        if only_negatives:
            if "positive" not in self.chooser.given:
                raise InputError(f"Every label so far is {written[real[0]]!r}. Name the other class with --positive.")
            draft.set("labels", "positive", self.chooser.given["positive"], "not seen yet")
            draft.set("labels", "negative", written[real[0]])
            return spelling(self.chooser.given["positive"])
        counts = {word: int((labels == word).sum()) for word in real}
        # Scores that are only a little lower for the 1s are a poor model, not a model of the 0s.
        highest = scored_highest(self.pairing.rows[score], labels, real, 0.2 if usual else 0) if score else None
        strengths = {}
        for word in real:
            is_usual = word == usual if usual else says(word, _LOOKED_FOR) and not says(word, "not no non")
            is_rare = len(real) == 2 and counts[word] < 0.25 * sum(counts.values())
            strengths[written[word]] = 5 * (word == highest) + 3 * is_usual + 1.5 * is_rare
        name = self.chooser.choose("positive", "Which label is the one that the model looks for?", strengths)
        positive = spelling(name)
        if positive != usual:
            draft.set("labels", "positive", name, "it has the higher scores" if positive == highest else "looked for")
            others = {written[word]: math.log1p(n) for word, n in counts.items() if word != positive}
            if others:
                negative = self.chooser.choose("negative", "Which label is the other class?", others)
                strays = [other for other in written.values() if other not in (name, negative)]
                draft.set("labels", "negative", negative, f"counted as bad: {listing(strays, 4)}" if strays else "")
        return positive

    def _set_scale(self, score: Column, decision: Column | None) -> None:
        typed = self.table.source.relation_for({score.name: "probability"})
        number = f"TRY_CAST({identifier(score.name)} AS DOUBLE)"
        in_unit, low, high = self.table.workspace.row(
            f"""SELECT avg(({number} BETWEEN 0 AND 1)::INT), min({number}), max({number})
                FROM {typed} WHERE isfinite({number})"""
        )
        is_probability = (in_unit or 0) > 0.9 and not score.says(LOGIT)
        if score.says(LOGIT):
            self.draft.set("predictions", "score_type", "logit", "as the column's name says")
        elif not is_probability:
            reason = f'scores run from {low:g} to {high:g}, so calibration is not measured; or "logit"'
            self.draft.set("predictions", "score_type", "rank", reason)
        given = self.chooser.given.get("threshold")
        is_read_alike = score.within(0, 1) == ((in_unit or 0) > 0.94)
        if given is not None:
            self.draft.set("monitor", "threshold", float(given), _FLAGGED)
        elif decision and is_read_alike and (cut := threshold_between(score.sample, decision.sample)) is not None:
            self.draft.set("monitor", "threshold", cut, f"where {decision.name} changes; logged decisions come first")
        elif not (decision or is_probability or score.says(LOGIT)):
            question = (
                f"{score.name} runs from {low:g} to {high:g}, with no decision. From which score is a row flagged?"
            )
            self.draft.set("monitor", "threshold", self.chooser.number("threshold", question), _FLAGGED)
        elif not decision:
            self.draft.set(
                "monitor", "threshold", 0.5 if is_probability else 0.0, "no decision is logged: set the one you use"
            )

    def _set_flag(self, decision: Column, score: str | None, positive: str) -> None:
        """For decisions that are not spelled like the labels, such as approve and decline."""
        rows = self.pairing.rows
        likelihood = rows[score] if score else (as_classes(self.pairing.labels) == positive).cast(pl.Float64)
        answers = only_answers(Column(decision.name, rows[decision.name]), self._true_classes).sample
        if means := mean_by_value(likelihood, answers):
            flag = _written(self.table, decision.name)[max(means, key=lambda word: means[word])]
            self.draft.set("predictions", "positive", flag, "the decision that flags a row")


def _written(table: Candidate, column: str) -> dict[str, str]:
    """Each class in a column, commonest first, with its commonest spelling."""
    names = {word: name for word, name in written_names(table.class_values(column)).items() if word not in NO_VALUE}
    if len(names) > MAX_CLASSES:
        raise InputError(f"Column {column!r} holds over {MAX_CLASSES:,} classes, which is the limit. Name another one.")
    return names


def threshold_between(scores: pl.Series, decisions: pl.Series) -> float | None:
    """The roundest threshold that gives the decisions, if one does."""
    rows = pl.DataFrame({"score": as_numbers(scores), "decision": as_classes(decisions)}).drop_nulls()
    ranges = rows.group_by("decision").agg(low=pl.col("score").min(), high=pl.col("score").max()).sort("low")
    if ranges.height != 2 or ranges["high"][0] >= ranges["low"][1]:
        return None
    below, above = ranges["high"][0], ranges["low"][1]
    # A score stored in single precision may lie a hair under the threshold that flagged it.
    rounded = (round(value, digits) for digits in range(-2, 10) for value in ((below + above) / 2, above))
    return float(next((cut for cut in rounded if below < cut <= above + 1e-7 * abs(above)), above))
