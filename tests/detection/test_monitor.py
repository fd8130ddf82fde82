import json
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import brier_score_loss, log_loss

from recallwatch.catalog import metric_names
from recallwatch.detection import ranks
from recallwatch.detection.coco import evaluate_coco
from tests.detection.scenes import BOX, CLASSES, DETECTOR, as_coco, pycocotools_evaluation, street, street_project
from tests.support import Project, assert_same_history, day

BY_LIGHT = DETECTOR + 'segments = ["light"]\nwindows = [1, 3]\n'
DATE = pl.col("predicted_at").dt.date()


def window(project, last, length, light=None):
    rows = project.query(f"FROM metrics WHERE day = '{day(last)}' AND window_days = {length}")
    return {row["class"]: row for row in rows.filter(pl.col("segment_value").eq_missing(light)).to_dicts()}


def test_stored_windows_equal_pycocotools(tmp_path):
    tables = street()
    predictions = tables["predictions"].with_columns(pl.col("score").round(2))
    labels = tables["labels"].filter(pl.col("image_id") % 7 > 0)
    settings = BY_LIGHT + "iou = 0.72\nmax_detections = 2\nthreshold = 0.4"
    project = Project(tmp_path, settings, predictions=predictions, labels=labels)
    project.run(day(9))
    thresholds = np.append(np.linspace(0.5, 0.95, 10), 0.72)
    for last, length, light in [(0, 1, None), (4, 3, None), (5, 3, "night"), (7, 3, "day")]:
        rows = predictions.filter(DATE.is_between(day(last - length + 1), day(last)))
        rows = rows.filter(light=light) if light else rows
        oracle = pycocotools_evaluation(
            *as_coco(rows, labels), iouThrs=thresholds, maxDets=[2], areaRng=[[0, 1e10]], areaRngLbl=["all"]
        )
        areas, found = oracle.eval["precision"][..., 0, 0].mean(axis=1), window(project, last, length, light)
        for number, name in enumerate(CLASSES):
            images = [image for image in oracle.evalImgs if image and image["category_id"] == number]
            counted = ~np.concatenate([image["dtIgnore"][-1] for image in images]).astype(bool)
            hit = np.concatenate([image["dtMatches"][-1] for image in images])[counted] > 0
            score = np.concatenate([image["dtScores"] for image in images])[counted]
            n_true, tp = sum((image["gtIgnore"] == 0).sum() for image in images), hit[score >= 0.4].sum()
            expected = {
                "n": (rows["class"] == name).sum(),
                "n_labeled": len(hit),
                "tp": tp,
                "fp": (~hit[score >= 0.4]).sum(),
                "fn": n_true - tp,
                "recall": tp / n_true,
                "precision": hit[score >= 0.4].mean(),
                "brier": brier_score_loss(hit, score),
                "map": areas[:10, number].mean(),
                "map_50": areas[0, number],
                "average_precision": areas[10, number],
            }
            if score.min() > 0 and score.max() < 1:
                expected["log_loss"] = log_loss(hit, score)
            assert {key: found[name][key] for key in expected} == pytest.approx(expected, abs=1e-9)
        headline = found.pop(None)
        assert headline["map"] == pytest.approx(areas[:10].mean(), abs=1e-9)
        assert headline["recall"] == pytest.approx(np.mean([row["recall"] for row in found.values()]))
        assert headline["fn"] == sum(row["fn"] for row in found.values())
        assert {
            row[name]
            for row in [headline, *found.values()]
            for name in metric_names(lambda metric: "detection" not in metric.kinds)
        } == {None}


def test_real_annotations_spread_over_days_give_cocos_published_numbers(tmp_path, shared_data):
    folder = shared_data / "coco_val2014_100"
    truth, detections, expected = (
        json.loads((folder / f"{name}.json").read_text()) for name in ("ground_truth", "detections", "expected")
    )
    ids = sorted(image["id"] for image in truth["images"])
    tables = {
        "images": pl.DataFrame({"image_id": ids, "predicted_at": [day(i // 20) for i in range(100)]}),
        "predictions": pl.DataFrame(detections, strict=False),
        "labels": pl.DataFrame(truth["annotations"], ["image_id", "category_id", "bbox", "iscrowd"], strict=False),
    }
    sides = 'images = {}\npredictions.class = "category_id"\nlabels.class = "category_id"'
    project = Project(tmp_path, DETECTOR + sides, **tables)
    project.run(day(4))
    found = window(project, 4, 7)[None]
    assert [found["map"], found["map_50"]] == pytest.approx([expected["stats"][n] for n in ("AP", "AP50")], abs=1e-9)


def test_busy_days_are_summarised_within_the_tolerance(tmp_path):
    tables, score, is_class = street(days=2, per_day=3000), pl.col("score"), pl.col("class").eq
    tied_or_squeezed = pl.when(is_class("car")).then(score.round(1)).when(is_class("cyclist")).then(0.5 + score / 1e6)
    predictions = tables["predictions"].with_columns(score=tied_or_squeezed.otherwise(score))
    project = Project(tmp_path, DETECTOR + "windows = [1, 2]", predictions=predictions, labels=tables["labels"])
    project.run(day(5))
    cells, rows = project.query("SELECT max(len(sizes)), min(list_sum(sizes)) FROM internal.matches").row(0)
    assert cells < ranks.MOST_ROWS_KEPT < rows
    for length in (1, 2):
        paths = tmp_path / "truth.json", tmp_path / "detections.json"
        for path, content in zip(
            paths, as_coco(predictions.filter(day(1 - length) < DATE), tables["labels"]), strict=True
        ):
            path.write_text(json.dumps(content))
        found = window(project, 1, length)
        for exact in evaluate_coco(*paths)["classes"]:
            for name in ("map", "map_50"):
                assert found[exact["class"]][name] == pytest.approx(exact[name], abs=1e-3)


def boxes(*rows, time, **more):
    """Rows of (image, day, class, x), with a square at x or, for no class, no box."""
    image, days, names, x = zip(*rows, strict=True)
    side = [name and 10.0 for name in names]
    columns = {"image_id": image, time: [datetime(2025, 1, 1, 12) + timedelta(number) for number in days]}
    return pl.DataFrame(
        columns | {"class": names, "x": x, "y": side, "width": side, "height": side, **more},
        schema_overrides={"class": pl.String, **dict.fromkeys([*BOX, *more], pl.Float64)},
    )


def predicted(*rows):
    return boxes(*(row[:4] for row in rows), time="predicted_at", score=[row[4] for row in rows])


def true(*rows):
    return boxes(*rows, time="labeled_at")


def confusion(project):
    rows = project.query("SELECT actual, predicted, n FROM confusion_counts WHERE segment IS NULL").rows()
    return {(actual, found): n for actual, found, n in rows}


def test_each_kind_of_image_and_detection_lands_in_its_cell(tmp_path):
    predictions = predicted(
        (0, 0, "car", 0, 0.9),  # found
        (0, 0, "car", 1, 0.8),  # found again
        (0, 0, "car", 50, 0.2),  # found under the threshold
        (0, 0, "car", 90, 0.2),  # wrong under the threshold
        (1, 0, "car", 0, 0.9),  # annotated as empty
        (2, 0, "car", 0, 0.9),  # not annotated
        (3, 0, None, None, None),  # nothing detected
    )
    labels = true((0, 0, "car", 0), (0, 0, "car", 50), (1, 0, None, None), (3, 0, "bus", 0))
    project = Project(tmp_path, DETECTOR, predictions=predictions, labels=labels)
    project.run(day(0))
    assert confusion(project) == {
        ("car", "car"): 1,
        ("(background)", "car"): 2,
        ("car", "(background)"): 1,
        ("bus", "(background)"): 1,
        (None, "car"): 1,
    }
    found = window(project, 0, 1)
    assert [found["car"][name] for name in ("n", "n_labeled", "recall", "precision")] == [6, 5, 0.5, 1 / 3]
    assert [found["bus"][name] for name in ("n", "recall", "precision", "map")] == [0, 0, None, 0]
    assert project.query("SELECT n_rows, n_duplicates, n_labeled FROM data_quality").rows() == [(7, 0, 6)]


def test_minus_zero_and_zero_are_one_slice(tmp_path):
    predictions = predicted((0, 0, "car", 0, 0.9), (1, 0, "car", 0, 0.9)).with_columns(tilt=pl.Series([0.0, -0.0]))
    project = Project(
        tmp_path, DETECTOR + 'segments = ["tilt"]', predictions=predictions, labels=true((0, 0, "car", 0))
    )
    project.run(day(0))
    assert window(project, 0, 1, "0.0")["car"]["n"] == 2


def test_no_detections_at_all_is_recall_zero(tmp_path):
    tables = street(days=2)
    project = Project(tmp_path, BY_LIGHT + "images = {}", **tables | {"predictions": tables["predictions"].clear()})
    project.run(day(4))
    assert set(project.query("SELECT recall, map, precision FROM metrics").rows()) == {(0, 0, None)}


def test_no_annotations_yet_leaves_every_detection_unlabelled(tmp_path):
    tables = street(days=2)
    project = Project(tmp_path, BY_LIGHT, **tables | {"labels": tables["labels"].clear()})
    project.run(day(1))
    assert set(project.query("SELECT n_labeled, recall, map, is_final FROM metrics").rows()) == {(0, None, None, False)}


def test_bad_input_is_counted_and_left_out(tmp_path):
    good = (0, 0, "car", 0, 0.9)
    predictions = predicted(good, good, (0, 0, "yak", 0, 0.9), (0, 0, "car", 20, 7.0), (0, 0, "car", np.nan, 0.9))
    predictions = pl.concat(
        [predictions, predicted(good).with_columns(width=-1.0), predicted((1, 0, None, None, None))]
    )
    labels = true((0, 0, "car", 0), (0, 0, "car", np.nan), (0, 0, "elk", 0), (99, 0, "car", 0))
    project = Project(tmp_path, DETECTOR + 'classes = ["car"]', predictions=predictions, labels=labels)
    assert project.run(day(0)).n_unknown_images == 1
    assert confusion(project) == {("car", "car"): 1}
    quality = project.query("FROM data_quality").row(0, named=True)
    counts = {"n_duplicates": 1, "n_bad_scores": 1, "n_bad_boxes": 2, "n_unknown_classes": 1, "n_bad_labels": 2}
    assert {name: quality[name] for name in counts} == counts
    assert not quality["passed"]
    assert "2 bad boxes" in quality["problems"]
    assert "'elk', 'yak'" in quality["problems"]


@pytest.mark.parametrize(("repeats", "tp", "fn"), [("replace", 0, 1), ("add", 1, 1)])
def test_a_later_annotation_replaces_or_adds_at_its_own_age(tmp_path, repeats, tp, fn):
    labels = true((0, 1, "car", 0), (0, 3, "car", 50))
    settings = DETECTOR + f'labels.repeats = "{repeats}"'
    project = Project(tmp_path, settings, predictions=predicted((0, 0, "car", 0, 0.9)), labels=labels)
    project.run(day(3))
    found = window(project, 0, 1)["car"]
    assert (found["tp"], found["fn"]) == (tp, fn)
    arrived = project.tally("arrivals").filter(pl.col("class") == "car", pl.col("age") < 3)
    assert arrived.group_by("flagged", "actual").agg(pl.col("n").sum()).rows() == [(1, 1, 1)]


def test_silence_can_mean_an_empty_image(tmp_path):
    predictions = predicted((0, 0, "car", 0, 0.9), (1, 0, "car", 0, 0.9), (2, 2, "car", 0, 0.9))
    settings = DETECTOR + 'labels = { missing = "negative", wait_days = 2 }'
    project = Project(tmp_path, settings, predictions=predictions, labels=true((0, 1, "car", 0)))
    project.run(day(2))
    assert confusion(project) == {("car", "car"): 1, ("(background)", "car"): 1, (None, "car"): 1}
    assert window(project, 2, 7)["car"]["map"] is None


def test_late_corrected_and_deleted_rows_end_as_a_fresh_backfill_does(tmp_path):
    project = Project(tmp_path, BY_LIGHT, **street())
    project.run(day(2))
    project.run(day(7))
    project.change(
        """INSERT INTO labels SELECT * REPLACE (TIMESTAMP '2025-01-09' AS labeled_at, 'bus' AS class)
           FROM labels WHERE image_id = 40;
           DELETE FROM predictions WHERE score = (SELECT max(score) FROM predictions WHERE image_id = 70)"""
    )
    assert project.run(day(8)).days_folded == 2
    project.assert_equals_fresh_backfill(day(8))
    assert window(project, 1, 1)["bus"]["recall"] == 0


def test_retention_of_detections_does_not_turn_their_images_into_misses(tmp_path):
    project = Project(tmp_path, BY_LIGHT + "images = {}", **street())
    project.run(day(9))
    before = project.query("FROM metrics ORDER BY ALL")
    project.change("DELETE FROM predictions WHERE predicted_at < '2025-01-02 12:00'")
    project.run(day(9))
    assert_frame_equal(project.query("FROM metrics ORDER BY ALL"), before, rel_tol=1e-12)
    assert project.query("FROM data_quality WHERE kept = 'retention'").height == 2


def test_equal_scores_on_an_image_rank_in_the_order_of_their_rows(tmp_path):
    predictions = predicted((0, 0, "car", 50, 0.9), (0, 0, "car", 0, 0.9))
    project = Project(tmp_path, DETECTOR, labels=true((0, 0, "car", 0)))
    for rows, expected in ((predictions, 0.5), (predictions.reverse(), 1)):
        project.load(predictions=rows)
        project.run(day(0))
        assert window(project, 0, 1)["car"]["map"] == expected


def test_boxes_keep_their_order_and_their_day_is_left_alone_when_more_files_come(tmp_path):
    project = Project(tmp_path, DETECTOR + 'predictions.file = "boxes"', labels=true((0, 0, "car", 0)))
    (tmp_path / "boxes").mkdir()
    for number, box in enumerate([(0, 0, "car", 50, 0.9), (0, 0, "car", 0, 0.9), (1, 1, "car", 0, 0.9)]):
        predicted(box).write_parquet(tmp_path / f"boxes/{number}.parquet")
        if number:
            assert project.run(day(1)).days_folded == 1
            assert window(project, 0, 1)["car"]["map"] == 0.5


def test_a_shadow_version_counts_only_in_its_own_slice(tmp_path):
    live, shadow = predicted((0, 0, "car", 0, 0.9)), predicted((0, 0, None, None, None))
    predictions = pl.concat([live.with_columns(model_version=1), shadow.with_columns(model_version=2)])
    project = Project(tmp_path, DETECTOR + "live_version = 1", predictions=predictions, labels=true((0, 0, "car", 0)))
    project.run(day(0))
    assert [window(project, 0, 1, version)["car"]["map"] for version in (None, "1", "2")] == [1, 1, 0]


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    tables = street(days=4, per_day=12)
    project = Project(tmp_path_factory.mktemp("plain"), BY_LIGHT, **tables)
    project.run(day(6))
    return tables, project.history()


def test_formats_files_and_an_images_table_give_the_same_tables(tmp_path, plain):
    tables, expected = plain
    x, y, width, height = map(pl.col, BOX)
    corners = {"x1": x, "y1": y, "x2": x + width, "y2": y + height}
    tables["images"].write_parquet(tmp_path / "images.parquet")
    tables["predictions"].drop_nulls().select("image_id", "class", "score", **corners).write_csv(tmp_path / "found.csv")
    centred = pl.concat_list(x + width / 2, y + height / 2, width, height)
    true = tables["labels"].with_columns(bbox=pl.when(x.is_not_null()).then(centred)).drop(BOX)
    true.write_ndjson(tmp_path / "true.jsonl")
    files = """images.file = "images.parquet"
        predictions = { file = "found.csv", box_format = "xyxy" }
        labels = { file = "true.jsonl", box_format = "cxcywh" }"""
    project = Project(tmp_path, BY_LIGHT + files)
    project.run(day(6))
    assert_same_history(project.history(), expected)


def test_text_ids_in_any_order_and_days_folded_in_parts_give_the_same_tables(tmp_path, plain, monkeypatch):
    tables, expected = plain
    monkeypatch.setattr("recallwatch.detection.box_feed._SCORES_IN_A_BOX", 500_000)
    named = pl.format("frame-{}", "image_id").alias("image_id")
    shuffled = {
        name: rows.with_columns(named).sample(fraction=1, shuffle=True, seed=0) for name, rows in tables.items()
    }
    project = Project(tmp_path, BY_LIGHT, **shuffled)
    project.run(day(6))
    assert project.query("FROM internal.matches WHERE segment IS NULL").height > 4 * len(CLASSES)
    assert_same_history(project.history(), expected)


def test_a_class_that_starts_being_missed_at_night_pages_for_that_class_and_slice(tmp_path):
    project = street_project(tmp_path, "windows = [7]")
    project.run(day(79))
    pages = project.query("FROM alerts WHERE severity = 'page'")
    assert pages["opened_on"].min() >= day(70)
    named = pages.filter(signal="recall", segment="light", segment_value="night", **{"class": "pedestrian"})
    assert day(70) <= named["opened_on"].item() <= day(74)
    assert set(pages["class"]) <= {"pedestrian", None}
    assert set(pages["segment_value"]) <= {"night", None}


def test_a_target_on_map_pages(tmp_path):
    settings = 'labels.wait_days = 2\ntargets = [{ metric = "map", min = 0.9, class = "car", window_days = 7 }]'
    project = street_project(tmp_path, settings, days=10)
    project.run(day(9))
    assert project.query("SELECT signal, class FROM alerts WHERE severity = 'page'").rows() == [("target", "car")]
