import pytest
import torch

from gridlib import change
from gridlib.training.parallel import in_threads


@pytest.fixture
def four_cores():
    before = torch.get_num_threads()
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(("items", "each"), [(1, 4), (2, 2), (9, 1)])
def test_the_threads_share_the_cores_and_leave_the_callers_alone(four_cores, items, each):
    assert set(in_threads(lambda _: torch.get_num_threads(), range(items), "")) == {each}
    assert torch.get_num_threads() == 4


@pytest.mark.slow
@pytest.mark.parametrize("method", ["cag-lite", "CAG-Net"])
def test_pairs_that_are_checked_side_by_side_get_their_own_boxes(make, tmp_path, method, request):
    model = change.train(folder := make.locations(tmp_path / "locations", 3), method, steps=2)
    alone = [model.predict(file.with_stem("reference"), file, 0) for file in sorted(folder.glob("*/[012].png"))]
    request.getfixturevalue("four_cores")
    together = model.predict(folder, min_score=0).groupby("file").score.max()
    assert together.tolist() == pytest.approx([rows.score.max() for rows in alone], rel=0.02)


def test_photos_that_are_named_side_by_side_get_their_own_scores(classifier, make, tmp_path, four_cores):
    together = classifier.predict(make.classes(tmp_path, {"red": 4, "blue": 4}, seed=70))
    assert together.score.tolist() == pytest.approx([classifier.predict(one).score[0] for one in together.file], 1e-3)
