"""Audio vectors of the acted corpora, clean and degraded, and of natural speech. The voice reader is fitted to them.

python recipes/voices.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import RUNS, acted
from degrade import degraded

from erc_pipeline.config.presets import load_preset
from erc_pipeline.core.hashing import digest
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import AudioSource, Missing
from erc_pipeline.dag.engine import usable_cores
from erc_pipeline.extractors.base import RATE, AudioExtractor
from erc_pipeline.extractors.media.audio import read_spans
from erc_pipeline.extractors.media.levels import levelled

COPIES = {"ravdess": 1, "crema-d-audio": 4, "javanese-video": 3, "natural": 2}  # degraded, beside the clean one


def natural_speech(data: Path) -> pd.DataFrame:
    """Unlabelled television and meetings, in pieces. MELD's clips and the phone call are kept for checks."""
    rng = np.random.default_rng(0)
    rows = []
    for file in [*sorted((data / "tv-clips").glob("*.mp4")), *sorted((data / "ami").glob("trn*.flac"))]:
        seconds = len(read_spans([AudioSource(file)])[0]) / RATE
        for _ in range(3 if file.suffix == ".mp4" else 6):
            length = min(seconds, rng.uniform(0.8, 4))
            start = rng.uniform(0, seconds - length)
            rows.append({"path": str(file), "start": start, "end": start + length, "actor": file.stem})
    table = pd.DataFrame(rows)
    return table.assign(corpus="natural", fold=pd.factorize(table.actor)[0] % 6)


def voices_file(clips: pd.DataFrame, extractor: AudioExtractor) -> Path:
    """Named by what it is made from, so that it is made again when the withheld actors or the extractor change."""
    return RUNS / f"voices-{digest(clips.to_csv(), COPIES, extractor.cache_key())}.npy"


def load_voices(data: Path, extractor: AudioExtractor) -> tuple[pd.DataFrame, np.ndarray]:
    """One row for each vector. `copy` is 0 for the clean recording."""
    clips = pd.concat([acted(data).query("not withheld").assign(start=0.0, end=60.0), natural_speech(data)])
    file = voices_file(clips, extractor)
    table = file.with_suffix(".parquet")
    if not file.exists():
        sounds = [levelled(read_spans([AudioSource(Path(c.path), c.start, c.end)])[0]) for c in clips.itertuples()]
        voices = [sound for sound in sounds if not isinstance(sound, Missing)]
        runtime, rng = Runtime(cores=usable_cores()), np.random.default_rng(0)
        rows, vectors = [], []
        for number, (clip, sound) in enumerate(zip(clips.to_dict("records"), sounds, strict=True)):
            for copy in range(0 if isinstance(sound, Missing) else 1 + COPIES[clip["corpus"]]):
                samples = levelled(degraded(sound, voices, rng)) if copy else sound
                if not isinstance(samples, Missing):
                    rows.append(clip | {"copy": copy, "clip": number, "seconds": len(samples) / RATE})
                    vectors.append(extractor.embed(extractor.measure(samples), runtime))
            print(f"\r{number + 1} of {len(clips)} recordings", end="", flush=True)
        RUNS.mkdir(exist_ok=True)
        pd.DataFrame(rows).drop(columns="withheld").to_parquet(table)
        np.save(file, np.stack(vectors))
    return pd.read_parquet(table), np.load(file)


if __name__ == "__main__":
    load_voices(Path(sys.argv[1]), load_preset("default").extractors["audio"].pinned())
