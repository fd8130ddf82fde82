"""Values inside structs, lists and JSON text, in every kind of source."""

import json
from base64 import b64encode
from uuid import UUID

import duckdb
import polars as pl
import pyarrow as pa
import pytest

import recallwatch
from recallwatch.config.files import FileFormat
from recallwatch.errors import InputError
from recallwatch.files.paths import extended, readings
from recallwatch.sources.ids import bind_ids
from recallwatch.sources.opening import open_data
from recallwatch.sources.tables import Wanted
from recallwatch.sources.workspace import open_workspace

P = [0.9, 0.25]


@pytest.fixture(scope="module")
def workspace():
    with open_workspace(None, 10**9) as opened:
        yield opened


def values(workspace, data, path, role="probability"):
    return open_data(workspace, data, FileFormat()).read({path: Wanted("--score", role)})[path].to_list()


def records(p):
    return sorted([{"label": "ham", "score": 1 - p}, {"label": "Sp.am", "score": p}], key=lambda each: -each["score"])


SHAPES = {
    "out.probability[1]": lambda p: {"probability": [1 - p, p]},
    "out[-1]": lambda p: [1 - p, p],
    'out["sp.am"]': records,
    "out['Sp.am']": lambda p: [records(p)],
    'out["Sp.am"]': lambda p: {"labels": [r["label"] for r in records(p)], "scores": [r["score"] for r in records(p)]},
    "OUT.body.Results[0].p": lambda p: {"body": json.dumps({"results": [{"p": p}]})},
    "out.data": lambda p: {"data": b64encode(f"{p}\n".encode()).decode(), "encoding": "BASE64"},
    "out": lambda p: [[p]],
}


@pytest.mark.parametrize("path", SHAPES)
def test_one_path_reads_every_format(workspace, tmp_path, path):
    cells = [*map(SHAPES[path], P), None]
    frame = pl.DataFrame({"id": [1, 2, 3], "out": cells})
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_ndjson(tmp_path / "a.jsonl")
    for name, spell in (("json.csv", json.dumps), ("python.csv", repr)):
        frame.with_columns(out=pl.Series([cell and spell(cell) for cell in cells])).write_csv(tmp_path / name)
    for data in (frame, *tmp_path.iterdir()):
        if not (path.startswith("OUT") and "python" in str(data)):
            assert values(workspace, data, path) == [*P, None], data


@pytest.mark.parametrize(
    "cell",
    [
        "[0.1 0.9 ]",
        "{0.1,0.9}",
        "0.1,0.9\n",
        "[np.float64(0.1), np.float64(0.9)]",
        "array([1.e-01, 9.e-01], dtype=float32)",
        "(.1, .9)",
    ],
)
def test_vectors_as_programs_print_them(workspace, cell):
    assert values(workspace, {"out": [cell]}, "out[1]") == [0.9]


def test_maps_variants_and_sparse_vectors(workspace, tmp_path):
    vector = "{type: 0, size: 3, indices: [2], values: [0.9::DOUBLE]}"
    duckdb.sql(f"COPY (SELECT map {{1: 0.9}} AS m, {vector} AS v, {{p: 0.9}}::VARIANT AS x) TO '{tmp_path}/a.parquet'")
    found = [values(workspace, tmp_path / "a.parquet", path) for path in ("m.1", "v[2]", "v[1]", "x.p")]
    assert found == [[0.9], [0.9], [0], [0.9]]


def test_a_key_that_comes_late_is_found_and_one_that_never_comes_is_not(workspace, tmp_path):
    lines = [{"model": {"v": 1}}] * 1500 + [{"model": {"out": {"score": 0.9}}}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert values(workspace, tmp_path / "a.jsonl", "model.out.score")[-2:] == [None, 0.9]
    with pytest.raises(InputError, match=r"no column 'model\.w'\. Did you mean 'model\.v'"):
        values(workspace, tmp_path / "a.jsonl", "model.w")
    with pytest.raises(InputError, match=r"must hold numbers\. Name a value inside it: 'out\[0\]', 'out\[1\]'"):
        values(workspace, {"out": [[0.1, 0.9]]}, "out")
    with pytest.raises(InputError, match=r"no column 'out\[2\]'"):
        values(workspace, {"out": [[0.1, 0.9]]}, "out[2]")


@pytest.mark.parametrize("labels", [[["spam"], ["ham"], []], ['["spam"]', "['ham']", "[]"]])
def test_a_list_of_one_label_is_that_label(workspace, labels):
    assert values(workspace, {"label": labels}, "label", "label") == ["spam", "ham", None]


def test_evaluate_takes_paths(tmp_path):
    rows = [{"prediction": {"p": [1 - p, p]}, "truth": {"y": y}} for p, y in [(0.9, 1), (0.2, 1), (0.1, 0)]]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    result = recallwatch.evaluate(tmp_path / "a.jsonl", score="prediction.p[1]", label="truth.y")
    assert (result.tp, result.fn, result.roc_auc) == (1, 1, 1)


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (UUID(int=10**37).bytes, str(UUID(int=10**37)).upper()),
        (b"order-0000000007", "order-0000000007"),
        (b"\xff\x01", "ff01"),
    ],
)
def test_ids_in_bytes_join_their_text(workspace, raw, text):
    sides = [open_data(workspace, pa.table({"id": [value]}), FileFormat()) for value in (raw, text)]
    for side in sides:
        side.find("id", "id")
        side.load()
    _, *columns = bind_ids(sides[0], ["id"], sides[1], ["id"])
    left, right = (
        workspace.row(f"SELECT {sql['id_0']} FROM {side.relation}") for sql, side in zip(columns, sides, strict=True)
    )
    assert left == right != (None,)


@pytest.mark.parametrize("key", ["a", "a b", "a.b", 'say "hi"', "x[0]", "back\\slash.", "0", 0])
def test_a_path_that_is_written_can_be_read(key):
    assert ("out", [key]) in readings(extended("out", key))


@pytest.mark.parametrize(("cell", "number"), [("(3.5)", -3.5), ("1,234.5", 1234.5), ("(0, 10]", None)])
def test_numbers_and_bins_with_brackets_or_commas_are_no_lists(workspace, cell, number):
    assert not open_data(workspace, {"a": [cell]}, FileFormat()).holds_several("a")
    assert number is None or values(workspace, {"a": [cell]}, "a", "number") == [number]
