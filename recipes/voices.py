"""Audio vectors of the labelled recordings and of meetings, clean and degraded. The voice reader is fitted to them.

python recipes/voices.py DATA
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from corpora import FOLDS, RUNS, training_recordings
from degrade import degraded

from erc_pipeline.config.presets import load_preset
from erc_pipeline.core.hashing import digest
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import AudioSource, Missing
from erc_pipeline.dag.engine import usable_cores
from erc_pipeline.extractors.base import RATE, AudioExtractor
from erc_pipeline.extractors.media.audio import read_spans
from erc_pipeline.extractors.media.levels import levelled
from erc_pipeline.inputs.transcripts.timed_text import read_rttm

# The mean number of degraded copies beside each clean recording.
COPIES = {"ravdess": 0.5, "crema-d-audio": 3, "javanese-video": 2, "nemo": 0.5, "ased": 0.5, "mustard": 0, "ami": 1}


def meetings(data: Path) -> pd.DataFrame:
    """Turns of AMI's training excerpts. They have no labels, and only show what an ordinary room sounds like."""
    rows = [
        {"path": str(file), "start": turn.start, "end": min(turn.end, turn.start + 5), "actor": file.stem}
        for file in sorted((data / "ami").glob("trn*.flac"))
        for turn in read_rttm(file.with_suffix(".rttm"))
        if turn.end - turn.start > 0.6
    ]
    table = pd.DataFrame(rows)
    return table.assign(corpus="ami", fold=pd.factorize(table.actor)[0] % FOLDS)


def voice_clips(data: Path) -> pd.DataFrame:
    return pd.concat([training_recordings(data).assign(start=0.0, end=60.0), meetings(data)], ignore_index=True)


def voices_file(clips: pd.DataFrame, extractor: AudioExtractor) -> Path:
    """Named by what it is made from, so that it is made again when the withheld actors or the extractor change."""
    return RUNS / f"voices-{digest(clips.to_csv(), COPIES, extractor.cache_key())}.npy"


def load_voices(data: Path, extractor: AudioExtractor) -> tuple[pd.DataFrame, np.ndarray]:
    """One row for each vector. `copy` is 0 for the clean recording."""
    clips = voice_clips(data)
    file = voices_file(clips, extractor)
    table = file.with_suffix(".parquet")
    if not file.exists():
        sounds = [levelled(read_spans([AudioSource(Path(c.path), c.start, c.end)])[0]) for c in clips.itertuples()]
        voices = [sound for sound in sounds if not isinstance(sound, Missing)]
        runtime, rng = Runtime(cores=usable_cores()), np.random.default_rng(0)
        rows, vectors = [], []
        for number, (clip, sound) in enumerate(zip(clips.to_dict("records"), sounds, strict=True)):
            for copy in range(0 if isinstance(sound, Missing) else 1 + int(COPIES[clip["corpus"]] + rng.random())):
                samples = levelled(degraded(sound, voices, rng)) if copy else sound
                if not isinstance(samples, Missing):
                    rows.append(clip | {"copy": copy, "clip": number, "seconds": len(samples) / RATE})
                    vectors.append(extractor.embed(extractor.measure(samples), runtime))
            print(f"\r{number + 1} of {len(clips)} recordings", end="", flush=True)
        RUNS.mkdir(exist_ok=True)
        pd.DataFrame(rows).to_parquet(table)
        np.save(file, np.stack(vectors))
    return pd.read_parquet(table), np.load(file)


if __name__ == "__main__":
    load_voices(Path(sys.argv[1]), load_preset("default").extractors["audio"].pinned())
