"""COCO's annotation and result files as frames of boxes."""

import re
from dataclasses import dataclass
from pathlib import Path

import duckdb
import polars as pl

from recallwatch.config.files import FileFormat
from recallwatch.config.load import DEFAULT_MEMORY
from recallwatch.detection.boxes import BOX
from recallwatch.errors import InputError
from recallwatch.files.json_lines import copy_records
from recallwatch.sources.workspace import open_workspace
from recallwatch.sql import literal

_BOX_KEYS = {"image_id": "VARCHAR", "category_id": "VARCHAR", "bbox": "DOUBLE[]"}
_DETECTION = _BOX_KEYS | {"score": "DOUBLE"}
_TRUTH = {
    "images": {"id": "VARCHAR"},
    "categories": {"id": "VARCHAR", "name": "VARCHAR"},
    "annotations": _BOX_KEYS | {"area": "DOUBLE", "iscrowd": "VARCHAR"},
}
_LARGEST_OBJECT = 2**31  # bytes
_MEMORY_PER_BYTE = 50  # of the file: a ceiling that DuckDB's parser stays well below


@dataclass(frozen=True)
class Truth:
    """Ids are text. Images are in order of id, which is how COCO ranks equal scores."""

    images: pl.Series
    categories: pl.DataFrame  # id, name
    annotations: pl.DataFrame  # image_id, category_id, BOX, area, iscrowd


def read_truth(path: Path, format: FileFormat) -> Truth:
    parts = _read(path, format, _TRUTH, None)
    images, categories = (_in_id_order(parts[name], name, path) for name in ("images", "categories"))
    annotations = _boxes(parts["annotations"], _BOX_KEYS, path)
    flags = annotations["iscrowd"].fill_null("0").str.to_lowercase().replace({"true": "1", "false": "0"})
    crowd = flags.cast(pl.Float64, strict=False)
    if crowd.has_nulls():
        raise InputError(f"{path} has an iscrowd of {flags.filter(crowd.is_null())[0]!r}. Write 0 or 1.")
    return Truth(images["id"], categories, annotations.with_columns(iscrowd=crowd != 0))


def read_detections(path: Path, format: FileFormat) -> pl.DataFrame:
    """`image_id`, `category_id`, BOX and `score`, from a list or from the `annotations` of an object."""
    return _boxes(_read(path, format, {"annotations": _DETECTION}, "annotations")["annotations"], _DETECTION, path)


def _read(
    path: Path, format: FileFormat, lists: dict[str, dict[str, str]], bare: str | None
) -> dict[str, pl.DataFrame]:
    """The named lists of records in a JSON object. `bare` is the one that may be the whole file instead."""
    expected = "a list of detections" if bare else "an object with the lists " + ", ".join(map(repr, lists))
    cure = f"It must be {expected} in COCO's format. Give the ground truth first and the detections second."
    with open_workspace(None, DEFAULT_MEMORY) as workspace:
        connection, copy = workspace.connection, workspace.scratch / "copy.json"
        try:
            copy_records([path], format, "array", copy)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        with copy.open(encoding="utf-8") as text:
            start = text.read(4096).lstrip()[:1]
        if start != "{" and not (bare and start == "["):
            raise InputError(f"{path} {'holds a list' if start == '[' else 'is not JSON'}. {cure}")
        # One object is parsed whole, and the boxes end up in memory in any case.
        workspace.memory = max(workspace.memory, _MEMORY_PER_BYTE * (size := copy.stat().st_size))
        workspace.leave_no_room_for_batches()
        try:
            if bare and start == "[":
                return {bare: _records(connection, copy, lists[bare], "format = 'array'")}
            if size > _LARGEST_OBJECT:
                raise InputError(f"{path} is over the limit of 2 GiB. Remove its segmentations, which are not used.")
            types = {name: f"STRUCT({', '.join(map(' '.join, keys.items()))})[]" for name, keys in lists.items()}
            whole = _records(connection, copy, types, f"format = 'unstructured', maximum_object_size = {size}")
        except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
            reason = re.sub(r'^[\w ]+ Error: | in file "[^"]*"', "", str(error).splitlines()[0])[:300].rstrip(". ")
            raise InputError(f"{path} cannot be read: {reason}. It must be {expected} in COCO's format.") from None
    if len(whole) != 1:
        raise InputError(f"{path} holds {len(whole):,} JSON objects, one after another. {cure}")
    if missing := [name for name in lists if whole[name][0] is None]:
        raise InputError(f"{path} has no {missing[0]!r}. {cure}")
    return {name: whole[name][0].struct.unnest() for name in lists}


def _records(connection: duckdb.DuckDBPyConnection, file: Path, types: dict[str, str], options: str) -> pl.DataFrame:
    columns = ", ".join(f"{name}: {literal(kind)}" for name, kind in types.items())
    options += f", records = true, hive_partitioning = false, columns = {{{columns}}}"
    query = f"FROM read_json({literal(file)}, {options})"
    records: pl.DataFrame = connection.sql(query).pl()
    return records


def _boxes(records: pl.DataFrame, keys: dict[str, str], path: Path) -> pl.DataFrame:
    for key in keys:
        if len(records) and records[key].null_count() == len(records):
            raise InputError(
                f"No box in {path} has a {key!r}. Each needs {', '.join(keys)}. "
                "Give the ground truth first and the detections second."
            )
    whole = pl.when(pl.col("bbox").list.len() == len(BOX)).then("bbox")
    fields = {name: whole.list.get(position) for position, name in enumerate(BOX)}
    return records.with_columns(_plain(records["image_id"]), _plain(records["category_id"]), **fields).drop("bbox")


def _plain(ids: pl.Series) -> pl.Series:
    """Ids that went through an array of floats are written as 42.0."""
    return ids.str.replace(r"^(-?\d+)\.0$", "$1") if ids.str.ends_with(".0").any() else ids


def _in_id_order(records: pl.DataFrame, name: str, path: Path) -> pl.DataFrame:
    if records["id"].has_nulls():
        raise InputError(f"Entry {records['id'].is_null().arg_max()} of {name!r} in {path} has no 'id'. Give it one.")
    records = records.with_columns(_plain(records["id"])).unique("id", keep="last")
    return records.sort(pl.col("id").cast(pl.Int128, strict=False), "id")
