"""The one path from inputs to vectors and labels, which every command takes."""

import os
import weakref
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from erc_pipeline.cache import Cache
from erc_pipeline.errors import ErcError
from erc_pipeline.extractors.base import Runtime
from erc_pipeline.extractors.recognition import Recogniser
from erc_pipeline.extractors.table import Given, Table
from erc_pipeline.inputs.reading import read_inputs
from erc_pipeline.inputs.timed_text import language_code
from erc_pipeline.model.settings import MODALITIES
from erc_pipeline.models import Model
from erc_pipeline.options import Options
from erc_pipeline.progress import Display
from erc_pipeline.records import Corpus
from erc_pipeline.runner import Counts, Run
from erc_pipeline.settings import Preset, load_preset
from erc_pipeline.stages.base import Stage
from erc_pipeline.stages.given import GivenStage
from erc_pipeline.stages.labels import LabelsStage
from erc_pipeline.stages.language import LanguageStage
from erc_pipeline.stages.probe import ProbeStage
from erc_pipeline.stages.speakers import SpeakersStage, VoicesStage
from erc_pipeline.stages.transcript import ChannelStage, SpeechStage, StrayWordsStage, WordsStage
from erc_pipeline.stages.utterances import UtterancesStage
from erc_pipeline.stages.vectors import AudioStage, TextStage, VisualStage
from erc_pipeline.workers import ClusterWorkers, LocalWorkers, Workers

VECTOR_STAGES: dict[str, Callable[[Any], Stage]] = {"text": TextStage, "audio": AudioStage, "visual": VisualStage}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Engine:
    """What outlives a call: the cache, the loaded networks and the workers."""

    def __init__(
        self, cache: Cache, jobs: int | None, device: str, scheduler: str | None, patience: float, quiet: bool
    ) -> None:
        if jobs is not None and jobs < 1:
            raise ErcError("--jobs must be 1 or more.")
        self.cache, self.scheduler, self.patience = cache, scheduler, patience
        self.runtime = Runtime(device, jobs or usable_cores())
        self.display = Display(quiet)
        self.started: Workers | None = None

    def workers(self) -> Workers:
        if self.started is None:
            device, cores = self.runtime.requested_device, self.runtime.cores
            self.started = ClusterWorkers(self.scheduler, device) if self.scheduler else LocalWorkers(cores)
            weakref.finalize(self, self.started.close)
        return self.started

    def close(self) -> None:
        if self.started:
            self.started.close()
        self.started = None

    def run(
        self, corpus: Corpus, stages: Sequence[Stage], compute: Callable[[Stage], bool] = lambda stage: True
    ) -> dict[str, Counts]:
        run = Run(corpus, self.cache, self.runtime, self.workers, self.display.progress, self.patience, compute)
        try:
            return run.all(stages)
        except BaseException:
            self.close()  # what the workers still hold is of no use now
            raise


def require_something(corpus: Corpus) -> None:
    failed = corpus.failed_files
    silent = any(not dialogue.utterances for dialogue in corpus.dialogues)
    if failed and not silent and not any(one.text or str(one.file) not in failed for one in corpus.utterances()):
        raise ErcError("\n".join(f"{failure.file}: {failure.reason}" for failure in corpus.failures))


@dataclass(frozen=True)
class Task:
    """One call's work: a corpus, and the options that it is processed with."""

    engine: Engine
    options: Options
    corpus: Corpus

    @staticmethod
    def read(engine: Engine, options: Options, inputs: Sequence[Path]) -> "Task":
        transcript, rttm = (Path(name) if name else None for name in (options.transcript, options.rttm))
        corpus = read_inputs(inputs, transcript, rttm)
        require_something(corpus)
        index, count = options.part
        corpus.dialogues = corpus.dialogues[(index - 1) % count :: count]  # so 0 to N-1 covers a corpus too
        for utterance in corpus.utterances() if options.language else ():
            utterance.language = language_code(options.language)
        return Task(engine, options, corpus)

    def only(self, dialogues: Any) -> "Task":
        return replace(self, corpus=replace(self.corpus, dialogues=list(dialogues)))

    def has_given_vectors(self) -> bool:
        return any(one.given is not None for one in self.corpus.utterances())

    def preset(self) -> Preset:
        """The chosen preset. A feature file brings its own vectors, in place of the preset's."""
        preset = load_preset(self.options.preset or "default")
        if not self.has_given_vectors():
            return preset
        for name in MODALITIES:
            if name != "text" or not preset.sections.corpus.encode_given_text:
                preset = preset.using(name, Given(), "given")
        return preset

    def modalities(self, preset: Preset) -> list[str]:
        found = [name for name in preset.extractors if name in self.options.chosen]
        if not found:
            raise ErcError(f"--modalities names none of those that can be used here: {', '.join(preset.extractors)}.")
        return found

    def transcript_stages(self, modalities: Collection[str], every_file: bool = False) -> list[Stage]:
        options = self.options
        track = None if options.audio_track is None else options.audio_track - 1
        recogniser = Recogniser.named(options.whisper, language_code(options.language))
        return [
            ProbeStage(every_file, clips=every_file or any(name != "text" for name in modalities)),
            ChannelStage(track),
            SpeechStage(track, transcribe_rows="text" in modalities),
            WordsStage(recogniser),
            StrayWordsStage(recogniser),
            UtterancesStage(track),
            VoicesStage(options.speakers),
            SpeakersStage(options.speakers),
        ]

    def vector_stages(self, preset: Preset, modalities: Collection[str]) -> list[Stage]:
        return [
            GivenStage(name, extractor) if isinstance(extractor, Table | Given) else VECTOR_STAGES[name](extractor)
            for name, extractor in preset.extractors.items()
            if name in modalities
        ]

    def run(self, stages: Sequence[Stage]) -> dict[str, Counts]:
        counts = self.engine.run(self.corpus, stages)
        require_something(self.corpus)
        return counts

    def extract(self, preset: Preset, more: Sequence[Stage] = ()) -> dict[str, Counts]:
        modalities = self.modalities(preset)
        counts = self.run([*self.transcript_stages(modalities), *self.vector_stages(preset, modalities), *more])
        for name in (name for name in MODALITIES if name not in modalities):
            reason = "not in use" if name not in self.options.chosen else "the model or preset does not use it"
            for utterance in self.corpus.utterances():
                utterance.missing[name] = reason
        return counts

    def label(self, model: Model) -> dict[str, Counts]:
        card = model.checkpoint.card
        foreign = [
            n
            for n in self.modalities(model.preset)
            if n != "text" and not isinstance(model.preset.extractors[n], Given)
        ]
        if foreign and self.has_given_vectors():
            extractor = model.preset.choices[foreign[0]].extractor
            raise ErcError(
                f"The model reads {foreign[0]} vectors from the extractor {extractor!r}, "
                "and a feature file holds others. Use --modalities text, or a model that was trained on that file."
            )
        reads_words = card.language and "text" in self.modalities(model.preset)
        counts = self.extract(
            model.preset, [*([LanguageStage()] if reads_words else []), LabelsStage(model.checkpoint)]
        )
        for name in (name for name in self.options.chosen if name not in card.dims):
            for utterance in self.corpus.utterances():
                utterance.missing[name] = f"the model was not trained on {name}"
        return counts
