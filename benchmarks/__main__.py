"""Times each contestant in a process of its own, so that none inherits another's caches, settings or peak memory."""

import argparse
import json
import os
import subprocess
import sys
from functools import cache

# work: ours, the peer, and how many times faster we aim to be
CASES = {
    "few-shot training": ("fewshot.training", "fewshot.easyfsl_training", 4),
    "few-shot scoring, 600 episodes": ("fewshot.scoring", "fewshot.easyfsl_scoring", 100),
    "CAG-Net, beside itself in float32": ("change.cag_net", "change.cag_net_eager", 2),
    "CAG-Net, beside Faster R-CNN-d": ("change.cag_net", "change.faster_rcnn_d", 1),
    "default detector, files to boxes": ("change.default_detector", "change.torchvision_pass", 15),
    "box AP": ("metrics.boxes", "metrics.coco_boxes", 2),
    "segment AP": ("metrics.segments", "metrics.coco_segments", 2),
    "video, a minute of 1080p": ("video.predict.1", "video.decode", 1 / 3),
}
# work: the contestant, a usual amount, and a large one
GROWTH = {
    "photos: train and predict": ("fewshot.photos", 1000, 10_000),
    "locations: train and predict": ("change.locations", 100, 1000),
    "megapixels: predict": ("change.predict_pair", 2, 24),
    "megapixels: compare": ("change.compare_pair", 2, 24),
    "minutes of small video: train": ("video.train", 6, 60),
    "minutes of 1080p: predict": ("video.predict", 1, 14),
}


@cache
def measured(contestant: str) -> dict[str, float]:
    """The first time ever, the contestant makes its inputs, which would count in its peak memory."""
    for _ in range(2):
        printed = subprocess.check_output([sys.executable, "-m", "benchmarks.timing", contestant], text=True)
        if not (result := json.loads(printed.splitlines()[-1])).pop("made inputs"):
            break
    return result


def cell(result: dict[str, float]) -> str:
    return f"{result['seconds']:9.3f} s {result['MB']:6.0f} MB" + f" + {result['GPU MB']:.0f} MB" * bool(
        result["GPU MB"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Time gridlib beside its peers.")
    parser.add_argument("only", nargs="*", default=[""], help="words, one of which a row's name must hold")
    parser.add_argument("--growth", action="store_true", help="time the public calls on usual and on large inputs")
    options = parser.parse_args()
    os.environ["GRIDLIB_PROFILE"] = "quick"
    print(subprocess.check_output([sys.executable, "-m", "benchmarks.timing"], text=True).strip())
    print(f"{'':36}{'usual' if options.growth else 'gridlib':>21}{'large' if options.growth else 'peer':>23}")
    for work, case in (GROWTH if options.growth else CASES).items():
        if not any(word in work for word in options.only):
            continue
        first, second = map(measured, (f"{case[0]}.{size}" for size in case[1:]) if options.growth else case[:2])
        aim = f"for {case[1]} and {case[2]}" if options.growth else f"target {case[2]:.3g}x"
        print(f"{work:36}{cell(first)}  {cell(second)} {second['seconds'] / first['seconds']:8.2f}x, {aim}", flush=True)


if __name__ == "__main__":
    main()
