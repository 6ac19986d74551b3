"""What a recognizer keeps of each folder that it was taught, so that it can learn more once the videos are gone."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from gridlib.actions.clips import Clip
from gridlib.actions.planes import step_type
from gridlib.io.model_files import Facts, Tensors


@dataclass(frozen=True)
class Lesson:
    name: str
    behaviours: list[str]  # those that its table names
    roles: dict[str, bool]  # for each video's digest, whether it was held out
    memory: list[Clip]  # excerpts to replay
    held_out: list[Clip]  # excerpts that are never trained on

    def with_classes(self, classes: tuple[str, ...]) -> "Lesson":
        memory, held_out = ([replace(clip, classes=classes) for clip in part] for part in (self.memory, self.held_out))
        return replace(self, memory=memory, held_out=held_out)

    def contents(self) -> tuple[Facts, Tensors]:
        clips = self.memory + self.held_out
        described = [{"segments": clip.segments.tolist(), "origin": clip.origin} for clip in clips]
        tensors = {str(number): torch.from_numpy(np.array(clip.planes)) for number, clip in enumerate(clips)}
        facts = {"name": self.name, "behaviours": self.behaviours, "roles": self.roles}
        return facts | {"remembered": len(self.memory), "clips": described}, tensors

    @classmethod
    def restore(cls, facts: Facts, tensors: Tensors, rate: float, classes: tuple[str, ...]) -> "Lesson":
        clips, count = [], facts["remembered"]
        for number, clip in enumerate(facts["clips"]):
            planes = tensors[str(number)].numpy()
            steps = np.zeros(len(planes), step_type(planes.shape[-1]))
            steps["planes"] = planes
            clips.append(Clip(str(number), steps, rate, np.reshape(clip["segments"], (-1, 3)), classes, clip["origin"]))
        return cls(facts["name"], facts["behaviours"], facts["roles"], clips[:count], clips[count:])
