"""ProtoNet with Conv-4 at 84 px, on 5-way 5-shot episodes of the drawn photos, here and in easyfsl."""

import subprocess
import sys
from functools import partial
from itertools import batched
from pathlib import Path
from types import SimpleNamespace

import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader
from torchvision.transforms import v2

import gridlib
from benchmarks.inputs import copies, empty_store, write_release
from gridlib import book, fewshot, io
from gridlib.fewshot.data.episodes import class_members, draw_episodes
from gridlib.training import Schedule, fit, pick_device, seeded, store_folder, stored_folder
from gridlib.training.dinov2 import BACKBONE
from gridlib.training.pretrained import model_folder

EPISODES, NAMED = 10, 16  # timed at once


def split(name):
    table = book.data.photos("drawn").query("split == @name")
    return table, fewshot.load_photos(table, 84)


def training():
    """For one episode of 50 photos, augmentation included. Photos are decoded beforehand, once for the whole run."""
    settings = fewshot.Settings()
    learner = fewshot.ProtoNet(settings)
    episodes = fewshot.data.episodes.RandomEpisodes(split("base")[1], settings.augmentation, 2000, 5, 5, 5)
    fit(learner, episodes, Schedule(steps=3))
    return lambda: fit(learner, episodes, Schedule(steps=EPISODES)), 1 / EPISODES


def scoring():
    """Decoding included."""
    table, learner = split("test")[0], fewshot.ProtoNet(fewshot.Settings())

    def work():
        with empty_store():
            fewshot.evaluate(learner, fewshot.load_photos(table, 84), 5)

    return work, 1


def easyfsl_parts(name, transforms, n_query, count):
    """The model and loader of easyfsl's tutorials, on episodes drawn as ours are."""
    from easyfsl.methods import PrototypicalNetworks
    from easyfsl.samplers import TaskSampler

    table, photos = split(name)
    transform = v2.Compose([*transforms, v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])

    class Files(torch.utils.data.Dataset):
        def __getitem__(self, index):
            return transform(Image.open(table.file.iloc[index]).convert("RGB")), int(photos.labels[index])

    with seeded(0):
        episodes = draw_episodes(class_members(photos), count, 5, 5 + n_query).flatten(1).tolist()
    # The sampler's own constructor fails on recent torch, and only its way of collating is needed.
    collate = partial(
        TaskSampler.episodic_collate_fn,
        SimpleNamespace(n_way=5, n_shot=5, n_query=n_query, _cast_input_data_to_tensor_int_tuple=list),
    )
    blocks = [
        [nn.Conv2d(inputs, 64, 3, padding=1), nn.BatchNorm2d(64), nn.ReLU(), nn.MaxPool2d(2)]
        for inputs in (3, 64, 64, 64)
    ]
    backbone = nn.Sequential(*(layer for block in blocks for layer in block), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    workers = 8 * (pick_device().type == "cuda")  # on a CPU they would only take cores from the network
    loader = DataLoader(
        Files(), batch_sampler=episodes, collate_fn=collate, num_workers=workers, persistent_workers=bool(workers)
    )
    return PrototypicalNetworks(backbone).to(pick_device()), loader


def easyfsl_training():
    augment = [
        v2.RandomResizedCrop(84, (0.35, 1)),
        v2.RandomHorizontalFlip(),
        v2.ColorJitter(0.4, 0.4, 0.4),
        v2.RandomGrayscale(0.2),
    ]
    model, loader = easyfsl_parts("base", augment, 5, EPISODES)
    optimizer = torch.optim.AdamW(model.parameters())

    def work():
        for *tensors, _ in loader:
            support, ways, queries, answers = (tensor.to(pick_device()) for tensor in tensors)
            optimizer.zero_grad()
            model.process_support_set(support, ways)
            F.cross_entropy(model(queries), answers).backward()
            optimizer.step()

    work()
    return work, 1 / EPISODES


def easyfsl_scoring():
    """Its own `evaluate`, on 10 episodes, times 60: it embeds each episode anew, so the time is proportional."""
    from easyfsl.utils import evaluate

    model, loader = easyfsl_parts("test", [v2.Resize((84, 84))], 15, EPISODES)
    return lambda: evaluate(model, loader, str(pick_device()), use_tqdm=False), 600 / EPISODES


def five_shots():
    return stored_folder(copies, list(split("test")[0].groupby("label").head(5).file), 25)


def save_classifier(folder):
    fewshot.train(five_shots()).save(folder / "model")


def to_name():
    return stored_folder(save_classifier) / "model", stored_folder(copies, list(split("test")[0].file[::7]), NAMED)


def naming():
    model, folder = to_name()
    classifier = gridlib.load(model)
    classifier.predict(folder)
    return lambda: classifier.predict(folder), 1 / NAMED


def transformers_naming():
    """Only as far as the features, at the same size, in batches of eight."""
    from transformers import Dinov2Model

    files, network = io.image_files(to_name()[1]), Dinov2Model.from_pretrained(model_folder(BACKBONE)).to(pick_device())
    transform = v2.Compose([v2.Resize((224, 224)), v2.ToImage(), v2.ToDtype(torch.float32, scale=True)])

    @torch.no_grad()
    def work():
        for batch in batched(files, 8):
            network(torch.stack([transform(Image.open(file).convert("RGB")) for file in batch]).to(pick_device()))

    work()
    return work, 1 / NAMED


def python(code, library=None):
    """`library` is a folder with another gridlib, which Python then finds first."""
    return lambda: subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, cwd=library)


def predicting(model, out, library=None):
    arguments = ["predict", str(model), str(io.image_files(to_name()[1])[0]), "--out", str(store_folder() / out)]
    return python(f"import sys, gridlib.cli; sys.exit(gridlib.cli.main({arguments}))", library), 1


def command():
    return predicting(to_name()[0], "results")


def save_released_classifier(folder):
    write_release(folder)
    python(f"from gridlib import fewshot; fewshot.train({str(five_shots())!r}).save('model')", folder)()


def released_command():
    folder = stored_folder(save_released_classifier)
    return predicting(folder / "model", "released results", folder)


def importing_torch():
    return python("import torch"), 1


def small_backbone(folder: Path) -> None:
    from transformers import Dinov2Config, Dinov2Model

    Dinov2Model(Dinov2Config(hidden_size=16, num_hidden_layers=4, num_attention_heads=1)).save_pretrained(folder)


def photos(count):
    """Under a tiny backbone, so that what is timed is ours. DINOv2 adds the same time for each photo."""
    folder, backbone = stored_folder(copies, list(split("test")[0].file), count), stored_folder(small_backbone)
    return lambda: fewshot.train(folder, backbone=backbone).predict(folder), 1
