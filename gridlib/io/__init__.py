"""Readers for the photos, boxes and videos that users bring. `gridlib.io.public` has the public data sets."""

from gridlib.io.classes import read_class_folders
from gridlib.io.images import ImageSource, image_files, read_image, read_pair
from gridlib.io.problems import InputError, InputWarning

__all__ = ["ImageSource", "InputError", "InputWarning", "image_files", "read_class_folders", "read_image", "read_pair"]
