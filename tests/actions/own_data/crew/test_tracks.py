from itertools import islice

import cv2
import numpy as np
import pytest
import torch

from gridlib import io
from gridlib.actions.data.pretrained import person_detector
from gridlib.actions.data.sampling import PERSON_DETECTOR
from gridlib.actions.own_data.crew import descriptions, tracks
from gridlib.actions.own_data.crew.footage import RATE, Light, camera_motion, crop, footage
from gridlib.actions.own_data.crew.people import PersonDetector
from gridlib.io import public
from gridlib.training.augment import as_images, imagenet_scaled
from gridlib.training.dinov2 import FeatureExtractor


def followed(crew, people, seconds, detector=None, **options):
    return tracks.follow(footage(crew.frames(people, seconds, **options)), detector or crew.detector())


def test_the_cameras_motion_is_measured_past_a_moving_thing(make):
    before, wanted = make.yard(0, 180, 240)[..., 0].copy(), cv2.getRotationMatrix2D((100, 80), 1, 1.01)
    wanted[:, 2] += 3, -2
    after = cv2.warpAffine(before, wanted, (240, 180), borderMode=cv2.BORDER_REFLECT)
    after[40:120, 60:110] = before[40:120, 70:120]
    corners = np.array([[0, 0, 1], [240, 180, 1]]).T
    assert camera_motion(before, after) @ corners == pytest.approx(wanted @ corners, abs=0.7)


def test_a_swaying_camera_alone_is_no_movement(crew):
    assert not any(len(frame.moving) for frame in footage(crew.frames({70: []}, 2, sway=3)))
    moving = [frame.moving for frame in footage(crew.frames({70: [(0, 2, "pace")]}, 2, sway=3))]
    assert np.mean([len(boxes) > 0 for boxes in moving]) > 0.7
    assert (np.concatenate(moving)[:, 2] < 110).all()


def test_dark_footage_is_brought_near_the_bright(make):
    bright, light = make.yard(0) - 50, Light()
    evened = light.evened(bright // 4)
    assert light.middle == pytest.approx(np.median(bright) / 4, abs=1)
    assert np.abs(evened.astype(int) - Light().evened(bright)).mean() < 25 and evened.mean() > 100


def test_a_crop_is_the_slice_and_goes_on_past_the_edge(make):
    picture = make.yard(0)
    assert np.array_equal(crop(picture, np.array([10.0, 20, 50, 80]), (40, 60)), picture[20:80, 10:50])
    assert np.array_equal(crop(picture, np.array([-5.0, 0, 5, 8]), (10, 8))[:, 0], picture[:8, 0])


@pytest.mark.parametrize("sway", [0, 3])
def test_two_people_keep_their_numbers_and_their_boxes(crew, sway):
    people, errors = {70: [(0.5, 4.5, "pace")], 180: [(1, 5, "jump")]}, []
    for step, (_, boxes) in enumerate(followed(crew, people, 6, sway=sway)):
        assert sorted(boxes) == [1, 2]
        shift = np.tile(sway * np.sin(6 * step / RATE + np.arange(2)), 2)
        for box, (x, acts) in zip(sorted(boxes.values(), key=lambda box: box[0]), people.items()):
            errors.append(np.abs(box - shift - crew.box(x, acts, step / RATE)).max())
    assert np.mean(errors) < 3 and max(errors) < 10


def test_someone_who_passes_through_is_followed_from_edge_to_edge(make, crew):
    def frames():
        yard = make.yard(0, 144, 356)
        for step in range(90):
            frame, left = yard.copy(), int(np.clip(8 * (step - 20), 0, 330))
            frame[60:112, left : left + 20] = yard[:52, :20] * np.array([1.1, 0.2, 0.2])
            yield step / RATE, frame[:, 50:306].copy()

    seen = [list(boxes) for _, boxes in tracks.follow(footage(frames()), crew.detector())]
    assert all(numbers == [1] for numbers in seen[27:57])  # wholly in view from step 27 to step 55
    assert not any(seen[:22]) and not any(seen[62:])


@pytest.mark.slow
@pytest.mark.parametrize(("acts", "most"), [([], 5), ([(0, 40, "pace")], 12 + 500 // 15 + 1)])
def test_the_detector_looks_rarely(crew, acts, most):
    detector = crew.detector()
    assert all(len(boxes) == 3 for _, boxes in followed(crew, {50: acts, 128: acts, 206: acts}, 40, detector))
    assert detector.looks <= most


def test_frames_are_given_up_as_the_video_goes_on(crew):
    read = []
    frames = (read.append(time) or (time, frame) for time, frame in crew.frames({70: []}, 3600))
    assert len(list(islice(tracks.follow(footage(frames), crew.detector()), 5))) == 5
    assert len(read) == tracks.LAG + 5


def test_speed_is_in_the_persons_own_size_a_second_whatever_the_camera_does(make, crew, backbone):
    def frames():
        yard = make.yard(0, 144, 356)
        for step in range(20):
            frame = yard.copy()
            frame[60:112, 100 + 4 * step : 120 + 4 * step] = yard[:52, :20] * np.array([1.1, 0.2, 0.2])
            yield step / RATE, frame[:, 2 * step : 256 + 2 * step].copy()

    followed = tracks.follow(footage(frames()), crew.detector())
    (track,) = descriptions.described(followed, FeatureExtractor.pretrained(backbone))
    trunk = track.steps[1:, descriptions.FLOW].reshape(19, 2, 8, 5)[:, :, 2:6, 2]
    assert np.median(trunk, (0, 2)) == pytest.approx([4 * RATE / 52, 0], abs=0.15)
    assert track.steps[1:, descriptions.SIDES].mean(0) == pytest.approx([4 * RATE / 52, 0] * 2, abs=0.1)


def test_a_long_track_comes_in_pieces_that_make_the_whole(crew, backbone, monkeypatch):
    def described():
        steps = followed(crew, {70: [(0, 4, "jump")]}, 4)
        return list(descriptions.described(steps, FeatureExtractor.pretrained(backbone)))

    (whole,) = described()
    monkeypatch.setattr(descriptions, "MAX_STEPS", 16)
    pieces = described()
    assert [(piece.number, piece.first) for piece in pieces] == [(1, 0), (1, 16), (1, 32), (1, 48)]
    assert np.concatenate([piece.steps for piece in pieces]) == pytest.approx(whole.steps, abs=2e-3)


@pytest.mark.slow
def test_the_person_detector_answers_as_transformers_does(pretrained, make, monkeypatch):
    monkeypatch.setattr("gridlib.actions.own_data.crew.people.MIN_CONFIDENCE", -1)
    monkeypatch.setattr("gridlib.training.device.precision", lambda _: torch.float32)
    picture, peer = make.yard(0), person_detector(pretrained(PERSON_DETECTOR)).cpu()
    wanted = peer(imagenet_scaled(as_images(torch.from_numpy(picture[None])))).logits[0].softmax(1)[:, 1]
    found = PersonDetector.pretrained(PERSON_DETECTOR)(picture)[:, 4]
    assert np.log(found) == pytest.approx(wanted.detach().sort(descending=True).values.log().numpy(), abs=0.3)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::gridlib.io.InputWarning")
def test_detr_follows_a_real_runner_on_each_pass(public_data, pretrained, device):
    videos = public.kth().where(video="running/person11_running_d2_uncomp.avi")
    detector = PersonDetector(PersonDetector.pretrained(pretrained(PERSON_DETECTOR)).state_dict())  # as a file has it
    frames = footage(io.read_frames(videos.videos["file"].iloc[0], RATE))
    seen = [list(boxes) for _, boxes in tracks.follow(frames, detector)]
    assert [seen[round((row.start + row.end) / 2 * RATE)] for row in videos.segments.itertuples()] == [
        [1],
        [2],
        [3],
        [4],
    ]
    assert not seen[round(3.5 * RATE)] and not seen[round(9.5 * RATE)]
