"""A frozen DINOv2, with which our recipes describe photos, patches and people.

The forward pass is written out here, since importing transformers takes longer than all else in naming a photo.
"""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from gridlib.training.augment import imagenet_scaled
from gridlib.training.device import autocast
from gridlib.training.pretrained import model_folder

BACKBONE, PATCH = "facebook/dinov2-small", 14
PROJECTION = "patch_embeddings.projection"
SHAPE = {"num_hidden_layers": 12, "num_attention_heads": 12}  # what the weights do not tell, with the usual values


class Block(nn.Module):
    """One layer of the transformer, from its weights under the publisher's names."""

    def __init__(self, weights: dict[str, Tensor], heads: int):
        super().__init__()
        self.heads, self.is_gated = heads, "mlp.weights_in.weight" in weights
        wide, narrow = ("weights_in", "weights_out") if self.is_gated else ("fc1", "fc2")
        self.norm1, self.norm2 = _norm(weights, "norm1"), _norm(weights, "norm2")
        self.project = _linear(weights, *(f"attention.attention.{part}" for part in ("query", "key", "value")))
        self.merge = _linear(weights, "attention.output.dense", scale=weights["layer_scale1.lambda1"])
        self.widen = _linear(weights, f"mlp.{wide}")
        self.narrow = _linear(weights, f"mlp.{narrow}", scale=weights["layer_scale2.lambda1"])

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.project(self.norm1(tokens)).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        tokens = tokens + self.merge(F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2))
        hidden = self.widen(self.norm2(tokens))
        half = hidden.shape[2] // 2
        return tokens + self.narrow(
            F.silu(hidden[..., :half]) * hidden[..., half:] if self.is_gated else F.gelu(hidden)
        )


class FeatureExtractor(nn.Module):
    """A frozen DINOv2, built from its `config.json` and its weights. A model file keeps both, in half precision."""

    def __init__(self, config: dict[str, Any], checkpoint: dict[str, Tensor]):
        super().__init__()
        self.config = {key: config.get(key, usual) for key, usual in SHAPE.items()}
        self.checkpoint = {name: weights.half() for name, weights in checkpoint.items()}
        weights = {name.removeprefix("dinov2."): value.float() for name, value in self.checkpoint.items()}
        try:
            self.kernel, self.bias, self.class_token, self.positions = (
                nn.Parameter(weights[f"embeddings.{name}"])
                for name in (f"{PROJECTION}.weight", f"{PROJECTION}.bias", "cls_token", "position_embeddings")
            )
            layers = (f"encoder.layer.{number}." for number in range(self.config["num_hidden_layers"]))
            owns = ({name.removeprefix(layer): value for name, value in weights.items()} for layer in layers)
            self.blocks = nn.ModuleList(Block(own, self.config["num_attention_heads"]) for own in owns)
            self.norm = _norm(weights, "layernorm")
        except KeyError as error:
            raise ValueError(f"These are not the weights of a DINOv2 model: they lack {error.args[0]}") from None
        self.requires_grad_(False)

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
        layers = list(self._layers(images))
        return torch.stack([self.norm(layers[len(self.blocks) * quarters // 4].float()) for quarters in (2, 3, 4)], 1)

    def middle_patches(self, images: Tensor) -> Tensor:
        """Unit vectors (N, patches, width) from the middle layer, which knows texture and shape, at half the cost."""
        with autocast(images.device):
            tokens = next(islice(self._layers(images), len(self.blocks) // 2, None))
        return F.normalize(self.norm(tokens[:, 1:].float()), dim=2)

    @property
    def width(self) -> int:
        """The length of a token."""
        return len(self.kernel)

    def _layers(self, images: Tensor) -> Iterator[Tensor]:
        """The tokens that enter the first block, and those that leave each."""
        patches = F.conv2d(imagenet_scaled(images), self.kernel, self.bias, self.kernel.shape[2])
        side = round((self.positions.shape[1] - 1) ** 0.5)
        grid = F.interpolate(self.positions[:, 1:].mT.unflatten(2, (side, side)), patches.shape[2:], mode="bicubic")
        first = (self.class_token + self.positions[:, :1]).expand(len(images), -1, -1)
        yield (tokens := torch.cat([first, (patches + grid).flatten(2).mT], 1))
        for block in self.blocks:
            yield (tokens := block(tokens))


def _norm(weights: dict[str, Tensor], name: str) -> nn.LayerNorm:
    norm = nn.LayerNorm(len(weights[f"{name}.weight"]), eps=1e-6)
    norm.weight, norm.bias = (nn.Parameter(weights[f"{name}.{part}"]) for part in ("weight", "bias"))
    return norm


def _linear(weights: dict[str, Tensor], *names: str, scale: Tensor | None = None) -> nn.Linear:
    """One layer that gives the outputs of these side by side, each times its `scale`."""
    weight, bias = (torch.cat([weights[f"{name}.{part}"] for name in names]) for part in ("weight", "bias"))
    if scale is not None:
        weight, bias = weight * scale[:, None], bias * scale
    layer = nn.Linear(1, 1)  # drawing weights of the right size, only to replace them, takes a while
    by_columns = weight.T.contiguous().T  # a CPU multiplies by that a quarter faster
    layer.weight, layer.bias = nn.Parameter(by_columns), nn.Parameter(bias)
    return layer


def patch_features(tokens: Tensor) -> Tensor:
    """The extractor's tokens to one unit vector a patch (N, patches, width), in which each layer weighs the same."""
    return F.normalize(F.normalize(tokens[:, :, 1:], dim=3).sum(1), dim=2)
