import pytest
import torch
from safetensors.torch import load_file

from gridlib.training.augment import imagenet_scaled
from gridlib.training.dinov2 import BACKBONE, FeatureExtractor
from gridlib.training.pretrained import model_folder

pytestmark = pytest.mark.slow


def assert_as_in_transformers(folder, shape, device="cpu"):
    from transformers import Dinov2Model

    images, peer = torch.rand(2, 3, *shape), Dinov2Model.from_pretrained(folder).half().float()
    layers = peer(imagenet_scaled(images), output_hidden_states=True).hidden_states
    wanted = torch.stack([peer.layernorm(layers[(len(layers) - 1) * n // 4]) for n in (2, 3, 4)], 1)
    found = FeatureExtractor.pretrained(folder).to(device).tokens(images.to(device)).cpu()
    assert (found - wanted).norm() / wanted.norm() < (1e-4 if str(device) == "cpu" else 1e-2)


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("shape", [(42, 42), (70, 28)])
def test_tokens_are_those_of_transformers(gated, shape, tmp_path, device):
    from transformers import Dinov2Config, Dinov2Model

    sizes = {"hidden_size": 12, "num_hidden_layers": 4, "num_attention_heads": 3, "image_size": 42}
    model = Dinov2Model(Dinov2Config(**sizes, use_swiglu_ffn=gated))
    for weights in model.parameters():
        weights.data.normal_(0, 0.3)
    model.save_pretrained(tmp_path)
    assert ("encoder.layer.0.mlp.weights_in.weight" in load_file(tmp_path / "model.safetensors")) == gated
    assert_as_in_transformers(tmp_path, shape, device)


def test_so_are_the_real_models(pretrained):
    assert_as_in_transformers(model_folder(pretrained(BACKBONE)), (112, 70))
