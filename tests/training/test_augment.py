import cv2
import torch
from torchvision.transforms.v2 import functional as reference

from gridlib.training import augment


def test_colour_jitter_matches_torchvision(monkeypatch):
    monkeypatch.setattr(augment, "uniform", lambda low, high, *shape, like: torch.full(shape, 0.8))
    images = torch.rand(3, 3, 8, 8)
    wanted = reference.adjust_brightness(reference.adjust_contrast(reference.adjust_saturation(images, 0.8), 0.8), 0.8)
    torch.testing.assert_close(augment.colour_jitter(images, 0.4), wanted, atol=1e-3, rtol=0)


def test_grey_images_have_equal_channels():
    images = augment.colour_jitter(torch.rand(4, 3, 8, 8), 0.4, grey_probability=1)
    torch.testing.assert_close(images[:, 0], images[:, 2])


def test_blur_matches_opencv(monkeypatch):
    monkeypatch.setattr(augment, "uniform", lambda low, high, *shape, like: torch.tensor([[0.5], [1.5]]))
    images = torch.rand(2, 3, 9, 7)
    for image, blurred, sigma in zip(images, augment.gaussian_blur(images, 2), (0.5, 1.5)):
        wanted = cv2.GaussianBlur(image.movedim(0, -1).numpy(), (5, 5), sigma, borderType=cv2.BORDER_REPLICATE)
        torch.testing.assert_close(blurred.movedim(0, -1), torch.from_numpy(wanted))


def test_crops_stay_inside_and_half_are_mirrored():
    ramp = torch.linspace(0, 1, 64).expand(400, 3, 64, 64)
    steps = augment.resized_crop(ramp, 16, least_area=0.25)[:, 0, 0].diff()
    assert ((steps > 0).all(1) | (steps < 0).all(1)).all()  # a crop over the border would be reflected back
    assert 150 < (steps[:, 0] < 0).sum() < 250
    assert steps.sum(1).abs().min() > 0.4
