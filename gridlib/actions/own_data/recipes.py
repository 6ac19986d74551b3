"""`train`: which recipe learns a user's videos."""

import warnings
from pathlib import Path

from gridlib import io
from gridlib.actions.base.settings import slim_settings
from gridlib.actions.data.sampling import PERSON_DETECTOR
from gridlib.actions.own_data.crew.recognizer import METHOD, CrewRecognizer, NobodyFound
from gridlib.actions.own_data.labelled import read_part, usual_seconds
from gridlib.actions.own_data.methods import METHODS
from gridlib.actions.own_data.recognizer import Recognizer
from gridlib.io.folders import absolute
from gridlib.training import seeded
from gridlib.training.dinov2 import BACKBONE
from gridlib.training.pretrained import ModelUnavailable

FALLBACK = "isas-lite"
USUAL_STEPS = 60  # in an action. The other recipes read slower actions at a lower rate


def train(
    folder: str | Path,
    table: str | Path | None = None,
    method: str | None = None,
    seed: int = 0,
    steps: int | None = None,
    detector: str | Path = PERSON_DETECTOR,
    backbone: str | Path = BACKBONE,
) -> Recognizer:
    """Learn the actions in a folder of videos. The threshold is set on videos that were held out.

    Args:
        folder: the videos, in any subfolders.
        table: a CSV or Excel file of `video`, `start`, `end` and `label`. Without one, each subfolder is a behaviour
            that its videos show from start to end, and one named `background` shows none.
        method: our "isas-crew", which follows people; our "isas-lite", which needs no download; or "ISAS" or a
            baseline such as "TriDet", in its slim size. By default isas-crew, but isas-lite, with a warning, if the
            download fails or nobody is found.
        seed: decides the starting weights, the batches, and what is held out.
        steps: batches to train on. By default it grows with the footage.
        detector: for isas-crew, a folder with DETR's two files, in place of the download.
        backbone: likewise, a DINOv2.

    >>> from gridlib.scenes.videos import save_mp4
    >>> import numpy as np
    >>> for name in ("a.mp4", "b.mp4"):
    ...     save_mp4(Path(name), np.random.default_rng(ord(name[0])).integers(256, size=(50, 48, 64, 3), dtype="u1"))
    >>> _ = Path("labels.csv").write_text("video,start,end,label\\na.mp4,1,3,climb\\nb.mp4,0,2,climb")
    >>> recognizer = train(".", "labels.csv", "isas-lite", steps=1)
    >>> list(recognizer.predict("a.mp4").columns)
    ['video', 'start', 'end', 'label', 'score']
    """
    if method not in (None, METHOD, *METHODS):
        raise ValueError(f"No method {method!r}. Choose from {', '.join([METHOD, *METHODS])}")
    videos, name = read_part(folder, table), absolute(folder).name
    if videos.segments.empty:
        raise io.InputError(f"{table or folder}: lists no action")
    recognizer: Recognizer
    if method in (None, METHOD):
        try:
            recognizer = CrewRecognizer.untaught(detector, backbone)
            recognizer._add_task(videos, name, seed, steps)
            return recognizer
        except (ModelUnavailable, NobodyFound) as error:
            if method or (isinstance(error, ModelUnavailable) and (detector, backbone) != (PERSON_DETECTOR, BACKBONE)):
                raise
            advice = f"Using {FALLBACK}, which wants a fixed camera and one worker at a time. The cause: {error}"
            warnings.warn(advice, io.InputWarning, stacklevel=2)
    settings, lengths, method = slim_settings(), usual_seconds(videos), method or FALLBACK
    # The quickest behaviour keeps at least eight steps.
    every = max(1, int(settings.sampling.rate * min(lengths.mean() / USUAL_STEPS, lengths.min() / 8)))
    with seeded(seed):
        network = Recognizer.build(method, videos.classes, settings)
    recognizer = Recognizer(method, network, settings, videos.classes, every)
    recognizer._add_task(videos, name, seed, steps)
    return recognizer
