"""Times `recallwatch evaluate --coco` beside other COCO evaluators, each as a whole process on the same two files.

    python -m benchmarks.coco_speed [--images 5000] [--repeats 3]

The others are installed into an environment of their own on first use. Fails if any of the twelve numbers differs
from pycocotools', or if recallwatch is not ten times as fast. Ratios are of CPU time, which other load barely moves.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.processes import peer_python

DETECTIONS_PER_IMAGE, N_CLASSES, LEAST_RATIO = 100, 80, 10

_LIKE_PYCOCOTOOLS = """
{imports}
truth = COCO(sys.argv[1])
evaluation = COCOeval(truth, truth.loadRes(sys.argv[2]), "bbox")
evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
stats = evaluation.stats
"""
PEERS = {
    name: _LIKE_PYCOCOTOOLS.format(imports=imports)
    for name, imports in {
        "pycocotools": "from pycocotools.coco import COCO; from pycocotools.cocoeval import COCOeval",
        "faster-coco-eval": "from faster_coco_eval import COCO, COCOeval_faster as COCOeval",
        "hotcoco": "from hotcoco import COCO, COCOeval",
        "ultrafast-pycocotools": "from ultrafast_pycocotools import COCO, COCOeval",
    }.items()
} | {
    "vernier": """
from vernier.instance import Evaluator
stats = Evaluator().evaluate(*(open(path, "rb").read() for path in sys.argv[1:])).stats
"""
}


def write_scenes(folder: Path, n_images: int) -> None:
    """About seven true boxes an image, as in COCO, and detections that crowd around them."""
    rng = np.random.default_rng(0)
    frequency = 1 / np.arange(1, N_CLASSES + 1)

    def classes(n):
        return 1 + rng.choice(N_CLASSES, n, p=frequency / frequency.sum())

    def records(**columns):
        return [
            dict(zip(columns, row, strict=True)) for row in zip(*(c.tolist() for c in columns.values()), strict=True)
        ]

    counts = 1 + rng.poisson(6.3, n_images)
    image = np.repeat(np.arange(n_images), counts)
    boxes = np.c_[rng.uniform(0, 400, (len(image), 2)), np.exp(rng.uniform(2, 5.7, (len(image), 2)))].round(2)
    category, crowd = classes(len(image)), (rng.random(len(image)) < 0.01).astype(int)
    true = {"image_id": image + 1, "category_id": category, "bbox": boxes, "area": boxes[:, 2] * boxes[:, 3]}
    truth = {
        "info": {},
        "images": [{"id": number + 1, "width": 700, "height": 700} for number in range(n_images)],
        "categories": [{"id": number + 1, "name": f"class {number + 1}"} for number in range(N_CLASSES)],
        "annotations": records(id=np.arange(len(image)) + 1, **true, iscrowd=crowd),
    }
    seen = np.repeat(np.arange(n_images), DETECTIONS_PER_IMAGE)
    near = (np.cumsum(counts) - counts)[seen] + rng.integers(counts[seen])
    error, mistaken = rng.uniform(0.02, 0.5, len(seen)), rng.random(len(seen)) < 0.5
    found = np.abs(boxes[near] + rng.normal(size=(len(seen), 4)) * np.tile(boxes[near, 2:], 2) * error[:, None])
    detections = records(
        image_id=seen + 1,
        category_id=np.where(mistaken, classes(len(seen)), category[near]),
        bbox=found.round(2),
        score=(rng.random(len(seen)) * np.exp(-5 * error - 2 * mistaken)).round(5),
    )
    (folder / "truth.json").write_text(json.dumps(truth))
    (folder / "detections.json").write_text(json.dumps(detections))


def timed(command: list[object]) -> tuple[float, float, float, str]:
    """CPU and wall seconds, peak megabytes, and what was printed."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss / 1024, printed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--images", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest counts; pycocotools runs once")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with ProcessPoolExecutor(1) as apart:  # a child's peak memory starts at its parent's
            apart.submit(write_scenes, folder, options.images).result()
        files, python = [folder / "truth.json", folder / "detections.json"], peer_python("coco", *PEERS)
        commands = {}
        for name, code in PEERS.items():
            asked = [python, "-c", f"from importlib.metadata import version; print(version({name!r}))"]
            script = f"import sys\n{code}\nprint([float(value) for value in stats[:12]])"
            commands[f"{name} {timed(asked)[-1].strip()}"] = [python, "-c", script, *files]
        commands["recallwatch"] = [sys.executable, "-m", "recallwatch", "evaluate", "--coco", *files, "--json"]

        print(
            "| Evaluator | Seconds | CPU seconds | Peak MB | Times as fast | Largest difference |",
            "|---" * 6 + "|",
            sep="\n",
        )
        baseline = expected = None
        for name, command in commands.items():
            cpu, wall, memory, printed = min(timed(command) for _ in range(options.repeats if baseline else 1))
            if name == "recallwatch":
                stats = [value for key, value in json.loads(printed).items() if key.startswith(("map", "mar"))]
            else:
                stats = json.loads(printed.splitlines()[-1])
            baseline, expected = baseline or cpu, expected or stats
            difference = np.abs(np.subtract(stats, expected)).max()
            print(
                f"| {name} | {wall:.1f} | {cpu:.1f} | {memory:,.0f} | {baseline / cpu:.1f} | {difference:.0e} |",
                flush=True,
            )
    if difference > 1e-9 or baseline / cpu < LEAST_RATIO:
        sys.exit(f"recallwatch must agree with pycocotools to 1e-9 and be {LEAST_RATIO} times as fast")


if __name__ == "__main__":
    main()
