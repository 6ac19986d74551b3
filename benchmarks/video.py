"""The drawn worker in H.264 at 25 frames a second. Ten seconds are encoded, and repeated to the length wanted."""

import warnings
from functools import partial
from itertools import islice

import av
import cv2
import pandas as pd

import gridlib
from benchmarks.inputs import empty_store
from gridlib import actions, book, io
from gridlib.training import stored_folder


def encode(folder, height):
    source = io.video_files(book.examples.videos("cloudy")[0])[0]
    with av.open(str(folder / "clip.mp4"), "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "veryfast", "b": str(4 * height**2)})
        stream.codec_context.width, stream.codec_context.height = height * 16 // 9 // 2 * 2, height
        for _, frame in islice(io.read_frames(source, 25), 250):
            container.mux(
                stream.encode(
                    av.VideoFrame.from_ndarray(cv2.resize(frame, (stream.codec_context.width, height)), "rgb24")
                )
            )
        container.mux(stream.encode())


def repeat(folder, clip, minutes):
    with av.open(str(folder / "shift.mp4"), "w") as container:
        stream = None
        for turn in range(6 * minutes):
            with av.open(str(clip)) as source:
                stream = stream or container.add_stream_from_template(source.streams.video[0])
                for packet in (packet for packet in source.demux() if packet.dts is not None):
                    later = round(10 * turn / packet.time_base)
                    packet.pts, packet.dts, packet.stream = packet.pts + later, packet.dts + later, stream
                    container.mux(packet)
    rows = (f"shift,{start + 2},{start + 6},work\n" for start in range(0, 60 * minutes, 10))
    (folder / "labels.csv").write_text("video,start,end,label\n" + "".join(rows))


def video(minutes, height=1080):
    return stored_folder(repeat, stored_folder(encode, height) / "clip.mp4", minutes) / "shift.mp4"


def decode():
    file = video(1)

    def work():
        with av.open(str(file)) as container:
            container.streams.video[0].codec_context.thread_type = "AUTO"
            for _ in container.decode(video=0):
                pass

    return work, 1


def save_model(folder, method):
    """From two videos, since only its speed matters."""
    videos, table = book.examples.videos("cloudy")
    rows = pd.read_csv(table)
    rows[rows["video"].isin(rows["video"].unique()[:2])].to_csv(folder / "labels.csv", index=False)
    with warnings.catch_warnings(action="ignore", category=io.InputWarning):
        actions.train(videos, folder / "labels.csv", method, steps=120).save(folder / "model")


def predict(method, minutes):
    model, file = gridlib.load(stored_folder(save_model, method) / "model"), video(minutes)
    return lambda: model.predict(file), 1


lite, crew = partial(predict, "isas-lite"), partial(predict, "isas-crew")


def train(minutes):
    """With 24 steps of training: more would only add a constant."""
    folder = video(minutes, 120).parent

    def work():
        with empty_store(), warnings.catch_warnings(action="ignore", category=io.InputWarning):
            actions.train(folder, folder / "labels.csv", "isas-lite", steps=24)

    return work, 1
