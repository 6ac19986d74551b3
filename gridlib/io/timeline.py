"""When a video's frames are shown and which are missing, read from its container without decoding."""

import math
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from gridlib.io.clock import SLACK, showing_times
from gridlib.io.folders import absolute
from gridlib.io.problems import InputError, warn_about

if TYPE_CHECKING:
    from av import Packet, VideoStream
    from av.container import InputContainer

MAX_HOURS = 168
MAX_MKV_OVERHEAD = 256  # bytes between two blocks. More than that were skipped as unreadable


@dataclass(frozen=True, eq=False)
class Timeline:
    """The one clock of a video: seconds from its first frame."""

    file: str | Path
    times: np.ndarray  # (N + 1,): when each of the N frames appears, and when the last one ends
    keyframes: np.ndarray  # the numbers of the frames that decode on their own
    damaged: np.ndarray  # (N,) bool: where the container lost data
    promised: float  # the length in its header, or 0

    @property
    def seconds(self) -> float:
        """From the start of the first frame to the end of the last."""
        return float(self.times[-1])

    @property
    def rate(self) -> float:
        """Its usual frames a second, whatever pauses it has."""
        return 1 / max(1e-6, float(np.median(np.diff(self.times))))

    def losses(self, damaged: np.ndarray) -> list[str]:
        """A sentence for each stretch that cannot be seen. A `damaged` frame spoils those up to the next keyframe."""
        firsts = np.flatnonzero(damaged)
        stops, earliest = np.unique(_next_keyframe(self.keyframes, firsts, len(damaged)), return_index=True)
        spans: list[list[float]] = []
        for start, end in zip(self.times[firsts[earliest]], self.times[stops]):
            spans.append([spans.pop()[0] if spans and spans[-1][1] >= start else start, end])
        cut = []
        if self.promised > self.seconds + SLACK:
            start = spans.pop()[0] if spans and spans[-1][1] == self.seconds else self.seconds
            cut = [f"{self.file}: cut short; {start:.1f} to {self.promised:.1f} s is missing"]
        return [f"{self.file}: damaged; {start:.1f} to {end:.1f} s cannot be seen" for start, end in spans] + cut

    def warn_about_losses(self) -> Timeline:
        """This timeline, after a warning if the container shows that parts of the video are lost."""
        warn_about("Stretches of video that are lost", self.losses(self.damaged))
        return self


@contextmanager
def open_video(file: str | Path) -> Iterator[VideoStream]:
    """A file's video track, with any fault in opening or reading it raised as an InputError."""
    import av

    # A playlist that is named .mp4 must not reach the network. A clock that is set back is no overflow of 26 hours.
    options = {"protocol_whitelist": "file", "correct_ts_overflow": "0"}
    try:
        with av.open(str(absolute(file)), options=options) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream):
                raise InputError(f"{file}: has no video track that can be decoded")
            yield stream
    except av.FFmpegError as error:
        raise InputError(f"{file}: cannot be read as a video ({error.strerror})") from error


def packets(stream: VideoStream, every_track: bool = False) -> Iterator[Packet]:
    """The packets that hold data, of this track or of all in its file."""
    container = cast("InputContainer", stream.container)
    return (packet for packet in (container.demux() if every_track else container.demux(stream)) if packet.size)


def read_timeline(file: str | Path) -> Timeline:
    """Reads through the file once. Timestamps tell the time, since frame counts and nominal rates are often wrong."""
    with open_video(file) as stream:
        rows, reached = _survey(stream)
        shown, decoded, lengths, keys, corrupt, hidden = rows.T
        if hidden.all():
            raise InputError(f"{file}: has no frames")
        tick, nominal = float(stream.time_base or 0), float(1 / (stream.guessed_rate or 25))
        # Some recorders state a length of 1 ms for every frame.
        lengths = np.where(lengths * tick > 0.001, lengths * tick, nominal)
        if stream.container.format.name == "avi":  # it stamps the order of decoding only
            shown = decoded
        times = showing_times(shown, decoded, tick, float(np.median(lengths)))[kept := hidden == 0]
        times = np.append(np.sort(times), times.max() + lengths[-1]) - times.min()
        promised = _promised(stream, times[-1], reached)
    if times[-1] > MAX_HOURS * 3600:
        raise InputError(f"{file}: its timestamps run past the limit of {MAX_HOURS} hours")
    keyframes = np.flatnonzero(keys[kept])
    # Where two recordings were joined, the last frames of the first are flagged, though nothing is lost.
    flagged = np.flatnonzero(damaged := corrupt[kept] == 1)
    spoilt = times[_next_keyframe(keyframes, flagged, len(damaged))] - times[flagged]
    damaged[flagged] = spoilt > 2.5 * np.median(np.diff(times))
    return Timeline(file, times.round(6), keyframes, damaged, promised)


def _survey(stream: VideoStream) -> tuple[np.ndarray, float]:
    """A row for each of the track's packets, and the latest moment that any track reaches."""
    rows, reached, position = array("d"), 0.0, math.inf
    is_mkv = stream.container.format.name.startswith("matroska")
    for packet in packets(stream, every_track=True):
        if packet.pts is not None:
            reached = max(reached, (packet.pts + (packet.duration or 0)) * float(packet.time_base or 0))
        if is_mkv and packet.pos is not None:  # its reader passes over damage without a sign
            if packet.pos > position + MAX_MKV_OVERHEAD and rows:
                rows[-2] = True
            position = (max(position, packet.pos) if position < math.inf else packet.pos) + packet.size
        if packet.stream_index == stream.index:
            rows.extend(math.nan if stamp is None else stamp for stamp in (packet.pts, packet.dts))
            rows.extend((packet.duration or 0, packet.is_keyframe, packet.is_corrupt, packet.is_discard))
    return np.reshape(rows, (-1, 6)), reached


def _promised(stream: VideoStream, seconds: float, reached: float) -> float:
    """The length that the header states. Other containers state none, and FFmpeg's figure for them is a guess."""
    container, tick = cast("InputContainer", stream.container), float(stream.time_base or 0)
    match container.format.name.partition(",")[0]:
        case "mov":
            return (stream.duration or 0) * tick
        case "avi":
            return stream.frames * tick
        case "matroska" | "flv" | "asf":  # these state the length of their longest track, which may be the sound
            return seconds + (container.duration or 0) / 1e6 - reached
    return 0


def _next_keyframe(keyframes: np.ndarray, frames: np.ndarray, count: int) -> np.ndarray:
    return np.append(keyframes, count)[np.searchsorted(keyframes, frames, "right")]
