import cv2
import numpy as np
import pytest

from benchmarks.pairs import dial_errors
from gridlib import change, scenes
from gridlib.change.data import registration

POINTS = np.array([[60, 60, 1], [200, 70, 1], [130, 200, 1]], float)


@pytest.mark.parametrize("seed", range(6))
def test_finds_a_known_nudge_in_another_light_and_size(seed):
    random, scene = np.random.default_rng(seed), scenes.draw_photo("open cabinet door", seed, size=256)
    nudge = cv2.getRotationMatrix2D((128, 128), random.uniform(-6, 6), random.uniform(0.95, 1.05))
    nudge[:, 2] += random.uniform(-12, 12, 2)
    reference = cv2.resize((0.6 * cv2.warpAffine(scene, nudge, (256, 256))).astype(np.uint8), (512, 512))
    found, wanted = change.register(reference, scene), pytest.approx(2 * POINTS @ nudge.T + 0.5, abs=1.5)
    assert cv2.perspectiveTransform(POINTS[None, :, :2], found.matrix)[0] == wanted
    assert np.abs(found.apply(reference, scene) / 0.6 - scene)[40:-40, 40:-40].mean() < 6


@pytest.mark.parametrize(("degrees", "is_sure"), [(0.7, True), (15, False)])
def test_points_are_followed_past_a_change_but_not_from_a_poor_guess(degrees, is_sure):
    scene = cv2.cvtColor(scenes.draw_photo("bird nest", 1, size=256), cv2.COLOR_RGB2GRAY)
    nudge = cv2.getRotationMatrix2D((100, 128), degrees, 1.01)
    reference = cv2.warpAffine(scene, nudge, (256, 256))
    scene[150:, 150:] = scene[:106, :106]
    found = registration.follow_points(registration.detail(reference), registration.detail(scene), np.eye(3))
    assert len(found) == is_sure
    for matrix in found:
        assert cv2.perspectiveTransform(POINTS[None, :, :2], matrix)[0] == pytest.approx(POINTS @ nudge.T, abs=0.3)


def test_an_aligned_pair_is_left_exactly_as_it_is():
    scene = scenes.draw_photo("bird nest", 0, size=200)
    assert np.array_equal(change.register(scene, scene).apply(scene, scene), scene)


@pytest.mark.parametrize("shape", [(90, 120, 3), (1, 1, 3)])
def test_pictures_with_nothing_to_match_are_not_moved(shape):
    noise = np.random.default_rng(0).integers(256, size=(2, *shape), dtype=np.uint8)
    for pair in (noise, 0 * noise):
        assert change.register(*pair).matrix == pytest.approx(np.eye(3))


def test_a_small_gain_at_one_spot_does_not_stretch_a_blank_wall():
    reference, inspection = np.full((2, 320, 320, 3), 200, np.uint8)
    cv2.circle(reference, (40, 40), 12, (0, 0, 0), -1), cv2.circle(inspection, (40, 40), 13, (0, 0, 0), -1)
    cv2.circle(inspection, (200, 200), 40, (0, 0, 0), -1)
    assert change.register(reference, inspection).matrix == pytest.approx(np.eye(3))


def test_a_turn_too_large_for_thumbnails_is_found_by_features():
    scene, turn = scenes.draw_photo("bird nest", 1, size=256), cv2.getRotationMatrix2D((128, 128), 40, 0.9)
    found = change.register(cv2.warpAffine(scene, turn, (256, 256)), scene)
    assert cv2.perspectiveTransform(POINTS[None, :, :2], found.matrix)[0] == pytest.approx(POINTS @ turn.T, abs=1.5)


@pytest.mark.slow
def test_real_dials_line_up_within_three_pixels(public_data):
    if not (public_data / "meters").is_dir():
        pytest.skip("needs the meter photos")
    errors = dial_errors(public_data / "meters")
    assert errors["px after"] <= 3 and errors["worse"] < 0.05
