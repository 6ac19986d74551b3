"""What every method shares: the device, the profiles, the one training loop and the run store."""

from gridlib.training.device import autocast, inference, pick_device, seeded, upload
from gridlib.training.fingerprint import fingerprint
from gridlib.training.loop import fit
from gridlib.training.profiles import by_profile, profile
from gridlib.training.steps import Batches, Schedule
from gridlib.training.store import Run, open_run, store_folder, stored, stored_folder, stored_rows

__all__ = [
    "Batches",
    "Run",
    "Schedule",
    "autocast",
    "by_profile",
    "fingerprint",
    "fit",
    "inference",
    "open_run",
    "pick_device",
    "profile",
    "seeded",
    "store_folder",
    "stored",
    "stored_folder",
    "stored_rows",
    "upload",
]
