"""From a video file to its tracks, with the two pretrained networks."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from torch import Tensor, nn

from gridlib.actions.own_data.crew.descriptions import Track, described
from gridlib.actions.own_data.crew.footage import MAX_SIDE, RATE, Frame, footage
from gridlib.actions.own_data.crew.people import PersonDetector
from gridlib.actions.own_data.crew.tracks import follow
from gridlib.actions.own_data.events import noting
from gridlib.io import read_frames
from gridlib.io.timeline import read_timeline
from gridlib.training import stored
from gridlib.training.dinov2 import FeatureExtractor
from gridlib.training.fingerprint import fingerprint
from gridlib.training.parallel import ahead, in_threads
from gridlib.training.progress import progress

MIN_RANGE = 10  # grey levels. With fewer, the detector finds nobody
UNSEEN = "the picture is blank or too dark"


class Observer(nn.Module):
    """A frozen person detector and a frozen feature extractor."""

    def __init__(self, detector: PersonDetector, extractor: FeatureExtractor):
        super().__init__()
        self.detector, self.extractor = detector, extractor

    def state_dict(self, *_: object, **__: object) -> dict[str, Tensor]:  # type: ignore[override]
        """Both networks' weights, under their publishers' names."""
        parts = self.named_children()
        return {f"{part}.{name}": value for part, network in parts for name, value in network.state_dict().items()}

    def tracks(self, file: Path, lost: list[str] | None = None) -> Iterator[Track]:
        """Everybody in the video. `lost` gets a sentence for each stretch in which nobody could have been seen."""
        frames: Iterable[Frame] = ahead(footage(read_frames(file, RATE, MAX_SIDE, lost)), 32)
        if lost is not None:
            frames = progress(frames, file.name, total=round(read_timeline(file).seconds * RATE))
            frames = noting(frames, lambda frame: frame.range < MIN_RANGE, RATE, lost, f"{file}: {UNSEEN}")
        return described(follow(frames, self.detector), self.extractor)

    def stored_tracks(self, files: list[Path]) -> Iterator[list[Track]]:
        """Those of each video, from the run store if they are there."""
        known = _Known(self)
        return in_threads(lambda file: stored(known, file), files, "Following people")


class _Known:
    """An observer whose weights the run store reads once, and not again for each video."""

    __name__ = "tracks"

    def __init__(self, observer: Observer):
        self.observer, self.digest = observer, fingerprint(observer.state_dict(), *map(type, observer.modules()))

    def __call__(self, file: Path) -> list[Track]:
        return list(self.observer.tracks(file))

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (self.digest,)
