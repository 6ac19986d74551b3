"""Times each contestant in a process of its own, so that none inherits another's caches, settings or peak memory."""

import json
import os
import subprocess
import sys
from functools import cache

from benchmarks import rows
from benchmarks.inputs import has_release

# work: ours, the peer, and how many times faster we aim to be
CASES = {
    "A training episode of ProtoNet, beside easyfsl": ("fewshot.training", "fewshot.easyfsl_training", 4),
    "Scoring 600 episodes, beside easyfsl": ("fewshot.scoring", "fewshot.easyfsl_scoring", 100),
    "Naming a photo, beside DINOv2 in transformers": ("fewshot.naming", "fewshot.transformers_naming", 2),
    "`gridlib predict` on one photo, beside importing torch": ("fewshot.command", "fewshot.importing_torch", 1 / 2),
    "`gridlib predict` on one photo, beside the first release": ("fewshot.command", "fewshot.released_command", 2),
    "CAG-Net, beside itself eager in float32": ("change.cag_net", "change.cag_net_eager", 2),
    "CAG-Net, beside Faster R-CNN-d": ("change.cag_net", "change.faster_rcnn_d", 1),
    "cag-lite from files to boxes, beside one pass of Faster R-CNN": (
        "change.default_detector",
        "change.torchvision_pass",
        40,
    ),
    "Box AP, beside pycocotools": ("metrics.boxes", "metrics.coco_boxes", 2),
    "Segment AP, beside pycocotools": ("metrics.segments", "metrics.coco_segments", 2),
    "isas-lite on a minute of 1080p, beside decoding it": ("video.lite.1", "video.decode", 1 / 3),
}
# work: the contestant, a usual amount, and a large one
GROWTH = {
    "`fewshot.train` and `predict`, 1,000 and 10,000 photos": ("fewshot.photos", 1000, 10_000),
    "`change.train` and `predict`, 100 and 1,000 locations": ("change.locations", 100, 1000),
    "`actions.train` with isas-lite, 6 and 60 minutes of small video": ("video.train", 6, 60),
    "`detector.predict`, a pair of 2 and of 24 megapixels": ("change.predict_pair", 2, 24),
    "`change.compare`, likewise": ("change.compare_pair", 2, 24),
    "`recognizer.predict` with isas-crew, 1 and 8 minutes of 1080p": ("video.crew", 1, 8),
}


@cache
def measured(contestant: str) -> dict[str, float]:
    """The first time ever, the contestant makes its inputs, which would count in its peak memory."""
    for _ in range(2):
        printed = subprocess.check_output([sys.executable, "-m", "benchmarks.timing", contestant], text=True)
        if not (result := json.loads(printed.splitlines()[-1])).pop("made inputs"):
            break
    return result


def main() -> None:
    parser = rows.parser("benchmarks", "Time gridlib beside its peers.")
    parser.add_argument("only", nargs="*", default=[""], help="words, one of which a row's name must hold")
    parser.add_argument("--growth", action="store_true", help="time the public calls on usual and on large inputs")
    options = parser.parse_args()
    os.environ["GRIDLIB_PROFILE"] = "quick"
    print(device := subprocess.check_output([sys.executable, "-m", "benchmarks.timing"], text=True).strip())
    for work, case in (GROWTH if options.growth else CASES).items():
        if not any(word in work for word in options.only):
            continue
        if "fewshot.released_command" in case and not has_release():
            print(f"{work}: left out, since this copy has no git history back to it")
            continue
        first, second = map(measured, (f"{case[0]}.{size}" for size in case[1:]) if options.growth else case[:2])
        sides = zip(("usual", "large") if options.growth else ("gridlib", "peer"), (first, second))
        scores = {f"{side}, {unit}": value for side, result in sides for unit, value in result.items() if value}
        if not options.growth:
            scores |= {"ratio": second["s"] / first["s"], "target": case[2]}
        rows.note(options, "speed", "synthetic", "GPU" if "GPU GB" in "".join(scores) else "CPU", work, scores, device)


if __name__ == "__main__":
    main()
