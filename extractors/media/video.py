"""The pictures that a player shows at given times: upright, with square pixels, and no larger than is needed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.limits import MAX_FRAME_PIXELS
from erc_pipeline.extractors.media.containers import default_stream, frames_from, opened

Picture = NDArray[np.uint8]  # (height, width, 3), BGR
LONGEST_SIDE = 640
LAST_FRAME_SECONDS = 0.5


def pictures_at(file: Path, times: Sequence[float], longest_side: int = LONGEST_SIDE) -> Iterator[Picture]:
    """One picture for each of the sorted `times`, until the video ends. Only one frame is held at once."""
    with opened(file) as container:
        stream = default_stream(container.streams.video)
        codec = stream.codec_context
        if codec.width * codec.height > MAX_FRAME_PIXELS:
            raise FileError(file, f"its {codec.width}×{codec.height} frames are past the limit of 8192×8192; scale it")
        codec.thread_count = 1  # the runner already has a worker on each core
        codec.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        if (stream.average_rate or 0) > 20:
            codec.skip_frame = "NONREF"
        aspect = float(stream.sample_aspect_ratio or 1)
        reformatter = VideoReformatter()

        def shown(frame: av.VideoFrame) -> Picture:
            scale = min(1.0, longest_side / max(frame.width * aspect, frame.height))
            width, height = max(2, round(frame.width * aspect * scale)), max(2, round(frame.height * scale))
            picture = reformatter.reformat(frame, width, height, "bgr24").to_ndarray()
            return np.ascontiguousarray(np.rot90(picture, round(frame.rotation / 90)), np.uint8)

        index, current, since = 0, None, 0.0
        for time, frame in frames_from(file, container, stream, times[0]):
            while times[index] < time:
                yield shown(current or frame)
                index += 1
                if index == len(times):
                    return
            current, since = frame, time
        if current:
            yield from (shown(current) for time in times[index:] if time < since + LAST_FRAME_SECONDS)
