"""Whole processes side by side, on an empty cache with the models on disk.

python benchmarks/speed.py DATA [label] [extract] [cores] [fusion] [rerun] [--peer 'COMMAND']

The peer's command is given a manifest of clips.
"""

import argparse
import shlex
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from inputs import MADE, ROOT, clip_manifest, hollow_meld, long_video, meld_rows
from timing import ERC, bare_decode, best_of, compare, measured, uncached

from erc_pipeline.model.settings import MODALITIES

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
    from reference import plain_epoch, plain_network, plain_scores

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

    train, test, network = dialogues("train"), dialogues("test"), new_network(dims, 7, ModelSettings(), 0)
    plain = plain_network(network)
    one_epoch = partial(fit, network, lambda epoch: train, test[:1], TrainingSettings(epochs=1), 0)
    for work, *both in (
        ("One epoch on MELD", one_epoch, partial(plain_epoch, plain, train)),
        ("Scoring its test split", partial(scores, network, test), partial(plain_scores, plain, test)),
    ):
        ours, theirs = (min(timeit.repeat(one, number=1, repeat=2)) for one in both)
        compare(work, ours, "the plain version", theirs)


def rerun(data: Path, peer: str | None) -> None:
    """A MELD tree with every entry cached, and one ten times as large. The entries are copies of one real result."""
    from erc_pipeline.cache import Cache
    from erc_pipeline.engine import Engine, Task
    from erc_pipeline.options import Options

    def extracted(cache: Cache, source: Path) -> None:
        task = Task.read(Engine(cache, None, "cpu", None, 120, True), Options(preset="light"), [source])
        task.run([*task.transcript_stages(["audio"], every_file=True), *task.vector_stages(task.preset(), MODALITIES)])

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
    parts = {part.__name__: part for part in (label, extract, cores, fusion, rerun)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--peer")
    given = parser.parse_args()
    print("| Work | Time | Beside | Time | Ratio |\n|---|---|---|---|---|")
    for name in given.parts:
        parts[name](given.data.resolve(), given.peer)
