"""The drawn substation: seeded photos, inspection pairs and videos, written in the users' own formats."""

from gridlib.scenes.intrusions import draw_intrusions
from gridlib.scenes.locations import DEFECT_CLASSES, write_locations
from gridlib.scenes.motions import ACTIONS
from gridlib.scenes.photos import PHOTO_CLASSES, draw_photo, write_photos
from gridlib.scenes.videos import write_videos
from gridlib.scenes.weather import WEATHERS, lay_weather

__all__ = [
    "ACTIONS",
    "DEFECT_CLASSES",
    "PHOTO_CLASSES",
    "WEATHERS",
    "draw_intrusions",
    "draw_photo",
    "lay_weather",
    "write_locations",
    "write_photos",
    "write_videos",
]
