"""Fill the cache with vectors."""

from collections import Counter

from erc_pipeline.config.models import Model
from erc_pipeline.config.presets import Preset
from erc_pipeline.core.records import MODALITIES, Corpus, Missing
from erc_pipeline.core.results import Counts, ExtractResult
from erc_pipeline.stages.base import attach
from erc_pipeline.stages.graph import find_languages, find_utterances, find_vectors
from erc_pipeline.workflows.task import Task


def extract_vectors(task: Task, preset: Preset, check_language: bool = False) -> None:
    run, corpus = task.run, task.corpus
    find_utterances(run, corpus, task.options, preset)
    if check_language and "text" in preset.extractors:
        find_languages(run, corpus)
    find_vectors(run, corpus, preset)
    corpus.require_something()
    for name in (name for name in MODALITIES if name not in preset.extractors):
        mask_all(corpus, name, "the model or preset does not use it" if name in task.options.chosen else "not in use")


def mask_all(corpus: Corpus, modality: str, reason: str) -> None:
    attach(modality, dict.fromkeys(corpus.utterances(), Missing(reason)))


def extract(task: Task, model: Model | None) -> ExtractResult:
    extract_vectors(task, task.preset(model))
    corpus, rows = task.corpus, list(task.corpus.utterances())
    used = {name: counts for name, counts in task.run.counts.items() if counts.computed or counts.cached}
    return ExtractResult(
        dialogues=len(corpus.dialogues),
        utterances=len(rows),
        stages=used | {name: Counts() for name in MODALITIES if name not in used},
        missing={name: dict(Counter(row.missing[name] for row in rows if name in row.missing)) for name in MODALITIES},
        cache=task.run.cache.folder,
        failures=corpus.failures,
        notes=corpus.notes,
    )
