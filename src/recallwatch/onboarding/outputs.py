"""The columns of a table that could be a model's output."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import polars as pl

from recallwatch.files.names import column_key
from recallwatch.onboarding.candidates import Candidate
from recallwatch.onboarding.columns import Column, as_numbers, says
from recallwatch.onboarding.evidence import MOST_EVIDENCE, agreement_evidence, is_cut_of, score_evidence, sum_to_one
from recallwatch.onboarding.patterns import common_end, common_start

_SCORE = "score prob proba probability p pred prediction predicted risk propensity likelihood yhat hat confidence conf"
_NOT_SCORE = "threshold cutoff weight id version"
_DECISION = (
    "pred predict prediction predicted decision flag flagged yhat hat guess "
    "action alert alerted blocked output forecast"
)
_NOT_DECISION = "gold correct expected id version true actual"
_WORDED = "llm completion response reply answer routed"  # among several classes. With two, it may be the outcome
_MOST_OUTPUTS = 12
SURE, LIKELY = 6, 3  # an output's strengths. Beside a likely score, a decision is no output of its own
LOGIT = "logit logodds odds"


@dataclass(frozen=True)
class Output:
    """One score, a score for each class, or only a decision."""

    kind: Literal["score", "scores", "decision"]
    columns: tuple[str, ...]
    strength: float

    @property
    def name(self) -> str:
        return ",".join(self.columns)

    def decisions(self, rows: pl.DataFrame) -> pl.Series:
        if self.kind == "decision":
            return rows[self.columns[0]]
        scores = pl.DataFrame([as_numbers(rows[column]) for column in self.columns])
        return scores.select(pl.concat_list(pl.all()).list.arg_max()).to_series()

    def evidence(self, rows: pl.DataFrame, labels: pl.Series) -> float:
        if self.kind == "score":
            return score_evidence(rows[self.columns[0]], labels)
        return agreement_evidence(self.decisions(rows), labels)

    def determines(self, rows: pl.DataFrame, values: pl.Series) -> bool:
        """Whether the values were made from this output, and so are no label and no segment."""
        if self.kind == "score":
            return is_cut_of(rows[self.columns[0]], values)
        pairs = pl.DataFrame({"top": self.decisions(rows), "value": values}).drop_nulls().group_by("top", "value").len()
        usual = int(pairs.group_by("top").agg(pl.col("len").max())["len"].sum())
        total = int(pairs["len"].sum())
        unusual = total - int(pairs.group_by("value").agg(pl.col("len").sum())["len"].top_k(1).sum())
        return unusual >= 10 and total - usual < 0.03 * unusual


def says_decision(column: Column) -> bool:
    # Beside a model's answer in its output lie constants, such as `outputs.shape`.
    name = column.name if column.n_distinct > 1 else column.name.rpartition(".")[2]
    is_named = says(name, _DECISION) or (column.says(_WORDED) and len(column.classes) > 2)
    return column.is_category and is_named and not column.says(_NOT_DECISION)


def find_outputs(table: Candidate, classes: Collection[str]) -> list[Output]:
    """The likeliest few, strongest first. `classes` are values seen in any table, for which scores may be named."""
    families = _families(table.having(lambda column: column.within(0, 1) and column.is_fractional), classes)
    in_family = {name for family in families if len(family) > 2 or _are_complements(table, family) for name in family}
    decisions = table.having(says_decision)
    outputs = [Output("scores", family, SURE) for family in families]
    for column in table.having(lambda column: column.name not in in_family):
        if strength := _score_strength(column):
            is_decided = any(is_cut_of(column.sample, decision.sample) for decision in decisions)
            outputs.append(Output("score", (column.name,), strength + 2 * is_decided))
    if not any(output.strength >= LIKELY for output in outputs):
        outputs += [
            Output("decision", (column.name,), 2 + column.says("pred prediction predicted")) for column in decisions
        ]
    outputs.sort(key=lambda output: -output.strength)
    return [output for output in outputs[:_MOST_OUTPUTS] if output.strength > outputs[0].strength - MOST_EVIDENCE]


def _are_complements(table: Candidate, family: tuple[str, ...]) -> bool:
    """Then the pair is one output, and which of them to use follows from the positive class."""
    return len(family) == 2 and sum_to_one([table.sample[name] for name in family])


def _score_strength(column: Column) -> float:
    if column.numbers is None or column.is_time or column.says(_NOT_SCORE):
        return 0
    is_default = column.name.lower() == "score"
    if column.within(0, 1) and column.is_fractional:
        return 5.5 if is_default else 4 if column.says(f"{_SCORE} output response") else 1
    if not column.is_fractional and column.n_distinct < 10:
        return 0
    if column.says(LOGIT) or is_default:
        return LIKELY
    return 1.5 if column.says(_SCORE) and (column.is_fractional or not says_decision(column)) else 0


def _families(columns: list[Column], classes: Collection[str]) -> list[tuple[str, ...]]:
    """Sets of columns that add up to 1, or are each named for a class."""
    groups = {tuple(column.name for column in group): group for group in alike_named(columns)}
    return [
        names
        for names, group in groups.items()
        if sum_to_one([column.sample for column in group])
        or (len(names) > 2 and all(column_key(stem) in classes for stem in stems(names)))
    ]


def alike_named(columns: list[Column]) -> list[list[Column]]:
    """All of the columns, and each set of two or more whose names start or end alike."""
    tried: dict[str, list[Column]] = {"": columns}
    for column in columns:
        parts = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", column.name) or [""]
        for key in sorted(
            {f"^{parts[:1]}", f"^{parts[:2]}", f"{parts[-1]}$", f"^{column.name[:1]}", f"^{column.name[:4]}"}
        ):
            tried.setdefault(key, []).append(column)
    return list({tuple(c.name for c in group): group for group in tried.values() if len(group) > 1}.values())


def stems(names: tuple[str, ...]) -> list[str]:
    """What tells the names apart: `home` and `draw` of `score_home` and `score_draw`."""
    start, end = common_start(names), common_end(names)
    # Only whole words are cut, or score_cat and score_cow would become `at` and `ow`.
    start = match[0] if (match := re.match(r".*[\W_]", start)) else start if start.lower() in _SCORE.split() else ""
    end = match[0] if (match := re.search(r"[\W_].*", end)) else end if end.lower() in _SCORE.split() else ""
    found = [name.removeprefix(start).removesuffix(end) for name in names]
    return found if all(found) and len(set(found)) == len(found) else list(names)
