"""The speaker's face in each training video."""

from pathlib import Path

import numpy as np
import pandas as pd
from corpora import RUNS, training_recordings

from erc_pipeline.core.hashing import digest
from erc_pipeline.core.records import AudioSource, VideoSource
from erc_pipeline.extractors.base import SpeakingFace
from erc_pipeline.extractors.visual.extractors import Expression
from erc_pipeline.extractors.visual.speaking_face import speaking_faces


def face_clips(data: Path) -> pd.DataFrame:
    table = training_recordings(data)
    return table[table.path.str.endswith((".mp4", ".mkv"))].reset_index(drop=True)


def talking_faces(data: Path) -> tuple[pd.DataFrame, list[SpeakingFace]]:
    """The clips in which one was found, and the faces. They are kept under runs/."""
    clips, extractor = face_clips(data), Expression()
    file = RUNS / f"faces-{digest(clips.to_csv(), extractor.cache_key())}.npz"
    if not file.exists():
        arrays = {}
        for index, path in enumerate(map(Path, clips.path)):
            if isinstance(face := speaking_faces([(VideoSource(path), AudioSource(path))], extractor)[0], SpeakingFace):
                arrays[f"crops {index}"] = face.crops
                arrays[f"signs {index}"] = [face.height, face.confidence, face.share_of_frames]
        np.savez(file, **arrays)
    stored = np.load(file)
    clips = clips[[f"crops {index}" in stored for index in clips.index]]
    return clips, [SpeakingFace(stored[f"crops {index}"], *stored[f"signs {index}"]) for index in clips.index]
