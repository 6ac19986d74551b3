"""Our own recipe: a frozen DINOv2 describes each photo, and ridge regression names it. Nothing is trained by steps."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from gridlib.training import autocast
from gridlib.training.augment import imagenet_scaled
from gridlib.training.pretrained import model_folder, quietly

BACKBONE, SIZE = "facebook/dinov2-small", 224
SHAPE = {
    "hidden_size",
    "num_hidden_layers",
    "num_attention_heads",
    "mlp_ratio",
    "image_size",
    "patch_size",
    "use_swiglu_ffn",
}
EXTREMES, RIDGE, SHARPNESS = 8, 0.03, 12
# The last and the middle class token, then the patches' extremes at the middle, three quarters and the end. Chosen on
# the base and validation classes, and scaled by how much each part varies between photos.
SHARES = (0.041, 0.373, 0.274, 0.240, 0.072)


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
    def pretrained(cls, source: str | Path = BACKBONE) -> "FeatureExtractor":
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

    @property
    def width(self) -> int:
        """The length of a token."""
        return self.dino.config.hidden_size


def photo_features(tokens: Tensor) -> Tensor:
    """The extractor's tokens to one unit vector a photo, which starts with the last class token.

    A class token says what a photo is of. A small defect shows better in each channel's most extreme patches.
    """
    middle, later, last = tokens.unbind(1)
    parts = [last[:, 0], middle[:, 0], *(extremes(layer[:, 1:]) for layer in (middle, later, last))]
    return torch.cat([share**0.5 * F.normalize(part) for share, part in zip(SHARES, parts)], 1)


def patch_features(tokens: Tensor) -> Tensor:
    """The extractor's tokens to one unit vector a patch (N, patches, width), in which each layer weighs the same."""
    return F.normalize(F.normalize(tokens[:, :, 1:], dim=3).sum(1), dim=2)


def extremes(patches: Tensor) -> Tensor:
    """(N, patches, width) to (N, 2 * width): the means of each channel's highest and of its lowest values."""
    channels = patches.mT.contiguous()
    return torch.cat([channels.topk(EXTREMES, largest=largest).values.mean(2) for largest in (True, False)], 1)


def ridge(features: Tensor, labels: Tensor) -> Callable[[Tensor], Tensor]:
    """Fit a function from features (N, D) to class logits. Each class weighs the same, however many photos it has."""
    counts = labels.bincount()
    weights = (1 / (len(counts) * counts[labels])).double()[:, None]
    inputs, targets = features.double(), F.one_hot(labels).double()
    centre = (weights * inputs).sum(0)
    inputs, targets = weights.sqrt() * (inputs - centre), weights.sqrt() * (targets - 1 / len(counts))
    penalty = RIDGE * inputs.square().sum().clamp(min=1e-9) / len(counts)
    few = len(inputs) < inputs.shape[1]  # solve on the shorter side
    gram = inputs @ inputs.T if few else inputs.T @ inputs
    gram.diagonal().add_(penalty)
    solution = inputs.T @ torch.linalg.solve(gram, targets) if few else torch.linalg.solve(gram, inputs.T @ targets)
    return lambda queries: (SHARPNESS * (queries.double() - centre) @ solution).float()
