"""The drawn substation: seeded photos, inspection pairs and videos, written in the users' own formats."""

from gridlib.scenes.photos import PHOTO_CLASSES, draw_photo, write_photos

__all__ = ["PHOTO_CLASSES", "draw_photo", "write_photos"]
