import csv
import gzip
import io
import json
import random

import polars as pl
import pytest

from recallwatch.errors import InputError
from recallwatch.files import decoding
from recallwatch.files.names import column_key
from tests.files.reading import read, save

CLEAN = "id,score,label\n007,0.25,fraud\n008,0.5,legit\n009,1,Zürich\n"
BODY = CLEAN.partition("\n")[2]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
ROWS = [("007", 0.25, "fraud"), ("008", 0.5, "legit"), ("009", 1.0, "Zürich")]
ROLES = {"id": "id", "score": "number", "label": "label"}
RECORDS = [dict(zip(ROLES, row, strict=True)) for row in ROWS]
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)

AS_SAVED = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends and none at the end": CLEAN.replace("\n", "\r", 1).replace("\n", "\r\n", 1).rstrip(),
    "semicolons and decimal commas": SEMICOLONS,
    "semicolons under a title with commas": "Scores, January\nBy Ann, risk\n" + SEMICOLONS,
    "quoted decimal commas": CLEAN.replace("0.25", '"0,25"').replace("0.5", '"0,5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "markdown table": "|id|score|label|\n|--|--|--|\n" + "".join(f"| {a} | {b} | {c} |\n" for a, b, c in ROWS),
    "Excel's separator line": "sep=;\n" + SEMICOLONS,
    "title": "Fraud scores\n\n" + CLEAN,
    "padded title": "Fraud scores,,\n,,\n" + CLEAN,
    "export details": "Exported:,2026-01-01,\nModel,fraud,\n# by Ann, risk, Berlin\n" + CLEAN,
    "group names": "Model,,Truth\n" + CLEAN,
    "commented header": "# " + CLEAN,
    "units row": "id,score,label\n,(0-1),-\n" + BODY,
    "empty rows": CLEAN.replace("\n008", "\n\n,,\n   \n , ,\n008") + ",,\n\n",
    "a whole sheet of empty rows": CLEAN + "Total,1.75,\n" + ",,\n" * 200_000,
    "footer": CLEAN + "(3 rows)\n",
    "padded footer": CLEAN + ",,\nSource: risk team,,\n",
    "totals": CLEAN + "Total,1.75,\n",
    "spaces": CLEAN.replace(",", " , ").replace("fraud", "\u00a0fraud\t"),
    "aligned quotes": CLEAN.replace(",fraud", ',   "fraud"'),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter on rows only": "id,score,label\n" + BODY.replace("\n", ",\n"),
    "pandas index": ",id,score,label\n" + "".join(f"r{n},{line}\n" for n, line in enumerate(BODY.split())),
    "joined with cat": CLEAN.replace("\n008", "\n\n\ufeffid,score,label\n008"),
    "decomposed accent": CLEAN.replace("ü", "u\u0308"),
    "key of a join twice": "id,score,label,id\n" + "".join(f"{line},{line[:3]}\n" for line in BODY.split()),
    "backslash escapes": CLEAN.replace("\n", ",x\n").replace("legit,x", r'legit,"a \"b\", c"'),
    "bare quotes in TSV": CLEAN.replace("\n", ",x\n").replace("legit,x", 'legit,"Hi" he said').replace(",", "\t"),
    "JSON Lines": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "JSON array": json.dumps(RECORDS, indent=2),
    "JSON keys in two cases": JSON_LINES.replace('"label": "legit"', '"Label": " legit"'),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_saved_reads_like_the_clean_one(tmp_path, form):
    assert read(save(tmp_path, AS_SAVED[form]), ROLES).select(*ROLES).rows() == ROWS


@pytest.mark.parametrize(
    "content",
    [
        "truth,guess\ncat,dog\ndog,dog\ncat,cat\n",
        "truth,guess,,\ncat,dog,,\ndog,dog,,look again\ncat,cat,,\n",
        "Pets,\n,\ntruth,guess\ncat,dog\ndog,dog\ncat,cat\n",
        ",truth,guess\na.png,cat,dog\nb.png,dog,dog\nc.png,cat,cat\n",
        "tags,truth,guess\na;b,cat,dog\nb;c,dog,dog\nc;d,cat,cat\n",
    ],
)
def test_the_header_is_found_among_rows_of_words(tmp_path, content):
    frame = read(save(tmp_path, content))
    assert frame.select("truth", "guess").rows() == [("cat", "dog"), ("dog", "dog"), ("cat", "cat")]


def test_a_file_may_have_one_column(tmp_path):
    frame = read(save(tmp_path, "Case ID\r\n007\r\n\r\n#12\r\n"), {"Case ID": "id"})
    assert frame["Case ID"].to_list() == ["007", "#12"]


def test_a_column_may_be_called_true(tmp_path):
    assert read(save(tmp_path, "id,pred,true\n1,cat,cat\n2,cat,dog\n3,dog,dog\n")).columns == ["id", "pred", "true"]


@pytest.mark.parametrize("rows", ["total,0.5 date,0.2 vendor,0.1 total,0.9", "(A),(B) (B),(B) +,- -,-"])
def test_classes_that_look_like_totals_or_units_are_rows(tmp_path, rows):
    assert read(save(tmp_path, "\n".join(["truth,guess", *rows.split()]))).height == 4


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "010,0.5,legit,extra\n", "line 5, has 4 fields, but the header on line 1 has 3"),
        ("Title\n" + CLEAN.replace("008,0.5,", "008,"), "line 4, has 2 fields"),
        (CLEAN + "01", "line 5, has 1 field,"),
        (CLEAN.replace(".", ","), "line 2, has 4 fields"),
        (CLEAN.replace("legit", '"legit'), "line 3, has a double quote"),
        (CLEAN + "label,score,id\nfraud,0.5,010\n", "another order"),
        ("id,score,label,Score\n1,0.5,a,0.6\n", "two different columns named 'score'"),
        (CLEAN + "id,score,label,region\n" + "1,0.5,a,x\n" * 9, "line 5, has 4 fields"),
        ("1,0.5,0\n2,0.25,1\n", "no header"),
        ("id score label\n1 0.5 a\n", "--delimiter"),
        (" \n", "is empty"),
        (CLEAN.encode("cp1252"), "not UTF-8 text.*`encoding` setting or --encoding"),
        (CLEAN.encode("utf-16"), "not UTF-8 text"),
        (CLEAN.replace("ü", "u").encode("utf-16-le"), "not UTF-8 text"),
        (JSON_LINES + '{"id": "010", "sco', "line 4, is not a JSON object"),
        (JSON_LINES + "[1, 2]\n", "line 4, is not a JSON object"),
    ],
)
def test_a_broken_file_is_refused_with_the_place_and_the_cure(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(save(tmp_path, content), ROLES)


def test_settings_name_the_encoding_and_delimiter(tmp_path):
    for encoding in ("cp1252", "utf-16"):
        assert read(save(tmp_path, CLEAN.encode(encoding)), ROLES, encoding=encoding).rows() == ROWS
    assert read(save(tmp_path, CLEAN.replace(",", " ")), ROLES, delimiter="space").rows() == ROWS


def test_gzip_is_read_and_a_cut_one_refused(tmp_path):
    packed = gzip.compress(CLEAN.encode())
    for name in ("data.CSV.GZ", "stream-1-2026"):
        assert read(save(tmp_path, packed, name), ROLES).rows() == ROWS
    with pytest.raises(InputError, match="not a whole gzip file"):
        read(save(tmp_path, packed[:-10], "cut.csv.gz"))


def test_a_glob_joins_files_by_column_name_in_name_order(tmp_path):
    folder = tmp_path / "it's [old]"
    save(folder, "id,score,label\n007,0.25,fraud\n", "day=1/a.csv")
    save(folder, "Label;ID;Score\nlegit;008;0,5\n", "day=2/a.csv")
    save(folder, JSON_LINES.splitlines()[2], "day=3/a.jsonl")
    for name in ("day=3/empty.csv", "_SUCCESS", "day=3/.a.crc"):
        save(folder, "" if name.endswith("csv") else "junk", name)
    frame = read(folder / "**", ROLES)
    assert frame.select(*ROLES).rows() == ROWS
    assert frame["day"].to_list() == ["1", "2", "3"]


@pytest.mark.parametrize(("indent", "between"), [(None, ""), (2, "\n")])
def test_json_records_need_not_be_one_a_line(tmp_path, indent, between):
    records = [json.dumps(json.loads(line), indent=indent) for line in JSON_LINES.splitlines()]
    assert read(save(tmp_path, between.join(records), "stream"), ROLES).select(*ROLES).rows() == ROWS


def test_json_keys_are_found_however_late(tmp_path):
    lines = ['{"id": 12345678901234567890123, "scores": {"a/b": 0.5}}'] * 3000 + ['{"id": 2, "label": true}']
    frame = read(save(tmp_path, "\n".join(lines), "log.jsonl"))
    assert frame.row(0) == ("12345678901234567890123", '{"a/b":0.5}', None)
    assert frame.row(-1) == ("2", None, "true")


def test_late_values_are_not_retyped_and_order_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "BLOCK_CHARACTERS", 100_000)
    path = save(tmp_path, "id,score\n" + "".join(f"{n},1\n" for n in range(250_000)) + "007,0.6\n1e5,0\n")
    frame = read(path, {"id": "id", "score": "number"})
    assert frame["id"].to_list() == [*map(str, range(250_000)), "007", "1e5"]
    assert frame["score"][-2] == 0.6


@pytest.mark.parametrize("seed", range(12))
def test_whatever_the_csv_module_writes_is_read_back(tmp_path, seed):
    rng = random.Random(seed)
    words = ["a", "é", ",", ";", "\t!", '"', "\n", "|", " x", "'", "\\", "0,5"]
    rows = [(f"{n:03}", "<" + "".join(rng.choices(words, k=5)) + ">", str(rng.random())) for n in range(40)]
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    csv.writer(text, delimiter=",;\t|"[seed % 4], quoting=quoting).writerows([("id", "note", "score"), *rows])
    assert read(save(tmp_path, text.getvalue())).rows() == rows


def test_parquet_files_are_joined_by_name_with_their_partitions(tmp_path):
    for region, frame in {"eu": pl.DataFrame({"a": [1]}), "us": pl.DataFrame({"b": ["x"], "a": [2]})}.items():
        frame.write_parquet(save(tmp_path / "[x]", "", f"region={region}/part.parquet"))
    frame = read(tmp_path / "[x]/*/*.parquet")
    assert frame.select("a", "b", "region").rows() == [(1, None, "eu"), (2, "x", "us")]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("dta.csv", "Did you mean 'data.csv'"),
        ("logs/*.csv", "No file matches"),
        ("cut.parquet", "cannot be read as Parquet"),
        ("[cd]*", "one kind of file"),
        ("more/book.avro", "Save it as CSV"),
    ],
)
def test_a_path_that_gives_no_table_is_refused(tmp_path, name, message):
    for file in ("data.csv", "cut.parquet"):
        save(tmp_path, CLEAN, file)
    save(tmp_path / "more", CLEAN, "book.avro")
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_names_match_whatever_their_case_and_separators():
    assert column_key(" Predicted  At ") == column_key("predicted-at") == "predicted_at"
