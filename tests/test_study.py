"""docs/study.md, followed from a folder of interviews to the table and the figure, with its coders in Chromium."""

import re
import shlex
import shutil

import pytest
from browsing import browser, saved, show  # noqa: F401
from conftest import SAMPLE, table, write
from typer.testing import CliRunner

from erc_pipeline.cli.commands import app
from erc_pipeline.outputs.manifest import csv_text

PAGE = SAMPLE.parents[1] / "docs/study.md"
KEYS = {"anna": "125541", "ben": "125571"}  # they differ on the fifth line


def add_conditions(file):
    rows = [row | {"condition": {"p1": "stress", "p2": "control"}[row["dialogue"]]} for row in table(file)]
    write(file, csv_text(list(rows[0]), rows))


def code(show, folder, coder):
    for name in ("p1", "p2"):
        page = show(folder / f"pages/{coder}/index.html")
        page.click(f"a:text-is('{name}')")
        page.wait_for_selector(".row[aria-selected=true]")
        assert page.inner_text("#status") == "0 checked"
        for key in KEYS[coder]:
            page.keyboard.press(key)
            page.keyboard.press("ArrowDown")
        saved(page, folder / f"coded/{coder}/{name}.corrected.csv")


@pytest.mark.usefixtures("labelled_sample")  # so that the commands find its vectors cached
def test_the_study_runs_as_the_manual_says(show, tmp_path, monkeypatch):
    (tmp_path / "interviews").mkdir()
    for name in ("p1.mp4", "p1.srt", "p2.mp4", "p2.srt"):
        shutil.copy(SAMPLE.with_suffix(name[2:]), tmp_path / "interviews" / name)
    monkeypatch.chdir(tmp_path)
    printed = ""
    for line in re.findall("^erc-pipeline (.*)", PAGE.read_text("utf-8"), re.M):
        done = CliRunner().invoke(app, shlex.split(line))
        assert done.exit_code == 0, (line, done.exception, done.output)
        printed += done.stdout
        if line.endswith("-o labels.csv"):
            add_conditions(tmp_path / "labels.csv")
        if coder := re.search(r"-o pages/(\w+)", line):
            code(show, tmp_path, coder[1])

    assert re.search(r"anna, ben +12 +83% +0\.78 .*\nanna, model +12", printed)  # (10/12 - 1/4) / (1 - 1/4)
    assert "Disagreements: 2" in printed
    assert [row["emotion"] for row in table(tmp_path / "agreed.csv")][3:6] == ["joy", "", "neutral"]
    names = ("dialogue", "speaker", "condition", "end", "coded", "coded_share_joy")
    assert [tuple(row[name] for name in names) for row in table(tmp_path / "minutes.csv")][::3] == [
        ("p1", "Speaker A", "stress", "60.0", "2", "0.5"),
        ("p2", "Speaker B", "control", "60.0", "3", "0.333333"),
    ]
    assert re.search(r"Cross-validated +This model +Starting model +Majority", printed)
    assert "Speaker B" in (tmp_path / "figures/p2.svg").read_text("utf-8")
