"""Finding people in a picture, with a frozen DETR."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.ops import box_convert

from gridlib.training import autocast, inference, upload
from gridlib.training.augment import as_images, imagenet_scaled
from gridlib.training.folding import folded
from gridlib.training.pretrained import model_folder, quietly

COCO_CLASSES, PERSON, MIN_CONFIDENCE = 91, 1, 0.5


class PersonDetector(nn.Module):
    """DETR with a ResNet-50. A model file keeps its `checkpoint` under the publisher's names, as with DINOv2."""

    def __init__(self, checkpoint: dict[str, Tensor]):
        super().__init__()
        from transformers import DetrConfig, DetrForObjectDetection

        # BatchNorm's variances are too small for half precision.
        self.checkpoint = {name: value.half() if value.dim() > 1 else value for name, value in checkpoint.items()}
        weights = {name: value.float() for name, value in self.checkpoint.items()}
        with quietly():
            loaded: Any = DetrForObjectDetection.from_pretrained(
                None,
                config=DetrConfig(id2label=dict.fromkeys(range(COCO_CLASSES), "")),
                state_dict=weights,
                output_loading_info=True,
            )
        detr, report = loaded
        if missing := report["missing_keys"]:
            raise ValueError(f"These are not the weights of DETR with a ResNet-50: they lack {min(missing)} and others")
        self.detr = folded(detr)

    @classmethod
    def pretrained(cls, source: str | Path) -> PersonDetector:
        """The DETR with this name on the hub, or in this folder."""
        return cls(load_file(model_folder(source) / "model.safetensors"))

    def state_dict(self, *_: Any, **__: Any) -> dict[str, Tensor]:  # type: ignore[override]
        """The weights under their publisher's names."""
        return self.checkpoint

    def forward(self, picture: np.ndarray) -> np.ndarray:
        """From (H, W, 3) bytes to (K, 5), surest first: corners as shares of the picture, and the confidence."""
        with inference(self) as device, autocast(device):
            answer = self.detr(imagenet_scaled(as_images(upload(picture[None], device))))
        confidence = answer.logits[0].float().softmax(1)[:, PERSON]
        found = torch.column_stack([box_convert(answer.pred_boxes[0].float(), "cxcywh", "xyxy"), confidence])
        return found[confidence.argsort(descending=True)][: int((confidence > MIN_CONFIDENCE).sum())].cpu().numpy()
