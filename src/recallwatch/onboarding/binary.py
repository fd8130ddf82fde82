"""A binary model's settings: which class it looks for, which way its score runs, and which decision flags a row."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from recallwatch.errors import InputError, listing
from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.chooser import Chooser
from recallwatch.onboarding.columns import Column, as_classes, as_numbers, says, share
from recallwatch.onboarding.draft import Draft
from recallwatch.onboarding.evidence import is_cut_of, lean, mean_by_value, scored_highest
from recallwatch.onboarding.outputs import LOGIT
from recallwatch.onboarding.pairing import ANY_ROW, Pairing
from recallwatch.tallies.classes import Classes, binary_classes, is_boolean, spelling, written_names
from recallwatch.tallies.schema import POSITIVE

_NEGATIVE = "0 false no n f not non negative legit legitimate genuine ham normal ok benign good clean safe inlier"
_LOOKED_FOR = (
    "fraud fraudulent spam churn churned default defaulted positive pos toxic abuse bad anomaly anomalous outlier "
    "malignant malicious attack defect defective failure late"
)
_ALL_IS_WELL = "legit legitimate genuine normal ok benign good safe valid inlier approved repaid paid passed retained"
_RARE, _MOST_POSITIVES = 0.25, 0.8
_ENOUGH_ROWS = 30
_CLEAR_GAP = 0.2  # scores that are only a little lower for the positives are a poor model, not a model of the others


@dataclass
class BinaryLineup:
    draft: Draft
    table: Candidate
    pairing: Pairing
    chooser: Chooser
    written: Mapping[str, str]  # each label's commonest spelling
    real: list[str]  # the labels that are classes

    def set_positive(self, score: str | None) -> str:
        """Returns its spelling. `score` is a column that is higher for one class, though not always for this one."""
        real, written, draft = self.real, self.written, self.draft
        labels = as_classes(self.pairing.labels)
        labelled = self.pairing.labels if self.pairing.label == ANY_ROW else labels.is_not_null()
        only_negatives = len(real) == 1 and says(real[0], _NEGATIVE)
        if len(real) < 2 and not only_negatives and share(labelled) < 0.5:
            draft.set("labels", "missing", "negative", "only positives are listed, so no label in time is a negative")
        flags = [word for word in real if is_boolean(word)]
        real = flags if len(flags) > 1 else real
        usual = binary_classes(dict.fromkeys(flags, 1), "", None, None).names[1] if real == flags else None
        if self.pairing.label == ANY_ROW and (name := self.chooser.given.get("positive")):
            draft.set("labels", "positive", name, "what each row of the table stands for")
            return spelling(name)
        is_young = len(real) == 1 and not draft.value("labels.missing")  # the other class may not have come yet
        given = self._given("positive", [*written, *filter(None, [usual])], may_be_new=only_negatives or is_young)
        if usual is not None and usual not in real and given in (None, usual):
            return usual
        if len(real) == 1 and (only_negatives or given) and given != real[0]:
            if not given:
                raise InputError(f"Every label so far is {written[real[0]]!r}. Name the other class with --positive.")
            draft.set("labels", "positive", self.chooser.given["positive"], "not seen yet")
            draft.set("labels", "negative", written[real[0]])
            return given
        counts = {word: int((labels == word).sum()) for word in real}
        negative = self._given("negative", list(written), may_be_new=len(real) < 2)
        positive, reason = (given, "as given") if given else self._looked_for(counts, usual, negative, score)
        if positive != usual or negative or set(real) == {"1", "-1"}:
            draft.set("labels", "positive", written[positive], reason)
            others = {written[word]: math.log1p(n) for word, n in counts.items() if word != positive}
            if negative or others:
                question = "Which label is the other class?"
                name = (
                    written.get(negative, negative) if negative else self.chooser.choose("negative", question, others)
                )
                strays = [other for other in written.values() if other not in (written[positive], name)]
                draft.set("labels", "negative", name, f"counted as bad: {listing(strays, 4)}" if strays else "")
        if len(real) > 1 and (part := counts.get(positive, 0) / max(sum(counts.values()), 1)) > 1 - _RARE and not given:
            draft.findings.append(
                f"Positive class: {written[positive]!r} is {part:.0%} of the labels, and recall is of that class. "
                "If the model looks for the rare one, run init again with --positive."
            )
        return positive

    def _given(self, option: str, known: list[str], *, may_be_new: bool) -> str | None:
        """The spelling of the label that an option names. `true` names 1."""
        if (answer := self.chooser.given.get(option)) is None:
            return None
        named = Classes((f"not {answer}", answer), binary=True)
        if found := next((word for word in known if named.code(word) == POSITIVE), None):
            return found
        return spelling(answer if may_be_new else self.chooser.named(option, list(self.written.values())) or "")

    def _looked_for(
        self, counts: dict[str, int], usual: str | None, negative: str | None, score: str | None
    ) -> tuple[str, str]:
        """A name or convention decides, then the scores. These alone cannot make the common class the positive one."""
        total, labels = sum(counts.values()), as_classes(self.pairing.labels)
        highest = score and scored_highest(self.pairing.rows[score], labels, list(counts), _CLEAR_GAP if usual else 0)
        rare = [word for word in counts if len(counts) == 2 and counts[word] < _RARE * total]
        if not usual:
            named = _named_as_looked_for(list(counts))
        elif highest and 2 * counts[highest] < total:  # a score for the 0s is a model of them, if they are the fewer
            named = [highest]
        elif rare and rare != [usual] and ("-1" in rare or says(self.pairing.label, _ALL_IS_WELL)):
            named = []  # 1 may mark the normal rows, as it does for scikit-learn's outlier detectors
        else:
            named = [usual]
        by_score = 1.5 if rare and highest not in rare else 3
        strengths = {
            self.written[word]: 6 * (word in named) + by_score * (word == highest) + 1.5 * (word in rare)
            for word in counts
            if word != negative
        }
        name = self.chooser.choose("positive", "Which label is the one that the model looks for?", strengths)
        return spelling(name), "it has the higher scores" if spelling(name) == highest else "looked for"

    def is_positive(self, positive: str) -> pl.Series:
        """Of each sampled row; null where that is not known."""
        if self.pairing.label == ANY_ROW:
            return self.pairing.labels
        found = as_classes(self.pairing.labels) == positive
        return found.fill_null(False) if self.draft.value("labels.missing") else found

    def set_score(self, score: Column, decision: Column | None, positive: str) -> None:
        self.draft.set("predictions", "score", score.name, "the score of the positive class")
        scores, is_positive = self.pairing.rows[score.name], self.is_positive(positive)
        gap, error = lean(scores, is_positive)
        if gap < 0 and _rises_until_blocked(scores, is_positive):
            gap = 0
        name = self.written.get(positive, positive)
        if gap < -max(3 * error, _CLEAR_GAP):
            self.draft.set("predictions", "score", score.name)
            self.draft.set("predictions", "low_is_positive", True, f"{name} has the lower scores")
            self.draft.findings.append(
                f"Direction: {score.name} is lower for {name!r} (AUC {(1 + gap) / 2:.2f} as it stands), "
                "so low scores flag a row."
            )
        elif gap < -3 * error:
            self.draft.findings.append(
                f"Direction: {score.name} is a little lower for {name!r} (AUC {(1 + gap) / 2:.2f}). If low scores are "
                "meant to flag a row, set predictions.low_is_positive = true."
            )
        self._set_scale(score, decision)

    def _set_scale(self, score: Column, decision: Column | None) -> None:
        number = self.table.source.number(score.name, "--score", "probability")
        in_unit, low, high = self.table.workspace.row(
            f"""SELECT avg((number BETWEEN 0 AND 1)::INT), min(number), max(number)
                FROM (SELECT {number} AS number FROM {self.table.relation}) WHERE isfinite(number)"""
        )
        if in_unit is None:
            raise InputError(f"Column {score.name!r} of {self.table.name} holds no scores. Name another with --score.")
        is_probability = in_unit > 0.9 and not score.says(LOGIT)
        if score.says(LOGIT):
            self.draft.set("predictions", "score_type", "logit", "as the column's name says")
        elif not is_probability:
            reason = f'scores run from {low:g} to {high:g}, so calibration is not measured; or "logit"'
            self.draft.set("predictions", "score_type", "rank", reason)
        side = "below" if self.draft.value("predictions.low_is_positive") else "above"
        if "threshold" in self.chooser.given or not (decision or is_probability or score.says(LOGIT)):
            question = (
                f"{score.name} runs from {low:g} to {high:g}, with no decision. From which score is a row flagged?"
            )
            threshold = self.chooser.number("threshold", question)
            self.draft.set("monitor", "threshold", threshold, f"a score at or {side} it is flagged")
        elif not decision:
            threshold = 0.5 if is_probability else 0.0
            self.draft.set("monitor", "threshold", threshold, "no decision is logged: set the one you use")

    def set_flag(self, decision: Column, answers: pl.Series, score: str | None, positive: str) -> None:
        """`answers` are the decisions beside the sampled labels. They may be spelled unlike those, or reversed."""
        named = Classes((f"not {positive}", positive), binary=True)
        by_name = next((word for word in decision.classes if word == positive), None)
        if not by_name and decision.is_flag:
            truth = named if is_boolean(positive) else Classes(("0", "1"), binary=True)
            by_name = next((word for word in decision.classes if truth.code(word) == POSITIVE), None)
        likelihood = self.is_positive(positive).cast(pl.Float64)
        if score:
            likelihood = as_numbers(self.pairing.rows[score]) * (
                -1 if self.draft.value("predictions.low_is_positive") else 1
            )
        means = mean_by_value(likelihood, answers)
        by_data = max(means, key=lambda word: means[word], default=None)
        self.draft.flag = by_name
        if by_data is None:
            return
        gap, error = lean(likelihood, as_classes(answers) == by_data)
        is_plain = gap > max(3 * error, _CLEAR_GAP) and len(means) == 2
        # Labels alone also point to the unflagged rows where the flagged ones are blocked, but those are the many.
        is_plain &= bool(score) or share(as_classes(answers) == by_data) < 0.5
        # A decision that is spelled like a label says which class it means, however wrong it is.
        names_its_class = decision.classes <= set(self.written) and not is_boolean(positive)
        is_readable = decision.is_flag or decision.classes <= set(self.written)
        is_other_way_up = is_plain and by_data != by_name and not names_its_class
        if not is_readable or is_other_way_up:
            self.draft.flag = by_data
            flag = written_names(self.table.class_values(decision.name))[by_data]
            self.draft.set("predictions", "positive", flag, "the decision that flags a row")


def _named_as_looked_for(words: list[str]) -> list[str]:
    """Such as `fraud`, or whatever stands beside `legit`."""
    unusual = [word for word in words if not says(word, _NEGATIVE)]
    return unusual if len(words) == 2 and len(unusual) == 1 else [word for word in unusual if says(word, _LOOKED_FOR)]


def _rises_until_blocked(scores: pl.Series, is_positive: pl.Series) -> bool:
    """A model that blocks shows few positives at the top, though up to there they grow commoner with the score."""
    numbers = as_numbers(scores)
    shown = numbers <= numbers.filter(is_positive).quantile(_MOST_POSITIVES)
    gap, error = lean(numbers.filter(shown), is_positive.filter(shown))
    return gap > 2 * error


def is_of_the_chosen_class(score: Column, decision: Column, pairing: Pairing) -> bool:
    """Whether a score is the model's confidence in its answer: high at both ends, where a class's score is at one."""
    if len(decision.classes) != 2 or is_cut_of(score.sample, decision.sample):
        return False
    if score.within(0.5, 1) or (score.within(50, 100) and score.says("pct percent")):
        return True
    rows, labels = pairing.rows, as_classes(pairing.labels)
    if pairing.label == ANY_ROW or not (one := labels.drop_nulls().first()):
        return False
    parts = (as_classes(rows[decision.name]) == word for word in decision.classes)
    (first, first_error), (second, second_error) = (
        lean(rows[score.name].filter(part), (labels == one).filter(part)) for part in parts
    )
    return first * second < 0 and abs(first) > 3 * first_error and abs(second) > 3 * second_error


def refuse_lone_confidence(score: Column, pairing: Pairing, chooser: Chooser) -> None:
    """For a score with no decision beside it. A text pipeline calls its answer `label`, and its confidence `score`."""
    numbers = score.numbers
    if (
        numbers is None
        or len(numbers) < _ENOUGH_ROWS
        or not numbers.is_between(0.5, 1).all()
        or "threshold" in chooser.given
    ):
        return
    cure = "Name the column of its answers with --decision"
    if not pairing.ids:
        cure = f"If {pairing.label} is that answer, add the file of true labels to the command"
    raise InputError(
        f"{score.name} is never below 0.5, so it looks like the model's confidence in its own answer. {cure}. If it is "
        "the positive class's score after all, give the threshold with --threshold. Nothing was written."
    )
