"""Small media files for the tests, made from the sample."""

from fractions import Fraction
from functools import cache

import av
import numpy as np
from conftest import SAMPLE

from erc_pipeline.core.records import AudioSource
from erc_pipeline.extractors.base import RATE
from erc_pipeline.extractors.media.audio import read_spans
from erc_pipeline.extractors.media.video import pictures_at
from erc_pipeline.inputs.transcripts.reading import read_transcript

CUES = read_transcript(SAMPLE.with_suffix(".srt"))
FRAME_RATE = 15


def sound(line=None):
    span = (None, None) if line is None else CUES[line][:2]
    return read_spans([AudioSource(SAMPLE, *span)])[0]


@cache
def pictures(line):
    return list(pictures_at(SAMPLE, np.arange(*CUES[line][:2], 1 / FRAME_RATE)))


def tone(seconds, pitch=440, rate=RATE):
    return 0.3 * np.sin(2 * np.pi * pitch * np.arange(round(seconds * rate)) / rate).astype(np.float32)


def write_media(file, *tracks, frames=(), codec=None, rate=RATE, video_codec="libx264", **options):
    """Each track is (samples,) or (channels, samples). Options: times, offset, rotation, aspect, default, muxer."""
    file.parent.mkdir(parents=True, exist_ok=True)
    offset = options.get("offset", 0)
    with av.open(f"file:{file}", "w", options=options.get("muxer", {})) as output:
        if len(frames):
            video = output.add_stream(video_codec, 25, width=frames[0].shape[1], height=frames[0].shape[0])
            video.codec_context.time_base = Fraction(1, 25 if video_codec == "mpeg2video" else 1000)
            video.codec_context.gop_size = 25
            video.codec_context.options = {"preset": "ultrafast"} if video_codec == "libx264" else {}
            video.codec_context.sample_aspect_ratio = options.get("aspect", Fraction(1))
            if "rotation" in options:
                video.set_display_rotation(options["rotation"])
        tracks = [np.atleast_2d(track).astype(np.float32) for track in tracks]
        layouts = [{1: "mono", 2: "stereo", 6: "5.1"}[len(track)] for track in tracks]
        codec = codec or {".wav": "pcm_s16le", ".flac": "flac", ".mp3": "libmp3lame"}.get(file.suffix.lower(), "aac")
        streams = [output.add_stream(codec, rate, layout=layout) for layout in layouts]
        if "default" in options:
            streams[options["default"]].disposition = av.stream.Disposition.default
        packets = []
        times = options.get("times", np.arange(len(frames)) / FRAME_RATE)
        for time, picture in zip(times, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "bgr24")
            frame.pts, frame.time_base = round(1000 * (offset + time)), Fraction(1, 1000)
            packets += video.encode(frame)
        packets += video.encode(None) if len(frames) else []
        for stream, track, layout in zip(streams, tracks, layouts, strict=True):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(track), "fltp", layout)
            frame.sample_rate, frame.pts, frame.time_base = rate, round(offset * rate), Fraction(1, rate)
            packets += [*stream.encode(frame), *stream.encode(None)]
        output.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return file


def clip(file, line):
    return write_media(file, sound(line), frames=pictures(line))
