"""IEMOCAP (Busso et al. 2008): five sessions of two actors, filmed side by side."""

import re
from pathlib import Path

from erc_pipeline.core.errors import FileError
from erc_pipeline.core.records import DIMENSIONS, AudioSource, Corpus, Dialogue, Utterance, VideoSource
from erc_pipeline.core.text_files import read_text, tidy

LABELS = ["hap", "sad", "neu", "ang", "exc", "fru"]
LINE = re.compile(r"^(Ses\d\d[FM]_\w+_([FM])\d+) \[(\d+\.\d+)-(\d+\.\d+)\]:(.*)$", re.M)
LABEL = re.compile(r"^\[[\d.]+ - [\d.]+\]\s+(\S+)\s+(\w+)", re.M)
RATINGS = re.compile(r"^\[[\d.]+ - [\d.]+\]\s+(\S+)\s+\w+\s+\[([\d.]+), ([\d.]+),", re.M)  # from 1 to 5
LEFT, RIGHT = (0.0, 0.5), (0.5, 1.0)


def iemocap_transcripts(root: Path) -> list[Path]:
    patterns = [f"{above}dialog/transcriptions/Ses*.txt" for above in ("Session[1-5]/", "IEMOCAP*/Session[1-5]/", "")]
    return next((found for pattern in patterns if (found := sorted(root.glob(pattern)))), [])


def read_dialogue(transcript: Path) -> Dialogue:
    name, session = transcript.stem, transcript.parents[2]
    evaluation = session / f"dialog/EmoEvaluation/{name}.txt"
    judgements = read_text(evaluation) if evaluation.exists() else ""
    labels, ratings = dict(LABEL.findall(judgements)), {key: pair for key, *pair in RATINGS.findall(judgements)}
    video, mixed = session / f"dialog/avi/DivX/{name}.avi", session / f"dialog/wav/{name}.wav"
    dialogue = Dialogue(name, split="test" if name.startswith("Ses05") else "train")
    for key, sex, start, end, text in sorted(LINE.findall(read_text(transcript)), key=lambda line: float(line[2])):
        # An actor is one session's man or woman.
        utterance = Utterance(key, tidy(text), f"{name[:5]}_{sex}", labels.get(key), float(start), float(end))
        utterance.place = f"{transcript}, {key}"
        if key in ratings:  # a few raters went past the ends of the scale
            utterance.ratings = {
                x: min(1, max(-1, (float(y) - 3) / 2)) for x, y in zip(DIMENSIONS, ratings[key], strict=True)
            }
        if (sentence := session / f"sentences/wav/{name}/{key}.wav").exists():
            utterance.audio = AudioSource(sentence)
        elif mixed.exists():
            utterance.audio = AudioSource(mixed, utterance.start, utterance.end)
        if video.exists():  # the dialogue's name says who is on the left
            utterance.video = VideoSource(video, utterance.start, utterance.end, LEFT if sex == name[5] else RIGHT)
        dialogue.utterances.append(utterance)
    return dialogue


def read_iemocap(root: Path, corpus: Corpus) -> list[Dialogue]:
    corpus.labels, corpus.kind = LABELS, "iemocap"
    dialogues = []
    for transcript in iemocap_transcripts(root):
        corpus.inputs.add(transcript)
        try:
            dialogues.append(read_dialogue(transcript))
        except FileError as error:
            corpus.fail(error)
    return dialogues
