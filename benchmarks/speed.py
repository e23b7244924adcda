"""Whole processes side by side, on an empty cache with the models on disk.

python benchmarks/speed.py DATA [label] [extract] [cores] [fusion] [rerun] [--peer 'COMMAND']

The peer's command is given a manifest of clips.
"""

import argparse
import shlex
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from inputs import MADE, ROOT, clip_manifest, long_video, meld_rows, write_manifest
from timing import ERC, bare_decode, best_of, compare, measured, uncached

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


def fusion(data: Path, peer: str | None) -> None:
    """On dialogues of MELD's lengths. The time does not depend on the vectors' values, so those are random."""
    sys.path.insert(0, str(ROOT / "tests"))
    from reference import edges_by_loops

    from erc_pipeline.model import graph
    from erc_pipeline.model.batch import Conversation
    from erc_pipeline.model.prediction import scores
    from erc_pipeline.model.settings import ModelSettings, TrainingSettings
    from erc_pipeline.model.training import fit, new_network

    dims, rng = {"text": 1024, "audio": 300, "visual": 342}, np.random.default_rng(0)

    def dialogues(split: str) -> list[Conversation]:
        lengths = np.unique([row["Dialogue_ID"] for row in meld_rows(data, split)], return_counts=True)[1]
        vectors = [{name: rng.standard_normal((n, size), np.float32) for name, size in dims.items()} for n in lengths]
        return [
            Conversation(x, np.ones((n, 3), bool), [None] * n, rng.integers(7, size=n))
            for x, n in zip(vectors, lengths, strict=True)
        ]

    train, test, times = dialogues("train"), dialogues("test"), []
    for builder in (graph.edges, edges_by_loops):
        graph.edges = builder
        network, began = new_network(dims, 7, ModelSettings(), 0), time.perf_counter()
        fit(network, lambda epoch: train, test[:1], TrainingSettings(epochs=1), 0)
        trained = time.perf_counter()
        scores(network, test)
        times.append((trained - began, time.perf_counter() - trained))
    for work, ours, plain in zip(("One epoch on MELD", "Scoring its test split"), *times, strict=True):
        compare(work, ours, "edges by Python loops", plain)


def rerun(data: Path, peer: str | None) -> None:
    """A corpus of MELD's size with every entry cached. The entries are filled with copies of one real result."""
    from erc_pipeline.cache import Cache
    from erc_pipeline.engine import Engine, Task
    from erc_pipeline.options import Options

    first = uncached("extract", clip_manifest(data, 20), "--preset", "light").seconds
    each = (uncached("extract", clip_manifest(data, 64), "--preset", "light").seconds - first) / 44
    lines = [row for split in ("train", "dev", "test") for row in meld_rows(data, split)]
    with tempfile.TemporaryDirectory() as folder:
        cache, costs = Cache(folder), []
        task = Task.read(Engine(cache, None, "cpu", None, 120, True), Options(preset="light"), [clip_manifest(data, 1)])
        task.extract(task.preset())
        real = {stage: cache.get(stage, Path(path).stem) for stage, path, _ in cache.files()}

        class Filling(Cache):
            def get(self, stage: str, key: str):
                if stage != "digests":
                    self.put(stage, key, real[stage])
                return super().get(stage, key)

        for count in (len(lines), 10 * len(lines)):
            rows = []
            for n in range(count):
                (file := Path(folder, f"{n}.mp4")).write_text(str(n))
                rows.append(
                    {"dialogue": n // 10, "file": str(file), "text": f"{lines[n % len(lines)]['Utterance']} {n}"}
                )
            manifest = write_manifest(MADE / "rerun.csv", rows)
            task = Task.read(Engine(Filling(folder), None, "cpu", None, 120, True), Options(preset="light"), [manifest])
            task.extract(task.preset())
            costs.append(
                measured(*ERC, "extract", manifest, "--preset", "light", "--cache", folder, "--quiet", memory=True)
            )
    compare("`extract` again, 13,708 cached", costs[0].seconds, "`import torch`", best_of(3, *IMPORT_TORCH))
    print(f"The first run, estimated from 44 clips: {each * len(lines):.0f} s. One size, then ten times it: {costs}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (label, extract, cores, fusion, rerun)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--peer")
    given = parser.parse_args()
    print("| Work | Time | Beside | Time | Ratio |\n|---|---|---|---|---|")
    for name in given.parts:
        parts[name](given.data.resolve(), given.peer)
