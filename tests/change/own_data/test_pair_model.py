"""What `compare` and a trained detector promise alike."""

import re

import cv2
import numpy as np
import pytest
from PIL import Image

from gridlib import io
from gridlib.change.own_data.comparison import Comparison
from gridlib.io.boxes import CORNERS
from gridlib.io.problems import Problems


@pytest.fixture(params=[pytest.param("detector", marks=pytest.mark.slow), "compare"])
def model(request):
    return Comparison() if request.param == "compare" else request.getfixturevalue("detector")


def test_compare_takes_folders(make, tmp_path, compare):
    folder = make.locations(tmp_path / "round", 2)
    found = compare(folder)
    assert list(found.columns) == ["file", "label", "score", *CORNERS]
    assert list(found.file) == [folder / f"bay {bay}/{photo}.png" for bay in (0, 1) for photo in (0, 1)]
    assert compare(folder / "bay 0/reference.png", folder / "bay 0").equals(found[:2])
    assert compare(folder / "bay 0/reference.png", found.file[0]).equals(found[:1].drop(columns="file"))


def test_ignored_areas_are_passed_over_and_the_rest_is_checked(model, make, tmp_path):
    reference, today = make.yard(70), make.yard(70)
    today[10:26, 10:28] = today[80:96, 100:118] = 220, 30, 30
    assert len(model.predict(reference, today)) == 2
    found = model.predict(reference, today, ignore=[(-5, 0, 60, 30)])
    assert found[CORNERS].to_numpy() == pytest.approx(np.array([[100, 80, 118, 96]]), abs=3.5)
    folder = make.locations(tmp_path / "round", 1)
    assert len(model.predict(folder)) == 2
    assert model.predict(folder, ignore=(0, 0, 160, 128)).empty
    assert model.predict(folder / "bay 0/reference.png", folder / "bay 0", ignore=(0, 0, 160, 128)).empty


@pytest.mark.parametrize("ignore", [[(30, 0, 10, 30)], [(0, 0, 10)], [(0, 0, np.nan, 5)]])
def test_what_is_no_box_cannot_be_ignored(ignore, make, compare):
    with pytest.raises(ValueError, match="xmin, ymin, xmax, ymax"):
        compare(make.yard(0), make.yard(0), ignore=ignore)


def test_what_the_reference_does_not_show_is_reported(model, make, tmp_path):
    yard, file = cv2.GaussianBlur(make.yard(5, 240, 440), (0, 0), 0.6), tmp_path / "bay/today.png"
    file.parent.mkdir()
    Image.fromarray(yard[:, :320]).save(reference := tmp_path / "bay/reference.png")
    Image.fromarray(yard[:, 120:]).save(file)
    words = r"today.png: 38% of it, at the right, was not checked. .* outside x 0 to (199|20[01]), y [01] to 2(39|40)"
    for photos in ((reference, file), (tmp_path / "bay",)):
        with pytest.warns(io.InputWarning, match=words):
            (problem,) = model.predict(*photos).attrs["problems"]
        assert re.search(words, problem)
    problems = Problems()
    assert [answered for answered, _ in model.answers(file.parent, problems, None)] == list(problems.of_file) == [file]
    assert model.predict(reference, file, ignore=(195, 0, 320, 240)).attrs["problems"] == []
    assert model.predict(reference, yard[:, 12:332]).attrs["problems"] == []  # a thin rim


@pytest.mark.slow
def test_all_of_156_marks_are_found(model, make):
    reference, today = make.yard(9, 900, 1000), make.yard(9, 900, 1000)
    corners = 30 + 72 * np.indices((13, 12)).reshape(2, -1).T
    for x, y in corners:
        today[y : y + 16, x : x + 18] = 220, 30, 30
    found = model.predict(reference, today)
    assert len(found) == 156
    assert np.abs(found[CORNERS[:2]].to_numpy()[:, None] - corners).max(2).min(0).max() < 6
