import numpy as np
import pandas as pd
import pytest

from gridlib import book, fewshot, scenes
from gridlib.book import display, results
from gridlib.book.chapters import shipped_notebooks
from gridlib.io import InputError
from gridlib.metrics import Interval
from gridlib.training import Run

RUNS = [Run("a", pd.DataFrame(), 2.0, "cpu"), Run("b", pd.DataFrame(), 3.0, "cpu")]


@pytest.fixture
def notebooks(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "notebooks_folder", lambda: tmp_path)
    return tmp_path


def record(dataset, method, value):
    measured = book.Results("part")
    measured.add(
        dataset,
        method,
        {"size": "small"},
        {"accuracy": Interval(value, value - 0.01, value + 0.01, 9, "episodes")},
        RUNS,
    )
    measured.record()


def test_only_study_and_paper_record(notebooks):
    record("drawn", "A", 0.5)
    assert not (notebooks / "results").exists()


def test_recording_replaces_its_own_rows_and_keeps_the_rest(notebooks, monkeypatch):
    monkeypatch.setenv("GRIDLIB_PROFILE", "study")
    for row in (("drawn", "A", 0.5), ("drawn", "B", 0.6), ("drawn", "A", 0.7), ("private/photos", "A", 0.9)):
        record(*row)
    monkeypatch.setenv("GRIDLIB_PROFILE", "paper")
    record("drawn", "A", 0.8)
    assert book.recorded("part").value.tolist() == [0.8]
    monkeypatch.setenv("GRIDLIB_PROFILE", "quick")
    rows = book.recorded("part")[["method", "value", "over", "seconds"]]
    assert rows.to_numpy().tolist() == [["A", 0.7, "9 episodes", 5], ["B", 0.6, "9 episodes", 5]]


def test_printed_and_measured_never_share_a_column():
    measured = book.Results("part")
    measured.add("drawn", "B", {}, {"accuracy": Interval(0.5, 0.48, 0.52, 9, "episodes")}, RUNS)
    printed = pd.DataFrame({"method": ["A", "B"], "metric": "accuracy", "value": [70.0, 80.0]})
    table = book.beside(measured.frame, ["method"], "metric", printed).fillna("")
    assert table["printed in the paper", "accuracy"].to_dict() == {"A": "70.00", "B": "80.00"}
    assert table["drawn", "accuracy"].to_dict() == {"A": "", "B": "50.0 ± 2.0"}


def test_a_class_name_stays_text(monkeypatch):
    shown = []
    monkeypatch.setattr(display, "publish", lambda plain, rich: shown.extend(rich.values()))
    book.say("<script>")
    book.table(pd.DataFrame({"<script>": ["<script>"]}, ["<script>"]), "<script>")
    assert [text.count("&lt;script&gt;") for text in shown] == [1, 4]


def test_every_printed_row_of_2_scl_has_a_recorded_counterpart(monkeypatch):
    monkeypatch.setattr(results, "notebooks_folder", lambda: shipped_notebooks())
    rows = book.recorded("fewshot").query("plan == 'study' and dataset == 'defects-17'")
    rows = rows.replace({"backbone": {fewshot.profile_resnet(): "ResNet-12"}})
    tables = [book.reported(f"2-scl-table-{number}") for number in range(1, 6)]
    tables[4] = tables[4].query("beta1 != 0.4").assign(switch="beta1")  # each case meets two of the three other weights
    usual = {"backbone": "ResNet-12", "method": "2-SCL", "metric": "accuracy", "switch": ""}
    printed = pd.concat(tables).fillna(usual).replace({"whole method": "", "accuracy change": "accuracy"})
    printed = printed[printed.switch != "no stage 1 and no contrastive loss"]  # the text claims nothing of it
    key = ["backbone", "method", "shots", "switch", "metric"]
    assert len(printed[key].merge(rows[key].drop_duplicates())) == len(printed) == 126


def test_variant_joins_a_rows_facts():
    measured = book.Results("part")
    measured.add("drawn", "A", fewshot.Settings().facts("beta1", 0.2), {"accuracy": 0.5}, [])
    measured.add("drawn", "A", fewshot.Settings().facts(), {"accuracy": 0.5}, [])
    assert list(measured.frame.variant) == ["Conv-4, 5-shot, beta1=0.2", "Conv-4, 5-shot"]


def test_every_system_of_the_three_papers_has_recorded_replicates_or_a_failed_check(monkeypatch):
    monkeypatch.setattr(results, "notebooks_folder", lambda: shipped_notebooks())
    tables = {
        "fewshot": ["2-scl-table-1", "2-scl-table-2"],
        "change": ["cag-net-table-4"],
        "actions": ["isas-table-2", "isas-table-4"],
    }
    systems = {
        part: {name for table in names for name in book.reported(table).method} for part, names in tables.items()
    }
    assert sum(map(len, systems.values())) == 22  # the three papers' own, and their 19 rivals
    for part, names in systems.items():
        assert names <= set(book.recorded(part).query("plan == 'study'").method)
    assert len(book.reported("cag-net-table-4").merge(book.recorded("change"), on=["method", "metric"])) == 21


@pytest.mark.slow
def test_deeppcb_field_keeps_the_boxes_and_adds_defect_free_pairs(public_data):
    clean, field = book.data.pairs("deeppcb"), book.data.pairs("deeppcb-field")
    assert field.photos.groupby("split").size().to_dict() == {"train": 100, "validation": 120, "test": 600}
    first = field.where(split="test").photos.iloc[0]
    wanted = clean.where(location=first.location).boxes.drop(columns="file")
    assert field.where(file=first.file).boxes.drop(columns="file").equals(wanted)
    assert len(field.where(split="test").boxes) == len(clean.where(split="test").boxes)


@pytest.mark.slow
def test_own_class_folders_are_split_by_class(tmp_path):
    scenes.write_photos(tmp_path, per_class=6, size=32)
    assert book.data.photos(tmp_path).groupby("split").label.nunique().to_dict() == {
        "base": 10,
        "validation": 5,
        "test": 5,
    }
    flat = book.data.photos(tmp_path / "base")
    assert flat.groupby("split").label.nunique().to_dict() == {"base": 5, "validation": 2, "test": 3}
    with pytest.raises(InputError, match="need 6 classes between them; found 5"):
        book.data.photos(tmp_path / "test")
    next((tmp_path / "test" / "bird nest").iterdir()).unlink()
    with pytest.raises(InputError, match="bird nest has 5 photos"):
        book.data.photos(tmp_path)


@pytest.mark.slow
def test_every_scenario_gets_training_and_test_videos(tmp_path):
    scenes.write_videos(tmp_path, workers=3, seconds=12, size=48)
    labels = pd.read_csv(tmp_path / "labels.csv")
    labels.drop(columns="subject").to_csv(tmp_path / "labels.csv", index=False)
    videos = book.data.videos(tmp_path).videos
    assert list(videos.scenario.unique()) == ["sunny", "cloudy", "rainy"]
    assert videos.groupby("scenario").split.nunique().eq(3).all()

    split = labels.subject.map({"worker00": "train", "worker01": "test", "worker02": "validation"})
    labels.assign(split=split.mask(labels.scenario == "rainy", "train")).to_csv(tmp_path / "labels.csv", index=False)
    with pytest.raises(InputError, match="rainy: has no test video"):
        book.data.videos(tmp_path)


@pytest.mark.slow
def test_no_location_or_subject_is_in_two_splits():
    for table, group in ((book.data.pairs("drawn").photos, "location"), (book.data.videos("drawn").videos, "subject")):
        assert table.groupby(group).split.nunique().eq(1).all()
        assert set(table.split) == {"train", "validation", "test"}


def test_a_mistyped_name_lists_the_known_ones():
    with pytest.raises(InputError, match="drawn, deeppcb"):
        book.data.pairs("deepcb")


def test_results_are_read_from_outside_the_book(notebooks):
    assert "2-SCL" in set(book.recorded("fewshot").method) & set(book.reported("2-scl-table-1").method)
    with pytest.raises(FileNotFoundError):
        book.recorded("fewshott")


def test_a_table_is_saved_as_csv_or_latex_and_names_stay_text(tmp_path):
    frame = pd.DataFrame({"=rust & 50%": [-1.26, None]}, pd.Index(["@a_b", "c"], name="my_method"))
    book.table(frame, "AP (%)", file=tmp_path / "table.csv")
    saved = (tmp_path / "table.csv").read_text(encoding="utf-8-sig")
    assert saved.splitlines() == ["my_method,'=rust & 50%", "'@a_b,-1.3", "c,"]
    book.table(frame, "AP (%)", file=tmp_path / "table.tex")
    latex = (tmp_path / "table.tex").read_text(encoding="utf-8")
    assert all(text in latex for text in (r"\caption{AP (\%)}", r"=rust \& 50\%", r"@a\_b & -1.3", r"my\_method"))
    with pytest.raises(ValueError, match=r"\.csv or \.tex"):
        book.table(frame, "AP", file=tmp_path / "table.doc")


@pytest.mark.slow
def test_a_readers_pictures_never_replace_the_books_figures(tmp_path, monkeypatch):
    for module in (display, book.figures):
        monkeypatch.setattr(module, "notebooks_folder", lambda: tmp_path / "notebooks")
    display.readers_data.clear()
    book.located(book.examples.locations()[0])
    book.show(book.gallery([np.zeros((4, 4))]), "a.png")
    (tmp_path / "photos").mkdir()
    before, _ = (tmp_path / "figures/a.png").read_bytes(), book.located("photos")
    book.show(book.gallery([np.eye(4)]), "a.png")
    assert (tmp_path / "figures/a.png").read_bytes() == before != (tmp_path / "figures/yours/a.png").read_bytes()
    with pytest.raises(InputError, match="A relative path starts from"):
        book.located("phootos")
