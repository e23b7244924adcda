"""Whole processes side by side, on an empty cache with the models on disk.

python benchmarks/speed.py DATA [label] [extract] [cores] [rerun] [--peer 'COMMAND']

The peer's command is given a manifest of clips.
"""

import argparse
import shlex
import sys
import tempfile
from pathlib import Path

from inputs import MADE, clip_manifest, hollow_meld, long_video
from timing import ERC, bare_decode, best_of, compare, measured, uncached

from erc_pipeline.config.options import Options
from erc_pipeline.core.records import MODALITIES
from erc_pipeline.dag.cache import Cache
from erc_pipeline.dag.engine import Engine
from erc_pipeline.stages.graph import find_utterances, find_vectors
from erc_pipeline.workflows.task import Task

IMPORT_TORCH = (sys.executable, "-c", "import torch")


def label(data: Path, peer: str | None) -> None:
    video = long_video(data, 6)
    with tempfile.TemporaryDirectory() as cache:
        command = (*ERC, "label", video, "--cache", cache, "--quiet")
        compare("`label`, 6 minutes of 720p", measured(*command).seconds, "FFmpeg's decode", bare_decode(video))
        torch = best_of(3, *IMPORT_TORCH)
        compare("The same, cached", best_of(3, *command), "`import torch`", torch)
    compare("`--help`", best_of(3, *ERC, "--help"), "`import torch`", torch)


def extract(data: Path, peer: str | None) -> None:
    if not peer:
        sys.exit("Comparing `extract` needs --peer.")
    for count in (20, 64):
        manifest = clip_manifest(data, count)
        ours = uncached("extract", manifest, "--preset", "light").seconds
        compare(f"`extract`, {count} clips", ours, "the peer", measured(*shlex.split(peer), manifest).seconds)


def cores(data: Path, peer: str | None) -> None:
    arguments = ("extract", clip_manifest(data, 64), "--preset", "light")
    two, one = (uncached(*arguments, before=("taskset", "-c", allowed)).seconds for allowed in ("0,1", "0"))
    compare("`extract`, 64 clips, two cores", two, "one core", one)


def rerun(data: Path, peer: str | None) -> None:
    """A MELD tree with every entry cached, and one ten times as large. The entries are copies of one real result."""

    def extracted(cache: Cache, source: Path) -> None:
        options = Options(preset="light")
        task = Task.read(Engine(cache, None, "cpu", None, 120), lambda *_: None, options, [source])
        find_utterances(task.run, task.corpus, options, task.preset(), every_file=True)
        find_vectors(task.run, task.corpus, task.preset())

    first = uncached("extract", clip_manifest(data, 20), "--preset", "light").seconds
    each = (uncached("extract", clip_manifest(data, 64), "--preset", "light").seconds - first) / 44
    print(f"A first run on MELD, estimated from 44 clips: {each * 13_708:.0f} s")
    extracted(cache := Cache(MADE / "rerun/cache"), clip_manifest(data, 1))
    real = {stage: cache.get(stage, next((cache.root / stage).glob("*/*")).stem) for stage in ("probe", *MODALITIES)}

    class Filling(Cache):
        def get(self, stage: str, key: str):
            if stage in real and not Path(self.path(stage, key)).exists():
                self.put(stage, key, real[stage])
            return super().get(stage, key)

    for copies in (1, 10):
        extracted(filled := Filling(MADE / f"rerun/cache-{copies}"), tree := hollow_meld(data, copies))
        command = (*ERC, "extract", tree, "--preset", "light", "--cache", filled.folder)
        work = f"`extract` again, {13_708 * copies:,} cached, in {measured(*command, memory=True).gigabytes:.2f} GB"
        compare(work, best_of(3, *command), "`import torch`", best_of(3, *IMPORT_TORCH))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (label, extract, cores, rerun)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--peer")
    given = parser.parse_args()
    print("| Work | Time | Beside | Time | Ratio |\n|---|---|---|---|---|")
    for name in given.parts:
        parts[name](given.data.resolve(), given.peer)
