"""A frozen DINOv2, with which our recipes describe photos, patches and people."""

import json
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from gridlib.training.augment import imagenet_scaled
from gridlib.training.device import autocast
from gridlib.training.pretrained import model_folder, quietly

BACKBONE, PATCH = "facebook/dinov2-small", 14
SHAPE = {
    "hidden_size",
    "num_hidden_layers",
    "num_attention_heads",
    "mlp_ratio",
    "image_size",
    "patch_size",
    "use_swiglu_ffn",
}


class FeatureExtractor(nn.Module):
    """A frozen DINOv2, built from its `config.json` and its weights."""

    def __init__(self, config: dict[str, Any], checkpoint: dict[str, Tensor]):
        """A model file keeps these two as the publisher wrote them: transformers renames layers between versions."""
        super().__init__()
        from transformers import Dinov2Config, Dinov2Model

        self.config = {key: value for key, value in config.items() if key in SHAPE}  # other keys can name code to run
        self.checkpoint = {name: weights.half() for name, weights in checkpoint.items()}
        weights = {name: weights.float() for name, weights in self.checkpoint.items()}
        with quietly():
            loaded: Any = Dinov2Model.from_pretrained(
                None, config=Dinov2Config(**self.config), state_dict=weights, output_loading_info=True
            )
        self.dino, report = loaded
        if missing := report["missing_keys"]:
            raise ValueError(f"These are not the weights of a DINOv2 model: they lack {min(missing)} and others")

    @classmethod
    def pretrained(cls, source: str | Path = BACKBONE) -> FeatureExtractor:
        """The DINOv2 with this name on the hub, or in this folder."""
        folder = model_folder(source)
        config = json.loads((folder / "config.json").read_bytes())
        if config.get("model_type") != "dinov2":
            raise ValueError(f"{source} is not a DINOv2 model, such as {BACKBONE}")
        try:
            return cls(config, load_file(folder / "model.safetensors"))
        except SafetensorError as error:
            raise ValueError(f"{folder / 'model.safetensors'}: damaged ({error}); fetch it again") from error

    def state_dict(self, *_: Any, **__: Any) -> dict[str, Tensor]:  # type: ignore[override]
        """The weights under their publisher's names."""
        return self.checkpoint

    def forward(self, images: Tensor) -> Tensor:
        """Images (N, 3, H, W) in 0 to 1, to three layers' tokens (N, 3, 1 + patches, width), class token first."""
        with autocast(images.device):
            return self.tokens(images)

    def tokens(self, images: Tensor) -> Tensor:
        """The same, in the caller's precision."""
        layers = self.dino(imagenet_scaled(images), output_hidden_states=True).hidden_states
        return torch.stack([self.dino.layernorm(layers[(len(layers) - 1) * n // 4].float()) for n in (2, 3, 4)], 1)

    def middle_patches(self, images: Tensor) -> Tensor:
        """Unit vectors (N, patches, width) from the middle layer, which knows texture and shape, at half the cost."""
        with autocast(images.device):
            tokens, layers = self.dino.embeddings(imagenet_scaled(images)), self.dino.encoder.layer
            for layer in layers[: len(layers) // 2]:
                tokens = layer(tokens)
        return F.normalize(self.dino.layernorm(tokens[:, 1:].float()), dim=2)

    @property
    def width(self) -> int:
        """The length of a token."""
        return self.dino.config.hidden_size


def patch_features(tokens: Tensor) -> Tensor:
    """The extractor's tokens to one unit vector a patch (N, patches, width), in which each layer weighs the same."""
    return F.normalize(F.normalize(tokens[:, :, 1:], dim=3).sum(1), dim=2)
