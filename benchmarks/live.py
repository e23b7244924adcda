"""Live labelling: its delay and memory along one conversation, and its F1 beside that of `label`.

python benchmarks/live.py DATA delay [--lines 1000]
python benchmarks/live.py DATA quality [--every 1]     on every Nth dialogue of MELD's dev split
"""

import argparse
import time
from itertools import cycle, groupby, islice
from pathlib import Path

import numpy as np
import psutil
from inputs import meld_rows
from sklearn.metrics import f1_score

from erc_pipeline import Pipeline
from erc_pipeline.core.records import AudioSource
from erc_pipeline.extractors.base import RATE
from erc_pipeline.extractors.media.audio import read_spans

TIMED_LINES, WARM_UP_LINES = 20, 10


def turn(row: dict[str, str]) -> dict[str, str]:
    return {"speaker": row["Speaker"], "text": row["Utterance"]}


def gigabytes() -> float:
    process = psutil.Process()
    return sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e9


def delay(pipeline: Pipeline, data: Path, lines: int) -> None:
    """The same lines of MELD are timed at the start of a conversation, and again once it has `lines` lines."""
    turns, live = [turn(row) for row in meld_rows(data, "dev")], pipeline.live()
    [speech] = read_spans([AudioSource(data / "ami/dev00.flac")])
    starts = iter(range(0, len(speech), RATE // 5))  # each clip is new, so that none is remembered

    def add(said: dict[str, str], with_audio: bool) -> tuple[float, float]:
        audio = (speech[next(starts) :][: 5 * RATE], RATE) if with_audio else None
        began = time.perf_counter(), time.process_time()
        utterance = live.add(**said, audio=audio)
        assert ("audio" in utterance.modalities) == with_audio, utterance.missing
        return time.perf_counter() - began[0], time.process_time() - began[1]

    def timed_part() -> None:
        for said in turns[:WARM_UP_LINES]:
            add(said, with_audio=True)
        for name, first in (("Text", WARM_UP_LINES), ("With 5 s of audio", WARM_UP_LINES + TIMED_LINES)):
            seconds, cpu = np.transpose([add(said, name != "Text") for said in turns[first:][:TIMED_LINES]])
            print(
                f"{name}, to line {live.count}: median {np.median(seconds):.2f} s, slowest {seconds.max():.2f} s, "
                f"CPU of this process {np.median(cpu):.2f} s, {gigabytes():.2f} GB",
                flush=True,
            )

    timed_part()
    if lines > live.count:
        for said in islice(cycle(turns), live.count, lines):
            add(said, with_audio=False)
        timed_part()


def quality(pipeline: Pipeline, data: Path, every: int) -> None:
    dialogues = [list(rows) for _, rows in groupby(meld_rows(data, "dev"), lambda row: row["Dialogue_ID"])][::every]
    answers = []  # for each dialogue: the truth, the offline labels and the live ones
    for rows in dialogues:
        turns, live = [turn(row) for row in rows], pipeline.live()
        offline = [utterance.emotion for utterance in pipeline.label(turns).utterances]
        answers.append(np.array([[row["Emotion"] for row in rows], offline, [live.add(**x).emotion for x in turns]]))

    def scores(chosen: list[np.ndarray]) -> list[float]:
        truth, *predictions = np.concatenate(chosen, 1)
        return [100 * f1_score(truth, predicted, average="weighted") for predicted in predictions]

    resamples = np.random.default_rng(0).integers(len(answers), size=(500, len(answers)))
    low, high = np.percentile([np.diff(scores([answers[i] for i in drawn])) for drawn in resamples], [2.5, 97.5])
    (offline_f1, live_f1), (_, offline, found) = scores(answers), np.concatenate(answers, 1)
    print(
        f"{len(dialogues)} dialogues, {len(found)} lines: weighted F1 {live_f1:.1f} live and {offline_f1:.1f} offline "
        f"(difference, 95%: {low:+.1f} to {high:+.1f}); the same label for {np.mean(offline == found):.1%}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=["delay", "quality"])
    parser.add_argument("--lines", type=int, default=1000)
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--model")
    given = parser.parse_args()
    with Pipeline(model=given.model, cache=False, quiet=True) as shared:
        if given.part == "delay":
            delay(shared, given.data, given.lines)
        else:
            quality(shared, given.data, given.every)
