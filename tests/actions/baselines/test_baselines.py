import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from gridlib import actions
from gridlib.actions import baselines
from gridlib.actions.baselines import ewc, svformer, tridet
from gridlib.actions.data import pretrained
from gridlib.actions.data.streams import step_type
from gridlib.actions.data.windows import cut, random_windows, stack
from gridlib.actions.experiments import thumos
from gridlib.actions.own_data import exemplars
from gridlib.io import InputError, public
from gridlib.training.pretrained import ModelUnavailable

CPU = torch.device("cpu")


def clip_of(number, length=64):
    """Noise in which each of two actions brightens its own flow."""
    streams = np.random.default_rng(number).integers(118, 138, (length, 10, 32, 32), dtype=np.uint8)
    segments = np.array([[6 + number, 22 + number, number % 2], [36, 48 + number, 1 - number % 2]])
    for first, last, label in segments:
        streams[first:last, [4, 9]] = 220 if label else 30
    return actions.Clip(str(number), streams, 10, segments / (10, 10, 1), ("up", "down"))


TASKS = {"first": [clip_of(0), clip_of(1)], "second": [clip_of(2), clip_of(3)]}
NETWORKS = [baselines.TSCNN, baselines.TriDet, baselines.SVFormer, actions.Plain, actions.ISASLite]
STRATEGIES = list(dict.fromkeys(strategy for _, strategy in actions.METHODS.values()))


@pytest.mark.slow
@pytest.mark.parametrize("network", NETWORKS)
def test_each_network_learns_to_localise(network, device):
    settings = replace(actions.profile_settings(), window=64, steps_an_epoch=30).scheduled(rate=3e-3)
    learned = actions.learn_in_turn(network, actions.FineTune, {"all": TASKS["first"]}, settings)
    assert actions.score(learned.network, TASKS["first"]) > 0.7


@pytest.mark.slow
@pytest.mark.parametrize("name", ["TadTR", "ASL", "TALLFormer"])
def test_table_4s_rivals_learn_to_localise_in_videos_longer_than_their_windows(name, device):
    settings = replace(actions.profile_settings(), window=48, batch_size=4, steps_an_epoch=60).scheduled(rate=3e-3)
    learned = actions.learn_in_turn(*actions.ONE_TASK[name], {"all": TASKS["first"]}, settings)
    assert actions.score(learned.network, TASKS["first"]) > 0.7


@pytest.mark.slow
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("network", NETWORKS[:3])
def test_any_network_combines_with_any_strategy_at_equal_steps(network, strategy, device, monkeypatch):
    monkeypatch.setattr(ewc, "FISHER_WINDOWS", 2)
    settings = replace(actions.profile_settings(), memory_share=0.5)
    learned = actions.learn_in_turn(network, strategy, TASKS, settings)
    assert sum(len(run.history) for run in learned.runs.values()) == 4
    assert sum(len(clip.steps) for clip in learned.strategy.memory) <= 2 * 64
    assert list(learned.matrix(TASKS).columns) == list(TASKS)


def test_trident_against_a_loop():
    starts, ends, centres = torch.randn(1, 20), torch.randn(1, 20), torch.randn(1, 20, 2, 17)
    found = tridet.trident(starts, ends, centres)[0]
    for step in range(20):
        for side, (responses, way) in enumerate([(starts[0], -1), (ends[0], 1)]):
            near = torch.tensor([responses[step + way * n] if 0 <= step + way * n < 20 else 0.0 for n in range(17)])
            wanted = ((near + centres[0, step, side]).softmax(0) * torch.arange(17)).sum()
            assert found[step, side].item() == pytest.approx(wanted.item(), abs=1e-4)


def test_sgp_by_hand():
    layer = tridet.SGP(1)
    for conv, taps in [(layer.instant, [2]), (layer.average, [1]), (layer.gate, [0, 1, 0]), (layer.narrow, [1, 0, 0])]:
        conv.weight.data, conv.bias.data = torch.tensor([[taps]]).float(), torch.zeros(1)
    layer.wide.weight.data.fill_(1), layer.wide.bias.data.zero_()
    # mean 2, sum 6: 2 * 2x + x * (previous + 6) + x
    assert layer.branches(torch.tensor([[[1.0, 2, 3]]])).flatten().tolist() == [11, 24, 39]


def test_tube_token_mix_uses_one_mask_for_all_steps():
    streams = torch.arange(4.0).view(4, 1, 1, 1, 1).expand(4, 6, 2, 8, 8)
    mixed, share = svformer.tube_token_mix(streams)
    assert mixed.eq(mixed[:, :1, :1]).all() and share.std() > 0
    torch.testing.assert_close(mixed.eq(streams).float().flatten(1).mean(1), share)


def test_temporal_warping_keeps_2_4_or_8_steps_of_eight_in_order():
    warped = [svformer.temporal_warp(torch.arange(32)[None])[0] for _ in range(30)]
    assert {len(one.unique()) for one in warped} == {8, 16, 32}
    assert all(one.diff().ge(0).all() for one in warped)


def test_the_teacher_follows_the_student_slowly():
    network = baselines.SVFormer(2, actions.profile_settings())
    student, teacher = network.student.heads.classify.bias, network.teacher.heads.classify.bias
    student.data += 1
    network(random_windows(TASKS["first"], 2, 32, CPU))
    torch.testing.assert_close(student - teacher, torch.full((3,), svformer.MOMENTUM))


class Line(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = nn.Parameter(torch.tensor([1.0, 2.0]))

    def forward(self, windows):
        return {"loss": self.weights @ torch.tensor([3.0, 0.0])}


def test_ewc_by_hand():
    line, strategy = Line(), baselines.EWC(replace(actions.profile_settings(), ewc_weight=10), 0)
    strategy.remember(line, TASKS["first"])
    line.weights.data += 0.5
    assert strategy.method(line)(None)["penalty"].item() == pytest.approx(10 / 2 * 3**2 * 0.5**2)


def test_the_reservoir_holds_each_video_equally_often():
    counts = np.zeros(10)
    for _ in range(1500):
        strategy = baselines.ExperienceReplay(None, 3)
        strategy.remember(None, range(6)), strategy.remember(None, range(6, 10))
        counts[strategy.memory] += 1
    assert counts / 1500 == pytest.approx(0.3, abs=0.04)


def test_dark_replay_costs_nothing_until_the_network_changes(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    settings = replace(actions.profile_settings(), dark_weight=2)
    network, strategy = actions.Plain(2, settings), baselines.DERPlusPlus(settings, 2)
    strategy.remember(network, TASKS["first"])
    windows = stack([cut(strategy.memory[1], 0, 64, index=1)], CPU)
    assert strategy.method(network).replayed(windows)["dark"].item() == pytest.approx(0, abs=1e-6)
    network.heads.locate.bias.data[:2] += 3
    assert strategy.method(network).replayed(windows)["dark"].item() == pytest.approx(2 * 3**2, rel=1e-3)


def test_an_exemplar_teaches_what_its_stretch_of_the_video_does():
    clip = clip_of(1)
    for whole, part in zip(cut(clip, 16, 32)[:5], cut(clip.exemplar(16, 48), 0, 32)):
        np.testing.assert_allclose(whole, part, atol=1e-5)
    assert len(clip.segments) == 2 and clip.segments[0, 0] == 0.7


def test_the_first_exemplars_cover_every_class_however_rare():
    common = replace(clip_of(0, 640), segments=np.array([[start, start + 1.0, 0] for start in range(2, 60, 6)]))
    rare = replace(clip_of(1, 640), segments=np.array([[30.0, 31, 1]]))
    assert {clip.segments[0, 2] for clip in exemplars.exemplars([common] * 5 + [rare], 2, 32)} == {0, 1}


def test_an_inflated_convolution_is_the_3d_one():
    conv, steps = nn.Conv2d(2, 3, 3, bias=False), torch.randn(5, 2, 6, 6)
    wanted = F.conv3d(steps.transpose(0, 1), conv.weight[:, :, None].repeat(1, 1, 3, 1, 1) / 3, padding=(1, 0, 0))
    torch.testing.assert_close(pretrained.Inflated(conv)(steps), wanted.transpose(0, 1))


def test_boxes_glide_between_looks_and_vanish_where_nobody_is():
    boxes = pretrained.glide(np.array([[0.0] * 4, [8] * 4, [np.nan] * 4, [np.nan] * 4]), 26)[:, 0]
    assert boxes[:16].tolist() == [*range(8), *[8] * 8] and np.isnan(boxes[16:]).all()


@pytest.mark.slow
def test_imagenet_features_do_not_depend_on_the_batches(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    steps = np.zeros(11, step_type(32))
    steps["streams"] = clip_of(0).streams[:11]
    try:
        whole = np.stack(list(pretrained.imagenet_steps(steps, actions.data.sampling.IMAGENET)))
    except ModelUnavailable as error:
        pytest.skip(str(error))
    monkeypatch.setattr(pretrained, "STEPS_A_BATCH", 3)
    parts = np.stack(list(pretrained.imagenet_steps(steps, actions.data.sampling.IMAGENET)))
    np.testing.assert_allclose(parts["streams"], whole["streams"], atol=0.02)


@pytest.mark.slow
def test_the_person_detector_finds_a_real_walker(public_data):
    videos = public.kth().where(subject="person11", scenario="outdoors")
    row = videos.videos.iloc[-1]
    start, end = videos.where(video=row.video).segments.iloc[0][["start", "end"]]
    frames = [pair for pair in actions.data.features.frames_of(row.file, 4, 320) if start + 0.5 < pair[0] < end][:1]
    try:
        ((left, top, right, bottom),) = pretrained.person_boxes(frames, actions.data.sampling.PERSON_DETECTOR)
    except ModelUnavailable as error:
        pytest.skip(str(error))
    assert 0.05 < right - left < 0.5 < bottom - top


@pytest.mark.slow
@pytest.mark.parametrize("convention", ["OpenTAD", "ActionFormer"])
def test_thumos_from_the_real_label_file_and_generated_arrays(convention, public_data, tmp_path):
    labels = public_data / "thumos14/thumos_14_anno.json"
    database = json.loads(labels.read_text())["database"]
    if convention == "ActionFormer":
        for name, video in database.items():
            video |= {
                "fps": video.pop("frame") / video["duration"],
                "subset": "Test" if "test" in name else "Validation",
            }
        (labels := tmp_path / "thumos14.json").write_text(json.dumps({"database": database}))
    truth, rates = public.thumos14_labels(labels), public.thumos.thumos14_rates(labels)
    classes = sorted(set(truth.label))
    for name, rows in truth.groupby("video"):
        times = (4 * np.arange(int((database[name]["duration"] * rates[name] - 16) / 4) + 1) + 8) / rates[name]
        features = np.zeros((len(times), 20), np.float16)
        for row in rows.itertuples():
            features[(times > row.start) & (times < row.end), classes.index(row.label)] = 1
        np.save(tmp_path / name, features)
    train, test = thumos.load_thumos(tmp_path, labels)
    assert len(train) == 200 and len(test) == truth.video[truth.video.str.contains("test")].nunique() > 200

    streams, _, taught, *_ = cut(train[0], 0, len(train[0].steps) // 2 * 2)
    assert ((streams[::2, :, 0, 0].sum(1) > 0) == (taught < 20)).mean() > 0.99  # labels and features share one clock
    clips = [clip for clip in test if classes.index("CliffDiving") in clip.segments[:, 2]][:2]
    settings = replace(actions.profile_settings(), window=64, batch_size=8, steps_an_epoch=100)
    network = actions.ISAS if convention == "OpenTAD" else baselines.TriDet
    learned = actions.learn_in_turn(
        network, actions.FineTune, {"all": list(map(thumos.one_name_each, clips))}, settings
    )
    assert thumos.thumos_scores(learned.network, clips)["mAP at 0.3"] > 0.7

    (tmp_path / f"{test[0].video}.npy").unlink()
    with pytest.raises(InputError, match=f"has no {test[0].video}.npy"):
        thumos.load_thumos(tmp_path, labels)
