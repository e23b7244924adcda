"""What each recording holds: its length, its channels, and any subtitle track."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from erc_pipeline.core.records import Corpus, Dialogue, Recording, Utterance
from erc_pipeline.dag.cache import Entry
from erc_pipeline.dag.stage import Stage, Unit
from erc_pipeline.inputs.transcripts.reading import embedded_cues
from erc_pipeline.inputs.transcripts.timing import with_times

if TYPE_CHECKING:
    from erc_pipeline.extractors.media.probing import MediaInfo

Media = dict[Path, "MediaInfo"]


@dataclass(frozen=True)
class ProbeStage(Stage[Corpus, Path, Media]):
    name: ClassVar[str] = "probe"
    decodes: ClassVar[bool] = True
    track: int | None
    every_file: bool  # otherwise a clip is first opened when its vectors are made
    twins: bool  # open the clips that a corpus has to choose between

    def settings(self) -> object:
        return self.track

    def units(self, corpus: Corpus) -> Iterator[Unit[Path]]:
        wanted = {recording.file: recording.cues is None for _, recording in corpus.recordings()}
        for utterance in corpus.utterances():
            sources = (utterance.audio, utterance.video) if self.every_file else ()
            choices = utterance.clips.files if utterance.clips and self.twins else ()
            for file in (*choices, *(source.file for source in sources if source)):
                wanted.setdefault(file, False)
        return (Unit(file, subtitles, (file, subtitles), (file,), file) for file, subtitles in wanted.items())

    def prepare(self, payloads: Sequence[tuple[Path, bool]]) -> list["MediaInfo"]:
        from erc_pipeline.extractors.media.probing import probe

        return [probe(*payload, self.track) for payload in payloads]

    def result(self, entries: Iterable[tuple[Path, Entry]]) -> Media:
        return {file: entry.info for file, entry in entries}


def apply_media(corpus: Corpus, media: Media) -> None:
    for dialogue, recording in corpus.recordings():
        if recording.file in media:
            describe(dialogue, recording, media[recording.file], corpus.notes)
    for utterance in corpus.utterances():
        choose_clip(utterance, media)


def describe(dialogue: Dialogue, recording: Recording, found: "MediaInfo", notes: list[str]) -> None:
    recording.duration, recording.channels = found["duration"], found["channels"]
    if recording.cues is None and found["subtitles"]:
        recording.transcript, recording.cues = recording.file, embedded_cues(found["subtitles"], found["language"])
    if recording.cues and recording.transcript:
        dialogue.take_cues(with_times(recording.cues, recording.duration), recording.transcript)
    outside = sum(cue.start is not None and cue.start >= found["duration"] for cue in recording.cues or ())
    if outside > len(recording.cues or ()) / 2:
        notes.append(
            f"{recording.transcript}: {outside} of its {len(recording.cues or ())} lines start after the end of "
            f"{recording.file.name} ({found['duration']:.1f} s). The transcript may belong to another file."
        )


def choose_clip(utterance: Utterance, media: Media) -> None:
    choice = utterance.clips
    if choice and (lengths := {file: media[file]["duration"] for file in choice.files if file in media}):
        file = min(lengths, key=lambda file: abs(lengths[file] - choice.seconds))
        if lengths[file] > choice.longest:
            utterance.mask_media(f"{file.name} lasts {lengths[file]:.0f} s, far longer than its line")
        else:
            utterance.use_media(file)
