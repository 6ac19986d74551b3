import math
from itertools import permutations

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from gridlib import actions
from gridlib.actions.baselines import asl, tadtr, tallformer
from gridlib.actions.data.windows import cut, positions, stack

CPU = torch.device("cpu")


def clip_of(segments, length=64):
    streams = np.random.default_rng(length).integers(256, size=(length, 10, 32, 32), dtype=np.uint8)
    return actions.Clip("", streams, 1, np.array(segments, float).reshape(-1, 3), ("a", "b"))


def test_reading_between_positions_is_grid_samples():
    values, times = torch.randn(12), torch.rand(50) * 1.4 - 0.2
    grid = torch.stack([2 * times - 1, torch.zeros(50)], 1)[None, None]
    wanted = F.grid_sample(values.view(1, 1, 1, 12), grid, align_corners=False).flatten()
    torch.testing.assert_close(tadtr.interpolation(times, 12) @ values, wanted)


def test_overlaps_of_centres_and_lengths_by_hand():
    others = torch.tensor([[4.0, 4], [6, 4], [4.5, 1], [9, 2]])
    assert tadtr.overlaps(torch.tensor([4.0, 4]), others).tolist() == pytest.approx([1, 1 / 3, 1 / 4, 0])


def test_a_windows_segments_come_back_from_its_positions():
    clip = clip_of([[4, 12, 1], [12, 20, 1], [24.3, 50, 0]])
    busy, idle = tadtr.true_segments(stack([cut(clip, 0, 32), cut(clip_of([]), 0, 32)], CPU), 2)
    wanted = torch.tensor([[8, 8, 32], [16, 8, 32], [28.15, 7.7, 0]]) / 32
    torch.testing.assert_close(busy, wanted)
    assert idle.shape == (0, 3)


def test_the_matching_is_the_cheapest_of_all():
    logits, segments = torch.randn(5, 2), torch.rand(5, 2)
    truth = torch.cat([torch.rand(3, 2), torch.tensor([[0.0], [1], [1]])], 1)

    def cost(queries, rows):
        return sum(
            5 * (segments[q] - row[:2]).abs().sum()
            - 2 * tadtr.overlaps(segments[q], row[:2])
            - 2 * logits[q, int(row[2])].sigmoid()
            for q, row in zip(queries, rows)
        ).item()

    cheapest = min(cost(queries, truth) for queries in permutations(range(5), 3))
    assert cost(*tadtr.matched(logits, segments, truth)) == pytest.approx(cheapest)


def test_a_query_keeps_its_segment_and_counts_only_in_the_window_centred_on_it():
    # Three windows of 16 positions, 8 apart. The first two see one action, at positions 11 to 16.
    segments = torch.tensor([[[[13.5, 5]], [[5.5, 5]], [[15, 2]]]])
    logits, distances = tadtr.scattered(torch.tensor([0.9, 0.6, 0.7]).view(1, 3, 1, 1), segments, 8, 32)
    (settled,) = (logits[0, :, 0] > -10).nonzero().T
    assert logits[0, settled, 0].sigmoid().tolist() == pytest.approx([0.6, 0.7])
    found = positions(64)[settled, None] + distances[0, settled].numpy() * (-1, 1)
    assert found.tolist() == [[22, 32], [60, 64]]


def test_sensitivity_by_hand():
    module, hot = asl.Sensitivity(4, 2), torch.tensor([[[0.0, 1], [0, 1], [0, 0]]])
    distances = torch.tensor([[[2.0, 2], [0, 4], [1, 1]]])  # the middle of an action, its start, and no action
    near, far = math.exp(-1 / 8), math.exp(-1 / 2)
    torch.testing.assert_close(module.of_class(hot, distances)[0, :2], torch.tensor([[1, 2 * near], [near, 1 + far]]))
    weights, _ = module(torch.randn(1, 3, 4), hot, distances)
    assert weights[0, 2].tolist() == [0, 0] and weights.sum((0, 1)).tolist() == pytest.approx([2, 2])


def test_the_contrastive_loss_by_hand():
    # One action of two frames, one telling for its class and one for its place, and a frame of background.
    features, hot = torch.tensor([[[1.0, 0], [0.6, 0.8], [0, 1]]]), torch.tensor([[[1.0], [1], [0]]])
    weights, background = torch.tensor([[[1.0, 0], [0, 1], [0, 0]]]), torch.tensor([[0.0, 0, 1]])
    wanted = (math.log(1 + math.exp(0 - 6)) + math.log(1 + math.exp(8 - 6))) / 2
    assert asl.sensitive_contrast(features, hot, weights, background).item() == pytest.approx(wanted, rel=1e-4)


def test_tallformer_encodes_a_share_of_the_chunks_and_refreshes_just_those(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    network, clips = tallformer.TALLFormer(2, actions.profile_settings()), [clip_of([], 40), clip_of([[20, 30, 1]], 96)]
    method = tallformer.Recalling(network, clips, 80)
    windows = stack([cut(clips[1], 16, 80, index=1)], CPU)
    torch.testing.assert_close(method(windows), network(windows))  # a fresh memory changes nothing

    method.memory.zero_()
    method(windows)
    (written,) = method.memory.any(1).nonzero().T
    first = 40 + 8  # the first video, padded to a window, and the window's start
    assert len(written) == 4 * 4 and written.min() >= first
    torch.testing.assert_close(method.memory[written], network.all_fresh(windows.streams)[0, written - first])
