import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from gridlib import change
from gridlib.change.base import elgcnet
from gridlib.change.baselines import extras, gold_yolo
from gridlib.change.baselines.fusion import PairFusion
from gridlib.change.cagnet.encoder import Encoder
from gridlib.change.data.tiles import tiles
from gridlib.change.experiments import heatmaps
from gridlib.io import InputError


class Levels(nn.Module):
    def forward(self, images):
        return [images.square(), images[..., ::2, ::2]]


def test_the_three_fusions_by_hand():
    reference, inspection = torch.randn(2, 2, 3, 4, 4)
    pair = torch.cat([reference, inspection], 1)
    wanted = {"c": pair.square(), "d": (reference.square() - inspection.square()).abs(), "i": inspection.square()}
    for form, first_level in wanted.items():
        torch.testing.assert_close(PairFusion(Levels(), form, 2)(pair)[0], first_level)


@pytest.mark.parametrize(
    ("name", "millions"),
    [("Faster R-CNN-d", 41.4), ("RT-DETR-d", 32.8), ("YOLOv8-d", 25.9), ("YOLOX-d", 25.3), ("YOLOv10-d", 16.5)],
)
@pytest.mark.slow
def test_the_papers_sizes_have_their_published_parameter_counts(name, millions):
    method, settings = change.named(name, change.Settings())
    try:
        assert sum(p.numel() for p in method(7, settings).parameters()) / 1e6 == pytest.approx(millions, abs=0.15)
    except change.MissingExtra as missing:
        pytest.skip(str(missing))


@pytest.mark.slow
def test_our_decoding_gives_ultralytics_own_boxes():
    try:
        detector = change.BASELINES["YOLOv8"](2, change.profile_settings()).eval()
    except change.MissingExtra as missing:
        pytest.skip(str(missing))
    detector.head.cv3[0][2].bias.data += 6
    pair = torch.rand(2, 1, 3, 96, 96)
    with torch.no_grad():
        found = detector.find(*pair)[0]
        own = detector.head(detector.neck(detector.fusion(change.baselines.fusion.stacked(*pair))))[0][0]
    assert len(found["boxes"]) > 3
    corners = torch.cat([own[:2] - own[2:4] / 2, own[:2] + own[2:4] / 2]).T.clamp(0, 96)
    assert torch.cdist(found["boxes"], corners, p=1).amin(1).max() < 1e-3
    assert found["scores"].max() == pytest.approx(own[4:].max().item())


@pytest.mark.skipif(not extras.find_spec("ultralytics"), reason="needs the baselines extra")
@pytest.mark.slow
def test_ultralytics_looks_up_no_host_and_leaves_other_libraries_alone(monkeypatch):
    code = """
import socket, subprocess, sys, cv2, torch
from PIL import Image
from gridlib.change.baselines.extras import import_ultralytics
asked, before = [], (Image.open, torch.save, cv2.getNumThreads())
socket.getaddrinfo = socket.create_connection = lambda *address, **_: asked.append(address)
import_ultralytics()
assert not asked and before == (Image.open, torch.save, cv2.getNumThreads())
child = subprocess.check_output([sys.executable, "-c", "import torch; print(torch.get_num_threads())"])
assert int(child) == torch.get_num_threads()
"""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert subprocess.check_output([sys.executable, "-c", code]) == b""


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    for name in ("YOLOX", "YOLOv8", "YOLOv10", "Gold-YOLO"):
        with pytest.raises(change.MissingExtra, match="make baselines"):
            change.BASELINES[name](2, change.profile_settings())


def test_gathering_averages_finer_maps_and_spreads_coarser_ones():
    fine, own, coarse = torch.arange(16.0).view(1, 1, 4, 4), torch.ones(1, 1, 2, 2), torch.full((1, 1, 1, 1), 7.0)
    assert gold_yolo.align([fine, own, coarse], own).flatten(2).tolist() == [[[2.5, 4.5, 10.5, 12.5], [1] * 4, [7] * 4]]


def test_with_its_defaults_the_ablated_network_is_cag_net():
    whole, ablated = (method(2, change.profile_settings()).eval() for method in (change.CAGNet, change.Ablated))
    ablated.load_state_dict(whole.state_dict())
    pair = torch.rand(2, 1, 3, 64, 64)
    torch.testing.assert_close(ablated.features(*pair), whole.features(*pair))


@pytest.mark.parametrize(
    ("kind", "symmetric"), [("difference", True), ("difference and inspection", False), ("cagm", False)]
)
def test_only_the_plain_difference_cannot_tell_the_photos_apart(kind, symmetric):
    settings = replace(change.profile_settings(), encoder="resnet", change=kind, decoder="fpn")
    detector, pair = change.Ablated(2, settings).eval(), torch.rand(2, 1, 3, 64, 64)
    assert torch.allclose(detector.features(*pair)[0], detector.features(*pair.flip(0))[0], atol=1e-5) == symmetric


def test_an_elgc_net_checkpoint_starts_the_encoder(tmp_path):
    settings = replace(change.profile_settings(), embedding_norm=False)
    source, theirs = Encoder(settings.widths, settings.depths), {}
    for name, weights in source.state_dict().items():
        _, stage, block, *layer, kind = name.split(".")
        inner = {ours: their for their, ours in elgcnet.LAYERS.items()}.get(".".join(layer))
        place = f"block{int(stage) + 1}.{int(block) - 1}.{inner}" if inner else f"patch_embed{int(stage) + 1}.proj"
        theirs[f"module.enc.{place}.{kind}"] = weights
    saved = {"model_G_state_dict": theirs | {"module.dec.conv.weight": torch.ones(1)}, "best_val_acc": np.float64(0.9)}
    torch.save(saved, file := tmp_path / "elgcnet.pt")
    encoder, images = change.CAGNet(2, replace(settings, encoder_weights=file)).encoder, torch.randn(1, 3, 64, 64)
    torch.testing.assert_close(encoder(2 * images), source(images))
    with pytest.raises(InputError, match="no ELGC-Net encoder of this size"):
        change.CAGNet(2, change.Settings(encoder_weights=file))
    with pytest.raises(ValueError, match="embedding_norm=False"):
        change.CAGNet(2, replace(settings, encoder_weights=file, embedding_norm=True))


def test_each_small_box_lies_whole_in_exactly_one_tile_that_owns_it():
    random = np.random.default_rng(0)
    for height, width in random.integers(40, 700, (30, 2)):
        corners = random.random((50, 2)) * (width - 40, height - 40)
        boxes = torch.tensor(np.hstack([corners, corners + random.uniform(1, 40, (50, 2))]))
        parts = list(tiles((height, width), 128, 40))
        assert sum(tile.owns(boxes).int() for tile in parts).eq(1).all()
        for tile in parts:
            rows, columns, own = tile.rows, tile.columns, boxes[tile.owns(boxes)]
            assert (own[:, :2] >= torch.tensor([columns.start, rows.start])).all()
            assert (own[:, 2:] <= torch.tensor([columns.stop, rows.stop])).all()


def test_share_of_heat_by_hand():
    assert heatmaps.inside_share(np.arange(4.0).reshape(2, 2), np.array([[1, 0, 2, 2], [1, 1, 2, 2]])) == pytest.approx(
        4 / 6
    )
