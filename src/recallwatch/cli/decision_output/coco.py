"""What `evaluate --coco` prints."""

from pathlib import Path
from typing import Any

from recallwatch.cli.output import print_json, print_table, print_text

_FAULTS = {
    "unknown_images": "on an image that the ground truth does not list",
    "unknown_classes": "of a category that the ground truth does not list",
    "bad_boxes": "with a bbox that is not four numbers or has a negative size",
    "bad_scores": "with a score that is no number",
}
_SIZES = ["small", "medium", "large"]


def print_coco(result: dict[str, Any], truth: Path, detections: Path, as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        columns = ["class", "n_true_boxes", "map", "map_50", "map_75"]
        classes = [[row[name] for name in columns] for row in result["classes"] if row["n_true_boxes"]]
        print_table("Classes with true boxes", columns, classes)
        print_text(
            f"Images: {result['n_images']:,}. True boxes: {result['n_true_boxes']:,}. "
            f"Detections: {result['n_detections']:,}.",
            "bold",
        )
        for metric, kinds in (("map", ["", "50", "75"]), ("mar", ["1", "10", "100"])):
            names = [f"{metric}_{kind}".rstrip("_") for kind in kinds + _SIZES]
            print_table(None, names, [[result[name] for name in names]])
    for side, path in (("true_boxes", truth), ("detections", detections)):
        if faults := [f"{count:,} {_FAULTS[fault]}" for fault, count in result["left_out"][side].items() if count]:
            print_text(f"Left out of {path}: {'; '.join(faults)}.", "yellow", stderr=True)
