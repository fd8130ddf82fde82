"""`sample`: the rows to label next, each with the weight that makes the labels a fair picture of all rows."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self, Unpack

import numpy as np
import polars as pl
from pydantic import Field, PositiveInt, model_validator

from recallwatch.analysis.file_sample import columns_of
from recallwatch.analysis.loading import chosen_class, load
from recallwatch.analysis.options import Keywords, Options, Seed, validated
from recallwatch.analysis.overwriting import check_list_of_rows
from recallwatch.analysis.picking.allocation import Allocation
from recallwatch.analysis.picking.cells import cells_of
from recallwatch.analysis.picking.earlier import Earlier, after_earlier_samples, earlier_labels, n_standing_for_others
from recallwatch.analysis.result import Result
from recallwatch.analysis.sample import Sample
from recallwatch.analysis.window import Window
from recallwatch.analysis.wording import slice_name
from recallwatch.arrays import Floats, Integers
from recallwatch.config.base import Section
from recallwatch.config.places import with_home
from recallwatch.errors import InputError, listing
from recallwatch.files.names import column_key
from recallwatch.labelling.findings import Findings
from recallwatch.metrics.formulas import Z_95
from recallwatch.report.frames import is_defused, write_frame
from recallwatch.sources.tables import Wanted
from recallwatch.tallies.schema import POSITIVE, as_date

WEIGHT_COLUMN = "sample_weight"
_USUAL_IDS = ("prediction_id", "id")
_EARLIER_SHARES = (0.0, 0.1, 0.25, 0.45, 0.65, 0.85, 0.95, 0.99)  # fine enough, as the variance is flat at its least
_WORTH_OF_A_PICK = 3  # in labels picked evenly, roughly
_VAGUEST = 0.5  # a margin that says nothing of a share


class _Request(Section):
    budget: PositiveInt | None = None
    recall_within: Annotated[float, Field(gt=0, lt=_VAGUEST)] | None = None
    seed: Seed = 0

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if (self.budget is None) == (self.recall_within is None):
            raise ValueError("Give either --budget, the number of labels, or --recall-within, a margin such as 0.02")
        return self


def sample(
    data: Any,
    *,
    budget: int | None = None,
    recall_within: float | None = None,
    class_: str | int | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    **options: Unpack[Keywords],
) -> Result:
    """Pick `budget` unlabelled rows, or as many as it takes for recall's 95% interval to be `recall_within` either way.

    With `segments` that is each slice's recall, and with several classes each class's unless `class_` names one.
    The result has the polars frame `rows`, of ids and `sample_weight`. With `out`, they are written there instead.
    """
    given = validated(Options, options)
    request = validated(_Request, {"budget": budget, "recall_within": recall_within, "seed": seed})
    if path := None if out is None else with_home(out):
        check_list_of_rows(path, data)
    population, carried = _load(data, given)
    earlier = earlier_labels(population)
    if earlier.is_labelled.all():
        raise InputError(f"All {len(population.rows):,} rows have a label already. Choose rows or days that have none.")

    classes, only = population.classes, chosen_class(population.classes, class_)
    names: Sequence[str | None] = [None] if classes.binary else [only] if only else list(classes.answerable)
    codes = [POSITIVE if name is None else classes.code(name) for name in names]
    allocation, chance = _best_allocation(population, codes, earlier, request)
    rng, cell = np.random.default_rng(request.seed), allocation.cells.of_row
    picked = _draw(population, carried, np.where(earlier.is_labelled, 0, chance[cell]), rng)
    rows = _listed(population, carried, picked, allocation.weights(chance)[cell[picked]])
    if earlier.needs_new_weights:
        rows = pl.concat([rows, _listed_again(population, carried, earlier, allocation)], how="diagonal")

    recalls = _recalls(allocation, chance, picked, names)
    result = Result(
        n_predictions=len(population.rows),
        n_labeled=int(np.count_nonzero(earlier.is_labelled)),
        n_to_label=len(picked),
        n_flagged_to_label=int(np.count_nonzero(population.rows.decision[picked] == POSITIVE))
        if classes.binary
        else None,
        n_listed_again=len(rows) - len(picked),
        least_chance=float(chance[allocation.cells.n_open > 0].min()),
        needs_weights=not population.monitor.is_censored,
        seed=request.seed,
        recalls=recalls,
        **replace(population, labelling=Findings()).account(),
    )
    if "first_day" in result:
        result["first_day"] = max(result.first_day, as_date(population.rows.day.min()))
    result.notes.extend([*earlier.notes, *_notes(population, earlier, result, request)])
    if path is None:
        return Result(result, rows=rows)
    write_frame(rows, path)
    if path.suffix.lower() == ".csv" and (n_defused := int(is_defused(rows.select(population.id_names)).sum())):
        result.notes.append(
            f"Ids that a spreadsheet would run as a formula, written with an apostrophe: {n_defused:,}. "
            "Take it out before their labels are read back, or write Parquet."
        )
    return Result(result, path=str(path))


def _load(data: Any, given: Options) -> tuple[Sample, list[str]]:
    """The rows to pick from, and the columns that say which row is which."""
    notes = []
    if isinstance(data, Window):
        ids, time = data.id_names(), data.monitor.predictions.time
        cure = "Set predictions.id to its column."
    else:
        columns = {column_key(name): name for name in columns_of(data, given)}
        ids, time = given.id or tuple(columns[key] for key in _USUAL_IDS if key in columns)[:1], given.time or ""
        cure = f"Name its column with --id. There are {listing(columns.values(), 40)}."
        given = given.model_copy(update={"id": ids})
        if not given.model_fields_set & {"label", "outcomes"} and column_key(given.label) not in columns:
            notes.append("There is no column 'label', so every row is taken as unlabelled. --label names another.")
            given = given.model_copy(update={"label": ""})
    if not ids:
        raise InputError(f"A row to be labelled needs an id. {cure}")
    wanted = dict.fromkeys(ids, Wanted("predictions.id")) | ({time: Wanted("predictions.time", "time")} if time else {})
    rows = load(data, given, wanted)
    has_id = pl.DataFrame(map(rows.source, ids)).select(pl.all_horizontal(pl.all().is_not_null())).to_series()
    if not has_id.any():
        raise InputError(f"No row has a value in {listing(ids)}, and a row to be labelled needs an id. {cure}")
    if not has_id.all():
        notes.append(f"Rows with no id, which cannot be labelled and are left out: {(~has_id).sum():,}.")
    return after_earlier_samples(rows.where(has_id.to_numpy()).noting(*notes)), list(wanted)


def _best_allocation(
    population: Sample, codes: list[int], earlier: Earlier, request: _Request
) -> tuple[Allocation, Floats]:
    cells = cells_of(population, codes, population.rows.own_weight, earlier)
    plans = []
    for share in _EARLIER_SHARES if earlier.covers.any() else (0.0,):
        # A model that blocks takes no weights: its reviews are counted, which needs them to be a plain random sample.
        allocation = Allocation(cells, share, is_even=population.monitor.is_censored)
        if request.budget:
            chance = allocation.for_budget(request.budget)
            cost = (0.0, float(allocation.variance(chance).sum()))
        else:
            assert request.recall_within
            chance = allocation.for_margin(request.recall_within)
            cost = (max(allocation.excess(chance, request.recall_within).max(), 1), allocation.n_labels(chance))
        plans.append((cost, allocation, chance))
    return min(plans, key=lambda plan: plan[0])[1:]


def _draw(population: Sample, carried: list[str], chance: Floats, rng: np.random.Generator) -> Integers:
    """Systematic sampling: each row has exactly its chance, and each decision and day gets its share."""
    # Rows are read in no fixed order, so it takes their ids for a seed to mean the same each time.
    ids = pl.DataFrame(map(population.source, carried))
    by_id = ids.to_struct().arg_sort().to_numpy()
    shuffled, rows = rng.permutation(by_id), population.rows
    order = shuffled[np.lexsort((chance[shuffled], rows.day[shuffled], rows.decision[shuffled]))]
    reached = np.floor(rng.random() + chance[order].cumsum())
    # They are listed in no order, so that the list's first part is a fair sample too.
    return rng.permutation(order[np.diff(reached, prepend=0) > 0])


def _listed(population: Sample, carried: list[str], index: Integers, weights: Floats) -> pl.DataFrame:
    """Scores and decisions are left out, so that they cannot sway whoever labels."""
    taken = population.take(index)
    slices = taken.slices()
    own = {name: taken.source(name) for name in carried}
    return pl.DataFrame(own | {name: s for name, s in slices.items() if name not in own} | {WEIGHT_COLUMN: weights})


def _listed_again(population: Sample, carried: list[str], earlier: Earlier, allocation: Allocation) -> pl.DataFrame:
    """The labelled rows with their labels and new weights, since the old weights already stood for every row."""
    index, share = np.flatnonzero(earlier.is_labelled), allocation.earlier_share * earlier.covers
    rows = _listed(population, carried, index, (share * earlier.weight + 1 - share)[index])
    labels = population.take(index).named("label")
    return rows.with_columns(labels.alias(population.monitor.labels.label)).sort(carried)


def _recalls(allocation: Allocation, chance: Floats, picked: Integers, names: Sequence[str | None]) -> list[Result]:
    cells = allocation.cells
    n_rows, n_picked = (
        cells.members @ np.bincount(of_row, minlength=len(chance)) for of_row in (cells.of_row, cells.of_row[picked])
    )
    margin, least = (
        np.minimum(Z_95 * np.sqrt(variance), _VAGUEST)
        for variance in (allocation.variance(chance), allocation.least_variance)
    )
    return [
        Result(
            {"segment": segment, "segment_value": value, "class": name},
            n_predictions=int(n_rows[at]),
            n_to_label=int(n_picked[at]),
            margin=float(margin[at, position]),
            least_margin=float(least[at, position]),
        )
        for at, (segment, value) in enumerate(cells.slices)
        for position, name in enumerate(names)
    ]


def _notes(population: Sample, earlier: Earlier, result: Result, request: _Request) -> list[str]:
    notes = []
    if not result.n_labeled:
        basis = "the scores being right" if population.rows.scores and population.probabilities else "a rough guess"
        notes.append(
            f"With no labels yet, the margin rests on {basis}. The figures are unbiased either way, but "
            "their interval can come out wider. If it does, run this again with the new labels, and it adds to them."
        )
    n_set_aside = n_standing_for_others(population, earlier)
    if result.needs_weights and n_set_aside > _WORTH_OF_A_PICK * result.n_to_label:
        notes.append(
            f"Today {n_set_aside:,} labels stand for the unlabelled rows. Beside a weighted sample they count only for "
            "themselves, so one this small can leave a wider interval than today's."
        )
    if request.budget and result.n_to_label < request.budget:
        notes.append(f"The budget is more than these rows can use, so only {result.n_to_label:,} are listed.")
    if vague := [row for row in result.recalls if request.recall_within and row.least_margin >= request.recall_within]:
        names = [slice_name(row) + ("" if row["class"] is None else f", class {row['class']}") for row in vague]
        notes.append(
            f"Too few positives for that margin, even with every row labelled: {listing(names, 5)}. There, the sample "
            f"comes within {request.recall_within:g} of what every label would show. More days would narrow it."
        )
    return notes
