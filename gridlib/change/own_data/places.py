"""Setting whole places aside, so that a detector's report says how it does at a new one."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from gridlib import io
from gridlib.change.data.registration import detail
from gridlib.training.holdout import hold_out
from gridlib.training.parallel import in_threads

SIDE, SAME_VIEW = 48, 0.8  # references whose detail correlates so well, at this size, are from one camera
MAX_HELD_OUT = 100  # places


def places(pairs: io.Pairs) -> pd.Series:
    """Each photo's place. Locations that show one view, as a camera's do from day to day, are one place."""
    from scipy.sparse import csr_array, vstack
    from scipy.sparse.csgraph import connected_components

    locations = pairs.photos.drop_duplicates("location")
    views = np.stack(list(in_threads(_view, list(locations["reference"]), "Reading references")))
    alike = vstack([csr_array(part @ views.T > SAME_VIEW) for part in np.array_split(views, 1 + len(views) // 1000)])
    place = dict(zip(locations["location"], connected_components(alike, directed=False)[1]))
    return pairs.photos.set_index("file")["location"].map(place)


def _view(reference: Path) -> np.ndarray:
    grey = cv2.cvtColor(io.read_image(reference, enough=4 * SIDE), cv2.COLOR_RGB2GRAY)
    view = detail(cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)).ravel()
    return view / max(float(np.linalg.norm(view)), 1e-6)


def held_out_photos(pairs: io.Pairs, place: pd.Series, seed: int) -> pd.Index:
    """Those of whole places or, with too few of them, single photos. None, if no defect can be spared."""
    labels = pairs.boxes[~pairs.boxes["difficult"]].set_index("file")["label"]
    for groups in [place] * (place.nunique() > 2) + [place.index.to_series()]:
        if labels.index.isin(held := hold_out(groups, labels, MAX_HELD_OUT, seed)).any():
            return held
    return place.index[:0]
