"""`rebalance`: a retraining set with its classes evened out, and the correction for having done so."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from math import log
from pathlib import Path
from typing import Annotated, Any, Literal, Unpack

import numpy as np
import polars as pl
from pydantic import Field

from recallwatch.analysis.file_sample import read_columns
from recallwatch.analysis.loading import load
from recallwatch.analysis.options import Keywords, Options, Seed, validated
from recallwatch.analysis.overwriting import refuse_overwriting
from recallwatch.analysis.rebalancing.resampling import imblearn, synthesised, undersampled
from recallwatch.analysis.result import Result
from recallwatch.analysis.sample import Sample
from recallwatch.analysis.split import HeldOutDays, Split, period, split_by_time
from recallwatch.analysis.window import Window
from recallwatch.arrays import Floats, Integers
from recallwatch.config.base import Columns, Section
from recallwatch.config.places import in_full, with_home
from recallwatch.errors import InputError, listing
from recallwatch.files.names import column_key
from recallwatch.files.relations import is_text
from recallwatch.report.files import replacing
from recallwatch.report.frames import write_frame
from recallwatch.sources.tables import Wanted
from recallwatch.tallies.classes import Classes
from recallwatch.tallies.schema import POSITIVE

Method = Literal["weights", "undersample", "smote"]
_NO_AND_YES = Classes(("0", "1"), binary=True)
_ADDED = ("label", "weight")
_NUMBER = r"^[-+]?((0|[1-9][\d.,]*)([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?$"  # a code such as 007 is none


class _Request(Section):
    features: Annotated[Columns, Field(min_length=1)]
    method: Method = "weights"
    ratio: Annotated[float, Field(gt=0, le=1)] = 1.0
    seed: Seed = 0
    format: Literal["parquet", "csv"] = "parquet"


@dataclass(frozen=True)
class _Part:
    features: pl.DataFrame
    label: Integers
    weight: Floats | None

    def take(self, index: Integers) -> "_Part":
        return _Part(self.features[index], self.label[index], None if self.weight is None else self.weight[index])

    def totals(self, n_classes: int) -> Floats:
        return np.bincount(self.label, self.weight, n_classes).astype(np.float64)


def rebalance(
    data: Any,
    *,
    features: str | Sequence[str],
    method: Method = "weights",
    ratio: float = 1.0,
    test_from: date | str | None = None,
    test_share: float | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    format: Literal["parquet", "csv"] = "parquet",
    **options: Unpack[Keywords],
) -> Result:
    """Split labelled rows by time, and bring each class of the earlier part to at least `ratio` of the largest.

    The result has the polars frames `train` and `test`. With `out`, a folder, they are written there instead.
    """
    given = validated(Options, options)
    request = validated(
        _Request, {"features": features, "method": method, "ratio": ratio, "seed": seed, "format": format}
    )
    holdout = validated(HeldOutDays, {"test_from": test_from, "test_share": test_share})
    if holdout.test_share == 0:
        raise InputError("A resampled set cannot be used to test the new model. Set --test-share above 0.")
    if request.method != "weights":
        imblearn("base")
    sample, ids = _read(data, given, request.features)
    sample.labelling.refuse_gap("A retraining set")
    split = split_by_time(sample.where(sample.rows.label >= 0), holdout)
    frames, sizes, correction = (_by_tag if sample.classes.multilabel else _by_class)(split, request)
    result = Result(
        method=request.method,
        features=list(request.features),
        train_period=period(split.earlier),
        test_period=period(split.later),
        classes=sizes,
        correction=correction,
        **sample.noting(*_notes(sample, split.earlier, split.later)).account(),
    )
    if ids:
        frames["train_ids"] = pl.DataFrame([split.earlier.source(name) for name in ids])
    if out is None:
        return Result(result, **frames)
    return Result(result, files=_write(frames, correction, with_home(out), request.format, data))


def _by_class(split: Split, request: _Request) -> tuple[dict[str, pl.DataFrame], list[Result], Result]:
    """The two frames, each class's sizes, and the correction."""
    sample = split.earlier
    train, test = (_part(side, request.features) for side in (split.earlier, split.later))
    names = sample.classes.names
    before = train.totals(len(names))
    if np.count_nonzero(before) < 2:
        raise InputError("The training days hold only one class. Choose more days, or a later --test-from.")
    evened = _evened(train, request, names)
    after = evened.totals(len(names))
    # Training on other class shares multiplies each class's probability by the ratio of its shares. This undoes it.
    factors = {n: float(b / before.sum() * after.sum() / a) for n, b, a in zip(names, before, after, strict=True) if a}
    offset = log(factors[names[1]] / factors[names[0]]) if sample.classes.binary else None
    correction = Result(
        log_odds_offset=offset,
        class_factors=factors,
        formula="multiply each class's probability by its factor, then divide them by their sum"
        if offset is None
        else f"probability = sigmoid(logit(score) {'-+'[offset >= 0]} {abs(offset):.6g})",
    )
    sizes = [
        Result({"class": name}, train_before=float(b), train_after=float(a), test=float(t))
        for name, b, a, t in zip(names, before, after, test.totals(len(names)), strict=True)
    ]
    return {"train": _frame(evened, sample), "test": _frame(test, sample)}, sizes, correction


def _by_tag(split: Split, request: _Request) -> tuple[dict[str, pl.DataFrame], list[Result], Result]:
    """Each tag is evened out as a binary model, in its own columns `label_<tag>` and `weight_<tag>`."""
    if request.method != "weights":
        raise InputError("A row with several tags cannot be resampled for one of them alone. Use --method weights.")
    sides = {"train": split.earlier, "test": split.later}
    frames = {part: _part(side, request.features).features.with_row_index("_row") for part, side in sides.items()}
    sizes, offsets = [], {}
    for code, tag in enumerate(split.earlier.classes.names):
        binary = [replace(side, rows=side.rows.against_rest(code), classes=_NO_AND_YES) for side in sides.values()]
        if not (binary[0].rows.label == POSITIVE).any():
            raise InputError(f"No training row has the tag {tag!r}. Choose more days, or a later --test-from.")
        own, (_, of_tag), correction = _by_class(Split(*(side.where(side.rows.label >= 0) for side in binary)), request)
        for part, side in zip(sides, binary, strict=True):
            added = own[part].drop(request.features).select(pl.all().name.suffix(f"_{tag}"))
            rows = pl.Series("_row", np.flatnonzero(side.rows.label >= 0), pl.UInt32)
            frames[part] = frames[part].join(added.with_columns(rows), on="_row", how="left", maintain_order="left")
        sizes.append(Result(of_tag | {"class": tag}))
        offsets[tag] = correction.log_odds_offset
    formula = "probability = sigmoid(logit(score) + the tag's offset)"
    correction = Result(log_odds_offset=None, tag_offsets=offsets, formula=formula)
    return {part: frame.drop("_row") for part, frame in frames.items()}, sizes, correction


def _read(data: Any, options: Options, features: Sequence[str]) -> tuple[Sample, tuple[str, ...]]:
    """The rows in order of time, with features as their own types, and the names of the id's columns."""
    if isinstance(data, Window):
        data, labels, file = data.passed(), data.monitor.labels, data.monitor.predictions.file
        ids, outcomes = data.id_names(), [labels.label, *(labels.outcomes or {}).values()]
    else:
        file = in_full(Path(data)) if isinstance(data, str | Path) else None
        ids, outcomes = options.id, [options.label, *(options.outcomes or {}).values()]
    keys = [column_key(name) for name in features]
    for name, key in zip(features, keys, strict=True):
        if key in map(column_key, outcomes):
            raise InputError(f"{name!r} is the label, and as a feature it would give the answer away. Leave it out.")
        if key in _ADDED or keys.count(key) > 1:
            raise InputError(f"The output would have two columns named {name!r}. Name it once, or rename it.")
    extra = dict.fromkeys(features, Wanted("--feature", "label"))
    sample = load(data, options, extra | dict.fromkeys(ids, Wanted("--id", "id")), needs_output=False)
    is_from_text = file is not None and is_text(file)
    sample = sample.with_sources(_typed(sample, name, is_from_text) for name in features if name not in ids)
    # Sources give their rows in no fixed order, and a seed should give one result.
    order = pl.DataFrame({"day": sample.rows.day, "row": sample.columns.hash_rows(), "label": sample.rows.label})
    return sample.take(order.select(pl.arg_sort_by(order.columns)).to_series().to_numpy()), ids


def _typed(sample: Sample, name: str, is_from_text: bool) -> pl.Series:
    """A text file gives every feature as text."""
    column = sample.source(name)
    if column.dtype != pl.String or not is_from_text or not column.str.contains(_NUMBER).all():
        return column
    whole = column.cast(pl.Int64, strict=False)
    if whole.count() == column.count():
        return whole
    return read_columns(column.to_frame(), {name: Wanted("--feature", "number")}, sample.monitor.predictions)[name]


def _part(sample: Sample, features: Sequence[str]) -> _Part:
    return _Part(pl.DataFrame([sample.source(name) for name in features]), sample.rows.label, sample.rows.weight)


def _evened(train: _Part, request: _Request, names: Sequence[str]) -> _Part:
    counts = {code: int(n) for code, n in enumerate(np.bincount(train.label)) if n}
    if request.method == "weights":
        totals = train.totals(len(names))
        scale = np.divide(
            np.maximum(totals, request.ratio * totals.max()), totals, out=np.ones_like(totals), where=totals > 0
        )
        weight = scale[train.label] * (1 if train.weight is None else train.weight)
        return _Part(train.features, train.label, weight * totals.sum() / weight.sum())
    if request.method == "undersample":
        most = round(min(counts.values()) / request.ratio)
        return train.take(undersampled(train.label, {code: min(n, most) for code, n in counts.items()}, request.seed))
    if train.weight is not None:
        raise InputError("SMOTE cannot give its new rows a sample weight. Use --method undersample or weights.")
    least = round(request.ratio * max(counts.values()))
    wanted = {code: least for code, n in counts.items() if n < least}
    if alone := [names[code] for code in wanted if counts[code] < 2]:
        raise InputError(f"SMOTE needs two training rows of a class, and {listing(alone)} has one. Choose more days.")
    if not wanted:
        return train
    made, labels = synthesised(train.features, train.label, wanted, request.seed)
    return _Part(pl.concat([train.features, made]), np.concatenate([train.label, labels]), None)


def _frame(part: _Part, sample: Sample) -> pl.DataFrame:
    """A binary label is 1 for the positive class and 0 for the other."""
    label = (
        pl.Series(part.label).cast(pl.Int8)
        if sample.classes.binary
        else pl.Series(sample.classes.names).gather(part.label)
    )
    frame = part.features.with_columns(label=label)
    return frame if part.weight is None else frame.with_columns(weight=part.weight)


def _notes(sample: Sample, train: Sample, test: Sample) -> list[str]:
    notes = []
    if n_unlabeled := np.count_nonzero(sample.rows.label < 0):
        notes.append(f"Unlabelled rows, left out: {n_unlabeled:,}.")
    if "key" in sample.columns and (n_seen := test.columns["key"].is_in(train.columns["key"].implode()).sum()):
        notes.append(f"Test rows whose id is also in the training part: {n_seen:,}.")
    return notes


def _write(frames: dict[str, pl.DataFrame], correction: Result, folder: Path, format: str, data: Any) -> dict[str, str]:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, but each part gets a file of its own. Pass --out with a folder.")
    paths = {name: folder / f"{name}.{format}" for name in frames} | {"correction": folder / "correction.json"}
    for path in paths.values():
        refuse_overwriting(path, data)
    for name, frame in frames.items():
        write_frame(frame, paths[name])
    with replacing(paths["correction"]) as draft:
        draft.write_text(json.dumps(correction, indent=2) + "\n")
    return {name: str(path) for name, path in paths.items()}
