import re
import shutil
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import gridlib
from gridlib import change, io, metrics, scenes
from gridlib.book.field import nudged
from gridlib.change.own_data.copies import copies, signatures
from gridlib.change.own_data.places import places
from gridlib.change.own_data.scales import choose_scales
from gridlib.io.boxes import CORNERS
from gridlib.training.dinov2 import BACKBONE
from gridlib.training.holdout import hold_out


def boxes_of(widths, heights, labels="defect"):
    return pd.DataFrame({"file": "", "label": labels, "xmin": 0, "ymin": 0, "xmax": widths, "ymax": heights})


def pasted(photo, box, colour=(220, 30, 30)):
    photo = photo.copy()
    photo[box[1] : box[3], box[0] : box[2]] = colour
    return photo


@pytest.fixture(
    params=[pytest.param("detector", marks=pytest.mark.slow), "pixels", pytest.param("DINOv2", marks=pytest.mark.slow)]
)
def find(request, pretrained):
    if request.param == "detector":
        return request.getfixturevalue("detector").predict
    return partial(change.compare, backbone=None if request.param == "pixels" else pretrained(BACKBONE))


@pytest.mark.slow
def test_it_finds_and_names_defects_at_new_locations(detector, make, tmp_path):
    report = detector.evaluate(make.locations(tmp_path, 4, seed=50))
    assert report.loc["all classes", ["to find", "missed", "false alarms"]].tolist() == [8, 0, 0]
    found = detector.predict(tmp_path)
    assert list(found.columns) == ["file", "label", "score", *CORNERS]
    one = detector.predict(str(tmp_path / "bay 0/reference.png"), Image.open(tmp_path / "bay 0/0.png"))
    assert one.equals(found[found.file == tmp_path / "bay 0/0.png"].drop(columns="file"))
    assert len(detector.predict(tmp_path, min_score=0)) > len(found)
    assert detector.predict(tmp_path / "bay 0/reference.png", tmp_path / "bay 0").equals(found[:2])


@pytest.mark.slow
def test_evaluate_leaves_out_taught_photos_and_their_copies(detector, make, root, tmp_path):
    detector.save(tmp_path / "model")
    with pytest.warns(io.InputWarning, match="was taught"):
        report = gridlib.load(tmp_path / "model").evaluate(root / "locations")
    pd.testing.assert_frame_equal(report, detector.held_out)
    copy = shutil.copytree(Path(report.attrs["left out"][0]).parent, tmp_path / "round/copied")
    Image.open(copy / "0.png").save(copy / "0.bmp"), (copy / "0.png").unlink()
    with pytest.raises(io.InputError, match="taught all these photos"):
        detector.evaluate(copy.parent)
    with pytest.warns(io.InputWarning, match=r"was taught them \(3\)"):
        assert detector.evaluate(make.locations(copy.parent, 1, seed=50)).loc["all classes", "to find"] == 2


@pytest.mark.parametrize("scale", [1, 0.5, 2])
def test_a_recompressed_or_resized_copy_is_known_but_not_another_defect_at_its_place(make, tmp_path, scale):
    taught = io.read_locations(make.locations(tmp_path, 2))
    photos, boxes = taught.photos.copy(), taught.boxes.copy()
    for file in photos.file:
        Image.open(file).resize((int(160 * scale), int(128 * scale))).save(file.with_suffix(".jpg"), quality=60)
    for table in (photos, boxes):
        table["file"] = [file.with_suffix(".jpg") for file in table.file]
    boxes[CORNERS] *= scale
    assert copies(io.Pairs(photos, boxes), *signatures(taught)) == list(photos.file)
    boxes[CORNERS] += 4 * scale  # however faint that defect is
    assert [file.stem for file in copies(io.Pairs(photos, boxes), *signatures(taught))] == ["2", "2"]
    assert copies(taught.where(location="bay 0"), *signatures(taught.where(location="bay 1"))) == []


@pytest.mark.slow
def test_training_registers_each_pair_once(make, tmp_path, monkeypatch):
    calls, match = [], cv2.matchTemplate  # called once in each registration
    monkeypatch.setattr(cv2, "matchTemplate", lambda *arguments: calls.append(1) or match(*arguments))
    change.train(make.locations(tmp_path / "locations", 3), steps=1)
    assert len(calls) == 9


def test_a_reference_of_other_size_shifted_and_darker_is_registered(find, make):
    yard, box = make.yard(70), (90, 40, 108, 56)
    reference = cv2.resize(nudged(yard, np.array([5, -4]), 1) * 0.6, (240, 192)).astype(np.uint8)
    assert find(reference, pasted(yard, box))[CORNERS].to_numpy() == pytest.approx(np.array([box]), abs=3.5)
    assert find(reference, yard).empty


@pytest.mark.slow
def test_a_30_pixel_defect_in_20_megapixels_is_found_in_the_originals_pixels(find, make):
    yard, box = make.yard(71, 3648, 5472), (4100, 2900, 4130, 2930)
    found = find(nudged(yard, np.array([21, -13]), 0.2), pasted(yard, box))
    assert found[CORNERS].to_numpy() == pytest.approx(np.array([box]), abs=9)


@pytest.mark.slow
def test_the_same_scene_in_more_pixels_gives_the_same_defect(detector, make):
    pair = [cv2.resize(photo, None, fx=8, fy=8) for photo in (make.yard(72), pasted(make.yard(72), (90, 40, 108, 56)))]
    assert detector.predict(*pair)[CORNERS].to_numpy() / 8 == pytest.approx(np.array([[90, 40, 108, 56]]), abs=3)


@pytest.mark.slow
def test_different_places_are_refused_by_name(find, root, detector):
    with pytest.raises(io.InputError, match=r"bay 1.0\.png: does not seem to show the same place as .*bay 0"):
        find(root / "locations/bay 0/reference.png", root / "locations/bay 1/0.png")


def test_a_blank_wall_is_not_another_place(find):
    noisy = np.random.default_rng(0).normal(120, 3, (2, 128, 160, 3)).astype(np.uint8)
    assert len(find(noisy[0], pasted(noisy[1], (90, 40, 108, 56)))) == 1


def test_a_black_photo_or_a_dim_other_place_is_not_passed_as_free_of_defects(find, make):
    for inspection in (make.yard(74) * 0, make.yard(76) // 6):
        with pytest.raises(io.InputError, match="same place"):
            find(make.yard(74), inspection)


def test_a_thermal_pair_is_stretched_alike(make, compare):
    cold = (7000 + 4.0 * make.yard(73)[..., 0]).astype(np.uint16)
    cold[5, 5], cold[90, 9] = 0, 65535  # a dead pixel and a stuck one
    hot = pasted(cold, (60, 50, 80, 70), 8600)
    assert compare(cold, hot)[CORNERS].to_numpy() == pytest.approx(np.array([[60, 50, 80, 70]]), abs=3)


@pytest.mark.parametrize("shape", [(1, 1), (5, 300), (40, 30)])
def test_tiny_photos_give_a_result(find, shape):
    photo = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    assert find(photo, photo).empty


@pytest.mark.slow
def test_compare_on_drawn_intrusions(compare):
    drawn = [scenes.draw_intrusions(seed) for seed in range(1000, 1020)]
    found = pd.concat(compare(*pair[:2], min_score=0).assign(file=n) for n, pair in enumerate(drawn))
    truth = [(n, "change", *box) for n, pair in enumerate(drawn) for box in pair[2]]
    assert metrics.box_map(found, pd.DataFrame(truth, columns=["file", "label", *CORNERS]), 0.33) >= 0.85


@pytest.mark.slow
def test_every_mismatched_pair_is_named_before_training(make, tmp_path):
    folder = make.locations(tmp_path / "locations", 7)
    for number in range(7):
        shutil.copy(folder / f"bay {(number + 1) % 7}/2.png", folder / f"bay {number}/1.png")
    with pytest.raises(io.InputError, match="7 problems"):
        change.train(folder, steps=10**6)


@pytest.mark.slow
def test_training_writes_nothing_into_the_folder_and_one_pair_is_enough(make, tmp_path):
    folder = make.locations(tmp_path / "locations", 1)
    for name in ("1.png", "1.xml", "2.png", "2.xml"):
        (folder / "bay 0" / name).unlink()
    before = sorted(folder.rglob("*"))
    with pytest.warns(io.InputWarning, match="score is unknown"):
        model = change.train(folder, steps=2)
    model.save(tmp_path / "model")
    assert model.classes == ["red"] and "score is unknown" in repr(model) == repr(gridlib.load(tmp_path / "model"))
    assert sorted(folder.rglob("*")) == before


@pytest.mark.parametrize("method", ["CAG-Net", "Faster R-CNN-c", "RT-DETR-d"])
@pytest.mark.slow
def test_the_papers_methods_train_and_are_saved(method, make, tmp_path, device):
    model = change.train(folder := make.locations(tmp_path / "locations", 3), method=method, steps=2)
    model.save(tmp_path / "model")
    assert gridlib.load(tmp_path / "model").predict(folder, min_score=0).equals(model.predict(folder, min_score=0))


@pytest.mark.parametrize(
    ("sides", "scales"), [([30, 40], [0.5]), ([6, 60], [1]), ([400, 900], [1 / 32]), ([30, 2000], [0.5, 1 / 8, 1 / 32])]
)
def test_scales_keep_small_defects_and_fit_large_ones(sides, scales):
    assert choose_scales(boxes_of(sides * 20, sides * 20)) == scales


def test_a_rare_class_and_a_thin_one_get_their_scale():
    assert choose_scales(boxes_of(*[[200] * 490 + [30] * 10] * 2, ["common"] * 490 + ["rare"] * 10)) == [0.5]
    assert choose_scales(boxes_of([400], [6])) == [1, 0.25]


@pytest.mark.parametrize("seed", range(10))
def test_whole_locations_are_held_out_and_a_rare_class_is_still_taught(seed):
    groups = pd.Series(np.arange(40) // 2)
    labels = pd.Series(["rare", *["common"] * 10], [0, *range(2, 22, 2)])
    held = hold_out(groups, labels, 100, seed)
    assert len(held) == 2 * groups[held].nunique() == 6
    assert 0 not in held and labels.index.isin(held).any()


def test_one_camera_on_several_days_is_one_place(make, tmp_path):
    folder = make.locations(tmp_path, 4)
    shutil.copytree(folder / "bay 0", folder / "next day")
    dusk = 0.5 * nudged(io.read_image(folder / "bay 0/reference.png"), np.array([1, 0])) + 20
    Image.fromarray(dusk.astype(np.uint8)).save(folder / "next day/reference.png")
    place = places(io.read_locations(folder)).rename(lambda file: file.parent.name).groupby(level=0).first()
    assert place.nunique() == 4 and place["next day"] == place["bay 0"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("count", "said"), [(2, "new place is unknown"), (7, r"too few places \(1\)"), (31, "5 places")]
)
def test_the_report_says_how_far_it_can_be_trusted(count, said, make, tmp_path):
    assert re.search(said, change.train(make.locations(tmp_path / "locations", count), steps=1).summary()[0])
