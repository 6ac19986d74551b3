"""A few training steps of every method at a plan's size, on noise: what does a step cost, and does it fit?"""

import argparse
import gc
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from benchmarks.inputs import empty_store
from gridlib import actions, change, fewshot
from gridlib.actions.base.continual import learn_in_turn
from gridlib.actions.data.clips import Clip
from gridlib.book.plans import actions as isas
from gridlib.book.plans import change as cag_net
from gridlib.book.plans import fewshot as two_scl
from gridlib.change.data.pairs import Examples


def noise(*shape):
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


def photos(method, settings, steps):
    side = settings.size * 3 // 2
    taught = fewshot.Photos(noise(400, side, side, 3), torch.arange(400) % 10, list("abcdefghij"), settings.size)
    short = replace(settings, photos_an_epoch=steps * settings.pretraining.batch_size // 2)
    return fewshot.trained(method, taught, short.stage_1(epochs=2).stage_2(epochs=1))[1]


def pairs(method, settings, steps):
    boxes = settings.size * np.array([[0.1, 0.1, 0.2, 0.2, 0], [0.5, 0.4, 0.8, 0.6, 0]], np.float32)
    taught = Examples(noise(8, 2, settings.size, settings.size, 3), [boxes] * 8, list("abcdefg"))
    return [change.trained(method, taught, settings.scheduled(steps=steps))[1]]


def videos(method, settings, steps):
    """Two tasks, so that the second also replays."""
    side, rate = settings.sampling.side, settings.sampling.rate
    clip = Clip("a", noise(settings.window + 16, 10, side, side), rate, np.array([[1.0, 3.0, 0]]), tuple("abcde"))
    short = replace(settings, steps_an_epoch=steps).scheduled(epochs=1)
    return list(learn_in_turn(*method, {"first": [clip], "second": [clip]}, short).runs.values())[-1:]


def methods(plan):
    size = two_scl.PLANS[plan]
    for name, method in fewshot.METHODS.items():
        backbone = "Conv-4" if two_scl.ONLY_WITH.get(name) == "Conv-4" else size.resnet
        yield f"{name}, {backbone}", partial(photos, method, replace(size.settings, backbone=backbone))
    for name, (method, settings, _) in cag_net.detectors(cag_net.PLANS[plan]).items():
        if name in (cag_net.PAPER, cag_net.FASTER, *cag_net.OTHERS):
            yield name, partial(pairs, method, settings)
    for name, method in (actions.ONE_TASK | actions.METHODS).items():
        yield name, partial(videos, method, isas.PLANS[plan].settings)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.steps", description=__doc__)
    parser.add_argument("plan", nargs="?", default="paper", choices=two_scl.PLANS)
    parser.add_argument("only", nargs="*", default=[""], help="words, one of which a method's name must hold")
    parser.add_argument("--steps", type=int, default=4)
    options = parser.parse_args()
    for name, train in methods(options.plan):
        if not any(word in name for word in options.only):
            continue
        with empty_store():
            train(1)  # loads the kernels
            runs = train(options.steps)
        seconds = sum(run.seconds for run in runs) / sum(len(run.history) for run in runs)
        print(f"{name:32}{1000 * seconds:8.0f} ms a step", end="")
        if torch.cuda.is_initialized():
            print(f"{torch.cuda.max_memory_allocated() / 1e9:8.1f} GB on the card", end="")
            gc.collect()
            torch.cuda.reset_peak_memory_stats()
        print(flush=True)


if __name__ == "__main__":
    main()
