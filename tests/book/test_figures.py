"""What the README and docs say of the papers is what the recorded rows give."""

import re
from pathlib import Path

import pandas as pd
import pytest

from gridlib import book

ROOT = Path(__file__).parents[2]
README, RESULTS = ((ROOT / page).read_text(encoding="utf-8") for page in ("README.md", "docs/results.md"))
VERDICTS = pd.read_csv(ROOT / "notebooks/results/recorded/verdicts.csv").set_index("claim")


def cells(heading):
    """The first table under a heading of the results page: each filled cell, with its row's and column's name."""
    table = re.search(r"(?m)(^\|.*\n)+", RESULTS.partition(f"\n{heading}\n")[2])[0]
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
    found = [(row[0], column, cell) for row in rows for column, cell in zip(header[1:], row[1:]) if cell]
    assert len(found) > 10
    return found


@pytest.mark.parametrize("paper", ["2-SCL", "CAG-Net", "ISAS"])
def test_each_papers_table_is_its_verdicts(paper):
    found = cells(f"### {paper}")
    assert {claim for claim, _, _ in found} == set(VERDICTS.query("paper == @paper and replicates != 1").index)
    for claim, column, cell in found:
        row = VERDICTS.loc[claim]
        measured = f"{row.effect:+.1f} [{row.low:+.1f}, {row.high:+.1f}]"
        assert cell == {"Printed": f"{row.printed:+.1f}", "Measured": measured, "Verdict": row.verdict}[column]


@pytest.mark.parametrize(
    ("heading", "part"), [("The detectors' scores", "change"), ("The action methods' scores", "actions")]
)
def test_the_tables_of_scores_are_the_recorded_ones(heading, part):
    rows = book.recorded(part).query("plan == 'study'")
    names = (rows.method + ", " + rows.switch).str.strip(", ")
    columns = rows.metric.mask(rows.dataset == "deeppcb", "check on DeepPCB")
    texts = book.results.as_text(rows).set_axis(pd.MultiIndex.from_arrays([names, columns])).sort_index()
    for method, column, cell in cells(f"#### {heading}"):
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


def test_the_recipes_accuracy_is_the_recorded_one():
    rows = book.recorded("fewshot").query("dataset == 'defects-17' and switch == 'with ridge' and metric == 'accuracy'")
    one, five = book.results.as_text(rows.sort_values("shots"))
    assert f"{one} at one shot, {five} at five" in RESULTS and f"{one[:4]}, {five[:4]} (pretrained)" in README
