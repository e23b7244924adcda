"""What a media file holds, without decoding it."""

from pathlib import Path
from typing import Any, TypedDict

from av.codec import Properties
from av.stream import Disposition

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.records import AudioSource
from erc_pipeline.extractors.media.containers import (
    audio_stream,
    declared_duration,
    default_stream,
    duration,
    opened,
    origin,
)
from erc_pipeline.extractors.media.joins import JOINABLE_FORMATS
from erc_pipeline.extractors.media.mixing import is_surround

NOT_THE_CONVERSATION = Disposition.dub | Disposition.comment | Disposition.visual_impaired | Disposition.descriptions


class MediaInfo(TypedDict):
    duration: float
    channels: int
    video: bool
    subtitles: list[tuple[float, float, str]]  # ASS events
    language: str | None  # of the subtitles


def probe(file: Path, subtitles: bool, audio_track: int | None = None) -> MediaInfo:
    with opened(file) as container:
        audio, video = audio_stream(file, container, audio_track), default_stream(container.streams.video)
        if audio is None and video is None:
            raise FileError(file, "holds no audio or video that can be decoded")
        track = subtitle_track(container.streams.subtitles, audio) if subtitles else None
        cues = []
        for packet in container.demux(track) if track else ():
            if packet.pts is not None and packet.time_base:
                start = float(packet.pts * packet.time_base) - origin(container)
                end = start + float((packet.duration or 0) * packet.time_base)
                lines: list[Any] = packet.decode()
                cues += [(start, end, line.ass.decode(errors="replace")) for line in lines]
        stated = container.format.name not in JOINABLE_FORMATS and declared_duration(container)
        channels, seconds = audio.codec_context.channels if audio else 0, stated or duration(file)
        language = track and track.language
        return MediaInfo(duration=seconds, channels=channels, video=bool(video), subtitles=cues, language=language)


def spoken_tracks(file: Path, chosen: int | None) -> list[list[AudioSource]]:
    """The channels of each track that may hold a person of the conversation. The default track is first."""
    with opened(file) as container:
        streams, default = list(container.streams.audio), audio_stream(file, container, chosen)
        others = [
            stream
            for stream in (streams if chosen is None else ())
            if stream is not default
            and stream.codec_context
            and not stream.disposition & NOT_THE_CONVERSATION
            and len({stream.language, default.language} - {None, "und"}) < 2
        ]
        tracks = []
        for stream in (default, *others):
            count, track = stream.codec_context.channels, streams.index(stream) if others else chosen
            channels = range(count) if count > 1 and not is_surround(stream) else [None]
            tracks.append([AudioSource(file, channel=channel, track=track) for channel in channels])
        return tracks


def subtitle_track(tracks: Any, audio: Any) -> Any:
    """A track of text, not of pictures, and in the spoken language if there is one. Forced tracks hold few lines."""
    written = [t for t in tracks if t.codec_context and t.codec_context.codec.properties & Properties.TEXT_SUB.value]
    whole = [track for track in written if not track.disposition & Disposition.forced]
    for language in (audio and audio.language, "eng"):
        if matching := [track for track in whole if language and track.language == language]:
            return default_stream(matching)
    return default_stream(whole)
