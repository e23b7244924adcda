"""Benchmark inputs, made from the public data with FFmpeg and kept under runs/."""

import csv
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from pysubs2 import SSAEvent, SSAFile
from scipy.io import wavfile

from erc_pipeline.core.records import AudioSource, Cue
from erc_pipeline.extractors.base import RATE
from erc_pipeline.extractors.media.audio import read_spans
from erc_pipeline.extractors.media.containers import duration
from erc_pipeline.inputs.corpora.meld import CLIP_FOLDERS
from erc_pipeline.outputs.manifest import csv_text

ROOT = Path(__file__).resolve().parents[1]
MADE = ROOT / "runs/inputs"


def ffmpeg(output: Path, *arguments: object) -> Path:
    if not output.exists():
        output.parent.mkdir(parents=True, exist_ok=True)
        partial = output.with_stem("partial")
        subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments), str(partial)], check=True)
        partial.rename(output)
    return output


def withheld_actors(data: Path) -> pd.DataFrame:
    """The recordings that the recipes keep from every shipped weight."""
    sys.path.insert(0, str(ROOT / "recipes"))
    from corpora import recordings

    return recordings(data).query("withheld")


def meld_rows(data: Path, split: str) -> list[dict[str, str]]:
    with (data / f"meld/{split}_sent_emo.csv").open(encoding="utf-8") as table:
        return list(csv.DictReader(table))


def meld_clips(data: Path) -> list[tuple[Path, dict[str, str]]]:
    rows = [row for row in meld_rows(data, "dev") if row["Dialogue_ID"] == "29"]
    return [(data / f"meld/dev_splits_complete/dia29_utt{row['Utterance_ID']}.mp4", row) for row in rows]


def joined_dialogue(data: Path) -> tuple[Path, Path]:
    """MELD's dialogue 29 as one 720p video, and its transcript, which lies elsewhere so that it is not found."""
    clips = meld_clips(data)
    inputs = [part for file, _ in clips for part in ("-i", file)]
    graph = f"concat=n={len(clips)}:v=1:a=1"
    video = ffmpeg(MADE / "dialogue.mp4", *inputs, "-filter_complex", graph, "-preset", "faster", "-ac", 2)
    transcript, start = SSAFile(), 0
    for file, row in clips:
        end = start + round(1000 * duration(file))
        transcript.append(SSAEvent(start, end, f"{row['Speaker']}: {row['Utterance']}"))
        start = end
    transcript.save(str(MADE / "dialogue-truth.srt"))
    return video, MADE / "dialogue-truth.srt"


def meetings(data: Path) -> Path:
    """Four AMI excerpts on end. Unlike a looped clip, they do not send Whisper into retries over repeated words."""
    inputs = [part for name in ("dev00", "trn03", "trn05", "trn09") for part in ("-i", data / f"ami/{name}.flac")]
    return ffmpeg(MADE / "meetings.flac", *inputs, "-filter_complex", "concat=n=4:v=0:a=1")


def write_manifest(file: Path, rows: list[dict[str, object]]) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(csv_text(list(rows[0]), rows), "utf-8")
    return file


def long_video(data: Path, minutes: int) -> Path:
    """The joined dialogue over and over. Its transcript has new words each time, so that no work is shared."""
    video, truth = joined_dialogue(data)
    looped = ffmpeg(MADE / f"{minutes}-minutes.mp4", "-stream_loop", -1, "-i", video, "-t", 60 * minutes, "-c", "copy")
    lines, transcript = iter(meld_rows(data, "train")), SSAFile()
    for offset in range(0, 60_000 * minutes, round(1000 * duration(video))):
        for cue in SSAFile.load(str(truth)):
            if offset + cue.end < 60_000 * minutes:
                text = f"{cue.text.partition(':')[0]}: {next(lines)['Utterance']}"
                transcript.append(SSAEvent(offset + cue.start, offset + cue.end, text))
    transcript.save(str(looped.with_suffix(".srt")))
    return looped


def clip_manifest(data: Path, count: int) -> Path:
    """Television clips, each with a line of MELD. Past the 32 real ones come copies whose bytes differ."""
    clips = [*sorted((data / "tv-clips").glob("*.mp4")), *(file for file, _ in meld_clips(data))]
    rows = []
    for number, row in enumerate(meld_rows(data, "train")[:count]):
        source = ("-i", clips[number % len(clips)], "-c", "copy", "-dn", "-metadata", f"title={number}")
        file = ffmpeg(MADE / f"clips/{number}.mp4", *source)
        rows.append({"dialogue": number // 4, "file": str(file), "text": row["Utterance"], "emotion": row["Emotion"]})
    return write_manifest(MADE / f"{count}-clips.csv", rows)


def hollow_meld(data: Path, copies: int) -> Path:
    """MELD's tables, repeated with other words, and a few distinct bytes in place of each clip."""
    root = MADE / f"rerun/meld-{copies}"
    for split, clips in CLIP_FOLDERS.items():
        if not (table := root / f"{split}_sent_emo.csv").exists():
            (root / clips).mkdir(parents=True, exist_ok=True)
            rows = [
                row | {"Dialogue_ID": int(row["Dialogue_ID"]) + 2000 * copy, "Utterance": row["Utterance"] + copy * "."}
                for copy in range(copies)
                for row in meld_rows(data, split)
            ]
            for row in rows:
                name = f"{clips}/dia{row['Dialogue_ID']}_utt{row['Utterance_ID']}.mp4"
                (root / name).write_text(name)
            write_manifest(table, rows)
    return root


def conversation(file: Path, clips: pd.DataFrame, people: int, seed: int) -> list[Cue]:
    """Join a dozen clips of some of a table's speakers, in a random order. Returns who speaks when."""
    rng = np.random.default_rng(seed)
    chosen = rng.choice(sorted(set(clips.speaker)), people, replace=False)
    rows = pd.concat(clips[clips.speaker == name].sample(frac=1, random_state=rng)[: 12 // people] for name in chosen)
    rows = rows.sample(frac=1, random_state=rng)
    sounds = [np.r_[read_spans([AudioSource(Path(path))])[0], np.zeros(RATE // 3)] for path in rows.path]
    file.parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(file, RATE, np.concatenate(sounds, dtype=np.float32))
    ends = np.cumsum([0, *map(len, sounds)]) / RATE
    return [Cue(*span, name, "") for span, name in zip(pairwise(ends), rows.speaker, strict=True)]


def speaker_clips(data: Path, corpus: str, fewest: int) -> pd.DataFrame:
    """The clips of each named speaker who has enough of them."""
    table = pd.read_csv(data / corpus / "labels.csv", dtype=str).dropna(subset="file")
    table = table[~table.speaker.str.match("Person|Other")].assign(path=lambda rows: f"{data / corpus}/" + rows.file)
    return table.groupby("speaker").filter(lambda clips: len(clips) >= fewest)
