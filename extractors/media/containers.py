"""Open media safely and decode a stream from a given time. PyAV brings its own FFmpeg."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition, Stream

from erc_pipeline.core.errors import ErcError, FileError
from erc_pipeline.core.records import MemoryFile
from erc_pipeline.extractors.media.joins import JOINABLE_FORMATS, Timeline

# Only formats that hold their own media. Playlists and concat scripts would open other files or the network.
FORMATS = "aac,ac3,aiff,amr,asf,au,avi,caf,dv,eac3,flac,flv,matroska,mov,mp3,mpeg,mpegts,mxf,nistsphere,ogg,w64,wav"
FORMATS_WITH_TRUE_DURATION = {"flac", "matroska", "mov"}
SEEK_MARGIN = 0.5


@contextmanager
def opened(file: Path) -> Iterator[InputContainer]:
    options = {"format_whitelist": FORMATS, "protocol_whitelist": "file"}
    try:
        if (len(file.data) if isinstance(file, MemoryFile) else file.stat().st_size) == 0:
            raise FileError(file, "the file is empty; copy or download it again")
        source = io.BytesIO(file.data) if isinstance(file, MemoryFile) else f"file:{file}"
        with av.open(source, "r", container_options=options) as container:
            yield container
    except (av.InvalidDataError, av.ArgumentError, av.EOFError) as error:
        reason = f"damaged, or not a video or audio file ({error.strerror}); check that it plays, or export it again"
        raise FileError(file, reason) from error
    except (av.FFmpegError, OSError) as error:
        raise FileError(file, f"cannot be read ({error.strerror})") from error
    except ErcError:
        raise
    except Exception as error:  # whatever else a decoder makes of one bad file, the others go on
        raise FileError(file, f"could not be decoded ({type(error).__name__}: {error})") from error


def default_stream(streams: Any) -> Any:
    """The stream that a player would choose. Cover art is not video."""
    playable = [s for s in streams if s.codec_context and not s.disposition & Disposition.attached_pic]
    return next((s for s in playable if s.disposition & Disposition.default), playable[0] if playable else None)


def audio_stream(file: Path, container: InputContainer, track: int | None) -> Any:
    tracks = container.streams.audio
    if track is not None and track >= len(tracks) > 0:
        raise FileError(file, f"has no audio track {track + 1}; it has {len(tracks)}")
    return tracks[track] if tracks and track is not None else default_stream(tracks)


def origin(container: InputContainer) -> float:
    """The timestamp that a player shows as 0."""
    return (container.start_time or 0) / av.time_base


def packet_end(packet: "av.Packet[Any]") -> float:
    if packet.pts is None or not packet.time_base:
        return 0.0
    return (packet.pts + (packet.duration or 0)) * float(packet.time_base)


def declared_duration(container: InputContainer) -> float:
    """0 where there is none, as in a browser's recordings."""
    return (container.duration or 0) / av.time_base


def joined_timeline(file: Path, container: InputContainer) -> Timeline | None:
    if container.format.name not in JOINABLE_FORMATS:
        return None
    timeline = scanned(
        file, file.data if isinstance(file, MemoryFile) else (file.stat().st_ino, file.stat().st_ctime_ns)
    )
    return timeline if timeline.is_joined else None


@lru_cache(4)
def scanned(file: Path, _state: object) -> Timeline:
    """A long file is opened for each of its blocks, but read through only once."""
    with opened(file) as container:
        return Timeline(container)


def duration(file: Path) -> float:
    with opened(file) as container:
        if timeline := joined_timeline(file, container):
            return timeline.end - origin(container)
        return declared_duration(container) or max(map(packet_end, container.demux()), default=0.0) - origin(container)


def frames_from(file: Path, container: InputContainer, stream: Stream, start: float) -> Iterator[tuple[float, Any]]:
    """Yield (time, frame) from a little before `start`. Pass over the odd bad packet, as a player does."""
    zero, timeline = origin(container), joined_timeline(file, container)
    if start > SEEK_MARGIN and not timeline:
        seek(container, stream, zero, start)
    reached, packets, bad, time = zero + max(0.0, start - SEEK_MARGIN), 0, 0, 0.0
    for packet in timeline.packets(container, stream, zero + start) if timeline else container.demux():
        reached = max(reached, packet_end(packet))
        # Theora repeats a frame with an empty packet, which a decoder would take for the end.
        if packet.stream is not stream or (not packet.size and packet.pts is not None):
            continue
        packets += 1
        try:
            frames: list[Any] = packet.decode()
        except av.FFmpegError:
            bad += 1
            if bad > 3 + packets // 10:
                raise FileError(file, f"its {stream.type} is damaged near {time:.1f} s; export it again") from None
            continue
        for frame in frames:
            time = time if frame.time is None else frame.time - zero
            yield time, frame
    declared = declared_duration(container)
    if container.format.name.split(",")[0] in FORMATS_WITH_TRUE_DURATION and reached < declared - 0.5:
        raise FileError(file, f"truncated: it stops short of its {declared:.1f} s; copy or download it again")


def seek(container: InputContainer, stream: Stream, zero: float, start: float) -> None:
    """Land on a key frame before `start`. Broadcast streams have no index and may land late, so look and step back."""
    assert stream.time_base
    for margin in (SEEK_MARGIN, 4.0, 16.0, start + 1):
        target = int((zero + start - margin) / stream.time_base)
        container.seek(target, stream=stream)
        first = next((p for p in container.demux(stream) if p.is_keyframe and p.pts is not None), None)
        container.seek(target, stream=stream)
        if first is not None and packet_end(first) - zero <= start:
            return
