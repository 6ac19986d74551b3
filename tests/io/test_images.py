import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image

from gridlib.io import InputError, InputWarning, image_files, read_class_folders, read_image, read_pair
from gridlib.io.images import image_size


def difference(first, second):
    assert first.shape == second.shape and first.dtype == np.uint8
    return np.abs(first.astype(int) - second).mean()


@pytest.mark.parametrize(
    ("name", "mode", "options", "tolerance"),
    [
        ("a.png", "RGB", {}, 0),
        ("a.png", "RGBA", {}, 0),
        ("a.png", "P", {"transparency": bytes([255, 254])}, 4),
        ("a.bmp", "RGB", {}, 0),
        ("a.tiff", "CMYK", {}, 0),
        ("a.webp", "RGB", {"lossless": True}, 0),
        ("a.JPG", "RGB", {}, 3),
        ("a.jpg", "CMYK", {}, 3),
        ("really a JPEG.png", "RGB", {"format": "JPEG"}, 3),
        ("变电站 é/照片 1.png", "RGB", {}, 0),
    ],
)
def test_every_format_gives_the_same_picture(photo, picture, tmp_path, name, mode, options, tolerance):
    image = Image.fromarray(picture)
    file = photo(name, image.quantize() if mode == "P" else image.convert(mode), **options)
    assert difference(read_image(str(file)), picture) <= tolerance
    assert image_files(tmp_path) == [file]


def test_grey_has_three_equal_channels(photo, picture):
    grey = picture[..., 0]
    for source in (photo("grey.png", grey), grey, grey[..., None], Image.fromarray(grey).convert("LA")):
        assert difference(read_image(source), np.dstack([grey] * 3)) == 0


def test_arrays_of_any_type(picture):
    opaque = np.dstack([picture, np.full(picture.shape[:2], 255, np.uint8)])
    for source in (picture / 255, picture.astype(np.float32), picture.astype(int), opaque, Image.fromarray(picture)):
        assert difference(read_image(source), picture) == 0
    assert read_image(np.eye(2, dtype=bool))[..., 0].tolist() == [[255, 0], [0, 255]]


def test_channels_first_is_refused(picture):
    with pytest.raises(InputError, match=r"shape \(3, 40, 60\)"):
        read_image(picture.transpose(2, 0, 1))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, -1)])
def test_exif_orientation(photo, picture, orientation, turns, suffix):
    file = photo(f"phone.{suffix}", np.rot90(picture, turns), orientation)
    assert difference(read_image(file), picture) < 3


@pytest.mark.parametrize("name", ["a.png", "a.tiff"])
@pytest.mark.parametrize("contrast", [1, 8])
def test_16_bits_equal_their_8_bit_form(photo, picture, name, contrast):
    grey = picture[..., 0] // contrast
    assert difference(read_image(photo(name, grey.astype(np.uint16) * 257)), read_image(grey)) == 0


@pytest.mark.parametrize("name", ["a.png", "a.tiff"])
def test_thermal_sliver_is_stretched(photo, name):
    thermal = np.linspace(7000, 8000, 2400).reshape(40, 60).astype(np.uint16)
    assert len(np.unique(read_image(photo(name, thermal)))) == 256


@pytest.mark.parametrize("name", ["a.png", "a.tiff"])
def test_16_bit_colour(tmp_path, picture, name):
    picture[0, 0] = [0, 0, 255]
    for deep in (picture.astype(np.uint16) * 257, picture.astype(np.uint16) * 4 + 7000):
        cv2.imwrite(str(tmp_path / name), deep[..., ::-1])
        assert difference(read_image(tmp_path / name), picture) == 0


def test_temperatures_with_dead_pixels(photo):
    celsius = np.array([[-10, 10, 41, np.nan]], np.float32)
    assert read_image(photo("a.tiff", celsius))[0, :, 0].tolist() == [0, 100, 255, 0]


def test_a_pair_is_stretched_alike(photo):
    before = np.linspace(7000, 8000, 2400).reshape(40, 60).astype(np.uint16)
    after = before.copy()
    after[:3, :3] = 9000
    reference, inspection = read_pair(photo("a.png", before), photo("b.png", after))
    assert difference(reference[3:], inspection[3:]) == 0
    assert (inspection[0, 0, 0], reference.max()) == (255, pytest.approx(127.5, abs=1))


def test_a_large_photo_keeps_every_pixel(photo):
    large = Image.new("1", (5472, 3648))
    large.paste(1, (5000, 3000, 5030, 3030))
    pixels = read_image(photo("large.png", large))
    assert pixels.shape == (3648, 5472, 3) and np.count_nonzero(pixels) == 30 * 30 * 3


def test_too_many_pixels_are_refused(photo, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(InputError, match=r"a\.png: too large"):
        read_image(photo("a.png"))


def test_all_broken_photos_are_named_together(photo, tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    for name in ("nest/cut.jpg", "oil/cut.png"):
        file = photo(name, noise)
        file.write_bytes(file.read_bytes()[:-800])
        with pytest.raises(InputError, match="broken photo"):
            read_image(file)
    (tmp_path / "oil/phone.heic").write_bytes(b"ftypheic")
    with pytest.raises(InputError, match=r"(?s)3 problems.*cut\.jpg: broken.*cut\.png: broken.*heic: .*JPEG or PNG"):
        read_class_folders(tmp_path)


def test_class_folders_without_litter(photo, tmp_path, monkeypatch):
    files = [photo(name) for name in ("oil leak/a.jpg", "oil leak/day 2/b.PNG", "鸟巢/c.jpg")]
    for name in ("__MACOSX/oil/a.jpg", ".ipynb_checkpoints/a.jpg", "鸟巢/._c.jpg", "鸟巢/.ipynb_checkpoints/c.jpg"):
        photo(name)
    for name in (".DS_Store", "鸟巢/Thumbs.db", "鸟巢/desktop.ini"):
        (tmp_path / name).write_text("litter")
    before = sorted(tmp_path.rglob("*"))
    monkeypatch.chdir(tmp_path)
    assert read_class_folders(".").to_dict("list") == {"file": files, "label": ["oil leak", "oil leak", "鸟巢"]}
    assert sorted(tmp_path.rglob("*")) == before


def test_what_is_left_out_is_named(photo, tmp_path):
    for label, count in {"one": 1, "four": 4, "sixty": 60}.items():
        for number in range(count):
            photo(f"{label}/{number}.bmp")
    photo("loose.jpg")
    (tmp_path / "one/raw.cr2").touch()
    (tmp_path / "vacant").mkdir()
    with pytest.warns(InputWarning) as caught:
        photos = read_class_folders(tmp_path)
    assert photos["label"].value_counts().to_dict() == {"sixty": 60, "four": 4, "one": 1}
    assert all(name in str([warning.message for warning in caught]) for name in ("vacant", "loose.jpg", "raw.cr2"))


def test_wrong_folders(photo, tmp_path):
    with pytest.raises(InputError, match="cannot be read as a folder"):
        read_class_folders(tmp_path / "absent")
    with pytest.raises(InputError, match="expected <class name>"):
        read_class_folders(photo("flat/a.jpg").parent)
    photo("d/" * 34 + "a.jpg")
    with pytest.raises(InputError, match="more than 32 deep"):
        image_files(tmp_path)


def test_importing_is_light():
    code = "import sys, gridlib.io.public, gridlib.metrics; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "av", "scipy", "pooch", "cv2"} & set(modules)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_the_size_is_known_without_decoding(photo, name, orientation):
    file = photo(name, orientation=orientation)
    assert image_size(file) == read_image(file).shape[1::-1]
