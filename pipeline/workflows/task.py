"""One call's corpus and options, with the run that computes on them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from erc_pipeline.config.models import Model
from erc_pipeline.config.options import Options
from erc_pipeline.config.presets import Preset, load_preset
from erc_pipeline.core.errors import ErcError
from erc_pipeline.core.records import MODALITIES, Corpus, Dialogue
from erc_pipeline.dag.cache import Cache
from erc_pipeline.dag.engine import Engine
from erc_pipeline.dag.runner import Progress, Run
from erc_pipeline.extractors.table import Given
from erc_pipeline.inputs.memory import Rows
from erc_pipeline.inputs.reading import read_inputs
from erc_pipeline.inputs.transcripts.timed_text import language_code


@dataclass(frozen=True)
class Task:
    run: Run
    options: Options
    corpus: Corpus

    @staticmethod
    def read(
        engine: Engine, progress: Progress, options: Options, inputs: Sequence[Path | Rows], cache: Cache | None = None
    ) -> "Task":
        transcript, rttm = (Path(name) if name else None for name in (options.transcript, options.rttm))
        corpus = read_inputs(inputs, transcript, rttm)
        corpus.require_something()
        for utterance in corpus.utterances() if options.language else ():
            utterance.language = language_code(options.language)
        index, count = options.part
        corpus.dialogues = corpus.dialogues[(index - 1) % count :: count]  # so 0 to N-1 covers a corpus too
        return Task(Run(engine, progress, corpus.fail, cache), options, corpus)

    def only(self, dialogues: Iterable[Dialogue]) -> "Task":
        return replace(self, corpus=replace(self.corpus, dialogues=list(dialogues)))

    def has_given_vectors(self) -> bool:
        return any(utterance.given is not None for utterance in self.corpus.utterances())

    def preset(self, model: Model | None = None) -> Preset:
        """The model's extractors or the chosen preset's, for the chosen modalities. A feature file brings its own."""
        preset = model.preset if model else load_preset(self.options.preset or "default")
        for name in MODALITIES if not model and self.has_given_vectors() else ():
            if name != "text" or not preset.sections.corpus.encode_given_text:
                preset = preset.using(name, Given(), "given")
        preset = preset if model else preset.given(self.options.extractors)
        if not preset.extractors.keys() & self.options.chosen:
            raise ErcError(f"--modalities names none of those that can be used here: {', '.join(preset.extractors)}.")
        return preset.keeping(self.options.chosen)
