"""Every `sh` and `python` block of the manual runs, on small inputs with the names that it uses."""

import re
import shlex
import shutil

from conftest import SAMPLE, table, write
from corpora import iemocap, meld  # noqa: F401
from typer.testing import CliRunner

from erc_pipeline.cli.commands import app
from erc_pipeline.config.presets import load_preset
from erc_pipeline.dag import engine
from erc_pipeline.outputs.manifest import csv_text

ROOT = SAMPLE.parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    pages = [page for page in PAGES if page.name != "study.md"]  # it needs coders, and has its own test
    return [found for page in pages for found in re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)]


def annotate(folder):
    """What the reader is told to do in a spreadsheet."""
    rows = table(folder / "corpus.csv")
    for index, row in enumerate(rows):
        row |= {"emotion": ("calm", "tense")[index % 2], "split": "test" if row["dialogue"] == "c" else "train"}
    write(folder / "labelled.csv", csv_text(list(rows[0]), rows))


def test_the_commands_and_programs_run(pipeline, meld, iemocap, tmp_path, monkeypatch):
    (tmp_path / "interviews").mkdir()
    for name in ("talk", "interviews/a", "interviews/b", "interviews/c"):
        for suffix in (".mp4", ".srt"):
            shutil.copy(SAMPLE.with_suffix(suffix), tmp_path / f"{name}{suffix}")
    shutil.copytree(meld, tmp_path / "MELD.Raw", ignore=shutil.ignore_patterns("dia0_utt2.mp4"))
    (tmp_path / "IEMOCAP_full_release").symlink_to(iemocap)
    monkeypatch.chdir(tmp_path)
    # Each command would otherwise load the networks and start the workers again.
    monkeypatch.setattr(engine, "Runtime", lambda *_: pipeline._engine.runtime)
    workers = pipeline._engine.workers()
    monkeypatch.setattr(engine.Engine, "workers", lambda _: workers)

    commands = [line for block in blocks("sh") for line in block.splitlines() if line.startswith("erc-pipeline")]
    assert len(commands) > 15
    for line in commands:
        done = CliRunner().invoke(app, shlex.split(line, comments=True)[1:])
        assert done.exit_code == 0, (line, done.exception, done.output)
        if line.endswith("corpus.csv"):
            annotate(tmp_path)
    for program in blocks("python"):
        exec(program, {"__name__": "manual"})
    for preset in blocks("toml"):
        assert load_preset(write(tmp_path / "preset.toml", preset)).extractors
    assert (tmp_path / "report.html").exists()


def test_the_architecture_page_names_real_files_and_its_tour_names_each_once():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    assert all((ROOT / name).exists() for name in re.findall(r"`((?:pipeline|extractors|model)/[\w/.]*)`", page))
    tour = re.findall(r"^\| `(\S+\.py)`", page.partition("## From ")[2], re.M)
    assert len(tour) == len(set(tour)) > 40


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "THIRD_PARTY.md"]:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
                assert anchor in [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings], (
                    page,
                    anchor,
                )
