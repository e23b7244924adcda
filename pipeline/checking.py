"""What was found, what is wrong with it, and what a run would compute. No network is loaded."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

from erc_pipeline.engine import Task
from erc_pipeline.records import Corpus
from erc_pipeline.results import CheckResult
from erc_pipeline.stages.probe import ProbeStage

SLACK_SECONDS = 0.5


def problems_of(corpus: Corpus) -> Iterator[tuple[str, str]]:
    """(kind, where)"""
    media = corpus.scratch["media"]
    for one in corpus.utterances():
        if not one.text:
            yield "empty text (transcribed, if it has sound)" if one.audio else "empty text", one.place
        if not one.file and "audio" in one.missing and one.missing["audio"] != "no recording":
            yield (
                "missing clip" if one.missing["audio"] == "no clip" else "clip far too long",
                f"{one.place} ({one.id})",
            )
        if found := media.get(one.file):
            if (one.end or one.start or 0) > found["duration"] + SLACK_SECONDS:
                yield "span outside its file", f"{one.place}: the file lasts {found['duration']:.1f} s"
            if one.start is not None and one.start == one.end:
                yield "span of no length", one.place
    for file, found in media.items():
        if not found["channels"]:
            yield "no audio track", str(file)


def check(task: Task) -> CheckResult:
    corpus, preset = task.corpus, task.preset()
    modalities = task.modalities(preset)
    stages = [*task.transcript_stages(modalities, every_file=True), *task.vector_stages(preset, modalities)]
    counts = task.engine.run(corpus, stages, compute=lambda stage: isinstance(stage, ProbeStage))
    problems: dict[str, list[str]] = {}
    for kind, where in problems_of(corpus):
        problems.setdefault(kind, []).append(where)
    splits, speakers = {}, {}
    for split in dict.fromkeys(dialogue.split for dialogue in corpus.dialogues):
        part = task.only(dialogue for dialogue in corpus.dialogues if dialogue.split == split).corpus
        labels = Counter(one.emotion for one in part.utterances() if one.emotion)
        splits[split or "all"] = {
            "dialogues": len(part.dialogues),
            "utterances": sum(1 for _ in part.utterances()),
            "labels": dict(labels.most_common()),
        }
        speakers[split] = {
            one.speaker for d in part.dialogues if not d.find_speakers for one in d.utterances if one.speaker
        }
    pairs = {f"{a} and {b}": sorted(speakers[a] & speakers[b]) for a, b in combinations(speakers, 2) if a and b}
    return CheckResult(
        splits=splits,
        recordings=[
            {"file": str(one.file), "transcript": one.transcript and str(one.transcript), "seconds": one.duration}
            for _, one in corpus.recordings()
        ],
        problems=problems,
        shared_speakers={pair: names for pair, names in pairs.items() if names},
        stages={
            name: {"to_compute": count.computed, "cached": count.cached}
            for name, count in counts.items()
            if name in ("speech", "words", *modalities)
        },
        failures=corpus.failures,
        notes=corpus.notes,
    )
