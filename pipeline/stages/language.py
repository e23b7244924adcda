"""The language of written dialogues, so that a model of English is not applied to another."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from erc_pipeline.cache import Entry
from erc_pipeline.extractors.base import Runtime
from erc_pipeline.extractors.sentences import plain_words
from erc_pipeline.records import Corpus
from erc_pipeline.stages.base import Stage, Unit

ENGLISH = frozenset(
    {"the", "and", "you", "that", "what", "this", "it", "have", "with", "are", "not", "my", "im", "dont"}
)
FEWEST_WORDS, SAMPLE_CHARACTERS = 8, 4000


class LanguageStage(Stage):
    name: ClassVar[str] = "language"
    reads: ClassVar[tuple[str, ...]] = ("probe", "utterances")
    stays_local: ClassVar[bool] = True

    def units(self, corpus: Corpus) -> Iterator[Unit]:
        for dialogue in corpus.dialogues:
            unknown = [one for one in dialogue.utterances if one.text and not one.language]
            sample = " ".join(one.text or "" for one in unknown)[:SAMPLE_CHARACTERS]
            words = plain_words(sample)
            # Plain English needs no identifier, which takes a second to load. Some scripts have no spaces.
            enough = len(set(words)) >= FEWEST_WORDS or sum(ord(c) > 0x2FFF for c in sample) >= FEWEST_WORDS
            if enough and sum(word in ENGLISH for word in words) < 0.04 * len(words):
                yield Unit(sample, sample, unknown, size=len(unknown))

    def compute(self, prepared: Sequence[Any], runtime: Runtime) -> list[Entry]:
        from py3langid.langid import MODEL_FILE, LanguageIdentifier

        identifier = runtime.once("language", lambda: LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True))
        ranked = [dict(identifier.rank(sample)) for sample in prepared]
        return [Entry(next(iter(one)) if one["en"] < 0.001 else "en") for one in ranked]

    def accept(self, unit: Unit, entry: Entry) -> None:
        for utterance in unit.target:
            utterance.language = entry.info
