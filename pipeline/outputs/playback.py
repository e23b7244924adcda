"""What a page needs to know in order to play a recording."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from erc_pipeline.core.atomic import replacing
from erc_pipeline.core.errors import FileError
from erc_pipeline.core.hashing import file_digest
from erc_pipeline.core.results import Json
from erc_pipeline.extractors.media.containers import default_stream, opened
from erc_pipeline.extractors.media.playable import write_playable

PLAYED_EVERYWHERE = ("aac", "flac", "mp3", "opus", "vorbis", "pcm_")
CODEC_STRINGS = {"ac3": "ac-3", "eac3": "ec-3"}  # where a browser's name is not FFmpeg's


def link(file: Path, folder: Path) -> str:
    try:
        return quote(os.fsencode(Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()))
    except ValueError:  # on another drive
        return file.resolve().as_uri()


def tracks(file: Path) -> Json:
    """Whether there is a picture to expect, and the type of any sound that only some browsers play."""
    with opened(file) as container:
        audio, video = default_stream(container.streams.audio), default_stream(container.streams.video)
        codec = audio and audio.codec_context.codec.canonical_name
        doubtful = codec and not codec.startswith(PLAYED_EVERYWHERE)
        audio_type = f'audio/mp4; codecs="{CODEC_STRINGS.get(codec, codec)}"' if doubtful else None
        return {"video": video is not None, "audioType": audio_type}


def playable_copy(file: Path, spoken: Sequence[int | None], folder: Path) -> Path:
    tag = "".join(f"-track{track}" for track in spoken if track)
    copy = folder / f"{file.stem}.{file_digest(file)[:8]}{tag}.playable.mp4"
    if not copy.exists():
        with replacing(copy) as temporary:
            write_playable(file, temporary, [track and track - 1 for track in spoken])
    return copy


def source(file: Path, spoken: Sequence[int | None], folder: Path, playable: bool) -> Json:
    """The page's entry for one recording. One that cannot be read keeps its link, and gets a `failure`."""
    entry = {"name": file.name, "url": link(file, folder)}
    try:
        found = tracks(file)
        return entry | ({"url": link(playable_copy(file, spoken, folder), folder)} if playable else found)
    except FileError as error:
        if error.file != str(file):  # the copy cannot be written
            raise
        return entry | {"failure": error.reason}
