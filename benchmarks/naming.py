"""What the quicker ways of running DINOv2 cost in accuracy, on the base and validation classes of Defects-17."""

import time
from copy import deepcopy

import torch
from torch import nn
from torch.ao import quantization

from benchmarks import rows
from gridlib import metrics
from gridlib.fewshot.data.episodes import draw_episodes, way_labels
from gridlib.fewshot.own_data.descriptions import square
from gridlib.fewshot.own_data.features import SIZE, photo_features, ridge
from gridlib.io import public
from gridlib.training import seeded
from gridlib.training.augment import as_images
from gridlib.training.dinov2 import FeatureExtractor

PHOTOS, EPISODES, WAYS, QUERIES = 25, 600, 5, 10  # the first and the last are of each class


def in_8_bits(extractor):
    for layer in (copy := deepcopy(extractor)).modules():
        if isinstance(layer, nn.Linear):
            layer.out_features, layer.in_features = layer.weight.shape
            layer.weight.data = layer.weight.data.contiguous()
    return quantization.quantize_dynamic(copy, {nn.Linear: quantization.per_channel_dynamic_qconfig})


def accuracy(features, shots):
    """From features (N, D), class by class. Every design gets the same episodes."""
    with seeded(0):
        episodes = draw_episodes(torch.arange(len(features)).view(-1, PHOTOS), EPISODES, WAYS, shots + QUERIES)
    shares = []
    for episode in episodes:
        logits = ridge(features[episode[:, :shots].flatten()], way_labels(WAYS, shots))
        named = logits(features[episode[:, shots:].flatten()]).argmax(1)
        shares.append(float((named == way_labels(WAYS, QUERIES)).float().mean()))
    return metrics.interval(shares, "episodes")


if __name__ == "__main__":
    options = rows.parser("benchmarks.naming", __doc__).parse_args()
    torch.set_num_threads(1)
    files = public.defects17().query("split != 'test'").groupby("label").sample(PHOTOS, random_state=0)["file"]
    extractor = FeatureExtractor.pretrained()
    designs = {"as it is": (extractor, SIZE), "8-bit weights": (in_8_bits(extractor), SIZE)}
    designs |= {f"{size} px": (extractor, size) for size in (168, 154)}
    features, seconds = {name: [] for name in designs}, dict.fromkeys(designs, 0.0)
    for file in files:  # in turn on each photo, so that the machine's moods meet all designs alike
        for name, (network, size) in designs.items():
            image, started = as_images(torch.from_numpy(square(file, size)[None])), time.process_time()
            features[name].append(photo_features(network.tokens(image)))
            seconds[name] += time.process_time() - started
    for name, own in features.items():
        scores = {f"{shots}-shot": accuracy(torch.cat(own), shots) for shots in (1, 5)}
        rows.note(options, "speed", "defects-17", "CPU", name, scores | {"ratio": seconds["as it is"] / seconds[name]})
