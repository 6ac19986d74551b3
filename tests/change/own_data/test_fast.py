from dataclasses import replace

import numpy as np
import pytest
import torch

import gridlib
from gridlib import change
from gridlib.change.cagnet.encoder import EncoderBlock
from gridlib.change.own_data import fast
from gridlib.io.boxes import CORNERS


@pytest.mark.slow
def test_what_train_gives_can_be_accelerated_and_then_saved(detector, root, tmp_path):
    quick, place = change.accelerated(detector), root / "locations/bay 0"
    plain, found = detector.predict(place), quick.predict(place)
    assert len(plain) == 2 and list(found.label) == list(plain.label)
    assert found[CORNERS].to_numpy() == pytest.approx(plain[CORNERS].to_numpy(), abs=1)
    assert not any(isinstance(layer, torch.nn.BatchNorm2d) for layer in quick.fast_network.modules())
    quick.save(tmp_path / "model")
    assert gridlib.load(tmp_path / "model").predict(place).equals(plain)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cag-lite", "CAG-Net", *(f"{family}-d" for family in change.BASELINES)])
def test_every_network_keeps_its_scores(name, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    method, settings = change.named(name, replace(change.profile_settings(), crop=96))
    try:
        network, pair = method(2, settings), torch.rand(2, 1, 3, 96, 96)
    except change.MissingExtra as missing:
        pytest.skip(str(missing))
    if name == "YOLOX-d":
        network.head.initialize_biases(0.5)  # untrained, it is too unsure to give any box
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.running_mean.normal_(0, 0.1), layer.running_var.uniform_(0.8, 1.2)
    with torch.no_grad():
        plain, quick = (one.find(*pair)[0]["scores"][:5] for one in (network.eval(), change.accelerated(network)))
    assert len(plain) == 5
    assert np.array(quick.tolist()) == pytest.approx(plain.tolist(), rel=1e-3)


@pytest.mark.parametrize("rows", [1, 20, 21, 59])
def test_bands_of_rows_give_the_whole_map(rows):
    block, maps = EncoderBlock(4), torch.randn(2, 4, rows, 3)
    torch.testing.assert_close(fast.in_bands(block.mlp, maps), block.mlp(maps))


@pytest.mark.parametrize("triton", [None, "present"])
def test_cuda_compiles_only_with_triton(triton, monkeypatch):
    monkeypatch.setenv("GRIDLIB_DEVICE", "cuda")
    monkeypatch.setattr(change.CAGLite, "to", lambda self, *_, **__: self)
    monkeypatch.setattr(fast, "find_spec", lambda name: triton)
    monkeypatch.setattr(torch, "compile", lambda *_, **__: "compiled")
    assert (change.accelerated(change.CAGLite(2, change.lite_settings())).features == "compiled") == bool(triton)
