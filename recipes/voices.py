"""Audio vectors of the acted corpora, clean and degraded, and of natural speech. The voice reader is fitted to them.

python recipes/voices.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import RUNS, acted
from degrade import degraded

from erc_pipeline.extractors.audio_decoding import read_spans
from erc_pipeline.extractors.base import RATE, Runtime
from erc_pipeline.extractors.levels import levelled
from erc_pipeline.settings import load_preset
from erc_pipeline.sources import AudioSource, Missing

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


def load_voices(data: Path) -> tuple[pd.DataFrame, np.ndarray]:
    """One row for each vector. `copy` is 0 for the clean recording."""
    table, file = RUNS / "voices.parquet", RUNS / "voices.npy"
    if not file.exists():
        clips = pd.concat([acted(data).query("not withheld").assign(start=0.0, end=60.0), natural_speech(data)])
        sounds = [levelled(read_spans([AudioSource(Path(c.path), c.start, c.end)])[0]) for c in clips.itertuples()]
        voices = [sound for sound in sounds if not isinstance(sound, Missing)]
        extractor, runtime, rng = load_preset("default").extractors["audio"], Runtime(), np.random.default_rng(0)
        rows, vectors = [], []
        for number, (clip, sound) in enumerate(zip(clips.to_dict("records"), sounds, strict=True)):
            for copy in range(0 if isinstance(sound, Missing) else 1 + COPIES[clip["corpus"]]):
                heard = levelled(degraded(sound, voices, rng)) if copy else sound
                if not isinstance(heard, Missing):
                    rows.append(clip | {"copy": copy, "clip": number, "seconds": len(heard) / RATE})
                    vectors.append(extractor.embed(extractor.measure(heard), runtime))
            print(f"\r{number + 1} of {len(clips)} recordings", end="", flush=True)
        RUNS.mkdir(exist_ok=True)
        pd.DataFrame(rows).drop(columns="withheld").to_parquet(table)
        np.save(file, np.stack(vectors))
    return pd.read_parquet(table), np.load(file)


if __name__ == "__main__":
    load_voices(Path(sys.argv[1]))
