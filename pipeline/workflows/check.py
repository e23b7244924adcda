"""What was found, what is wrong with it, and what a run would compute. No network is loaded."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

from erc_pipeline.core.records import Corpus
from erc_pipeline.core.results import CheckResult
from erc_pipeline.stages.graph import find_utterances, find_vectors
from erc_pipeline.stages.probe import Media
from erc_pipeline.workflows.task import Task

SLACK_SECONDS = 0.5


def problems_of(corpus: Corpus, media: Media) -> Iterator[tuple[str, str]]:
    """(kind, where)"""
    for utterance in corpus.utterances():
        if not utterance.text:
            yield "empty text (transcribed, if it has sound)" if utterance.audio else "empty text", utterance.place
        if not utterance.file and (reason := utterance.missing.get("audio", "no recording")) != "no recording":
            yield "missing clip" if reason == "no clip" else "clip far too long", f"{utterance.place} ({utterance.id})"
        if utterance.file and (found := media.get(utterance.file)):
            if (utterance.end or utterance.start or 0) > found["duration"] + SLACK_SECONDS:
                yield "span outside its file", f"{utterance.place}: the file lasts {found['duration']:.1f} s"
            if utterance.start is not None and utterance.start == utterance.end:
                yield "span of no length", utterance.place
    for file, found in media.items():
        if not found["channels"]:
            yield "no audio track", str(file)


def check(task: Task) -> CheckResult:
    corpus, preset = task.corpus, task.preset()
    task.run.only = ["probe"]
    media = find_utterances(task.run, corpus, task.options, preset, every_file=True)
    find_vectors(task.run, corpus, preset)
    problems: dict[str, list[str]] = {}
    for kind, where in problems_of(corpus, media):
        problems.setdefault(kind, []).append(where)
    splits, speakers = {}, {}
    for split in dict.fromkeys(dialogue.split for dialogue in corpus.dialogues):
        part = task.only(dialogue for dialogue in corpus.dialogues if dialogue.split == split).corpus
        labels = Counter(row.emotion for row in part.utterances() if row.emotion)
        splits[split or "all"] = {
            "dialogues": len(part.dialogues),
            "utterances": sum(1 for _ in part.utterances()),
            "labels": dict(labels.most_common()),
        }
        speakers[split] = {
            row.speaker for d in part.dialogues if not d.find_speakers for row in d.utterances if row.speaker
        }
    pairs = {f"{a} and {b}": sorted(speakers[a] & speakers[b]) for a, b in combinations(speakers, 2) if a and b}
    return CheckResult(
        splits=splits,
        recordings=[
            {"file": str(each.file), "transcript": each.transcript and str(each.transcript), "seconds": each.duration}
            for _, each in corpus.recordings()
        ],
        transcripts=[
            {
                "file": str(file),
                "layout": transcript.layout,
                "speakers": list(dict.fromkeys(cue.speaker for cue in transcript.cues if cue.speaker)),
                "left_out": list(transcript.left_out),
            }
            for file, transcript in corpus.transcripts.items()
        ],
        problems=problems,
        shared_speakers={pair: names for pair, names in pairs.items() if names},
        stages={
            name: {"to_compute": task.run.counts[name].computed, "cached": task.run.counts[name].cached}
            for name in ("speech", "words", *preset.extractors)
        },
        failures=corpus.failures,
        notes=corpus.notes,
    )
