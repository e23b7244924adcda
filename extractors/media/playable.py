"""A copy of a recording that any browser plays: H.264 and AAC in MP4, on the original's clock."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from erc_pipeline.core.records import AudioSource
from erc_pipeline.extractors.base import RATE
from erc_pipeline.extractors.media.audio import blocks
from erc_pipeline.extractors.media.probing import probe
from erc_pipeline.extractors.media.video import pictures_at

FRAME_RATE = 15


def write_playable(file: Path, copy: Path, tracks: Sequence[int | None]) -> None:
    """With a person on each of several tracks, they are mixed."""
    found = probe(file, subtitles=False)
    has_sound, has_picture, seconds = found["channels"] > 0, found["video"], int(found["duration"]) + 1
    pictures = pictures_at(file, [n / FRAME_RATE for n in range(seconds * FRAME_RATE)]) if has_picture else iter(())
    sounds = [blocks(AudioSource(file, track=track), 1.0) for track in tracks if has_sound]
    with av.open(f"file:{copy}", "w", "mp4") as output:
        video: Any = output.add_stream("libx264", FRAME_RATE, {"preset": "veryfast"}) if has_picture else None
        audio: Any = output.add_stream("aac", RATE, layout="mono") if has_sound else None
        for second in range(seconds):
            for number, picture in zip(range(second * FRAME_RATE, (second + 1) * FRAME_RATE), pictures, strict=False):
                if number == 0:
                    video.codec_context.height, video.codec_context.width = (
                        side // 2 * 2 for side in picture.shape[:2]
                    )
                frame = av.VideoFrame.from_ndarray(picture, "bgr24")
                frame.pts, frame.time_base = number, Fraction(1, FRAME_RATE)
                output.mux(video.encode(frame))
            if parts := [part for track in sounds if (part := next(track, None)) is not None]:
                samples = np.sum([np.pad(part, (0, max(map(len, parts)) - len(part))) for part in parts], 0)[None]
                sound = av.AudioFrame.from_ndarray(np.clip(samples, -1, 1), "fltp", "mono")
                sound.sample_rate, sound.pts = RATE, second * RATE
                output.mux(audio.encode(sound))
        for stream in filter(None, (video, audio)):
            output.mux(stream.encode(None))
