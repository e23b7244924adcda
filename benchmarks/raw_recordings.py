"""Recordings with no transcript: words, speakers, faces, and how cost grows with length.

python benchmarks/raw_recordings.py DATA [words] [voices] [faces] [beside] [growth] [hours]
"""

import shutil
import sys
from itertools import pairwise
from pathlib import Path

import jiwer
import numpy as np
import pandas as pd
from inputs import MADE, ffmpeg, joined_dialogue, long_video, meetings, withheld_actors
from pyannote.core import Annotation, Segment, Timeline
from pyannote.metrics.diarization import DiarizationErrorRate
from timing import bare_decode, compare, measured, uncached

from erc_pipeline import Pipeline
from erc_pipeline.core.networks.runtime import Runtime
from erc_pipeline.core.records import AudioSource, Cue, Missing, VideoSource
from erc_pipeline.extractors.media.containers import duration
from erc_pipeline.extractors.speech.recognition import Recogniser
from erc_pipeline.extractors.speech.sentences import plain_words
from erc_pipeline.extractors.visual.extractors import Expression
from erc_pipeline.extractors.visual.speaking_face import speaking_faces
from erc_pipeline.inputs.transcripts.reading import read_transcript
from erc_pipeline.inputs.transcripts.timed_text import read_rttm


def annotation(turns: list) -> Annotation:
    made = Annotation()
    for index, turn in enumerate(turns):
        made[Segment(turn.start, turn.end), index] = turn.speaker or "unknown"
    return made


def words(data: Path) -> None:
    video, truth = joined_dialogue(data)
    cases = [(video, read_transcript(truth), read_transcript(truth))]
    for file in (data / "phone-call/sample.wav", *sorted((data / "ami").glob("*.flac"))):
        said = read_transcript(file.with_suffix(".stm")) if file.suffix == ".wav" else None
        cases.append((Path(shutil.copy(file, MADE)), said, read_rttm(file.with_suffix(".rttm"))))
    pipeline, alone, everything = Pipeline(quiet=True), DiarizationErrorRate(skip_overlap=True), DiarizationErrorRate()
    for file, said, turns in cases:
        found = pipeline.label(file, modalities="audio").utterances
        scored = (annotation(turns), annotation(found))
        parts = alone(*scored, uem=Timeline([Segment(0, 60)]), detailed=True)
        everything(*scored, uem=Timeline([Segment(0, 60)]))
        line = f"{file.name}: {len(scored[1].labels())} speakers for {len(scored[0].labels())}"
        line += f", {parts['correct']:.1f} s right of {parts['total']:.1f}"
        if said:
            texts = (" ".join(plain_words(" ".join(one.text for one in cues))) for cues in (said, found))
            line += f", word error {jiwer.wer(*texts):.1%}"
        print(line, flush=True)
    right, wrong, total = alone["correct"], alone["confusion"], alone["total"]
    print(
        f"One-speaker speech given to the right speaker: {right / (right + wrong):.1%} of what was transcribed, ",
        end="",
    )
    print(f"{right / total:.1%} of all. Diarization error, with overlap and no collar: {abs(everything):.1%}")


def voices(data: Path) -> None:
    """Dialogues of two to four people, put together from clips that no weight or threshold was chosen on."""
    television = pd.read_csv(data / "meld-test-audio/labels.csv")
    television["path"] = [data / "meld-test-audio" / file for file in television.file]
    tables = {"MELD test audio": television, **dict(iter(withheld_actors(data).groupby("corpus")))}
    pipeline, rng = Pipeline(quiet=True), np.random.default_rng(0)
    for corpus, table in tables.items():
        people = [clips for _, clips in table.groupby("speaker") if len(clips) >= 3]
        found, as_one = DiarizationErrorRate(), DiarizationErrorRate()
        for case in range(12):
            chosen = rng.permutation(len(people))[: 2 + case % 3]
            clips = pd.concat(people[index].sample(frac=1, random_state=rng)[:8] for index in chosen)
            shutil.rmtree(folder := MADE / "voices", ignore_errors=True)
            folder.mkdir()
            for index, path in enumerate(map(Path, clips.path)):
                shutil.copy(path, folder / f"dia0_utt{index}{path.suffix}")
            said = pipeline.label(folder, modalities="audio").utterances
            ends = np.cumsum([0, *(duration(Path(path)) for path in clips.path)])
            truth, answer, undivided = (
                annotation([Cue(*span, name, "") for span, name in zip(pairwise(ends), names, strict=True)])
                for names in (clips.speaker, [one.speaker for one in said], ["one"] * len(said))
            )
            for metric, guess in ((found, answer), (as_one, undivided)):
                metric(truth, guess, uem=Timeline([Segment(0, ends[-1])]))
        print(f"{corpus}: {1 - abs(found):.1%} to the right speaker; as one speaker, {1 - abs(as_one):.1%}", flush=True)


def faces(data: Path) -> None:
    """A speaker beside a larger listener, who is another actor in the quiet before speaking, to and fro."""
    clips, right = sorted((data / "javanese-video").glob("*.mp4")), 0
    for case in range(12):
        speaker, listener = clips[16 * case + 3], clips[(16 * case + 48) // 6 * 6 % len(clips)]
        graph = (
            "[0:v]scale=240:180,pad=360:270:60:45[speaker];"
            "[1:v]trim=0:0.25,split[a][b];[b]reverse[c];[a][c]concat,loop=-1:16,setpts=N/30/TB[listener];"
            + ("[speaker][listener]" if case % 2 else "[listener][speaker]")
            + "hstack=shortest=1[v]"
        )
        arguments = ("-i", speaker, "-i", listener, "-filter_complex", graph, "-map", "[v]", "-map", "0:a", "-shortest")
        file = ffmpeg(MADE / f"pair-{case}.mp4", *arguments, "-preset", "veryfast")
        halves = [(0, 0.5), (0.5, 1)][:: 1 if case % 2 else -1]
        spans = [(VideoSource(file, region=region), AudioSource(file)) for region in ((0, 1), halves[0])]
        chosen, true = speaking_faces(spans, Expression())
        found = not isinstance(chosen, Missing) and not isinstance(true, Missing)
        right += found and bool(np.isclose(chosen.height, true.height, rtol=0.15))
    print(f"The speaker's face was read in {right} of 12")


def without_transcript(file: Path) -> Path:
    bare = MADE / "bare" / file.name
    return ffmpeg(bare, "-i", file, "-c", "copy")


def beside(data: Path) -> None:
    model = Recogniser.named("small", None).converted(Runtime())
    script = (
        "import numpy, os, sys; from faster_whisper import WhisperModel;"
        "model = WhisperModel(sys.argv[1], compute_type='int8', cpu_threads=len(os.sched_getaffinity(0)));"
        "sound = numpy.fromfile(sys.argv[2], 'f4');"
        "list(model.transcribe(sound, beam_size=1, vad_filter=True, word_timestamps=True)[0])"
    )
    for file in (without_transcript(joined_dialogue(data)[0]), without_transcript(meetings(data))):
        # faster-whisper 1.2 cannot open a file with PyAV 19.
        sound = ffmpeg(file.with_suffix(".raw"), "-i", file, "-ac", "1", "-ar", "16000", "-f", "f32le")
        allowed = 2 * measured(sys.executable, "-c", script, model, sound).seconds + bare_decode(file)
        compare(f"`label {file.name}`", uncached("label", file).seconds, "twice faster-whisper, and FFmpeg", allowed)


def growth(data: Path) -> None:
    for minutes in (3, 30):
        print(f"{minutes} minutes: {uncached('label', without_transcript(long_video(data, minutes)), memory=True)}")


def hours(data: Path) -> None:
    print(f"Two hours: {uncached('label', without_transcript(long_video(data, 120)), memory=True)}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (words, voices, faces, beside, growth, hours)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]).resolve())
