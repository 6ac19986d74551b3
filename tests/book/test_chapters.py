import os
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import forked_kernels
import jupytext
import nbformat
import pytest
from filelock import FileLock

from gridlib import book
from gridlib.actions.data.sampling import PERSON_DETECTOR
from gridlib.book import chapters, figures
from gridlib.book.chapters import lay_out
from gridlib.cli import main
from gridlib.training.dinov2 import BACKBONE
from gridlib.training.pretrained import ModelUnavailable, model_folder

ROOT = Path(__file__).parents[2]
CHAPTERS = sorted((ROOT / "notebooks").glob("*.py"))
ANNOUNCED = r"(Downloading the pretrained model \S+ from huggingface.co, once.\n)+"  # where it could not be cached
each_chapter = pytest.mark.parametrize("chapter", CHAPTERS, ids=lambda chapter: chapter.stem)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with suppress(ModelUnavailable):  # so that no chapter announces a download; offline, it says what to do
        model_folder(BACKBONE), model_folder(PERSON_DETECTOR)
    return tmp_path_factory.mktemp("store")


def write_chapter(folder, name, code):
    header = CHAPTERS[0].read_text(encoding="utf-8").partition("# %%")[0]
    (chapter := folder / "notebooks" / f"{name}.py").write_text(f"{header}# %%\n{code}\n")
    return chapter


def solutions(chapter):
    """The code in the exercises' folded solutions."""
    prose = "\n".join(cell.source for cell in jupytext.read(chapter).cells if cell.cell_type == "markdown")
    folded = "\n".join(re.findall(r"<details>(.*?)</details>", prose, re.S))
    return re.findall(r"```python\n(.*?)```", folded, re.S)


def outputs(notebook):
    return [output for cell in nbformat.read(notebook, 4).cells for output in cell.get("outputs", [])]


@pytest.mark.slow
@each_chapter
def test_runs_at_smoke_and_writes_its_figures(chapter, tmp_path, store, monkeypatch):
    monkeypatch.setenv("GRIDLIB_RUNS", str(store))
    monkeypatch.delenv("GRIDLIB_DATA", raising=False)
    if sys.platform == "linux" and chapter != CHAPTERS[0]:  # the first starts as a reader's does
        monkeypatch.setattr("jupyter_client.provisioning.local_provisioner.launch_kernel", forked_kernels.Kernel)
    lay_out(tmp_path)
    with (tmp_path / "notebooks" / chapter.name).open("a", encoding="utf-8") as copy:
        copy.writelines(f"\n\n# %%\n{code}" for code in solutions(chapter))
    assert main(["book", str(tmp_path), "--only", chapter.stem]) == 0
    named = set(re.findall(r'"([\w/]+\.(?:png|jpg))"\)', chapter.read_text(encoding="utf-8")))
    assert named == {file.relative_to(tmp_path / "figures").as_posix() for file in tmp_path.glob("figures/**/*.*")}
    assert named
    found = outputs(tmp_path / "notebooks" / f"{chapter.stem}.ipynb")
    printed = [output for output in found if output.output_type != "display_data"]
    assert [output for output in printed if not re.fullmatch(ANNOUNCED, output.get("text", ""))] == []
    for file in ROOT.glob("notebooks/results/recorded/*.csv"):
        assert (tmp_path / file.relative_to(ROOT)).read_bytes() == file.read_bytes()


@each_chapter
def test_the_committed_notebook_is_its_source_executed(chapter):
    executed = chapter.with_suffix(".ipynb")
    cells = nbformat.read(executed, 4).cells
    assert [cell.source for cell in cells] == [cell.source for cell in jupytext.read(chapter).cells]
    assert all(cell.execution_count for cell in cells if cell.cell_type == "code")
    assert executed.stat().st_size < 800_000
    for link in re.findall(r"\]\((\w+\.ipynb)\)", chapter.read_text(encoding="utf-8")):
        assert (chapter.parent / link).exists()


@pytest.mark.slow
def test_the_readmes_jupytext_line_regenerates_a_notebook(tmp_path):
    (line,) = re.findall(r"^\S*jupytext .*--execute.*$", (ROOT / "README.md").read_text(encoding="utf-8"), re.M)
    _, *arguments = line.split()
    lay_out(tmp_path)
    notebook = (tmp_path / arguments[-1]).with_suffix(".ipynb")
    shutil.copy(ROOT / "notebooks" / notebook.name, notebook)
    before = outputs(notebook)
    subprocess.run([sys.executable, "-m", "jupytext", *arguments], cwd=tmp_path, check=True)
    assert len(outputs(notebook)) == len(before)
    assert outputs(notebook) != before  # the committed one ran at `quick`


@pytest.mark.slow
def test_a_chapter_runs_as_a_script_from_anywhere(tmp_path):
    chapter = lay_out(tmp_path / "book")[0]
    printed = subprocess.check_output([sys.executable, chapter], cwd=tmp_path, text=True)
    assert "**smoke** profile" in printed
    assert (tmp_path / "book/figures/three_tasks.jpg").exists()


@pytest.mark.slow
@pytest.mark.parametrize("bad", ["97", "87"], ids=["in turn", "side by side"])
def test_a_failing_chapter_is_named_and_the_rest_still_run(bad, tmp_path, capfd, monkeypatch):
    monkeypatch.setattr("torch.get_num_threads", lambda: 2)
    lay_out(tmp_path)
    write_chapter(tmp_path, f"{bad}_bad", "1 / 0")
    write_chapter(tmp_path, "98_good", "1 + 1")
    assert main(["book", str(tmp_path), "--only", bad, "98"]) == 1
    assert "ZeroDivisionError" in capfd.readouterr().err
    assert [file.name for file in tmp_path.glob("notebooks/*.ipynb")] == ["98_good.ipynb"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Writes one chapter and runs it with no kernel. Gives the cells of the copies that it kept and named."""

    async def no_kernel(*_):
        pass

    def once(code):
        chapter = write_chapter(tmp_path, "98_mine", code)
        assert chapters.run_book(tmp_path, ["98"]) == []
        assert [cell.source for cell in nbformat.read(chapter.with_suffix(".ipynb"), 4).cells] == [code]
        copies, said = list(tmp_path.glob("notebooks/edited/*")), capsys.readouterr().out
        assert all(str(copy) in said for copy in copies)
        return [cell.source for copy in copies for cell in nbformat.read(copy, 4).cells]

    monkeypatch.setattr(chapters, "_execute", no_kernel)
    lay_out(tmp_path)
    return once


def edit(folder, code, by_gridlib=True):
    notebook = nbformat.read(file := folder / "notebooks/98_mine.ipynb", 4)
    notebook.cells[0].source = code
    if not by_gridlib:
        notebook.metadata.pop("gridlib", None)
    nbformat.write(notebook, file)


@pytest.mark.parametrize("by_gridlib", [True, False])
@pytest.mark.parametrize("source", ["first", "second"])
def test_an_edit_made_only_in_the_notebook_is_kept(source, by_gridlib, run, tmp_path):
    run("first")
    edit(tmp_path, "mine", by_gridlib)
    assert run(source) == ["mine"]


def test_an_edit_to_the_source_or_to_both_just_runs(run, tmp_path):
    assert run("first") == run("second") == []
    edit(tmp_path, "third")
    assert run("third") == []


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_stale_notebook_from_git_just_runs(run, tmp_path):
    run("first")
    edit(tmp_path, "stale", by_gridlib=False)
    for command in (
        "init",
        "add notebooks/98_mine.ipynb",
        "-c user.name=a -c user.email=a@b commit --no-gpg-sign -m a",
    ):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    assert run("second") == []


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM", "SIGKILL", "full disk"])
def test_stopping_ends_every_kernel_and_leaves_the_notebooks_whole(stop, tmp_path):
    lay_out(tmp_path)
    holding = "import filelock, os, time\n(lock := filelock.FileLock('{0}.lock')).acquire()\nopen('{0}.up', 'w')\n"
    waiting = "while not os.path.exists('{0}.full'): time.sleep(0.1)\nraise OSError(28, 'No space left on device')"
    names = "87_a", "88_next", "97_b"
    for name in names:
        write_chapter(tmp_path, name, (holding + waiting).format(name)).with_suffix(".ipynb").write_text("earlier")
    notebooks = tmp_path / "notebooks"
    code = f"""
import signal, sys, torch
from gridlib.cli import main
torch.get_num_threads = lambda: 2
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.exit(main(["book", "--only", *{names}]))
"""
    process = subprocess.Popen([sys.executable, "-c", code], cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    try:
        deadline = time.monotonic() + 240
        while len(list(notebooks.glob("*.up"))) < 2:
            assert process.poll() is None and time.monotonic() < deadline
            time.sleep(0.1)
        if stop == "full disk":
            (notebooks / "97_b.full").touch()
        else:
            os.kill(process.pid, getattr(signal, stop))
        said = process.communicate(timeout=60)[1]
    finally:
        process.kill()
    if stop != "SIGKILL":
        (line,) = said.splitlines()
        assert line.startswith("gridlib: ") and ("the disk is full" if "disk" in stop else "stopped") in line
        assert process.returncode == (1 if "disk" in stop else 128 + getattr(signal, stop))
    for name in names:
        with FileLock(notebooks / f"{name}.lock", timeout=30):  # free once its kernel has gone
            assert (notebooks / f"{name}.ipynb").read_text() == "earlier"
    assert not (notebooks / "88_next.up").exists()


def test_a_full_disk_leaves_the_earlier_figure_whole(tmp_path, monkeypatch, full_disk):
    monkeypatch.setattr(figures, "notebooks_folder", lambda: tmp_path / "notebooks")
    monkeypatch.setattr(figures, "readers_data", set())  # an earlier test may have named its own folder
    book.show(figures.plt.figure(), "plot.png")
    before = (tmp_path / "figures/plot.png").read_bytes()
    with full_disk(), pytest.raises(OSError, match=r"plot\.png"):
        book.show(figures.plt.figure(), "plot.png")
    assert [file.read_bytes() for file in (tmp_path / "figures").iterdir()] == [before]


def test_someone_elses_notebooks_are_left_alone(tmp_path, capsys):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks/mine.py").write_text("1")
    assert main(["book", str(tmp_path)]) == 1
    assert "other notebooks" in capsys.readouterr().err
    assert [file.name for file in (tmp_path / "notebooks").iterdir()] == ["mine.py"]


@pytest.mark.slow
def test_the_command_line_starts_without_torch():
    code = "import sys; from gridlib.cli import main; main(['data']); assert 'torch' not in sys.modules"
    assert "deeppcb" in subprocess.check_output([sys.executable, "-c", code], text=True)
