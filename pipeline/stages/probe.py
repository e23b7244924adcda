"""What each recording holds: its length, its channels, and any subtitle track."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from erc_pipeline.cache import Entry
from erc_pipeline.inputs.transcripts import embedded_cues
from erc_pipeline.records import Corpus, Dialogue, Recording, Utterance
from erc_pipeline.stages.base import Stage, Unit


@dataclass(frozen=True)
class ProbeStage(Stage):
    name: ClassVar[str] = "probe"
    decodes: ClassVar[bool] = True
    every_file: bool = False  # otherwise a clip is first opened when its vectors are made
    clips: bool = True

    def units(self, corpus: Corpus) -> Iterator[Unit]:
        wanted = {recording.file: recording.cues is None for _, recording in corpus.recordings()}
        for utterance in corpus.utterances():
            sources = (utterance.audio, utterance.video) if self.every_file else ()
            choices = utterance.clips.files if utterance.clips and self.clips else ()
            for file in (*choices, *(source.file for source in sources if source)):
                wanted.setdefault(file, False)
        found = corpus.scratch["media"] = {}
        for file, subtitles in wanted.items():
            yield Unit(subtitles, (file, subtitles), found, (file,), file)

    def prepare(self, payloads: Sequence[Any]) -> Sequence[Any]:
        from erc_pipeline.extractors.probing import probe

        return [probe(*payload) for payload in payloads]

    def accept(self, unit: Unit, entry: Entry) -> None:
        unit.target[unit.files[0]] = entry.info

    def conclude(self, corpus: Corpus) -> None:
        media = corpus.scratch["media"]
        for dialogue, recording in corpus.recordings():
            if recording.file in media:
                describe(dialogue, recording, media[recording.file], corpus.notes)
        corpus.dialogues = [d for d in corpus.dialogues if d.utterances or not d.recording or d.recording.file in media]
        for utterance in corpus.utterances():
            choose_clip(utterance, media)


def describe(dialogue: Dialogue, recording: Recording, found: dict[str, Any], notes: list[str]) -> None:
    recording.duration, recording.channels = found["duration"], found["channels"]
    if recording.cues is None and found["subtitles"]:
        recording.transcript, recording.cues = recording.file, embedded_cues(found["subtitles"], found["language"])
        dialogue.take_cues(recording.cues, recording.file)
    outside = sum(cue.start is not None and cue.start >= found["duration"] for cue in recording.cues or ())
    if outside > len(recording.cues or ()) / 2:
        notes.append(
            f"{recording.transcript}: {outside} of its {len(recording.cues or ())} lines start after the end of "
            f"{recording.file.name} ({found['duration']:.1f} s). The transcript may belong to another file."
        )


def choose_clip(utterance: Utterance, media: dict[Path, Any]) -> None:
    choice = utterance.clips
    if choice and (lengths := {file: media[file]["duration"] for file in choice.files if file in media}):
        file = min(lengths, key=lambda file: abs(lengths[file] - choice.seconds))
        if lengths[file] > choice.longest:
            utterance.mask_media(f"{file.name} lasts {lengths[file]:.0f} s, far longer than its line")
        else:
            utterance.use_media(file)
