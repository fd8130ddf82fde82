"""Generated images with true and predicted boxes, and what pycocotools makes of them."""

import contextlib
import copy
import io
from datetime import datetime

import numpy as np
import polars as pl
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from tests.support import Project

BOX = ["x", "y", "width", "height"]
DETECTOR = 'task = "detection"\nbox_format = "xywh"\n'
CLASSES = ["car", "cyclist", "pedestrian"]


def awkward_scene(seed, n_images=12, n_classes=3, most_detections=25):
    """COCO's two files. Boxes on a coarse grid tie in overlap, and sit exactly on thresholds and size limits."""
    rng = np.random.default_rng(seed)

    def box():
        return [*(8 * rng.integers(4, size=2)).tolist(), *rng.choice([0, 16, 24, 32, 40, 64, 96, 128], 2).tolist()]

    annotations, detections = [], []
    for image in rng.permutation(n_images).tolist():
        own = [
            {"image_id": image, "category_id": int(rng.integers(n_classes)), "bbox": box()} for _ in range(image % 9)
        ]
        for true in own:
            area = true["bbox"][2] * true["bbox"][3] * rng.choice([1, 0.6])
            annotations.append(true | {"id": len(annotations) + 1, "area": area, "iscrowd": int(rng.random() < 0.2)})
        for _ in range(rng.integers(most_detections)):
            found = {"image_id": image, "category_id": int(rng.integers(n_classes + 1)), "bbox": box()}
            if own and rng.random() < 0.7:
                near = own[rng.integers(len(own))]
                found = near | {"bbox": (near["bbox"] + rng.choice([0, 0, 0, 4, 8], 4)).tolist()}
            detections.append(found | {"score": int(rng.integers(11)) / 10})
    categories = [{"id": number, "name": f"class {number}"} for number in range(n_classes + 1)]
    images = [{"id": image} for image in rng.permutation(n_images).tolist()]
    return {"images": images, "categories": categories, "annotations": annotations}, detections


def pycocotools_evaluation(truth, detections, **parameters):
    with contextlib.redirect_stdout(io.StringIO()):
        known = COCO()
        known.dataset = {"info": {}, **copy.deepcopy(truth)}
        known.createIndex()
        evaluation = COCOeval(known, known.loadRes(copy.deepcopy(detections)), "bbox")
        vars(evaluation.params).update(parameters)
        evaluation.evaluate()
        evaluation.accumulate()
        if not parameters:
            evaluation.summarize()
    return evaluation


def street(days=6, per_day=30, seed=0, longest_delay=2, missed_at_night_from=None):
    """The `images`, `predictions` and `labels` of a calibrated detector. Each table has a row for every image."""
    rng, n = np.random.default_rng(seed), days * per_day
    seconds = np.repeat(np.arange(days), per_day) * 86_400 + np.sort(rng.integers(86_400, size=(days, per_day))).ravel()
    night = seconds % 86_400 < 30_000
    start = pl.lit(datetime(2025, 1, 1))
    images = pl.DataFrame({"image_id": np.arange(n), "light": np.where(night, "night", "day")}).with_columns(
        predicted_at=start + pl.duration(seconds=pl.Series(seconds)),
        labeled_at=start + pl.duration(seconds=pl.Series(seconds + rng.integers(longest_delay * 86_400 + 1, size=n))),
    )

    def scattered(mean):
        image = np.repeat(np.arange(n), rng.poisson(mean, n))
        boxes = np.c_[rng.uniform(0, 600, (len(image), 2)), rng.uniform(20, 120, (len(image), 2))]
        return image, rng.choice(CLASSES, len(image)), boxes

    def frame(image, names, boxes, **more):
        return pl.DataFrame({"image_id": image, "class": names, **dict(zip(BOX, boxes.T, strict=True)), **more})

    image, names, boxes = scattered(3)
    seen = rng.random(len(image)) < 0.9
    if missed_at_night_from is not None:
        in_the_dark = night[image] & (names == "pedestrian") & (image >= missed_at_night_from * per_day)
        seen &= ~in_the_dark | (rng.random(len(image)) < 0.5)
    near = boxes + rng.normal(0, 0.05, boxes.shape) * np.tile(boxes[:, 2:], 2)
    wrong = scattered(2.7)
    detections = pl.concat(
        [
            frame(image, names, near, score=rng.beta(2, 1, len(image))).filter(seen),
            frame(*wrong, score=rng.beta(1, 2, len(wrong[0]))),
        ]
    )
    truths = frame(image, names, boxes, iscrowd=rng.random(len(image)) < 0.03)
    seen_images = images.drop("labeled_at")
    return {
        "images": seen_images,
        "predictions": seen_images.join(detections, on="image_id", how="left", maintain_order="left"),
        "labels": images.select("image_id", "labeled_at").join(
            truths, on="image_id", how="left", maintain_order="left"
        ),
    }


def street_project(folder, settings="", **options):
    """By default, pedestrians start being missed at night on day 70 of 80."""
    tables = street(**(options or {"days": 80, "per_day": 150, "missed_at_night_from": 70}))
    return Project(folder, f'{DETECTOR}segments = ["light"]\n{settings}', **tables)


def as_coco(predictions, labels):
    """COCO's two files for the annotated images among the predictions."""
    labels = labels.join(predictions, on="image_id", how="semi")
    predictions = predictions.join(labels, on="image_id", how="semi")
    box = {"category_id": pl.col("class").replace_strict(CLASSES, range(3)), "bbox": pl.concat_list(BOX)}
    true = labels.drop_nulls("class").select("image_id", pl.col("iscrowd").cast(int), **box, area=1)
    truth = {
        "images": [{"id": image} for image in labels["image_id"].unique()],
        "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES)],
        "annotations": true.with_row_index("id", 1).to_dicts(),
    }
    return truth, predictions.drop_nulls("class").select("image_id", "score", **box).to_dicts()
