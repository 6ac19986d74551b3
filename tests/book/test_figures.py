"""Every measured figure in the README and docs is what the recorded rows give."""

import re
from pathlib import Path

import pandas as pd
import pytest

from gridlib import book

ROOT = Path(__file__).parents[2]
PAGES = "README.md", "docs/results.md", "docs/speed.md"
README, RESULTS, SPEED = ((ROOT / page).read_text(encoding="utf-8") for page in PAGES)
VERDICTS = pd.read_csv(ROOT / "notebooks/results/recorded/verdicts.csv").set_index("claim")

BENCHMARKS = pd.concat(map(book.results.read_rows, ROOT.glob("notebooks/results/recorded/benchmarks/*.csv")))
BENCHMARKS = BENCHMARKS[BENCHMARKS.method != "GPU"]  # the docs quote a CPU
PAPERS = ["2-SCL", "CAG-Net", "ISAS"]
SCORES = {"The detectors' scores": "change", "The action methods' scores": "actions"}
BENCHMARK_TABLES = [
    *("Faults that were never taught", "A class that was left out", "Few shots", "Comparing", "From a few pairs"),
    *("From many pairs", "Registration", "Videos", "Beside the peers", "On large inputs"),
    *("Naming photos sooner", "Training to 98 mAP", "The book and the tests"),
]


def figure(case, metric, method=None):
    """A benchmark's row, as the docs print it."""
    rows = BENCHMARKS[(BENCHMARKS.switch == case) & (BENCHMARKS.metric == metric)]
    (row,) = (rows[rows.method == method] if method else rows).itertuples()
    if re.search("unchanged|boxed|seconds|steps", metric):
        return f"{row.value:.0f}"
    if re.search(r"^px|GB$|minutes", metric):
        return f"{row.value:.1f}"
    if re.search(", s$|ratio|target", metric):
        return f"{row.value:.2g}" if row.value < 10 else f"{row.value:.0f}"
    return f"{100 * row.value:.1f}" + f" [{100 * row.low:.1f}, {100 * row.high:.1f}]" * pd.notna(row.low)


def table_under(heading):
    """The first table under a heading, as its header and its rows."""
    table = re.search(rf"(?m)^#+ {heading}\n(?:(?!#|\|).*\n)*((?:\|.*\n)+)", RESULTS + SPEED)[1]
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    return header, rows


def cells(heading):
    """Of that table, each filled cell, with its row's and column's name."""
    header, rows = table_under(heading)
    found = [(row[0], column, cell) for row in rows for column, cell in zip(header[1:], row[1:]) if cell]
    assert len(found) > 10
    return found


@pytest.mark.parametrize("paper", PAPERS)
def test_each_papers_table_is_its_verdicts(paper):
    found = cells(paper)
    assert {claim for claim, _, _ in found} == set(VERDICTS.query("paper == @paper and replicates != 1").index)
    for claim, column, cell in found:
        row = VERDICTS.loc[claim]
        measured = f"{row.effect:+.1f} [{row.low:+.1f}, {row.high:+.1f}]"
        assert cell == {"Printed": f"{row.printed:+.1f}", "Measured": measured, "Verdict": row.verdict}[column]


@pytest.mark.parametrize(("heading", "part"), SCORES.items())
def test_the_tables_of_scores_are_the_recorded_ones(heading, part):
    rows = book.recorded(part).query("plan == 'study'")
    names = (rows.method + ", " + rows.switch).str.strip(", ")
    columns = rows.metric.mask(rows.dataset == "deeppcb", "check on DeepPCB")
    texts = book.results.as_text(rows).set_axis(pd.MultiIndex.from_arrays([names, columns])).sort_index()
    for method, column, cell in cells(heading):
        assert [cell] == texts.loc[[(method, column)]].tolist(), (method, column)


def test_the_readmes_findings_are_the_verdicts():
    text, counts = " ".join(README.split()), VERDICTS.verdict.value_counts()
    for claim, printed in [
        ("2-SCL beats ProtoNet", "beating ProtoNet by {:.1f} points"),
        ("Stage 1 helps", "pre-training is printed at {:.1f}"),
        ("CAG-Net beats Faster R-CNN-d", "beating Faster R-CNN by {:.1f} points"),
        ("The change gate helps", "gate is printed at {:.1f}"),
        ("SRM helps", "replay is printed at {:.1f} points"),
        ("ISAS beats ordinary replay (ER, DER++)", "Against plain random replay"),
    ]:
        row = VERDICTS.loc[claim]
        measured = re.escape(f"{row.effect:+.1f} ± {row.high - row.effect:.1f}")
        assert re.search(rf"{printed.format(row.printed)}[;,] we measure {measured}", text)
    tally = "{holds} hold, {reversed} are reversed, {smaller than printed} are smaller than printed and {unresolved}"
    assert f"Of {len(VERDICTS)} claims in the three papers, [{tally.format_map(counts)} are unresolved]" in text


def test_the_classifiers_accuracy_is_the_recorded_one():
    rows = book.recorded("fewshot").query(
        "dataset == 'defects-17' and method == 'dinov2-ridge' and metric == 'accuracy'"
    )
    texts = book.results.as_text(rows).set_axis(pd.MultiIndex.from_frame(rows[["switch", "shots"]])).sort_index()
    header, lines = table_under("Photos")
    assert {(line[0], shots): cell for line in lines for shots, cell in zip(header[1:], line[1:])} == texts.drop(
        "with stage 2"
    ).to_dict()
    assert "| {:.4}, {:.4} |".format(*texts["with ridge"].sort_index()) in README


@pytest.mark.parametrize("heading", BENCHMARK_TABLES)
def test_the_benchmarks_tables_are_their_rows(heading):
    header, rows = table_under(heading)
    assert rows
    for row in rows:
        own = dict(zip(header[1:], row[1:]))
        method = own.pop("Method", None)
        assert any(own.values())
        assert own == {metric: cell and figure(row[0], metric, method) for metric, cell in own.items()}


def test_the_readmes_recipes_are_the_benchmarks():
    for text in [
        f"| {figure('DeepPCB', 'AP at 0.5')} |",
        f"| {figure('all seven', 'AP', 'with DINOv2')} |",
        f"| {figure('KTH', 'mAP')}, {figure('KTH, a crew', 'mAP')} |",
        f"| {figure('ARID', 'right')} |",
        f"`unsure` of {figure('infrared', 'faulty ones unsure')}% of the faulty",
    ]:
        assert text in README


def test_no_other_figure_stands_in_those_pages():
    """Each of their tables is tested above, and their text has no decimal but a setting or a version."""
    assert (RESULTS + SPEED).count("\n|---") == len(PAPERS) + len(SCORES) + len(BENCHMARK_TABLES) + 1
    text = re.sub(r"(?m)^\|.*", "", RESULTS + SPEED)
    assert not re.findall(
        r"\d\.\d+", re.sub(r"(IoU|to|gridlib|torch|anomalib|Python) [\d.]+", "", " ".join(text.split()))
    )
