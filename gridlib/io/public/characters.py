"""Omniglot, the usual check of a few-shot method, with Vinyals' class lists."""

from collections import defaultdict
from pathlib import PurePosixPath
from typing import IO
from zipfile import ZipFile

import numpy as np
from PIL import Image

from gridlib.io.public.sources import locate

SPLITS = ("train", "val", "trainval", "test")


def omniglot(split: str, size: int = 28) -> np.ndarray:
    """uint8 (classes, 20, size, size), ink bright on black. Each quarter turn of a character is a class of its own."""
    if split not in SPLITS:
        raise ValueError(f"split is one of {', '.join(SPLITS)}, not {split!r}")
    folder = locate("omniglot")
    classes = [line.split("/rot") for line in (folder / "vinyals" / f"{split}.txt").read_text("utf-8").split()]
    wanted = {character for character, _ in classes}
    drawings = defaultdict(list)
    for name in ("images_background.zip", "images_evaluation.zip"):
        with ZipFile(folder / name) as archive:
            for member in sorted(archive.namelist()):
                path = PurePosixPath(member)
                character = "/".join(path.parts[1:-1])
                if character in wanted and path.suffix == ".png":
                    with archive.open(member) as file:
                        drawings[character].append(_ink(file, size))
    return np.stack([np.rot90(np.stack(drawings[character]), int(angle) // 90, (1, 2)) for character, angle in classes])


def _ink(file: IO[bytes], size: int) -> np.ndarray:
    # The files are 1-bit, which Pillow resizes by nearest neighbour whatever is asked: thin strokes would break up.
    return 255 - np.asarray(
        Image.open(file, formats=["PNG"]).convert("L").resize((size, size), Image.Resampling.LANCZOS)
    )
