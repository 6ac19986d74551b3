"""Photos as upright 8-bit RGB arrays, whatever saved them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, UnidentifiedImageError

from gridlib.io.folders import absolute, files_under
from gridlib.io.problems import InputError

ImageSource = str | Path | Image.Image | np.ndarray

# HEIC is listed so that an iPhone's photos are refused by name, not passed over.
IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".avif", ".heic", ".heif"}
    | {".ppm", ".pgm"}
)
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "GIF", "AVIF", "PPM")
# Deep data that spans no more than this share of its range is stretched: a 14-bit sensor fills a quarter of 16 bits.
SLIVER = 0.25


def read_image(source: ImageSource, enough: int | None = None) -> np.ndarray:
    """A file, PIL image or array as upright RGB uint8 (H, W, 3).

    If sides of `enough` pixels suffice, a large JPEG is decoded smaller, which is much faster.
    """
    return _to_8_bits([_pixels(source, enough)])[0]


def read_pair(reference: ImageSource, inspection: ImageSource) -> tuple[np.ndarray, np.ndarray]:
    """Two photos of one place. Deep data is stretched alike in both, so that the stretch itself is no change."""
    first, second = _to_8_bits([_pixels(reference), _pixels(inspection)])
    return first, second


def image_files(folder: str | Path) -> list[Path]:
    """The photos in `folder` and its subfolders, in a fixed order."""
    return files_under(folder, IMAGE_SUFFIXES)


def image_size(file: Path) -> tuple[int, int]:
    """Upright width and height, without decoding."""
    with open_image(file) as image:
        on_its_side = image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        return image.size[::-1] if on_its_side and image.format != "TIFF" else image.size  # Pillow turns a TIFF itself


def check_image(file: Path) -> None:
    """Raise InputError unless the photo decodes to its end, which `Image.verify` does not test."""
    with open_image(file) as image:
        image.draft(None, (1, 1))  # a JPEG then decodes at an eighth of its size
        image.load()


@contextmanager
def open_image(file: str | Path) -> Iterator[ImageFile.ImageFile]:
    """Pillow's lazy image, with any fault in opening or decoding it raised as an InputError."""
    try:
        Image.init()
        formats = [name for name in FORMATS if name in Image.OPEN]
        # Given a name, Pillow maps a grey TIFF into memory and scrambles it if it is stored on its side.
        with absolute(file).open("rb") as stream, Image.open(stream, formats=formats) as image:
            yield image
    except FileNotFoundError as error:
        raise InputError(f"{file}: no such file") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{file}: not a photo in a format that can be read; save it as JPEG or PNG") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{file}: too large ({error})") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"{file}: broken photo ({error})") from error


def _pixels(source: ImageSource, enough: int | None = None) -> np.ndarray:
    """Upright (H, W, 1 or 3), at the source's own depth."""
    if isinstance(source, str | Path):
        with open_image(source) as image:
            if enough:
                image.draft(None, (enough, enough))
            is_deep_colour = image.mode in ("RGB", "RGBA") and any(";16" in str(tile[3]) for tile in image.tile)
            return (
                _deep_colour(absolute(source)) if is_deep_colour and image.format in ("PNG", "TIFF") else _pixels(image)
            )
    if isinstance(source, Image.Image):
        upright = ImageOps.exif_transpose(source)
        is_deep = upright.mode.startswith(("I", "F"))
        if upright.mode == "P":
            upright = upright.convert("RGBA")  # Pillow warns when a palette with transparency goes straight to RGB
        source = np.array(upright if is_deep or upright.mode == "RGB" else upright.convert("RGB"))
    if not isinstance(source, np.ndarray):
        raise TypeError(f"a photo is a path, a PIL image or a NumPy array, not a {type(source).__name__}")
    pixels = source[..., None] if source.ndim == 2 else source
    if pixels.ndim != 3 or pixels.shape[2] > 4 or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise InputError(f"a photo is numbers of shape (H, W) or (H, W, 3), not {source.dtype} of shape {source.shape}")
    return pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., :1]


def _deep_colour(file: Path) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour."""
    import cv2

    pixels = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    if pixels is None:
        raise ValueError("its 16-bit data cannot be decoded")
    return pixels[..., ::-1]


def _to_8_bits(photos: list[np.ndarray]) -> list[np.ndarray]:
    if deep := [photo for photo in photos if photo.dtype != np.uint8]:
        black, white = _black_and_white(deep)
        photos = [photo if photo.dtype == np.uint8 else _rescale(photo, black, white) for photo in photos]
    return [np.ascontiguousarray(photo if photo.shape[2] == 3 else photo.repeat(3, axis=2)) for photo in photos]


def _black_and_white(photos: list[np.ndarray]) -> tuple[float, float]:
    """The values that become 0 and 255: the ends of the data's nominal range, or of the sliver of it in use."""
    values = np.concatenate([photo.ravel() for photo in photos])
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
    ranges = {"b": [1], "f": [1, 255, 65535]}.get(values.dtype.kind, [255, 65535])
    full = next((top for top in ranges if low >= 0 and high <= top), None)
    if full is None:
        return low, max(high, low + 1e-6)
    levels = values.astype(np.float32) * (255 / full)
    was_8_bit = (values.dtype != np.uint16 or full == 65535) and np.allclose(levels, levels.round(), rtol=0, atol=1e-3)
    low, high = _without_stuck_pixels(photos, values, low, high)
    return (0, full) if was_8_bit or low == high or high - low > SLIVER * full else (low, high)


def _without_stuck_pixels(photos: list[np.ndarray], values: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """The range of the values, leaving out lone pixels far beyond all patches: most thermal sensors have some."""
    import cv2

    patches = np.concatenate([cv2.medianBlur(photo.astype(np.float32), 3).ravel() for photo in photos])
    patches = patches[np.isfinite(patches)]
    if not patches.size or not (spread := np.ptp(patches)):
        return low, high
    usual = values[(values >= patches.min() - spread) & (values <= patches.max() + spread)]
    return float(usual.min()), float(usual.max())


def _rescale(photo: np.ndarray, black: float, white: float) -> np.ndarray:
    levels = (photo.astype(np.float32) - black) * (255 / (white - black))
    return np.nan_to_num(levels).clip(0, 255).round().astype(np.uint8)
