"""How long the default detector and YOLOv8n-d train until they score 98 mAP on DeepPCB's validation pairs."""

from dataclasses import replace
from functools import cache

from benchmarks import rows
from gridlib import change
from gridlib.change.own_data.recipes import recipe
from gridlib.change.own_data.scales import choose_scales
from gridlib.io import public

GOAL, FIRST, MAX_RUNGS = 0.98, 700, 6


def shortest(method, settings, splits):
    """The shortest run that reaches the goal, on a ladder of lengths that differ by √2. Each starts from scratch."""

    @cache
    def trial(rung):
        return change.trial(method, splits, settings.scheduled(steps=round(FIRST * 2 ** (rung / 2))))

    def reaches(rung):
        return trial(rung).on_validation().score() >= GOAL

    rung = next(rung for rung in range(MAX_RUNGS) if reaches(rung))
    while rung <= 0 and reaches(rung - 1):
        rung -= 1
    return trial(rung)


def main():
    options, pairs = rows.parser("benchmarks.learning", __doc__).parse_args(), public.deeppcb()
    pairs = replace(pairs, photos=pairs.photos.assign(registered=True))  # by its authors
    boxes = pairs.where(split="train").boxes
    ours = recipe("cag-lite", boxes, choose_scales(boxes)[0])
    yolo = replace(ours, scale="slim", size=448, crop=96)  # its finest stride is twice ours, so it needs more pixels
    seconds = []
    for name, method, settings in [("cag-lite", "cag-lite", ours), ("YOLOv8n-d", "YOLOv8-d", yolo)]:
        trial = shortest(*change.named(method, settings), change.load_splits(pairs, settings.size))
        (run,) = trial.runs
        seconds.append(run.seconds)
        scores = {"steps": len(run.history), "seconds": run.seconds, "ratio": run.seconds / seconds[0]}
        scores |= {"validation mAP": trial.on_validation().score(), "test mAP": trial.score()}
        rows.note(options, "speed", "deeppcb", "CPU" if run.device == "cpu" else "GPU", name, scores, run.device)


if __name__ == "__main__":
    main()
