"""Fill the cache with vectors."""

from collections import Counter

from erc_pipeline.config.models import Model
from erc_pipeline.config.presets import Preset
from erc_pipeline.core.records import MODALITIES, Corpus, Missing
from erc_pipeline.core.results import Counts, ExtractResult
from erc_pipeline.extractors.base import TextExtractor
from erc_pipeline.stages.base import attach
from erc_pipeline.stages.graph import find_languages, find_utterances, find_vectors
from erc_pipeline.workflows.task import Task


def extract_vectors(task: Task, preset: Preset) -> None:
    find_utterances(task.run, task.corpus, task.options, preset)
    add_vectors(task, preset)
    task.corpus.require_something()


def find_lines(task: Task, model: Model | None) -> None:
    """The utterances, and their languages if the model knows which it was trained on."""
    preset = task.preset(model)
    find_utterances(task.run, task.corpus, task.options, preset)
    if model and model.checkpoint.card.language and "text" in preset.extractors:
        find_languages(task.run, task.corpus)


def by_language(task: Task, model: Model) -> list[tuple[Task, Model]]:
    """Find the utterances, and share the dialogues out. One model reads a whole dialogue, so no line loses context."""
    find_lines(task, model)
    language = model.checkpoint.card.language
    others = {
        each: {row.language for row in each.utterances if row.text} - {None, language} for each in task.corpus.dialogues
    }
    second = model.for_other_languages() if any(others.values()) and "text" in task.options.chosen else None
    if not second or not isinstance(text := second.preset.extractors["text"], TextExtractor):
        return [(task, model)]
    foreign = {dialogue: second for dialogue, languages in others.items() if any(map(text.reads, languages))}
    shares = [([each for each in others if each not in foreign], model), (list(foreign), second)]
    return [(task.only(dialogues), reader) for dialogues, reader in shares if dialogues]


def add_vectors(task: Task, preset: Preset) -> None:
    corpus = task.corpus
    find_vectors(task.run, corpus, preset)
    for name in (name for name in MODALITIES if name not in preset.extractors):
        mask_all(corpus, name, "the model or preset does not use it" if name in task.options.chosen else "not in use")


def mask_all(corpus: Corpus, modality: str, reason: str) -> None:
    attach(modality, dict.fromkeys(corpus.utterances(), Missing(reason)))


def extract(task: Task, model: Model | None) -> ExtractResult:
    if model:
        for share, reader in by_language(task, model):
            add_vectors(share, task.preset(reader))
        task.corpus.require_something()
    else:
        extract_vectors(task, task.preset())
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
