import gzip
import json

import numpy as np
import pytest

from recallwatch.detection import matching
from recallwatch.detection.coco import evaluate_coco
from recallwatch.errors import InputError
from tests.detection.scenes import awkward_scene, pycocotools_evaluation

SIZES = ["small", "medium", "large"]
TWELVE = [
    *("map", "map_50", "map_75", *(f"map_{size}" for size in SIZES)),
    *("mar_1", "mar_10", "mar_100", *(f"mar_{size}" for size in SIZES)),
]
BOX = {"image_id": 0, "category_id": 0, "bbox": [10, 10, 50, 50]}
TRUTH = {"images": [{"id": 0}], "categories": [{"id": 0, "name": "person"}], "annotations": [BOX | {"id": 0}]}
HIT = BOX | {"score": 0.5}


@pytest.fixture
def files(tmp_path):
    def write(truth, detections):
        paths = tmp_path / "truth.json", tmp_path / "detections.json"
        for path, content in zip(paths, (truth, detections), strict=True):
            path.write_text(content if isinstance(content, str) else json.dumps(content))
        return paths

    return write


def assert_matches_pycocotools(files, truth, detections):
    found = evaluate_coco(*files(truth, detections))
    expected = [None if value == -1 else value for value in pycocotools_evaluation(truth, detections).stats]
    assert [found[name] for name in TWELVE] == pytest.approx(expected, abs=1e-9)


def test_the_command_gives_cocos_published_numbers(cli, shared_data):
    folder = shared_data / "coco_val2014_100"
    expected = json.loads((folder / "expected.json").read_text())
    found = cli("evaluate", "--coco", folder / "ground_truth.json", folder / "detections.json", "--json").json
    assert [found[name] for name in TWELVE] == pytest.approx(list(expected["stats"].values()), abs=1e-9)
    assert len(found["classes"]) == 80
    for row in found["classes"]:
        own = expected["per_category"][row["class"]] or {"AP": None, "AP50": None}
        assert [row["map"], row["map_50"]] == pytest.approx([own["AP"], own["AP50"]], abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_scenes_with_ties_and_crowds_match_pycocotools(files, seed):
    assert_matches_pycocotools(files, *awkward_scene(seed))


def test_only_the_top_hundred_of_a_class_on_an_image_count(files, monkeypatch):
    monkeypatch.setattr(matching, "_PAIRS_AT_ONCE", 50)
    truth, detections = awkward_scene(1, n_images=7, n_classes=1, most_detections=300)
    assert np.bincount([found["image_id"] for found in detections if found["category_id"] == 0]).max() > 100
    assert_matches_pycocotools(files, truth, detections)


def test_a_recall_exactly_on_one_of_the_101_levels_is_rounded_as_pycocotools_does(files):
    boxes = [BOX | {"bbox": [100 * i, 0, 50, 50]} for i in range(100)]
    truth = TRUTH | {"annotations": [box | {"id": i + 1, "area": 2500, "iscrowd": 0} for i, box in enumerate(boxes)]}
    assert_matches_pycocotools(files, truth, [box | {"score": 0.5} for box in boxes[:35]])


def test_id_zero_is_an_id_like_any_other(files):
    assert evaluate_coco(*files(TRUTH, [HIT]))["map"] == 1


def test_no_detections_is_zero_and_no_true_boxes_is_undefined(files):
    found = evaluate_coco(*files(TRUTH, []))
    assert (found["map"], found["mar_100"], found["map_small"]) == (0, 0, None)
    for truth in (TRUTH | {"annotations": []}, dict.fromkeys(TRUTH, ())):
        assert [evaluate_coco(*files(truth, [HIT]))[name] for name in TWELVE] == [None] * 12


def test_faulty_boxes_are_counted_reported_and_left_out(cli, files):
    faults = [
        {"bbox": [10, 10, -5, 50]},
        {"bbox": [10, 10, float("nan"), 50]},
        {"bbox": [10, 10, 50]},
        {"bbox": None},
        {"category_id": 7},
        {"image_id": 7},
    ]
    truth = TRUTH | {"annotations": [BOX, *(BOX | fault for fault in faults)]}
    detections = [HIT, HIT | {"score": float("nan")}, *(HIT | {"score": 0.9} | fault for fault in faults)]
    outcome = cli("evaluate", "--coco", *files(truth, detections), "--json")
    counts = {"unknown_images": 1, "unknown_classes": 1, "bad_boxes": 4}
    assert outcome.json["left_out"] == {"true_boxes": counts, "detections": counts | {"bad_scores": 1}}
    assert outcome.json["map"] == 1
    assert "4 with a bbox that is not four numbers or has a negative size" in outcome.stderr


def test_files_as_other_tools_write_them(files, tmp_path):
    named = json.dumps(TRUTH).replace('id": 0', 'id": "a"')
    assert evaluate_coco(*files(named, [HIT | {"image_id": "a", "category_id": "a"}]))["map"] == 1
    assert evaluate_coco(*files(TRUTH, [HIT | {"image_id": 0.0, "category_id": "0"}]))["map"] == 1
    truth, _ = files("\ufeff" + json.dumps(TRUTH, indent=2), [])
    packed = tmp_path / "detections.json.gz"
    packed.write_bytes(gzip.compress(json.dumps({"annotations": [HIT]}).encode()))
    assert evaluate_coco(truth, packed)["map"] == 1


@pytest.mark.parametrize(
    ("truth", "detections", "message"),
    [
        ([HIT], TRUTH, "ground truth first"),
        (TRUTH, TRUTH, "has a 'score'"),
        ({"images": [], "annotations": []}, [], "has no 'categories'"),
        (TRUTH | {"images": [{"file_name": "a.jpg"}]}, [], "has no 'id'"),
        (TRUTH | {"annotations": [BOX | {"iscrowd": "maybe"}]}, [], "iscrowd of 'maybe'"),
        (TRUTH, json.dumps([HIT, HIT])[:-20], "cannot be read"),
        (TRUTH, "", "is not JSON"),
    ],
)
def test_a_file_of_the_wrong_shape_is_refused(cli, files, truth, detections, message):
    outcome = cli("evaluate", "--coco", *files(truth, detections))
    assert outcome.status == 2
    assert message in outcome.stderr


def renumbered(numbering):
    return lambda found, ids: found | {"category_id": numbering(ids.index(found["category_id"]), ids)}


def reboxed(convert):
    return lambda found, _: found | {"bbox": convert(*found["bbox"])}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (renumbered(lambda position, ids: ids[position] - 1), "category_id is numbered differently"),
        (renumbered(lambda position, ids: ids[position] + 1), "category_id is numbered differently"),
        (renumbered(lambda position, ids: position + 1), "category_id is numbered differently"),
        (renumbered(lambda position, ids: ids[-1 - position]), "category_id is numbered differently"),
        (renumbered(lambda position, ids: f"class {position}"), "No detection has the category_id"),
        (lambda found, _: found | {"image_id": f"{found['image_id']:012}.jpg"}, "No detection has the image_id"),
        (reboxed(lambda x, y, w, h: [x, y, x + w, y + h]), "two corners"),
        (reboxed(lambda x, y, w, h: [x + w / 2, y + h / 2, w, h]), "a centre and a size"),
        (reboxed(lambda *box: [value / 640 for value in box]), "fractions of their images"),
    ],
)
def test_detections_in_other_terms_than_the_truth_are_refused(files, shared_data, spoil, message):
    truth, detections = (
        json.loads((shared_data / "coco_val2014_100" / name).read_text())
        for name in ("ground_truth.json", "detections.json")
    )
    ids = sorted(category["id"] for category in truth["categories"])
    with pytest.raises(InputError, match=message):
        evaluate_coco(*files(truth, [spoil(found, ids) for found in detections]))


def test_a_few_boxes_show_ids_that_are_off_by_one_but_a_poor_model_is_only_scored(files):
    boxes = [{"image_id": i, "category_id": 1 + i % 3, "bbox": [60 * i, 0, 50, 50]} for i in range(30)]
    truth = {
        "images": [{"id": i} for i in range(30)],
        "categories": [{"id": i} for i in (1, 2, 3)],
        "annotations": boxes,
    }
    hits = [box | {"score": 0.5} for box in boxes]
    with pytest.raises(InputError, match="those with 0 lie on boxes of 1"):
        evaluate_coco(*files(truth, [hit | {"category_id": hit["category_id"] - 1} for hit in hits[:2]]))
    with pytest.raises(InputError, match="image_id is one lower"):
        evaluate_coco(*files(truth, [hit | {"image_id": hit["image_id"] - 1} for hit in hits]))
    assert evaluate_coco(*files(truth, [hit | {"bbox": [0, 500, 9, 9]} for hit in hits]))["map"] == 0
    assert evaluate_coco(*files(truth, [hit | {"category_id": 1} for hit in hits[1::3] + hits[2::3]]))["map"] == 0


def test_the_table_names_each_class(cli, files):
    assert "person" in cli("evaluate", "--coco", *files(TRUTH, [HIT])).stdout
