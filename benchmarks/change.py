"""Detectors on pairs of 640 px. The large ones are untrained, and keep their thousand proposals all the same."""

import cv2
import torch
from torchvision.models.detection import fasterrcnn_resnet50_fpn

from benchmarks.inputs import copies, empty_store
from gridlib import change, io, scenes
from gridlib.training import autocast, inference, pick_device, seeded, stored_folder

PAIRS = 30


def one_pair(name, tuned):
    method, settings = change.named(name, change.Settings())
    with seeded(0):
        detector, pair = method(7, settings), torch.rand(2, 1, 3, 640, 640).to(pick_device())
    detector = change.accelerated(detector) if tuned else detector

    def work():
        with inference(detector) as device, autocast(device) if tuned else torch.no_grad():
            detector.find(*pair)

    work(), work()
    return work, 1


def cag_net():
    return one_pair("CAG-Net", tuned=True)


def cag_net_eager():
    return one_pair("CAG-Net", tuned=False)


def faster_rcnn_d():
    return one_pair("Faster R-CNN-d", tuned=True)


def drawn():
    return stored_folder(scenes.write_locations, PAIRS // 3, 640, 3)


def trained():
    return change.train(drawn(), steps=300)


def default_detector():
    """For each pair of a folder: finding, decoding, registering and detecting."""
    model, folder = trained(), drawn()
    return lambda: model.predict(folder), 1 / PAIRS


def torchvision_pass():
    model = fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None, num_classes=8, min_size=640, max_size=640)
    model, photo = model.eval().to(pick_device()), torch.rand(1, 3, 640, 640).to(pick_device())
    work = torch.no_grad()(lambda: model(photo))
    work()
    return work, 1


def one_photo_each(folder, sources, count):
    copies(folder, sources, count)
    for file in folder.glob("*/[23].*"):
        file.unlink()


def locations(count):
    """With 20 steps of training: more would only add a constant."""
    small = stored_folder(scenes.write_locations, 20, 320, 3)
    folder = stored_folder(one_photo_each, sorted(small.iterdir()), count)

    def work():
        with empty_store():
            change.train(folder, steps=20).predict(folder)

    return work, 1


def enlarged(folder, place, megapixels):
    width = round((1.5e6 * megapixels) ** 0.5)
    for name in ("reference.jpg", "1.jpg"):
        cv2.imwrite(str(folder / name), cv2.resize(io.read_image(place / name)[..., ::-1], (width, width * 2 // 3)))


def large_pair(megapixels):
    folder = stored_folder(enlarged, min(drawn().iterdir()), megapixels)
    return folder / "reference.jpg", folder / "1.jpg"


def predict_pair(megapixels):
    model, pair = trained(), large_pair(megapixels)
    return lambda: model.predict(*pair), 1


def compare_pair(megapixels):
    pair = large_pair(megapixels)
    return lambda: change.compare(*pair), 1
